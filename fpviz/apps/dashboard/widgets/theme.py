"""Plots are described in the colours of paper. This turns one dark on the screen, and back."""

import colorsys
from collections.abc import Iterator
from typing import Any

import numpy as np
from bokeh.model import Model
from bokeh.models import ColumnDataSource, LinearColorMapper
from bokeh.plotting import figure
from matplotlib.colors import is_color_like, to_hex, to_rgb, to_rgba

_CARD, _INK = np.array(to_rgb("#181c23")), np.array(to_rgb("#f2f5f9"))  # As in page.css.
Change = tuple[Model, str, Any, Any]  # A property, with its light value and its dark one.


def on_dark(colour: Any) -> Any:
    """Greys swap ends, and other colours are lightened."""
    if not (isinstance(colour, str) and is_color_like(colour) and to_rgba(colour)[3] == 1):
        return colour
    rgb = to_rgb(colour)
    hue, lightness, saturation = colorsys.rgb_to_hls(*rgb)
    if max(rgb) - min(rgb) < 0.15:
        return to_hex(_INK + (_CARD - _INK) * lightness**1.3)
    return to_hex(colorsys.hls_to_rgb(hue, max(lightness, 0.6), min(saturation, 0.85)))


def _changes(plot: figure) -> Iterator[Change]:
    for model in plot.references():
        for name in model.properties():
            if name.endswith("_color") and (old := getattr(model, name)) != on_dark(old):
                yield model, name, old, on_dark(old)
        if isinstance(model, LinearColorMapper):  # Heat is what stands out, so it turns bright.
            yield model, "palette", model.palette, list(model.palette)[::-1]
        if isinstance(model, ColumnDataSource):
            data = dict(model.data)
            if names := [name for name in data if name.endswith(("color", "colour"))]:
                yield model, "data", data, data | {n: [*map(on_dark, data[n])] for n in names}


class Lighting:
    def __init__(self, plot: figure) -> None:
        self._plot, self._changes = plot, list[Change]()

    def set(self, dark: bool) -> None:
        if dark and not self._changes:
            self._changes = list(_changes(self._plot))
        for model, name, *values in self._changes:
            setattr(model, name, values[dark])
