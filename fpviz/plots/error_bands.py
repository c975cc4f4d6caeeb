"""An axis of errors that a few far ones cannot stretch."""

import math
from collections.abc import Sequence
from dataclasses import replace

from fpviz.plots.axis import Axis, error_axis
from fpviz.results.wording import power_of_ten

_WIDEST, _KEPT = 1e12, 1e8  # As ratios: what may stand to scale, and what does if there is more.


def banded_error_axis(errors: Sequence[float], budget: float = 0, **room: float) -> Axis:
    """Errors far from the rest join the bands at 0 and infinity. The `budget` stays to scale."""
    sizes = [error for error in errors if 0 < error < math.inf]
    if not sizes or max(sizes) <= _WIDEST * min(sizes):
        return error_axis(errors, **room)
    # An error over 1 has no digit right, so its size says little.
    ceiling = max(budget, min(1, budget * _KEPT)) if budget else 1
    top = max((size for size in sizes if size <= ceiling), default=min(sizes))
    floor = min(top / _KEPT, budget or top)
    small, large = [s for s in sizes if s < floor], [s for s in sizes if s > top]
    moved = dict.fromkeys(small, 0.0) | dict.fromkeys(large, math.inf)
    axis = error_axis([moved.get(error, error) for error in errors], **room)
    ticks = list(axis.ticks)
    if small:
        ticks[0] = ticks[0][0], f"≤ {power_of_ten(math.ceil(math.log10(max(small))))}"
    if large:
        label = f"≥ {power_of_ten(math.floor(math.log10(min(large))))}"
        ticks[-1] = ticks[-1][0], label if all(map(math.isfinite, errors)) else f"{label}, ∞"
    return replace(axis, ticks=ticks)
