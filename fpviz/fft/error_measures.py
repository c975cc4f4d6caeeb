"""The two errors that a budget can be on. Each row of an array is one spectrum."""

import math

import numpy as np

from fpviz.fft.candidates import Array

L2, WEAK = "l2", "weak"
MEASURES = {L2: "L2 error", WEAK: "error of the weak bins"}

WEAK_SHARE = 0.1
# Bins that are zero on paper have no relative error, so they count as this far under the rest.
DEEPEST = 1e8
# Tests draw their budgets evenly between these, on a logarithmic scale.
BUDGETS = {L2: (1e-10, 1e-1), WEAK: (1e-6, 1e-1)}


def _weak_count(bins: int, share: float) -> int:
    return max(int(bins * share), 1)


def depth_of(power: Array, share: float = WEAK_SHARE) -> Array:
    """How many times the weakest bins lie under the root mean square, given power in its units."""
    count = _weak_count(power.shape[1], share)
    weak = np.partition(power, count - 1)[:, :count].mean(axis=1)
    depth: Array = np.maximum(weak, DEEPEST**-2) ** -0.5
    return depth


def weak_error(noise: float, depth: float) -> float:
    """`depth` is that of a result, whose weak bins may owe some of their size to the noise."""
    share = noise * depth
    return share / (1 - share) if share < 1 else math.inf


class Reference:
    """Spectra to measure others against. One that is all zero gives absolute errors."""

    def __init__(self, spectra: Array) -> None:
        sizes = np.abs(spectra)
        # In two steps, since the squares may be out of range.
        peak = sizes.max(axis=1, keepdims=True)
        silent = peak == 0
        peak[silent] = 1
        power = np.square(sizes / peak, dtype=float)
        mean = power.mean(axis=1, keepdims=True) + silent
        self._spectra, self._unit = spectra, peak * np.sqrt(mean)
        self._power = power / mean + silent
        self.depth = depth_of(self._power)

    def errors(self, values: Array) -> dict[str, Array]:
        """Each row's, by measure. A value that is not finite gives infinity."""
        count = _weak_count(values.shape[1], WEAK_SHARE)
        weak = np.argpartition(self._power, count - 1)[:, :count]
        with np.errstate(all="ignore"):
            apart = np.abs(np.subtract(values, self._spectra).astype(complex, copy=False))
            power = np.square(apart / self._unit.astype(float))
            whole = np.nan_to_num(np.sqrt(power.mean(axis=1)), nan=np.inf, posinf=np.inf)
            noise = np.sqrt(np.take_along_axis(power, weak, 1).mean(axis=1))
        return {L2: whole, WEAK: np.where(np.isfinite(whole), noise * self.depth, np.inf)}
