"""Tables and captions for LaTeX. They need `booktabs` and `graphicx`, and any engine will do."""

import itertools
import re
import string
import unicodedata
from collections.abc import Iterator
from functools import partial

from fpviz.reports.table import Table
from fpviz.reports.typesetting import Cell, Column, folded, wrapped
from fpviz.text import inert

# A float cannot run over a page's end. In points, these are the least that `article` gives it.
_PAGE, _COLUMN, _TEXT = 540, 229, 345
_TALLEST_PICTURE = 470
_CAPTION_EM, _CAPTION_LINE, _CAPTION_SKIPS, _MOST_CAPTION_LINES = 10.5, 13, 22, 7
_NOTE_EM, _NOTE_LINE = 8, 8.5
_ROW, _RULES = 11, 22
_TABLE_EMS = 49  # In one column of `article`, a table this wide is scaled down to about 7 pt type.
_LONGEST_WORD = 20

_BREAK = "\u200b"
_SIGNS = {
    _BREAK: r"\allowbreak{}",
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    # After `\\` or a rule, these would be read as its options.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    **{sign: rf"\texttt{{\char{ord(sign)}}}" for sign in '"\\^~'},
    **{sign: f"${sign}$" for sign in "<>|"},
    **{"`": r"\textasciigrave{}", "“": "``", "”": "''", "…": r"\dots{}", "µ": r"\textmu{}"},
    **{"‖": r"$\|$", "₂": "$_2$", "−": "$-$", "×": r"$\times$", "·": r"$\cdot$", "±": r"$\pm$"},
    **{"∞": r"$\infty$", "≤": r"$\le$", "≥": r"$\ge$", "→": r"$\to$", "–": "--", "’": "'"},
    **{"—": "---", "≈": r"$\approx$"},
}
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹ᵖ", "-0123456789p")
_RAISED = "".join(map(chr, _SUPERSCRIPTS))
_SPECIAL = re.compile(rf"(?P<raised>[{_RAISED}]+)|(?P<hyphen>-(?=-))|`(?P<code>[^`]+)`|.")


def _typeset(character: str) -> bool:
    """Latin-1's accented letters work in every engine and font encoding."""
    accented = (
        character <= "ÿ" and unicodedata.normalize("NFD", character)[0] in string.ascii_letters
    )
    plain = character.isascii() and character.isprintable()
    sign = character in _SIGNS and character != _BREAK
    return plain or accented or sign or character in f"{_RAISED}ßæÆøØ"


def _printable(text: str) -> str:
    return inert(text, _typeset)


def escaped(text: str) -> str:
    return _spelt(_printable(text))


def _spelt(text: str) -> str:
    def spelt(found: re.Match[str]) -> str:
        if found["raised"]:
            return f"$^{{{found[0].translate(_SUPERSCRIPTS)}}}$"
        if found["code"]:
            return rf"\texttt{{{_spelt(found['code'])}}}"
        return "-{}" if found["hyphen"] else _SIGNS.get(found[0], found[0])

    return _SPECIAL.sub(spelt, text)


def _paragraph(text: str) -> str:
    """A path or an option may be longer than a line, and TeX would not break it."""

    def breakable(word: re.Match[str]) -> str:
        return _BREAK.join(re.findall(r".{1,7}[/_,:=]|.{1,8}", word[0]))

    return _spelt(re.sub(rf"\S{{{_LONGEST_WORD + 1},}}", breakable, _printable(text)))


def _divided(text: str, ems: float, lines: float) -> tuple[str, str, int]:
    """What fits in so many lines, the rest, and the lines taken. It ends a sentence if it can."""
    text, most = _printable(text).strip(), max(int(lines), 1)
    every = wrapped(text, ems)
    if len(every) <= most:
        return text, "", len(every)
    end = 0
    for line in every[:most]:
        end = text.index(line, end) + len(line)
    if (sentence := text.rfind(". ", 0, end + 1) + 1) > end / 3:
        end = sentence
    return text[:end], text[end:].strip(), len(wrapped(text[:end], ems))


