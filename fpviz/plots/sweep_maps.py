"""A sweep as heatmaps: sites against its points, and error over two axes."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import CustomJSHover, HoverTool
from numpy.typing import NDArray

from fpviz.plots.axis import Axis, cell_axis, labelled
from fpviz.plots.cells import UNMEASURED, Cells
from fpviz.plots.chart import noted
from fpviz.plots.scale import Scale
from fpviz.plots.site_grid import MAX_LABELS, Columns, SiteGrid
from fpviz.plots.sweep_curves import deceptive, point_table
from fpviz.results import wording
from fpviz.results.grid import Grid
from fpviz.results.wording import SHOWN


@dataclass(frozen=True, eq=False)
class SweepHeatmap(SiteGrid):
    """With two axes, each value of the second has a block of columns."""

    sweep: Grid
    metric: str = "error_bits_max"
    window: tuple[int, int] | None = None
    room: float = 1.0

    @property
    def sites(self) -> xr.Dataset:
        return self.sweep.sites

    @property
    def columns(self) -> Columns:
        first, *others = self.sweep.axes
        if not others:
            return Columns(first.title, cell_axis(first), first.labels)
        second, width = others[0], len(first.values)
        edges = [float(width * block) for block in range(len(second.values) + 1)]
        ticks = labelled([edge + width / 2 for edge in edges[:-1]], second.labels, width / 2).ticks
        inner = (
            ", ".join(first.labels) if width <= 4 else f"{first.labels[0]} to {first.labels[-1]}"
        )
        names = [self.sweep.name_of(at[::-1]) for at in np.ndindex(len(second.values), width)]
        title = f"{second.title}; within each, {first.title} = {inner}"
        return Columns(title, Axis(0, edges[-1], ticks, [], edges[1:-1]), names)

    def numbers(self) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        values, executions = (
            self.sites[name].values.reshape(self.sites.sizes["site"], -1, order="F")
            for name in (self.metric, "executions")
        )
        return values, executions == 0

    @property
    def title(self) -> str:
        return f"{self.sweep.provenance.name}: {SHOWN[self.metric].title.lower()}, by site"

    @property
    def _formats_differ(self) -> bool:
        precision = self.sites["precision"]
        return SHOWN[self.metric].unit == "bits" and bool(precision.min() < precision.max())

    @cached_property
    def scale(self) -> Scale:
        """On the widest format's scale, a narrow one that has lost every bit would look sound."""
        if not self._formats_differ:
            return Scale.of(self.sites, self.metric)
        return replace(
            Scale.of(self.sites, "blame"), unit="bits", label="Share of the format's bits"
        )

    def positions(self, sizes: NDArray[np.float64], sites: NDArray[np.intp]) -> NDArray[np.float64]:
        if self._formats_differ:
            bits = self.sites["precision"].values.reshape(self.sites.sizes["site"], -1, order="F")
            sizes = sizes / np.fmax(bits[sites, np.arange(bits.shape[1])], 1)
        return self.scale.position(sizes)

    @property
    def units(self) -> str:
        return "Bits count in each site's own format at each point." if self._formats_differ else ""

    @property
    def caption(self) -> str:
        return wording.joined(
            SHOWN[self.metric].meaning, self.units, self.reduction, self.label_key
        )

    def table(self) -> pd.DataFrame:
        about = ["file", "line", "column", "ordinal", "calls", "op", "precision", "executions"]
        shown = self.sites[list(dict.fromkeys([*about, self.metric]))].isel(site=self.shown)
        records = shown.to_dataframe(["site", *(a.dimension for a in self.sweep.axes)])
        return noted(records.reset_index(), self.omitted_sites)


def _brief(error: float) -> str:
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{error:.2g}")


@dataclass(frozen=True, eq=False)
class ErrorMap:
    """The first axis runs right, and the second down."""

    sweep: Grid

    def plot(self) -> hv.Image:
        first, second = self.sweep.axes
        errors = self.sweep.points["error"].values.T
        scale = Scale.of_errors(errors)
        positions = np.where(np.isnan(errors), UNMEASURED, scale.position(errors))
        positions[np.isinf(errors)] = np.nan
        spacing = math.ceil(len(errors) / MAX_LABELS)
        rows = [(-row - 0.5, label[:24]) for row, label in enumerate(second.labels)][::spacing]
        texts = [
            f"{self.sweep.name_of(index)}: {point['status'].item()}"
            if point["error"].isnull()
            else f"{self.sweep.name_of(index)}: {wording.relative_error(point['error'].item())}"
            for index, point in self.sweep.each_point()
        ]
        text = CustomJSHover(args={"texts": texts}, code="return texts[value]")
        hover = HoverTool(tooltips=[("Error", "@point{text}")], formatters={"@point": text})
        titles = (first.title, second.title)
        written = np.where(np.isfinite(errors), np.vectorize(_brief)(errors), "")
        written = np.char.add(written, np.where(deceptive(self.sweep).T, "*", ""))
        cells = Cells(positions, scale, cell_axis(first), rows, titles, spoilt=True, texts=written)
        return cells.image(hover, {"point": np.arange(errors.size).reshape(errors.T.shape).T})

    @property
    def inches(self) -> tuple[float, float]:
        return 6.5, 0.9 + 0.17 * min(max(len(self.sweep.axes[1].values), 8), MAX_LABELS)

    @property
    def title(self) -> str:
        return f"{self.sweep.provenance.name}: map of the error"

    @property
    def caption(self) -> str:
        return wording.joined("The error of the worst output.", self.stars)

    @property
    def stars(self) -> str:
        words = "A * is over budget or unknown, though its error is small."
        return words if deceptive(self.sweep).any() else ""

    def table(self) -> pd.DataFrame:
        return point_table(self.sweep)
