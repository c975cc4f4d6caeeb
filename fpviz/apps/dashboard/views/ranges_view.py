"""Each site's range against each format's, with the bits that each line needs."""

from functools import partial

import panel as pn

from fpviz.apps.dashboard.state import on_request
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.viewing import RANGES
from fpviz.apps.dashboard.views.report_view import follow_study, study_button
from fpviz.apps.dashboard.widgets import report_text, summary
from fpviz.apps.dashboard.widgets.cards import ChartCard
from fpviz.apps.dashboard.widgets.style import markup, styled
from fpviz.plots import Ranges
from fpviz.reports.markup import prose
from fpviz.results.format_fit import fit_in_words
from fpviz.studies.bits.study import BITS


class RangesView:
    def __init__(self, tab: Tab) -> None:
        self._tab, self._card = tab, ChartCard(tab.viewing, "ranges", tab.kernels)
        self._drawn: Ranges | None = None
        self._budget = pn.widgets.TextInput(value="1e-3", **styled("allowed", width=80))
        self._words = markup(text="<p class=faint>for an error of at most</p>", sizing_mode=None)
        self._find = study_button(tab, "Find the bits each line needs", self._start)
        self.layout = self._card.layout("", self._find, self._words, self._budget)
        self._standing, self._fit = markup("padded"), markup("padded", "fit")
        self.layout.insert(1, self._standing)
        self.layout.insert(2, self._fit)
        follow_study(tab, self._show)

    def _start(self) -> None:
        self._tab.study(
            RANGES, partial(on_request.study, BITS, {}), budget=self._budget.value or ""
        )

    def _why_hidden(self) -> str:
        """Lines are matched by number, so the bits and the ranges must be of the same text."""
        if self._tab.studies.is_stale(RANGES):
            return "The bits are hidden, since the kernel, inputs or device were changed."
        return "Press Run to see the bits beside the ranges." if self._tab.kernels.stale else ""

    def _show(self, *_: object) -> None:
        tab, result = self._tab, self._tab.viewing.result
        self._budget.visible = self._words.visible = tab.kernels.can_study
        if tab.viewing.view != RANGES:
            return
        found, hidden = tab.studies.found(RANGES), self._why_hidden()
        shown = None if hidden else found
        text = report_text.standing(shown, tab.studies.attempt_at(RANGES), tab.progress.running)
        text += report_text.notice("Stale", hidden) if found and hidden else ""
        self._standing.param.update(object=text, visible=bool(text))
        needs = shown.places if shown else None
        if result is None or not (ranges := Ranges(result, needs)).sites.sizes["site"]:
            empty = "No site had a finite result other than zero."
            self._card.show(None, empty if result else summary.no_result(tab))
            self._fit.visible = False
            return
        first, *rest, limit = map(prose, fit_in_words(result))
        look = " class=dimmed" if tab.kernels.stale else ""
        words = f"<p><b>{first}</b> {' '.join(rest)}</p><p class=faint>{limit}</p>"
        self._fit.param.update(object=f"<div{look}>{words}</div>", visible=True)
        if not (
            self._drawn and self._drawn.result.sites is result.sites and self._drawn.needs is needs
        ):
            self._drawn = ranges
            self._card.present(
                ranges, lambda event: tab.viewing.select(ranges.site_at(event.x, event.y))
            )
        self._card.show(ranges)
        self._card.explain(ranges.method)
