"""Sends a compilation to the front end of its language. It runs in the compiler's worker."""

import resource
from dataclasses import replace

from fpviz.compiler.frontend import limits
from fpviz.compiler.frontend.cuda.dialect import is_cuda
from fpviz.compiler.frontend.cuda.program import compile_cuda
from fpviz.compiler.frontend.llvm.reader import load_library
from fpviz.compiler.frontend.naming import (
    error_with,
    names_for,
    outside_headers,
    with_relative_names,
)
from fpviz.compiler.frontend.opencl.program import compile_opencl
from fpviz.compiler.frontend.spirv.bitcode import compile_module
from fpviz.compiler.ir.program import Compilation, Program
from fpviz.compiler.toolchain import Toolchain
from fpviz.errors import Error


def compile_any(compilation: Compilation, tools: Toolchain) -> Program:
    load_library(tools.libllvm)
    # For whatever grows in a way that no other limit foresees.
    limits.lower_limit(0, resource.RLIMIT_DATA, limits.WORKER_BYTES)
    try:
        return with_relative_names(_compile(compilation, tools))
    except Error as error:
        raise error_with(names_for(compilation, [error.file or ""]), error) from None
    except MemoryError:
        raise limits.out_of_memory(compilation.name, limits.WORKER_BYTES) from None


def _compile(compilation: Compilation, tools: Toolchain) -> Program:
    if compilation.module:
        return compile_module(compilation, tools)
    if is_cuda(compilation):
        program = compile_cuda(compilation, tools.clang)
    else:
        program = compile_opencl(compilation, tools.clang)
    return replace(program, outside=outside_headers(compilation, program.headers))
