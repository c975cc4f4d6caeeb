"""A study that is not whole and fresh says so, on the page and in its files."""

import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import panel as pn
import pytest
import xarray as xr

import fpviz
from fpviz.apps.dashboard.source.inspector import harmed_outputs
from fpviz.apps.dashboard.state.tuning_work import Tuned
from fpviz.apps.dashboard.views import tuning_text
from fpviz.apps.dashboard.views.baseline_text import chip_words, comparison
from fpviz.apps.dashboard.views.tabs import offered
from fpviz.apps.dashboard.views.tuning_view import TuningView
from fpviz.apps.dashboard.widgets.clickable import Clickable
from fpviz.errors import Error
from fpviz.plots import Tradeoff, TuningFront
from fpviz.plots.captions import full_caption, short_caption
from fpviz.plots.rendering import export
from fpviz.reports.exports.files import all_files
from fpviz.reports.exports.style import Style
from fpviz.studies.bits.study import Needs
from fpviz.studies.comparison.model import Comparison, Configuration, Parting
from fpviz.studies.tuning.model import AS_WRITTEN, Tuning
from fpviz.studies.tuning.points import Change, Point, Timing
from tests.support.made_up_results import made_up_result
from tests.support.tuning import applied

ORIGIN = made_up_result().provenance
PATCH = "--- a/k.cl\n+++ b/k.cl\n@@ -1 +1 @@\n-old\n+new\n"


def words(view):
    texts = [each.object or "" for each in view.layout.select(pn.pane.HTML) if each.visible]
    return " ".join([*texts, *(each.html for each in view.layout.select(Clickable))])


def compared():
    first = Configuration(AS_WRITTEN, "none", "cpu", 1e-7, (1e-3,) * 3, 0, 8, None, "The baseline.")
    other = replace(first, name="fast-math", change="-cl-fast-relaxed-math")
    return Comparison((first, replace(other, parting=Parting("kernel.cl", 3, True))), ORIGIN)


def waiting(go, *, first=None, failure=None):
    def work(run, loaded):
        yield from [first] if first else []
        while not go.wait(0.01):
            run.raise_if_cancelled()
        if failure:
            raise failure

    return work


def test_a_study_says_how_it_stands_on_the_page_and_in_its_file(open_tab, tmp_path):
    tab, go = open_tab(), threading.Event()
    tab.viewing.set_view("Compilers")
    view = offered(tab)["Compilers"].make(tab)

    def saved():
        tab.studies.found("Compilers").save(tmp_path / "saved.nc")
        return " ".join(each.message for each in fpviz.load(tmp_path / "saved.nc").caveats)

    tab.study("Compilers", waiting(go, first=compared()))
    tab.until(lambda: tab.studies.found("Compilers"))
    assert "Running" in words(view) and "topped" not in words(view) and "a part" in saved()
    tab.progress.cancel()
    tab.until()
    assert "Running" not in words(view) and "was stopped" in words(view) and "stopped" in saved()
    go.set()
    tab.study("Compilers", waiting(go, first=compared(), failure=Error("No device.")))
    tab.until()
    assert "work failed" in words(view) and "work failed" in saved()
    tab.study("Compilers", waiting(go, first=compared()))
    tab.until()
    assert "badge" not in words(view) and not saved() and "-cl-fast-relaxed-math" in words(view)
    view._pick(0)
    assert (tab.viewing.spot.line, tab.viewing.selected) == (3, 2)
    tab.study("Compilers", waiting(go, failure=Error("No device.")))
    tab.until()
    assert "Failed" in words(view) and "earlier run" in words(view) and not saved()
    tab.kernels.set_parameter("n", "32")
    assert "Stale" in words(view) and "were changed" in saved()
    assert "were changed" in full_caption(view._card.chart)
    assert b"were changed" in export(view._card.chart, "csv")
    files = all_files(view._report, "study", Style(("svg",)))
    tables = [contents for name, contents in files if name.endswith(".csv")]
    assert len(tables) > 1 and all(b"were changed" in table for table in tables)


def test_the_bit_count_says_when_it_is_cancelled_or_stale(open_tab):
    tab, go = open_tab(), threading.Event()
    tab.viewing.set_view("Ranges")
    view = offered(tab)["Ranges"].make(tab)
    tab.study("Ranges", waiting(go))
    tab.until(lambda: "Running" in words(view))
    tab.progress.cancel()
    tab.until()
    assert "Cancelled" in words(view)
    line = {"file": "kernel.cl", "line": 3, "bits": 9, "precision": 24}
    places = xr.Dataset({k: ("place", [v]) for k, v in line.items()}, attrs={"max_error": 1e-3})
    tab.study("Ranges", lambda run, loaded: [Needs(places, ORIGIN)])
    tab.until()
    assert "badge" not in words(view)
    tab.kernels.set_parameter("n", "32")
    assert "The bits are hidden" in words(view)


def point(name, error, speed, **fields):
    changes = () if name == AS_WRITTEN else (Change("add", "k.cl", 1, "double", "float"),)
    timing = Timing((1 / speed,) * 7, (1.0,) * 7)
    return Point(name, "", PATCH, "", error, error, timing, **{"changes": changes} | fields)


