"""Sweeps and stress runs: what to vary, and what has been found so far."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import panel as pn

from fpviz.apps.dashboard.state import on_request
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.views.report_view import follow_study, go_to, standing, study_button
from fpviz.apps.dashboard.widgets import report_text, summary
from fpviz.apps.dashboard.widgets.cards import ChartCard, top_card
from fpviz.apps.dashboard.widgets.clickable import clickable
from fpviz.apps.dashboard.widgets.downloads import save_button
from fpviz.apps.dashboard.widgets.style import card_heading, shares, stack, styled
from fpviz.plots import ErrorGrowth, ErrorMap, SweepHeatmap, TimeGrowth
from fpviz.reports.markup import faint
from fpviz.reports.sections import Remark, Remarks
from fpviz.results.grid import DONE
from fpviz.results.wording import SHOWN, joined, shown_in
from fpviz.studies.sweeps.model import Sweep
from fpviz.studies.sweeps.study import STRESS, SWEEP

_TITLE = SWEEP.offer.title


class _AxisInput:
    def __init__(self, tab: Tab, name: str, optional: bool) -> None:
        self._tab, self._optional, self._for = tab, optional, object()
        self.axis = pn.widgets.Select(**styled(f"{name}-axis", width=112))
        self.values = pn.widgets.TextInput(
            placeholder="1, 5, 20 or 0:10:2 or 1:1e6:x10",
            **styled(f"{name}-values", sizing_mode="stretch_width", min_width=90),
        )
        self.axis.param.watch(self._suggest, "value")

    def _suggest(self, *_: object) -> None:
        axis = self.axis.value or ""
        values = on_request.suggested_values(self._tab.kernels.draft, axis)
        self.values.param.update(value=values, visible=bool(axis))

    def show(self) -> None:
        draft, result = self._tab.kernels.draft, self._tab.viewing.result
        flags = result.provenance.options if result else ()
        macros = [found[1] for flag in flags if (found := re.match(r"-D(\w+)(=|$)", flag))]
        options = {"and by…": ""} if self._optional else {}
        options |= {name: f"param:{name}" for name in draft.defaults}
        options |= {f"-D{name}": f"define:{name}" for name in macros}
        options |= {f"{name} ": name for name in ("format", "rounding")}
        self.axis.options = options
        if self._for != draft.key:
            self._for = draft.key
            bounded = [f"param:{name}" for name in draft.sample.bounds] if draft.sample else []
            self.axis.value = "" if self._optional else [*bounded, *options.values()][0]
            self._suggest()


class SweepView:
    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self._drawn: object = None
        self._axes = _AxisInput(tab, "first", False), _AxisInput(tab, "second", True)
        self._sites = ChartCard(tab.viewing, "sweep-sites")
        self._curves = ChartCard(tab.viewing, "sweep-error")
        self._metric = pn.widgets.Select(options=["error_bits_max"], **styled(width=190))
        self._kind = pn.widgets.RadioButtonGroup(options=["Error"], **styled("switch"))
        self._save = save_button("Save sweep (.nc)", "sweep", partial(tab.studies.found, _TITLE))
        self._places: list[Mapping[str, object]] = []
        self._remarks = clickable(
            self._pick,
            "padded",
            "scrolls",
            "remarks",
            sheet="sweep.css",
            sizing_mode="stretch_width",
        )
        stress = partial(tab.study, _TITLE, partial(on_request.study, STRESS, {}))
        self._controls = card_heading(
            "Vary",
            *(widget for each in self._axes for widget in (each.axis, each.values)),
            study_button(tab, "Sweep", self._start),
            study_button(tab, "Stress", stress),
        )
        top = top_card(self._controls, self._remarks)
        self.layout = stack(
            top,
            shares(self._curves.layout("Outputs", self._kind, self._save), 1),
            shares(self._sites.layout("Sites", self._metric), 1),
        )
        for widget in (self._metric, self._kind):
            widget.param.watch(self._show, "value")
        follow_study(tab, self._show)

    def _start(self) -> None:
        over = {each.axis.value: each.values.value or "" for each in self._axes if each.axis.value}
        self._tab.study(_TITLE, partial(on_request.sweep, over))

    def _pick(self, index: int) -> None:
        for place in self._places[index : index + 1]:
            go_to(self._tab, place)

    def _show(self, *_: object) -> None:
        tab = self._tab
        if tab.viewing.view != _TITLE:
            return
        for each in self._axes:
            each.show()
        sweep: Sweep | None = tab.studies.found(_TITLE)
        self._controls.visible = not tab.kernels.draft.saved
        self._save.visible = self._kind.visible = self._metric.visible = sweep is not None
        remarks = _remarks(sweep) if sweep else []
        self._places = report_text.places(remarks)
        text = standing(tab, _TITLE) + report_text.sections(remarks)
        self._remarks.param.update(html=text, visible=bool(text))
        for card in (self._sites, self._curves):
            card.dim(tab.studies.is_stale(_TITLE))
        if sweep is None:
            self._drawn = None
            self._curves.show(None, SWEEP.offer.invitation)
            self._sites.show(None)
            return
        metrics = (name for name in shown_in(sweep.sites) if name != "blame")
        self._metric.options = {SHOWN[name].title: name for name in metrics}
        kinds: dict[str, Any] = {"Error": ErrorGrowth}
        kinds |= {"Map": ErrorMap} if len(sweep.axes) == 2 else {}
        kinds |= {"Time": TimeGrowth} if TimeGrowth.exists(sweep) else {}
        kind = self._kind.value if self._kind.value in kinds else "Error"
        # The sweep is held, so that its id is no later one's.
        if self._drawn != (wanted := (id(sweep), kind, self._metric.value)):
            self._drawn, self._held = wanted, sweep
            self._kind.param.update(options=list(kinds), value=kind)
            self._curves.present(chart := kinds[kind](sweep))
            terms = (
                f"{sweep.count(DONE)} of {sweep.points['status'].size} points, on "
                f"{sweep.provenance.device}."
            )
            if kind == "Time":
                terms = joined(terms, "Transfers are not timed.")
            else:
                terms = joined(terms, chart.stars if kind == "Map" else chart.crosses)
            self._curves.note.object = (
                summary.key(terms, spoilt=True) if kind == "Map" else faint(terms)
            )
            self._draw_sites(SweepHeatmap(sweep, self._metric.value, room=0.65))

    def _draw_sites(self, heatmap: SweepHeatmap) -> None:
        def tap(event: Any) -> None:
            if (site := heatmap.site_at(event.x, event.y)) is not None:
                names = ("file", "line", "column", "calls", "op")
                place = {name: heatmap.sites[name].values[site] for name in names}
                go_to(self._tab, place)

        if heatmap.sites.sizes["site"]:
            self._sites.present(heatmap, tap)
            self._sites.note.object = summary.key(heatmap.units, heatmap.reduction)
        else:
            self._sites.show(None, "This kernel has no floating-point operations.")


def _remarks(sweep: Sweep) -> list[Remarks]:
    """The verdict's lines lead to their causes. The charts take the place of the report's table."""
    lines = [Remark("", line, place=sweep.place_of(line)) for line in sweep.verdict.splitlines()]
    return [Remarks("", lines), *SWEEP.describe(sweep).remarks]
