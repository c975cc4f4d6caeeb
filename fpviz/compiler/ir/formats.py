"""Floating-point formats and ways of rounding, by the names that people use for them."""

import math
import re
from dataclasses import dataclass, replace
from enum import IntEnum

from fpviz.compiler.ir.core import Type
from fpviz.errors import Error


class Overflow(IntEnum):
    INFINITY = 0
    NAN = 1
    SATURATE = 2


@dataclass(frozen=True)
class Format:
    name: str
    precision: int
    smallest_exponent: int  # Of a normal number.
    largest: float
    overflow: Overflow = Overflow.INFINITY

    @property
    def smallest_normal(self) -> float:
        return math.ldexp(1, self.smallest_exponent)

    @property
    def smallest(self) -> float:
        return math.ldexp(1, self.smallest_exponent - self.precision + 1)

    def fits_in(self, other: "Format") -> bool:
        within = self.largest <= other.largest and self.smallest >= other.smallest
        return within and self.precision <= other.precision


def _ieee(name: str, exponent_bits: int, fraction_bits: int) -> Format:
    bias = 2 ** (exponent_bits - 1) - 1
    return Format(name, fraction_bits + 1, 1 - bias, math.ldexp(2 - 2.0**-fraction_bits, bias))


FORMATS = {
    each.name: each
    for each in (
        _ieee("fp64", 11, 52),
        _ieee("fp32", 8, 23),
        _ieee("tf32", 8, 10),
        _ieee("bf16", 8, 7),
        _ieee("fp16", 5, 10),
        _ieee("e5m2", 5, 2),
        # OCP's other formats spend the codes of infinity on finite numbers.
        Format("e4m3", 4, -6, 448.0, Overflow.NAN),
        Format("e3m2", 3, -2, 28.0, Overflow.SATURATE),
        Format("e2m3", 4, 0, 7.5, Overflow.SATURATE),
        Format("e2m1", 2, 0, 6.0, Overflow.SATURATE),
    )
}
NATIVE_FORMATS = {
    Type.HALF: FORMATS["fp16"],
    Type.FLOAT: FORMATS["fp32"],
    Type.DOUBLE: FORMATS["fp64"],
}
_FORMAT_ALIASES = {
    "double": "fp64",
    "float": "fp32",
    "half": "fp16",
    "bfloat16": "bf16",
    "fp4": "e2m1",
}
_FORMAT_ALIASES |= {f"float{bits}": f"fp{bits}" for bits in (16, 32, 64)}


def parse_format(text: str) -> Format:
    name = str(text).strip().lower()
    stem = re.sub(r"^fp[468][-_](?=e)|[-_:]sat$", "", name)
    stem = _FORMAT_ALIASES.get(stem, stem)
    if stem in FORMATS:
        found = FORMATS[stem]
    elif generic := re.fullmatch(r"(?:ieee-)?e(\d{1,2})m(\d{1,2})", stem):
        exponent_bits, fraction_bits = int(generic[1]), int(generic[2])
        if not (2 <= exponent_bits <= 11 and fraction_bits <= 52):
            raise Error(f"{text!r} is beyond fpviz: use 2 to 11 exponent bits and 0 to 52 others.")
        found = _ieee(f"ieee-e{exponent_bits}m{fraction_bits}", exponent_bits, fraction_bits)
    elif both := {"fp8": "e4m3 or e5m2", "fp6": "e3m2 or e2m3"}.get(stem):
        raise Error(f"There are two {stem} formats: say {both}.")
    else:
        raise Error(
            f"There is no format {text!r}. Choose from {', '.join(FORMATS)} and ieee-eXmY; "
            "add -sat to saturate."
        )
    if name.endswith("sat"):
        return replace(found, name=f"{found.name}-sat", overflow=Overflow.SATURATE)
    return found


class Mode(IntEnum):
    """`compiler/render/device/formats.cl` uses the same numbers."""

    NEAREST = 0
    UP = 1
    DOWN = 2
    ZERO = 3
    STOCHASTIC = 4
    UP_OR_DOWN = 5
    RR = 6
    PB = 7
    MCA = 8
    UD = 9  # PRISM's: to nearest, and then one place up or down.


# With Verrou's names, and Verificarlo's.
_MODES = {mode.name.lower().replace("_", "-"): mode for mode in Mode}
_MODES |= {"upward": Mode.UP, "downward": Mode.DOWN, "toward-zero": Mode.ZERO}
_MODES |= {"average": Mode.STOCHASTIC, "random": Mode.UP_OR_DOWN}
_MODES |= {"ieee": Mode.NEAREST, "sr": Mode.STOCHASTIC, "full": Mode.MCA}


@dataclass(frozen=True)
class Rounding:
    mode: Mode = Mode.NEAREST
    # Random bits, or Monte Carlo arithmetic's virtual precision; 0 for all there are.
    bits: int = 0

    @property
    def name(self) -> str:
        mode = self.mode.name.lower().replace("_", "-")
        return f"{mode}:{self.bits}" if self.bits else mode

    @property
    def is_random(self) -> bool:
        return self.mode >= Mode.STOCHASTIC

    @property
    def perturbs_operands(self) -> bool:
        return self.mode in (Mode.PB, Mode.MCA)


def parse_rounding(text: str) -> Rounding:
    name, colon, bits = str(text).strip().lower().replace("_", "-").partition(":")
    if name not in _MODES:
        raise Error(f"There is no rounding {text!r}. Choose from {', '.join(_MODES)}.")
    mode = _MODES[name]
    most = 32 if mode is Mode.STOCHASTIC else 53 if Mode.RR <= mode <= Mode.MCA else 0
    if colon and not (re.fullmatch("[0-9]{1,2}", bits) and 1 <= int(bits) <= most):
        allowed = f"from 1 to {most} bits" if most else "no number"
        raise Error(f"The rounding {name!r} takes {allowed}, not {bits!r}.")
    return Rounding(mode, int(bits or 0))
