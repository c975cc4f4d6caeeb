"""Laying a stored array out as a buffer of a kernel's elements."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.compiler.ir.signature import Element, Leaf
from fpviz.errors import Error
from fpviz.workload.conversion import always_exact, chunks, convert, remainders
from fpviz.workload.data.arrays import Stored
from fpviz.workload.messages import prefixed, suggest
from fpviz.workload.model import Buffer

MAX_BUFFER_BYTES = 64 * 2**30


@dataclass(frozen=True)
class _Transfer:
    """Where one leaf's values are in the stored array."""

    leaf: Leaf
    dtype: np.dtype[Any]
    select: Callable[[NDArray[Any]], NDArray[Any]]


class Layout:
    """How `stored` becomes elements. `shape` is what the workload asks for, if anything."""

    def __init__(self, stored: Stored, element: Element, shape: tuple[int, ...] | None) -> None:
        self._stored, self._element = stored, element
        if math.prod(stored.shape) <= 0:
            raise Error("The file's array is empty.")
        # A file in the device's own layout keeps its padding, and so does a union.
        self._verbatim = stored.dtype.names is not None and stored.dtype == element.dtype
        if stored.dtype.names is not None:
            found = stored.shape or (1,)
            self._transfers = [] if self._verbatim and not element.format else self._by_name()
        else:
            found = self._by_position(shape)
        if shape is not None and not _compatible(shape, found):
            raise Error(
                f"The shape is {list(shape)}, but the file holds {list(found)} {element.name}. "
                "Leave `shape` out to take the file's."
            )
        self.shape = shape or found

    def buffer(self) -> tuple[Buffer, list[str]]:
        """Also says what is rounded, and refuses what does not fit. Only a narrowing reads data."""
        size = size_of(self.shape, self._element)
        notes = list(filter(None, map(self._rounding, self._transfers)))
        lost = self._remainders if notes else None
        return Buffer(self._element, self.shape, size, self._contents, lost), notes

    def _format(self, transfer: _Transfer) -> str:
        return self._element.format or transfer.leaf.scalar

    def _rounding(self, transfer: _Transfer) -> str | None:
        leaf, format = transfer.leaf, self._format(transfer)
        if always_exact(transfer.dtype, np.dtype(leaf.scalar)) and not self._element.format:
            return None
        values, rounded = transfer.select(self._stored.read()), 0
        field = f" of the field {leaf.path!r}" if leaf.path else ""
        for chunk in chunks(values):
            with prefixed(f"Among the file's values{field}, "):
                convert(chunk, leaf.scalar)
            if leaf.is_float:
                rounded += int(np.count_nonzero(remainders(chunk, format)))
        if not rounded:
            return None
        return (
            f"{rounded:,} of {values.size:,} values{field} were rounded from "
            f"{transfer.dtype.name} to {format}."
        )

    def _remainders(self) -> NDArray[np.float64]:
        array, count, done = self._stored.read(), math.prod(self.shape), 0
        pairs = zip(self._element.leaves, self._transfers, strict=True)
        lanes = {transfer: math.prod(leaf.shape) for leaf, transfer in pairs if leaf.is_float}
        left = np.empty(count * sum(lanes.values()))
        for transfer, wanted in lanes.items():
            values = transfer.select(array)
            if values.size > count * wanted:  # A float3's padding was given too.
                values = values.reshape(count, -1)[:, :wanted]
            for chunk in chunks(values):
                left[done : done + chunk.size] = remainders(chunk, self._format(transfer))
                done += chunk.size
        return left

    def _contents(self) -> NDArray[Any]:
        array = self._stored.read()
        memory = np.zeros(self.shape, self._element.dtype)
        if self._verbatim:
            as_bytes = np.dtype((np.void, self._element.size))
            memory.view(as_bytes)[...] = array.view(as_bytes).reshape(self.shape)
        for transfer in self._transfers:
            field = transfer.leaf.view(memory, self._element.size)
            with np.errstate(all="ignore"):  # `buffer` has checked the values.
                field[...] = transfer.select(array).reshape(field.shape)
        return memory

    def _by_name(self) -> list[_Transfer]:
        if self._element.dtype.names is None:
            raise Error(
                f"The file holds records, but the kernel takes {self._element.name}. "
                "Save one field as a plain array."
            )
        return [self._field(leaf) for leaf in self._element.leaves]

    def _field(self, leaf: Leaf) -> _Transfer:
        flat = leaf.path in (self._stored.dtype.names or ())
        names = [leaf.path] if flat else leaf.path.split(".")
        dtype, lanes = self._stored.dtype, tuple[int, ...]()
        for name in names:
            if name not in (dtype.names or ()):
                hint = suggest(name, dtype.names or (), "Its fields are")
                raise Error(
                    f"The file lacks the field {leaf.path!r} of {self._element.name}.{hint}"
                )
            dtype, lanes = dtype[name].base, lanes + dtype[name].shape
        _require_numbers(dtype, "biuf")
        padded = leaf.shape[-1:] == (3,) and lanes == (*leaf.shape[:-1], 4)
        if not padded and not _compatible(lanes or (1,), leaf.shape or (1,)):
            raise Error(
                f"The field {leaf.path!r} has the shape {list(lanes)} in the file, and "
                f"{list(leaf.shape)} in {self._element.name}."
            )

        def select(array: NDArray[Any]) -> NDArray[Any]:
            for name in names:
                array = array[name]
            return array[..., :3] if padded else array

        return _Transfer(leaf, dtype, select)

    def _by_position(self, wanted: tuple[int, ...] | None) -> tuple[int, ...]:
        """Take the last axis for each element's scalars, and give the shape that is left."""
        dtype, shape = self._stored.dtype, self._stored.shape or (1,)
        _require_numbers(dtype, "biufc")
        is_complex = dtype.kind == "c"
        if is_complex:
            dtype, shape = np.zeros(0, dtype).real.dtype, (*shape, 2)
        leaves = self._element.leaves
        width = self._width(shape, wanted)
        if self._element.dtype.names is None and width == 4:
            # The fourth lane of a float3 is padding, but another kernel may read it as a float4.
            leaves = (Leaf("", leaves[0].scalar, 0, (4,), (self._element.size // 4,)),)

        def selector(first: int, lanes: int) -> Callable[[NDArray[Any]], NDArray[Any]]:
            def select(array: NDArray[Any]) -> NDArray[Any]:
                if is_complex:
                    array = np.ascontiguousarray(array).view(dtype)
                return array if lanes == width else array.reshape(-1, width)[:, first:][:, :lanes]

            return select

        self._transfers, first = [], 0
        for leaf in leaves:
            self._transfers.append(_Transfer(leaf, dtype, selector(first, math.prod(leaf.shape))))
            first += math.prod(leaf.shape)
        if shape[-1] == width > 1:
            return shape[:-1] or (1,)
        return (*shape[:-1], shape[-1] // width)

    def _width(self, shape: tuple[int, ...], wanted: tuple[int, ...] | None) -> int:
        """How many of the file's numbers make one element."""
        name = self._element.name
        scalars = self._element.scalar_count
        three_lanes = scalars == 3 and self._element.dtype.shape == (4,)  # CUDA's have no padding.
        widths = [each for each in ((3, 4) if three_lanes else (scalars,)) if shape[-1] % each == 0]
        if not widths:
            raise Error(
                f"One {name} takes {scalars} numbers, which does not divide the last axis of the "
                f"file's shape, {list(shape)}."
            )
        if len(widths) == 1:
            return widths[0]
        if wanted is None:
            raise Error(
                f"The file may hold three or four numbers for each {name}. Give the buffer a "
                "`shape`, or save the array with the lanes as its last axis."
            )
        return 4 if math.prod(shape) == 4 * math.prod(wanted) else 3


def size_of(shape: tuple[int, ...], element: Element) -> int:
    size = math.prod(shape) * element.size
    if size > MAX_BUFFER_BYTES:
        raise Error(
            f"The shape {list(shape)} of {element.name} is over the limit of "
            f"{MAX_BUFFER_BYTES >> 30} GiB for a buffer."
        )
    return size


def _require_numbers(dtype: np.dtype[Any], kinds: str) -> None:
    if dtype.kind not in kinds:
        raise Error(f"The file holds {dtype} where numbers are needed.")


def _compatible(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Flat data fits any shape of its size. Between other shapes, a reshape hides a transpose."""
    axes = [[length for length in shape if length > 1] for shape in (one, other)]
    return math.prod(one) == math.prod(other) and (axes[0] == axes[1] or min(map(len, axes)) <= 1)
