"""The plots, from results with chosen numbers."""

import csv
import io
import math
from itertools import combinations

import numpy as np
import pytest
from bokeh.models import Image, PlainText
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from fpviz.errors import Error
from fpviz.plots import Heatmap, Tradeoff, export, to_bokeh
from fpviz.plots.captions import full_caption
from fpviz.plots.marks import source_marks
from fpviz.plots.scale import NOT_MEASURED, Scale
from fpviz.plots.site_grid import MAX_ROWS
from fpviz.results import wording
from fpviz.results.saved import Caveat
from tests.support.made_up_results import made_up_result

ERRORS = {"as written": 1e-3, "double": 0.0, "float": 1e-3, "half": math.inf}


def drawn(heatmap):
    """The cells as the browser gets them, top row first, and the colour mapper."""
    [renderer] = [r for r in to_bokeh(heatmap).renderers if isinstance(r.glyph, Image)]
    return renderer.data_source.data["image"][0][::-1], renderer.glyph.color_mapper


def records(chart):
    return list(csv.DictReader(io.StringIO(export(chart, "csv").decode(), newline="")))


def test_the_scale_in_bits_follows_the_format_and_not_the_data():
    result = made_up_result(errors=ERRORS)
    tops = [drawn(Heatmap(result, variant=variant))[1].high for variant in result.variants]
    assert tops == [24, 53, 24, 11]
    cells, mapper = drawn(Heatmap(made_up_result(hot=[(1, 2)])))
    assert (mapper.low, mapper.high, cells[1, 2], cells.sum()) == (0, 24, 20, 20)


@pytest.mark.parametrize("metric", ["error_bits_max", "executions"])
def test_scales_darken_steadily_so_that_hue_is_not_needed(metric):
    palette = Scale.of(made_up_result().sites, metric).palette[::8]
    luminance = np.array([to_rgb(colour) for colour in palette]) ** 2.2 @ [0.2126, 0.7152, 0.0722]
    assert (np.diff(luminance) < 0).all()


def test_counts_have_their_own_scale_on_which_one_stands_out_from_none():
    sites = made_up_result().sites
    scale = Scale.of(sites, "executions")
    assert "count" in scale.label and scale.palette != Scale.of(sites, "error_bits_max").palette
    marks = {label: position for position, label in scale.ticks}
    assert list(scale.position([0, 1, 1000])) == [marks["0"], marks["1"], marks["10³"]]
    assert scale.position(1) >= scale.top / 6


@pytest.mark.parametrize("metric", ["error_bits_max", "flips"])
def test_did_not_run_is_not_zero(metric):
    cells, _ = drawn(Heatmap(made_up_result(idle=[1]), metric))
    assert np.isnan(cells[1]).all() and (cells[0] == 0).all()


def test_not_measured_is_neither_zero_nor_did_not_run():
    cells, mapper = drawn(Heatmap(made_up_result(idle=[1]), "cancelled_bits_max"))
    assert (cells[0] < mapper.low).all() and mapper.low_color == NOT_MEASURED
    assert np.isnan(cells[1]).all()


@pytest.mark.parametrize("count", [1, 2, MAX_ROWS, MAX_ROWS + 1, 1000, 2049])
def test_no_hot_cell_is_lost_and_a_click_on_it_finds_its_site(count):
    random = np.random.default_rng(count)
    hot = [(int(site), tile) for tile, site in enumerate(random.integers(count, size=20))]
    hot.append((count - 1, 20))
    heatmap = Heatmap(made_up_result(count, 21, hot=hot))
    cells, _ = drawn(heatmap)
    assert len(cells) <= MAX_ROWS and (cells == 20).sum() == len(hot)
    for site, tile in hot:
        row = heatmap.row_of(site)
        assert cells[row, tile] == 20 and heatmap.site_at(tile + 0.5, -row - 0.5) == site
    assert heatmap.site_at(-0.1, -0.5) is None and heatmap.site_at(0.5, 0.1) is None


def test_a_hot_row_among_a_thousand_is_named_and_a_window_shows_it_alone():
    result = made_up_result(1000, hot=[(613, 0)])
    labels = to_bokeh(Heatmap(result)).yaxis.major_label_overrides.values()
    assert "line 614  add" in [label.text for label in labels]
    window = Heatmap(result, window=(600, 619))
    assert (window.rows, window.row_of(613), window.row_of(5)) == (20, 13, None)


def test_what_cannot_be_drawn_says_why():
    assert "no floating-point" in Heatmap(made_up_result(0)).absence
    result = made_up_result(errors=ERRORS)
    stochastic = Heatmap(result, "stochastic_bits_mean", result.variants[1])
    assert "as written" in stochastic.absence and source_marks(stochastic) == []


