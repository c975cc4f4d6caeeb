"""A calibration's test: predicted against measured error, and a map of the best choice."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from fpviz.fft.candidates import CANDIDATES, INPUTS
from fpviz.fft.error_measures import BUDGETS, L2, MEASURES, WEAK
from fpviz.plots.axis import Axis, error_axis
from fpviz.plots.chart import noted
from fpviz.plots.curves import (
    INK,
    Curves,
    Series,
    framed,
    rule,
)
from fpviz.results import wording

POOL_TITLES = {
    "all": "All candidates",
    "device": "On the device",
    "scipy": "SciPy alone",
    "stockham": "Stockham alone",
    "vkfft": "VkFFT alone",
}
_WHERE = {"all": "", "device": " on the device"}
# The dark theme turns a grey dark, so only the cells without a candidate have one.
_SHADES = {"double": "#8fb8dc", "float": "#f6d58c", "half": "#fff6d0", "": "#ffffff"}
_STEPS_IN_DECADE = 10
_LEFT_OUT = "Inputs that the model declines, exact results and candidates in double are left out."


class Tested(Protocol):
    @property
    def cases(self) -> xr.Dataset: ...

    @property
    def inputs(self) -> list[tuple[bool, bool]]: ...

    def best(self, pool: str, measure: str, budgets: list[float]) -> xr.DataArray: ...


@dataclass(frozen=True)
class PredictedError:
    """`checked` takes the weak bins' depth from each result, and not from the input."""

    assessment: Tested
    measure: str = L2
    checked: bool = False

    inches = (5.2, 3.4)

    @cached_property
    def _points(self) -> pd.DataFrame:
        cases = self.assessment.cases.sel(measure=self.measure, drop=True)
        cases = cases.assign(predicted=cases["checked" if self.checked else "predicted"])
        names = ["family", "held_out", "length", "rows", "single", "predicted", "measured"]
        names += ["real_input"] if "real_input" in cases else []
        points = cases[names].to_dataframe().reset_index().dropna()
        narrow = [name for name, each in CANDIDATES.items() if each.narrow]
        return points[points["candidate"].isin(narrow) & (points["measured"] > 0)]

    def plot(self) -> hv.Overlay:
        points = self._points
        both = error_axis([*points["predicted"], *points["measured"]], margin=0.03)
        x, y = both.positions[: len(points)], both.positions[len(points) :]
        about = [
            f"{row.candidate}, {row.family}, {row.rows:,} × {row.length:,}: predicted "
            f"{row.predicted:.2g}, measured {row.measured:.2g}"
            for row in points.itertuples()
        ]
        series = [
            Series(name, np.where(points["candidate"] == name, y, np.nan).tolist(), about)
            for name in points["candidate"].unique()
        ]
        titles = f"{'Checked' if self.checked else 'Predicted'} bound", "Measured error"
        across = Axis(both.low, both.high, both.ticks, x, both.breaks)
        dots = Curves(across, both, titles, series, joined=False).plot()
        diagonal = hv.Path([[(both.low, both.low), (both.high, both.high)]])
        return dots.clone([*dots, rule(diagonal, INK, 1, "dashed")])

    @property
    def title(self) -> str:
        verb = "checked" if self.checked else "predicted"
        of = " of the weak bins" if self.measure == WEAK else ""
        return f"FFT: {verb} against measured error{of}"

    @property
    def caption(self) -> str:
        points, redone = self._points, self.measure == WEAK and not self.checked
        above = (points["measured"] > points["predicted"]).mean() if len(points) else 0
        return wording.joined(
            "A point is one candidate on a batch of a length that the model was not trained on.",
            f"The bound is too low for {above:.1%} of them, which lie above the diagonal.",
            "Every result is then checked, and redone if need be." if redone else "",
            _LEFT_OUT,
        )

    def table(self) -> pd.DataFrame:
        return noted(self._points, _LEFT_OUT)


