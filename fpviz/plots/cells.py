"""A grid of coloured cells, as every heatmap draws it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.models import HoverTool
from matplotlib.patches import Patch, Rectangle
from matplotlib.transforms import ScaledTranslation, blended_transform_factory
from numpy.typing import NDArray

from fpviz.plots.axis import Axis, Ticks
from fpviz.plots.scale import HATCH, NOT_MEASURED, Scale

UNMEASURED = -1.0  # As a position on the scale. NaN is hatched.
SPOILT = "#00b4d8"  # In white, a small cell that is not finite would pass for an exact one.

# HoloViews looks for the data's range, which is empty when no site ran. The scale is fixed anyway.
warnings.filterwarnings("ignore", "All-NaN slice", module="holoviews")


def hatching(spoilt: bool) -> str:
    return "NaN or infinity" if spoilt else "did not run"


@dataclass(frozen=True, eq=False)
class Cells:
    """Rows run down from y = 0, and columns right from x = 0, one unit each."""

    positions: NDArray[np.float64]
    scale: Scale
    columns: Axis
    row_ticks: Ticks
    titles: tuple[str, str]
    spoilt: bool = False  # Hatched cells are not finite. Otherwise they did not run.
    texts: NDArray[np.str_] | None = None  # Written in the cells, where there is room.
    vacant: int = 0  # Cells at the end of the last row that stand for nothing.

    def image(self, hover: HoverTool, fields: Mapping[str, NDArray[Any]]) -> hv.Image:
        rows, columns = self.positions.shape
        image = hv.Image(
            np.dstack([self.positions, *fields.values()]),
            bounds=(0, -rows, columns, 0),
            vdims=["position", *fields],
        )
        common = {
            "xlabel": self.titles[0],
            "ylabel": self.titles[1],
            "xticks": self.columns.ticks,
            "xrotation": self.columns.slant,
            "yticks": self.row_ticks,
            "cmap": list(self.scale.palette),
            "clim": (0, self.scale.top),
            "clipping_colors": {"NaN": "transparent", "min": NOT_MEASURED},
        }
        bar = {"colorbar": True, "clabel": self.scale.label, "cticks": list(self.scale.ticks)}
        image.opts(backend="bokeh", tools=[hover], hooks=[self._finish_screen], **bar, **common)
        return image.opts(
            backend="matplotlib", interpolation="none", hooks=[self._finish_paper], **common
        )

    def _separators(self) -> Sequence[int]:
        rows = len(self.positions)
        return range(-1, -rows, -1) if rows <= 40 else ()

    def _writing(self, most_rows: int) -> list[tuple[float, float, str, str]]:
        rows, columns = self.positions.shape
        if self.texts is None or rows > most_rows or columns > 10:
            return []
        dark = self.positions > 0.45 * self.scale.top
        return [
            (column + 0.5, -row - 0.5, str(text), "white" if dark[row, column] else "black")
            for (row, column), text in np.ndenumerate(self.texts)
            if text
        ]

    def _finish_screen(self, plot: Any, _: hv.Image) -> None:
        figure, (rows, columns) = plot.state, self.positions.shape
        plot.handles["glyph_renderer"].level = "glyph"
        hatch = {"hatch_pattern": "/", "hatch_color": HATCH, "hatch_scale": 7}
        if np.isnan(self.positions).any():
            ground = SPOILT if self.spoilt else None
            figure.hstrip(y0=[-rows], y1=[0], color=ground, level="image", **hatch)
        if self.vacant:
            figure.quad([columns - self.vacant], [columns], [1 - rows], [-rows], color="white")
        figure.hspan(y=list(self._separators()), line_color="white")
        figure.vspan(x=self.columns.breaks, line_color="white", line_width=3)
        if writing := self._writing(20):
            x, y, text, colour = map(list, zip(*writing, strict=True))
            centred = {"text_align": "center", "text_baseline": "middle", "text_font_size": "11px"}
            figure.text(x, y, text, text_color=colour, **centred)

    def _finish_paper(self, plot: Any, _: hv.Image) -> None:
        axes, (rows, columns) = plot.handles["axis"], self.positions.shape
        axes.set_aspect("auto")
        # Where only some rows have a label, a tick says which.
        axes.tick_params(axis="y", length=0 if len(axes.get_yticks()) >= rows else 2.5, pad=2)
        axes.spines[:].set_visible(False)  # They would cover a thin cell at the edge.
        # HoloViews places its own bar before the aspect is known.
        inches = axes.figure.dpi_scale_trans + ScaledTranslation(1, 0, axes.transAxes)
        to_the_right = blended_transform_factory(inches, axes.transAxes)
        beside = axes.inset_axes((0.05, 0, 0.08, 1), transform=to_the_right)
        bar = axes.figure.colorbar(plot.handles["artist"], beside, label=self.scale.label)
        bar.set_ticks(list(dict(self.scale.ticks)), labels=list(dict(self.scale.ticks).values()))
        for edge in self._separators():
            axes.axhline(edge, color="white", linewidth=0.5, zorder=2)
        for x in self.columns.breaks:
            axes.axvline(x, color="white", linewidth=1.5, zorder=2)
        for x, y, text, colour in self._writing(32):
            axes.text(x, y, text, color=colour, fontsize=7, ha="center", va="center_baseline")
        if self.vacant:
            corner = columns - self.vacant, -rows
            axes.add_patch(Rectangle(corner, self.vacant, 1, color="white", lw=0.5, zorder=2))
        keys = []
        if np.isnan(self.positions).any():
            look: Any = {
                "facecolor": SPOILT if self.spoilt else "white",
                "edgecolor": HATCH,
                "hatch": "/////",
            }
            axes.patch.set(**look)
            keys.append(Patch(label=hatching(self.spoilt), **look))
        if (self.positions == UNMEASURED).sum() > self.vacant:
            keys.append(Patch(facecolor=NOT_MEASURED, label="not measured"))
        if keys:
            place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
            axes.legend(handles=keys, ncols=2, frameon=False, **place)
