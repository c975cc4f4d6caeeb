"""Tables of numbers in text: CSV and its kin, as spreadsheets and programs write them."""

import csv
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.errors import Error
from fpviz.ir.signature import Element
from fpviz.workload.document import BufferTable
from fpviz.workload.expressions import Quantity
from fpviz.workload.files import read_text
from fpviz.workload.messages import suggest

MAX_TABLE_BYTES = 32 * 2**20
# A cell that is a number, a damaged number or a missing one. Its row is never taken for a heading.
_DATA = re.compile(
    r"[-+−(]?[$€£]?[.,]?\d.*|.* -?\d+\.\d+|[-+]?(nan|inf|infinity)|#.*[!?#]|#?n/?a|null|none|-",
    re.I,
)

_Row = tuple[int, list[str]]  # A line's number and its cells.


def read_table(
    path: Path, table: BufferTable, element: Element
) -> tuple[NDArray[Any], tuple[str, ...]]:
    """The numbers, structured if they are for a struct and have a header, and notes on them."""
    lines = read_text(path, MAX_TABLE_BYTES).split("\n")
    try:
        rows, separator = _split(lines, table)
        start = _first_data_row(rows, table.columns or ())
        headings, rows = rows[:start], _trim(rows[start:], rows[:start])
        header = _header(headings, len(rows[0][1]), table)
        if separator == "," and element.dtype.kind == "f" and not (header or table.decimal):
            _refuse_split_numbers(rows)
        chosen = _choose(table.columns, header, len(rows[0][1]))
        if element.dtype.names and header:
            values = _structured(rows, {k: header[k] for k in chosen}, element, table.decimal)
        else:
            values = _numbers(rows, chosen, table.decimal)
    except Error as error:
        raise Error(f"In {path.name!r}: {error}") from None
    skipped = headings[:-1] if header else headings
    notes = [f"Line {line} of {path.name!r} was taken for a title." for line, _ in skipped[:3]]
    flat = values.ndim == 2 and values.shape[1] == 1
    return values.reshape(-1) if flat else values, tuple(notes)


