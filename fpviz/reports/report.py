"""What there is to say about a result or a study, as data. Each medium renders any report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from fpviz.reports import terminal
from fpviz.reports.sections import Patch, Remarks, Section
from fpviz.reports.table import Table
from fpviz.results.json_text import plain
from fpviz.results.saved import Saved


@dataclass(frozen=True, eq=False)
class Report:
    found: Saved
    headline: str
    sections: Sequence[Section]  # Those that hold nothing are left out.
    verdict: str | None = None  # "within", "over" or "unknown", where there is a budget.
    failed: bool = False  # So little was measured that a command must not succeed.
    partly_failed: bool = False  # Nor may a gate, though it can still find something over.
    record: Callable[[], object] | None = None  # What its JSON holds, if not the fields of `found`.

    def __post_init__(self) -> None:
        object.__setattr__(self, "sections", list(filter(_holds_something, self.sections)))

    @property
    def remarks(self) -> list[Remarks]:
        return [each for each in self.sections if isinstance(each, Remarks)]

    @property
    def tables(self) -> dict[str, Table]:
        return {each.name: each for each in self.sections if isinstance(each, Table)}

    @property
    def patch(self) -> Patch | None:
        return next((each for each in self.sections if isinstance(each, Patch)), None)

    def figures(self) -> dict[str, Any]:
        from fpviz.plots import charts  # The plotting libraries are slow to import.

        return charts(self.found)

    def data(self) -> dict[str, Any]:
        """What `--json` prints."""
        return dict(plain(self.record() if self.record else self.found))

    def __str__(self) -> str:
        title = terminal.title(self.found.provenance, self.headline, self.verdict)
        return terminal.render(title) + terminal.text(self.sections)


def _holds_something(section: Section) -> bool:
    match section:
        case Remarks():
            return bool(section.items)
        case Table():
            return not section.records.empty
        case Patch():
            return bool(section.diff)
    return True
