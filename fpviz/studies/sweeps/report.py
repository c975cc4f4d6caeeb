"""The report of a sweep."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fpviz.reports.report import Report
from fpviz.reports.sections import Remark, Remarks, of_caveats
from fpviz.reports.table import TIMED, Table, scientific, times
from fpviz.results.grid import DONE, FAILED, PENDING, Index
from fpviz.results.verdict import OVER, TITLES, worst
from fpviz.studies.sweeps.model import Sweep
from fpviz.text import counted

_MOST_OUTPUTS = 4


def describe(sweep: Sweep) -> Report:
    notes = [
        Remark(where, text, "caveat", place=sweep.place_of(text))
        for text, where in sweep.remarks().items()
    ]
    headline = f"A sweep over {' and '.join(axis.title for axis in sweep.axes)}."
    if left := sweep.count(PENDING):
        notes.append(Remark("", f"Unfinished: {counted(left, 'point')} not reached.", "caveat"))
    return Report(
        sweep,
        sweep.verdict or (headline if sweep.complete else f"Unfinished. {headline}"),
        [_table(sweep), Remarks("Notes", notes), of_caveats(sweep.caveats)],
        # A point that failed has not been shown to keep the budget.
        OVER if sweep.count(FAILED) else worst(sweep.points["verdict"].values.ravel()),
        record=partial(_record, sweep),
    )


def _table(sweep: Sweep) -> Table:
    # Whole columns at a time: xarray is slow to take one point, and a sweep is shown as it grows.
    points, indices = sweep.points, list(np.ndindex(sweep.points["status"].shape))
    flat = {name: points[name].values.ravel() for name in points.data_vars}
    outputs = points["output"].values.tolist()
    by_output = {
        f"Error of {name}": points["relative_error"].sel(output=name).values.ravel()
        for name in (outputs if 1 < len(outputs) <= _MOST_OUTPUTS else [])
    }
    budgets = pd.DataFrame(flat["budget"].reshape(len(indices), -1))
    outcomes = zip(flat["status"], flat["verdict"], strict=True)
    columns = {
        "Largest local error": [_local(sweep, index) for index in indices],
        "Relative error": flat["error"],
        **by_output,
        **times(flat["seconds"], flat["seconds_min"], flat["seconds_max"]),
        "Budget": budgets.max(axis=1).where(budgets.nunique(axis=1) == 1),
        "Outcome": [
            TITLES[word].lower() if status == DONE else status for status, word in outcomes
        ],
    }
    swept = {
        f"{axis.title} (swept)" if axis.title in columns else axis.title: [
            axis.labels[index[at]] for index in indices
        ]
        for at, axis in enumerate(sweep.axes)
    }
    budget = sweep.provenance.max_error
    note = (
        "The error is |value - reference| / |reference| of the worst output, in the 2-norm, and is "
        "infinite where the kernel made a NaN or an infinity that reached one. The budget is "
        f"{'the default for each format' if budget is None else budget}. {TIMED} They are those "
        "of the driver's own build, so an emulated point has none."
    )
    records = pd.DataFrame(swept | columns)[flat["status"] != PENDING]
    numbers = dict.fromkeys(by_output, scientific) | {"Budget": "{:.2g}".format}
    return Table("points", "Points", note, records, numbers)


def _local(sweep: Sweep, index: Index) -> str:
    bits = np.nan_to_num(sweep.sites["local_bits_max"][:, *index].values)
    if not bits.any():
        return ""
    file, line, op = (sweep.sites[name].values[bits.argmax()] for name in ("file", "line", "op"))
    return f"{file}:{line} {op}, {bits.max():.1f} bits"


def _record(sweep: Sweep) -> dict[str, Any]:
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
        "axes": sweep.axes,
        "points": points,
        "sites": [
            {"site": site, **{name: column[site] for name, column in columns.items()}}
            for site in range(sweep.sites.sizes["site"])
        ],
        "caveats": sweep.caveats,
        "provenance": sweep.provenance,
    }
