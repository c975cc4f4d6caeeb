"""A plot as a Bokeh figure, as PDF, SVG or PNG through Matplotlib, or its data as CSV."""

import io
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import bokeh.plotting
import holoviews as hv
import matplotlib.style
import pandas as pd
from bokeh.models import PlainText
from matplotlib.figure import Figure

from fpviz.errors import Error
from fpviz.plots.captions import full_caption, short_caption
from fpviz.plots.chart import Chart
from fpviz.plots.listing import Listing
from fpviz.plots.paper import DEFAULT_PRESET, STYLE, Preset, Sheet
from fpviz.plots.warned import warned_table
from fpviz.text import inert

PICTURES = ("pdf", "svg", "png")
FORMATS = (*PICTURES, "csv")

Exportable = Chart | Listing

# Both libraries keep their options in global tables. The screen waits only for the first.
_HOLOVIEWS, _MATPLOTLIB = threading.Lock(), threading.Lock()
_FORMULA = re.compile(r"^(?=\s*[=+\-@]|[\t\r])")


@dataclass(frozen=True)
class Drawing:
    files: dict[str, bytes]  # By format.
    height: float  # In inches.


def to_bokeh(chart: Chart) -> bokeh.plotting.figure:
    with _HOLOVIEWS:
        figure: bokeh.plotting.figure = hv.render(chart.plot(), backend="bokeh")
    for axis in figure.axis:  # Bokeh would typeset a person's text that holds "$$".
        labels = axis.major_label_overrides
        axis.major_label_overrides = {at: PlainText(text=str(text)) for at, text in labels.items()}
        axis.axis_label = PlainText(text=str(axis.axis_label)) if axis.axis_label else None
    return figure


def export(
    chart: Exportable,
    format: str,
    preset: str = DEFAULT_PRESET,
    *,
    captioned: bool = False,
    adjust: Callable[[Figure], object] | None = None,
) -> bytes:
    """`captioned` prints the caption in the picture. `adjust` may change the figure."""
    if format == "csv":
        return to_csv(warned_table(chart))
    return pictures(chart, [format], preset, captioned, adjust).files[format]


def to_csv(table: pd.DataFrame) -> bytes:
    """A leading apostrophe keeps a spreadsheet from running a cell's text as a formula."""

    def as_text(cell: object) -> object:
        return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    table = table.rename(columns=as_text)
    for column in table.select_dtypes(exclude="number"):
        table[column] = table[column].map({cell: as_text(cell) for cell in table[column].unique()})
    # With this line end, a cell that holds either of its characters is quoted.
    return str(table.to_csv(index=False, lineterminator="\r\n")).encode(errors="backslashreplace")


def check_pictures(formats: Sequence[str]) -> None:
    for format in formats:
        if format not in PICTURES:
            raise Error(f"Cannot draw a figure as {format!r}. Formats: {', '.join(PICTURES)}.")


def pictures(
    chart: Exportable,
    formats: Sequence[str],
    preset: str,
    captioned: bool = False,
    adjust: Callable[[Figure], object] | None = None,
) -> Drawing:
    """One drawing in each format. Each file's metadata has the caption."""
    check_pictures(formats)
    size, caption = Preset.named(preset), full_caption(chart)
    foot = short_caption(chart) if size.slide else ""
    if captioned:
        foot = caption.removeprefix(f"{chart.title}. ")
    with _MATPLOTLIB, matplotlib.style.context(["default", STYLE]):
        sheet = Sheet(size, chart.title if captioned or size.slide else "", foot)
        if isinstance(chart, Listing):
            sheet.place(chart.draw(sheet.axes, size.points, size.inner_width, sheet.room))
        else:
            with _HOLOVIEWS:
                renderer = hv.Store.renderers["matplotlib"]
                sheet.figure.set_figwidth(size.width)  # Hooks may ask.
                renderer.get_plot(chart.plot(), fig=sheet.figure, axis=sheet.axes)
            sheet.fit(chart.inches[1])
        if adjust:
            adjust(sheet.figure)
        files = {each: _saved(sheet.figure, each, chart.title, caption) for each in formats}
        return Drawing(files, sheet.figure.get_figheight())


def _saved(figure: Figure, format: str, title: str, caption: str) -> bytes:
    # With no date, the same figure is the same file.
    about: dict[str, dict[str, str | None]] = {
        "pdf": {"Subject": inert(caption), "CreationDate": None},
        "svg": {"Description": inert(caption), "Date": None},
        "png": {"Description": inert(caption)},
    }
    file = io.BytesIO()
    figure.savefig(file, format=format, metadata={"Title": inert(title), **about[format]})
    return file.getvalue()
