"""Tables and paragraphs for the terminal. No text is ever read as markup."""

from collections.abc import Iterable, Mapping, Sequence

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from fpviz.apps.cli.streams import inert

FILE_WIDTH, CODE_WIDTH = 120, 48


def width() -> int:
    console = Console()
    return max(console.width, 60) if console.is_terminal else FILE_WIDTH


def render(blocks: Iterable[RenderableType]) -> str:
    """As stdout would show them, in colour if it is a terminal. Sentences are left unbroken."""
    console = Console(width=width(), markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        for block in blocks:
            console.print(block, soft_wrap=not isinstance(block, Table))
    return "".join(line.rstrip() + "\n" for line in captured.get().splitlines())


def heading(text: str) -> Text:
    return Text.assemble("\n", (inert(text), "bold"))


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> Table:
    """The first `left` columns are words, and the rest numbers."""
    made = Table(box=None, pad_edge=False, header_style="underline")
    for index, header in enumerate(headers):
        made.add_column(
            Text(inert(header)), justify="left" if index < left else "right", overflow="fold"
        )
    for row in rows:
        made.add_row(*(Text(inert(cell)) for cell in row))
    return made


def code_at(sources: Mapping[str, str], file: str, line: int) -> str:
    lines = sources.get(file, "").split("\n")
    code = lines[line - 1].strip() if 0 < line <= len(lines) else ""
    return code if len(code) <= CODE_WIDTH else code[: CODE_WIDTH - 3] + "..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
