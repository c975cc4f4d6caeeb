"""The source, with each line's error beside it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

from rich.cells import cell_len
from rich.text import Text

from fpviz.results.result import Result
from fpviz.text import inert

WHOLE_FILE_LINES = 60  # A longer file shows only the lines around its sites.
CONTEXT_LINES = 2
MARKED_BITS = 4  # A local error of this size gets a caret, as does the largest.
LEGEND = (
    "Both columns are the line's worst, in bits: log2(1 + error in ulps). "
    "Error is all the error so far; local is what one operation makes visible."
)


@dataclass(frozen=True)
class _Site:
    file: str
    line: int
    column: int
    op: str
    type: str
    executions: int
    error_bits_max: float
    local_bits_max: float
    cancelled_bits_max: float


def listing(result: Result, width: int) -> Iterator[Text]:
    columns = (result.sites[field.name].values.tolist() for field in fields(_Site))
    sites = [_Site(*row) for row in zip(*columns, strict=True)]
    if not sites:
        yield Text("\nThe kernel has no floating-point operation, comparison or conversion.")
        return
    files: dict[str, dict[int, list[_Site]]] = defaultdict(lambda: defaultdict(list))
    for site in sites:
        files[site.file][site.line].append(site)
    worst, room = _worst(sites), width - len(_gutter())
    for file, by_line in files.items():
        lines = result.provenance.sources.get(file, "").removesuffix("\n").split("\n")
        yield Text.assemble("\n", (inert(file), "bold"))
        yield Text(_gutter("line", "error", "local"), "dim")
        previous = 0
        for number in _shown(len(lines), list(by_line)):
            if number > previous + 1:
                yield Text(_gutter("..."), "dim")
            previous = number
            code = lines[number - 1] if 0 < number <= len(lines) else ""
            yield from _line(number, code, by_line.get(number, []), worst, room)
        if previous < len(lines):
            yield Text(_gutter("..."), "dim")
    yield Text(LEGEND, "dim")


def _shown(count: int, with_sites: Sequence[int]) -> list[int]:
    reach = range(-CONTEXT_LINES, CONTEXT_LINES + 1)
    near = {number + step for number in with_sites for step in reach}
    every = range(1, count + 1)
    return sorted(
        {*with_sites, *(every if count <= WHOLE_FILE_LINES else near.intersection(every))}
    )


def _line(
    number: int, code: str, sites: Sequence[_Site], worst: _Site | None, room: int
) -> Iterator[Text]:
    marked = _worst(sites)
    before, operator, after = _window(code, marked.column if marked else 1, room)
    if sites and not any(site.executions for site in sites):
        gutter = Text(_gutter(str(number), "not", "run"), "dim")
    else:
        errors = [site.error_bits_max for site in sites if not math.isnan(site.error_bits_max)]
        local = marked.local_bits_max if marked else math.nan
        gutter = Text(_gutter(str(number), _bits(max(errors, default=math.nan)), _bits(local)))
        gutter.stylize(_heat(local))
    if marked and not marked.local_bits_max:
        marked = None  # No operator is worse than another.
    style = f"underline {_heat(marked.local_bits_max)}" if marked else ""
    yield Text.assemble(gutter, before, (operator, style), after)
    if marked and (marked is worst or marked.local_bits_max >= MARKED_BITS):
        note = f"^ {inert(marked.type)} {inert(marked.op)}"
        if marked.cancelled_bits_max >= MARKED_BITS:
            note += f", cancels up to {marked.cancelled_bits_max:.0f} bits"
        if marked is worst:
            note += ": the largest local error"
        yield Text.assemble(_gutter(), " " * cell_len(before), (note, _heat(marked.local_bits_max)))


def _window(code: str, column: int, room: int) -> tuple[str, str, str]:
    """What stands before, at and after a column, cut to fit so that the column stays in view."""
    index = max(column - 1, 0)
    before, operator = inert(code[:index]), inert(code[index : index + 1])
    after = inert(code)[len(before) + len(operator) :]
    if cell_len(before + operator + after) > room:
        keep = max(room // 2, room - len(operator + after))
        if len(before) > keep:
            before = "..." + before[3 - keep :]
        if len(after) > (rest := room - len(before + operator)):
            after = after[: max(rest - 3, 0)] + "..."
    return before, operator, after


def _worst(sites: Sequence[_Site]) -> _Site | None:
    measured = [site for site in sites if site.executions and not math.isnan(site.local_bits_max)]
    return max(measured, key=lambda site: site.local_bits_max, default=None)


def _gutter(number: str = "", error: str = "", local: str = "") -> str:
    return f"{number:>5} {error:>5} {local:>5} | "


def _bits(bits: float) -> str:
    return "" if math.isnan(bits) else f"{bits:.1f}"


def _heat(bits: float) -> str:
    return "bold red" if bits >= 3 * MARKED_BITS else "yellow" if bits >= MARKED_BITS else "none"
