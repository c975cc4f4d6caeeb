"""The contents of a buffer with a view. They may be given in its declared type or in the view's."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.errors import Error
from fpviz.ir.signature import Element
from fpviz.workload.arrays import Stored
from fpviz.workload.layout import Layout
from fpviz.workload.model import Buffer
from fpviz.workload.view_syntax import NAMES, element_of_records
from fpviz.workload.views import INFERRED, View, rescaled

Shape = tuple[int, ...]
_HINT = ' If the buffer is meant to hold floats, give it a `view`, such as view = "float".'


def from_data(
    open_as: Callable[[Element, Shape | None], Stored],
    declared: Element,
    shape: Shape | None,
    view: View | None,
) -> tuple[Buffer, list[str]]:
    """Whole numbers are the declared type's, unless their own type or a stated view says no."""
    stored = open_as(declared, shape)
    is_raw = not declared.holds_floats and not declared.dtype.names
    if stored.dtype.names and is_raw and not (view and view.stated):
        view = View.of(element_of_records(stored.dtype), stated=True)
    numbers = view.numbers if view and stored.dtype.kind in "fcV" else None
    if stored.dtype == declared.dtype.base:
        numbers = None
    if not (view and numbers and (view.stated or stored.dtype.name == numbers.dtype.name)):
        try:
            buffer, notes = _laid_out(stored, declared, shape)
        except Error as error:
            if not numbers:
                raise (
                    Error(f"{error}{_HINT}") if is_raw and "whole number" in str(error) else error
                ) from None
        else:
            return with_view(buffer, view, notes)
    assert view is not None
    assert numbers is not None
    wanted = shape and rescaled(shape, declared, numbers)
    if shape and math.prod(shape) * declared.size % numbers.size:
        raise Error(f"The shape counts {declared.name}, and has no room for whole {numbers.name}.")
    buffer, notes = _laid_out(open_as(numbers, wanted), numbers, wanted)
    return with_view(buffer, View.of(numbers, view.stated), notes, declared)


def from_fill(
    fill_as: Callable[[Element, Shape], Buffer], declared: Element, shape: Shape, view: View | None
) -> tuple[Buffer, list[str]]:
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
