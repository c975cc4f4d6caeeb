"""Tables and captions for LaTeX. They need `booktabs` and `graphicx`, and any engine will do."""

import re
import string
import unicodedata
from collections.abc import Iterator

from fpviz.reports.table import Table
from fpviz.text import inert

_MOST_ROWS = 40  # A table cannot run over a page's end.
_SIGNS = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    # After `\\`, these would be read as its options.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    **{sign: rf"\texttt{{\char{ord(sign)}}}" for sign in '"\\^~'},
    **{sign: f"${sign}$" for sign in "<>|"},
    **{"`": r"\textasciigrave{}", "“": "``", "”": "''", "…": r"\dots{}", "µ": r"\textmu{}"},
    **{"‖": r"$\|$", "₂": "$_2$", "−": "$-$", "×": r"$\times$", "·": r"$\cdot$", "±": r"$\pm$"},
    **{"∞": r"$\infty$", "≤": r"$\le$", "≥": r"$\ge$", "→": r"$\to$", "–": "--", "’": "'"},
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
    return plain or accented or character in _SIGNS or character in f"{_RAISED}ßæÆøØ"


def escaped(text: str) -> str:
    def spelt(found: re.Match[str]) -> str:
        if found["raised"]:
            return f"$^{{{found[0].translate(_SUPERSCRIPTS)}}}$"
        if found["code"]:
            return rf"\texttt{{{escaped(found['code'])}}}"
        return "-{}" if found["hyphen"] else _SIGNS.get(found[0], found[0])

    return _SPECIAL.sub(spelt, inert(text, _typeset))


def figure(name: str, title: str, caption: str, wide: bool) -> str:
    """`name` is the picture's file, with no suffix."""
    body = [
        rf"\includegraphics[width=\linewidth]{{{name}}}",
        *_caption(title, caption, f"fig:{name}"),
    ]
    return _float("figure*" if wide else "figure", body)


def table(name: str, table: Table, title: str, terms: str) -> str:
    rows, parts = table.cells(typeset=True), []
    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    for start in range(0, len(rows), _MOST_ROWS):
        said = "Continued." if start else f"{table.note} {terms}"
        body = [
            *_caption(title, f"{title}. {said}", "" if start else f"tab:{name}"),
            r"\medskip\small",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            *_rows([table.headers]),
            r"\midrule",
            *_rows(rows[start : start + _MOST_ROWS]),
            r"\bottomrule",
            r"\end{tabular}",
        ]
        parts.append(_float("table*", body))
    return "% Needs \\usepackage{booktabs}.\n" + "\n".join(parts)


def _rows(rows: list[list[str]]) -> Iterator[str]:
    return (" & ".join(map(escaped, row)) + r" \\" for row in rows)


def _caption(title: str, caption: str, label: str) -> list[str]:
    return [
        rf"\caption[{escaped(title)}]{{{escaped(caption)}}}",
        *([rf"\label{{{label}}}"] if label else []),
    ]


def _float(kind: str, body: list[str]) -> str:
    lines = "".join(f"  {line}\n" for line in (r"\centering", *body))
    return f"\\begin{{{kind}}}\n{lines}\\end{{{kind}}}\n"
