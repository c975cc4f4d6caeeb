"""Sweeps and stress runs with the real engine, against NumPy."""

import csv
import io
import json
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import xarray as xr
from bokeh.models import Image

import fpviz
from fpviz.apps.cli import main
from fpviz.plots import ErrorGrowth, ErrorMap, SweepHeatmap, charts, export, to_bokeh
from fpviz.plots.captions import full_caption
from fpviz.workload import building

SHIFT = """
__kernel void f(__global const float *x, __global float *y, float offset, int reach) {
  int i = get_global_id(0);
  float v = (x[i + reach] + offset) - offset;
#if TWICE == 1
  v = v * 3.0f;
#elif TWICE == 2
#error "no such variant"
#endif
  y[i] = v;
}
"""
X = np.random.default_rng(0).uniform(1, 2, 64).astype("f4")


@pytest.fixture
def shift(write_case):
    return write_case(SHIFT, 64, x=X, y=np.zeros_like(X), offset=1.0, reach=0)


def shift_error(offset, dtype="f4"):
    big = np.float32(offset).astype(dtype)
    value = ((X.astype(dtype) + big) - big).astype("f8")
    return np.linalg.norm(value - X) / np.linalg.norm(X.astype("f8"))


def test_each_point_has_its_own_error_and_the_source_compiles_once(shift, device, monkeypatch):
    compiled, real = [], building.compile_program
    monkeypatch.setattr(building, "compile_program", lambda *a: compiled.append(a) or real(*a))
    sweep = fpviz.sweep(shift, {"offset": "1:1e6:x100"}, device=device)
    expected = [shift_error(offset) for offset in (1, 1e2, 1e4, 1e6)]
    np.testing.assert_allclose(sweep.points.relative_error.sel(output="y"), expected, rtol=1e-6)
    assert sweep.points.over_budget.values.tolist() == [e > 100 * 2.0**-24 for e in expected]
    assert (sweep.points.seconds_min > 0).all() and sweep.complete and len(compiled) == 1
    assert sweep.sites.cancelled_bits_max.sel(offset=10**4).values.tolist() == [0, 13]
    assert sweep.provenance.params == {"reach": 0}


def test_formats_have_errors_and_no_times_and_are_drawn_in_their_places(shift, tmp_path):
    over = {"offset": [4, 16, 64], "format": "native,fp16,bf16"}
    sweep = fpviz.sweep(shift, over, output=tmp_path / "s.nc")
    expected = [[shift_error(o, t) for t in ("f4", "f2", ml_dtypes.bfloat16)] for o in (4, 16, 64)]
    np.testing.assert_allclose(sweep.points.error, expected, rtol=1e-6)
    assert (sweep.points.seconds.isnull() == sweep.points.emulated).all()
    assert sweep.points.emulated.sel(offset=4).values.tolist() == [False, True, True]
    executions = sweep.sites.set_index(site="op").executions.sel(offset=4)
    assert executions.sel(site="load").values.tolist() == [0, 64, 64]
    assert executions.sel(site="sub").values.tolist() == [64, 64, 64]

    saved = fpviz.load(tmp_path / "s.nc")
    xr.testing.assert_identical(saved.points, sweep.points)
    xr.testing.assert_identical(saved.sites, sweep.sites)
    assert (saved.axes, saved.provenance) == (sweep.axes, sweep.provenance)

    def cells(chart, name):
        drawn = next(r for r in to_bokeh(chart).renderers if isinstance(r.glyph, Image))
        return drawn.data_source.data[name][0][::-1]

    row = sweep.sites.op.values.tolist().index("sub")
    by_format = sweep.sites.cancelled_bits_max[row].transpose("format", "offset")
    heatmap = SweepHeatmap(saved, "cancelled_bits_max")
    np.testing.assert_array_equal(cells(heatmap, "value")[row], by_format.values.ravel())
    assert heatmap.columns.names[1] == "offset = 16, format = native"
    order = np.argsort(cells(ErrorMap(saved), "image"), axis=None)
    np.testing.assert_array_equal(order, np.argsort(np.transpose(expected), axis=None))
    records = list(csv.DictReader(io.StringIO(export(ErrorGrowth(saved), "csv").decode())))
    assert (records[5]["offset"], records[5]["format"]) == ("16", "bf16")
    assert float(records[5]["relative_error"]) == pytest.approx(expected[1][2])
    assert "emulated, and so not timed, at 6 of 9" in full_caption(ErrorMap(saved))


def test_failed_points_keep_their_reasons_and_a_macro_changes_the_sites(shift):
    sweep = fpviz.sweep(shift, {"define:TWICE": [2, 0, 1], "reach": [0, 1]})
    assert sweep.points.status.values.tolist() == [["failed"] * 2, *[["done", "failed"]] * 2]
    assert "no such variant" in sweep.points.reason.sel(TWICE=2, reach=0).item()
    assert "kernel.cl:3" in sweep.points.reason.sel(TWICE=0, reach=1).item()
    assert sweep.sites.op.values.tolist() == ["add", "sub", "mul"]
    np.testing.assert_array_equal(sweep.sites.executions[2].sel(reach=0), [np.nan, 0, 64])
    assert not any("TWICE" in option for option in sweep.provenance.options)
    for chart in charts(sweep).values():
        assert "no numbers at 4 of 6" in full_caption(chart) and to_bokeh(chart).renderers


