"""The FFT's calibration: how well error was predicted, and what is best at each size and budget."""

from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import panel as pn

from fpviz.apps.dashboard.state import on_request
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.views.report_view import follow_study, study_button
from fpviz.apps.dashboard.widgets import report_text
from fpviz.apps.dashboard.widgets.cards import ChartCard, top_card
from fpviz.apps.dashboard.widgets.style import card_heading, markup, menu, shares, stack
from fpviz.apps.dashboard.widgets.summary import explained
from fpviz.errors import Error
from fpviz.fft import store
from fpviz.fft.candidates import INPUTS
from fpviz.fft.error_measures import L2, WEAK
from fpviz.plots.fft_charts import POOL_TITLES, BestChoice, PredictedError
from fpviz.reports.markup import faint
from fpviz.reports.markup import table as table_html
from fpviz.studies.calibration.model import Assessment
from fpviz.studies.calibration.study import CALIBRATE

_TITLE, _INVITATION = CALIBRATE.offer.title, CALIBRATE.offer.invitation
_MEASURES = {
    "L2 error": (L2, False),
    "Weak bins": (WEAK, False),
    "Weak bins, once checked": (WEAK, True),
}


@lru_cache(maxsize=4)
def _opened(path: Path, _when: int) -> Assessment:
    return Assessment.load(path)


def _stored(device: str | None) -> Assessment | None:
    model = store.newest(store.folder(), device)
    path = model and model.with_suffix(".nc")
    return _opened(path, store.changed(path)) if path else None


class FftView:
    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self._errors = ChartCard(tab.viewing, "fft-errors")
        self._map = ChartCard(tab.viewing, "fft-map")
        self._measure = menu("Measure", self._show, "fft-measure", options=_MEASURES, width=190)
        pools = {title: pool for pool, title in POOL_TITLES.items()}
        self._pool = menu("Candidates", self._show, "fft-pool", options=pools, width=140)
        self._family = menu("Signal", self._show, "fft-family", options=["noise"], width=110)
        inputs = {name: kind for kind, name in INPUTS.items()}
        self._input = menu("Input", self._show, "fft-input", options=inputs, width=120)
        self._scores = markup("padded", "fft-scores")
        work = partial(on_request.study, CALIBRATE, {})
        start = study_button(tab, CALIBRATE.offer.button, partial(tab.study, _TITLE, work))
        heading = card_heading("Choosing an FFT", self._measure, self._pool, pn.HSpacer(), start)
        self._standing = markup("padded")
        top = top_card(heading, self._standing, self._scores)
        self.layout = stack(
            top,
            shares(self._errors.layout("Predicted and measured"), 1),
            shares(self._map.layout("Best choice", self._family, self._input), 1),
        )
        follow_study(tab, self._show)

    def _assessment(self) -> Assessment | str:
        """A saved one that was opened, or else the device's."""
        kernels, saved = self._tab.kernels, self._tab.studies.found(_TITLE)
        try:
            return (saved if kernels.draft.saved else _stored(kernels.device)) or _INVITATION
        except Error as error:
            return str(error) if kernels.trusted else _INVITATION

    def _show(self, *_: object) -> None:
        if self._tab.viewing.view != _TITLE:
            return
        assessment = self._assessment()
        shown = None if isinstance(assessment, str) else assessment
        attempt = self._tab.studies.attempt_at(_TITLE)
        text = report_text.standing(shown, attempt, self._tab.progress.running)
        self._standing.param.update(object=text, visible=bool(text))
        for part in (self._measure, self._pool, self._family, self._input, self._scores):
            part.visible = not isinstance(assessment, str)
        if isinstance(assessment, str):
            self._errors.show(None, assessment)
            self._map.show(None)
            return
        self._family.options = list(dict.fromkeys(assessment.cases["family"].values.tolist()))
        self._pool.options = {POOL_TITLES[pool]: pool for pool in assessment.pools}
        self._input.options = {INPUTS[kind]: kind for kind in assessment.inputs}
        (measure, checked), pool = self._measure.value, self._pool.value
        signal = self._family.value, *self._input.value
        self._scores.object = _scores(assessment, pool, measure)
        for card, chart in (
            (self._errors, PredictedError(assessment, measure, checked)),
            (self._map, BestChoice(assessment, measure, pool, *signal)),
        ):
            if card.chart != chart:
                card.present(chart)
                card.explain(chart.caption)


@lru_cache(maxsize=4)
def _scores(assessment: Assessment, pool: str, measure: str) -> str:
    """The rows of its report's table that the menus choose."""
    report = CALIBRATE.describe(assessment)
    table = report.tables["scores"]
    rows = table.records[
        (table.records["Candidates"] == pool) & (table.records["Measure"] == measure)
    ]
    chosen = replace(table, records=rows).only(
        ["Chosen by", "Accuracy", "Within 10%", "Missed", "Speed-up"]
    )
    return (
        table_html(chosen, header=explained(table.note))
        + report_text.sections(report.remarks)
        + faint(f"Measured on {assessment.provenance.device}.")
    )
