"""A logarithmic axis that also has room for negative numbers, zeros and infinities."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from fpviz.plots.axis import Axis, Ticks
from fpviz.results import wording

_GAP = 0.14  # From zero to the least size, and from the greatest to infinity.
_MARGIN = 0.05


@dataclass(frozen=True)
class LogScale:
    """Zero stands at 0, and sizes take one unit beyond a gap. Negative numbers mirror them."""

    low: float  # The logarithms of the least and the greatest size.
    high: float
    kinds: frozenset[float]  # Which there are, of -inf, -1, 0, 1 and inf.

    @staticmethod
    def of(numbers: NDArray[np.float64]) -> "LogScale":
        sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
        low, high = np.log10([sizes.min(), sizes.max()]) if sizes.size else (0, 0)
        slack = 0.5 if high - low < 1e-12 else 0
        signs = np.where(np.isinf(numbers), numbers, np.sign(numbers))
        kinds = frozenset(k for k in (-math.inf, -1, 0, 1, math.inf) if (signs == k).any())
        return LogScale(float(low - slack), float(high + slack), kinds or frozenset({1}))

    def positions(self, numbers: Any) -> Any:
        with np.errstate(divide="ignore", invalid="ignore"):
            along = _GAP + (np.log10(np.abs(numbers)) - self.low) / (self.high - self.low)
            along = np.where(np.isinf(numbers), 1 + 2 * _GAP, along)
            return np.where(numbers == 0, 0, np.sign(numbers) * along)

    def number(self, position: float) -> float:
        """The one that is drawn nearest to it."""
        along = abs(position) - _GAP
        if not -_GAP / 2 < along < 1 + _GAP / 2:
            return math.copysign(math.inf, position) if along > 0 else 0.0
        with np.errstate(over="ignore"):
            size = np.power(10.0, self.low + along * (self.high - self.low))
        return math.copysign(size, position)

    def rounded(self, number: float) -> float:
        """To more digits than a pointer can tell apart."""
        digits = 3 + max(0, math.ceil(-math.log10(self.high - self.low)))
        return float(f"{number:.{digits}g}")

    def axis(self, infinite: str = "∞") -> Axis:
        signs = sorted(self.kinds & {-1, 1})
        ticks: Ticks = [(0.0, "0")] if 0 in self.kinds else []
        ends, breaks = [0.0] if ticks else [], []
        for sign in signs:
            minus = "−" if sign < 0 else ""
            marks = self._marks(6 // len(signs))
            ticks += [(sign * float(self.positions(size)), minus + text) for size, text in marks]
            ends += [sign * _GAP, sign * (1 + _GAP)]
            breaks += [sign * _GAP / 2] if len(self.kinds & {-1, 0, 1}) > 1 else []
        for kind in self.kinds & {-math.inf, math.inf}:
            ticks.append((float(self.positions(kind)), infinite if kind > 0 else f"−{infinite}"))
            ends.append(ticks[-1][0])
            breaks.append(math.copysign(1 + 1.5 * _GAP, kind))
        return Axis(min(ends) - _MARGIN, max(ends) + _MARGIN, sorted(ticks), [], breaks)

    def _marks(self, most: int) -> list[tuple[float, str]]:
        reach = 0.03 * (self.high - self.low)
        first = max(-323, math.ceil(self.low - reach))
        last = min(308, math.floor(self.high + reach))
        if last - first >= 1:
            step = math.ceil((last - first + 1) / most)
            powers = [power for power in range(first, last + 1) if power % step == 0]
            return [(10.0**power, wording.power_of_ten(power)) for power in powers]
        unit = 10.0 ** max(math.floor(self.low), -307)  # The locator fails on tiny numbers.
        low, high = (10 ** (end - math.log10(unit)) for end in (self.low, self.high))
        marks = MaxNLocator(most - 1, steps=[1, 2, 5]).tick_values(low, high)
        return [(m * unit, f"{m * unit:.13g}") for m in marks if low * 0.999 <= m <= high * 1.001]
