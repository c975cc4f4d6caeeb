"""Lays a plot out at its printed size, so that its type has the size that the preset names."""

import itertools
import re
import textwrap
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from fpviz.errors import Error
from fpviz.plots.fonts import MONO, SANS, drawable

_USUAL_POINTS = 8  # Plots give their own sizes of type as for this one.
_SMALLEST_POINTS, _SHORTEST_NAME = 5, 6
_LETTER, _LINE = 0.56 / 72, 1.3 / 72  # A letter's mean width and a line's height, a point of type.
_NUMBER = re.compile(r"[-−+x×≤ ]*[\d∞].*")

STYLE: dict[str, Any] = {
    "font.family": SANS,
    "font.size": _USUAL_POINTS,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "hatch.linewidth": 0.5,
    "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
    "svg.hashsalt": "fpviz",  # A redrawn figure is then the same file.
    "text.hinting": "no_hinting",  # It would move the listing's characters off their grid.
    "text.parse_math": False,  # People's file names are not formulas.
}


@dataclass(frozen=True)
class Preset:
    width: float  # In inches.
    tallest: float
    points: float
    slide: bool = False  # It has exactly that height, a title and a foot.

    @staticmethod
    def named(name: str) -> "Preset":
        if name not in PRESETS:
            raise Error(f"There is no preset {name!r}. Presets: {', '.join(PRESETS)}.")
        return PRESETS[name]

    @property
    def margin(self) -> float:
        """A page has margins of its own."""
        return 0.15 if self.slide else 0

    @property
    def inner_width(self) -> float:
        return self.width - 2 * self.margin

    def letters(self, points: float) -> int:
        return int((self.inner_width - 0.1) / (_LETTER * points))


PRESETS = {
    "one-column": Preset(3.3, 5.5, 7),
    "two-column": Preset(7.0, 6.0, 8),
    "slide": Preset(6.4, 3.6, 9, slide=True),
}
DEFAULT_PRESET = "two-column"


