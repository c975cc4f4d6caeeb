"""Any report as the page's text."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count

from fpviz.apps.dashboard.widgets.summary import link
from fpviz.reports import markup
from fpviz.reports.report import Report
from fpviz.reports.sections import Patch, Remarks, Section
from fpviz.reports.table import Table

STALE = "<p class=badge>Stale: the kernel or its inputs have changed since.</p>"


def places(report: Report) -> list[Mapping[str, object]]:
    """Those of the remarks that are links, by the number that a click sends."""
    return [item.place for each in report.remarks for item in each.items if item.place]


def headline(report: Report) -> str:
    return "".join(f"<p>{markup.prose(line)}</p>" for line in report.headline.splitlines())


def sections(shown: Iterable[Section], rows: Callable[[int], str] = lambda row: "") -> str:
    """`rows` gives the attributes of the tables' rows."""
    return "".join(_parts(shown, rows))


def _parts(shown: Iterable[Section], rows: Callable[[int], str]) -> Iterator[str]:
    numbers = count()
    for section in shown:
        match section:
            case Remarks(title, items):
                said = (markup.remark(it, link(next(numbers)) if it.place else "") for it in items)
                yield f"{_heading(title)}<ul>{''.join(said)}</ul>"
            case Table(title=title, minor=False):
                yield _heading(title) + markup.table(section, rows) + markup.faint(section.note)
            case Patch(title):
                yield _heading(title) + markup.diff(section.lines())


def _heading(title: str) -> str:
    return f"<h3>{markup.shown(title)}</h3>" if title else ""
