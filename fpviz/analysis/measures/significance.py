"""Significant bits from stochastic samples, by the distribution-free method of Sohier et al."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

CONFIDENCE = 0.95
USUAL_SAMPLES = 29  # The fewest that give a probability of 0.90.


def probability(samples: int) -> float:
    """That one more sample has the bits found significant in all of these, at `CONFIDENCE`."""
    return float((1 - CONFIDENCE) ** (1 / samples))


class Spread:
    """Takes samples one at a time, and needs no more memory for many than for one."""

    def __init__(self, room: int) -> None:
        """It keeps the samples themselves as well, if it is given `room` for them."""
        self.count = 0
        self._room = room

    def add(self, sample: NDArray[Any]) -> None:
        with np.errstate(invalid="ignore", over="ignore"):
            if not self.count:
                # Distances from the first sample, whose sum keeps what a sum of doubles would lose.
                self._first = sample.astype("f8")
                self._sum, self._least, self._most = (np.zeros(sample.shape) for _ in range(3))
                self._kept = np.empty((self._room, *sample.shape), sample.dtype)
            distance = sample - self._first
            self._sum += distance
        np.minimum(self._least, distance, out=self._least)
        np.maximum(self._most, distance, out=self._most)
        if self._room:
            self._kept[self.count] = sample
        self.count += 1

    def added_to(self, output: xr.Dataset) -> xr.Dataset:
        if not self.count:
            return output
        axes, most_bits = output.value.dims, output.attrs["precision"]
        with np.errstate(all="ignore"):
            shift = self._sum / self.count
            mean = self._first + shift
            farthest = np.maximum(self._most - shift, shift - self._least)
            # The largest k for which every sample is within 2⁻ᵏ of the mean, relatively.
            bits = np.clip(np.floor(-np.log2(farthest / np.abs(mean))), 0, most_bits)
        bits = np.where(farthest == 0, most_bits, bits)
        # One sample has no spread, which is not to say that it is exact.
        bits = np.where(np.isfinite(mean) & (self.count > 1), bits + 0.0, np.nan)
        output = output.assign(sample_mean=(axes, mean), significant_bits=(axes, bits))
        if self._room:
            output = output.assign(samples=(("sample", *axes), self._kept[: self.count]))
        return output.assign_attrs(sample_count=self.count)
