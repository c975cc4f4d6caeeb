"""Do PolyBench/GPU's kernels give the same bits in CUDA as in OpenCL C?

    python analyses/both_languages.py POLYBENCH

Kernels with the same buffers are paired in order. Their arguments get the same inputs by name.
Some clear their result in one language and leave that to the host in the other, so a pair that
differs is tried again with each written buffer starting at zero.
"""

import argparse
import re
from collections import Counter
from pathlib import Path

import numpy as np

import fpviz
from fpviz.compiler.ir.program import Compilation, SourceFile
from fpviz.compiler.ir.signature import Signature, Space
from fpviz.runtime.compiling import compile_program
from fpviz.workload.files import read_text

SIDE = 32
SIZES = "M N NI NJ NK NL NM NP NQ NR NX NY TMAX TSTEPS".split()
OPTIONS = tuple(f"-D{name}={SIDE}" for name in SIZES)
# The last two are macros in CUDA.
FLOATS = {"alpha": 0.7, "beta": 1.3, "floatn": 3214212.01, "eps": 0.005}


def plain(name: str) -> str:
    return name.lower().replace("_", "")


def buffers_of(kernel: Signature) -> set[str]:
    return {plain(each.name) for each in kernel.arguments if each.space is not Space.PRIVATE}


def signatures(path: Path) -> list[Signature]:
    compilation = Compilation((SourceFile(path.name, read_text(path)),), OPTIONS, path.parent)
    program = compile_program(compilation)
    kernels = sorted(map(program.kernel, program.kernels), key=lambda k: k.location.line)
    return [kernel.signature for kernel in kernels]


def outputs(path: Path, kernel: Signature, zeroed: str, device: str | None) -> dict[str, bytes]:
    buffers, scalars = {}, {}
    for argument in kernel.arguments:
        name = plain(argument.name)
        if argument.space is not Space.PRIVATE:
            draws = np.random.default_rng(list(name.encode()))
            buffers[argument.name] = draws.uniform(0.1, 1, SIDE**3).astype("f4") * (name != zeroed)
        else:  # What is neither a float nor a size is the index of a step.
            scalars[argument.name] = FLOATS.get(name, SIDE if name.upper() in SIZES else 1)
    pipeline = fpviz.Pipeline(path, buffers, options=" ".join(OPTIONS), device=device)
    rank = kernel.dimensions
    pipeline.launch(kernel.name, (SIDE,) * rank, (SIDE, 1, 1)[:rank], **scalars)
    return {plain(name): pipeline.read(name).tobytes() for name in buffers}


def verdict_on(pair: list[tuple[Path, Signature]], device: str | None) -> str:
    for zeroed in ("", *(plain(a.name) for a in pair[0][1].arguments if a.written)):
        first, second = (outputs(path, kernel, zeroed, device) for path, kernel in pair)
        if first == second:
            return "the same bits" + ", from a cleared result" * bool(zeroed)
    return "other bits"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("polybench", type=Path, help="the folder that holds CUDA/ and OpenCL/")
    parser.add_argument("--device")
    parser.add_argument("--only", default="", metavar="PATTERN", help="the kernels to run")
    arguments = parser.parse_args()
    if not all((arguments.polybench / name).is_dir() for name in ("CUDA", "OpenCL")):
        parser.error(f"{arguments.polybench} does not hold PolyBench/GPU's CUDA/ and OpenCL/")
    verdicts: Counter[str] = Counter()
    for cuda in sorted(arguments.polybench.resolve().glob("CUDA/*/*.cu")):
        for opencl in cuda.parents[2].glob(f"OpenCL/{cuda.parent.name}/*.cl"):
            others = signatures(opencl)
            for one in signatures(cuda):
                other = next(each for each in others if buffers_of(each) == buffers_of(one))
                others.remove(other)
                if re.search(arguments.only, one.name):
                    verdict = verdict_on([(cuda, one), (opencl, other)], arguments.device)
                    verdicts[verdict] += 1
                    print(f"{cuda.parent.name} {one.name}: {verdict}", flush=True)
    print(dict(verdicts))


if __name__ == "__main__":
    main()