def _split(lines: list[str], table: BufferTable) -> tuple[list[_Row], str]:
    numbered = [
        (number, line)
        for number, line in enumerate(lines, 1)
        if number > (table.skip or 0) and re.search(r"[^\s,;|]", line) and not _is_comment(line)
    ]
    if not numbered:
        raise Error("There are no numbers.")
    # Titles come first, so the later lines show best what separates the numbers.
    later = [re.sub(r'"[^"]*"', "", line) for _, line in numbered[len(numbered) // 2 :][:100]]
    marks = "\t;|" if table.decimal == "," else "\t;|,"
    usual = (mark for mark in marks if 2 * sum(mark in line for line in later) >= len(later))
    separator = next(usual, " ")
    rows = []
    for number, line in numbered:
        try:
            cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise Error(f"Line {number} cannot be read: {error}.") from None
        if len(cells) == 1 or any(cells):
            rows.append((number, [cell.strip() for cell in cells]))
    return rows, separator


def _is_comment(line: str) -> bool:
    """Spreadsheets write failed cells as #N/A or #DIV/0!, and those are not comments."""
    return line.lstrip().startswith("#") and not re.match(r"\s*#(N/A|NAME\?|[A-Z/0]+!|##)", line)


def _first_data_row(rows: list[_Row], columns: Sequence[Quantity]) -> int:
    names = {_plain(name) for name in columns if isinstance(name, str)}
    for position, (_, cells) in enumerate(rows[:-1] if names else ()):
        if names <= set(map(_plain, cells)):
            return position + 1
    for position, (_, cells) in enumerate(rows):
        # A title may hold a number, as "Run 7" does, but it does not look like the rows below.
        title = len(cells) != len(rows[-1][1]) and not _DATA.fullmatch(" ".join(cells))
        if cells == [""] or (any(map(_DATA.fullmatch, cells)) and not title):
            return position
    raise Error("There are no numbers.")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def _trim(rows: list[_Row], headings: list[_Row]) -> list[_Row]:
    """Drop nameless, empty columns on the right, and make sure that the rows are equally long."""
    widest = max(len(cells) for _, cells in rows)
    named = [row for row in headings[-1:] if len(row[1]) <= widest]
    width = max(k for _, cells in rows + named for k, cell in enumerate(cells, 1) if cell or k == 1)
    usual = min(width, len(rows[0][1]))
    for line, cells in rows:
        if min(width, len(cells)) != usual:
            raise Error(
                f"Line {line} has {len(cells)} cell(s), and line {rows[0][0]} has {usual}. Make "
                'the rows equally long or, if commas are decimal marks, add decimal = ",".'
            )
    return [(line, cells[:width]) for line, cells in rows]


def _header(headings: list[_Row], width: int, table: BufferTable) -> list[str]:
    """The columns' names, if the last line above the numbers gives them."""
    line, cells = headings[-1] if headings else (0, [])
    if len(cells) < width or any(cells[width:]) or (width > 1 and not any(cells[1:])):
        return []
    if not cells[0] and table.columns is None:
        raise Error(
            f"The first column has no name on line {line}, so it may be row numbers. "
            "Choose the data with `columns`."
        )
    return cells[:width]


def _refuse_split_numbers(rows: list[_Row]) -> None:
    if all(re.fullmatch(r"[-+]?\d+,\d+([eE].*)?", ",".join(cells)) for _, cells in rows):
        raise Error(
            f"Line {rows[0][0]} may be two numbers, or one with a decimal comma. "
            'Say which, with decimal = "." or decimal = ",".'
        )


def _choose(columns: Sequence[Quantity] | None, header: list[str], width: int) -> list[int]:
    names = [_plain(name) for name in header]
    chosen = []
    for column in columns or range(1, width + 1):
        if not isinstance(column, str):
            if column not in range(1, width + 1):
                raise Error(f"There is no column {column}: they count from 1 to {width}.")
            chosen.append(int(column) - 1)
        elif names.count(_plain(column)) > 1:
            raise Error(f"Several columns are named {column!r}. Choose one by its number.")
        elif _plain(column) in names:
            chosen.append(names.index(_plain(column)))
        else:
            raise Error(f"There is no column {column!r}.{suggest(column, header, 'Named columns')}")
    return chosen


def _numbers(rows: list[_Row], columns: list[int], decimal: str | None) -> NDArray[Any]:
    values = np.array([[_number(line, cells[k], decimal) for k in columns] for line, cells in rows])
    if np.any(np.abs(values) >= 2.0**53):  # Doubles would round such integers.
        texts = [[cells[k] for k in columns] for _, cells in rows]
        for dtype in (np.int64, np.uint64):
            try:
                return np.array([[int(text) for text in row] for row in texts], dtype)
            except (ValueError, OverflowError):
                continue
    return values


def _number(line: int, cell: str, decimal: str | None) -> float:
    if decimal == "," and "." in cell:
        raise Error(f'{cell!r} on line {line} has a point, but the workload says decimal = ",".')
    try:
        value = float(cell.replace(decimal or ".", ".").replace("−", "-"))
    except ValueError:
        if not cell:
            raise Error(f"Line {line} has an empty cell. Write a number there, or nan.") from None
        hint = "Choose the data with `columns`, or pass over leading lines with `skip`."
        if re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", cell):
            hint = 'Add decimal = "," if that is a decimal comma, or save it without separators.'
        raise Error(f"{cell!r} on line {line} is not a number. {hint}") from None
    if math.isinf(value) and "inf" not in cell.lower():
        raise Error(f"{cell!r} on line {line} overflows float64.")
    return value


def _structured(
    rows: list[_Row], header: dict[int, str], element: Element, decimal: str | None
) -> NDArray[Any]:
    """Match columns to fields by name. Lanes are named like `position.x` or `position_0`."""
    fields = {}
    for leaf in element.leaves:
        name, lanes = _plain(leaf.path), math.prod(leaf.shape)
        found = []
        for lane in range(lanes):
            marks = rf"[._\[]?({lane}|{'xyzw'[lane] if lane < 4 else lane})\]?"
            pattern = re.escape(name) + (marks if leaf.shape else "")
            matches = [k for k, title in header.items() if re.fullmatch(pattern, _plain(title))]
            if len(matches) != 1:
                wanted = f"{leaf.path}.{lane}" if leaf.shape else leaf.path
                hint = suggest(wanted, header.values(), "Named columns")
                raise Error(f"{element.name} needs exactly one column named {wanted!r}.{hint}")
            found += matches
        fields[leaf.path] = _numbers(rows, found, decimal).reshape(len(rows), *leaf.shape)
    result = np.zeros(
        len(rows), [(key, each.dtype, each.shape[1:]) for key, each in fields.items()]
    )
    for key, each in fields.items():
        result[key] = each
    return result
