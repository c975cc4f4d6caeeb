"""Files that were saved before a metric existed open, show and export without it."""

import pytest

import fpviz
from fpviz.apps.dashboard.page import Page
from fpviz.apps.dashboard.views.tabs import offered
from fpviz.plots import Heatmap, charts
from fpviz.results import grid
from fpviz.results.metrics import METRICS, count
from fpviz.results.wording import SHOWN
from tests.support.released_files import unpacked


@pytest.fixture(autouse=True)
def newer_metric(monkeypatch):
    """It has the name of the stored sweep's first axis."""
    for table in (METRICS, SHOWN):
        monkeypatch.setitem(table, "offset", count("Newer", "It is newer.", "flips"))
    monkeypatch.setattr(grid, "_TAKEN", {*grid._TAKEN, "offset"})


@pytest.mark.parametrize("kind", ["result", "sweep"])
def test_it_opens_everywhere(kind, tmp_path, open_tab):
    found = fpviz.load(path := unpacked(kind, tmp_path))
    assert "offset" not in found.sites and "over budget" in str(fpviz.report(found)).lower()
    assert "heatmap-executions" in charts(found) and "heatmap-offset" not in charts(found)
    tab = open_tab(path)
    Page(tab)
    tab.viewing.set_metric("offset")
    for title in offered(tab):
        tab.viewing.set_view(title)
    assert tab.progress.error is None


def test_the_heatmap_says_why_it_is_empty_and_a_rerun_sees_no_change(tmp_path):
    found = fpviz.load(path := unpacked("result", tmp_path))
    assert "before fpviz measured “Newer”" in Heatmap(found, "offset").absence
    again = fpviz.rerun(path, samples=0, precisions=False)
    assert "offset" in again.result.sites
    assert not [change for change in again.numbers if change.what.endswith("offset")]
