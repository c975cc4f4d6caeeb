"""The heatmap, the steps and the trade-off, linked with the selection."""

from dataclasses import replace
from typing import Any

import panel as pn
from bokeh.models.annotations.geometry import BoxAnnotation

from fpviz.apps.dashboard.state.kernels import Kernels
from fpviz.apps.dashboard.state.progress import Progress
from fpviz.apps.dashboard.state.viewing import HEATMAP, STEPS, Viewing
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.dashboard.widgets import summary
from fpviz.apps.dashboard.widgets.cards import ACCENT, ChartCard
from fpviz.apps.dashboard.widgets.style import menu, shares, stack, styled
from fpviz.plots import Heatmap, StepGrowth, Tradeoff
from fpviz.plots.arrangement import GROUPINGS
from fpviz.plots.site_grid import MOST_RANKED
from fpviz.results.wording import SHOWN

_AGAINST_BLUE = "#d55e00"


class HeatmapView:
    def __init__(
        self, viewing: Viewing, kernels: Kernels, progress: Progress, by_step: bool = False
    ) -> None:
        self._viewing, self._progress, self._by_step = viewing, progress, by_step
        self._card = ChartCard(viewing, "steps" if by_step else "heatmap", kernels)
        self._drawn: Heatmap | None = None
        self._outline = BoxAnnotation()
        titles = {metric.title: name for name, metric in SHOWN.items()}
        self._metric = menu("Metric", viewing.set_metric, "metric", options=titles, width=150)
        groupings = {f"by {name}": name for name in GROUPINGS}
        self._by = menu(
            "Rows", lambda by: viewing.arrange(by=by), "by", options=groupings, width=100
        )
        self._ranked = pn.widgets.Toggle(label="Rank", **styled("switch"))
        self._ranked.param.watch(lambda event: viewing.arrange(ranked=event.new), "value")
        self._filter = pn.widgets.TextInput(
            label="Filter",
            placeholder="Filter",
            **styled(
                "filter", "unlabelled", sizing_mode="stretch_width", min_width=70, max_width=170
            ),
        )
        self._filter.param.watch(lambda event: viewing.arrange(matching=event.new), "value")
        self._variants = menu("Variant", self._pick_variant, "variants", width=136)
        look = styled("window", sizing_mode="stretch_width", margin=(0, 24, 4, 14), height=18)
        self._window = pn.widgets.IntRangeSlider(start=1, end=2, show_value=False, **look)
        self._window.param.watch(
            lambda event: viewing.set_window(event.new[0] - 1, event.new[1] - 1), "value_throttled"
        )
        controls = self._metric, self._by, self._ranked, self._filter, self._variants
        self.layout = self._card.layout("", *controls, below=self._window)
        names = ["result", "metric", "variant", "arrangement", "window", "view"]
        follow(self._show, {viewing: names, progress: ["running"]})
        follow(self._show_selection, {viewing: ["selected"]})

    def _pick_variant(self, name: str | None) -> None:
        if name != self._viewing.variant_shown:
            self._viewing.set_variant(name)

    def _show_controls(self, heatmap: Heatmap | None) -> None:
        viewing, arrangement = self._viewing, self._viewing.arrangement
        self._metric.value, self._by.value = viewing.metric, arrangement.by
        self._ranked.value, self._filter.value = arrangement.ranked, arrangement.matching
        variants = (
            *(viewing.result.variants if viewing.result else ()),
            *filter(None, [viewing.variant]),
        )
        names: dict[str, str | None] = {variant.label: variant.name for variant in variants}
        names = ({} if any(not v.changed for v in variants) else {"as written": None}) | names
        self._variants.param.update(
            options=names, value=viewing.variant_shown, visible=bool(variants)
        )
        count = heatmap.count if heatmap and not heatmap.absence else 0
        self._window.visible = count > MOST_RANKED
        if heatmap and self._window.visible:
            self._window.param.update(end=count, value=(heatmap.span.start + 1, heatmap.span.stop))

    def _show(self) -> None:
        viewing, heatmap = self._viewing, self._viewing.heatmap
        if viewing.view != (STEPS if self._by_step else HEATMAP):
            return
        heatmap = replace(heatmap, by_step=True) if heatmap and self._by_step else heatmap
        self._show_controls(heatmap)
        if heatmap is None or heatmap.absence:
            waiting = "Analysing…" if self._progress.running else "Press Run to analyse the kernel."
            self._card.show(None, heatmap.absence if heatmap else waiting)
            return
        self._card.show(heatmap)
        self._card.note.object = summary.heatmap_key(heatmap)
        if self._drawn is None or not heatmap.looks_like(self._drawn):
            self._drawn = heatmap
            plot = self._card.draw(heatmap, self._tap)
            self._outline = BoxAnnotation(
                name="selection",
                fill_color=None,
                line_color=ACCENT if heatmap.scale.unit != "count" else _AGAINST_BLUE,
                line_width=2.5,
                line_alpha=1,
                level="overlay",
            )
            self._show_selection()
            plot.add_layout(self._outline)
            self._card.place(plot)
        self._show_selection()

    def _tap(self, event: Any) -> None:
        if self._drawn:
            self._viewing.select(self._drawn.site_at(event.x, event.y))

    def _show_selection(self) -> None:
        row = self._drawn.row_of(self._viewing.selected) if self._drawn else None
        with pn.io.unlocked():  # Panel calls back without the lock that Bokeh's own models need.
            self._outline.visible = row is not None
            if self._drawn and row is not None:
                rows = self._drawn.rows
                clear = rows / 250  # A thin row must show between the outline's edges.
                self._outline.update(top=min(-row + clear, 0), bottom=max(-row - 1 - clear, -rows))


