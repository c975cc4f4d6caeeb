"""OpenCL C → a program in the IR."""

from fpviz.compiler.frontend.clang import (
    TO_BITCODE,
)
from fpviz.compiler.frontend.llvm.debug_info import Positions, byte_lines
from fpviz.compiler.frontend.llvm.instructions import lower_kernels
from fpviz.compiler.frontend.llvm.reader import library_version, read_bitcode
from fpviz.compiler.frontend.opencl.invocation import run_clang
from fpviz.compiler.ir.program import Compilation, Program
from fpviz.compiler.toolchain import Toolchain
from fpviz.errors import Error


def compile_opencl(compilation: Compilation, tools: Toolchain) -> Program:
    bitcode, headers = run_clang(tools.clang, compilation, TO_BITCODE)
    lines = byte_lines((*compilation.sources, *headers))
    with read_bitcode(bitcode) as module:
        kernels = lower_kernels(module, compilation, lambda kernel: Positions(kernel, lines))
    if not kernels:
        raise Error(f"There is no __kernel function in {compilation.name}.")
    return Program(compilation, headers, kernels, library_version())
