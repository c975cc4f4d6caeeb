"""The views of ranges, sweeps and compilers: each a button, and what it has found so far."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import panel as pn

from fpviz.apps.dashboard.state import on_request
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.viewing import COMPILERS, RANGES, SWEEP
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.dashboard.widgets import summary
from fpviz.apps.dashboard.widgets.cards import ChartCard, top_card
from fpviz.apps.dashboard.widgets.clickable import clickable
from fpviz.apps.dashboard.widgets.downloads import save_button
from fpviz.apps.dashboard.widgets.style import button, card_heading, markup, shares, stack, styled
from fpviz.plots import ErrorGrowth, ErrorMap, Ranges, SweepHeatmap, TimeGrowth
from fpviz.results.wording import SHOWN
from fpviz.studies.comparison.model import Comparison
from fpviz.studies.sweeps import Sweep
from fpviz.studies.sweeps.points import SITE_METRICS

_INVITATION = (
    "Sweep measures error and time at each value. "
    "Stress scales and shifts the inputs, and says where accuracy breaks."
)


def follow_study(tab: Tab, show: Callable[[], None]) -> None:
    names = {tab.kernels: ["draft", "device"], tab.viewing: ["view", "result"]}
    follow(show, names | {tab.studies: ["done"], tab.progress: ["running"]})


def study_button(tab: Tab, label: str, press: Any) -> pn.widgets.Button:
    made = button(label, press)

    def show() -> None:
        made.param.update(disabled=tab.progress.running, visible=tab.kernels.can_study)

    follow(show, {tab.progress: ["running"], tab.kernels: ["draft"]})
    return made


class RangesView:
    def __init__(self, tab: Tab) -> None:
        self._tab, self._card = tab, ChartCard(tab.viewing, "ranges", tab.kernels)
        self._drawn: Ranges | None = None
        self._budget = pn.widgets.TextInput(value="1e-3", **styled("allowed", width=80))
        self._words = markup(text="<p class=faint>for an error of at most</p>", sizing_mode=None)
        self._find = study_button(tab, "Find the bits each line needs", self._start)
        self.layout = self._card.layout("", self._find, self._words, self._budget)
        follow_study(tab, self._show)

    def _start(self) -> None:
        self._tab.study(RANGES, on_request.needs, budget=self._budget.value or "")

    def _show(self, *_: object) -> None:
        tab, result = self._tab, self._tab.viewing.result
        self._budget.visible = self._words.visible = tab.kernels.can_study
        if tab.viewing.view != RANGES:
            return
        # Lines are matched by number, so bits that were found for other text are not shown.
        fresh = not (tab.kernels.stale or tab.studies.is_stale(RANGES))
        needs = tab.studies.found(RANGES) if fresh else None
        if result is None or not (ranges := Ranges(result, needs)).sites.sizes["site"]:
            empty = "No site had a finite result other than zero."
            self._card.show(None, empty if result else "Press Run to analyse the kernel.")
            return
        if not (
            self._drawn and self._drawn.result.sites is result.sites and self._drawn.needs is needs
        ):
            self._drawn = ranges
            self._card.present(
                ranges, lambda event: tab.viewing.select(ranges.site_at(event.x, event.y))
            )
        self._card.show(ranges)
        self._card.explain(ranges.method)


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
        titles = {SHOWN[name].title: name for name in SITE_METRICS if name != "blame"}
        self._metric = pn.widgets.Select(options=titles, **styled(width=190))
        self._kind = pn.widgets.RadioButtonGroup(options=["Error"], **styled("switch"))
        self._save = save_button("Save sweep (.nc)", "sweep", partial(tab.studies.found, SWEEP))
        self._remarks = markup("padded", "scrolls", "remarks", max_height=172)
        stress = partial(tab.study, SWEEP, on_request.stress)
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
        self._tab.study(SWEEP, partial(on_request.sweep, over))

    def _show(self, *_: object) -> None:
        tab = self._tab
        if tab.viewing.view != SWEEP:
            return
        for each in self._axes:
            each.show()
        sweep: Sweep | None = tab.studies.found(SWEEP)
        self._controls.visible = not tab.kernels.draft.saved
        self._save.visible = self._kind.visible = self._metric.visible = sweep is not None
        text = summary.sweep(sweep, tab.studies.is_stale(SWEEP)) if sweep else ""
        self._remarks.param.update(object=text, visible=bool(text))
        for card in (self._sites, self._curves):
            card.dim(tab.studies.is_stale(SWEEP))
        if sweep is None:
            self._drawn = None
            self._curves.show(None, _INVITATION)
            self._sites.show(None)
            return
        kinds: dict[str, Any] = {"Error": ErrorGrowth}
        kinds |= {"Map": ErrorMap} if len(sweep.axes) == 2 else {}
        kinds |= {"Time": TimeGrowth} if TimeGrowth.exists(sweep) else {}
        kind = self._kind.value if self._kind.value in kinds else "Error"
        # The sweep is held, so that its id is no later one's.
        if self._drawn != (wanted := (id(sweep), kind, self._metric.value)):
            self._drawn, self._held = wanted, sweep
            self._kind.param.update(options=list(kinds), value=kind)
            self._curves.present(kinds[kind](sweep))
            terms = summary.sweep_terms(sweep)
            terms += " Transfers are not timed." if kind == "Time" else ""
            self._curves.note.object = (
                summary.key(terms, hatched="NaN or infinity")
                if kind == "Map"
                else f"<p class=faint>{terms}</p>"
            )
            self._draw_sites(SweepHeatmap(sweep, self._metric.value, room=0.65))

    def _draw_sites(self, heatmap: SweepHeatmap) -> None:
        def tap(event: Any) -> None:
            if (site := heatmap.site_at(event.x, event.y)) is not None:
                names = ("file", "line", "column", "calls", "op")
                place = {name: heatmap.sites[name].values[site] for name in names}
                self._tab.viewing.select_place(place)

        if heatmap.sites.sizes["site"]:
            self._sites.present(heatmap, tap)
            self._sites.note.object = summary.key(heatmap.units, heatmap.reduction)
        else:
            self._sites.show(None, "This kernel has no floating-point operations.")


class CompilersView:
    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self._table = clickable(self._pick, "padded", "scrolls", sizing_mode="stretch_both")
        self._save = save_button("Save (.nc)", "comparison", partial(tab.studies.found, COMPILERS))
        start = study_button(tab, "Compare", partial(tab.study, COMPILERS, on_request.comparison))
        heading = card_heading("The compiler's part", start, pn.HSpacer(), self._save)
        look = styled("card", "compilers", sizing_mode="stretch_both")
        self.layout = pn.Column(heading, self._table, **look)
        follow_study(tab, self._show)

    def _pick(self, index: int) -> None:
        found: Comparison | None = self._tab.studies.found(COMPILERS)
        for each in found.configurations[index : index + 1] if found else ():
            if each.parting:
                names = ("file", "line", "column", "calls")
                place = {name: getattr(each.parting, name) for name in names}
                self._tab.viewing.select_place(place)

    def _show(self, *_: object) -> None:
        found = self._tab.studies.found(COMPILERS)
        self._save.visible = found is not None
        self._table.html = summary.comparison(found, self._tab.studies.is_stale(COMPILERS))
