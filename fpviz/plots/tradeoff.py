"""Precision against speed: each variant's error and time."""

import math
from dataclasses import dataclass
from functools import cached_property

import holoviews as hv
import pandas as pd

from fpviz.plots.axis import Axis, decades, time_axis
from fpviz.plots.curves import BLUE, GREY, INK, ORANGE, framed
from fpviz.plots.error_bands import banded_error_axis
from fpviz.results import wording
from fpviz.results.result import Result, Variant

# Okabe and Ito's colours. The ring is large and empty, so a point at the same place shows in it.
_RING = "as written"
_STYLES = {  # Colour, Bokeh's marker, Matplotlib's marker.
    _RING: (INK, "circle", "o"),
    "double": (BLUE, "square", "s"),
    "float": ("#009e73", "circle", "o"),
    "half": (ORANGE, "triangle", "^"),
}
_OTHER = ("#cc79a7", "diamond", "D")
_REACH = 10  # The plot ends this far beyond the medians, as a factor.
# As shares of the plot: a label's height, a letter's width, and the room kept for a label.
_LINE, _LETTER, _WORD = 0.085, 0.022, 0.28


@dataclass(frozen=True, eq=False)
class Tradeoff:
    result: Result

    inches = (4.8, 3.2)

    @cached_property
    def _axes(self) -> tuple[Axis, Axis]:
        variants = self.result.variants
        rounds = [seconds for variant in variants for seconds in variant.seconds]
        medians = [variant.median_seconds for variant in variants]
        errors = [variant.error for variant in variants]
        # One disturbed round, or a timer that says 0, must not squeeze the points together.
        fastest = max(min(rounds), min(medians) / _REACH)
        slowest = min(max(rounds), max(medians) * _REACH)
        return time_axis(medians, fastest, slowest), banded_error_axis(errors)

    @cached_property
    def points(self) -> dict[str, tuple[float, float]]:
        """Where each variant is drawn, in the plot's coordinates."""
        time, error = self._axes
        places = zip(time.positions, error.positions, strict=True)
        return dict(zip((variant.name for variant in self.result.variants), places, strict=True))

    def _apart(self, a: tuple[float, float], b: tuple[float, float]) -> float:
        """A distance that is under 1 where two labels would touch."""
        time, error = self._axes
        return max(abs(a[0] - b[0]) / time.span / _WORD, abs(a[1] - b[1]) / error.span / _LINE)

    @cached_property
    def labels(self) -> dict[str, tuple[float, float]]:
        """Each name goes to the nearest free line above or below its point."""
        time, error = self._axes
        line = error.span * _LINE
        placed: dict[str, tuple[float, float]] = {}
        for variant in self.result.variants:
            x, y = self.points[variant.name]
            reach = len(variant.label) * _LETTER * time.span / 2
            x = min(max(x, time.low + reach), time.high - reach)
            taken = [*self.points.values(), *placed.values()]
            slots = [(x, y + lines * line) for n in range(1, 9) for lines in (n, -n)]
            # Beyond a break, a name would seem to belong to another band.
            slots.sort(key=lambda slot: any((slot[1] < at) != (y < at) for at in error.breaks))
            free = (
                slot
                for slot in slots
                if error.low + line / 2 < slot[1] < error.high - line / 2
                and all(self._apart(slot, other) > 0.9 for other in taken)
                and all(abs(slot[1] - rule) > line / 2 for rule in error.breaks)
            )
            placed[variant.name] = next(free, slots[0])
        return placed

    def variant_at(self, x: float, y: float, selected: str | None = None) -> str | None:
        """The variant whose label or point is here. Clicks on coincident points take turns."""
        time, error = self._axes
        distances = {
            name: math.hypot((x - a) / time.span, (y - b) / error.span * 0.6)
            for name, (a, b) in self.points.items()
        }
        nearest = min(distances.values())
        if nearest > 0.027:
            named = (name for name, at in self.labels.items() if self._apart((x, y), at) < 0.5)
            return next(named, None)
        tied = [name for name, distance in distances.items() if distance < nearest + 0.015]
        return tied[(tied.index(selected) + 1) % len(tied)] if selected in tied else tied[0]

    def plot(self) -> hv.Overlay:
        time, error = self._axes
        variants = self.result.variants
        colours = {name: _STYLES.get(name, _OTHER)[0] for name in self.points}
        bars = hv.Segments(
            [
                (decades(min(each.seconds)), y, decades(max(each.seconds)), y, colours[each.name])
                for each, y in zip(variants, error.positions, strict=True)
            ],
            vdims="colour",
        )
        bars.opts(backend="bokeh", color="colour", line_width=2, alpha=0.6)
        bars.opts(backend="matplotlib", color="colour", linewidth=1.2, alpha=0.6)
        names = hv.Labels(
            [(*self.labels[each.name], each.label, colours[each.name]) for each in variants],
            vdims=["text", "colour"],
        )
        names.opts(backend="bokeh", text_color="colour", text_font_size="12px")
        names.opts(backend="matplotlib", color="colour", size=8)
        layers = [bars, names, *map(self._point, variants)]
        for y in error.breaks:
            rule = hv.HLine(y).opts(backend="bokeh", color=GREY, line_width=1, line_dash="4 4")
            layers.append(rule.opts(backend="matplotlib", color=GREY, lw=0.7, linestyle="--"))
        return framed(layers, time, error, ("Device time (logarithmic)", "Relative error"))

    def _point(self, variant: Variant) -> hv.Points:
        colour, on_screen, on_paper = _STYLES.get(variant.name, _OTHER)
        fastest, slowest = map(wording.duration, (min(variant.seconds), max(variant.seconds)))
        time = f"{wording.duration(variant.median_seconds)} ({fastest} to {slowest})"
        about = (variant.label, wording.relative_error(variant.error), time)
        point = hv.Points([self.points[variant.name] + about], vdims=["variant", "error", "time"])
        fill = None if variant.name == _RING else colour
        point.opts(
            backend="bokeh",
            marker=on_screen,
            size=10 if fill else 19,
            fill_color=fill,
            line_color=colour,
            line_width=1.5,
            hover_tooltips=[("Variant", "@variant"), ("Error", "@error"), ("Time", "@time")],
        )
        point.opts(
            backend="matplotlib",
            marker=on_paper,
            s=28 if fill else 130,
            facecolors=fill or "none",
            edgecolors=colour,
        )
        return point

    @property
    def title(self) -> str:
        return f"{self.result.provenance.name}: precision against speed"

    @property
    def method(self) -> str:
        rounds = min(len(variant.seconds) for variant in self.result.variants)
        return (
            f"Median and range of {rounds} rounds on {self.result.provenance.device}; "
            "transfers are not counted."
        )

    @property
    def caption(self) -> str:
        return f"{self.method} The error is the worst output's. Buffers keep their types."

    def table(self) -> pd.DataFrame:
        """One record for each timed round."""
        return pd.DataFrame(
            {
                "variant": variant.name,
                "as_written": not variant.changed,
                "relative_error": variant.error,
                "median_seconds": variant.median_seconds,
                "round": index,
                "seconds": seconds,
                "device": self.result.provenance.device,
            }
            for variant in self.result.variants
            for index, seconds in enumerate(variant.seconds)
        )
