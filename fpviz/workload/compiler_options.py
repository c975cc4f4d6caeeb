"""Compiler options: filled in from parameters, checked against an allow-list, one to an item."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from fpviz.compiler.frontend.languages import LANGUAGES, language_of
from fpviz.compiler.ir.program import Compilation
from fpviz.errors import Error
from fpviz.workload.expressions import Number, evaluate
from fpviz.workload.files import Folder
from fpviz.workload.messages import suggest

# These let a driver change the arithmetic.
PERMISSIONS = (
    "-cl-fast-relaxed-math",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-no-signed-zeros",
    "-cl-mad-enable",
    "-cl-denorms-are-zero",
)
_FLAGS = (
    "-w",
    "-Werror",
    *PERMISSIONS,
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-kernel-arg-info",
    "-cl-opt-disable",
    "-cl-single-precision-constant",
    "-cl-uniform-work-group-size",
    *(f"-cl-std=CL{version}" for version in ("1.1", "1.2", "2.0", "3.0")),
)
# Hosts pass these to one vendor's driver, and the other drivers reject them.
_VENDOR_FLAG = re.compile(
    r"-g|-O[0-5]|-Wall|-cl-nv-(verbose|(maxrregcount|opt-level)=\d+)|-f(no-)?bin-[a-z]+"
    r"|-cl-intel-(greater-than-4GB-buffer-required|(128|256)-GRF-per-thread)"
    r"|-cl-no-subgroup-ifp|-cl-strict-aliasing"
    r"|--?(arch|gpu-architecture|offload-arch|gencode|maxrregcount)=\S+"
    r"|--?(ftz|prec-div|prec-sqrt)=(true|false)"
    r"|--?(use_fast_math|lineinfo|expt-relaxed-constexpr|(expt-)?extended-lambda)"
)
_DEFINITION = re.compile(r"[A-Za-z_]\w*(\([\w\s,.]*\))?(=[^\0\r\n]*)?(?<!\\)", re.ASCII)


def from_workload(
    texts: Sequence[str],
    params: Mapping[str, Number],
    folder: Folder,
    read: Compilation | None = None,
) -> tuple[list[str], list[str]]:
    """The options to compile with, and the vendor's own flags that were left out.

    Those that the language of what was `read` knows are kept.
    """
    own = read and language_of(read).options

    def is_left_out(word: str) -> bool:
        return bool(_VENDOR_FLAG.fullmatch(word)) and not (own and own.fullmatch(word))

    def fill_in(found: re.Match[str]) -> str:
        return found[0][0] if found[1] is None else str(evaluate(found[1], params))

    text = re.sub(r"\{\{|\}\}|\{([^{}]*)\}", fill_in, " ".join(texts))
    try:
        words = list(_attach_values(shlex.split(text)))
    except ValueError as error:
        raise Error(f"{error}. Options are split as a shell splits them.") from None
    kept = [_checked(word, folder) for word in words if not is_left_out(word)]
    return kept, list(filter(is_left_out, words))


def with_command_line(
    options: Sequence[str], defines: Sequence[str], includes: Sequence[str | Path], folder: Folder
) -> tuple[str, ...]:
    """Add -D and -I from the command line. They win over the workload's."""
    macros = {_macro(f"-D{text}"): _checked(f"-D{text}", folder) for text in defines}
    paths = [_checked(f"-I{Path(path).absolute()}", folder) for path in includes]
    return (*paths, *(each for each in options if _macro(each) not in macros), *macros.values())


def to_text(options: Sequence[str]) -> str:
    """What a workload's `options` must say to give these."""
    return shlex.join(options).replace("{", "{{").replace("}", "}}")


def _macro(option: str) -> str | None:
    return re.split("[=(]", option[2:])[0] if option.startswith(("-D", "-U")) else None


def _attach_values(words: list[str]) -> Iterator[str]:
    remaining = iter(words)
    for word in remaining:
        if re.fullmatch("--?(fmad|ftz|prec-div|prec-sqrt)", word):
            yield f"{word}={next(remaining, '')}"
        else:
            yield word + next(remaining, "") if word in ("-D", "-U", "-I") else word


def _checked(option: str, folder: Folder) -> str:
    flag, value = option[:2], option[2:]
    if flag == "-D":
        if not _DEFINITION.fullmatch(value):
            raise Error(f"{option!r} defines no macro. Write -DNAME or -DNAME=VALUE, on one line.")
    elif flag == "-U":
        if not value.isidentifier():
            raise Error(f"{option!r} names no macro. Write -UNAME.")
    elif flag == "-I":
        # To clang, a leading "=" or "$SYSROOT" means the system's root, and "-I-" is a mode.
        if not value or value.startswith(("=", "$", "-")) or not value.isprintable():
            raise Error(f"{option!r} names no folder. Write -IFOLDER.")
        folder.resolve(value)
    elif option not in _FLAGS and not any(
        each.options and each.options.fullmatch(option) for each in LANGUAGES
    ):
        hint = suggest(option, ("-DNAME=VALUE", "-UNAME", "-IFOLDER", *_FLAGS), "Allowed")
        raise Error(f"The compiler option {option!r} is not allowed.{hint}")
    return option
