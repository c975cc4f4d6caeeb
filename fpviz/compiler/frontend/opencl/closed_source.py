"""OpenCL C that can open no file, for a driver's compiler, which cannot be confined.

The confined clang preprocesses it, so every #include, #embed and #if is settled there. The driver
preprocesses it once more, with macros of its own, and must find nothing more to act on.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fpviz.compiler.frontend.opencl.invocation import run_clang
from fpviz.compiler.ir.program import Compilation, Program, SourceFile
from fpviz.compiler.ir.signature import SAMPLER_BITS

_START = "fpviz_source_starts_here"
# Drivers differ in these values, so each expands to a sum in which its name can be found again.
_SAMPLERS = "".join(
    f"#undef {name}\n#define {name} ({name}*0+{bits})\n" for name, bits in SAMPLER_BITS.items()
)
_SAMPLER = re.compile(r"\((CLK_\w+)\*0\+\d+\)")
# These hold for a word that a driver's macro pastes together too. Assembly can .include a file.
_UNDEFINED = ("_Pragma", "__has_include", "__has_include_next", "__has_embed")
_DISARMING = [f"#undef {name}\n" for name in _UNDEFINED]
_DISARMING += [
    f"#define {name} assembly_is_not_allowed_here\n" for name in ("asm", "__asm", "__asm__")
]
_WORDS = r"[\w \t():,+\-*/<>]*"
# The pragmas that can change a result or its speed. Others, such as `GCC dependency`, open files.
_PLAIN_PRAGMA = re.compile(r"#pragma +(OPENCL|STDC|clang +fp|float_control)\b[\w \t():,]*", re.A)
# A compiler expands the macros in these, and its preprocessor alone does not.
_PRAGMA_WITH_MACROS = re.compile(
    r"(#pragma +(?:(?:GCC +)?(?:no)?unroll|clang +loop|pack)\b)(.*)", re.A
)
_POSITION = re.compile(r'# (\d+) "(.*)"[ \d]*')
_DEFINITION = ("#define ", "#undef ")


def closed_source(clang: Path, program: Program) -> str:
    compilation = program.compilation
    compilation = replace(compilation, given_headers=(*compilation.given_headers, *program.headers))
    lines = _preprocessed(clang, compilation)
    arguments = _pragma_arguments(clang, compilation, lines)
    kept = [*_DISARMING, "#define FPVIZ_CODE\n"]
    for line in lines:
        if position := _POSITION.fullmatch(line):
            name = re.sub(r"[^\w./-]", "_", position[2])
            kept.append(f'#line {position[1]} "{name}"\n')
        elif pragma := _PRAGMA_WITH_MACROS.fullmatch(line):
            words = next(arguments, "")
            is_plain = re.fullmatch(_WORDS, words, re.ASCII) and "/*" not in words
            kept.append(f"{pragma[1]} {words}\n" if is_plain else "\n")
        elif _PLAIN_PRAGMA.fullmatch(line):
            kept.append(f"{line}\n")
        elif line.startswith("#") or not line:
            kept.append("\n")
        else:
            # After another token, nothing that a macro has made can pass for a directive.
            kept.append(f"FPVIZ_CODE {line}\n")
    return _SAMPLER.sub(r"\1", "".join(kept))


def _preprocessed(clang: Path, compilation: Compilation) -> list[str]:
    """With the source's definitions of macros, and without what clang's own header declares."""
    output, _ = run_clang(clang, compilation, ["-O1", "-E", "-dD"], f"{_SAMPLERS}{_START}\n")
    return re.split(r"[\n\r]", output.decode(errors="replace").partition(f"\n{_START}\n")[2])


def _pragma_arguments(clang: Path, compilation: Compilation, lines: list[str]) -> Iterator[str]:
    """Of each pragma that may have macros, with those expanded as they were defined there."""
    found = [_PRAGMA_WITH_MACROS.fullmatch(line) for line in lines]
    arguments = [pragma[2] for pragma in found if pragma]
    if not any(re.search(r"\b[A-Za-z_]", each) for each in arguments):
        return iter(arguments)
    text = "\n".join(
        f"{_START} {pragma[2]}" if pragma else line
        for line, pragma in zip(lines, found, strict=True)
        if pragma or line.startswith(_DEFINITION)
    )
    alone = replace(compilation, sources=(SourceFile("pragmas", text),))
    output, _ = run_clang(clang, alone, ["-O1", "-E", "-P"])
    return iter(re.findall(rf"(?m)^ *{_START}(.*)", output.decode(errors="replace")))
