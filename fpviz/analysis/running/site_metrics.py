"""Turns the device's totals into the metrics of each site, by tile and by time step."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fpviz.analysis.planning.plan import Plan
from fpviz.compiler.ir.formats import parse_format
from fpviz.compiler.passes.shadows.measures import BIT_UNITS, SMALLEST_FLOAT_PAIR, SMALLEST_PAIR
from fpviz.errors import Error
from fpviz.results.metrics import METRICS
from fpviz.runtime.job import Outcome

_TEXT, _NUMBERS = ("file", "calls", "kernel", "op", "type", "format"), ("line", "column", "ordinal")

# Each field that `compiler/passes/shadows/measures.py` gathers, by site and then by tile or period.
Fields = dict[str, NDArray[np.uint64]]


def _unpack(plan: Plan, outcome: Outcome, array: str, width: int) -> Fields:
    rows = {(site.kernel, site.index): row for row, site in enumerate(plan.sites)}
    fields: Fields = defaultdict(lambda: np.zeros((len(rows), width), "u8"))
    for kernel, tallies in outcome.tallies.items():
        planes: Any = outcome.arrays[f"{array}/{kernel}"][:, :width] if tallies else []
        for tally, plane in zip(tallies, planes, strict=True):
            if tally["field"] == "executions" and tally["weight"] > 1 and plane.any():
                raise Error(f"A work-item of {kernel} ran a site over 2³² times, the limit.")
            for field, sites in ((tally["field"], tally["sites"]), ("results", tally["measured"])):
                for cells in (fields[field][rows[kernel, site]] for site in sites):
                    merge = np.maximum if tally["is_maximum"] else np.add
                    merge(cells, plane * np.uint64(tally["weight"]), out=cells)
    return fields


def _metrics(fields: Any) -> dict[str, NDArray[Any]]:
    def bits(field: str) -> Any:
        return np.log2(np.maximum(fields(field).astype("u4").view("f4").astype("f8"), 1))

    with np.errstate(invalid="ignore"):
        mean = fields("error_sum") / (fields("results") - fields("unmeasured")) / BIT_UNITS
    counts = {name: fields(name).astype("i8") for name in METRICS if METRICS[name].unit == "count"}
    return counts | {
        "error_bits_max": bits("error_max"),
        # The device's logarithm is good to 2e-6, which must not lift a mean over its maximum.
        "error_bits_mean": np.minimum(np.where(fields("results"), mean, 0), bits("error_max")),
        "local_bits_max": bits("local_max"),
        "cancelled_bits_max": fields("cancelled_max").astype("f8"),
        "stochastic_bits_mean": np.full(mean.shape, np.nan),
    }


def _grid(fields: Fields, axis: str, positions: Any) -> xr.Dataset:
    ran, metrics = fields["executions"] > 0, _metrics(fields.__getitem__)
    blanked = {n: np.where(ran, metrics[n], np.nan) for n, m in METRICS.items() if m.unit == "bits"}
    variables = {name: (("site", axis), (metrics | blanked)[name]) for name in METRICS}
    return xr.Dataset(variables, {"site": np.arange(len(ran)), axis: positions})


@dataclass(frozen=True)
class Totals:
    plan: Plan
    by_tile: Fields
    by_period: Fields

    @staticmethod
    def of(plan: Plan, outcome: Outcome) -> "Totals":
        launches, tile_sizes = plan.job["launches"], plan.job["tile_sizes"]
        tiles = max(-(-math.prod(n["global_size"]) // tile_sizes[n["kernel"]]) for n in launches)
        by_period = _unpack(plan, outcome, "periods", launches[-1]["period"] + 1)
        return Totals(plan, _unpack(plan, outcome, "totals", tiles), by_period)

    def per_site(self, field: str) -> NDArray[np.uint64]:
        merge: Any = np.max if field.endswith("_max") else np.sum
        total: NDArray[np.uint64] = merge(self.by_tile[field], axis=1)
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
        pairs = np.array([site.type == "double" for site in self.plan.sites]) * SMALLEST_PAIR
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
        metrics = _metrics(self.per_site)
        columns |= {name: metrics[name] for name in METRICS}
        columns["magnitude_min"], columns["magnitude_max"] = self._magnitudes()
        columns["blame"] = np.full(len(records), np.nan)
        variables = {name: ("site", column) for name, column in columns.items()}
        return xr.Dataset(variables, {"site": np.arange(len(records))})

    def tiles(self) -> xr.Dataset:
        return _grid(self.by_tile, "tile", np.arange(self.by_tile["executions"].shape[1]))

    def steps(self) -> xr.Dataset:
        periods = self.by_period["executions"].shape[1]
        return _grid(self.by_period, "step", np.arange(periods) * self.plan.steps_per_period)
