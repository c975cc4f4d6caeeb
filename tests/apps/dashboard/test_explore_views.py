"""The numbers behind the page's views: bits, rows, maps of outputs, baselines and sliders."""

import itertools
import math
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import fpviz
from fpviz import workload
from fpviz.analysis import Settings
from fpviz.analysis.revisiting import with_inspection
from fpviz.apps.dashboard.source.definitions import call_chain, definitions
from fpviz.apps.dashboard.source.sliders import stops
from fpviz.apps.dashboard.state.viewing import Viewing
from fpviz.apps.dashboard.views.baseline_text import change
from fpviz.apps.dashboard.widgets.theme import Lighting
from fpviz.compiler.ir.encoding import encoded, holds
from fpviz.compiler.ir.formats import FORMATS
from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.plots import Arrangement, BaselineChange, ElementSamples, Heatmap, OutputMap, to_bokeh
from fpviz.results.matching import bits_by_line, matched_sites
from tests.support.made_up_results import made_up_result

DTYPES = {
    "fp32": np.float32,
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e5m2": ml_dtypes.float8_e5m2,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "fp64": np.float64,
}


@pytest.mark.parametrize("name", DTYPES)
@given(fraction=st.floats(-1, 1, width=32), exponent=st.integers(-8, 40))
def test_bits_are_those_of_ml_dtypes(name, fraction, exponent):
    format = FORMATS[name]
    for size in (format.largest / 2.0 ** max(exponent, 0), format.smallest * 2.0**exponent):
        number = fraction * min(size, format.largest)
        number = number if "fp" in name else float(np.float32(number))  # Or they round twice.
        stored = np.array(number, DTYPES[name])
        assert int("".join(encoded(number, format)), 2) == stored.view(f"u{stored.itemsize}")
        assert holds(number, format) == (float(stored) == number)


def test_what_is_beyond_a_format_has_its_own_code_or_none():
    assert encoded(-1e5, FORMATS["fp16"]) == ("1", "11111", "0" * 10)
    assert encoded(math.nan, FORMATS["e4m3"]) == ("0", "1111", "111")
    assert encoded(500, FORMATS["e4m3"]) is encoded(math.nan, FORMATS["e2m1"]) is None


@pytest.fixture(scope="module")
def large():
    """Four sites on a line, and a hundred in a function."""
    result = made_up_result(2000, 8, hot=[(613, 2), (1999, 1), (1999, 5)])
    result.sites["line"][:] = np.arange(2000) // 4 + 1
    result.sites["calls"] = "site", [f"f{site // 100} called at k.cl:1:1" for site in range(2000)]
    return result


@pytest.mark.parametrize(
    ("by", "ranked"), [*itertools.product(["site", "line", "function"], [0, 1])]
)
def test_no_arrangement_loses_a_hot_cell(large, by, ranked):
    heatmap = Heatmap(large, arrangement=Arrangement(by, ranked))
    cells = heatmap.plot().data[..., 0]
    assert (cells == 20).sum() == 3
    for site, tile in ((613, 2), (1999, 5)):
        assert heatmap.site_at(tile + 0.5, -heatmap.row_of(site) - 0.5) == site
    assert not ranked or (heatmap.row_of(1999), heatmap.row_of(613)) == (0, 1)


@pytest.mark.parametrize(
    ("matching", "count"), [(">19.5", 2), ("F19 > 1", 1), ("f3 A + B", 100), ("exp", 0)]
)
def test_a_filter_reads_places_text_and_the_metric(large, matching, count):
    heatmap = Heatmap(large, arrangement=Arrangement(matching=matching))
    assert heatmap.count == count and bool(heatmap.absence) == (not count)


def test_a_lines_blame_is_the_sum_of_its_sites():
    shares = [[0.5, -0.3, 0.4, 0.4]]
    result = made_up_result(
        4, blame=xr.Dataset({"share": (("output", "site"), shares)}, {"output": ["y"]})
    )
    result.sites["line"][:] = [1, 1, 2, 2]
    heatmap = Heatmap(result, "blame", arrangement=Arrangement("line", ranked=True))
    assert heatmap.plot().data[:, 0, 1] == pytest.approx([0.8, 0.2])


def test_stepping_goes_by_rank_and_turns_the_page(large):
    viewing = Viewing(lambda work: work(), trusted=True)
    viewing.result = large
    viewing.arrange(ranked=True)
    visited = []
    for by in (1, 1, 1, -1, -1, -1):
        viewing.step(by)
        visited.append(viewing.selected)
        assert viewing.heatmap.row_of(viewing.selected) is not None
    assert visited == [613, 1999, 0, 1999, 613, 1998]


def with_output(value, error, **others):
    dims = [f"axis{n}" for n in range(value.ndim)]
    output = xr.Dataset({"value": (dims, value), "error": (dims, error), **others})
    return replace(made_up_result(), outputs={"y": output.assign_attrs(precision=24)})


