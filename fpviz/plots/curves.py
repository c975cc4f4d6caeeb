"""A few series against one axis, as every line plot draws them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.models.annotations.legends import Legend, LegendItem
from matplotlib.lines import Line2D

from fpviz.plots.axis import Axis

# Okabe and Ito's colours, and markers that tell series apart in greyscale: Bokeh's, Matplotlib's.
_STYLES = (
    ("#0072b2", "circle", "o"),
    ("#d55e00", "square", "s"),
    ("#009e73", "triangle", "^"),
    ("#cc79a7", "diamond", "D"),
    ("#e69f00", "inverted_triangle", "v"),
    ("#1f2733", "plus", "P"),
    ("#56b4e9", "hex", "h"),
    ("#8c6d31", "star", "*"),
)
MOST_SERIES = len(_STYLES)
_MOST_MARKERS = 61
_GREY, _RED = "#9aa3af", "#cf222e"


@dataclass(frozen=True)
class Series:
    label: str
    y: Sequence[float]  # In the plot's coordinates, one for each of the x axis's positions, or NaN.
    about: Sequence[str]  # For the hover.
    ranges: Sequence[tuple[float, float]] = ()


@dataclass(frozen=True, eq=False)
class Curves:
    x: Axis
    y: Axis
    titles: tuple[str, str]
    series: Sequence[Series]
    joined: bool = True  # Not so where the x axis has no order.
    budget: float | None = None  # In the plot's coordinates.

    def plot(self) -> hv.Overlay:
        layers = [_styled(hv.HLine(y), _GREY, 1, dashed=True) for y in self.y.breaks] + [
            _styled(hv.VLine(x), _GREY, 1) for x in self.x.breaks
        ]
        if self.budget is not None:
            layers.append(_styled(hv.HLine(self.budget), _RED, 1, dashed=True))
        for series, style in zip(self.series, _STYLES, strict=False):
            layers += self._layers(series, *style)
        axes = frame(self.x, self.y, self.titles)
        overlay = hv.Overlay(layers).opts(backend="bokeh", hooks=[self._screen_key], **axes)
        return overlay.opts(backend="matplotlib", hooks=[finish_paper, self._paper_key], **axes)

    def _layers(self, series: Series, colour: str, on_screen: str, on_paper: str) -> list[Any]:
        rows = sorted(zip(self.x.positions, series.y, series.about, strict=True))
        layers = []
        if self.joined:
            # No line crosses a break, as it would suggest values between the two scales.
            def part(row: tuple[float, float, str]) -> tuple[Any, Any]:
                return np.searchsorted(self.x.breaks, row[0]), np.searchsorted(
                    self.y.breaks, row[1]
                )

            runs = itertools.groupby(rows, part)
            line = [at for _, run in runs for at in (*(row[:2] for row in run), (np.nan, np.nan))]
            layers.append(_styled(hv.Path([np.array(line)]), colour, 1.6))
        if series.ranges:
            spans = zip(self.x.positions, series.ranges, strict=True)
            bars = hv.Segments([(x, low, x, high) for x, (low, high) in spans])
            layers.append(_styled(bars, colour, 1))
        few = len(rows) <= _MOST_MARKERS or not self.joined
        dots = hv.Points(rows, vdims="about")
        hover = [("", "@about")]
        dots.opts(
            backend="bokeh",
            color=colour,
            marker=on_screen,
            size=7 if few else 2,
            hover_tooltips=hover,
        )
        dots.opts(backend="matplotlib", color=colour, marker=on_paper, s=14 if few else 0.5)
        return [*layers, dots]

    def _screen_key(self, plot: Any, _: hv.Overlay) -> None:
        figure, items = plot.state, []
        for series, (colour, marker, _unused) in zip(self.series, _STYLES, strict=False):
            sample = figure.scatter([np.nan], [np.nan], color=colour, marker=marker)
            items.append(LegendItem(label={"value": series.label}, renderers=[sample]))
        if self.budget is not None:
            rule = figure.line([np.nan], [np.nan], color=_RED, line_dash="4 4")
            items.append(LegendItem(label="budget", renderers=[rule]))
        key = Legend(items=items, border_line_color=None, label_text_font_size="11px")
        figure.add_layout(key.clone(margin=4, padding=2, spacing=0), "right")

    def _paper_key(self, plot: Any, _: hv.Overlay) -> None:
        keys = [
            Line2D(
                [], [], color=colour, marker=marker, markersize=4, lw=0, label=f" {series.label}"
            )
            for series, (colour, _unused, marker) in zip(self.series, _STYLES, strict=False)
        ]
        if self.budget is not None:
            keys.append(Line2D([], [], color=_RED, lw=0.7, linestyle="--", label=" budget"))
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "handletextpad": 0.2}
        plot.handles["axis"].legend(handles=keys, frameon=False, **place)


def _styled(line: Any, colour: str, width: float, dashed: bool = False) -> Any:
    line.opts(
        backend="bokeh", color=colour, line_width=width, line_dash="4 4" if dashed else "solid"
    )
    dashes = "--" if dashed else "-"
    return line.opts(backend="matplotlib", color=colour, linewidth=0.7 * width, linestyle=dashes)


def frame(x: Axis, y: Axis, titles: tuple[str, str]) -> dict[str, Any]:
    """An overlay's options, for either backend."""
    return {
        "xlabel": titles[0],
        "ylabel": titles[1],
        "xlim": (x.low, x.high),
        "ylim": (y.low, y.high),
        "xticks": x.ticks,
        "yticks": y.ticks,
        "xrotation": x.slant,
        "show_grid": True,
        "show_legend": False,
    }


def finish_paper(plot: Any, _: hv.Overlay) -> None:
    axes = plot.handles["axis"]
    axes.set_aspect("auto")
    axes.set_axisbelow(True)
    for layer in axes.collections:  # HoloViews numbers them from 0, which is under the grid.
        layer.set_zorder(layer.get_zorder() + 1)
    axes.grid(color="#e4e7ec", linewidth=0.5)