@dataclass(frozen=True)
class BestChoice:
    assessment: Tested
    measure: str = L2
    pool: str = "all"
    family: str = "noise"
    single: bool = False
    real: bool = False

    inches = (6.5, 3.0)

    @cached_property
    def _bands(self) -> pd.DataFrame:
        """Each is a run of budgets, in decades, for which one candidate is the best at one size."""
        low, high = (round(math.log10(end) * _STEPS_IN_DECADE) for end in BUDGETS[self.measure])
        edges = np.arange(low, high + 1) / _STEPS_IN_DECADE
        cases = self.assessment.cases
        best = self.assessment.best(self.pool, self.measure, (10 ** edges[:-1]).tolist())
        typed = (cases["single"] == self.single) & (cases.get("real_input", False) == self.real)
        shown = np.flatnonzero((cases["family"] == self.family) & typed)
        bands = []
        for column, case in enumerate(shown):
            shape, at = [int(cases[name][case]) for name in ("rows", "length")], 0
            for name, run in itertools.groupby(best.isel(case=case).values.tolist()):
                start, at = at, at + len(list(run))
                bands.append((column, *shape, edges[start], edges[at], name))
        names = ["column", "rows", "length", "from_decade", "to_decade", "candidate"]
        return pd.DataFrame(bands, columns=names)

    def plot(self) -> hv.Overlay:
        bands = list(self._bands.itertuples())
        boxes = [
            (
                *(band.column, band.from_decade, band.column + 1, band.to_decade),
                _SHADES[band.candidate.partition("-")[2]],
                f"{band.rows:,} × {band.length:,}: {band.candidate or 'none'} from "
                f"{10**band.from_decade:.1e}",
            )
            for band in bands
        ]
        cells = hv.Rectangles(boxes, vdims=["shade", "about"])
        hover = [("", "@about")]
        cells.opts(backend="bokeh", color="shade", line_color="#fff", hover_tooltips=hover)
        cells.opts(backend="matplotlib", facecolor="shade", edgecolor="white", linewidth=0.8)
        layers = [cells]
        # The dark theme leaves a translucent ink alone, and turns black to white.
        for shaded, ink in ((True, "rgba(0,0,0,0.85)"), (False, "#000000")):
            named = [_label(b) for b in bands if _is_tall(b) and bool(b.candidate) == shaded]
            labels = hv.Labels(named, vdims="text")
            labels.opts(backend="bokeh", text_font_size="10px", text_color=ink)
            labels.opts(backend="matplotlib", size=6, color="black", rotation=90)
            layers += [labels] if named else []
        return framed(
            layers, _sizes(bands), _budgets(self.measure), ("Length", "Budget"), grid=False
        )

    @property
    def title(self) -> str:
        return f"FFT: the best choice for {self.family}, by size and budget"

    @property
    def caption(self) -> str:
        rows = dict(zip(self._bands["length"], self._bands["rows"], strict=True)).values()
        where = _WHERE.get(self.pool, f" of {self.pool}")
        return (
            f"The fastest candidate{where} that kept each "
            f"budget, for {INPUTS[self.single, self.real]} input. The measure is the "
            f"{MEASURES[self.measure]}. Times count conversions and transfers, not features. "
            f"The batches have {', '.join(map(str, rows))} rows. "
            "Blue is double, amber is float and cream is half."
        )

    def table(self) -> pd.DataFrame:
        return self._bands.drop(columns="column")


def _is_tall(band: Any) -> bool:
    return bool(band.to_decade - band.from_decade >= 1.2)


def _label(band: Any) -> tuple[float, float, str]:
    middle = (band.from_decade + band.to_decade) / 2
    return band.column + 0.5, middle, band.candidate.replace("-", "\n") or "none"


def _sizes(bands: Sequence[Any]) -> Axis:
    ticks = {band.column + 0.5: f"{band.length:,}" for band in bands}
    return Axis(0, len(ticks), list(ticks.items()), [])


def _budgets(measure: str) -> Axis:
    low, high = (round(math.log10(end)) for end in BUDGETS[measure])
    powers = range(high, low - 1, -2 if high - low > 6 else -1)
    return Axis(low, high, [(float(each), wording.power_of_ten(each)) for each in powers][::-1], [])


def fft_charts(assessment: Tested) -> dict[str, PredictedError | BestChoice]:
    """The maps of weak bins are for tones, as those of noise hardly differ from the L2 error's."""
    charts: dict[str, PredictedError | BestChoice] = {
        "predicted-l2": PredictedError(assessment),
        "predicted-weak": PredictedError(assessment, WEAK),
        "checked-weak": PredictedError(assessment, WEAK, checked=True),
    }
    for pool, (measure, family) in itertools.product(_WHERE, ((L2, "noise"), (WEAK, "tones"))):
        for kind in assessment.inputs:
            chart = BestChoice(assessment, measure, pool, family, *kind)
            charts[f"best-{pool}-{measure}-{INPUTS[kind]}"] = chart
    return charts
