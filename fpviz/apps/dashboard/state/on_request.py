"""Work that is done only on request: studies, and a closer look at a site."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fpviz.analysis.revisiting import with_inspection, with_selection
from fpviz.apps.dashboard.state.draft import Draft
from fpviz.apps.dashboard.state.run import Run
from fpviz.results.result import Result
from fpviz.results.selection import Selection
from fpviz.studies.definition import Study
from fpviz.studies.sweeps.axes import make_axes
from fpviz.studies.sweeps.course import sweep_stages
from fpviz.studies.sweeps.model import Sweep
from fpviz.workload.model import Workload


def study(
    chosen: Study[Any], options: Mapping[str, Any], run: Run, loaded: Workload
) -> Iterator[Any]:
    return chosen.run(run.request(run.draft), **options)


def sweep(over: Mapping[str, str], run: Run, loaded: Workload) -> Iterator[Sweep]:
    """What is swept takes the place of its fixed value, which the inputs always show."""
    axes, settings, request = make_axes(over), run.settings, run.request(run.draft)
    swept = {(axis.kind, axis.name) for axis in axes}
    options = dict(request.choices)
    options["params"] = {k: v for k, v in options["params"].items() if ("param", k) not in swept}
    options["defines"] = [
        text for text in options.get("defines", ()) if ("define", text.split("=")[0]) not in swept
    ]
    settings = replace(
        settings,
        format=[c for c in settings.formats if ("format", c.rpartition("=")[0]) not in swept],
        rounding=None if ("rounding", "") in swept else settings.rounding,
        blame=False,
    )
    return sweep_stages(replace(request, choices=options, settings=settings), axes)


def inspection(result: Result, site: int, run: Run, loaded: Workload) -> Iterator[Result]:
    yield with_inspection(loaded, run.settings, run, result, site)


def selection(result: Result, chosen: Selection, run: Run, loaded: Workload) -> Iterator[Result]:
    yield with_selection(loaded, run.settings, run, result, chosen)


def suggested_values(draft: Draft, axis: str) -> str:
    """A start to edit: modest, and within a sample's bounds."""
    if axis in ("format", "rounding"):
        return "native, " + ("tf32, bf16, fp16" if axis == "format" else "up, down, stochastic")
    name = axis.removeprefix("param:")
    now = draft.overrides.get(name, draft.defaults.get(name))
    bounds = draft.sample.bounds.get(name) if draft.sample else None
    if isinstance(now, int) and now > 0:
        least = bounds.low if bounds else 1
        halves = (now >> shift for shift in range(4, -1, -1) if now % (1 << shift) == 0)
        return ", ".join(str(half) for half in halves if half >= least)
    if bounds and not 0 < bounds.low < bounds.high / 100:
        return ", ".join(f"{value:.3g}" for value in np.linspace(bounds.low, bounds.high, 7))
    if bounds:
        return f"{bounds.low:g}:{bounds.high:g}:x10"
    return f"{now / 100:g}:{now * 100:g}:x10" if isinstance(now, float) and now else ""
