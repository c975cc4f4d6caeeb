"""OpenCL C → a program in the IR."""

from pathlib import Path

from fpviz.errors import Error
from fpviz.frontend.clang import run_clang
from fpviz.frontend.debug_info import Positions
from fpviz.frontend.instructions import lower_kernel
from fpviz.frontend.llvm import library_version, load_library, read_bitcode
from fpviz.ir.program import Compilation, Kernel, Program


def compile_opencl(compilation: Compilation, clang: Path, libllvm: Path) -> Program:
    bitcode, headers = run_clang(clang, compilation)
    files = (*compilation.sources, *headers)
    lines = {file.name: file.text.encode().split(b"\n") for file in files}
    load_library(libllvm)
    kernels: dict[str, Kernel | Error] = {}
    with read_bitcode(bitcode) as module:
        module.flatten()
        for kernel in module.kernels():
            try:
                kernels[kernel.name] = lower_kernel(kernel, Positions(kernel, lines))
            except Error as refusal:
                kernels[kernel.name] = refusal
    if not kernels:
        names = ", ".join(source.name for source in compilation.sources)
        raise Error(f"There is no __kernel function in {names}.")
    return Program(compilation, headers, kernels, library_version())
