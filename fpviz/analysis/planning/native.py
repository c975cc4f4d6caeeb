"""The build that the driver makes by itself, from the person's source."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from fpviz.compiler import toolchain
from fpviz.compiler.frontend.clang import include_folders, joined_source, macro_lines
from fpviz.compiler.frontend.cuda import nvcc_flags
from fpviz.compiler.frontend.cuda.dialect import is_cuda
from fpviz.compiler.frontend.naming import portable
from fpviz.compiler.frontend.opencl.closed_source import closed_source
from fpviz.compiler.ir.program import Program
from fpviz.compiler.ir.signature import SAMPLER, Argument, Signature, Space
from fpviz.runtime import job

CONTRACTION_PRAGMA = "#pragma OPENCL FP_CONTRACT OFF\n"
_CONTRACTION = re.compile(
    r"(?m)^[ \t]*#[ \t]*pragma[ \t]+(\w+[ \t]+FP_CONTRACT|clang[ \t]+fp[ \t]+contract)\b.*"
)
_OF_NVRTC = re.compile(rf"--?std=c\+\+20|{nvcc_flags.PATTERN}")


def interface_for(program: Program) -> str:
    """The one that can build its source."""
    return job.CUDA if is_cuda(program.compilation) else job.OPENCL


def why_translated(program: Program, kernels: Iterable[str], interface: str) -> str:
    """A caveat, unless a device with this interface builds the person's own text."""
    chosen = [program.kernel(name) for name in kernels]
    if interface == job.OPENCL:
        # No driver can be handed a buffer inside a struct.
        apart = any(each.within for kernel in chosen for each in kernel.signature.arguments)
        passed = "Pointers inside structs are passed apart, so no driver builds the source itself."
        return program.translated or (passed if apart else "")
    if interface_for(program) != job.CUDA:
        why = "The kernel is not in CUDA, and only the GPU's OpenCL driver could build its source."
    elif program.device_text is None:
        why = (
            "NVRTC does not build HIP, a mixture of programs, texture references, or warp "
            "functions without _sync."
        )
    elif program.compilation.confined:
        why = "NVRTC cannot be kept to the kernel's folder, and so is not given its source."
    elif not all(kernel.address for kernel in chosen):
        why = (
            "NVRTC's own build cannot be given textures, pointers that a variable holds, or "
            "variables that have no name outside a function."
        )
    else:
        return ""
    return (
        f"{why} fpviz's translation stands in for that build, and the native time is its time. "
        "Math functions are CUDA's, and warp functions are emulated."
    )


def native_build(program: Program, kernels: Iterable[str]) -> job.Build:
    """The person's own text, for the driver's compiler, with copies of their headers."""
    compilation = program.compilation
    options = [option for option in compilation.options if option.startswith("-cl-")]
    entries = {n: _native_entry(program.kernel(n).signature) for n in kernels}
    if compilation.confined:
        source = closed_source(toolchain.ensure().clang, program)
        return job.unshadowed(source, options, entries, [])

    if program.device_text:
        return _for_nvrtc(program, entries)
    return _with_headers(program, options, entries)


def _with_headers(program: Program, options: list[str], entries: dict[str, job.Entry]) -> job.Build:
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


def _for_nvrtc(program: Program, entries: dict[str, job.Entry]) -> job.Build:
    compilation, text = program.compilation, program.device_text
    assert text is not None
    compilation = replace(compilation, sources=text.sources)
    device_code = replace(program, compilation=compilation, headers=text.headers)
    options = [f"--{each.lstrip('-')}" for each in compilation.options if _OF_NVRTC.fullmatch(each)]
    # NVRTC refuses an option that is repeated, where nvcc takes the last.
    options = list({option.partition("=")[0]: option for option in options}.values())
    # Constant expressions without a mark are the host's to NVRTC, and anybody's to clang.
    build = _with_headers(device_code, [*options, "--device-as-default-execution-space"], entries)
    calls = {
        entry["name"]: job.Call(
            address=program.kernel(name).address,
            arguments=[_passing(each) for each in program.kernel(name).signature.arguments],
        )
        for name, entry in entries.items()
    }
    return build | {"source": text.opening + build["source"], "calls": calls}


def _passing(argument: Argument) -> job.Passing:
    if argument.space is Space.LOCAL:
        to = "nothing" if argument.per_item else "shared"
    else:
        to = "variable" if argument.variable else "field" if argument.within else "parameter"
    return job.Passing(
        to=to,
        address=argument.variable.address if argument.variable else "",
        within=list(argument.within or ()),
        format=argument.element.format,
        written=argument.written,
    )


def without_contraction(build: job.Build) -> job.Build:
    """One of the person's own text, in which the driver is to fuse nothing."""
    if "calls" in build:
        options = [option for option in build["options"] if not option.startswith("--fmad")]
        return build | {"options": [*options, "--fmad=false"]}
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
