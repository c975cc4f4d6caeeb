"""A few series against one axis, as every line plot draws them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import holoviews as hv
import numpy as np
from bokeh.models.annotations.legends import Legend, LegendItem
from matplotlib.lines import Line2D

from fpviz.plots.axis import Axis


class _Style(NamedTuple):
    colour: str
    on_screen: str  # Markers.
    on_paper: str
    dashes: str


# Okabe and Ito's colours. Markers and dashes tell series apart in greyscale.
_STYLES = (
    _Style("#0072b2", "circle", "o", "solid"),
    _Style("#d55e00", "square", "s", "dashed"),
    _Style("#009e73", "triangle", "^", "dotted"),
    _Style("#cc79a7", "diamond", "D", "dashdot"),
    _Style("#e69f00", "inverted_triangle", "v", "solid"),
    _Style("#1f2733", "plus", "P", "dotted"),
    _Style("#56b4e9", "hex", "X", "dashed"),
    _Style("#8c6d31", "star", "*", "dashdot"),
)
MOST_SERIES = len(_STYLES)
_MOST_MARKERS, _SOME_MARKERS = 24, 8
_NARROW_INCHES = 5
INK, GREY, BLUE, ORANGE, RED = "#1f2733", "#9aa3af", "#0072b2", "#d55e00", "#cf222e"

Hook = Callable[[Any, hv.Overlay], None]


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
        layers = [rule(hv.HLine(y), GREY, 1, "dashed") for y in self.y.breaks] + [
            rule(hv.VLine(x), GREY, 1) for x in self.x.breaks
        ]
        if self.budget is not None:
            layers.append(rule(hv.HLine(self.budget), RED, 1, "dashed"))
        for series, style in zip(self.series, _STYLES, strict=False):
            layers += self._layers(series, style)
        return framed(layers, self.x, self.y, self.titles, (self._screen_key, self._paper_key))

    def _layers(self, series: Series, style: _Style) -> list[Any]:
        colour, on_screen, on_paper, dashes = style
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
            layers.append(rule(hv.Path([np.array(line)]), colour, 1.6, dashes))
        if series.ranges:
            spans = zip(self.x.positions, series.ranges, strict=True)
            bars = hv.Segments([(x, low, x, high) for x, (low, high) in spans])
            layers.append(rule(bars, colour, 1))
        # Among many points, a few markers say which series it is. The rest are for the hover.
        many = self.joined and len(rows) > _MOST_MARKERS
        stride = len(rows) // _SOME_MARKERS if many else 1
        first = _STYLES.index(style) * stride // len(self.series)
        marked = [at % stride == first for at in range(len(rows))]
        sized = [
            (*row, 7, 14) if mark else (*row, 2, 0) for row, mark in zip(rows, marked, strict=True)
        ]
        dots = hv.Points(sized, vdims=["about", "pixels", "area"])
        hover = [("", "@about")]
        dots.opts(
            backend="bokeh", color=colour, marker=on_screen, size="pixels", hover_tooltips=hover
        )
        dots.opts(backend="matplotlib", color=colour, marker=on_paper, s="area")
        return [*layers, dots]

    def _screen_key(self, plot: Any, _: hv.Overlay) -> None:
        figure, items = plot.state, []
        for series, style in zip(self.series, _STYLES, strict=False):
            sample = figure.scatter([np.nan], [np.nan], color=style.colour, marker=style.on_screen)
            items.append(LegendItem(label={"value": series.label}, renderers=[sample]))
        if self.budget is not None:
            line = figure.line([np.nan], [np.nan], color=RED, line_dash="dashed")
            items.append(LegendItem(label="budget", renderers=[line]))
        key = Legend(items=items, border_line_color=None, label_text_font_size="11px")
        figure.add_layout(key.clone(margin=4, padding=2, spacing=0), "right")

    def _paper_key(self, plot: Any, _: hv.Overlay) -> None:
        axes, labels = plot.handles["axis"], [series.label for series in self.series]
        width = 1.1 if self.joined else 0
        keys = [
            Line2D([], [], lw=width, ls=dashes, color=colour, marker=marker, ms=4)
            for colour, _unused, marker, dashes in _STYLES[: len(labels)]
        ]
        if self.budget is not None:
            keys.append(Line2D([], [], lw=0.7, ls="dashed", color=RED))
            labels.append("budget")
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.02, 1)}
        if axes.figure.get_figwidth() < _NARROW_INCHES:
            columns = max(1, 46 // (max(map(len, labels), default=0) + 6))
            place = {"loc": "lower left", "bbox_to_anchor": (0, 1.03), "ncols": columns}
        spacing = {"borderpad": 0, "borderaxespad": 0, "handletextpad": 0.4, "columnspacing": 1}
        axes.legend(keys, labels, frameon=False, handlelength=2.4, **place, **spacing)


def rule(line: Any, colour: str, width: float, dashes: str = "solid") -> Any:
    """Styles any kind of line, for both backends."""
    line.opts(backend="bokeh", color=colour, line_width=width, line_dash=dashes)
    return line.opts(backend="matplotlib", color=colour, linewidth=0.7 * width, linestyle=dashes)


def framed(
    layers: Sequence[Any],
    x: Axis,
    y: Axis,
    titles: tuple[str, str],
    keys: tuple[Hook, Hook] | None = None,
    grid: bool = True,
) -> hv.Overlay:
    """The layers between two axes, for either backend. `keys` draw one on screen and on paper."""
    axes = {"xlabel": titles[0], "xlim": (x.low, x.high), "xticks": x.ticks, "xrotation": x.slant}
    axes |= {"ylabel": titles[1], "ylim": (y.low, y.high), "yticks": y.ticks}
    axes |= {"show_grid": grid, "show_legend": False}
    screen, paper = ([keys[0]], [keys[1]]) if keys else ([], [])
    overlay = hv.Overlay(list(layers)).opts(backend="bokeh", hooks=screen, **axes)
    return overlay.opts(backend="matplotlib", hooks=[_finish_paper, *paper], **axes)


def _finish_paper(plot: Any, _: hv.Overlay) -> None:
    axes = plot.handles["axis"]
    axes.set_aspect("auto")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    for layer in axes.collections:  # HoloViews numbers them from 0, which is under the grid.
        layer.set_zorder(layer.get_zorder() + 1)
    axes.grid(color="#e4e7ec", linewidth=0.5)
