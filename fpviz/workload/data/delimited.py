"""Tables of numbers in text: CSV and its kin, as spreadsheets and programs write them."""

import math
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.compiler.ir.signature import PACKED_SIZES, Element, Leaf
from fpviz.errors import Error
from fpviz.workload.conversion import nearest
from fpviz.workload.data.digits import spells
from fpviz.workload.data.headings import Head, plain, read_head
from fpviz.workload.document import BufferTable
from fpviz.workload.expressions import Quantity
from fpviz.workload.messages import prefixed, suggest

MAX_TABLE_BYTES = 32 * 2**20
_SAMPLE_CELLS = 1000


def read_table(
    path: Path, table: BufferTable, element: Element, sizes: Collection[int]
) -> tuple[NDArray[Any], tuple[str, ...]]:
    """The numbers, structured if their columns are a struct's fields, and notes on them.

    `sizes` are how many numbers would fill the buffer, if it has a shape.
    """
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise Error(
            f"{path.name!r} is over the limit of {MAX_TABLE_BYTES >> 20} MiB for a table. "
            "Save it as an .npy."
        )
    with prefixed(f"In {path.name!r}: "):
        head = read_head(path, table)
        chosen = _choose(table.columns, head)
        fields = _fields(head, chosen, element)
        chosen = [column for columns in fields.values() for column in columns] or chosen
        values, notes = head.body.numbers(chosen, np.float64), _notes(head, path)
        if table.skip is None and _may_number_columns(head, chosen):
            line = head.body.first[0]
            about = f"Line {line} of {path.name!r} was taken for"
            if _first_row_is_header(head, values, element, sizes):
                notes.append(f"{about} pandas' header, since the rest fills the buffer.")
                rows, values = head.rows[1:], values[1:]
                head = replace(head, rows=rows, body=replace(head.body, first=rows[0]))
            elif not sizes:
                notes.append(f"{about} data. If it is pandas' header, add skip = {line}.")
        if element.dtype.kind == "f" and not (head.header or table.decimal):
            _refuse_split_numbers(head)
        if fields:
            return _structured(head, values, fields, element), tuple(notes)
        formats = {element.format or leaf.scalar for leaf in element.leaves}
        values = _as_written(head, chosen, values, formats.pop() if len(formats) == 1 else "")
    return values.reshape(-1) if values.shape[1] == 1 else values, tuple(notes)


def _notes(head: Head, path: Path) -> list[str]:
    notes = [f"Line {line} of {path.name!r} was taken for a title." for line in head.titles[:3]]
    if head.has_row_names:
        notes.append(f"The first column of {path.name!r} was taken for the names of its rows.")
    return notes


def _may_number_columns(head: Head, chosen: Sequence[int]) -> bool:
    """pandas heads nameless columns 0, 1, 2, and gives every float below a point or an exponent."""
    (_, first), *rest = head.rows
    if head.header or not rest or any(first[k] != str(k) for k in range(head.body.width)):
        return False
    for column in chosen:
        whole = [cells[column].lstrip("-").isdecimal() for _, cells in rest]
        if any(whole) and not all(whole):
            return False
    return True


def _first_row_is_header(
    head: Head, values: NDArray[Any], element: Element, sizes: Collection[int]
) -> bool:
    if values.size in sizes or values[1:].size in sizes:
        return values.size not in sizes
    # Offsets start with 0, and a mesh's triangles with 0,1,2.
    if not element.holds_floats and all(cell.lstrip("-").isdecimal() for cell in head.rows[1][1]):
        return False
    line = head.body.first[0]
    raise Error(
        f"Line {line} may be data, or the numbers 0, 1, … with which pandas heads its columns. Add "
        f"skip = {line} if it is a header, or skip = {line - 1} if it is data."
    )


def _refuse_split_numbers(head: Head) -> None:
    body = head.body
    pair = re.compile(r'\s*"?[-+]?\d+"?\s*,\s*"?\d+([eE][^,]*)?"?[\s,]*')
    if body.separator == "," and all(map(pair.fullmatch, body.lines())):
        raise Error(
            f"Line {body.first[0]} may be two numbers, or one with a decimal comma. "
            'Say which, with decimal = "." or decimal = ",".'
        )