@pytest.mark.parametrize("shape", [(2,), (65,), (100_003,), (1001, 3), (3, 1001), (7, 1, 50, 301)])
def test_a_map_loses_neither_the_worst_element_nor_a_nan(shape, rng):
    value, error = np.ones(shape, "f4"), np.zeros(shape)
    worst, spoilt = int(rng.integers(value.size // 2)), value.size - 1
    error.flat[worst] = 1 - 1 / (1 + 2.0**-4)
    assert OutputMap(with_output(value, error), "y").worst == worst
    value.flat[spoilt] = np.nan
    chart = OutputMap(with_output(value, error), "y")
    for element in (worst, spoilt):
        assert chart.element_at(*chart.centre_of(element)) == element
    cells = chart.plot().data[..., 0]
    assert np.nanmax(cells) == pytest.approx(20) and np.isnan(cells).sum() == 1
    assert {worst, spoilt} <= set(chart.table()["element"])


def test_samples_stand_beside_a_reference_that_no_double_holds():
    samples = ("sample", "axis0"), [[1.0], [1 + 2.0**-52], [math.inf]]
    result = with_output(np.ones(1), np.array([2.0**-60]), samples=samples)
    chart = ElementSamples(result, "y", 0)
    assert chart.table()["error"].tolist() == [0, 2.0**-60, 2.0**-60, 2.0**-52 + 2.0**-60, math.inf]
    assert "not drawn: 1" in chart.caption and to_bokeh(chart).renderers


def test_a_baseline_follows_lines_through_an_edit_and_compares_across_formats():
    def version(lines, **columns):
        result = made_up_result(len(lines))
        about = replace(result.provenance, sources={"kernel.cl": "\n".join(lines)})
        sites = result.sites.assign({name: ("site", each) for name, each in columns.items()})
        return replace(result, provenance=about, sites=sites)

    before = version(["a = b + c;", "total = total + x;", "gone();"], error_bits_mean=[1, 20, 3.0])
    after = version(["int n;", "a = b + c;", "total = total + (x);"], type=["half"] * 3)
    assert matched_sites(before, after) == {1: 0, 2: 1}
    lines = bits_by_line(before, after).fillna(-1)
    assert lines[["baseline_bits", "bits"]].values.tolist() == [
        [-1, 11],
        [23, 11],
        [4, 11],
        [21, -1],
    ]
    chart = BaselineChange(after, before)
    assert (chart.site_at(0, -2), chart.site_at(0, -3)) == (2, None)


@pytest.mark.parametrize(
    ("before", "now", "words"),
    [
        (1e-2, 8.1e-8, "120,000× smaller"),
        (1e-7, 2.5e-7, "2.5× larger"),
        (1e-7, 1.01e-7, "about the same"),
        (math.inf, 1, "now finite"),
        (1e-7, 0, "now exact"),
        (0, 1e-7, "larger"),
    ],
)
def test_a_change_of_error_in_words(before, now, words):
    assert change(before, now)[0] == words


def test_every_stop_of_a_samples_slider_is_within_its_bounds():
    for sample in workload.all_samples().values():
        for bounds in sample.bounds.values():
            values = stops(bounds.default, bounds)
            assert bounds.default in values and 1 < len(values) <= 102
            for value in values:
                bounds.check(value)
    assert stops(96, None) == [3, 6, 12, 24, 48, 96, 192, 384, 768]


def test_definitions_and_calls_are_found_outside_comments():
    sources = {
        "k.cl": "// float f(float) {\nvoid k(int n) {\n  if (n) { f(n); }\n}",
        "m.h": "/* #define A\n*/ #ifdef B\n# define A 1\n#endif\nfloat f(float (*g)[2])\n{}",
    }
    found = {name: [vars(s) for s in spots] for name, spots in definitions(sources).items()}
    assert {name: [(s["file"], s["line"]) for s in spots] for name, spots in found.items()} == {
        "k": [("k.cl", 2)],
        "f": [("m.h", 5)],
        "A": [("m.h", 3)],
    }
    chain = call_chain("g called at C:/a b.h:3:9, in f called at k.cl:12:1")
    assert [(name, at.file, at.line) for name, at in chain] == [
        ("g", "C:/a b.h", 3),
        ("f", "k.cl", 12),
    ]


def test_a_plot_turns_dark_and_back():
    plot = to_bokeh(Heatmap(made_up_result()))
    mapper = plot.right[0].color_mapper
    lighting, palette = Lighting(plot), list(mapper.palette)
    lighting.set(True)
    assert mapper.palette == palette[::-1] and plot.background_fill_color == "#181c23"
    lighting.set(False)
    assert list(mapper.palette) == palette and plot.background_fill_color == "#ffffff"


def test_a_further_site_is_inspected_only_on_the_same_data(write_case):
    source = "__kernel void f(__global float *y) { y[get_global_id(0)] /= 3.0f; }"
    case = write_case(source, 2, y=np.array([3, 1], "f4"))
    result, settings = fpviz.analyze(case, samples=0, blame=False), Settings(samples=0)
    [found] = with_inspection(workload.load(case), settings, Monitor(), result, 0).inspections
    assert (found.case.work_item, found.case.reference) == ((1,), 1 / 3)
    np.save(case.with_name("y.npy"), np.ones(2, "f4"))
    with pytest.raises(Error, match="changed on disk"):
        with_inspection(workload.load(case), settings, Monitor(), result, 0)
