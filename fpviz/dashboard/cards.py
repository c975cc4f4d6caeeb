"""A plot as a card, with its downloads."""

import asyncio
import io
import logging
import tempfile
from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import panel as pn
from bokeh.events import Tap
from bokeh.models import HoverTool
from bokeh.models.annotations.legends import ColorBar
from bokeh.plotting import figure

from fpviz.dashboard.style import card_heading, markup, styled
from fpviz.plots import FORMATS, Chart, export, to_bokeh
from fpviz.plots.gallery import file_name

_FAINT = "#5d6775"
_FONT = "system-ui, Helvetica, Arial, sans-serif"


def contained(callback: Callable[..., object], *arguments: object) -> None:
    """An exception that reaches Bokeh leaves its current document set, which breaks later tabs."""
    try:
        callback(*arguments)
    except Exception:
        logging.getLogger(__name__).exception("The page could not be updated.")


def download(label: str, make: Callable[[], bytes], **options: Any) -> pn.widgets.FileDownload:
    """`make` runs in a thread, so other tabs go on. A button makes one file at a time."""
    one_at_a_time = asyncio.Lock()

    async def contents() -> io.BytesIO:
        async with one_at_a_time:
            return io.BytesIO(await asyncio.to_thread(make))

    return pn.widgets.FileDownload(callback=contents, label=label, filename="fpviz", **options)


def save_button(label: str, noun: str, get: Callable[[], Any]) -> pn.widgets.FileDownload:
    """`get` gives what has a method `save`, or None."""

    def netcdf() -> bytes:
        if (found := get()) is None:
            return b""
        with tempfile.TemporaryDirectory(prefix="fpviz-") as folder:
            found.save(path := Path(folder, "saved.nc"))
            return path.read_bytes()

    button = download(label, netcdf, **styled("quiet"))
    button.filename = f"{noun}.nc"
    return button


def _quiet(title: str) -> dict[str, str | None]:
    """The page's type for an axis or a colour bar, given the name of its title's properties."""
    font = {"font": _FONT, "font_style": "normal", "font_size": "11px", "color": _FAINT}
    parts = (title, "major_label")
    text = {f"{part}_text_{key}": value for part in parts for key, value in font.items()}
    return {**text, "major_tick_line_color": None}


class ChartCard:
    """A plot, or the reason why there is none."""

    def __init__(self, name: str) -> None:
        self.chart: Chart | None = None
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

    def show(self, chart: Chart | None, absence: str = "") -> None:
        self.chart = chart
        self._plot.visible = self.note.visible = chart is not None
        self._absence.param.update(object=escape(absence), visible=chart is None)
        for format, button in self._downloads.items():
            button.visible = chart is not None
            if chart:
                button.filename = file_name(chart.title, suffix=format)

    def draw(self, chart: Chart, on_tap: Callable[[Any], None]) -> figure:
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
        plot.on_event(Tap, lambda event: contained(on_tap, event))
        return plot

    def present(self, chart: Chart, on_tap: Callable[[Any], None] = lambda event: None) -> None:
        self.place(self.draw(chart, on_tap))
        self.show(chart)

    def place(self, plot: figure) -> None:
        self._plot.object = plot

    def dim(self, stale: bool) -> None:
        self._body.css_classes = ["stale"] if stale else []
