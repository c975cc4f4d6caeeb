"""A tuning, for a person at a terminal and as JSON."""

import dataclasses
from pathlib import Path
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from fpviz.apps.cli.report import milliseconds, notes, title
from fpviz.apps.cli.streams import inert
from fpviz.reports.terminal import counted, heading, render, table
from fpviz.studies.tuning import sentences
from fpviz.studies.tuning.model import Point, Tuning

_COLOURS = {"+": "green", "-": "red", "@": "dim"}


def tune_record(found: Tuning) -> dict[str, Any]:
    found = found.published(Path.cwd())

    def record(point: Point) -> dict[str, Any]:
        return dataclasses.asdict(point) | {
            "speedup": point.speedup,
            "least_budget": point.least_budget,
        }

    return {
        "verdict": found.verdict,
        "max_error": found.max_error,
        "complete": found.complete,
        "conclusive": found.conclusive,
        "summary": sentences.verdict(found),
        "seconds": found.seconds,
        "fixed": list(map(dataclasses.asdict, found.fixed)),
        "provenance": dataclasses.asdict(found.provenance),
        "points": list(map(record, found.points)),
        "best": record(found.best),
        "front": [point.name for point in found.front],
        "over_budget": not found.met,
        "caveats": list(map(dataclasses.asdict, found.caveats)),
        "share_of_ideal": found.share_of_ideal,
    }


def tune_report(found: Tuning) -> str:
    best = found.best
    named = [point for point in found.points if not point.name.startswith("variant")]
    shown = {point.name: point for point in (*named, *found.front, best)}
    rows = [_row(point, found) for point in sorted(shown.values(), key=lambda p: p.least_budget)]
    headers = (
        "Variant",
        "",
        "Error",
        "Least budget",
        "Speed-up",
        "98% interval",
        "Median ms",
        "Changes",
    )
    tried = f"{counted(len(found.points), 'variant')} measured in {found.seconds:.0f} s. "
    blocks: list[RenderableType] = [
        *title(found.provenance),
        Text(),
        Text(inert(sentences.verdict(found)), "bold"),
        Text(),
        table(headers, rows, left=2),
        Text(tried + sentences.METHOD, "dim"),
    ]
    if best.patch:
        lines = best.patch.replace("\r", "").removesuffix("\n").split("\n")
        blocks += [heading("Patch"), *(Text(inert(n), _COLOURS.get(n[:1], "")) for n in lines)]
    if best.changes and not best.sources:
        blocks += [heading("By line"), *(Text(inert(line)) for line in sentences.advice(best))]
    for words, listed in (("Not rewritten", found.fixed), ("Caveats", found.caveats)):
        blocks += [heading(words), *notes(listed)] if listed else []
    return render(blocks)


def _row(point: Point, found: Tuning) -> tuple[str, ...]:
    remark = sentences.objection(point, found) or "best" * (point is found.best)
    budget = "" if found.doubt else f"{point.least_budget:.2e}"
    start = (point.name, remark, f"{point.worst_error:.2e}", budget)
    changes = str(len(point.changes) or "")
    if point.timing is None:
        return (*start, "emulated", "", "", changes)
    interval = "{:.2f} to {:.2f}".format(*point.timing.interval) * (point is not found.original)
    seconds = milliseconds(point.timing.median_seconds)
    return (*start, f"{point.speedup:.2f}", interval, seconds, changes)
