"""The table of a capture's kernels."""

from dataclasses import replace

import panel as pn

from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.triaged import ALL_LAUNCHES, TRIAGE, capture_key, launch_draft
from fpviz.apps.dashboard.views.report_view import follow_study, standing
from fpviz.apps.dashboard.widgets import report_text
from fpviz.apps.dashboard.widgets.clickable import clickable
from fpviz.apps.dashboard.widgets.downloads import save_button
from fpviz.apps.dashboard.widgets.style import button, card_heading, menu, styled
from fpviz.reports.markup import faint
from fpviz.studies.triage.model import Triage
from fpviz.studies.triage.report import describe

_ORDERS = {"Worst first": "error_rank", "Longest time first": "time_rank"}


def table_of(tab: Tab) -> Triage | None:
    table: Triage | None = tab.studies.found(TRIAGE, capture_key(tab.kernels.draft))
    return table


class TriageView:
    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self._table = clickable(
            self.open_row, "padded", "scrolls", sheet="triage.css", sizing_mode="stretch_both"
        )
        self._order = menu("Order", self._show, "order", options=_ORDERS)
        self._whole = button("Replay all as one pipeline", lambda: self.open(ALL_LAUNCHES))
        save = save_button("Save (.nc)", "triage", self._ordered)
        heading = card_heading("Kernels", self._order, pn.HSpacer(), self._whole, save)
        look = styled("card", "triage", sizing_mode="stretch_both")
        self.layout = pn.Column(heading, self._table, **look)
        follow_study(tab, self._show)

    def open(self, launches: str) -> None:
        if table_of(self._tab) is not None and not self._tab.kernels.draft.saved:
            capture = self._tab.kernels.desk.drafts[capture_key(self._tab.kernels.draft)]
            self._tab.open(launch_draft(capture, launches))

    def open_row(self, index: int) -> None:
        table = self._ordered()
        for folder in () if table is None else table.kernels.worst_folder.values[index : index + 1]:
            self.open(str(folder))

    def _ordered(self) -> Triage | None:
        table = table_of(self._tab)
        return (
            None
            if table is None
            else replace(table, kernels=table.kernels.sortby(self._order.value))
        )

    def _show(self, *_: object) -> None:
        if (table := self._ordered()) is None:
            return
        tab, report = self._tab, describe(table)
        lead = standing(tab, TRIAGE, capture_key(tab.kernels.draft)) + report_text.headline(report)
        self._whole.visible = not tab.kernels.draft.saved  # A file has no launches to open.
        if self._whole.visible:
            lead += faint("Pick a row to see the heatmap of its worst launch.")
            rows = report_text.sections(report.sections, "data-item={} tabindex=0".format)
        else:
            rows = report_text.sections(report.sections)
        self._table.html = lead + rows
