"""Turns the device's totals into the metrics of each site, by tile and by time step."""

import math
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fpviz.analysis.planning.plan import Plan
from fpviz.compiler.ir.formats import parse_format
from fpviz.compiler.passes.shadows.measures import (
    MEASURES,
    SMALLEST_FLOAT_PAIR,
    SMALLEST_PAIR,
    Measure,
)
from fpviz.errors import Error
from fpviz.results.metrics import METRICS, Gathered
from fpviz.runtime.job import Outcome

_TEXT, _NUMBERS = ("file", "calls", "kernel", "op", "type", "format"), ("line", "column", "ordinal")


def _unpack(plan: Plan, outcome: Outcome, array: str, width: int) -> Gathered:
    """By site, and then by tile or period."""
    rows = {(site.kernel, site.index): row for row, site in enumerate(plan.sites)}
    totals = {measure: np.zeros((len(rows), width), "u8") for measure in MEASURES}
    for kernel, tallies in outcome.tallies.items():
        planes: Any = outcome.arrays[f"{array}/{kernel}"][:, :width] if tallies else []
        for tally, plane in zip(tallies, planes, strict=True):
            measure = cast(Measure, tally["field"])
            merge = np.maximum if tally["is_maximum"] else np.add
            if measure == "executions" and tally["weight"] > 1 and plane.any():
                raise Error(f"A work-item of {kernel} ran a site over 2³² times, the limit.")
            cells = [totals[measure][rows[kernel, site]] for site in tally["sites"]]
            cells += [totals["results"][rows[kernel, site]] for site in tally["measured"]]
            for row in cells:
                merge(row, plane * np.uint64(tally["weight"]), out=row)
    return totals


def _grid(totals: Gathered, axis: str, spacing: int) -> xr.Dataset:
    ran, variables = totals["executions"] > 0, {}
    for name, metric in METRICS.items():
        values = metric.read(totals)
        blanked = np.where(ran, values, np.nan) if metric.unit == "bits" else values
        variables[name] = ("site", axis), blanked
    sites, positions = map(np.arange, ran.shape)
    return xr.Dataset(variables, {"site": sites, axis: positions * spacing})


@dataclass(frozen=True)
class Totals:
    plan: Plan
    by_tile: Gathered
    by_period: Gathered

    @staticmethod
    def of(plan: Plan, outcome: Outcome) -> "Totals":
        launches, tile_sizes = plan.job["launches"], plan.job["tile_sizes"]
        tiles = max(-(-math.prod(n["global_size"]) // tile_sizes[n["kernel"]]) for n in launches)
        by_period = _unpack(plan, outcome, "periods", launches[-1]["period"] + 1)
        return Totals(plan, _unpack(plan, outcome, "totals", tiles), by_period)

    def per_site(self, measure: Measure) -> NDArray[np.uint64]:
        merge: Any = np.max if measure.endswith("_max") else np.sum
        total: NDArray[np.uint64] = merge(self.by_tile[measure], axis=1)
        return total

    def _magnitudes(self) -> list[NDArray[np.float64]]:
        """The least and the greatest size of a finite, non-zero reference; NaN if there is none."""
        ends = self.per_site("smallest_max") ^ np.uint64(2**32 - 1), self.per_site("largest_max")
        with np.errstate(invalid="ignore"):
            if self.plan.settings.float_float:
                sizes = [bits.astype("u4").view("f4").astype("f8") for bits in ends]
            else:
                sizes = [(bits << np.uint64(32)).view("f8") for bits in ends]
        return [np.where(self.per_site("smallest_max") > 0, size, np.nan) for size in sizes]

    def too_small(self) -> NDArray[np.bool_]:
        """Where a reference had no room for its low part."""
        pairs = np.where([site.type == "double" for site in self.plan.sites], SMALLEST_PAIR, 0)
        return self._magnitudes()[0] < (
            SMALLEST_FLOAT_PAIR if self.plan.settings.float_float else pairs
        )

    def sites(self, type: str | None = None) -> xr.Dataset:
        """`type` is a variant's, which all its sites have."""
        records, columns = self.plan.sites, {}
        changed = {"type": type, "format": parse_format(type).name} if type else {}
        for name in (*_TEXT, *_NUMBERS):
            values = [changed.get(name, getattr(record, name)) for record in records]
            columns[name] = np.array(values, str if name in _TEXT else "i8")
        sizes = self.plan.job["tile_sizes"]
        columns["tile_size"] = np.array([sizes[record.kernel] for record in records], "i8")
        totals = {measure: self.per_site(measure) for measure in MEASURES}
        columns |= {name: metric.read(totals) for name, metric in METRICS.items()}
        columns["magnitude_min"], columns["magnitude_max"] = self._magnitudes()
        columns["blame"] = np.full(len(records), np.nan)
        variables = {name: ("site", column) for name, column in columns.items()}
        return xr.Dataset(variables, {"site": np.arange(len(records))})

    def tiles(self) -> xr.Dataset:
        return _grid(self.by_tile, "tile", 1)

    def steps(self) -> xr.Dataset:
        return _grid(self.by_period, "step", self.plan.steps_per_period)
