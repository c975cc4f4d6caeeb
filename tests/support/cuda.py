"""What the tests of CUDA share."""

from textwrap import dedent

import numpy as np

from fpviz import workload
from fpviz.analysis import Settings
from fpviz.analysis.local import run_once
from fpviz.compiler.ir.program import Compilation, SourceFile
from fpviz.runtime.compiling import compile_program


def write(folder, source, rest, name="kernel.cu", header="", **arrays):
    """A workload in which each array is a buffer. `rest` has the other tables."""
    (folder / name).write_text(dedent(source).lstrip("\n"))
    lines = [f'source = "{name}"', header, "[buffers]"]
    for key, array in arrays.items():
        np.save(folder / f"{key}.npy", array)
        lines.append(f'{key} = {{ file = "{key}.npy" }}')
    (folder / "case.toml").write_text("\n".join([*lines, dedent(rest)]))
    return folder / "case.toml"


def launch(block, grid=1, kernel="f", more=""):
    return f'[[launch]]\nkernel = "{kernel}"\ngrid = {grid}\nblock = {block}\n{more}\n'


def values(case, device=None):
    """Every written buffer after one checked run, which costs one build."""
    loaded = workload.load(case)
    found = run_once(loaded, Settings(device))
    return {
        name: np.frombuffer(found[held].tobytes(), loaded.buffers[held].element.dtype).reshape(
            loaded.buffers[held].shape + loaded.buffers[held].element.dtype.shape
        )
        for name, held in loaded.outputs.items()
    }


def compiled(folder, source, *options, name="kernel.cu", **fields):
    sources = (SourceFile(name, dedent(source).lstrip("\n")),)
    return compile_program(Compilation(sources, options, folder, **fields))


def reference(output):
    return output.value.values.astype("f8") - output.error.values
