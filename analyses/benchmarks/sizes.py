"""What an operation costs as kernels grow."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.conditions import nothing_built
from benchmarks.tables import table

from fpviz import workload
from fpviz.analysis import Settings
from fpviz.analysis.local import prepared
from fpviz.analysis.measures.blame import with_blame
from fpviz.analysis.measures.shadow_run import shadow_run
from fpviz.monitor import Monitor

SITES = (24, 96, 720, 2000)
LONG, SHORT = 2**21, 2**12  # Work-items. With the first, every build is made for speed.
_TURN = "x += 0.01f * y; y -= 0.01f * x; product = x * y; sum += product;\n"
_WORKLOAD = """source = "turns.cl"
[buffers]
start = {{ shape = [{items}], fill = "uniform(0, 1)" }}
sums = {{ shape = [{items}] }}
[[launch]]
global = [{items}]
local = [64]
"""


def _written(folder: Path, sites: int, items: int) -> workload.Workload:
    (folder / "turns.cl").write_text(
        "__kernel void turns(__global const float *start, __global float *sums) {\n"
        "float x = start[get_global_id(0)], y = 1.0f, product, sum = 0.0f;\n"
        f"{_TURN * (sites // 4)}sums[get_global_id(0)] = sum; }}"
    )
    (folder / "turns.toml").write_text(_WORKLOAD.format(items=items))
    return workload.load(folder / "turns.toml")


def measure(folder: Path, sites: int, settings: Settings) -> dict[str, float]:
    found = {}
    with prepared(_written(folder, sites, LONG), settings, Monitor()) as runs:
        runs.check()
        for title, name in (("Shadow", "shadow"), ("Sample", "sample 0")):
            task, start = runs.tasks[name] | {"fetch": False}, time.perf_counter()
            seconds = [runs.attempt(task, "").seconds for _ in range(3)]
            found[f"{title}: ns for an operation"] = 1e9 * min(seconds) / (LONG * sites)
            building = time.perf_counter() - start - sum(seconds)
            found[f"{title}: ms to build a site"] = 1e3 * building / sites
    with prepared(_written(folder, sites, SHORT), settings, Monitor()) as runs:
        start = time.perf_counter()
        runs.check()
        measured = shadow_run(runs)
        found["Short job: s to its heat"] = (middle := time.perf_counter()) - start
        with_blame(runs, measured.result, measured.baseline)
        found["Short job: s to blame it"] = time.perf_counter() - middle
    return found


def section(options: argparse.Namespace) -> Iterator[str]:
    with TemporaryDirectory() as folder, nothing_built():
        measure(Path(folder), 4, Settings(options.device))  # The drivers load.
        found = {sites: measure(Path(folder), sites, Settings(options.device)) for sites in SITES}
    yield table(
        {"Sites": row}
        | {f"{sites:,}": f"{found[sites][row]:.2g}" for sites in SITES}
        | {"720 ÷ 24": f"{found[720][row] / found[24][row]:.1f}"}
        for row in found[24]
    )
