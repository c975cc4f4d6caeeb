"""A small, made-up result that holds everything which is hard to store or to print."""

import math

import numpy as np
import xarray as xr

from fpviz.results.metrics import METRICS
from fpviz.results.result import Finding, Result, Variant
from fpviz.results.saved import Caveat, Provenance

FILE = "größe [red]x[/red] \x1b[2J.cl"
SOURCE = "// \x1b]0;title\x07 :smile: \u202e\x00\n\ty = 漢 * b - c;\nif (never) y = a / b;\n"
# Line, column, op, executions, error bits, local bits.
SITES = (
    (2, 8, "mul", 64, 1.5, 0.5),
    (2, 12, "sub", 64, 22.0, 19.25),
    (3, 18, "div", 0, None, None),
)


def site_datasets(rows, file):
    line, column, op, executions, error, local = zip(*rows, strict=True) if rows else [()] * 6
    count = len(rows)
    metrics = {
        name: np.zeros(count, "i8") if metric.unit == "count" else np.full(count, np.nan)
        for name, metric in METRICS.items()
    } | {
        "executions": np.array(executions, "u8"),
        "error_bits_max": np.array(error, "f8"),
        "local_bits_max": np.array(local, "f8"),
    }
    columns = {
        "file": np.array([file] * count, str),
        "line": np.array(line, "i8"),
        "column": np.array(column, "i8"),
        "ordinal": np.zeros(count, "i8"),
        "calls": np.array([""] * count, str),
        "kernel": np.array(["k"] * count, str),
        "op": np.array(op, str),
        "type": np.array(["float"] * count, str),
        "tile_size": np.full(count, 32),
    }
    site = {"site": np.arange(count)}
    sites = xr.Dataset({name: ("site", data) for name, data in (columns | metrics).items()}, site)
    tiles = {name: (("site", "tile"), np.stack([data] * 2, 1)) for name, data in metrics.items()}
    return sites, xr.Dataset(tiles, site)


def output(value, relative_error):
    dims = tuple(f"axis_{axis}" for axis in range(value.ndim))
    return xr.Dataset(
        {
            "value": (dims, value),
            "error": (dims, np.full(value.shape, -0.0)),
            "samples": (("sample", *dims), np.stack([value] * 3)),
            "significant_bits": (dims, np.full(value.shape, 17.5), {"unit": "bits"}),
        },
        attrs={"relative_error": relative_error, "nonfinite": np.int64(1), "sample_count": 3}
        | {"budget": 0.5, "verdict": "within", "reason": "[b]Made up.\x1b[2J"},
    )


def awkward_result(rows=SITES, source=SOURCE, file=FILE):
    sites, tiles = site_datasets(rows, file)
    origins = tuple(range(len(rows)))[:2]
    # Quiet and signalling NaNs with payloads, minus zero, a subnormal, and NetCDF's fill value.
    halves = np.array([0x7E01, 0xFC01, 0x8000, 0x0001, 0xFFFF], "u2").view("f2")
    floats = np.array([[0x7FC12345, 0x7F800001], [0x80000000, 0x7CF00000]], "u4").view("f4")
    return Result(
        sites,
        tiles,
        {"y": output(floats, 0.012), "a/b [bold]é\x1b": output(halves, 1e-3)},
        Provenance(
            "[blink]name\x9b",
            {file: source},
            ("-DN=4",),
            'source = "k.cl"\n',
            {"n": 64, "scale": 2.0},
            {"x": "0" * 64},
            2**64 - 1,
            3,
            {"fpviz": "0.1.0"},
            "made-up device",
            "1.0",
        ),
        faithful=False,
        seconds={"native": 1e-3, "shadow": 0.1 + 0.2},
        findings=(Finding("cancellation", "[/bad] cancels\r\x1b[31m", file, 2, origins),),
        caveats=(Caveat("invented", "The inputs are invented."),),
        variants=(
            Variant("as written", 0.012, (0.002, 0.001, 0.004), (), sites, tiles),
            Variant("half", math.inf, (0.0005,), origins, sites, tiles),
        ),
    )
