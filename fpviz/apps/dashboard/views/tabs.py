"""The views on the right of the page. A new one is a class with a `layout`, and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import panel as pn

from fpviz.apps.dashboard.state.tab import State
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
)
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


def _has_result(state: State) -> bool:
    """Or will have one: a saved sweep or comparison has only its own view."""
    return not state.draft.saved or state.result is not None or state.running


@dataclass(frozen=True)
class View:
    title: str
    make: Callable[[State], Viewer]  # Called when the view is first opened.
    offered: Callable[[State], object] = _has_result
    tall: bool = False  # It takes the inspector's room too.


VIEWS = (
    View(HEATMAP, HeatmapView),
    View(TRIAGE, TriageView, lambda state: table_of(state) is not None, tall=True),
    View(OUTPUTS, OutputsView, tall=True),
    View(STEPS, StepsView, lambda state: state.result and has_steps(state.result), tall=True),
    View(RANGES, RangesView, tall=True),
    View(SPEED, TuningView, lambda s: (s.trusted and _has_result(s)) or s.found(SPEED), tall=True),
    View(SWEEP, SweepView, lambda state: state.can_study or state.found(SWEEP), tall=True),
    View(COMPILERS, CompilersView, lambda s: s.can_study or s.found(COMPILERS), tall=True),
    View(FFT, FftView, about_ffts, tall=True),
    View(TRSM, TrsmView, about_solves, tall=True),
    View(BASELINE, BaselineView, lambda state: state.baseline and _has_result(state)),
)


def offered(state: State) -> dict[str, View]:
    return {view.title: view for view in VIEWS if view.offered(state)} or {HEATMAP: VIEWS[0]}


def tabs(state: State, inspector: pn.layout.Panel) -> pn.Column:
    made: dict[str, pn.layout.Panel] = {}
    names = pn.widgets.RadioButtonGroup(**styled("views"))
    names.param.watch(lambda event: state.set_view(event.new or state.view), "value")
    column = stack(names, inspector)

    def show(*_: object) -> None:
        choices = offered(state)
        view = choices.get(state.view) or next(iter(choices.values()))
        state.set_view(view.title)
        if view.title not in made:
            made[view.title] = shares(view.make(state).layout, 1)
            column.insert(-1, made[view.title])
        names.param.update(options=list(choices), value=view.title)
        inspector.visible = not view.tall and _has_result(state)
        for title, layout in made.items():
            layout.visible = title == view.title

    state.param.watch(show, ["view", "result", "draft", "studies", "running", "baseline"])
    show()
    return column
