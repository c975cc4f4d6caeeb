"""Doubles that a buffer holds in another form, which float arithmetic can subtract accurately.

Tuning writes these structs into a patch. They are known by name, so that a workload can go on
giving such a buffer plain numbers.
"""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.compiler.ir.signature import Element
from fpviz.errors import Error

_NAME = re.compile(r"(split|fixed(\d\d?))_double(2|3|4|8|16)?")
# Values take this many bits and a sign, so that the difference of any two fits in an int.
_MAGNITUDE_BITS = 30
_HEADROOM = 1.125  # For other inputs like those that were seen.
_MOST_FRACTION_BITS = 99


@dataclass(frozen=True)
class Packing:
    """As the sum of two floats or, given `fraction_bits`, in 32-bit fixed point."""

    fraction_bits: int | None = None

    @staticmethod
    def named(type: str) -> "Packing | None":
        found = _NAME.fullmatch(type)
        return Packing(int(found[2]) if found[2] else None) if found else None

    @staticmethod
    def of(element: Element) -> "Packing | None":
        packing = Packing.named(element.name)
        if packing and [(leaf.path, leaf.scalar) for leaf in element.leaves] == packing._leaves:
            return packing
        return None

    @staticmethod
    def fixed_for(largest: float) -> "Packing | None":
        """The finest fixed point that holds values of this size."""
        bits = _MAGNITUDE_BITS - math.frexp(_HEADROOM * largest)[1]
        return (
            Packing(bits) if 0 < largest < math.inf and 0 <= bits <= _MOST_FRACTION_BITS else None
        )

    @property
    def is_fixed(self) -> bool:
        return self.fraction_bits is not None

    @property
    def _leaves(self) -> list[tuple[str, str]]:
        return [("steps", "int32")] if self.is_fixed else [("high", "float32"), ("low", "float32")]

    @property
    def _limit(self) -> float:
        return 2.0 ** (_MAGNITUDE_BITS - (self.fraction_bits or 0))

    @property
    def rule(self) -> str:
        """What the host must make of a double x."""
        if self.is_fixed:
            return f"steps = lrint(x * 0x1p{self.fraction_bits}), for |x| < {self._limit:.10g}"
        return "high = (float)x and low = (float)(x - high)"

    def type(self, lanes: int) -> str:
        form = f"fixed{self.fraction_bits}" if self.is_fixed else "split"
        return f"{form}_double{lanes if lanes > 1 else ''}"

    def definition(self, lanes: int) -> str:
        count = lanes if lanes > 1 else ""
        fields = f"int{count} steps" if self.is_fixed else f"float{count} high, low"
        form = "in fixed point" if self.is_fixed else "as the sum of two floats"
        return (
            f"// A double x {form}: {self.rule}.\n"
            f"typedef struct {{ {fields}; }} {self.type(lanes)};\n"
        )

    def packed(self, values: NDArray[Any], element: Element) -> NDArray[np.uint8]:
        """`values` have a row for each element."""
        if self.fraction_bits is None:
            with np.errstate(over="ignore", invalid="ignore"):
                high = values.astype("f4")
                parts = [high, np.where(np.isfinite(high), values - high, 0)]
        else:
            parts = [np.rint(np.ldexp(values.clip(-self._limit, self._limit), self.fraction_bits))]
            if not (np.abs(parts[0]) < 2**_MAGNITUDE_BITS).all():
                raise Error(f"{element.name} holds only numbers below {self._limit:.10g} in size.")
        memory = np.zeros(len(values) * element.size, np.uint8)
        for leaf, part in zip(element.leaves, parts, strict=True):
            leaf.view(memory, element.size)[...] = part
        return memory


def unpacked(element: Element) -> Element:
    """The double, or the vector of them, that a packed element stands for. Others stay."""
    if not Packing.of(element):
        return element
    double = Element.scalar("double", "f8")
    if not (shape := element.leaves[0].shape):
        return double
    vector = double.array(shape, double.size * (4 if shape == (3,) else shape[0]))
    return Element(f"double{shape[0]}", vector.dtype, vector.leaves)
