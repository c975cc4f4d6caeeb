"""The two plots as cards: drawn, clickable, and with their downloads."""

import asyncio
import io
import re
from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

import panel as pn
from bokeh.events import Tap
from bokeh.models import ColumnDataSource, HoverTool
from bokeh.models.annotations.geometry import BoxAnnotation
from bokeh.models.annotations.legends import ColorBar
from bokeh.plotting import figure

from fpviz.analysis.metrics import METRICS
from fpviz.dashboard import summary
from fpviz.dashboard.state import State
from fpviz.dashboard.style import card_heading, markup, styled
from fpviz.plots import FORMATS, Heatmap, Tradeoff, export, to_bokeh
from fpviz.plots.heatmap import MAX_LABELS

_ACCENT, _AGAINST_BLUE, _FAINT = "#0b63ce", "#d55e00", "#5d6775"
_FONT = "system-ui, Helvetica, Arial, sans-serif"


def download(label: str, make: Callable[[], bytes], **options: Any) -> pn.widgets.FileDownload:
    """`make` runs in a thread, so other tabs go on. A button makes one file at a time."""
    one_at_a_time = asyncio.Lock()

    async def contents() -> io.BytesIO:
        async with one_at_a_time:
            return io.BytesIO(await asyncio.to_thread(make))

    return pn.widgets.FileDownload(callback=contents, label=label, filename="fpviz", **options)


def file_name(*words: str, suffix: str) -> str:
    return re.sub(r"[^\w]+", "-", " ".join(words)).strip("-")[:100] + f".{suffix}"


def _quiet(title: str) -> dict[str, str | None]:
    """The page's type for an axis or a colour bar, given the name of its title's properties."""
    font = {"font": _FONT, "font_style": "normal", "font_size": "11px", "color": _FAINT}
    parts = (title, "major_label")
    text = {f"{part}_text_{key}": value for part in parts for key, value in font.items()}
    return {**text, "major_tick_line_color": None}


class _ChartCard:
    """A plot, or the reason why there is none."""

    def __init__(self, name: str) -> None:
        self.chart: Heatmap | Tradeoff | None = None
        self.note = markup("padded")
        self._name = name
        self._plot = pn.pane.Bokeh(sizing_mode="stretch_both", margin=(0, 8, 4, 8))
        self._absence = markup("empty", sizing_mode="stretch_both")
        self._body = pn.Column(
            self._plot, self._absence, self.note, **styled(sizing_mode="stretch_both", min_height=0)
        )
        self._downloads = {
            format: download(format.upper(), partial(self._export, format), **styled("quiet"))
            for format in FORMATS
        }

    def layout(self, title: str, *controls: Any, below: Any = None) -> pn.Column:
        heading = card_heading(title, *controls, pn.HSpacer(), *self._downloads.values())
        parts = (heading, self._body) if below is None else (heading, self._body, below)
        return pn.Column(*parts, **styled("card", self._name, sizing_mode="stretch_both"))

    def _export(self, format: str) -> bytes:
        return export(self.chart, format) if self.chart else b""

    def show(self, chart: Heatmap | Tradeoff | None, absence: str = "") -> None:
        self.chart = chart
        self._plot.visible = self.note.visible = chart is not None
        self._absence.param.update(object=escape(absence), visible=chart is None)
        for format, button in self._downloads.items():
            button.visible = chart is not None
            if chart:
                button.filename = file_name(chart.title, suffix=format)

    def draw(self, chart: Heatmap | Tradeoff, on_tap: Callable[[Any], None]) -> figure:
        """The selection is then added as a layer of its own, so that a click redraws nothing."""
        plot = to_bokeh(chart)
        plot.update(name=self._name, sizing_mode="stretch_both", width=None, height=None)
        plot.update(toolbar_location=None, outline_line_color="#e0e4ea", title=None)
        plot.output_backend = "canvas"  # WebGL is slow on remote desktops, and gains nothing here.
        plot.toolbar.update(active_drag=None, active_scroll=None)
        plot.tools = [tool for tool in plot.tools if isinstance(tool, HoverTool)]
        for axis in plot.axis:
            axis.update(axis_line_color=None, major_tick_out=2, **_quiet("axis_label"))
        for bar in plot.select(ColorBar):
            bar.update(width=12, bar_line_color=None, padding=8, **_quiet("title"))
        plot.on_event(Tap, on_tap)
        return plot

    def place(self, plot: figure) -> None:
        self._plot.object = plot

    def dim(self, stale: bool) -> None:
        self._body.css_classes = ["stale"] if stale else []


