"""A plot as a Bokeh figure, as PDF, SVG or PNG through Matplotlib, or its data as CSV."""

import io
import re
import textwrap
import threading
from typing import Any

import bokeh.plotting
import holoviews as hv
import matplotlib
import pandas as pd
from bokeh.models import PlainText
from matplotlib.figure import Figure

from fpviz.errors import Error
from fpviz.plots.chart import Chart

FORMATS = ("pdf", "svg", "png", "csv")

_SETTINGS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.linewidth": 0.6,
    "hatch.linewidth": 0.5,
    "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
    "text.parse_math": False,  # People's file names are not formulas.
    "text.usetex": False,
}
# Both libraries keep their options in global tables. The screen waits only for the first.
_HOLOVIEWS, _MATPLOTLIB = threading.Lock(), threading.Lock()
_FORMULA = re.compile(r"^(?=\s*[=+\-@]|[\t\r])")


def to_bokeh(chart: Chart) -> bokeh.plotting.figure:
    with _HOLOVIEWS:
        figure: bokeh.plotting.figure = hv.render(chart.plot(), backend="bokeh")
    for axis in figure.axis:  # Bokeh would typeset a person's text that holds "$$".
        labels = axis.major_label_overrides
        axis.major_label_overrides = {at: PlainText(text=str(text)) for at, text in labels.items()}
        axis.axis_label = PlainText(text=str(axis.axis_label)) if axis.axis_label else None
    return figure


def export(chart: Chart, format: str) -> bytes:
    if format not in FORMATS:
        raise Error(f"Cannot export as {format!r}. Formats: {', '.join(FORMATS)}.")
    return _csv(chart.table()) if format == "csv" else _figure(chart, format)


def _csv(table: pd.DataFrame) -> bytes:
    """A leading apostrophe keeps a spreadsheet from running a cell's text as a formula."""
    for column in table.select_dtypes(exclude="number"):
        table[column] = table[column].astype(str).str.replace(_FORMULA, "'", regex=True)
    return str(table.to_csv(index=False)).encode()


def _figure(chart: Chart, format: str) -> bytes:
    file = io.BytesIO()
    with _MATPLOTLIB, matplotlib.rc_context(_SETTINGS):
        figure = Figure(chart.inches)  # Not pyplot's, which needs the main thread.
        axes = figure.add_subplot()
        with _HOLOVIEWS:
            hv.Store.renderers["matplotlib"].get_plot(chart.plot(), fig=figure, axis=axes)
        axes.set_title(chart.title, loc="left")
        caption = textwrap.fill(chart.caption, int(chart.inches[0] * 15.5))
        axes.annotate(
            caption,
            (0, 0),
            (0, -8),
            xycoords=(axes, axes.xaxis.label),
            textcoords="offset points",
            verticalalignment="top",
            fontsize=6.5,
            color="#444b55",
        )
        figure.savefig(file, format=format, dpi=300, bbox_inches="tight")
    return file.getvalue()
