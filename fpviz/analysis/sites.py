"""Turns the device's totals into the metrics of each site and tile."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fpviz.analysis.metrics import METRICS
from fpviz.analysis.plan import Plan
from fpviz.errors import Error
from fpviz.instrument.statistics import BIT_UNITS
from fpviz.runtime.job import TILES, Build, Outcome

_TEXT, _NUMBERS = ("file", "calls", "kernel", "op", "type"), ("line", "column", "ordinal")


@dataclass(frozen=True)
class Totals:
    """Each field that `instrument/statistics.py` gathers, by site and tile."""

    fields: dict[str, NDArray[np.uint64]]

    @staticmethod
    def of(plan: Plan, build: Build, outcome: Outcome) -> "Totals":
        rows = {(site.kernel, site.index): row for row, site in enumerate(plan.sites)}
        tile_sizes = plan.job["tile_sizes"]
        used = max(
            -(-math.prod(launch["global_size"]) // tile_sizes[launch["kernel"]])
            for launch in plan.job["launches"]
        )
        fields: dict[str, NDArray[np.uint64]] = defaultdict(
            lambda: np.zeros((len(rows), used), "u8")
        )
        for kernel, entry in build["entries"].items():
            planes = outcome.arrays.get(f"totals/{kernel}", np.empty((0, TILES), "u8"))[:, :used]
            for tally, plane in zip(entry["tallies"], planes, strict=True):
                if tally["field"] == "executions" and tally["weight"] > 1 and plane.any():
                    raise Error(f"A work-item of {kernel} ran a site over 2³² times, the limit.")
                for field, sites in (
                    (tally["field"], tally["sites"]),
                    ("results", tally["measured"]),
                ):
                    for site in sites:
                        fields[field][rows[kernel, site]] += plane * np.uint64(tally["weight"])
        return Totals(fields)

    def per_site(self, field: str) -> NDArray[np.uint64]:
        total: NDArray[np.uint64] = self.fields[field].sum(axis=1)
        return total

    def _merged(self) -> "Totals":
        merged = defaultdict(lambda: np.zeros((len(self.fields["executions"]), 1), "u8"))  # type: ignore[var-annotated]
        for name, field in list(self.fields.items()):
            merged[name] = (np.max if name.endswith("_max") else np.sum)(
                field, axis=1, keepdims=True
            )
        return Totals(merged)

    def _metrics(self) -> dict[str, NDArray[Any]]:
        fields = self.fields

        def bits(field: str) -> Any:
            growth = fields[field].astype("u4").view("f4").astype("f8")
            return np.log2(np.maximum(growth, 1))

        with np.errstate(invalid="ignore"):
            mean = fields["error_sum"] / (fields["results"] - fields["unmeasured"]) / BIT_UNITS
        counts = {
            name: fields[name].astype("i8") for name in METRICS if METRICS[name].unit == "count"
        }
        return counts | {
            "error_bits_max": bits("error_max"),
            # The device's logarithm is good to 2e-6, which must not lift a mean over its maximum.
            "error_bits_mean": np.minimum(np.where(fields["results"], mean, 0), bits("error_max")),
            "local_bits_max": bits("local_max"),
            "cancelled_bits_max": fields["cancelled_max"].astype("f8"),
        }

    def datasets(self, plan: Plan, type: str | None = None) -> tuple[xr.Dataset, xr.Dataset]:
        """The sites and the tiles. `type` is a variant's, which all its sites have."""
        columns: dict[str, Any] = {}
        for name in (*_TEXT, *_NUMBERS):
            values = [type if type and name == "type" else getattr(s, name) for s in plan.sites]
            columns[name] = np.array(values, str if name in _TEXT else "i8")
        columns["tile_size"] = np.array(
            [plan.job["tile_sizes"][s.kernel] for s in plan.sites], "i8"
        )
        overall = {name: metric[:, 0] for name, metric in self._merged()._metrics().items()}
        overall["stochastic_bits_mean"] = np.full(len(plan.sites), np.nan)
        ran = self.fields["executions"] > 0
        tiled = self._metrics() | {"stochastic_bits_mean": np.full(ran.shape, np.nan)}
        for name, metric in METRICS.items():
            columns[name] = overall[name]
            tiled[name] = (
                np.where(ran, tiled[name], np.nan) if metric.unit == "bits" else tiled[name]
            )
        numbering = {"site": np.arange(ran.shape[0])}
        return (
            xr.Dataset({name: ("site", column) for name, column in columns.items()}, numbering),
            xr.Dataset(
                {name: (("site", "tile"), tiled[name]) for name in METRICS},
                numbering | {"tile": np.arange(ran.shape[1])},
            ),
        )