def _choose(columns: Sequence[Quantity] | None, head: Head) -> list[int]:
    names, width = [plain(name) for name in head.header], head.body.width
    if columns is None:
        first = 1 if head.has_row_names else 0
        return [column for column in range(first, width) if column not in head.body.gaps]
    chosen = []
    for column in columns:
        if not isinstance(column, str):
            if column not in range(1, width + 1):
                raise Error(f"There is no column {column}: they count from 1 to {width}.")
            chosen.append(int(column) - 1)
        elif names.count(plain(column)) > 1:
            raise Error(f"Several columns are named {column!r}. Choose one by its number.")
        elif plain(column) in names:
            chosen.append(names.index(plain(column)))
        else:
            hint = suggest(column, filter(None, head.header), "Named columns")
            raise Error(f"There is no column {column!r}.{hint}")
    return chosen


def _fields(head: Head, chosen: list[int], element: Element) -> dict[Leaf, list[int]]:
    """The columns of each of a struct's fields. Empty if the rows are not one struct each."""
    if not element.dtype.names:
        return {}
    header = {column: head.header[column] for column in chosen} if head.header else {}
    if not all(name.isdecimal() for name in header.values()):
        return {leaf: _named_columns(leaf, header, element) for leaf in element.leaves}
    if len(chosen) != element.scalar_count:
        return {}
    left = iter(chosen)
    return {leaf: [next(left) for _ in range(math.prod(leaf.shape))] for leaf in element.leaves}


def _named_columns(leaf: Leaf, header: dict[int, str], element: Element) -> list[int]:
    """Lanes are named like `position.x` or `position_0`."""
    found = []
    for lane in range(math.prod(leaf.shape)):
        marks = rf"[._\[]?({lane}|{'xyzw'[lane] if lane < 4 else lane})\]?"
        pattern = re.escape(plain(leaf.path)) + (marks if leaf.shape else "")
        matches = [k for k, title in header.items() if re.fullmatch(pattern, plain(title))]
        if len(matches) != 1:
            wanted = f"{leaf.path}.{lane}" if leaf.shape else leaf.path
            hint = suggest(wanted, header.values(), "Named columns")
            raise Error(f"{element.name} needs exactly one column named {wanted!r}.{hint}")
        found += matches
    return found


def _structured(
    head: Head, values: NDArray[np.float64], fields: dict[Leaf, list[int]], element: Element
) -> NDArray[Any]:
    parts, start = {}, 0
    for leaf, columns in fields.items():
        own = values[:, start : (start := start + len(columns))]
        own = _as_written(head, columns, own, element.format or leaf.scalar)
        parts[leaf.path] = own.reshape(len(values), *leaf.shape)
    result = np.zeros(
        len(values), [(key, each.dtype, each.shape[1:]) for key, each in parts.items()]
    )
    for key, each in parts.items():
        result[key] = each
    return result


def _as_written(
    head: Head, columns: list[int], values: NDArray[np.float64], format: str
) -> NDArray[Any]:
    """The floats that the text spells, if it does. Otherwise all of it that NumPy can hold."""
    some = columns[:_SAMPLE_CELLS]
    rows = head.rows[: _SAMPLE_CELLS // len(some)]
    cells = [cell for row in rows for cell in head.body.chosen(row, some)]
    if format in (*PACKED_SIZES, "float16", "float32"):
        for candidate in dict.fromkeys([format, "float32"]):
            if spells(values, cells, candidate):
                return nearest(values, candidate)
    if 2.0**53 <= max(values.max(), -values.min()) <= 2.0**64:  # Doubles round such integers.
        for scalar in (np.int64, np.uint64):
            with suppress(ValueError, OverflowError):
                return head.body.numbers(columns, scalar)
    if format == "float64" and not spells(values, cells, format):
        with suppress(ValueError):
            wide = head.body.numbers(columns, np.longdouble)
            # One that lies halfway between two doubles must still round as its text does.
            return np.where(wide.astype(np.float64) == values, wide, np.nextafter(wide, values))
    return values
