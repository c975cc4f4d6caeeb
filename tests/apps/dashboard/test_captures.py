"""Captures in a tab, with no browser. Triage is real, and the full analysis is a stand-in."""

import numpy as np
import pytest

from fpviz import workload
from fpviz.analysis import Settings, stages
from fpviz.apps.dashboard.state.menu import UPLOADED
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.state.triaged import ALL_LAUNCHES, TRIAGE
from fpviz.apps.dashboard.views.tabs import offered
from fpviz.apps.dashboard.views.triage_view import TriageView
from tests.support.captures import Memory, intercepted
from tests.support.tabs import rerun, type_into

SOURCE = "__kernel void NAME(__global float *x, float by) { x[get_global_id(0)] += by; }"


@pytest.fixture
def replay(tmp_path):
    x = np.ones(16, "f4")
    for number, (name, by) in enumerate([("exact", 1), ("lossy", 1e-7)]):
        arguments = Memory(0, x, x := x + np.float32(by)), np.float32(by)
        source, sizes = SOURCE.replace("NAME", name), ([16], [0], [0])
        intercepted(tmp_path / "Replay", source, name, sizes, *arguments, number=number)
    return tmp_path / "Replay"


def test_many_launches_open_on_the_triage_and_each_row_opens_one(open_tab, analysis, replay):
    tab = open_tab(service=Service(str(replay), Settings(), {}, trusted=True))
    assert tab.viewing.view == TRIAGE and not analysis.workloads and tab.progress.error is None
    view = TriageView(tab)
    view.open_row(0)
    tab.until()
    assert [launch.kernel for launch in analysis.workloads[-1].launches] == ["lossy"]
    assert (
        tab.viewing.result and TRIAGE in offered(tab) and tab.kernels.draft.defaults == {"by": 1e-7}
    )
    view.open(ALL_LAUNCHES)
    tab.until()
    assert [launch.kernel for launch in analysis.workloads[-1].launches] == ["exact", "lossy"]
    assert len(tab.kernels.menu.groups["Yours"]) == 5


def test_an_uploaded_folder_is_a_capture_that_can_be_edited(open_tab, analysis, replay):
    tab = open_tab()
    tab.choose(UPLOADED)
    for path in (replay / "Enqueue_0_exact").rglob("*.*"):
        tab.upload(str(path.relative_to(replay)), path.read_bytes())
    rerun(tab)
    assert tab.progress.error is None and analysis.workloads[-1].recorded and not tab.kernels.stale
    type_into(tab, "kernel.cl", "+=", "-=")
    type_into(tab, "Enqueue_0_exact.toml", "global = [16]", "global = [8]")
    rerun(tab)
    edited = analysis.workloads[-1]
    assert "-=" in edited.program.compilation.sources[0].text and not edited.recorded
    assert edited.launches[0].global_size == (8,)


@pytest.mark.parametrize("launches", ["1", "0-"])
def test_a_case_has_the_captures_own_launch_number(replay, launches):
    loaded = workload.load(replay, launches=launches)
    *_, result = stages(loaded, Settings(samples=0, precisions=False, inspect=True))
    cases = {result.sites.kernel.values[each.site]: each.case for each in result.inspections}
    assert "of launch 1," in str(cases.pop("lossy"))
    assert all(case.where.endswith("of launch 0") for case in cases.values())
