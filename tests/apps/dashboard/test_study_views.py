"""The views of saved tunings and calibrations, with no browser and no device."""

import panel as pn
import pytest
import xarray as xr
from bokeh.models import GlyphRenderer, Text
from matplotlib.colors import to_rgb

from fpviz.apps.dashboard.views.tabs import offered
from fpviz.apps.dashboard.views.tuning_view import TuningView
from fpviz.apps.dashboard.widgets.clickable import Clickable
from fpviz.apps.dashboard.widgets.theme import Lighting
from fpviz.fft.candidates import CANDIDATES
from fpviz.plots import TuningFront, to_bokeh
from fpviz.plots.fft_charts import BestChoice
from fpviz.results.saved import Caveat
from fpviz.studies.calibration.model import Assessment
from fpviz.studies.trsm.model import Share, TrsmStudy
from fpviz.studies.tuning.model import AS_WRITTEN, Tuning
from fpviz.studies.tuning.points import Point, Timing
from tests.support.made_up_results import made_up_result


@pytest.fixture
def opened(open_tab, tmp_path):
    def opened(found):
        found.save(saved := tmp_path / "saved.nc")
        return open_tab(saved)

    return opened


def words(view):
    return " ".join(each.object or "" for each in view.layout.select(pn.pane.HTML) if each.visible)


@pytest.mark.parametrize(("budget", "shown"), [(1e-6, "1e-6"), (1e-5, "1e-05"), (0.3, "0.3")])
def test_a_saved_tuning_shows_its_budget_as_it_was_given(budget, shown, opened):
    point = Point(AS_WRITTEN, "", "", "", 1e-16, 1e-16, Timing((1e-3,) * 7, (1e-3,) * 7))
    tab = opened(Tuning((point,), budget, made_up_result().provenance))
    view = TuningView(tab)
    [field] = view.layout.select(pn.widgets.TextInput)
    assert field.value == shown
    field.value = "-1"
    assert view.tuning.max_error == budget
    assert "needs a number" in words(view)


@pytest.mark.parametrize(("error", "label"), [(1.0, "< 0.5×"), (0.0, None)])
def test_a_slow_variant_is_set_aside_unless_it_is_on_the_front(error, label):
    def point(name, error, speed):
        timing = speed and Timing((1 / speed,) * 7, (1.0,) * 7)
        return Point(name, "", "", "", error, error, timing)

    points = point(AS_WRITTEN, 1e-9, 1), point("fast", 1e-7, 2), point("slow", error, 0.01)
    chart = TuningFront(Tuning((*points, point("bf16", 1, None)), 1, made_up_result().provenance))
    ticks = to_bokeh(chart).xaxis[0].major_label_overrides
    across = {name: x for name, (x, _) in chart.places.items()}
    assert sorted(across, key=across.get) == ["bf16", "slow", AS_WRITTEN, "fast"]
    assert ticks[across["bf16"]].text == "not timed" and 10 ** across["fast"] == pytest.approx(2)
    if label:
        assert ticks[across["slow"]].text == label and across["slow"] > -0.3
    else:
        assert across["slow"] == pytest.approx(-2)


def test_a_trsm_study_says_when_and_why_it_has_no_times(opened):
    shares = tuple(Share("residual", block, "invert", "trsm.cl", 11, 1.0) for block in (8, 16))
    caveats = (Caveat("no CLBlast", "CLBlast was not found."),)
    tab = opened(TrsmStudy(made_up_result().provenance, shares=shares, caveats=caveats))
    view = offered(tab)["TRSM"].make(tab)
    [text] = view.layout.select(Clickable)
    assert "not timed" in text.html and "was not found" in text.html
    assert "<td" in text.html and "share of the error" in words(view)


def test_the_best_ffts_can_be_read_on_the_dark_page():
    errors = {"double": 1e-8, "float": 1e-6, "half": 1e-3}
    measured = [errors[name.partition("-")[2]] for name in CANDIDATES]
    about = {"family": "noise", "single": False, "rows": 1, "length": 64}
    cases = xr.Dataset(
        {name: ("case", [value]) for name, value in about.items()}
        | {"measured": (("measure", "case", "candidate"), [[measured]])}
        | {"seconds": (("case", "candidate"), [[1 / error for error in measured]])},
        {"candidate": list(CANDIDATES), "measure": ["l2"]},
    )
    plot = to_bokeh(BestChoice(Assessment(cases, made_up_result().provenance), pool="device"))
    Lighting(plot).set(True)
    cells, *labels = (each for each in plot.renderers if isinstance(each, GlyphRenderer))
    light = [sum(to_rgb(shade)) > 1.5 for shade in cells.data_source.data["color"]]
    inks = {
        text.split()[-1]: each.glyph.text_color
        for each in labels
        if isinstance(each.glyph, Text)
        for text in each.data_source.data["text"]
    }
    assert light == [False, True, True, True]
    assert inks == {"none": "#f2f5f9"} | dict.fromkeys(errors, "rgba(0,0,0,0.85)")
