"""Makes captures for tests: by recording a program, or in the Intercept Layer's format."""

import os
import subprocess
import sys
from dataclasses import dataclass
from textwrap import dedent

import numpy as np

import fpviz
from fpviz.compiler import toolchain

PREAMBLE = """
import sys
import numpy as np, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
def buffer(array, flags=0):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR | flags, hostbuf=array)
def read(memory, dtype="f4"):
    array = np.empty(memory.size // np.dtype(dtype).itemsize, dtype)
    cl.enqueue_copy(queue, array, memory)
    return array
def kernel(source, name, options=""):
    return cl.Kernel(cl.Program(context, source).build(options), name)
"""


def command(folder, *words, **variables):
    line = [sys.executable, "-m", "fpviz", *map(str, words)]
    environment = os.environ | variables
    return subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True)


def record_python(folder, script, *options, **variables):
    (folder / "program.py").write_text(PREAMBLE + dedent(script))
    words = ["capture", "-o", "taken", *options, "--", sys.executable, "program.py"]
    return command(folder, *words, **variables)


def tool(*words, folder):
    environment = toolchain.ensure().environment()
    subprocess.run(words, cwd=folder, env=environment, check=True, capture_output=True)


def analysed(target, device=None, **options):
    return fpviz.analyze(target, device, samples=0, blame=False, **options)


def said(result, kind):
    return " ".join(caveat.message for caveat in result.caveats if caveat.kind == kind)


@dataclass
class Memory:
    number: int
    before: np.ndarray
    after: np.ndarray | None = None
    start: int = 0
    image: tuple | None = None  # Width, height, channel type and channel order.


def intercepted(folder, source, kernel, sizes, *arguments, number=0, options=""):
    """An argument is a Memory, bytes of local memory, a sampler's text, or a NumPy value."""
    folder = folder / f"Enqueue_{number}_{kernel}"
    for name in ("Pre", "Post"):
        (folder / name).mkdir(parents=True)
    files = {
        "kernelName.txt": kernel,
        "enqueueNumber.txt": f"{number}\n",
        "buildOptions.txt": f"{options}\n",
        "worksizes.txt": "".join("".join(f"{n} " for n in row) + "\n" for row in sizes),
    }
    files |= {"kernel.spv": source} if isinstance(source, bytes) else {"kernel.cl": source + "\0"}
    for index, given in enumerate(arguments):
        if isinstance(given, Memory):
            files[f"Argument{index}.bin"] = np.uint64(0x7000 + 64 * given.number).tobytes()
            name = f"Enqueue_{number:04}_Kernel_{kernel}_Arg_{index}_"
            if given.image:
                width, height, *format = given.image
                size = given.before.nbytes // (width * height)
                name += f"Image_{given.number:04}_{width}x{height}x1_{8 * size}bpp.raw"
                lines = (width, height, 1, size, size * width, 0, *format, 0x10F1)
                files[f"Image_MetaData_{index}.txt"] = "\n".join(map(str, lines))
            else:
                name += f"Buffer_{given.number:04}.bin"
                files[f"SVM_Arg_Offset_{index}.txt"] = f"{given.start}\n"
            files[f"Pre/{name}"] = given.before.tobytes()
            files[f"Post/{name}"] = (given.before if given.after is None else given.after).tobytes()
        elif type(given) is int:
            files[f"Local{index}.txt"] = str(given)
        elif isinstance(given, str):
            files |= {f"Sampler{index}.txt": given, f"Argument{index}.bin": b"\1" * 8}
        else:
            files[f"Argument{index}.bin"] = given.tobytes()
    for name, contents in files.items():
        (folder / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return folder
