"""Heat for the source text: one mark for each operator, on the heatmap's scale."""

import math
from typing import TypedDict

import numpy as np

from fpviz.plots.heatmap import Heatmap
from fpviz.results import wording


class Mark(TypedDict):
    file: str
    line: int
    column: int
    sites: list[int]  # Hottest first. A macro's or a helper's operator has several.
    colour: str | None  # None where the operator did not run.
    on_dark: str | None
    heat: float  # From 0 to 1; negative where there is no number.
    about: str


def source_marks(heatmap: Heatmap) -> list[Mark]:
    """The hottest marks come first."""
    if heatmap.absence:
        return []
    sites, metric, scale = heatmap.sites, heatmap.metric, heatmap.scale
    values = sites[metric].values.astype(np.float64)
    ran = sites.executions.values > 0
    heat = np.where(ran, np.nan_to_num(scale.position(values) / scale.top, nan=-1), -2)
    files, lines, columns = sites.file.values, sites.line.values, sites.column.values
    marks: dict[tuple[str, int, int], Mark] = {}
    for site in np.argsort(-heat, kind="stable").tolist():
        file, line, column = place = str(files[site]), int(lines[site]), int(columns[site])
        if place not in marks:
            value = wording.metric_value(metric, values[site] if ran[site] else math.nan)
            marks[place] = Mark(
                file=file,
                line=line,
                column=column,
                sites=[],
                colour=scale.colour(values[site]) if ran[site] else None,
                on_dark=scale.colour(values[site], dark=True) if ran[site] else None,
                heat=float(heat[site]),
                about=f"{wording.SHOWN[metric].title}: {value}" if ran[site] else "Did not run",
            )
        marks[place]["sites"].append(site)
    return list(marks.values())
