"""What the model learns of an input. Each row is one signal.

BLAS is given only short sums. For a long one it would start threads, and leave them spinning on the
cores that the FFT needs.
"""

import math
from functools import cached_property, lru_cache

import numpy as np
import scipy.fft

from fpviz.fft.candidates import Array, Precision
from fpviz.fft.error_measures import depth_of

_MOST_SAMPLES, _FEW_BINS, _MOST_BINS = 256, 128, 1024
_FOLDED_BINS, _FOLDED_ROWS, _UNFOLDED_STEP = 256, 4, 16
# Of 1,024 sampled bins, this share lies within the weakest tenth of all, by three deviations.
_CAUTIOUS_SHARE = 0.07
_STEPS = 5
# Of the grid of `Features.cells`, those that a row can lie in.
CELLS = frozenset(across * _STEPS + down for across in range(_STEPS) for down in range(across + 1))
_SHORT_SUM = 8192


class Features:
    """One number of each for every row. The size is exact, because a sample can miss an outlier."""

    def __init__(self, rows: Array) -> None:
        self._rows, self.length = rows, int(rows.shape[1])
        with np.errstate(all="ignore"):
            # The root mean square; 0 only for a row of zeros, and NaN where it is unknown.
            self.size = _sizes(rows)
        self.least = float(self.size.min())
        self.norm = float(self.size.max()) * math.sqrt(self.length)  # Of the largest row.

    @property
    def evenness(self) -> Array:
        """From 0 to 1: how well a sample's power agrees with the row's."""
        return self._sampled[0]

    @property
    def offset(self) -> Array:
        """From 0 to the evenness: the part of that which lies in the sample's mean."""
        return self._sampled[1]

    @cached_property
    def _sampled(self) -> tuple[Array, Array]:
        rows, count = self._rows, min(max(self.length // 32, 16), _MOST_SAMPLES)
        with np.errstate(all="ignore"):
            sample = rows.take(_places(self.length, count), axis=1)
            parts = sample.view(sample.real.dtype) * (1 / self.size[:, None])
            sample = parts.view(np.promote_types(rows.dtype, float))
            power, mean = _mean_power(sample), np.einsum("ij->i", sample) / sample.shape[1]
            # `fmax` turns the NaN of a silent row or sample into 0.
            evenness = np.fmax(np.minimum(power, 1 / power), 0)
            return evenness, np.fmax(np.abs(mean) ** 2 / power * evenness, 0)

    @property
    def cells(self) -> Array:
        """Where each row lies on a coarse grid of the sampled features."""
        across, down = (np.minimum(each * _STEPS, _STEPS - 1) for each in self._sampled)
        cells: Array = across.astype(int) * _STEPS + down.astype(int)
        return cells

    def too_large(self, precision: Precision) -> Array:
        return np.greater(self.size, precision.largest / math.sqrt(self.length))

    def fainter_than(self, level: float) -> Array:
        return np.less(self.size, level) & np.greater(self.size, 0)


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


@lru_cache(maxsize=64)
def _folded_length(length: int) -> int:
    fits = (bins for bins in range(min(length, _FOLDED_BINS), 31, -1) if length % bins == 0)
    return next(fits, length)


def _deepest(bins: Array, size: Array) -> float:
    """`size` is each spectrum's root mean square."""
    if not size.all():
        bins, size = bins[size > 0], size[size > 0]
    levels = np.abs(bins)
    with np.errstate(under="ignore"):
        levels /= size[:, None].astype(levels.dtype)
        return float(depth_of(np.square(levels, out=levels), _CAUTIOUS_SHARE).max(initial=1))


def expected_depth(rows: Array, features: Features) -> float:
    """From a few rows, each folded so that a short FFT gives evenly spaced bins of its spectrum.

    A length with no divisor that suits cannot be folded, and has one row in many transformed whole.
    """
    count, length = rows.shape
    bins = _folded_length(length)
    step = _UNFOLDED_STEP if bins > _FOLDED_BINS else 1
    if count < step:
        return 1
    some = slice(None, None, max(-(-count // _FOLDED_ROWS), step))
    folded = rows[some].reshape(-1, length // bins, bins).sum(axis=1)
    return _deepest(scipy.fft.fft(folded), features.size[some] * length**0.5)


def _sampled_bins(spectra: Array, count: int) -> Array:
    length = spectra.shape[1]
    return spectra if length <= count else spectra.take(_places(length, count), axis=1)


def depth_at_a_glance(spectra: Array, size: Array) -> float:
    """A looser `observed_depth`, from the least of a few bins of every row.

    It holds if under half of the weakest tenth lies lower still. The chance that the whole tenth
    does is about 10⁻⁶.
    """
    least = np.abs(_sampled_bins(spectra, _FEW_BINS)).min(axis=1)
    with np.errstate(all="ignore"):  # `fmax` passes over the NaN of a silent row.
        return math.sqrt(2) * float(np.fmax.reduce(size / least, initial=1))


def observed_depth(spectra: Array, size: Array) -> float:
    """From a sample of the bins of every row, given each row's root mean square."""
    return _deepest(_sampled_bins(spectra, _MOST_BINS), size)
