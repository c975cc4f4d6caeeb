"""How much room text takes in print, and how a table is folded to fit a page.

Widths are in ems of Computer Modern, and err on the wide side.
"""

import re
from dataclasses import dataclass
from functools import cached_property

_WIDTHS = {
    **dict.fromkeys(" !',.:;[]fijl", 0.31),
    **dict.fromkeys("()-Irst⁰¹²³⁴⁵⁶⁷⁸⁹", 0.4),
    **dict.fromkeys("#%&+<=>@ABCDEFGHKLNOPQRTUVXYZw×−±≤≥", 0.8),
    **dict.fromkeys("MWm…→∞Æ", 1.05),
    **dict.fromkeys("0123456789acegovz", 0.5),
}
_USUAL_WIDTH, _GUTTER = 0.55, 0.9
_CELL_ROOMS = (30, 24, 20, 16, 13)  # The first is best.
_MOST_CELL_LINES, _MOST_KEYS = 12, 3

Cell = list[str]  # Its lines.


def width(text: str) -> float:
    return sum(_WIDTHS.get(character, _USUAL_WIDTH) for character in text)


def wrapped(text: str, room: float) -> list[str]:
    """Breaks at spaces, and inside a word only if it is wider than a line."""
    lines = [""]
    for word in re.findall(r"\s*\S+", text):
        for piece in [word] if width(word.strip()) <= room else word:
            if lines[-1] and width(lines[-1] + piece) > room:
                lines.append(piece.lstrip())
            else:
                lines[-1] += piece
    return lines


@dataclass(frozen=True)
class Column:
    head: Cell
    cells: list[Cell]
    numeric: bool

    @staticmethod
    def of(head: str, cells: list[str], numeric: bool, room: float) -> "Column":
        """A heading breaks before it makes its column wider."""
        widest = max(map(width, [*cells, *head.split()]), default=0)
        room = min(room, max(widest, width(head) / 2 + 1))
        return Column(_cell(head, room), [_cell(cell, room) for cell in cells], numeric)

    @cached_property
    def width(self) -> float:
        return _GUTTER + max(width(line) for cell in (self.head, *self.cells) for line in cell)


def _cell(text: str, room: float) -> Cell:
    lines = wrapped(text, room)
    return lines if len(lines) <= _MOST_CELL_LINES else [*lines[: _MOST_CELL_LINES - 1], "…"]


def folded(
    headers: list[str], rows: list[list[str]], numeric: list[bool], room: float
) -> list[list[Column]]:
    """Long cells wrap. If that is not enough, the columns are shared out among several tables."""
    texts = list(zip(headers, map(list, zip(*rows, strict=True)), numeric, strict=True))
    layouts = (
        _shared_out([Column.of(*text, cell_room) for text in texts], rows, room)
        for cell_room in _CELL_ROOMS
    )
    return min(layouts, key=lambda parts: (max(map(_total, parts)) > room, len(parts)))


def _shared_out(columns: list[Column], rows: list[list[str]], room: float) -> list[list[Column]]:
    keys = columns[: _key_count(columns, rows, room)]
    others = columns[len(keys) :]
    fewest = _filled(keys, others, room)
    # The narrowest that needs no more parts is the most even.
    even = (_filled(keys, others, narrower) for narrower in range(1, int(room)))
    return next((parts for parts in even if len(parts) == len(fewest)), fewest)


def _filled(keys: list[Column], others: list[Column], room: float) -> list[list[Column]]:
    parts = [[*keys]]
    for column in others:
        if len(parts[-1]) > len(keys) and _total([*parts[-1], column]) > room:
            parts.append([*keys])
        parts[-1].append(column)
    return parts


def _total(columns: list[Column]) -> float:
    return sum(column.width for column in columns)


def _key_count(columns: list[Column], rows: list[list[str]], room: float) -> int:
    """Every part repeats the first columns, as many as tell the rows apart."""
    count = 1
    while (
        count < _MOST_KEYS
        and len({tuple(row[:count]) for row in rows}) < len(rows)
        and _total(columns[: count + 1]) < 0.6 * room
    ):
        count += 1
    return count
