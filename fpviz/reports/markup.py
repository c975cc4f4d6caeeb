"""A report's sections as HTML, for the exported page and the dashboard. All text is escaped here.

Both style the same few classes: the tones, `faint`, `number`, `stamp` and those of a diff.
"""

import re
from collections.abc import Callable, Iterable
from html import escape

from fpviz.reports.sections import Remark
from fpviz.reports.table import Table
from fpviz.results.verdict import TITLES
from fpviz.text import inert

_DIFF = {"+": "added", "-": "removed", "@": "faint"}


def shown(text: str) -> str:
    return escape(inert(text))


def prose(text: str) -> str:
    html = re.sub(r"`([^`]+)`", r"<code>\1</code>", shown(text.replace("\n", " ")))
    # A browser would end a line inside 3.5e-07, at its hyphen.
    return re.sub(r"[\d.]+e-\d+", r"<span class=unbroken>\g<0></span>", html)


def remark(item: Remark, attributes: str = "", after: str = "", look: str = "") -> str:
    """The last three are HTML, with which a page makes the remark a link."""
    heading = f"<b>{shown(item.heading)}</b> " if item.heading else ""
    detail = f" <span class=faint>{prose(item.detail)}</span>" if item.detail else ""
    return (
        f"<li class='{item.tone} {look}' "
        f"{attributes}>{heading}{prose(item.text)}{detail}{after}</li>"
    )


def remarks(items: Iterable[Remark]) -> str:
    return f"<ul>{''.join(map(remark, items))}</ul>"


def table(
    shown_table: Table, attributes: Callable[[int], str] = lambda row: "", header: str = ""
) -> str:
    """Without its title and its note. `attributes` gives those of each row, as `header` its own."""
    headers, looks = shown_table.headers, ["number" if each else "" for each in shown_table.numeric]

    def cell(header: str, look: str, text: str) -> str:
        stamp = f"stamp {text}" if header == "Verdict" and text in TITLES else ""
        return f'<td class="{stamp or look}">{shown(text)}</td>'

    head = (
        f'<th class="{look}">{shown(text)}</th>' for look, text in zip(looks, headers, strict=True)
    )
    rows = (
        f"<tr {attributes(index)}>{''.join(map(cell, headers, looks, row))}</tr>"
        for index, row in enumerate(shown_table.cells(typeset=True))
    )
    return f"<table><tr {header}>{''.join(head)}</tr>{''.join(rows)}</table>"


def faint(text: str) -> str:
    return f"<p class=faint>{prose(text)}</p>"


def diff(lines: Iterable[str]) -> str:
    def look(line: str) -> str:
        return "faint" if line.startswith(("--- a/", "+++ b/")) else _DIFF.get(line[:1], "")

    rows = (f'<p class="{look(line)}">{shown(line)}</p>' for line in lines)
    return f"<div class=diff>{''.join(rows)}</div>"
