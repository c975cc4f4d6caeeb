"""The table of a capture's kernels."""

from html import escape

import panel as pn
import xarray as xr

from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.triaged import ALL_LAUNCHES, TRIAGE, capture_key, launch_draft
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.dashboard.widgets.clickable import clickable
from fpviz.apps.dashboard.widgets.style import button, card_heading, menu, styled
from fpviz.apps.dashboard.widgets.summary import prose
from fpviz.studies.triage.course import remarks
from fpviz.studies.triage.report import HEADERS, cells, failures

_ORDERS = {"Worst first": "error_rank", "Longest time first": "time_rank"}


def table_of(tab: Tab) -> xr.Dataset | None:
    table: xr.Dataset | None = tab.studies.found(TRIAGE, capture_key(tab.kernels.draft))
    return table


class TriageView:
    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self._table = clickable(
            self.open_row, "padded", "scrolls", sheet="triage.css", sizing_mode="stretch_both"
        )
        self._order = menu("Order", self._show, "order", options=_ORDERS)
        whole = button("Replay all as one pipeline", lambda: self.open(ALL_LAUNCHES))
        heading = card_heading("Kernels", self._order, pn.HSpacer(), whole)
        look = styled("card", "triage", sizing_mode="stretch_both")
        self.layout = pn.Column(heading, self._table, **look)
        follow(self._show, {tab.studies: ["done"], tab.kernels: ["draft"]})

    def open(self, launches: str) -> None:
        if table_of(self._tab) is not None:
            capture = self._tab.kernels.desk.drafts[capture_key(self._tab.kernels.draft)]
            self._tab.open(launch_draft(capture, launches))

    def open_row(self, index: int) -> None:
        table = self._ordered()
        for folder in () if table is None else table.worst_folder.values[index : index + 1]:
            self.open(str(folder))

    def _ordered(self) -> xr.Dataset | None:
        table = table_of(self._tab)
        return None if table is None else table.sortby(self._order.value)

    def _show(self, *_: object) -> None:
        if (table := self._ordered()) is None:
            return
        rows = "".join(
            f"<tr data-item={index} tabindex=0>{''.join(f'<td>{escape(cell)}' for cell in row)}"
            for index, row in enumerate(cells(table))
        )
        header = "".join(f"<th>{name}" for name in HEADERS)
        notes = ["Pick a row to see the heatmap of its worst launch.", *remarks(table)]
        self._table.html = (
            f"<table><tr>{header}{rows}</table>"
            f"{''.join(f'<p class=faint>{prose(note)}</p>' for note in notes)}"
            f"<ul>{''.join(f'<li class=caveat>{escape(text)}' for text in failures(table))}</ul>"
        )
