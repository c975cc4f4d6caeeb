"""The contents of a buffer with a view. They may be given in its declared type or in the view's."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.compiler.ir.packing import Packing, unpacked
from fpviz.compiler.ir.signature import Element
from fpviz.errors import Error
from fpviz.workload.data.arrays import Stored
from fpviz.workload.data.buffer_layout import Layout
from fpviz.workload.model import Buffer
from fpviz.workload.packed import packed
from fpviz.workload.views.syntax import NAMES, element_of_records
from fpviz.workload.views.view import INFERRED, View, rescaled

Shape = tuple[int, ...]
_HINT = ' If the buffer is meant to hold floats, give it a `view`, such as view = "float".'
_PACKED = "Its numbers were packed as {}, and are taken as exact from there on."


def from_data(
    open_as: Callable[[Element, Shape | None], Stored],
    declared: Element,
    shape: Shape | None,
    view: View | None,
) -> tuple[Buffer, list[str]]:
    """Integers are the declared type's. Floats are the view's, or else whichever they fit."""
    stored = open_as(declared, shape)
    if Packing.of(declared) and not (view or stored.dtype.names):
        plain, notes = _laid_out(stored, unpacked(declared), shape)
        return packed(plain, declared), [*notes, _PACKED.format(declared.name)]
    is_raw = not declared.holds_floats and not declared.dtype.names
    if stored.dtype.names and is_raw and not (view and view.stated):
        view = View.of(element_of_records(stored.dtype), stated=True)

    def as_declared() -> tuple[Buffer, list[str]]:
        buffer, notes = _laid_out(stored, declared, shape)
        return with_view(buffer, view, notes)

    def as_viewed(numbers: Element, stated: bool) -> tuple[Buffer, list[str]]:
        if shape and math.prod(shape) * declared.size % numbers.size:
            raise Error(
                f"Its shape counts {declared.name}, and holds no whole number of {numbers.name}."
            )
        wanted = shape and rescaled(shape, declared, numbers)
        buffer, notes = _laid_out(open_as(numbers, wanted), numbers, wanted)
        return with_view(buffer, View.of(numbers, stated), notes, declared)

    is_declared = stored.dtype.kind in "biu" or stored.dtype == declared.dtype.base
    if view is None or view.numbers is None or is_declared:
        try:
            return as_declared()
        except Error as error:
            if is_raw and "is not a whole" in str(error):
                raise Error(f"{error}{_HINT}") from None
            raise
    if not view.stated:
        # A double can be meant as the bits of a uint, but hardly as a byte.
        is_floats = not stored.is_text and (
            declared.size == 1 or stored.dtype.name == view.numbers.dtype.name
        )
        if is_floats:
            with suppress(Error):
                return as_viewed(view.numbers, stated=False)
        with suppress(Error):
            return as_declared()
    return as_viewed(view.numbers, view.stated)


def from_fill(
    fill_as: Callable[[Element, Shape], Buffer], declared: Element, shape: Shape, view: View | None
) -> tuple[Buffer, list[str]]:
    if Packing.of(declared) and not view:
        with suppress(Error):  # It may fill the fields by name.
            plain = fill_as(unpacked(declared), shape)
            return packed(plain, declared), [_PACKED.format(declared.name)]
    if not (view and view.numbers):
        return with_view(fill_as(declared, shape), view, [])
    if not view.stated:
        with suppress(Error):
            return with_view(fill_as(declared, shape), view, [])
    filled = fill_as(view.numbers, rescaled(shape, declared, view.numbers))
    size = math.prod(shape) * declared.size
    buffer = Buffer(declared, shape, size, partial(_first_bytes, filled, size))
    return with_view(buffer, View.of(view.numbers, view.stated), [])


def _first_bytes(buffer: Buffer, size: int) -> NDArray[Any]:
    return buffer.contents().reshape(-1).view(np.uint8)[:size]


def _laid_out(stored: Stored, element: Element, shape: Shape | None) -> tuple[Buffer, list[str]]:
    buffer, notes = Layout(stored, element, shape).buffer()
    return buffer, [*stored.notes, *notes]


def with_view(
    buffer: Buffer, view: View | None, notes: list[str], declared: Element | None = None
) -> tuple[Buffer, list[str]]:
    if view is None:
        return buffer, notes
    viewed = view.applied(buffer)
    if viewed.element.leaves != buffer.element.leaves and view.numbers != buffer.element:
        viewed = replace(viewed, remainders=None)
    if view.stated:
        return viewed, notes
    held = viewed.element.name
    if held == INFERRED:
        held = ", ".join(_described(viewed.element))
    note = (
        f"It is declared as {(declared or buffer.element).name}, and is inferred from its accesses "
        f"to hold {held}. A `view` would state what it holds."
    )
    return viewed, [*notes, note]


def _described(element: Element) -> list[str]:
    described = []
    for leaf in element.leaves:
        stride = element.size if element.dtype.names else leaf.strides[0]
        repeats = f" and every {stride} after" if stride > leaf.size else ""
        described.append(f"{NAMES[leaf.scalar]} at byte {leaf.offset}{repeats}")
    return described
