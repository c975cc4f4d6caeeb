"""A sweep's error, and its time, against its first axis."""

import math
from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fpviz.plots.axis import Axis, decades, error_axis, time_axis, value_axis
from fpviz.plots.curves import MOST_SERIES, RED, Curves, Series
from fpviz.results import wording
from fpviz.results.grid import DONE, Grid
from fpviz.results.verdict import WITHIN


def point_table(sweep: Grid) -> pd.DataFrame:
    """One record for each point and output."""
    order = [*(axis.dimension for axis in sweep.axes), "output"]
    table = sweep.points.to_dataframe(order).reset_index()
    return table.assign(device=sweep.provenance.device)


def deceptive(sweep: Grid) -> NDArray[np.bool_]:
    """The points whose error is under the budget, and whose verdict is still not within."""
    points = sweep.points
    under = (points["relative_error"] <= points["budget"]) | points["budget"].isnull()
    looks_fine = under.all("output") & np.isfinite(points["error"])
    return np.asarray(looks_fine & (points["verdict"] != WITHIN))


@dataclass(frozen=True, eq=False)
class _AgainstFirstAxis:
    sweep: Grid

    inches = (5.2, 2.9)

    @property
    def _chosen(self) -> list[int]:
        """Of the second axis's values, each of which is a series."""
        count = len(self.sweep.axes[1].values)
        return [round(at) for at in np.linspace(0, count - 1, min(count, MOST_SERIES))]

    def _split(self, name: str, alone: str) -> dict[str, NDArray[np.float64]]:
        return self._series(self.sweep.points[name].values, alone)

    def _series(self, values: NDArray[Any], alone: str) -> dict[str, NDArray[Any]]:
        if len(self.sweep.axes) == 1:
            return {alone: values}
        second = self.sweep.axes[1]
        return {f"{second.title} = {second.labels[at]}": values[:, at] for at in self._chosen}

    @property
    def _omission(self) -> str:
        if len(self.sweep.axes) == 1 or len(self.sweep.axes[1].values) <= MOST_SERIES:
            return ""
        second = self.sweep.axes[1]
        return f"{MOST_SERIES} of the {len(second.values)} values of {second.title} are shown."

    def _curves(self, y: Axis, title: str, series: list[Series], **more: Any) -> hv.Overlay:
        first = self.sweep.axes[0]
        x, name = value_axis(first)
        ordered = first.is_numeric or first.kind == "inputs"
        return Curves(x, y, (name, title), series, ordered, **more).plot()

    def _about(self, label: str, texts: Any) -> list[str]:
        first = self.sweep.axes[0]
        pairs = zip(first.labels, texts, strict=True)
        return [f"{label}, at {first.title} = {at}: {text}" for at, text in pairs]

    def table(self) -> pd.DataFrame:
        return point_table(self.sweep)


class ErrorGrowth(_AgainstFirstAxis):
    @property
    def _by_output(self) -> bool:
        return len(self.sweep.axes) == 1 and self.sweep.points.sizes["output"] <= MOST_SERIES

    def _errors(self) -> dict[str, NDArray[np.float64]]:
        points = self.sweep.points
        if not self._by_output:
            return self._split("error", "worst output")
        # An output's own figure leaves its NaNs out, and would look harmless here.
        spoilt = np.isinf(points["error"]) & (points["nonfinite"] + points["unreliable"] > 0)
        errors = points["relative_error"].where(~spoilt, math.inf)
        return {name: errors.sel(output=name).values for name in points["output"].values.tolist()}

    def plot(self) -> hv.Overlay:
        errors = self._errors()
        budgets = np.unique(self.sweep.points["budget"].values[self.sweep.points["status"] == DONE])
        budget = budgets.tolist() if len(budgets) == 1 and budgets[0] > 0 else []
        known = [e for series in errors.values() for e in series.tolist() if not math.isnan(e)]
        axis = error_axis(known + budget, margin=0.06, gap=0.25)
        place = dict(zip(known + budget, axis.positions, strict=True))
        series = [
            Series(
                label,
                [place.get(error, math.nan) for error in values.tolist()],
                self._about(label, map(wording.relative_error, values)),
            )
            for label, values in errors.items()
        ]
        curves = self._curves(
            axis, "Relative error", series, budget=place[budget[0]] if budget else None
        )
        if not deceptive(self.sweep).any():
            return curves
        return curves.clone([*curves.values(), self._crosses(series)])

    def _crosses(self, series: list[Series]) -> hv.Points:
        across = value_axis(self.sweep.axes[0])[0].positions
        marked = self._series(deceptive(self.sweep), "")
        crosses = hv.Points(
            [
                (across[int(at)], each.y[int(at)])
                for each in series
                for at in np.flatnonzero(marked[each.label if len(self.sweep.axes) > 1 else ""])
            ]
        )
        crosses.opts(backend="bokeh", color=RED, marker="x", size=10, line_width=2)
        return crosses.opts(backend="matplotlib", color=RED, marker="X", s=22)

    @property
    def title(self) -> str:
        return f"{self.sweep.provenance.name}: error against {self.sweep.axes[0].title}"

    @property
    def caption(self) -> str:
        error = f"The error of {'each' if self._by_output else 'the worst'} output."
        return wording.joined(error, self.crosses, self._omission, *self.sweep.verdict.splitlines())

    @property
    def crosses(self) -> str:
        words = "A cross is over budget or unknown, though the error drawn is small."
        return words if deceptive(self.sweep).any() else ""


class TimeGrowth(_AgainstFirstAxis):
    @staticmethod
    def exists(sweep: Grid) -> bool:
        return bool(sweep.points["seconds"].notnull().any())

    def plot(self) -> hv.Overlay:
        points = self.sweep.points
        axis = time_axis([], float(points["seconds_min"].min()), float(points["seconds_max"].max()))
        medians, lows, highs = (
            self._split(name, "as written") for name in ("seconds", "seconds_min", "seconds_max")
        )
        series = [
            Series(
                label,
                [*map(decades, times)],
                self._about(label, map(wording.duration, times)),
                [*zip(map(decades, lows[label]), map(decades, highs[label]), strict=True)],
            )
            for label, times in medians.items()
            if not np.isnan(times).all()
        ]
        return self._curves(axis, "Device time (logarithmic)", series)

    @property
    def title(self) -> str:
        return f"{self.sweep.provenance.name}: time against {self.sweep.axes[0].title}"

    @property
    def caption(self) -> str:
        method = "Median and range of 3 to 5 runs of the driver's own build, without transfers."
        return wording.joined(method, self._omission)