def test_sites_at_one_place_share_a_mark_with_the_worst_colour():
    result = made_up_result(3, hot=[(1, 0)], idle=[2])
    result.sites["line"][:] = [1, 1, 3]
    heatmap = Heatmap(result)
    shared, idle = source_marks(heatmap)
    assert (shared["sites"], shared["colour"]) == ([1, 0], heatmap.scale.colour(20))
    assert (idle["colour"], idle["about"]) == (None, "Did not run")


def test_zero_and_infinite_errors_have_bands_of_their_own():
    tradeoff = Tradeoff(made_up_result(errors=ERRORS))
    labels = to_bokeh(tradeoff).yaxis.major_label_overrides
    at = {name: labels[y].text for name, (_, y) in tradeoff.points.items()}
    assert at == {"as written": "10⁻³", "double": "0", "float": "10⁻³", "half": "∞, NaN"}
    assert tradeoff.points["double"][0] == pytest.approx(math.log10(3e-3))


@pytest.mark.parametrize("error", [0.0, 1e-7, math.nan])
def test_coincident_variants_can_each_be_read_and_clicked(error):
    tradeoff = Tradeoff(
        made_up_result(errors=dict.fromkeys(["as written", "float", "half"], error))
    )
    assert all(a != b for a, b in combinations(tradeoff.labels.values(), 2))
    assert all(tradeoff.variant_at(*at) == name for name, at in tradeoff.labels.items())
    point = tradeoff.points["float"]
    turns = [tradeoff.variant_at(*point, name) for name in tradeoff.points]
    assert turns == ["float", "half", "as written"]
    assert tradeoff.variant_at(point[0] + 0.35, point[1]) is None


def test_csv_holds_every_cell_and_every_round():
    result = made_up_result(200, 3, hot=[(150, 2)], errors=ERRORS)
    cells = records(Heatmap(result))
    [hot] = [cell for cell in cells if float(cell["error_bits_max"])]
    assert (len(cells), hot["line"], hot["tile"], hot["first_work_item"]) == (600, "151", "2", "8")
    rounds = [(r["variant"], float(r["seconds"])) for r in records(Tradeoff(result))]
    assert rounds == [(v.name, seconds) for v in result.variants for seconds in v.seconds]


@pytest.mark.parametrize("name", ["=1+1", "+x.cl", "-x.cl", "@x.cl", " =1", "\t=1"])
def test_a_file_name_is_no_formula_in_a_spreadsheet(name):
    assert records(Heatmap(made_up_result(1, 1, file=name)))[0]["file"] == f"'{name}"


def test_a_file_name_is_not_typeset():
    name = r"$$\x{$$<b>.cl"
    result = made_up_result(2, file=name)
    result.sites["file"][0] = "other.h"
    assert r"$$\x{$$&lt;b&gt;.cl" in export(Heatmap(result), "svg").decode()
    labels = to_bokeh(Heatmap(result)).yaxis.major_label_overrides.values()
    assert all(isinstance(label, PlainText) for label in labels)


def test_figures_carry_their_fonts_and_their_caveats():
    caveat = Caveat("invented", "The inputs are invented.")
    tradeoff = Tradeoff(made_up_result(errors=ERRORS, caveats=(caveat,), faithful=False))
    for words in ("A made-up device", "transfers are not counted", "invented", "other bits"):
        assert words in full_caption(tradeoff)
    pdf = export(tradeoff, "pdf")
    assert pdf.startswith(b"%PDF") and b"/FontFile2" in pdf and b"/Type3" not in pdf
    with pytest.raises(Error, match="pdf, svg"):
        export(tradeoff, "bmp")


@pytest.mark.parametrize(("count", "tiles", "least"), [(1, 1, 0.3), (2, 2, 0.08)])
def test_paper_has_the_screens_colours(count, tiles, least):
    heatmap = Heatmap(made_up_result(count, tiles, hot=[(0, 0)]))
    pixels = imread(io.BytesIO(export(heatmap, "png")))[..., :3]
    hot = np.abs(pixels - to_rgb(heatmap.scale.colour(20))).max(axis=2) < 0.01
    assert hot.mean() > least
    assert hot[len(hot) // 4, hot.shape[1] // 4]  # The first site and tile are at the top left.


def test_durations_round_into_the_right_unit():
    times = (999.96e-6, 0.0123, 2.5, 4e-7, 0)
    assert [wording.duration(t) for t in times] == ["1 ms", "12.3 ms", "2.5 s", "400 ns", "0 ns"]
