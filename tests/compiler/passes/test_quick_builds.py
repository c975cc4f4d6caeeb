"""The quick builds say what the thorough ones say, or else that they cannot; in any batches."""

from dataclasses import replace

import numpy as np
import pytest

import fpviz
from fpviz import workload
from fpviz.analysis import Settings
from fpviz.analysis.local import prepared
from fpviz.analysis.running.site_metrics import Totals
from fpviz.monitor import Monitor
from fpviz.runtime.job import THOROUGH
from fpviz.runtime.session import open_session
from tests.support.engine import DTYPES

MIXED = """
__kernel void f(__global const float *a, __global const float *b, __global float *y) {
  size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
  float sum = a[i], inverse = 1.0f / (fabs(b[i]) + 0.5f);
  for (int turn = 0; turn < i % 4; turn++) sum += a[i] * b[i] - sum * 0.75f;
  y[i] = fma(inverse, fabs(b[i]) + 0.5f, -1.0f) + (sum - a[i]) + (a[i] + b[i]);
}"""
EXACT = ("executions", "absorbed", "cancelled_bits_max", "nonfinite_born", "flips")
ROUNDED = ("error_bits_max", "error_bits_mean", "local_bits_max")


def spread(rng, count):
    """Zeros, short significands that tie and cancel, and sizes far enough apart to be absorbed."""
    numbers = rng.normal(size=count) * 2.0 ** rng.integers(-14, 14, count)
    short = rng.integers(-4, 5, count) * 2.0 ** rng.integers(-12, 12, count)
    return np.where(rng.random(count) < 0.5, numbers, short).astype("f4")


def both_ways(runs, name):
    """Without `Runs`, which would hide an unusual run behind the thorough one."""
    task = runs.tasks[name]
    names = task["build"], THOROUGH + task["build"]
    return [runs.runner.run(task, runs.builds[build], 10**6) for build in names]


def assert_same_statistics(plan, one, other):
    ours, theirs = Totals.of(plan, one), Totals.of(plan, other)
    for name in EXACT:
        np.testing.assert_array_equal(ours.tiles()[name], theirs.tiles()[name], name)
    for name in ROUNDED:
        np.testing.assert_allclose(ours.tiles()[name], theirs.tiles()[name], 0, 3e-6, err_msg=name)
    for name in ("magnitude_min", "magnitude_max"):
        np.testing.assert_array_equal(ours.sites()[name], theirs.sites()[name], name)
    np.testing.assert_array_equal(one.arrays["shadow/y"], other.arrays["shadow/y"])


@pytest.mark.one_device
def test_ordinary_numbers_give_the_same_statistics_and_samples(write_case, rng, device):
    count = 140 * 330
    a, b = spread(rng, count), spread(rng, count)
    case = write_case(MIXED, [140, 330], [4, 2], a=a, b=b, y=np.zeros(count, "f4"))
    with prepared(workload.load(case), Settings(device, samples=1), Monitor()) as runs:
        quick, thorough = both_ways(runs, "shadow")
        samples = both_ways(runs, "sample 0")
    assert quick.ended_well and samples[0].ended_well
    assert_same_statistics(runs.plan, quick, thorough)
    np.testing.assert_array_equal(*(sample.arrays["value/y"] for sample in samples))
    # Each tile counts its own work-items, though a real group ran several.
    tiles = Totals.of(runs.plan, quick).tiles().executions.values
    size = runs.plan.job["tile_sizes"]["f"]
    assert runs.runner.device.repeats(count // 8, 8, size) > 1
    assert tiles[-1].tolist() == np.bincount(np.arange(count) // size).tolist()


@pytest.mark.parametrize("odd", [np.nan, np.inf, 3e38, 1e-37, 1e-44])
def test_one_odd_number_makes_the_run_unusual(write_case, rng, odd):
    a, b = spread(rng, 64), spread(rng, 64)
    a[37] = b[37] = odd
    case = write_case(MIXED, [64, 1], [4, 1], a=a, b=b, y=np.zeros(64, "f4"))
    with prepared(workload.load(case), Settings(samples=1), Monitor()) as runs:
        quick, thorough = both_ways(runs, "shadow")
        assert quick.unusual and not quick.ended_well
        assert_same_statistics(runs.plan, runs.must("shadow", ""), thorough)
        sample = runs.must("sample 0", "").arrays["value/y"].view("f4")
        expected = both_ways(runs, "sample 0")[1].arrays["value/y"].view("f4")
        np.testing.assert_array_equal(sample, expected)


def test_the_batches_of_a_gpu_change_nothing(write_case, rng):
    """A CPU is told that it is a GPU with one compute unit, whose batches start small."""
    count = 140 * 330
    a, b = spread(rng, count), spread(rng, count)
    loaded = workload.load(write_case(MIXED, [140, 330], [4, 2], a=a, b=b, y=0 * a))
    with prepared(loaded, Settings(samples=1), Monitor()) as runs:
        device = replace(runs.runner.device, kind="gpu", compute_units=1)
        inputs = {name: b.contents().view("u1") for name, b in loaded.buffers.items()}
        session = open_session(
            device, runs.plan.job, inputs, timeout=60, threads=None, monitor=Monitor()
        )
        names = "shadow", "sample 0"
        here = [runs.must(name, "") for name in names]
        tasks = (runs.tasks[name] for name in names)
        there = [session.run(task, runs.builds[task["build"]], 10**6) for task in tasks]
        session.close()
    assert_same_statistics(runs.plan, here[0], there[0])
    np.testing.assert_array_equal(here[1].arrays["value/y"], there[1].arrays["value/y"])


@pytest.mark.parametrize("type", ["float", "double"])
def test_measuring_a_mad_does_not_change_whether_it_is_fused(write_case, rng, device, type):
    source = f"""__kernel void f(__global const {type} *a, __global {type} *y) {{
      size_t i = get_global_id(0);
      y[i] = mad(a[i], y[i], a[i]); }}"""
    a, y = rng.normal(size=(2, 64)).astype(DTYPES[type])
    assert fpviz.analyze(write_case(source, 64, a=a, y=y), device, samples=0, blame=False).faithful
