"""Triangular solves: what inverting blocks costs, which lines are to blame, and what it buys."""

from collections.abc import Iterator
from functools import partial
from html import escape

import panel as pn

from fpviz.apps.dashboard.state.run import Run
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.viewing import TRSM
from fpviz.apps.dashboard.views.study_views import follow_study, study_button
from fpviz.apps.dashboard.widgets.cards import ChartCard, top_card
from fpviz.apps.dashboard.widgets.downloads import save_button
from fpviz.apps.dashboard.widgets.style import card_heading, markup, menu, shares, stack, styled
from fpviz.plots.trsm_charts import InversionCost, LineBlame, SolverFront
from fpviz.reports.of_result import Table
from fpviz.studies.trsm.course import stages
from fpviz.studies.trsm.model import MEASURES, TYPES, TrsmStudy
from fpviz.studies.trsm.report import races
from fpviz.studies.trsm.scope import BRIEF
from fpviz.workload.model import Workload

_INVITATION = (
    "Study solves systems of rising condition number with each block size, and checks them with "
    "mpmath. Then it tunes the sample for this device, and times it beside CLBlast. It takes about "
    "a minute, and uses the sample as shipped, without your edits."
)
_KINDS: dict[str, type[SolverFront | LineBlame] | None] = {
    "Pareto front": SolverFront,
    "Blame": LineBlame,
    "CLBlast": None,  # A table.
}


def about_solves(tab: Tab) -> bool:
    sample = tab.kernels.draft.sample
    is_the_sample = sample is not None and sample.folder.name == "trsm"
    return tab.studies.found(TRSM) is not None or (is_the_sample and tab.kernels.can_study)


def _study(run: Run, loaded: Workload) -> Iterator[TrsmStudy]:
    return stages(run.settings.device, BRIEF, run)


class TrsmView:
    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self._cost = ChartCard(tab.viewing, "trsm-cost")
        self._lower = ChartCard(tab.viewing, "trsm-lower")
        self._drawn: object = None
        measures = {title: name for name, title in reversed(MEASURES.items())}
        self._measure = menu("Measure", self._show, "trsm-measure", options=measures, width=130)
        self._system = menu("System", self._show, "trsm-system", options=["blur"], width=150)
        self._type = menu("Type", self._show, "trsm-type", options={"float": 32}, width=90)
        self._kind = pn.widgets.RadioButtonGroup(options=list(_KINDS), **styled("switch"))
        self._kind.param.watch(self._show, "value")
        self._verdict = markup("padded", "trsm-verdict")
        self._races = markup("padded", "scrolls", "trsm-races", sizing_mode="stretch_both")
        self._save = save_button("Save (.nc)", "trsm", partial(tab.studies.found, TRSM))
        start = study_button(tab, "Study", partial(tab.study, TRSM, _study))
        heading = card_heading("Inverted blocks", start, self._measure, pn.HSpacer(), self._save)
        top = top_card(heading, self._verdict)
        lower = self._lower.layout("", self._kind, below=self._races)
        self._lower_plot = lower.objects[1]
        upper = self._cost.layout("Cost in accuracy", self._system, self._type)
        self._cards = shares(upper, 1), shares(lower, 1)
        self.layout = stack(top, *self._cards)
        follow_study(tab, self._show)

    def _show(self, *_: object) -> None:
        if self._tab.viewing.view != TRSM:
            return
        study: TrsmStudy | None = self._tab.studies.found(TRSM)
        for part in (self._measure, self._save, *self._cards):
            part.visible = study is not None
        self._races.visible = study is not None and not _KINDS[self._kind.value]
        self._lower_plot.visible = not self._races.visible
        if study is None:
            self._drawn, self._verdict.object = None, f"<p class=faint>{_INVITATION}</p>"
            self._cost.show(None)
            self._lower.show(None)
            return
        self._verdict.object = _verdict(study, self._tab.progress.running)
        self._system.options = list(dict.fromkeys(row.system for row in study.solved))
        self._type.options = {TYPES[row.precision]: row.precision for row in study.solved}
        chosen = (each.value for each in (self._measure, self._system, self._type, self._kind))
        if self._drawn != (wanted := (study, *chosen)):
            self._drawn = wanted
            self._draw(study)

    def _draw(self, study: TrsmStudy) -> None:
        measure = self._measure.value
        self._races.object = _races(study)
        cost = InversionCost(study, measure, self._system.value, self._type.value)
        kind = _KINDS[self._kind.value]
        lower = kind(study, measure) if kind else None
        for card, chart in ((self._cost, cost), (self._lower, lower)):
            if chart is None or chart.table().empty:
                card.show(None, "Not measured yet." if chart else "")
            elif card.chart != chart:
                card.present(chart)
                card.explain(chart.caption)


def _verdict(study: TrsmStudy, running: bool) -> str:
    """The times come last, so their absence says nothing until the study has ended."""
    notes = [f"Measured on {study.provenance.device}."]
    notes += [each.message for each in study.caveats if each.kind == "no CLBlast"]
    verdict = study.verdict if study.races or not running else ""
    return f"<p>{verdict} <span class=faint>{escape(' '.join(notes))}</span></p>"


def _races(study: TrsmStudy) -> str:
    table = Table(*races(study))
    rows = (
        "<tr>" + "".join(f"<{tag}>{escape(cell)}" for cell in row)
        for tag, row in (("th", table.records.columns), *(("td", row) for row in table.cells()))
    )
    notes = " ".join([table.note, *(f"{each.kind}: {each.message}" for each in study.caveats)])
    return f"<table>{''.join(rows)}</table><p class=faint>{escape(notes)}</p>"
