"""How long a person waits, in seconds."""

import secrets
import statistics
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from fpviz import workload
from fpviz.analysis import Settings, stages
from fpviz.analysis.planning.builds import Builds
from fpviz.plots import Heatmap, to_bokeh


def _to_heatmap(sample: workload.Sample, settings: Settings, **options) -> tuple[float, str]:
    """From loading to a figure that is ready for the browser. Also gives the code that ran."""
    start = time.perf_counter()
    loaded = workload.load(sample.workload, **options)
    with closing(stages(loaded, settings)) as results:
        to_bokeh(Heatmap(next(results)))
        seconds = time.perf_counter() - start
    return seconds, Builds(loaded, settings)["shadow"]["source"]


def edit(sample: workload.Sample, settings: Settings) -> float:
    """The edit adds zero to an index, in a way that no cache has seen."""
    _, before = _to_heatmap(sample, settings)
    is_cuda = sample.source.suffix == ".cu"
    item, size = (
        ("threadIdx.x", "blockDim.x") if is_cuda else ("get_global_id(0)", "get_global_size(0)")
    )
    index = f"({item} + {size} / {2**30 + secrets.randbits(30)})"
    text = sample.source.read_text().replace(item, index)
    seconds, after = _to_heatmap(sample, settings, edits={sample.source: text})
    assert after != before
    return seconds


def slider(sample: workload.Sample, settings: Settings) -> float:
    """The slowest of the sample's sliders, each moved one step."""
    _, before = _to_heatmap(sample, settings)
    waits = []
    for name, bounds in sample.bounds.items():
        step = bounds.step if bounds.default + bounds.step <= bounds.high else -bounds.step
        seconds, after = _to_heatmap(sample, settings, params={name: bounds.default + step})
        if after != before:
            print(f"{sample.name}: moving {name} needs a rebuild.", file=sys.stderr)
        waits.append(seconds)
    return max(waits)


def command(repeats: int, *arguments: str) -> float:
    """The median, after a first run that fills the caches."""
    waits = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        program = Path(sys.executable).with_name("fpviz")
        subprocess.run([program, *arguments], check=True, capture_output=True)
        waits.append(time.perf_counter() - start)
    return statistics.median(waits[1:])