class HeatmapView:
    def __init__(self, state: State) -> None:
        self._state = state
        self._card = _ChartCard("heatmap")
        self._drawn: Heatmap | None = None
        self._outline = BoxAnnotation()
        titles = {metric.title: name for name, metric in METRICS.items()}
        metric = pn.widgets.Select(
            options=titles, value=state.metric, **styled("metric", width=190)
        )
        metric.param.watch(lambda event: state.set_metric(event.new), "value")
        self._variants = pn.widgets.RadioButtonGroup(**styled("switch"))
        self._variants.param.watch(lambda event: state.set_variant(event.new), "value")
        self._window = pn.widgets.IntRangeSlider(
            label="Sites", **styled(sizing_mode="stretch_width", margin=(0, 24, 6, 14))
        )
        self._window.param.watch(lambda event: state.set_window(*event.new), "value_throttled")
        self.layout = self._card.layout("Heatmap", metric, self._variants, below=self._window)
        state.param.watch(self._show, ["result", "metric", "variant", "window", "running"])
        state.param.watch(self._show_selection, ["selected", "stale"])
        self._show()

    def _show(self, *_: object) -> None:
        state, heatmap = self._state, self._state.heatmap
        names = {v.label: v.name for v in state.result.variants} if state.result else {}
        self._variants.param.update(options=names, value=state.variant_shown, visible=bool(names))
        count = heatmap.sites.sizes["site"] if heatmap else 0
        self._window.visible = count > MAX_LABELS
        if self._window.visible:
            self._window.param.update(end=count - 1, value=state.window or (0, count - 1))
        if heatmap is None or heatmap.absence:
            waiting = "Analysing…" if state.running else "Press Run to analyse the kernel."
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
                line_color=_ACCENT if heatmap.scale.unit == "bits" else _AGAINST_BLUE,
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
            self._state.select(self._drawn.site_at(event.x, event.y))

    def _show_selection(self, *_: object) -> None:
        self._card.dim(self._state.stale)
        row = self._drawn.row_of(self._state.selected) if self._drawn else None
        self._outline.visible = row is not None
        if self._drawn and row is not None:
            clear = self._drawn.rows / 250  # A thin row must show between the outline's edges.
            self._outline.update(
                top=min(-row + clear, 0), bottom=max(-row - 1 - clear, -self._drawn.rows)
            )


class TradeoffView:
    def __init__(self, state: State) -> None:
        self._state = state
        self._card = _ChartCard("tradeoff")
        self._drawn: Tradeoff | None = None
        self._halo = ColumnDataSource({"x": [], "y": []})
        self.layout = self._card.layout("Precision against speed")
        state.param.watch(self._show, ["result", "running", "variant", "stale"])
        self._show()

    def _show(self, *_: object) -> None:
        state, result = self._state, self._state.result
        self._card.dim(state.stale)
        if result is None or not result.variants:
            absence = "No variants were timed." if result else ""
            self._card.show(None, "Timing comes last…" if state.running else absence)
            return
        if self._drawn is None or self._drawn.result is not result:
            self._drawn = Tradeoff(result)
            self._halo = ColumnDataSource({"x": [], "y": []})
            plot = self._card.draw(self._drawn, self._tap)
            halo: dict[str, Any] = {
                "size": 32,
                "color": _ACCENT,
                "alpha": 0.18,
                "level": "underlay",
            }
            plot.scatter("x", "y", source=self._halo, **halo)
            self._card.place(plot)
        self._card.show(self._drawn)
        self._card.note.object = f"<p class=faint>{escape(self._drawn.method)}</p>"
        points = [at for name, at in self._drawn.points.items() if name == state.variant_shown]
        self._halo.data = {"x": [x for x, _ in points], "y": [y for _, y in points]}

    def _tap(self, event: Any) -> None:
        selected = self._state.variant_shown
        if self._drawn and (name := self._drawn.variant_at(event.x, event.y, selected)):
            self._state.set_variant(name)
