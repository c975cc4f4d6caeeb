"""Sets of whole numbers that are regular enough to say where accesses go."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fpviz.compiler.ir.signature import Element

_MOST_AXES = 4

# A step, and the least and the greatest number of times that it is taken. Those may be infinite.
Axis = tuple[int, float, float]


@dataclass(frozen=True, slots=True)
class Span:
    """`anchor`, plus some steps along each axis. Operations may add members, and never lose one."""

    anchor: int
    axes: tuple[Axis, ...] = ()  # From the smallest step up.

    @staticmethod
    def of(anchor: int, axes: Iterable[Axis]) -> "Span":
        merged: list[Axis] = []
        for step, low, high in sorted(axes):
            if low >= high or not step:
                anchor += step * int(low) if step else 0
                continue
            inner, least, most = merged[-1] if merged else (1, 0, -1)
            if step % inner == 0 and (most - least + 1) * inner >= step:  # That leaves no gaps.
                merged[-1] = inner, least + low * (step // inner), most + high * (step // inner)
            else:
                merged.append((step, low, high))
        span = Span(anchor, tuple(merged))
        return span.clipped(-math.inf, math.inf) if len(merged) > _MOST_AXES else span

    @staticmethod
    def between(low: float, high: float, step: int = 1, anchor: int = 0) -> "Span":
        """The numbers there that are a multiple of `step` from `anchor`."""
        if not step:
            return Span(anchor)
        anchor %= step
        first = -((anchor - low) // step) if abs(low) < 2**64 else -math.inf
        last = (high - anchor) // step if abs(high) < 2**64 else math.inf
        return Span.of(anchor, [(step, first, last)])

    @property
    def low(self) -> float:
        return self.anchor + sum(step * low for step, low, _ in self.axes)

    @property
    def high(self) -> float:
        return self.anchor + sum(step * high for step, _, high in self.axes)

    @property
    def step(self) -> int:
        """It divides the distance between any two members, and is 0 if there is only one."""
        return math.gcd(*(step for step, _, _ in self.axes))

    @property
    def divisor(self) -> int:
        return math.gcd(self.anchor, self.step)

    def __add__(self, other: "Span | int") -> "Span":
        if isinstance(other, int):
            return Span(self.anchor + other, self.axes)
        return Span.of(self.anchor + other.anchor, self.axes + other.axes)

    def __sub__(self, other: "Span") -> "Span":
        return self + other * Span(-1)

    def __mul__(self, other: "Span") -> "Span":
        if other.axes and not self.axes:
            return other * self
        if not other.axes:
            factor = other.anchor
            axes = self.axes if factor > 0 else ((s, -high, -low) for s, low, high in self.axes)
            return Span.of(self.anchor * factor, ((s * abs(factor), *ends) for s, *ends in axes))  # type: ignore[misc]
        ends = [
            a * b if a and b else 0 for a in (self.low, self.high) for b in (other.low, other.high)
        ]
        return Span.between(min(ends), max(ends), self.divisor * other.divisor)

    def __or__(self, other: "Span") -> "Span":
        if self == other:
            return self
        step = math.gcd(self.step, other.step, self.anchor - other.anchor)
        return Span.between(min(self.low, other.low), max(self.high, other.high), step, self.anchor)

    def clipped(self, low: float, high: float) -> "Span":
        return Span.between(max(self.low, low), min(self.high, high), self.step, self.anchor)

    def aligned(self, size: int) -> "Span":
        """What is left if the members are known to be multiples of `size`."""
        return Span.between(self.low, self.high, size) if self.step % size else self

    def meets(self, low: int, high: int) -> bool:
        """Whether a member may lie from `low` to `high`."""
        if self.low > high or self.high < low:
            return False
        for period in {self.step, *(step for step, _, _ in self.axes)} - {0}:
            within = Span(self.anchor, tuple(axis for axis in self.axes if axis[0] % period))
            first, last = within.low - high, within.high - low
            if last - first < period and last // period * period < first:
                return False
        return True


@dataclass(frozen=True, slots=True)
class Field:
    """Numbers of one type in memory, by the bytes at which they start."""

    starts: Span
    scalar: str  # A NumPy type name.
    size: int

    @property
    def is_float(self) -> bool:
        return self.scalar.startswith("float")

    def overlaps(self, starts: Span, size: int) -> bool:
        return (starts - self.starts).meets(1 - size, self.size - 1)


def fields_of(element: Element, start: int = 0, count: float = math.inf) -> list[Field]:
    """Of an array of such elements."""
    fields = []
    for leaf in element.leaves:
        lanes = [
            (step, 0, length - 1) for step, length in zip(leaf.strides, leaf.shape, strict=True)
        ]
        starts = Span.of(start + leaf.offset, [(element.size, 0, count - 1), *lanes])
        fields.append(Field(starts, leaf.scalar, leaf.size))
    return fields
