"""A plot as a card, with its downloads."""

import logging
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import panel as pn
from bokeh.events import SelectionGeometry, Tap
from bokeh.models import BoxSelectTool, ColumnDataSource, HoverTool
from bokeh.models.annotations.legends import ColorBar
from bokeh.plotting import figure

from fpviz.apps.dashboard.state.kernels import Kernels
from fpviz.apps.dashboard.state.viewing import Viewing
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.dashboard.widgets.downloads import chart_buttons
from fpviz.apps.dashboard.widgets.style import card_heading, markup, styled
from fpviz.apps.dashboard.widgets.theme import Lighting
from fpviz.plots import Chart, to_bokeh
from fpviz.reports.markup import faint

ACCENT, _FAINT = "#0b63ce", "#5d6775"
_FONT = "Inter, system-ui, Helvetica, Arial, sans-serif"


def contained(callback: Callable[..., object], *arguments: object) -> None:
    """An exception that reaches Bokeh leaves its current document set, which breaks later tabs."""
    try:
        callback(*arguments)
    except Exception:
        logging.getLogger(__name__).exception("The page could not be updated.")


def _quiet(title: str) -> dict[str, str | None]:
    """The page's type for an axis or a colour bar, given the name of its title's properties."""
    font = {"font": _FONT, "font_style": "normal", "font_size": "11px", "color": _FAINT}
    parts = (title, "major_label")
    text = {f"{part}_text_{key}": value for part in parts for key, value in font.items()}
    return {**text, "major_tick_line_color": None}


def top_card(*parts: Any) -> pn.Column:
    """Only as tall as its parts."""
    return pn.Column(*parts, **styled("card", "top", sizing_mode="stretch_width"))


class ChartCard:
    """A plot, or the reason why there is none. With `kernels`, it dims while they are stale."""

    def __init__(self, viewing: Viewing, name: str, kernels: Kernels | None = None) -> None:
        self.chart: Chart | None = None
        self.note = markup("padded")
        self._viewing, self._name = viewing, name
        self._lighting: Lighting | None = None
        viewing.param.watch(self._light, "dark")
        self._plot = pn.pane.Bokeh(sizing_mode="stretch_both", margin=(0, 8, 4, 8))
        self._absence = markup("empty", sizing_mode="stretch_both")
        self._body = pn.Column(
            self._plot, self._absence, self.note, **styled(sizing_mode="stretch_both", min_height=0)
        )
        self._exports = chart_buttons(viewing, lambda: self.chart)
        self._marks = ColumnDataSource()
        if kernels:
            follow(lambda: self.dim(kernels.stale), {kernels: ["stale"]})

    def layout(self, title: str, *controls: Any, below: Any = None) -> pn.Column:
        heading = card_heading(title, *controls, pn.HSpacer(), self._exports)
        parts = (heading, self._body) if below is None else (heading, self._body, below)
        return pn.Column(*parts, **styled("card", self._name, sizing_mode="stretch_both"))

    def show(self, chart: Chart | None, absence: str = "") -> None:
        self.chart = chart
        self._plot.visible = self.note.visible = chart is not None
        self._absence.param.update(object=escape(absence), visible=chart is None)
        self._exports.visible = chart is not None

    def draw(self, chart: Chart, on_tap: Callable[[Any], None]) -> figure:
        """The selection is then added as a layer of its own, so that a click redraws nothing."""
        plot = to_bokeh(chart)
        plot.update(name=self._name, sizing_mode="stretch_both", width=None, height=None)
        plot.update(toolbar_location=None, outline_line_color="#e0e4ea", title=None)
        plot.update(background_fill_color=None, border_fill_color=None)
        plot.output_backend = "canvas"  # WebGL is slow on remote desktops, and gains nothing here.
        plot.toolbar.update(active_drag=None, active_scroll=None)
        plot.tools = [tool for tool in plot.tools if isinstance(tool, HoverTool)]
        for axis in plot.axis:
            axis.update(axis_line_color=None, major_tick_out=2, **_quiet("axis_label"))
        for bar in plot.select(ColorBar):
            bar.update(width=12, bar_line_color=None, padding=8, **_quiet("title"))
            bar.update(background_fill_color=None)
            plot.outline_line_color = None
        plot.on_event(Tap, lambda event: contained(on_tap, event))
        self._marks = ColumnDataSource({"x": [], "y": []})
        return plot

    def add_marks(self, plot: figure, **look: Any) -> None:
        plot.scatter("x", "y", source=self._marks, **look)

    def add_brush(self, plot: figure, on_box: Callable[[Any, Any], None]) -> None:
        """`on_box` gets the ends of the box that was dragged, across and up."""

        def finished(event: Any) -> None:
            if event.final and (box := event.geometry)["type"] == "rect":
                contained(on_box, (box["x0"], box["x1"]), (box["y0"], box["y1"]))

        # It acts on an empty layer, so that the browser dims no point by itself.
        plot.add_tools(brush := BoxSelectTool(renderers=[plot.scatter([], [])]))
        plot.toolbar.active_drag = brush
        plot.on_event(SelectionGeometry, finished)

    def move_marks(self, points: Sequence[tuple[float, float]]) -> None:
        with pn.io.unlocked():
            self._marks.data = {"x": [x for x, _ in points], "y": [y for _, y in points]}

    def present(self, chart: Chart, on_tap: Callable[[Any], None] = lambda event: None) -> None:
        self.place(self.draw(chart, on_tap))
        self.show(chart)

    def place(self, plot: figure) -> None:
        self._lighting = Lighting(plot)
        self._lighting.set(self._viewing.dark)
        self._plot.object = plot

    def _light(self, *_: object) -> None:
        with pn.io.unlocked():
            if self._lighting:
                self._lighting.set(self._viewing.dark)

    def explain(self, text: str) -> None:
        self.note.object = faint(text)

    def dim(self, stale: bool) -> None:
        self._body.css_classes = ["stale"] if stale else []
