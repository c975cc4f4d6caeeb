"""Clang's syntax tree, in any source language. This needs no LLVM library, and so no worker."""

from pathlib import Path

from fpviz.compiler.frontend.clang import TO_SYNTAX
from fpviz.compiler.frontend.cuda.device_code import device_code
from fpviz.compiler.frontend.cuda.dialect import is_cuda
from fpviz.compiler.frontend.opencl.program import run_clang
from fpviz.compiler.ir.program import Compilation


def syntax_dump(clang: Path, compilation: Compilation) -> bytes:
    """As JSON. Its offsets are those of `joined_source`, or of a header's text."""
    if not is_cuda(compilation):
        return run_clang(clang, compilation, TO_SYNTAX)[0]
    with device_code(clang, compilation) as code:
        return code.syntax()
