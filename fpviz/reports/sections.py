"""The parts that a report is made of. They are data, and hold people's text as it is."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from fpviz.reports.table import Table
from fpviz.results.result import Finding, Result
from fpviz.results.saved import Caveat

Tone = Literal["plain", "good", "caveat", "finding"]


@dataclass(frozen=True)
class Remark:
    heading: str
    text: str  # Code stands between backticks.
    tone: Tone = "plain"
    detail: str = ""
    site: int | None = None  # One of the result's own.
    place: Mapping[str, object] = field(default_factory=dict)  # Or some variables of a site.


@dataclass(frozen=True)
class Remarks:
    title: str
    items: Sequence[Remark]


@dataclass(frozen=True)
class Source:
    """The result's source, with its errors beside it."""

    result: Result


@dataclass(frozen=True)
class Patch:
    title: str
    diff: str  # Unified. Bytes that are not UTF-8 are kept as surrogates.
    folder: str  # Where its paths start. Empty if that is not known.

    def lines(self) -> list[str]:
        return self.diff.replace("\r", "").removesuffix("\n").split("\n") if self.diff else []


Section = Remarks | Table | Source | Patch


def placed(note: Finding | Caveat) -> str:
    place = f"{note.file}:{note.line}"
    return f"{place}: {note.message}" if note.line and place not in note.message else note.message


def of_caveats(caveats: Iterable[Caveat], title: str = "Caveats") -> Remarks:
    return Remarks(title, [Remark(each.kind, placed(each), "caveat") for each in caveats])