@pytest.mark.parametrize(
    ("over", "options", "words"),
    [
        ({"ofset": [1, 2]}, {}, "Did you mean 'offset'"),
        ({"reach": [1, 2]}, {}, "Every point failed"),
        ({"reach": [0, 1]}, {"defines": ["TWICE=2"]}, "^(?!Every)(?s:.*)no such variant"),
        ({"offset": [1]}, {"params": {"offset": 2}}, "both swept and given"),
        ({"offset": [1]}, {"samples": 3}, "no option 'samples'"),
    ],
)
def test_a_hopeless_sweep_is_refused(shift, over, options, words):
    with pytest.raises(fpviz.Error, match=words):
        fpviz.sweep(shift, over, **options)


@pytest.mark.parametrize("stop", [fpviz.Cancelled, KeyboardInterrupt])
def test_a_stopped_sweep_keeps_and_saves_its_finished_points(shift, tmp_path, stop):
    class Stopper(fpviz.Monitor):
        def progress(self, activity, fraction=None):
            if activity.startswith("Point 3"):
                assert fpviz.load(tmp_path / "s.nc").count("done") >= 1
                if stop is KeyboardInterrupt:
                    raise stop
                self.cancel()

    with pytest.warns(UserWarning, match="stopped before it finished"):
        sweep = fpviz.sweep(shift, {"offset": "1:4"}, output=tmp_path / "s.nc", monitor=Stopper())
    for kept in (sweep, fpviz.load(tmp_path / "s.nc")):
        assert kept.points.status.values.tolist() == ["done", "done", "pending", "pending"]


def test_ctrl_c_prints_what_was_finished(shift):
    command = [sys.executable, "-m", "fpviz", "sweep", shift, "--over", "offset=1:400", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if line.startswith(b"Point 3"))
        process.send_signal(signal.SIGINT)
        data = json.loads(process.communicate()[0])
    assert process.returncode == 2 and not data["complete"]
    assert data["points"][1]["at"] == {"offset": 2} and data["points"][-1]["error"] is None
    assert data["points"][1]["outputs"]["y"]["relative_error"] == pytest.approx(shift_error(2))


@pytest.mark.slow
def test_the_command_saves_draws_and_shows_again(shift, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    command = ["sweep", str(shift), "--over", "offset=1,4096", "-o", "s.nc", "--max-error"]
    assert main([*command, "1e-3"]) == 0
    table = capsys.readouterr().out
    assert f"{shift_error(4096):.2e}" in table
    assert main(["sweep", "s.nc", "--figures", "figures"]) == 0
    assert capsys.readouterr().out == table
    assert Path("figures/case-sweep-error.pdf").read_bytes().startswith(b"%PDF")
    assert main([*command, "1e-6"]) == 1
    assert main(["sweep", "s.nc", "--over", "offset=2"]) == 2
    Path("s.nc").write_bytes(b"an input")
    assert main([*command, "1"]) == 2 and Path("s.nc").read_bytes() == b"an input"


@pytest.mark.slow
def test_stress_names_where_each_way_first_breaks(write_case):
    source = """
    typedef struct { int tag; float length; } Rod;
    __kernel void f(__global const Rod *rods, __global float *y) {
      Rod rod = rods[get_global_id(0)];
      float square = rod.length * rod.length;
      y[rod.tag] = square / rod.length;
    }
    """
    rods = np.rec.fromarrays([np.arange(64, dtype="i4"), X], names=["tag", "length"])
    sweep = fpviz.stress(write_case(source, 64, rods=rods, y=np.zeros_like(X)))
    up, down, rest = sweep.verdict.splitlines()
    assert "`rods` scaled up by 1e21 (it holds at 1e18), at kernel.cl:4" in up
    assert "scaled down by 1e-21 (it holds at 1e-18), at kernel.cl:4" in down
    assert "overflows" in up and "underflows" in down and "holds at every point" in rest
    assert sweep.place_of(down) == {"file": "kernel.cl", "line": 4, "column": 29}
    assert not sweep.place_of(rest) and not ErrorGrowth(sweep).crosses
    doubted = sweep.points["verdict"].where(sweep.points.inputs != "x10", "unknown")
    chart = ErrorGrowth(replace(sweep, points=sweep.points.assign(verdict=doubted)))
    assert chart.crosses in chart.caption and len(chart.plot().values()[-1]) == 1
    tried = sweep.points.inputs.values.tolist()
    assert "x1e36" in tried and "x1e50" not in tried and sweep.count("done") == len(tried)
    for change, x in (("x1e-21", X.astype("f8") * 1e-21), ("+1e3", X.astype("f8") + 1e3)):
        x = x.astype("f4")
        error = np.linalg.norm((x * x / x).astype("f8") - x) / np.linalg.norm(x.astype("f8"))
        assert sweep.points.error.sel(inputs=change) == pytest.approx(error, rel=1e-6, abs=1e-15)


def test_stress_keeps_inputs_inside_an_emulated_format_and_stops_at_a_fault(write_case):
    source = """
    __kernel void f(__global const float *x, __global float *y) {
      y[(int)(x[get_global_id(0)] * 0.25f) + get_global_id(0)] = 1.0f;
    }
    """
    case = write_case(source, 64, x=X, y=np.zeros_like(X))
    sweep = fpviz.stress(case, format="fp16")
    status = sweep.points.status.to_series()
    assert status["x1":"x1e4"].tolist() == ["done", "failed", "skipped", "skipped", "skipped"]
    assert "x1e6" not in status and "x1e-6" not in status and "+1e5" not in status
    assert "The kernel first fails with `x` scaled up by 10: " in sweep.verdict
    with pytest.raises(fpviz.Error, match="'y' is not a floating-point input"):
        fpviz.stress(case, ["y"])
