"""What the first lines of a text table show: its separator, titles, header and row names."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from fpviz.errors import Error
from fpviz.workload.data.rows import Body, Row, blocks, has_cells, split
from fpviz.workload.document import BufferTable
from fpviz.workload.expressions import Quantity

_FEWEST_LINES = 4
# A cell that is a number, a damaged number or a missing one. Its row is never taken for a heading.
_DATA = re.compile(
    r"[-+−(]?[$€£]?[.,]?\d.*|.* -?\d+\.\d+|[-+]?(nan|inf|infinity)|#.*[!?#]|#?n/?a|null|none|-",
    re.I,
)
_NAMELESS = ("", "Unnamed: 0")  # pandas calls its index so once it has read it back.


@dataclass(frozen=True)
class Head:
    body: Body
    rows: list[Row]  # The first few of the body.
    header: list[str]  # A name for each column, or none at all.
    titles: list[int]  # Their lines.
    has_row_names: bool  # In the first column.


def read_head(path: Path, table: BufferTable) -> Head:
    first, lines = _first_lines(path, table.skip or 0)
    separator = _separator(list(filter(has_cells, lines)), table.decimal)
    rows = list(split(first, lines, separator))
    start = _first_data_row(rows, table.columns or ())
    if _numbers_columns_after_index(rows[start:]):
        start += 1
    headings, rows = rows[:start], rows[start:]
    width = min(_width(rows, headings), len(rows[0][1]))
    body = Body(path, rows[0], width, separator, table.decimal)
    for row in rows:
        body.check_length(row)
    # R quotes the names of rows, and no numbers.
    texts = (lines[line - first] for line, _ in rows)
    quoted = width > 1 and all(re.fullmatch(r'\s*"[^"]*"[^"]*', text) for text in texts)
    header = _header(headings, rows, body, quoted, table)
    titles = [line for line, _ in (headings[:-1] if header else headings)]
    if table.columns is None:
        nameless = (k for k, cell in enumerate(rows[0][1][:width]) if not cell)
        gaps = (k for k in nameless if not any(header[k : k + 1] + [row[k] for _, row in rows]))
        body = replace(body, gaps=tuple(gaps) if len(rows) > 1 and width > 1 else ())
    has_row_names = quoted and not header and _counts([cells[0] for _, cells in rows])
    if header and header[0] in _NAMELESS and table.columns is None and 0 not in body.gaps:
        has_row_names = quoted or _are_labels([cells[0] for _, cells in rows])
        if width == 1 or not has_row_names:
            raise Error(
                f"The first column has no name on line {headings[-1][0]}, so it may be row "
                "numbers. Choose the data with `columns`, or save the table without its index."
            )
    return Head(body, rows, header, titles, has_row_names)


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def _first_lines(path: Path, skip: int) -> tuple[int, list[str]]:
    lines: list[str] = []
    filled = 0
    with closing(blocks(path, skip)) as runs:
        for _, block in runs:
            lines += block
            if (filled := filled + sum(map(has_cells, block))) >= _FEWEST_LINES:
                break
    if not filled:
        raise Error("There are no numbers.")
    return skip + 1, lines


def _separator(lines: list[str], decimal: str | None) -> str:
    # Titles come first, so the later lines show best what separates the numbers.
    later = [re.sub(r'"[^"]*"', "", line) for line in lines[len(lines) // 2 :][:100]]
    marks = "\t;|" if decimal == "," else "\t;|,"
    usual = (mark for mark in marks if 2 * sum(mark in line for line in later) >= len(later))
    return next(usual, " ")


def _first_data_row(rows: list[Row], columns: Sequence[Quantity]) -> int:
    names = {plain(name) for name in columns if isinstance(name, str)}
    for position, (_, cells) in enumerate(rows[:-1] if names else ()):
        if names <= set(map(plain, cells)):
            return position + 1
    for position, (_, cells) in enumerate(rows):
        # A title may hold a number, as "Run 7" does, but it does not look like the rows below.
        title = len(cells) != len(rows[-1][1]) and not _DATA.fullmatch(" ".join(cells))
        if cells == [""] or (any(map(_DATA.fullmatch, cells)) and not title):
            return position
    raise Error("There are no numbers.")


def _counts(cells: Sequence[str]) -> bool:
    """From 0 as pandas does, or from 1 as R does."""
    return any(
        all(cell == str(number) for number, cell in enumerate(cells, start)) for start in (0, 1)
    )


def _are_labels(cells: Sequence[str]) -> bool:
    """An index of fractions may well be a measurement, such as the time."""
    return not any(re.fullmatch(r"[-+]?\d*[.,]\d+([eE].*)?", cell) for cell in cells)


def _numbers_columns_after_index(rows: list[Row]) -> bool:
    """Whether the first row is like pandas' `,0,1`, which as data would lack a cell."""
    if len(rows) < 2:
        return False
    width = _width(rows[1:], [])
    header, index = rows[0][1][: _width(rows[:1], [])], [cells[0] for _, cells in rows[1:]]
    if header[0] in _NAMELESS:
        return len(header) == width > 1 and _counts(header[1:]) and all(index)
    return len(header) == width - 1 and _counts(header) and _counts(index)


def _width(rows: list[Row], headings: list[Row]) -> int:
    """Without nameless, empty columns on the right."""
    widest = max(len(cells) for _, cells in rows)
    named = [row for row in headings[-1:] if len(row[1]) <= widest]
    return max(k for _, cells in rows + named for k, cell in enumerate(cells, 1) if cell or k == 1)


def _header(
    headings: list[Row], rows: list[Row], body: Body, quoted: bool, table: BufferTable
) -> list[str]:
    """The columns' names, if the last line above the numbers gives them."""
    line, cells = headings[-1] if headings else (0, [])
    width = body.width
    if len(cells) == width - 1 and cells and all(cells):  # R's write.table names no row names.
        index = [row[0] for _, row in rows]
        if quoted or _counts(cells) or any(isinstance(name, str) for name in table.columns or ()):
            return ["", *cells]
        distinct = all(map(str.isdecimal, index)) and len(set(index)) == len(index)
        # A name above rows like 1,5 has the likelier cause of decimal commas.
        commas = body.separator == "," and all(row[1].isdecimal() for _, row in rows)
        if distinct and table.columns is None and not (commas and width == 2):
            raise Error(
                f"Line {line} has one name less than there are columns, so the first column may be "
                f"row numbers. If it is, choose the data with `columns`. If line {line} is a "
                f"title, add skip = {line}."
            )
    if len(cells) < width or any(cells[width:]) or (width > 1 and not any(cells[1:])):
        return []
    return cells[:width]
