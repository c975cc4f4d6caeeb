"""A new metric is an entry in the table and its device code, and no name reads as a false zero."""

from typing import get_args

import numpy as np
import pytest

import fpviz
from fpviz import workload
from fpviz.analysis import Settings
from fpviz.analysis.local import prepared
from fpviz.analysis.running.site_metrics import Totals
from fpviz.compiler.passes.shadows.measures import MEASURES, Measures
from fpviz.monitor import Monitor
from fpviz.results.metrics import METRICS, MetricName, count
from tests.support.engine import shadowed, sites_at

SCALING = """
__kernel void f(__global const float *a, __global float *y) {{
  size_t i = get_global_id(0);
  float x = a[i];
  for (int turn = 0; turn < 3; turn++) x *= -0.5f;  // scale
  y[i] = x {padding};
}}"""
# Each takes another way through the code: the quick measures, the thorough ones, and subroutines.
KERNELS = {"quick": (1, ""), "thorough": (np.inf, ""), "large": (1, "+ x " * 101)}


@pytest.fixture
def negative_results(monkeypatch):
    """Adds a metric: how many of a site's results are below zero."""
    usual = Measures.of

    def of(self, execution):
        yield from usual(self, execution)
        if (value := execution.instruction.value).type.is_float:
            yield "negative", self.double(value).test("olt", 0)

    monkeypatch.setattr(Measures, "of", of)
    monkeypatch.setitem(METRICS, "negative", count("Negative", "Results below zero.", "negative"))
    MEASURES.add("negative")
    yield
    MEASURES.remove("negative")


@pytest.mark.usefixtures("negative_results")
@pytest.mark.parametrize("kind", KERNELS)
def test_a_new_metric_reaches_every_dataset_and_the_file(write_case, rng, tmp_path, kind):
    a = rng.normal(size=64).astype("f4")
    a[0], padding = KERNELS[kind]
    case = write_case(SCALING.format(padding=padding), 64, 4, a=a, y=np.zeros(64, "f4"))
    shadowed(case, None).save(tmp_path / "result.zip")
    result = fpviz.load(tmp_path / "result.zip")
    expected = (a[:, None] * (-0.5) ** np.arange(1, 4) < 0).sum(axis=1)
    site = sites_at(result, case, "// scale").squeeze()
    assert site.negative == expected.sum()
    by_tile = expected.reshape(-1, site.tile_size.item()).sum(axis=1)
    np.testing.assert_array_equal(result.tiles.negative.sel(site=site.site), by_tile)
    assert result.steps.negative.sel(site=site.site).values.tolist() == [expected.sum()]


def test_the_table_has_every_name():
    assert tuple(METRICS) == get_args(MetricName)


def test_the_device_gives_every_measure_and_no_other_can_be_read(write_case):
    source = """__kernel void f(__global float *y) {
      float lost = (y[0] + y[1]) - y[0];
      y[2] = lost == 0 ? lost / lost : 1; }"""
    case = write_case(source, 1, y=np.array([1, 1e-10, 0], "f4"))
    with prepared(workload.load(case), Settings(samples=0), Monitor()) as runs:
        totals = Totals.of(runs.plan, runs.must("shadow", ""))
    assert {measure for measure in MEASURES if totals.per_site(measure).any()} == MEASURES
    with pytest.raises(KeyError, match="absorbd"):
        totals.per_site("absorbd")
