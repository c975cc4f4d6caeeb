"""Axes in plain coordinates, so that screen and paper place every tick alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fpviz.results import grid, wording

_LETTERS = 72  # About as many as fit along a plot.
_MOST_SLANTED = 30

Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Ticks
    positions: list[float]  # Of the numbers that it was made for.
    breaks: list[float] = field(default_factory=list)  # Where its scale is interrupted.
    slant: int = 0

    @property
    def span(self) -> float:
        return self.high - self.low


def error_axis(errors: Sequence[float], margin: float = 0.21, gap: float = 0.4) -> Axis:
    """Logarithmic, in units of decades, which leaves room for bands at 0 and infinity."""
    decades = [math.log10(error) for error in errors if 0 < error < math.inf]
    low, high = math.floor(min(decades, default=-8)), math.ceil(max(decades, default=-6))
    step = max(1, math.ceil((high - low) / 5))
    low -= low % step
    high = low + step * max(1, math.ceil((high - low) / step))
    ticks = [(float(power), wording.power_of_ten(power)) for power in range(low, high + 1, step)]
    gap *= high - low
    zero, infinity = low - gap, high + gap
    breaks = []
    if 0 in errors:
        ticks.insert(0, (zero, "0"))
        breaks.append(low - gap / 2)
    if not all(map(math.isfinite, errors)):
        ticks.append((infinity, "∞, NaN"))
        breaks.append(high + gap / 2)
    positions = [
        infinity if not math.isfinite(error) else math.log10(error) if error else zero
        for error in errors
    ]
    margin *= ticks[-1][0] - ticks[0][0]
    return Axis(ticks[0][0] - margin, ticks[-1][0] + margin, ticks, positions, breaks)


def decades(seconds: float) -> float:
    return math.log10(max(seconds, 1e-9))  # Device timers count nanoseconds, and can say 0.


def time_axis(medians: Sequence[float], fastest: float, slowest: float) -> Axis:
    low, high = decades(fastest), decades(slowest)
    margin = max(0.13 * (high - low), (0.8 - (high - low)) / 2)
    low, high = low - margin, high + margin
    multiples = (1, 2, 5) if high - low < 1.7 else (1, 3) if high - low < 3 else (1,)
    times = [
        m * 10.0**power for power in range(math.floor(low), math.ceil(high)) for m in multiples
    ]
    ticks = [(math.log10(t), wording.duration(t)) for t in times if low <= math.log10(t) <= high]
    return Axis(low, high, ticks, [decades(median) for median in medians])


def labelled(
    positions: Sequence[float], labels: Sequence[str], margin: float, first: int = 0
) -> Axis:
    """With as many of the labels as fit, outward from the `first`."""
    low, high = min(positions) - margin, max(positions) + margin
    room = (max(map(len, labels)) + 2) / _LETTERS * (high - low)
    ticks: Ticks = []
    for at in sorted(range(len(labels)), key=lambda at: abs(positions[at] - positions[first])):
        if all(abs(positions[at] - taken) >= room for taken, _ in ticks):
            ticks.append((positions[at], labels[at]))
    return Axis(low, high, sorted(ticks), list(positions))


def cell_axis(swept: grid.Axis) -> Axis:
    """Each value has a cell of unit width."""
    labels, centres = [label[:24] for label in swept.labels], np.arange(len(swept.values)) + 0.5
    if swept.kind == "inputs":
        axis = labelled(centres.tolist(), labels, 0.5, swept.values.index("x1"))
        shifts = [float(at) for at, label in enumerate(labels) if label.startswith("+")]
        return Axis(axis.low, axis.high, axis.ticks, axis.positions, shifts[:1])
    axis = labelled(centres.tolist(), labels, 0.5)
    if swept.is_numeric or len(axis.ticks) == len(labels) or len(labels) > _MOST_SLANTED:
        return axis
    # A name that is left out cannot be guessed from its neighbours.
    ticks = list(zip(axis.positions, labels, strict=True))
    return Axis(axis.low, axis.high, ticks, axis.positions, slant=45)


def value_axis(swept: grid.Axis) -> tuple[Axis, str]:
    """Numbers stand to scale, which is logarithmic if that spaces them more evenly."""
    if not swept.is_numeric or len(swept.values) < 2:
        return cell_axis(swept), swept.title
    values, title = np.array(swept.values, float), swept.title
    if values.min() > 0 and _unevenness(np.log(values)) < _unevenness(values) / 1.01:
        values, title = np.log10(values), f"{title} (logarithmic)"
    return labelled(values.tolist(), swept.labels, float(np.ptp(values)) * 0.05), title


def _unevenness(values: np.ndarray) -> float:
    return float(np.diff(np.sort(values)).max() / (np.ptp(values) or 1))
