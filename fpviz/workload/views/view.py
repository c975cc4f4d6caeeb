"""What a raw buffer holds, where the kernel's signature does not say: floats, records, regions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fpviz.compiler.ir.signature import Element, Leaf
from fpviz.compiler.ir.spans import Field, fields_of
from fpviz.errors import Error
from fpviz.workload.model import Buffer

INFERRED = "an inferred layout"  # As an element's name.
LARGEST_RECORD = 2**31 - 1  # NumPy's limit.


@dataclass(frozen=True)
class Run:
    """An array of one element, between two bytes."""

    element: Element
    start: int = 0
    end: float = math.inf


@dataclass(frozen=True)
class View:
    runs: tuple[Run, ...]
    numbers: Element | None  # What the buffer is an array of, if its contents are given as floats.
    stated: bool = False

    @staticmethod
    def of(element: Element, stated: bool = False) -> "View":
        return View((Run(element),), element, stated)

    @property
    def record(self) -> Element | None:
        """The element of which the whole buffer is an array, if there is one."""
        first = self.runs[0]
        return first.element if self.runs == (Run(first.element),) else None

    def fields(self) -> list[Field]:
        return [
            field for run in self.runs for field in fields_of(run.element, run.start, _records(run))
        ]

    def applied(self, buffer: Buffer) -> Buffer:
        """The same bytes. With regions, they are one element, and the buffer has no axis."""
        record = self.record
        repeats = record and (record.size < buffer.size or not record.dtype.names)
        if record and repeats and buffer.size % record.size == 0:
            return replace(
                buffer, element=record, shape=rescaled(buffer.shape, buffer.element, record)
            )
        if buffer.size > LARGEST_RECORD:
            raise Error(
                "A buffer with regions may have at most 2 GiB. Pass each region on its own."
            )
        leaves = tuple(leaf for run in self.runs for leaf in _leaves(run, buffer.size))
        if not leaves:
            return buffer  # The kernel will be out of bounds.
        element = Element(self.runs[0].element.name, np.dtype((np.void, buffer.size)), leaves)
        return replace(buffer, element=element, shape=())


def _records(run: Run) -> float:
    return math.ceil((run.end - run.start) / run.element.size) if run.end < math.inf else math.inf


def rescaled(shape: tuple[int, ...], old: Element, new: Element) -> tuple[int, ...]:
    """A shape for the same bytes, or for a few more. Rows stay rows if they can."""
    last, left = divmod(shape[-1] * old.size, new.size)
    if left:
        return (-(-math.prod(shape) * old.size // new.size),)
    return shape[:-1] if last == 1 and len(shape) > 1 else (*shape[:-1], last)


def _leaves(run: Run, size: int) -> Iterator[Leaf]:
    end, stride = int(min(run.end, size)), run.element.size
    for leaf in run.element.leaves:
        first = run.start + leaf.offset
        extent = leaf.size + sum(s * (n - 1) for s, n in zip(leaf.strides, leaf.shape, strict=True))
        count = max((end - first - extent) // stride + 1, 0)
        if count == 1 and leaf.shape:
            yield replace(leaf, offset=first)
        elif count:
            yield Leaf(leaf.path, leaf.scalar, first, (count, *leaf.shape), (stride, *leaf.strides))
        rest = first + count * stride
        # The last row of an array may end early.
        if len(leaf.shape) == 1 and (lanes := (end - rest - leaf.size) // leaf.strides[0] + 1) > 0:
            path = f"{leaf.path}_end" if count else leaf.path
            yield Leaf(path, leaf.scalar, rest, (lanes,), leaf.strides)