class _Floats:
    """A figure or a table, and the floats that it runs on into."""

    def __init__(self, kind: str, name: str, title: str) -> None:
        self._kind, self._title, self._label = kind, title, f"{kind[:3]}:{name}"
        self._width = _TEXT if kind.endswith("*") else _COLUMN
        self._floats: list[list[str]] = [[]]
        self.room: float = _PAGE  # What is left in the last float.

    def add(self, lines: list[str], height: float) -> None:
        self._floats[-1] += lines
        self.room -= height

    def turn(self) -> None:
        self._floats.append([])
        self.room = _PAGE

    def caption(self, text: str) -> str:
        """Returns what did not fit."""
        most = min((self.room - _CAPTION_SKIPS) / _CAPTION_LINE - 1, _MOST_CAPTION_LINES)
        said, rest, count = _divided(text, self._width / _CAPTION_EM, most)
        lines = [rf"\caption[{escaped(self._title)}]{{{_paragraph(said)}}}"]
        lines += [rf"\label{{{self._label}}}"] if len(self._floats) == 1 else []
        # Its number may push it on to one more line.
        self.add(lines, _CAPTION_SKIPS + (count + 1) * _CAPTION_LINE)
        return rest

    def notes(self, text: str) -> None:
        """In small type. None is dropped, however many floats they take."""
        while text.strip():
            lead = ""
            if self.room < 4 * _NOTE_LINE:
                self.turn()
                lead = rf"Notes to {self._kind.rstrip('*')}~\ref{{{self._label}}}, continued. "
            said, text, _ = _divided(text, self._width / _NOTE_EM, self.room / _NOTE_LINE - 2)
            style = rf"\fontsize{{7}}{{{_NOTE_LINE}}}\selectfont\raggedright"
            self.add([rf"\par\smallskip{{{style} {lead}{_paragraph(said)}\par}}"], self.room)

    def __str__(self) -> str:
        bodies = (
            "".join(f"  {line}\n" for line in (r"\centering", *each)) for each in self._floats
        )
        kind = self._kind
        return "\n".join(f"\\begin{{{kind}}}[tp]\n{body}\\end{{{kind}}}\n" for body in bodies)


def figure(name: str, title: str, caption: str, terms: str, wide: bool, inches: float) -> str:
    """`name` is the picture's file, with no suffix, and `inches` its greatest height."""
    floats = _Floats("figure*" if wide else "figure", name, title)
    height = min(72.27 * inches, _TALLEST_PICTURE)
    size = rf"width=\linewidth,height={height:.1f}pt,keepaspectratio"
    floats.add([rf"\includegraphics[{size}]{{{name}}}"], height)
    floats.notes(f"{floats.caption(caption)} {terms}")
    return f"% Needs \\usepackage{{graphicx}}.\n{floats}"


def table(name: str, table: Table, title: str, terms: str) -> str:
    floats = _Floats("table*", name, title)
    rest = floats.caption(f"{title}. {table.note}")
    rows = [list(map(_printable, row)) for row in table.cells(typeset=True)]
    for columns in folded(list(map(_printable, table.headers)), rows, table.numeric, _TABLE_EMS):
        head = _RULES + _ROW * max(len(column.head) for column in columns)
        heights = [_ROW * max(len(each.cells[at]) for each in columns) for at in range(len(rows))]
        start = 0
        while start < len(rows):
            wanted = min(sum(heights[start:]), _PAGE / 3)  # A few stray rows read badly.
            if head + wanted > floats.room:
                floats.turn()
                floats.caption(f"{title}. Continued.")
            ends = itertools.accumulate(heights[start:], initial=head)
            stop = start + max(sum(end <= floats.room for end in ends) - 1, 1)
            floats.add(list(_tabular(columns, range(start, stop))), head + sum(heights[start:stop]))
            start = stop
    floats.notes(f"{rest} {terms}")
    return f"% Needs \\usepackage{{booktabs,graphicx}}.\n{floats}"


def _tabular(columns: list[Column], rows: range) -> Iterator[str]:
    sides = ["r" if column.numeric else "l" for column in columns]

    def row(cells: list[Cell], level: str) -> str:
        return " & ".join(map(partial(_stacked, level), sides, cells)) + r" \\"

    yield r"\par\medskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield rf"\fontsize{{9}}{{{_ROW}}}\selectfont\setlength{{\tabcolsep}}{{4pt}}%"
    yield rf"\begin{{tabular}}{{{''.join(sides)}}}"
    yield r"\toprule"
    yield row([column.head for column in columns], "b")
    yield r"\midrule"
    yield from (row([column.cells[at] for column in columns], "t") for at in rows)
    yield r"\bottomrule"
    yield r"\end{tabular}}"


def _stacked(level: str, side: str, cell: Cell) -> str:
    lines = r"\\".join(map(_spelt, cell))
    if len(cell) == 1:
        return lines
    return rf"\begin{{tabular}}[{level}]{{@{{}}{side}@{{}}}}{lines}\end{{tabular}}"
