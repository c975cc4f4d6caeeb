"""The views on the right of the page. A new one is a class with a `layout`, and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import panel as pn

from fpviz.apps.dashboard.state.kernels import Kernels
from fpviz.apps.dashboard.state.progress import Progress
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.triaged import TRIAGE
from fpviz.apps.dashboard.state.viewing import (
    BASELINE,
    COMPILERS,
    FFT,
    HEATMAP,
    OUTPUTS,
    RANGES,
    SPEED,
    STEPS,
    SWEEP,
    TRSM,
    Viewing,
)
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.dashboard.views.baseline_view import BaselineView
from fpviz.apps.dashboard.views.chart_views import HeatmapView, StepsView
from fpviz.apps.dashboard.views.fft_view import FftView, about_ffts
from fpviz.apps.dashboard.views.outputs_view import OutputsView
from fpviz.apps.dashboard.views.study_views import CompilersView, RangesView, SweepView
from fpviz.apps.dashboard.views.triage_view import TriageView, table_of
from fpviz.apps.dashboard.views.trsm_view import TrsmView, about_solves
from fpviz.apps.dashboard.views.tuning_view import TuningView
from fpviz.apps.dashboard.widgets.style import shares, stack, styled
from fpviz.plots.steps import has_steps


class Viewer(Protocol):
    @property
    def layout(self) -> pn.layout.Panel: ...


def _has_result(tab: Tab) -> bool:
    """Or will have one: a saved sweep or comparison has only its own view."""
    return not tab.kernels.draft.saved or tab.viewing.result is not None or tab.progress.running


def _has_steps(tab: Tab) -> object:
    return tab.viewing.result and has_steps(tab.viewing.result)


def _has_speed(tab: Tab) -> object:
    return (tab.trusted and _has_result(tab)) or tab.studies.found(SPEED)


@dataclass(frozen=True)
class View:
    title: str
    make: Callable[[Tab], Viewer]  # Called when the view is first opened.
    offered: Callable[[Tab], object] = _has_result
    tall: bool = True  # It takes the inspector's room too.


def _of_result(make: Callable[[Viewing, Kernels, Progress], Viewer]) -> Callable[[Tab], Viewer]:
    return lambda tab: make(tab.viewing, tab.kernels, tab.progress)


def _study(title: str, make: Callable[[Tab], Viewer]) -> View:
    return View(title, make, lambda tab: tab.kernels.can_study or tab.studies.found(title))


VIEWS = (
    View(HEATMAP, _of_result(HeatmapView), tall=False),
    View(TRIAGE, TriageView, lambda tab: table_of(tab) is not None),
    View(OUTPUTS, lambda tab: OutputsView(tab.viewing, tab.kernels)),
    View(STEPS, _of_result(StepsView), _has_steps),
    View(RANGES, RangesView),
    View(SPEED, TuningView, _has_speed),
    _study(SWEEP, SweepView),
    _study(COMPILERS, CompilersView),
    View(FFT, FftView, about_ffts),
    View(TRSM, TrsmView, about_solves),
    View(
        BASELINE,
        lambda tab: BaselineView(tab.viewing, tab.kernels),
        lambda tab: tab.viewing.baseline and _has_result(tab),
        tall=False,
    ),
)


def offered(tab: Tab) -> dict[str, View]:
    return {view.title: view for view in VIEWS if view.offered(tab)} or {HEATMAP: VIEWS[0]}


def tabs(tab: Tab, inspector: pn.layout.Panel) -> pn.Column:
    made: dict[str, pn.layout.Panel] = {}
    names = pn.widgets.RadioButtonGroup(**styled("views"))
    names.param.watch(lambda event: tab.viewing.set_view(event.new or tab.viewing.view), "value")
    column = stack(names, inspector)

    def show() -> None:
        choices = offered(tab)
        view = choices.get(tab.viewing.view) or next(iter(choices.values()))
        tab.viewing.set_view(view.title)
        if view.title not in made:
            made[view.title] = shares(view.make(tab).layout, 1)
            column.insert(-1, made[view.title])
        names.param.update(options=list(choices), value=view.title)
        inspector.visible = not view.tall and _has_result(tab)
        for title, layout in made.items():
            layout.visible = title == view.title

    watched = {tab.viewing: ["view", "result", "baseline"], tab.kernels: ["draft"]}
    follow(show, watched | {tab.studies: ["done"], tab.progress: ["running"]})
    return column
