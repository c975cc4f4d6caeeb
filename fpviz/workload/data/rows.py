"""The rows of a text table. NumPy reads them, a block at a time."""

import csv
import math
import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.errors import Error

_BLOCK_CHARACTERS = 2**16
_LINE_WITHOUT_CELLS = re.compile(r"\n[ \t,;|]*[\n#]")
_SWAPPED_MARKS = str.maketrans(",.", ".,")

Row = tuple[int, list[str]]  # A line's number and its cells.


def blocks(path: Path, skip: int) -> Generator[tuple[int, list[str]], None, None]:
    """Runs of lines, each with the number of its first."""
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        number = 1 + sum(1 for _ in islice(stream, skip))
        while lines := stream.readlines(_BLOCK_CHARACTERS):
            yield number, lines
            number += len(lines)


def has_cells(line: str) -> bool:
    """Spreadsheets write failed cells as #N/A or #DIV/0!, and those are not comments."""
    if line.lstrip().startswith("#"):
        return bool(re.match(r"\s*#(N/A|NAME\?|[A-Z/0]+!|##)", line))
    return bool(re.search(r"[^\s,;|]", line))


def split(first: int, lines: Sequence[str], separator: str) -> Iterator[Row]:
    for number, line in enumerate(lines, first):
        if not has_cells(line):
            continue
        if "\0" in line:
            raise Error("It is binary or UTF-16. Save it as UTF-8 text.")
        text = (line.replace("\t", " ") if separator == " " else line).strip(" \n")
        try:
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise Error(f"Line {number} cannot be read: {error}.") from None
        if len(cells) == 1 or any(cells):
            yield number, [cell.strip() for cell in cells]


@dataclass(frozen=True)
class Body:
    """All that is below a table's headings."""

    path: Path
    first: Row
    width: int  # Further cells must be empty.
    separator: str
    decimal: str | None
    gaps: tuple[int, ...] = ()  # Columns within the width that must be empty too.

    def lines(self) -> Iterator[str]:
        for _, lines in blocks(self.path, self.first[0] - 1):
            yield from filter(has_cells, lines)

    def numbers(self, columns: Sequence[int], scalar: type[np.number[Any]]) -> NDArray[Any]:
        """Raises `ValueError` or `OverflowError` only for numbers that `scalar` cannot take."""
        ignored = set(range(len(self.first[1]))).difference(columns)
        parts = []
        for first, lines in blocks(self.path, self.first[0] - 1):
            try:
                parts.append(self._whole_block(lines, ignored, scalar)[:, columns])
            except ValueError:
                rows = split(first, lines, self.separator)
                cells = [[scalar(text) for text in self.chosen(row, columns)] for row in rows]
                parts.append(np.array(cells, scalar).reshape(-1, len(columns)))
        return np.concatenate(parts)

    def _whole_block(
        self, lines: list[str], ignored: set[int], scalar: type[np.number[Any]]
    ) -> NDArray[Any]:
        """A block that this refuses is read cell by cell, which can name the fault's line."""
        text = "".join(lines)
        if _LINE_WITHOUT_CELLS.search(f"\n{text}"):
            lines = list(filter(has_cells, lines))
        if self.decimal == ",":
            lines = [line.translate(_SWAPPED_MARKS) for line in lines]
        if not lines or text.isspace():
            raise ValueError("The block is empty.")
        values = np.loadtxt(
            lines,
            scalar,
            comments=None,
            delimiter=None if self.separator == " " else self.separator,
            converters=dict.fromkeys(ignored, len) or None,
            ndmin=2,
            quotechar='"',
        )
        empty = [*self.gaps, *range(self.width, len(self.first[1]))]
        if values.shape != (len(lines), len(self.first[1])) or values[:, empty].any():
            raise ValueError("The rows are uneven.")
        infinities = np.count_nonzero(np.isinf(values))
        if infinities and infinities != text.lower().count("inf"):
            raise ValueError("A number may overflow.")
        return values

    def check_length(self, row: Row) -> None:
        line, cells = row
        if len(cells) < self.width or any(cells[self.width :]):
            raise Error(
                f"Line {line} has {len(cells)} cell(s), and line {self.first[0]} has {self.width}. "
                'Make the rows equally long or, if commas are decimal marks, add decimal = ",".'
            )
        for gap in (gap for gap in self.gaps if cells[gap]):
            raise Error(
                f"Column {gap + 1} is empty on line {self.first[0]}, but not on line {line}."
            )

    def chosen(self, row: Row, columns: Sequence[int]) -> list[str]:
        """The numbers in these columns, spelt as Python does."""
        self.check_length(row)
        return [self._number(row[0], row[1][column]) for column in columns]

    def _number(self, line: int, cell: str) -> str:
        if self.decimal == "," and "." in cell:
            raise Error(
                f'{cell!r} on line {line} has a point, but the workload says decimal = ",".'
            )
        text = cell.replace(self.decimal or ".", ".").replace("−", "-")
        try:
            value = float(text)
        except ValueError:
            if not cell:
                raise Error(
                    f"Line {line} has an empty cell. Write a number there, or nan."
                ) from None
            hint = "Choose the data with `columns`, or pass over leading lines with `skip`."
            if re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", cell):
                hint = (
                    'Add decimal = "," if that is a decimal comma, or save it without separators.'
                )
            raise Error(f"{cell!r} on line {line} is not a number. {hint}") from None
        if math.isinf(value) and "inf" not in cell.lower():
            raise Error(f"{cell!r} on line {line} overflows float64.")
        return text
