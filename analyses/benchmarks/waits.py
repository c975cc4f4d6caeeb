"""How long a person waits, in seconds."""

import argparse
import secrets
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.conditions import nothing_built
from benchmarks.tables import table
from playwright.sync_api import Page, expect
from screenshot import button, dashboard, wait_for_the_end

from fpviz import workload
from fpviz.analysis import Settings, stages
from fpviz.analysis.planning.builds import Builds
from fpviz.plots import Heatmap, to_bokeh

# Four small ones, one in CUDA, and one of 75 sites in double.
SAMPLES = ["variance", "quadratic", "nbody", "heat", "warp_softmax", "hourglass"]
TARGETS = {"Python: edit": "≤ 2.5", "Python: slider": "≤ 0.5"}
# It watches from inside the page, as polling from outside is coarse.
HEATMAP_SHOWN = """() => new Promise(resolve => {
  const look = () => {
    const view = Bokeh.index.query_one(view => view.model.name == "heatmap")
    const fresh = view?.has_finished() && view.el.checkVisibility()
      && !view.parent.el.classList.contains("stale")
    fresh ? resolve() : setTimeout(look, 20)
  }
  look()
})"""


def _moved(bounds) -> float:
    """A slider's value, one step from where it starts."""
    raised = bounds.default + bounds.step
    return raised if raised <= bounds.high else bounds.default - bounds.step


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
        seconds, after = _to_heatmap(sample, settings, params={name: _moved(bounds)})
        if after != before:
            print(f"{sample.name}: moving {name} needs a rebuild.", file=sys.stderr)
        waits.append(seconds)
    return max(waits)


def command(repeats: int, *arguments: str) -> float:
    """The median, after a first run that fills the caches."""
    waits = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "fpviz", *arguments], check=True, capture_output=True)
        waits.append(time.perf_counter() - start)
    return statistics.median(waits[1:])


def in_the_browser(page: Page, sample: workload.Sample) -> dict[str, float]:
    """Picking a sample runs it for the first time. After that, a parameter changes before Run."""
    start = time.perf_counter()
    page.locator(".kernel select").select_option(label=sample.title)
    expect(button(page, sample.source.name)).to_be_visible()
    page.evaluate(HEATMAP_SHOWN)
    waits = {"Dashboard: first heatmap": time.perf_counter() - start}
    wait_for_the_end(page)
    waits["Dashboard: whole analysis"] = time.perf_counter() - start

    name, bounds = next(iter(sample.bounds.items()))
    field = page.get_by_label(name, exact=True)
    field.fill(str(_moved(bounds)))
    field.blur()
    expect(page.get_by_text("Stale")).to_be_visible()
    start = time.perf_counter()
    button(page, "Run").click()
    page.evaluate(HEATMAP_SHOWN)
    waits["Dashboard: changed parameter"] = time.perf_counter() - start
    wait_for_the_end(page)
    return waits


def section(options: argparse.Namespace) -> Iterator[str]:
    samples = {name: workload.samples()[name] for name in options.samples}
    settings, device = Settings(options.device), ("--device", options.device)
    waits = {
        name: {
            "Python: edit": edit(sample, settings),
            "Python: slider": slider(sample, settings),
        }
        for name, sample in samples.items()
    }
    with TemporaryDirectory() as folder, nothing_built():
        # It starts on a kernel that is no sample, so that each sample's first run is timed.
        kernel = Path(folder, "double.cl")
        kernel.write_text("kernel void f(global float *y) { y[get_global_id(0)] *= 2; }")
        with dashboard(kernel, *device) as page:
            for name, sample in samples.items():
                waits[name] |= in_the_browser(page, sample)
    yield table(
        {"Seconds": way, "Target": TARGETS.get(way, "")}
        | {name: f"{found[way]:.2f}" for name, found in waits.items()}
        for way in waits[options.samples[0]]
    )
    yield f"`fpviz --help` takes {command(5, '--help'):.2f} s, against a target of 0.3 s."
