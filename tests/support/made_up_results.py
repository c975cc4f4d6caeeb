"""Results with chosen numbers, for testing how they are shown with no device."""

import numpy as np
import xarray as xr

from fpviz.results.metrics import METRICS
from fpviz.results.result import Result, Variant
from fpviz.results.saved import Provenance


def made_up_result(count=5, tiles=32, *, hot=(), idle=(), file="kernel.cl", errors=None, **fields):
    """Site i is the `+` on line i + 1. `hot` cells have 20 bits; `idle` sites never ran."""
    bits = np.zeros((count, tiles))
    executions = np.full((count, tiles), 100)
    for cell in hot:
        bits[cell] = 20
    for site in idle:
        bits[site], executions[site] = np.nan, 0
    grids = {
        name: bits if metric.unit == "bits" else np.zeros_like(executions)
        for name, metric in METRICS.items()
    } | {"executions": executions, "cancelled_bits_max": np.full_like(bits, np.nan)}
    coordinates = {"site": np.arange(count), "tile": np.arange(tiles)}
    by_tile = xr.Dataset({k: (("site", "tile"), v) for k, v in grids.items()}, coordinates)
    about = {"file": file, "column": 7, "ordinal": 0, "calls": "", "kernel": "k", "op": "add"}
    about |= {"type": "float", "tile_size": 4}
    sites = xr.Dataset(
        {name: ("site", np.full(count, value)) for name, value in about.items()}
        | {"line": ("site", np.arange(count) + 1)}
        | {
            name: ("site", grid.max(axis=1) if METRICS[name].unit == "bits" else grid.sum(axis=1))
            for name, grid in grids.items()
        },
        {"site": coordinates["site"]},
    )
    variants = tuple(
        Variant(
            name,
            error,
            tuple(np.array([1.0, 0.9, 1.3]) * (3e-3 if name == "double" else 1e-3)),
            () if name in ("as written", "float") else tuple(range(count)),
            sites.drop_vars("stochastic_bits_mean").assign(
                type=("site", np.full(count, "float" if name == "as written" else name))
            ),
            by_tile.drop_vars("stochastic_bits_mean"),
        )
        for name, error in (errors or {}).items()
    )
    output = xr.Dataset(
        {"value": ("i", np.ones(3, "f4")), "error": ("i", np.full(3, 0.0125))}
        | {"significant_bits": ("i", [17.0, 19.0, 23.0])},
        attrs={"relative_error": 0.0125, "nonfinite": 0, "unreliable": 0, "sample_count": 29}
        | {"budget": 1e-3, "verdict": "over", "reason": "`y` is made up to be over."},
    )
    source = "x = a + b;\n" * count
    provenance = Provenance(
        file, {file: source}, (), "", {}, {}, 0, 29, {}, "A made-up device", "1.0"
    )
    return Result(sites, by_tile, {"y": output}, provenance, variants=variants, **fields)
