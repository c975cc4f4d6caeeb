"""A report's sections, as text for a terminal. No text is ever read as markup."""

from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from fpviz.reports.annotated_source import listing
from fpviz.reports.sections import Patch, Remark, Remarks, Section, Source
from fpviz.reports.table import Table
from fpviz.results.saved import Provenance
from fpviz.results.verdict import OVER, UNKNOWN, WITHIN
from fpviz.text import inert, inert_lines

FILE_WIDTH = 120
_VERDICTS = {WITHIN: "green", OVER: "red", UNKNOWN: "yellow"}
_DIFF = {"+": "green", "-": "red", "@": "dim"}


def width() -> int:
    console = Console()
    return max(console.width, 60) if console.is_terminal else FILE_WIDTH


def render(blocks: Iterable[RenderableType]) -> str:
    """As stdout would show them, in colour if it is a terminal. Sentences are left unbroken."""
    console = Console(width=width(), markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        for block in blocks:
            console.print(block, soft_wrap=not isinstance(block, Grid))
    return "".join(line.rstrip() + "\n" for line in captured.get().splitlines())


def heading(text: str) -> Text:
    return Text.assemble("\n", (inert(text), "bold"))


def grid(
    headers: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[bool] = ()
) -> Grid:
    made = Grid(box=None, pad_edge=False, header_style="underline")
    for header, right in zip(headers, numeric or [False] * len(headers), strict=True):
        made.add_column(Text(inert(header)), justify="right" if right else "left", overflow="fold")
    for row in rows:
        made.add_row(*(Text(inert(cell)) for cell in row))
    return made


def title(origin: Provenance, headline: str, verdict: str | None) -> Iterator[Text]:
    settings = [f"{name} = {value}" for name, value in origin.params.items()]
    settings += [f"format {choice}" for choice in origin.format]
    settings += [f"rounding {origin.rounding}"] if origin.rounding else []
    settings += [f"gpu {origin.gpu}"] if origin.gpu else []
    settings += [f"seed {origin.seed}"]
    yield Text.assemble((inert(origin.name), "bold"), inert(f" ({', '.join(settings)})"))
    yield Text(inert(f"Device: {origin.device}, driver {origin.driver}"))
    yield Text(f"\n{inert_lines(headline)}", f"bold {_VERDICTS.get(verdict or '', '')}")


def text(sections: Iterable[Section]) -> str:
    return render(block for section in sections for block in _blocks(section))


def _blocks(section: Section) -> Iterator[RenderableType]:
    match section:
        case Remarks(name, items):
            yield from [heading(name)] if name else []
            yield from map(_remark, items)
        case Table(minor=False):
            yield heading(section.title)
            yield grid(section.headers, section.cells(), section.numeric)
            yield Text(inert(section.note), "dim")
        case Source(result):
            yield from listing(result, width())
        case Patch():
            yield heading(section.title)
            yield from (Text(inert(line), _DIFF.get(line[:1], "")) for line in section.lines())


def _remark(remark: Remark) -> Text:
    words = inert_lines(remark.text).replace("\n", "\n  ")
    if not remark.heading:
        return Text(words, "yellow" if remark.tone in ("caveat", "finding") else "")
    detail = f"\n  {inert(remark.detail)}" if remark.detail else ""
    return Text.assemble("- ", (inert(remark.heading), "bold"), ": ", words, (detail, "dim"))
