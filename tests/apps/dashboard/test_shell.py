"""The whole page with no browser: failures, filters, uploads and a run that never pauses."""

import queue
import threading
from types import SimpleNamespace

import pytest
from bokeh.document import Document

from fpviz.apps.dashboard.page import Page
from fpviz.apps.dashboard.source.upload_box import UploadBox
from fpviz.apps.dashboard.state.menu import UPLOADED
from fpviz.apps.dashboard.state.progress import Progress
from fpviz.apps.dashboard.state.viewing import Viewing
from fpviz.apps.dashboard.views.chart_views import HeatmapView
from fpviz.apps.dashboard.widgets.cards import ChartCard
from fpviz.apps.dashboard.widgets.clickable import Clickable
from fpviz.apps.dashboard.widgets.style import switch
from fpviz.plots import Arrangement, Heatmap
from tests.support import faults
from tests.support.made_up_results import made_up_result
from tests.support.tabs import type_into


def notices(page):
    found = page.layout.select(Clickable)
    return [each.html for each in found if "failure" in each.css_classes and each.visible]


@pytest.mark.parametrize("broken", [(HeatmapView, "__init__"), (ChartCard, "place")])
def test_a_view_that_fails_says_so_and_comes_back(open_tab, monkeypatch, broken):
    tab = open_tab()
    with monkeypatch.context() as patched:
        patched.setattr(*broken, lambda *_: 1 / 0)
        page = Page(tab)
        tab.viewing.select(7)
        [notice] = notices(page)
        assert "could not be shown" in notice and "ZeroDivisionError" in faults.take()
        assert any("kernel.cl:8" in each.html for each in page.layout.select(Clickable))
    tab.viewing.set_view("Compilers")
    tab.viewing.set_view("Heatmap")
    [card] = page.layout.select(lambda part: "heatmap" in part.css_classes)
    assert not notices(page) and "failed" not in card.css_classes


def test_a_switch_marks_its_value_when_an_option_comes_before_it():
    kind = switch("Time")
    model = kind.get_root(Document())
    kind.param.update(options=["Error", "Map", "Time"], value="Time")
    assert model.labels[model.active] == "Time"


@pytest.mark.parametrize(
    ("matching", "lines"),
    [
        ("line 12", [12]),
        ("Line 12  add", [12]),
        ("lines 8-10", [8, 9, 10]),
        ("line 3 line 1,024", [3, 1024]),
        ("kernel.cl:12", [12]),
        ("kernel.cl:12:7", [12]),
        (">1e1", [3]),
        (">1,024", []),
        ("line 12 mul", []),
    ],
)
def test_a_filter_finds_lines_as_their_labels_name_them(matching, lines):
    result = made_up_result(1100, 1, hot=[(2, 0)])
    heatmap = Heatmap(result, arrangement=Arrangement(matching=matching))
    assert [site + 1 for site in heatmap.shown] == lines


def test_a_filter_with_an_ambiguous_number_says_why():
    assert (
        "ambiguous" in Heatmap(made_up_result(), arrangement=Arrangement(matching=">1,5")).absence
    )


def test_a_selection_brings_its_row_into_the_heatmap():
    viewing = Viewing(lambda work: work(), trusted=True)
    viewing.show(made_up_result(200, 1, hot=[(2, 0)]))
    assert viewing.heatmap.row_of(150) is None
    viewing.select(150)
    assert viewing.heatmap.row_of(150) is not None


def test_only_the_row_of_a_file_that_is_held_removes_it(open_tab):
    tab = open_tab()
    tab.choose(UPLOADED)
    box, uploads = UploadBox(tab), tab.kernels.desk.uploads
    tab.upload("k.cl", b"// old")
    older = uploads.numbers["k.cl"]
    tab.upload("k.cl", b"// new")
    box._remove(older)
    assert tab.kernels.draft.files["k.cl"].text == "// new" and box._list.html.count("<code>") == 1
    type_into(tab, "k.cl", "new", "edited")
    box._remove(uploads.numbers["k.cl"])
    assert not (tab.kernels.draft.files or box._list.html or list(uploads.folder.iterdir()))


def test_quick_points_leave_no_queue_for_cancel_to_wait_in():
    posted, cancelled = queue.SimpleQueue(), threading.Event()
    run = SimpleNamespace(finished=False, status=("", None), notice="", error=None)
    run.cancel = cancelled.set
    progress = Progress(posted.put, trusted=True)
    progress.follow(SimpleNamespace(run=run, studying="Sweeps", parts=(), catch_up=lambda _: None))
    for point in range(400):
        run.status = (f"Point {point}", None)
        run.listener()
    posted.get(timeout=60)()
    assert posted.empty() and progress.status == ("Point 399", None)
    run.finished = True
    run.listener()
    posted.get_nowait()()
    assert not progress.running