def test_the_variant_shown_is_the_best_or_the_last_one_picked(open_tab, tmp_path):
    tab, go = open_tab(), threading.Event()
    points = point(AS_WRITTEN, 1e-9, 1), point("good", 1e-7, 2), point("rough", 1e-3, 4)
    tuning, heated = Tuning(points, 1e-6, replace(ORIGIN, max_error=1e-6)), []

    def heat_of(point, monitor):
        go.wait(60)
        heated.append(point.name)

    tuner = SimpleNamespace(
        found=lambda: tuning, heat_of=heat_of, record=SimpleNamespace(sources={})
    )
    tab.viewing.set_view("Speed")
    view = TuningView(tab)
    tab.study("Speed", lambda run, loaded: [Tuned(tuning, tuner, run.draft, run.device)])
    tab.until()
    assert view.point.name == "good" and "(good)" in words(view) and "Stopped" in words(view)
    view.pick(AS_WRITTEN)
    view.pick("rough")
    assert "Running" not in words(view)
    go.set()
    tab.until()
    assert view.point.name == "rough" and heated == [AS_WRITTEN, "rough"]
    assert "is about “good”" in words(view)
    tab.kernels.set_parameter("n", "32")
    assert "Stale" in words(view) and "stale, stopped" in short_caption(view._card.chart)
    patch = view._patch_bytes().decode()
    assert all(warning in patch for warning in ("were changed", "not finished", "over budget"))
    (tmp_path / "k.cl").write_text("old\n")
    applied(patch, tmp_path)
    assert (tmp_path / "k.cl").read_text() == "new\n"
    view._budget.value = "1e-5"
    assert view.point.name == "good"


def test_the_lines_of_a_rewrite_are_not_given_as_the_originals():
    own = point("rewrite 3", 1e-7, 2, changes=(), sources={"k.cl": "new"})
    assert "your own text" in tuning_text.lines(None, own)


@pytest.mark.parametrize("budget", [1e-15, 1e-6, 1e-2, 50])
def test_far_errors_do_not_stretch_the_axis(budget):
    errors = {AS_WRITTEN: 1e-17, "float": 2e-7, "mixed": 3e-4, "half": 4e5}
    points = tuple(point(name, error, 1) for name, error in errors.items())
    chart = TuningFront(Tuning(points, budget, ORIGIN))
    heights = [y for _, y in chart.places.values()]
    assert heights == sorted(heights) and heights[-1] - heights[0] < 14
    assert chart.error_at(chart.height_of(budget)) == pytest.approx(budget)
    for error, height in zip(errors.values(), heights, strict=True):
        assert (error > budget) == (height > chart.height_of(budget))
    ticks = dict(Tradeoff(made_up_result(errors=errors))._axes[1].ticks).values()
    assert {"≤ 10⁻¹⁷", "≥ 10⁵"} < set(ticks)


def with_output(result, name="y", **attributes):
    return replace(result, outputs={name: result.outputs["y"].assign_attrs(attributes)})


def test_the_chip_gives_credit_only_to_a_change_of_the_kernel():
    before = made_up_result()
    better = with_output(before, relative_error=0.00125)
    assert chip_words(before, better) == ("Error 10× smaller", "better")
    for term, change in {
        "inputs": {"input_hashes": {"x": "1"}},
        "parameters": {"params": {"n": 1}},
        "format": {"format": ("fp16",)},
        "device": {"device": "Another"},
    }.items():
        other = replace(better, provenance=replace(ORIGIN, **change))
        assert chip_words(before, other) == (f"Error 10× smaller (changed: {term})", "")
        assert "better" not in comparison(before, other)
    for other in (with_output(better, "z"), with_output(better, verdict="unknown")):
        for pair in ((before, other), (other, before)):
            assert chip_words(*pair)[0].startswith("Not comparable")
            assert "smaller" not in comparison(*pair)
    assert chip_words(with_output(before, verdict="within"), better)[1] == "worse"


def test_a_baseline_says_when_its_lines_are_of_a_selection():
    whole = made_up_result()
    narrowed = replace(whole, provenance=replace(ORIGIN, select="y:size=1:2"))
    assert "the size is from 1 to 2 in the baseline, and all now" in comparison(narrowed, whole)
    assert "different elements" not in comparison(narrowed, replace(narrowed))


def test_the_inspector_names_only_outputs_that_a_site_harms():
    result = made_up_result(2)
    fine = result.outputs["y"].assign_attrs(relative_error=1e-9, verdict="within")
    shares = np.array([[0, 1.0], [0, 1.0], [0, 0.6]])
    blame = xr.Dataset({"share": (("output", "site"), shares)}, {"output": ["a", "b", "y"]})
    result = replace(result, outputs={"a": fine, "b": fine, **result.outputs}, blame=blame)
    assert harmed_outputs(result, 0) == [("any output", 0)]
    assert harmed_outputs(result, 1)[0] == ("y", 0.6)
