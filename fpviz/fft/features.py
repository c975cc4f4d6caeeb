"""What the model learns of an input. Each row is one signal.

BLAS is given only short sums. For a long one it would start threads, and leave them spinning on the
cores that the FFT needs.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft

from fpviz.fft.candidates import Array, Precision
from fpviz.fft.error_measures import depth_of

_MOST_SAMPLES, _MOST_BINS, _FOLDED_BINS, _FOLDED_ROWS = 256, 1024, 256, 4
# Of 1,024 sampled bins, this share lies within the weakest tenth of all, by three deviations.
_CAUTIOUS_SHARE = 0.07
_CELLS = 5
_SHORT_SUM = 8192


@dataclass(frozen=True)
class Features:
    """One number of each for every row. The size is exact, because a sample can miss an outlier."""

    length: int
    size: Array  # The root mean square; 0 only for a row of zeros, and NaN where it is unknown.
    evenness: Array  # From 0 to 1: how well a sample's power agrees with the row's.
    offset: Array  # From 0 to the evenness: the part of that which lies in the sample's mean.

    @property
    def cells(self) -> Array:
        """Where each row lies on a coarse grid of the sampled features."""
        across, down = (
            np.minimum(each * _CELLS, _CELLS - 1) for each in (self.evenness, self.offset)
        )
        cells: Array = across.astype(int) * _CELLS + down.astype(int)
        return cells

    def too_large(self, precision: Precision) -> Array:
        return np.greater(self.size, precision.largest / math.sqrt(self.length))

    def too_faint(self, precision: Precision) -> Array:
        return np.less(self.size, precision.faintest) & np.greater(self.size, 0)


@lru_cache(maxsize=256)
def _places(length: int, count: int) -> Array:
    """Scattered, since a stride can fall in step with the signal."""
    return np.sort(np.random.default_rng(length).choice(length, min(count, length), replace=False))


def _mean_power(rows: Array) -> Array:
    parts = rows.view(rows.real.dtype)
    rest = parts[:, (whole := parts.shape[1] // _SHORT_SUM * _SHORT_SUM) :]
    total: Array = np.vecdot(rest, rest).astype(float)
    if whole:
        blocks = parts[:, :whole].reshape(len(rows), -1, _SHORT_SUM)
        total += np.vecdot(blocks, blocks).sum(axis=1, dtype=float)
    return total / int(rows.shape[1])


def _sizes(rows: Array) -> Array:
    power = _mean_power(rows)
    if not (power.min() > 1e-30 and power.max() < np.inf):  # The squares may have left the range.
        power = _mean_power(rows.astype(np.promote_types(rows.dtype, float), copy=False))
        power[np.isinf(power)] = np.nan
        faint = np.flatnonzero(power == 0)
        power[faint[rows[faint].any(axis=1)]] = np.nan
    return np.sqrt(power)


def features_of(rows: Array) -> Features:
    """`rows` is contiguous."""
    length = rows.shape[1]
    with np.errstate(all="ignore"):
        size = _sizes(rows)
        sample = rows.take(_places(length, min(max(length // 32, 16), _MOST_SAMPLES)), axis=1)
        parts = sample.view(sample.real.dtype) * (1 / size[:, None])
        sample = parts.view(np.promote_types(rows.dtype, float))
        power, mean = _mean_power(sample), np.einsum("ij->i", sample) / sample.shape[1]
        # `fmax` turns the NaN of a silent row or sample into 0.
        evenness = np.fmax(np.minimum(power, 1 / power), 0)
        offset = np.fmax(np.abs(mean) ** 2 / power * evenness, 0)
    return Features(length, size, evenness, offset)


@lru_cache(maxsize=64)
def _folding(length: int) -> tuple[Array, Array]:
    fits = (bins for bins in range(min(length, _FOLDED_BINS), 31, -1) if length % bins == 0)
    bins = next(fits, min(length, _FOLDED_BINS))
    turn = -2j * np.pi / length
    return np.exp(turn * bins * np.arange(length // bins)), np.exp(turn * np.arange(bins))


def _deepest(bins: Array, size: Array) -> float:
    """`size` is each spectrum's root mean square."""
    if not size.all():
        bins, size = bins[size > 0], size[size > 0]
    power = np.square(np.abs(bins) * (1 / size[:, None]))
    return float(depth_of(power, _CAUTIOUS_SHARE).max(initial=1))


def expected_depth(rows: Array, features: Features) -> float:
    """From a few rows, each folded so that a short FFT gives evenly spaced bins of its spectrum.

    They are bins 1, 1 + n / m and so on, which avoids the peaks of a periodic signal. If the length
    has no divisor m that suits, they fall between the bins.
    """
    across, along = _folding(features.length)
    some = slice(None, None, -(-len(rows) // _FOLDED_ROWS))
    pieces = rows[some, : across.size * along.size].reshape(-1, across.size, along.size)
    bins = scipy.fft.fft(np.einsum("q,rqm->rm", across, pieces) * along)
    return _deepest(bins, features.size[some] * features.length**0.5)


def observed_depth(spectra: Array, size: Array) -> float:
    """From a sample of the bins of every row, given each row's root mean square."""
    return _deepest(spectra.take(_places(spectra.shape[1], _MOST_BINS), axis=1), size)
