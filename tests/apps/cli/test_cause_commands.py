"""The commands and options for causes, formats and compilers, with the real engine."""

import json
import re

import numpy as np
import pytest

import fpviz
from fpviz.apps.cli import main
from fpviz.apps.cli.listings import ROUNDINGS
from fpviz.compiler.ir.formats import FORMATS, Mode, parse_rounding
from fpviz.plots import Heatmap, Ranges, StepGrowth, charts, to_bokeh
from fpviz.reports.of_result import describe, record
from fpviz.results.json_text import to_json

SHIFT = """
__kernel void f(__global const float *x, __global float *y) {
  float sum = x[get_global_id(0)] + 1.0e5f;
  y[get_global_id(0)] += sum - 1.0e5f;
}
"""
X = np.random.default_rng(0).uniform(1, 2, 64).astype("f4")


def report(result):
    return str(describe(result))


@pytest.fixture
def case(write_case):
    return str(write_case(SHIFT, 64, header="steps = 3", x=X, y=np.zeros_like(X)))


def test_the_report_leads_with_the_cause_and_the_plots_agree(case, tmp_path, capsys):
    assert main(["analyze", case, "--samples", "0", "--ranges", "-o", str(tmp_path / "r.nc")]) == 0
    text, result = capsys.readouterr().out, fpviz.load(tmp_path / "r.nc")
    top = result.findings[0]
    assert text.index(top.message) < text.index(str(top.case)) < text.index("__kernel")
    assert re.search(r"^kernel.cl:2 +float sum = .* 100%\n(.*\n)?left over +0%$", text, re.M)
    assert re.search(r"^Site +Magnitudes +fp16 .*\n.*:2:\d+ add +1.0e\+05 to \S+ +> ", text, re.M)

    data = json.loads(to_json(record(result, None)))
    assert data["blame"]["y"]["share"] == pytest.approx([1, 0, 0], abs=1e-3)
    assert data["findings"][0]["case"]["value"] == top.case.value
    assert data["steps"]["executions"] == [[64] * 3] * 3
    output = result.outputs["y"].assign_attrs(variation=0.25, driver_error=0.5)
    text = report(type(result)(**{**vars(result), "outputs": {"y": output}}))
    assert "varies by 2.50e-01" in text and re.search(r"Driver's error.*\ny .* 5.00e-01", text)

    drawn = {name: to_bokeh(chart) for name, chart in charts(result).items() if name != "listing"}
    assert {
        "heatmap-error_bits_max",
        "heatmap-blame",
        "steps-heatmap",
        "steps-growth",
        "ranges",
    } <= set(drawn)
    assert Heatmap(result, "blame").table().blame.tolist() == data["blame"]["y"]["share"]
    assert StepGrowth(result).table().step.tolist() == [0, 1, 2] * 3
    ranges = Ranges(result).table()
    assert ranges.fp16.tolist() == ["over", "fits", "fits"]
    assert ranges.magnitude_max[2] == pytest.approx(X.max(), rel=1e-5)


def test_formats_and_rounding_reach_the_engine(case, capsys):
    options = ["--format", "bf16", "--format", "y=fp16", "--rounding", "upward", "--no-blame"]
    assert main(["analyze", case, *options, "--samples", "0", "--max-error", "1e9", "--json"]) == 0
    data = json.loads(capsys.readouterr().out)
    origin = data["provenance"]
    assert (origin["format"], origin["rounding"]) == (["bf16", "y=fp16"], "up")
    assert origin["max_error"] == 1e9 and data["blame"] is None
    assert {site["op"]: site["format"] for site in data["sites"]}["store"] == "fp16"
    assert main(["analyze", case, "--format", "bf16", "--float-float"]) == 2
    assert "without double precision" in capsys.readouterr().err


def test_bits_needed_is_the_least_that_keeps_the_budget(write_case, capsys):
    source = "kernel void f(global const float *x, global float *y) {\n"
    source += "  y[get_global_id(0)] = x[get_global_id(0)];\n}"
    case = write_case(source, 64, x=X, y=np.zeros_like(X))

    def error(bits):
        return np.linalg.norm(np.rint(X * 2.0 ** (bits - 1)) / 2.0 ** (bits - 1) - X)

    least = next(bits for bits in range(1, 25) if error(bits) <= 1e-3 * np.linalg.norm(X))
    assert fpviz.bits_needed(case, 1e-3).bits.values.tolist() == [least]
    assert main(["bits", str(case), "--max-error", "1e-3"]) == 0
    assert re.search(rf"^kernel.cl:2 +{least} +24 +y\[", capsys.readouterr().out, re.M)


def test_compare_names_the_line_and_is_shown_again(tmp_path, capsys):
    saved = str(tmp_path / "c.nc")
    command = ["compare", "variance", "--set", "rows=64", "--only", "contraction-on"]
    assert main([*command, "-o", saved]) == 0
    text, parting = capsys.readouterr().out, fpviz.load(saved)["contraction-on"].parting
    assert re.search(rf"^contraction-on .* variance.cl:{parting.line}:", text, re.M)
    assert main(["compare", saved]) == 0 and capsys.readouterr().out == text
    assert main(["sweep", saved]) == 2 and "holds a comparison" in capsys.readouterr().err


def test_every_format_and_rounding_is_listed_under_names_that_work(capsys):
    assert main(["formats"]) == 0
    assert set(FORMATS) <= set(capsys.readouterr().out.split())
    modes = [
        {
            parse_rounding(name).mode
            for name in f"{first.split('[')[0]}, {others}".split(", ")
            if name
        }
        for first, others, _ in ROUNDINGS
    ]
    assert sorted(modes, key=min) == [{mode} for mode in Mode]
