"""Every variant that a tuning measured: error against speed-up, with the Pareto front."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import holoviews as hv
import pandas as pd

from fpviz.plots.axis import Axis, error_axis
from fpviz.plots.curves import finish_paper, frame, rule
from fpviz.results import wording
from fpviz.studies.tuning import sentences
from fpviz.studies.tuning.model import Point, Tuning

_INK, _GREY, _BLUE, _ORANGE, _RED = "#1f2733", "#9aa3af", "#0072b2", "#d55e00", "#cf222e"
_STYLES = {  # Colour, Bokeh's marker, Matplotlib's marker.
    "other": (_GREY, "circle", "o"),
    "front": (_BLUE, "square", "s"),
    "own": (_ORANGE, "diamond", "D"),
    "emulated": (_INK, "triangle", "^"),
}
_TICKS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.2, 1.5, 2, 3, 5, 10, 20, 30, 50, 100)
_LINE, _LETTER = 0.055, 0.016  # As shares of the plot.


@dataclass(frozen=True, eq=False)
class TuningFront:
    tuning: Tuning
    marked: bool = True  # With the budget and the best variant.

    inches = (6.5, 3.6)

    @cached_property
    def _errors(self) -> Axis:
        """The last position is the budget's."""
        errors = [point.least_budget for point in self.tuning.points]
        return error_axis([*errors, self.tuning.max_error], margin=0.1, gap=0.15)

    @cached_property
    def _least_to_scale(self) -> float:
        """Half can be 50 times as slow on a CPU, and would squeeze the front into a corner."""
        return min([1, *(each.timing.ratio for each in self.tuning.front if each.timing)]) / 2

    def _band(self, point: Point) -> str:
        """Empty for a point that is drawn to scale."""
        if point.timing is None:
            return "not timed"
        return f"< {self._least_to_scale:.2g}×" * (point.timing.ratio < self._least_to_scale)

    @cached_property
    def _speeds(self) -> Axis:
        """Logarithmic. What has no time, or is far slower than the front, stands on the left."""
        points = self.tuning.points
        timings = [point.timing for point in points if point.timing and not self._band(point)]
        ends = [math.log10(end) for each in timings for end in each.interval]
        margin = max(0.1 * (max(ends) - min(ends)), 0.04)
        low, high = min(ends) - margin, max(ends) + margin
        ticks: list[tuple[float, str]] = []
        for tick in sorted(_TICKS, key=lambda tick: (tick != 1, tick not in (0.1, 0.5, 2, 10))):
            at = math.log10(tick)
            if low < at < high and all(abs(at - x) > 0.08 * (high - low) for x, _ in ticks):
                ticks.append((at, f"{tick:g}×"))
        width, names = 0.18 * (high - low), sorted(set(map(self._band, points)) - {""})
        bands = {name: low - (at + 0.5) * width for at, name in enumerate(names)}
        positions = [
            math.log10(point.timing.ratio) if point.timing and not band else bands[band]
            for point, band in zip(points, map(self._band, points), strict=True)
        ]
        ticks += [(at, name) for name, at in bands.items()]
        breaks = [at + width / 2 for at in bands.values()]
        return Axis(low - len(bands) * width, high, sorted(ticks), positions, breaks)

    @cached_property
    def places(self) -> dict[str, tuple[float, float]]:
        """Where each variant is drawn, in the plot's coordinates."""
        rows = zip(self.tuning.points, self._speeds.positions, self._errors.positions, strict=False)
        return {point.name: (x, y) for point, x, y in rows}

    def height_of(self, error: float) -> float:
        """Within the plot, whatever the error."""
        axis = self._errors
        return min(max(math.log10(error) if error else axis.low, axis.low), axis.high)

    def point_at(self, x: float, y: float, selected: str | None = None) -> str | None:
        """Clicks on points that coincide take turns."""
        distances = {
            name: math.hypot((x - a) / self._speeds.span, 0.5 * (y - b) / self._errors.span)
            for name, (a, b) in self.places.items()
        }
        near = sorted((n for n in distances if distances[n] < 0.025), key=distances.__getitem__)
        tied = sorted(name for name in near if distances[name] < distances[near[0]] + 0.006)
        if selected in tied:
            return tied[(tied.index(selected) + 1) % len(tied)]
        return near[0] if near else None

    def _kind(self, point: Point) -> str:
        if point.timing is None:
            return "emulated"
        if point.name.startswith(("by hand", "rewrite")):
            return "own"
        return "front" if any(point is each for each in self.tuning.front) else "other"

    def _labels(self) -> hv.Labels:
        """Above its point, or below where the front rises from it, unless that place is taken."""
        across, up, best = self._speeds, self._errors, self.tuning.best
        front = {point.name for point in self.tuning.front}
        placed: list[tuple[float, float, str]] = []
        for point in self.tuning.points:
            numbered = point.name.startswith("variant")
            if text := "best" * (self.marked and point is best) if numbered else point.name:
                (x, y), reach = self.places[point.name], len(text) * _LETTER * across.span / 2
                x = min(max(x, across.low + reach), across.high - reach)
                step = _LINE * up.span * (-1 if point.name in front else 1)
                slots = [y + lines * step for lines in (1, -1, 2, -2, 3, -3)]
                taken = [b for a, b, _ in placed if abs(a - x) < 2 * reach]
                free = (s for s in slots if all(abs(s - b) > 0.9 * _LINE * up.span for b in taken))
                placed.append((x, next((s for s in free if up.low < s < up.high), y), text))
        labels = hv.Labels(placed, vdims="text")
        labels.opts(backend="bokeh", text_color=_INK, text_font_size="11px")
        return labels.opts(backend="matplotlib", color=_INK, size=7)

    def _dots(self, kind: str, points: list[Point]) -> hv.Points:
        colour, on_screen, on_paper = _STYLES[kind]
        rows = [
            (
                *self.places[p.name],
                p.name,
                wording.relative_error(p.worst_error),
                wording.relative_error(p.least_budget),
                sentences.speed(p),
            )
            for p in points
        ]
        dots = hv.Points(rows, vdims=["variant", "error", "budget", "speed"])
        hover = [
            ("Variant", "@variant"),
            ("Worst error", "@error"),
            ("Least budget", "@budget"),
            ("Speed", "@speed"),
        ]
        dots.opts(backend="bokeh", color=colour, marker=on_screen, size=9, hover_tooltips=hover)
        return dots.opts(backend="matplotlib", color=colour, marker=on_paper, s=18)

    def plot(self) -> hv.Overlay:
        tuning, places = self.tuning, self.places
        bars = [
            (low, places[point.name][1], high, places[point.name][1])
            for point in tuning.points
            if point.timing and not self._band(point)
            for low, high in [map(math.log10, point.timing.interval)]
        ]
        corners = [places[point.name] for point in tuning.front]
        rises = [y for _, y in corners[1:]] + [self._errors.high]
        stairs = [
            at for (x, y), top in zip(corners, rises, strict=False) for at in ((x, y), (x, top))
        ]
        layers: list[Any] = [rule(hv.Segments(bars), _GREY, 1.5), rule(hv.Path([stairs]), _BLUE, 1)]
        layers += [rule(hv.HLine(y), _GREY, 1, "dotted") for y in self._errors.breaks]
        layers += [rule(hv.VLine(x), _GREY, 1, "dotted") for x in self._speeds.breaks]
        for kind in _STYLES:
            if points := [point for point in tuning.points if self._kind(point) == kind]:
                layers.append(self._dots(kind, points))
        if self.marked:
            ring = hv.Points([places[tuning.best.name]])
            ring.opts(backend="bokeh", size=19, fill_color=None, line_color=_INK)
            ring.opts(backend="matplotlib", s=110, facecolors="none", edgecolors=_INK)
            layers += [ring, rule(hv.HLine(self._errors.positions[-1]), _RED, 1.2, "dashed")]
        by_norm = all(point.least_budget == point.worst_error for point in tuning.points)
        labels = "Speed-up (logarithmic)", "Relative error" if by_norm else "Least budget"
        axes = frame(self._speeds, self._errors, labels)
        overlay = hv.Overlay([*layers, self._labels()]).opts(backend="bokeh", **axes)
        return overlay.opts(backend="matplotlib", hooks=[finish_paper], **axes)

    @property
    def title(self) -> str:
        return f"{self.tuning.provenance.name}: tuned variants"

    @property
    def caption(self) -> str:
        return (
            "Each point is a measured variant. Squares are on the Pareto front, diamonds were made "
            "by hand, and triangles are emulated. Bars are 98% intervals, and the dashed line is "
            f"the budget. {sentences.METHOD} {sentences.verdict(self.tuning)}"
        )

    def table(self) -> pd.DataFrame:
        return self.tuning.table()
