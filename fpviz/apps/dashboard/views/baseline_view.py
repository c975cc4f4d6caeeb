"""The result beside the pinned one."""

import panel as pn

from fpviz.apps.dashboard.state.kernels import Kernels
from fpviz.apps.dashboard.state.viewing import BASELINE, Viewing
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.dashboard.views import baseline_text
from fpviz.apps.dashboard.widgets.cards import ChartCard
from fpviz.apps.dashboard.widgets.style import markup, shares, styled
from fpviz.plots import BaselineChange

_INVITATION = "This is the baseline. Edit the kernel, or pick another device or format, and run it."


class BaselineView:
    def __init__(self, viewing: Viewing, kernels: Kernels) -> None:
        self._viewing, self._card = viewing, ChartCard(viewing, "baseline", kernels)
        self._drawn: BaselineChange | None = None
        self._text = markup("scrolls", "differences", sizing_mode="stretch_both")
        text = pn.Column(self._text, **styled("card", sizing_mode="stretch_both"))
        parts = shares(text, 1), shares(self._card.layout("By line"), 1)
        self.layout = pn.Row(*parts, **styled("stack", sizing_mode="stretch_both"))
        follow(self._show, {viewing: ["view", "result", "baseline"]})

    def _show(self) -> None:
        viewing, result, baseline = self._viewing, self._viewing.result, self._viewing.baseline
        if viewing.view != BASELINE or baseline is None:
            return
        self._text.object = baseline_text.comparison(baseline, result) if result else ""
        if result is None or result is baseline:
            self._card.show(None, _INVITATION if result else "")
            return
        chart, old = BaselineChange(result, baseline), self._drawn
        if chart.absence:
            self._card.show(None, chart.absence)
            return
        if not (old and old.baseline is baseline and old.result.sites is result.sites):
            self._drawn = chart
            self._card.present(chart, lambda event: viewing.select(chart.site_at(event.x, event.y)))
        self._card.show(chart)
        self._card.explain(chart.caption)
