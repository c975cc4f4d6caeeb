"""Any report as the page's text."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count

from fpviz.apps.dashboard.state.studies import STALE, Attempt
from fpviz.apps.dashboard.widgets.summary import link
from fpviz.reports import markup
from fpviz.reports.report import Report
from fpviz.reports.sections import Patch, Remarks, Section
from fpviz.reports.table import Table
from fpviz.results.saved import STOPPED, Saved

_STANDING = (STOPPED, STALE.kind)  # These caveats stand above the report, and not in it.


def standing(found: Saved | None, attempt: Attempt | None, running: bool) -> str:
    """What to know before reading a study: that it is unfinished, an earlier one, or stale."""
    said = []
    if attempt and not attempt.has_found:
        earlier = " What is shown is from an earlier run." if found else ""
        if running:
            said.append(("Running", f"Nothing has been measured yet.{earlier}"))
        else:
            word = "Failed" if attempt.failed else "Cancelled"
            said.append((word, f"The latest run measured nothing.{earlier}"))
    growing = running and attempt is not None and attempt.has_found
    if growing:
        said.append(("Running", "This is what has been measured so far."))
    for caveat in [*found.caveats, *found.implied_caveats()] if found else ():
        if caveat.kind == STALE.kind or (caveat.kind == STOPPED and not growing):
            said.append((caveat.kind.capitalize(), caveat.message))
    return "".join(notice(word, text) for word, text in said)


def notice(word: str, text: str) -> str:
    return f"<p role=status><span class=badge>{word}</span> {markup.prose(text)}</p>"


def places(remarks: Iterable[Remarks]) -> list[Mapping[str, object]]:
    """Those of the remarks that are links, by the number that a click sends."""
    return [item.place for each in remarks for item in each.items if item.place]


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
                rest = (it for it in items if not (it.tone == "caveat" and it.heading in _STANDING))
                said = [markup.remark(it, link(next(numbers)) if it.place else "") for it in rest]
                yield f"{_heading(title)}<ul>{''.join(said)}</ul>" if said else ""
            case Table(title=title, minor=False):
                yield _heading(title) + markup.table(section, rows) + markup.faint(section.note)
            case Patch(title):
                yield _heading(title) + markup.diff(section.lines())


def _heading(title: str) -> str:
    return f"<h3>{markup.shown(title)}</h3>" if title else ""