class TradeoffView:
    def __init__(self, viewing: Viewing, kernels: Kernels, progress: Progress) -> None:
        self._viewing, self._progress = viewing, progress
        self._card = ChartCard(viewing, "tradeoff", kernels)
        self._drawn: Tradeoff | None = None
        self.layout = self._card.layout("Precision against speed")
        follow(self._show, {viewing: ["result", "variant"], progress: ["running"]})

    def _show(self) -> None:
        viewing, result = self._viewing, self._viewing.result
        if result is None or not result.variants:
            absence = "No variants were timed." if result else ""
            if result and (result.provenance.format or result.provenance.rounding):
                absence = "Emulated arithmetic has an error, and no time."
            self._card.show(None, "Timing comes last…" if self._progress.running else absence)
            return
        if self._drawn is None or self._drawn.result is not result:
            self._drawn = Tradeoff(result)
            plot = self._card.draw(self._drawn, self._tap)
            self._card.add_marks(plot, size=32, color=ACCENT, alpha=0.18, level="underlay")
            self._card.place(plot)
        self._card.show(self._drawn)
        self._card.explain(self._drawn.method)
        points = [at for name, at in self._drawn.points.items() if name == viewing.variant_shown]
        self._card.move_marks(points)

    def _tap(self, event: Any) -> None:
        selected = self._viewing.variant_shown
        if self._drawn and (name := self._drawn.variant_at(event.x, event.y, selected)):
            self._viewing.set_variant(name)


class GrowthView:
    def __init__(self, viewing: Viewing, kernels: Kernels) -> None:
        self._viewing, self._card = viewing, ChartCard(viewing, "growth", kernels)
        self._drawn: object = None
        self.layout = self._card.layout("Growth of error")
        follow(self._show, {viewing: ["result", "view"]})

    def _show(self) -> None:
        viewing, result = self._viewing, self._viewing.result
        if result and viewing.view == STEPS:
            growth = StepGrowth(result)
            self._card.show(growth) if self._drawn is result.steps else self._card.present(growth)
            self._drawn = result.steps


class StepsView:
    def __init__(self, viewing: Viewing, kernels: Kernels, progress: Progress) -> None:
        parts = HeatmapView(viewing, kernels, progress, by_step=True), GrowthView(viewing, kernels)
        self.layout = stack(*(shares(part.layout, 1) for part in parts))