class Sheet:
    """A figure with one plot, between a heading and a foot, both of which may be empty."""

    def __init__(self, preset: Preset, heading: str, foot: str) -> None:
        self.preset = preset
        self.figure = Figure(dpi=300)  # Not pyplot's, which needs the main thread.
        self.axes = self.figure.add_subplot()
        large, small = preset.points * 1.15, min(preset.points * 0.85, 6.5)
        self._heading = textwrap.wrap(drawable(heading), preset.letters(large * 1.12), max_lines=2)
        self._foot = textwrap.wrap(drawable(foot.replace("`", "")), preset.letters(small))
        self._sizes = large, small
        self._above = preset.margin + (len(self._heading) * large * _LINE + 0.08 if heading else 0)
        self._below = preset.margin / 2 + (len(self._foot) * small * _LINE + 0.08 if foot else 0)

    @property
    def room(self) -> float:
        """The greatest height that the plot may have."""
        taken = self._above + self._below if self.preset.slide else 0
        return max(self.preset.tallest - taken, 2)

    def _frame(self, height: float) -> tuple[float, float, float, float]:
        """Sizes the figure, writes the heading and the foot, and gives the plot's part of it."""
        body = max(self.room, height) if self.preset.slide else height
        total, figure = self._above + body + self._below, self.figure
        figure.set_size_inches(self.preset.width, total)
        figure.texts.clear()
        (large, small), margin, width = self._sizes, self.preset.margin, self.preset.width
        left, top, bottom = (margin + 0.05) / width, margin + 0.05, margin / 2 + 0.04
        heading, foot = "\n".join(self._heading), "\n".join(self._foot)
        figure.text(left, 1 - top / total, heading, size=large, weight="bold", va="top")
        figure.text(left, bottom / total, foot, size=small, color="#444b55", va="bottom")
        under = self._below + body - height
        return margin / width, under / total, self.preset.inner_width / width, height / total

    def place(self, height: float) -> None:
        """For what was drawn to measure."""
        self.axes.set_position(self._frame(height))

    def fit(self, height: float) -> None:
        """For a plot, which was drawn with no knowledge of the preset."""
        self.axes.set_title("")
        scaled = self.preset.points / _USUAL_POINTS
        self._set_type(scaled)
        for parting in (True, True, False):  # Each step changes the room that the other has.
            wanted = self.room if self.preset.slide else height * scaled + self._crowding()
            ConstrainedLayoutEngine(rect=self._frame(min(wanted, self.room))).execute(self.figure)
            if parting:
                self._part_labels(self.axes)

    def _crowding(self) -> float:
        """The inches that a key above the plot and slanted labels would take from it."""
        slanted = [name for name in self.axes.get_xticklabels() if name.get_rotation()]
        taken = max((name.get_window_extent().height for name in slanted), default=0)
        if legend := self.axes.get_legend():
            box = legend.get_window_extent()
            taken += box.height if box.y0 >= self.axes.bbox.y1 - 1 else 0
        return taken / self.figure.dpi

    def _set_type(self, factor: float) -> None:
        longest = self.preset.letters(_USUAL_POINTS)
        sizes = {text: text.get_fontsize() for text in self.figure.findobj(Text)}
        for axis in self.figure.findobj(Axis):
            labels = [label.get_text() for label in axis.get_ticklabels()]
            if labels != (short := _cut_apart(list(map(drawable, labels)), longest // 2)):
                axis.set_ticks(axis.get_majorticklocs(), short)
            axis.set_tick_params(labelsize=self.preset.points)
        for text, size in sizes.items():
            family = MONO if MONO in text.get_fontfamily() else SANS
            lines = (drawable(line, family) for line in text.get_text().split("\n"))
            text.set(text="\n".join(lines), fontsize=float(size) * factor)
        on_cells = self.axes.images or self.axes.findobj(PatchCollection)
        for text in self.axes.texts:  # A long name must not squeeze the plot that it is in.
            text.set(in_layout=False, text=_cut(text.get_text(), longest))
            if not on_cells:  # Lines pass behind it.
                text.set(bbox={"facecolor": "white", "linewidth": 0, "pad": 0.5}, zorder=10)
        label = self.axes.xaxis.label
        label.set_text(textwrap.fill(label.get_text(), int(longest * 0.75), max_lines=3))
        if legend := self.axes.get_legend():
            for text in legend.get_texts():
                text.set_text(_cut(text.get_text(), min(longest * 2 // 3, 40)))

    @staticmethod
    def _part_labels(axes: Axes) -> None:
        """A number can be guessed from its neighbours, and a name cannot."""
        names = axes.get_xticklabels()
        if all(_NUMBER.fullmatch(name.get_text()) for name in names):
            for stride in range(2, len(names) + 1):
                if not _crowded(names, 1.3):
                    break
                for at, name in enumerate(names):
                    name.set_visible(at % stride == 0)
        elif names[0].get_rotation() or _crowded(names, 1.1):
            for name in names:
                name.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")
        rows = axes.get_yticklabels()
        while _crowded(rows, 1.0) and (size := float(rows[0].get_fontsize())) > _SMALLEST_POINTS:
            axes.tick_params(axis="y", labelsize=size - 0.5)
        # In the cells, whose colours say as much.
        written = list(axes.texts) if axes.images else []
        for text in written if rows else ():  # No taller than their rows.
            text.set_fontsize(min(float(text.get_fontsize()), float(rows[0].get_fontsize())))
        while _crowded(written, 1.12):
            size = float(written[0].get_fontsize()) - 0.5
            for text in written:
                text.set(fontsize=size, visible=size >= _SMALLEST_POINTS)


def _cut(text: str, most: int) -> str:
    """The longest name gives way first, so that a line's number and its operator stay."""
    if (excess := len(text) - most) <= 0:
        return text
    name = max(re.split(r"[\s:]", text), key=len)
    name = name if len(name) - excess >= _SHORTEST_NAME else text
    kept = len(name) - excess - 1
    return text.replace(name, f"{name[: kept - kept // 2]}…{name[len(name) - kept // 2 :]}", 1)


def _cut_apart(labels: list[str], most: int) -> list[str]:
    """Labels that differ must still differ."""
    while len(set(short := [_cut(label, most) for label in labels])) < len(set(labels)):
        most += 2
    return short


def _crowded(labels: list[Text], swell: float) -> bool:
    shown = (label for label in labels if label.get_visible() and label.get_text())
    boxes = (label.get_window_extent().expanded(swell, swell) for label in shown)
    return any(one.overlaps(other) for one, other in itertools.pairwise(boxes))
