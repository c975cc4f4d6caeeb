"""The heatmap: one metric, by site and tile of work-items or time step. Blame goes by output."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from fpviz.plots.arrangement import Arrangement
from fpviz.plots.axis import Axis, labelled
from fpviz.plots.chart import noted
from fpviz.plots.site_grid import Columns, SiteGrid
from fpviz.results import wording
from fpviz.results.result import Result, Variant
from fpviz.results.wording import SHOWN

_ALL = "all outputs"
_MUCH_LEFT_OVER = 0.1


@dataclass(frozen=True, eq=False)
class Heatmap(SiteGrid):
    result: Result
    metric: str = "error_bits_max"
    variant: Variant | None = None
    window: tuple[int, int] | None = None
    by_step: bool = False
    arrangement: Arrangement = field(default_factory=Arrangement)

    @property
    def sites(self) -> xr.Dataset:
        return (self.variant or self.result).sites

    @property
    def sources(self) -> Mapping[str, str]:
        return self.result.provenance.sources

    @property
    def _across(self) -> str:
        return "output" if self.metric == "blame" else "step" if self.by_step else "tile"

    @cached_property
    def _grid(self) -> xr.Dataset:
        if self._across == "step":
            return self.result.steps
        if self._across == "tile":  # Where most work-items do nothing, the rest get the room.
            tiles = (self.variant or self.result).tiles
            busy = tiles["executions"].any("site").values
            return tiles.isel(tile=busy) if 0 < busy.mean() < 0.5 else tiles
        shares = self.result.blame["share"]
        if len(shares) > 1:
            shares = xr.concat([self.sites["blame"].expand_dims(output=[_ALL]), shares], "output")
        return xr.Dataset({"blame": shares, "executions": self.sites["executions"]})

    @property
    def absence(self) -> str:
        """Why there is nothing to draw, or ""."""
        title = SHOWN[self.metric].title
        if not self.sites.sizes.get("site"):
            return "This kernel has no floating-point operations."
        if self.variant and (self._across != "tile" or self.metric not in self.variant.tiles):
            what = "Time steps are" if self._across == "step" else f"“{title}” is"
            return f"{what} measured only for the kernel as written."
        if self._across == "output" and not self.result.blame:
            return "Blame has not been measured."
        if self.metric not in self.sites:
            return f"This result was saved before fpviz measured “{title}”."
        if self._across == "step" and self.result.steps.sizes.get("step", 0) < 2:
            return "This workload has no time steps."
        if self.arrangement.matching and not self.count:
            return "No site matches the filter."
        return ""

    def numbers(self) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        both = xr.broadcast(self._grid[self.metric], self._grid["executions"])
        values, executions = (array.transpose("site", self._across).values for array in both)
        return values.astype(np.float64), executions == 0

    @property
    def columns(self) -> Columns:
        places = self._grid[self._across].values.tolist()
        count = len(places)
        if self._across == "output":
            axis = labelled([at + 0.5 for at in range(count)], places, 0.5)
            edges = [float(at) for at in range(1, count)]
            # Pale cells would otherwise say that no error is born anywhere.
            unexplained = (np.abs(self.result.blame.get("left_over", 0)) >= _MUCH_LEFT_OVER).any()
            title = f"Output. {self.left_over}" if unexplained else "Output"
            return Columns(title, Axis(0, count, axis.ticks, [], edges), places)
        stride = 2 ** max(0, math.ceil(math.log2(count / 8)))
        axis = Axis(0, count, [(at + 0.5, str(places[at])) for at in range(0, count, stride)], [])
        if self.by_step:
            each = f" ({places[1]:,} to a column)" if places[1] > 1 else ""
            return Columns(f"Time step{each}", axis, [f"step {place:,}" for place in places])
        sizes = set(self.sites.tile_size.values.tolist())
        title = "Tile of work-items"
        if count < (self.variant or self.result).tiles.sizes["tile"]:
            title = "Tiles of work-items in which a site ran"
        if len(sizes) > 1:
            return Columns(title, axis, [f"tile {tile}" for tile in places])
        size = sizes.pop()
        names = [f"tile {tile}, from work-item {tile * size:,}" for tile in places]
        return Columns(f"{title} ({size:,} each)", axis, names)

    @property
    def title(self) -> str:
        variant = f" ({self.variant.name})" if self.variant else ""
        metric = SHOWN[self.metric].title.lower() + (", by step" if self._across == "step" else "")
        return f"{self.result.provenance.name}{variant}: {metric}"

    @property
    def left_over(self) -> str:
        if self._across != "output":
            return ""
        rest = self.result.blame["left_over"]
        name = rest["output"].values[np.abs(rest.values).argmax()]
        return (
            f"Left over: {'at most ' if rest.size > 1 else ''}{rest.sel(output=name).item():z.0%}."
        )

    @property
    def measure(self) -> str:
        """What the numbers are."""
        return wording.joined(SHOWN[self.metric].meaning, self.left_over)

    @property
    def caption(self) -> str:
        return wording.joined(self.reduction, self.measure, self.label_key)

    def table(self) -> pd.DataFrame:
        """One record for each site shown and column, before any rows are merged."""
        grid = self._grid
        columns = self.sites[["file", "line", "column", "ordinal", "calls", "kernel", "op", "type"]]
        if self._across == "tile":
            columns = columns.assign(first_work_item=grid.tile * self.sites.tile_size)
        columns = columns.assign({name: grid[name] for name in ("executions", self.metric)})
        records = columns.isel(site=self.shown).to_dataframe(["site", self._across]).reset_index()
        return noted(records, wording.joined(self.omitted_sites, self._column_note))

    @property
    def _column_note(self) -> str:
        places = self._grid[self._across].values
        if self._across == "step" and len(places) > 1 and places[1] > 1:
            return f"Each record covers up to {places[1]:,} steps, from the one that it names."
        if self._across == "tile" and len(places) < (self.variant or self.result).tiles.tile.size:
            return "Tiles in which no site ran are left out."
        return ""
