"""The options of nvcc that change arithmetic."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

FAST_MATH = "--use_fast_math"
SWITCHES = ("fmad", "ftz", "prec-div", "prec-sqrt")
_SWITCH = re.compile(rf"--?({'|'.join(SWITCHES)})=(true|false)")
_FAST = re.compile("--?use_fast_math")
PATTERN = f"{_SWITCH.pattern}|{_FAST.pattern}"


@dataclass(frozen=True)
class Flags:
    fuses: bool = True
    flushes: bool = False
    precise_division: bool = True
    precise_roots: bool = True
    fast_functions: bool = False

    @staticmethod
    def of(options: Iterable[str]) -> "Flags":
        """A switch wins over `--use_fast_math` wherever it stands, and over its earlier self."""
        options = list(options)
        fast = any(map(_FAST.fullmatch, options))
        given = {m[1]: m[2] == "true" for m in map(_SWITCH.fullmatch, options) if m}
        return Flags(
            fuses=given.get("fmad", True),
            flushes=given.get("ftz", fast),
            precise_division=given.get("prec-div", not fast),
            precise_roots=given.get("prec-sqrt", not fast),
            fast_functions=fast,
        )


def relaxing(options: Iterable[str]) -> list[str]:
    """Those that give up accuracy for speed."""
    return [option for option in options if Flags.of([option]) not in (Flags(), Flags(fuses=False))]
