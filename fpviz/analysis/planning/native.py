"""The build that the driver makes by itself, from the person's source."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from fpviz.compiler import toolchain
from fpviz.compiler.frontend.clang import include_folders, joined_source, macro_lines
from fpviz.compiler.frontend.naming import portable
from fpviz.compiler.frontend.opencl.closed_source import closed_source
from fpviz.compiler.ir.program import Program
from fpviz.compiler.ir.signature import SAMPLER, Argument, Signature, Space
from fpviz.runtime import job

CONTRACTION_PRAGMA = "#pragma OPENCL FP_CONTRACT OFF\n"
_CONTRACTION = re.compile(
    r"(?m)^[ \t]*#[ \t]*pragma[ \t]+(\w+[ \t]+FP_CONTRACT|clang[ \t]+fp[ \t]+contract)\b.*"
)


def native_build(program: Program, kernels: Iterable[str]) -> job.Build:
    """The person's own text, for the driver's compiler, with copies of their headers."""
    compilation = program.compilation
    options = [option for option in compilation.options if option.startswith("-cl-")]
    entries = {n: _native_entry(program.kernel(n).signature) for n in kernels}
    if compilation.confined:
        source = closed_source(toolchain.ensure().clang, program)
        return job.unshadowed(source, options, entries, [])

    program = portable(program)
    compilation = program.compilation
    folders = include_folders(compilation) if program.headers else []
    mirror = _mirror(compilation.folder, [*folders, *(header.name for header in program.headers)])
    # Drivers disagree about how to quote a -D, so those become the lines that they stand for.
    source = macro_lines(compilation.options) + joined_source(compilation)
    return job.unshadowed(source, options, entries, []) | {
        "headers": {
            os.path.normpath(f"{mirror}/{each.name}"): each.text for each in program.headers
        },
        "include_folders": [os.path.normpath(f"{mirror}/{folder}") for folder in folders],
    }


def without_contraction(build: job.Build) -> job.Build:
    """One of the person's own text, in which the driver is to fuse nothing."""
    source = CONTRACTION_PRAGMA + _CONTRACTION.sub("", build["source"])
    headers = {name: _CONTRACTION.sub("", text) for name, text in build["headers"].items()}
    return build | {"source": source, "headers": headers}


def _mirror(folder: Path, names: list[str]) -> Path:
    """What stands for the folder among the copies: just so deep that no ".." leads out of them."""
    depth = max((Path(os.path.normpath(name)).parts.count("..") for name in names), default=0)
    parts = ["_"] * depth + list(folder.resolve().parts[1:])
    return Path("files", *parts[len(parts) - depth :])


def _native_entry(signature: Signature) -> job.Entry:
    def role(argument: Argument) -> str:
        if argument.image:
            return "written image" if argument.written else "image"
        if argument.space in (Space.GLOBAL, Space.CONSTANT):
            return "pointer"
        return "sampler" if argument.element == SAMPLER else "argument"

    bindings = [
        job.Binding(role=role(a), argument=n, scale=1) for n, a in enumerate(signature.arguments)
    ]
    return {"name": signature.name, "bindings": bindings, "checks": [], "tallies": []}
