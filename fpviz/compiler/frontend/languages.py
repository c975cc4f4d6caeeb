"""The languages that fpviz reads. Each has a folder beside this file, and a row in `LANGUAGES`."""

import re
import resource
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from fpviz.compiler.frontend import foreign, limits, naming
from fpviz.compiler.frontend.cuda import dialect
from fpviz.compiler.frontend.cuda.program import compile_cuda, cuda_syntax
from fpviz.compiler.frontend.llvm.reader import load_library
from fpviz.compiler.frontend.opencl.program import compile_opencl, opencl_syntax
from fpviz.compiler.frontend.spirv.bitcode import compile_module
from fpviz.compiler.ir.program import Compilation, Program
from fpviz.compiler.toolchain import Toolchain
from fpviz.errors import Error


@dataclass(frozen=True)
class Language:
    suffixes: tuple[str, ...]  # Of files that hold kernels, as opposed to headers.
    claims: Callable[[Compilation], object]
    compile: Callable[[Compilation, Toolchain], Program]
    syntax: Callable[[Path, Compilation], bytes] | None = None  # See `syntax_dump`.
    options: re.Pattern[str] | None = None  # What a workload may pass beside -D, -U, -I and -cl-*.
    is_binary: bool = False  # Its file goes into `Compilation.module`.
    takes_kernels: bool = True  # It compiles only those in `Compilation.kernels`.


OPENCL = Language(
    (".cl", ".ocl"), lambda _: True, compile_opencl, opencl_syntax, takes_kernels=False
)
# The first that claims a compilation gets it. OpenCL C takes what is left.
LANGUAGES = (
    Language((".spv", ".bc"), lambda read: read.module, compile_module, is_binary=True),
    Language((".cu", ".hip"), dialect.is_cuda, compile_cuda, cuda_syntax, dialect.OPTIONS),
    OPENCL,
)
KERNEL_SUFFIXES = tuple(suffix for each in LANGUAGES for suffix in each.suffixes)
MODULE_SUFFIXES = tuple(suffix for each in LANGUAGES if each.is_binary for suffix in each.suffixes)


def language_of(compilation: Compilation) -> Language:
    return next(each for each in LANGUAGES if each.claims(compilation))


def compile_any(compilation: Compilation, tools: Toolchain) -> Program:
    """This runs in the compiler's worker."""
    load_library(tools.libllvm)
    # For whatever grows in a way that no other limit foresees.
    limits.lower_limit(0, resource.RLIMIT_DATA, limits.WORKER_BYTES)
    language = language_of(compilation)
    try:
        program = _compiled(language, compilation, tools)
        if not language.is_binary:
            program = replace(program, outside=naming.outside_headers(compilation, program.headers))
        return naming.with_relative_names(program)
    except Error as error:
        raise naming.error_with(naming.names_for(compilation, [error.file or ""]), error) from None
    except MemoryError:
        raise limits.out_of_memory(compilation.name, limits.WORKER_BYTES) from None


def _compiled(language: Language, compilation: Compilation, tools: Toolchain) -> Program:
    if foreign.is_spirv(compilation.module):  # The translator may crash on a shader.
        _refuse_foreign(compilation)
    try:
        program = language.compile(compilation, tools)
    except Error:
        _refuse_foreign(compilation)
        raise
    if not program.kernels:
        _refuse_foreign(compilation)
    return program


def _refuse_foreign(compilation: Compilation) -> None:
    files: dict[str, str | bytes] = {source.name: source.text for source in compilation.sources}
    for name, contents in (files or {compilation.module_name: compilation.module}).items():
        if error := foreign.refusal(name, contents):
            raise error from None


def syntax_dump(clang: Path, compilation: Compilation) -> bytes:
    """Clang's syntax tree as JSON, with the offsets of `joined_source`, or of a header's text.

    This needs no LLVM library, and so no worker.
    """
    if syntax := language_of(compilation).syntax:
        return syntax(clang, compilation)
    raise Error(f"{compilation.name} is in a language that clang does not read.")
