"""All the figures of a result or a sweep, and writing them to a folder."""

import re
from pathlib import Path

from fpviz.analysis.result import Result
from fpviz.errors import Error
from fpviz.plots.chart import Chart
from fpviz.plots.heatmap import Heatmap
from fpviz.plots.ranges import Ranges
from fpviz.plots.rendering import FORMATS, export
from fpviz.plots.steps import StepGrowth, has_steps
from fpviz.plots.sweep_curves import ErrorGrowth, TimeGrowth
from fpviz.plots.sweep_maps import ErrorMap, SweepHeatmap
from fpviz.plots.tradeoff import Tradeoff
from fpviz.sweeps import Sweep


def charts(found: Result | Sweep) -> list[Chart]:
    candidates: list[tuple[Chart, object]]
    if isinstance(found, Sweep):
        blamed = found.sites["blame"].notnull().any() and not found.verdict
        candidates = [
            (ErrorGrowth(found), True),
            (ErrorMap(found), len(found.axes) == 2),
            (SweepHeatmap(found), found.sites.sizes["site"]),
            (SweepHeatmap(found, "blame"), blamed),
            (TimeGrowth(found), TimeGrowth.exists(found)),
        ]
    else:
        maps = Heatmap(found), Heatmap(found, "blame"), Heatmap(found, by_step=True)
        candidates = [
            *((heatmap, not heatmap.absence) for heatmap in maps),
            (StepGrowth(found), has_steps(found)),
            (Ranges(found), Ranges(found).sites.sizes["site"]),
            (Tradeoff(found), found.variants),
        ]
    return [chart for chart, exists in candidates if exists]


def file_name(*words: str, suffix: str) -> str:
    return re.sub(r"[^\w]+", "-", " ".join(words)).strip("-")[-100:] + f".{suffix}"


def write_figures(found: Result | Sweep, folder: str | Path) -> int:
    """Each as PDF, SVG and PNG, with its data as CSV. Returns how many figures there are."""
    every = charts(found)
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for chart in every:
            for format in FORMATS:
                path = Path(folder, file_name(chart.title, suffix=format))
                path.write_bytes(export(chart, format))
    except OSError as error:
        raise Error(f"Cannot write the figures to {folder}: {error.strerror}.") from None
    return len(every)
