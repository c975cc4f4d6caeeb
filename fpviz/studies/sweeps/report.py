"""A sweep, for a person at a terminal and as JSON."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from rich.console import RenderableType
from rich.text import Text

from fpviz.apps.cli.report import milliseconds, notes, title
from fpviz.apps.cli.streams import inert, inert_lines
from fpviz.reports.terminal import counted, heading, render, table
from fpviz.results.verdict import UNKNOWN
from fpviz.studies.sweeps.model import DONE, PENDING, Index, Sweep

MOST_OUTPUTS = 4


def sweep_report(sweep: Sweep) -> str:
    verdict = [Text(f"\n{inert_lines(sweep.verdict)}", "bold")] if sweep.verdict else []
    caveats = [heading("Caveats"), *notes(sweep.caveats)] if sweep.caveats else []
    return render([*title(sweep.provenance), *verdict, *_table(sweep), *_remarks(sweep), *caveats])


def _table(sweep: Sweep) -> Iterator[RenderableType]:
    outputs = sweep.points["output"].values.tolist()
    outputs = outputs if 1 < len(outputs) <= MOST_OUTPUTS else []
    rows = []
    for index, point in sweep.each_point():
        cells = [axis.labels[at] for axis, at in zip(sweep.axes, index, strict=True)]
        if (status := point["status"].item()) == DONE:
            errors = [point["error"], *(point["relative_error"].sel(output=o) for o in outputs)]
            cells += [_local(sweep, index), *(_error(error.item()) for error in errors)]
            cells += [_time(point), _budget(point)]
        elif status == PENDING:
            continue
        else:
            cells += ["", status]
        rows.append(cells)
    headers = [axis.title for axis in sweep.axes] + ["Largest local error", "Error", *outputs]
    yield Text()
    yield table([*headers, "Median ms (spread)", "Budget"], rows, left=len(sweep.axes) + 1)
    budget = sweep.provenance.max_error
    yield Text(
        "Error is |value - reference| / |reference| of the worst output, in the 2-norm; inf where "
        "the kernel made a NaN or an infinity that reached one. The budget is "
        f"{'the default for each format' if budget is None else budget}. Times are those of "
        "the driver's own build, without transfers; an emulated point has none.",
        "dim",
    )
    if left := sweep.count(PENDING):
        yield Text(f"Unfinished: {counted(left, 'point')} not reached.", "yellow")


def _error(error: float) -> str:
    return "" if math.isnan(error) else f"{error:.2e}"


def _budget(point: xr.Dataset) -> str:
    """It is named, since by default it follows the format."""
    budgets = np.unique(point["budget"].dropna("output"))
    verdict = str(point["verdict"].item())
    return f"{verdict} {budgets[0]:.2g}" if len(budgets) == 1 and verdict != UNKNOWN else verdict


def _time(point: xr.Dataset) -> str:
    times = [point[name].item() for name in ("seconds", "seconds_min", "seconds_max")]
    if math.isnan(times[0]):
        return "emulated" if point["emulated"] else "not timed"
    return "{} ({} to {})".format(*map(milliseconds, times))


def _local(sweep: Sweep, index: Index) -> str:
    bits = np.nan_to_num(sweep.sites["local_bits_max"][:, *index].values)
    if not bits.any():
        return ""
    site = sweep.sites.isel(site=bits.argmax())
    return f"{site['file'].item()}:{site['line'].item()} {site['op'].item()}, {bits.max():.1f} bits"


def _remarks(sweep: Sweep) -> Iterator[Text]:
    remarks = sweep.remarks()
    if remarks:
        yield heading("Notes")
    for text, where in remarks.items():
        message = inert_lines(text).replace("\n", "\n  ")
        yield Text.assemble("- ", (inert(where), "bold"), ": ", message)


def sweep_record(sweep: Sweep) -> dict[str, Any]:
    def variables(dataset: xr.Dataset) -> dict[str, Any]:
        return {str(name): dataset[name].values for name in dataset.data_vars}

    points = []
    for index, point in sweep.each_point():
        by_output = point[[name for name in point.data_vars if point[name].dims]]
        outputs = {name: variables(by_output.sel(output=name)) for name in point["output"].values}
        at = {a.dimension: a.values[place] for a, place in zip(sweep.axes, index, strict=True)}
        points.append({"at": at, **variables(point.drop_dims("output")), "outputs": outputs})
    columns = variables(sweep.sites)
    return {
        "complete": sweep.complete,
        "verdict": sweep.verdict,
        "axes": [dataclasses.asdict(axis) for axis in sweep.axes],
        "points": points,
        "sites": [
            {"site": site, **{name: column[site] for name, column in columns.items()}}
            for site in range(sweep.sites.sizes["site"])
        ],
        "caveats": [dataclasses.asdict(caveat) for caveat in sweep.caveats],
        "provenance": dataclasses.asdict(sweep.provenance),
    }
