"""A tuning holds its variants to the rule that an analysis has."""

import json
from dataclasses import replace

import numpy as np
import pytest

import fpviz
from fpviz.apps.cli import main
from tests.support.tuning import pretend_clock

VERSINE = """
__kernel void f(__global const double *x, __global double *y) {
  int i = get_global_id(0);
  double c = cos(x[i]);
  y[i] = 1.0 - c;
}"""
SMOOTH = """
__kernel void f(__global const double *x, __global double *y) {
  __local double near[64];
  int i = get_local_id(0);
  near[i] = x[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  y[get_global_id(0)] = near[i] + near[i & 32];
}"""
RACY = SMOOTH.replace("barrier(CLK_LOCAL_MEM_FENCE);", "")
WORKLOAD = """
source = "f.cl"
[buffers.x]
shape = [256]
file = "x.npy"
[buffers.y]
shape = [256]
[[launch]]
global = [256]
local = [64]
"""


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    pretend_clock(monkeypatch)


def case(folder, source):
    (folder / "f.cl").write_text(source)
    np.save(folder / "x.npy", np.geomspace(1e-3, 3, 256))
    (folder / "f.toml").write_text(WORKLOAD)
    return folder / "f.toml"


def test_a_variant_with_wrong_small_elements_is_not_chosen(tmp_path):
    tuned = fpviz.tune(target := case(tmp_path, VERSINE), 1e-6)
    assert tuned.ideal.error < 1e-6 < tuned.ideal.least_budget
    assert tuned.verdict == "within" and tuned.best is not tuned.ideal
    by_norm = fpviz.tune(target, 1e-6, norm_only=True)
    assert by_norm.ideal.least_budget == by_norm.ideal.worst_error and by_norm.best.patch
    (tmp_path / "f.cl").write_text(tuned.ideal.source)
    for factor, expected in ((1.1, "within"), (0.9, "over")):
        budget = factor * tuned.ideal.least_budget
        assert fpviz.analyze(target, max_error=budget, samples=0).verdict == expected


def test_a_kernel_with_a_race_is_not_tuned(tmp_path, capsys):
    assert main(["tune", str(case(tmp_path, RACY)), "--max-error", "1e-6", "--json"]) == 3
    record = json.loads(capsys.readouterr().out)
    assert record["verdict"] == "unknown" and record["over_budget"] and not record["best"]["patch"]
    assert "race on line 7" in record["summary"]


def test_a_rewrite_with_a_race_is_refused_though_its_values_pass(tmp_path):
    (rewrite := tmp_path / "quick.cl").write_text(RACY)
    with pytest.raises(fpviz.Error, match="Line 7 reads `near` while another work-item writes"):
        fpviz.tune(case(tmp_path, SMOOTH), 1e-6, rewrites=[rewrite])


def test_a_tuning_from_before_the_verdict_goes_by_its_errors(tmp_path):
    tuned = fpviz.tune(case(tmp_path, VERSINE), 1e-6)
    earlier = replace(tuned, points=tuple(replace(p, least_budgets=()) for p in tuned.points))
    assert earlier.best.patch and earlier.caveats[0].kind == "norm alone"
    assert "norm alone" not in [caveat.kind for caveat in tuned.caveats]
    tuned.save(tmp_path / "t.nc")
    assert fpviz.load(tmp_path / "t.nc").summary() == tuned.summary()
