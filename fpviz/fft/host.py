"""The candidates that run on the host. SciPy does every sum.

SciPy's vector instructions work across rows, so a few long rows leave them idle. Splitting a row
into interleaved parts, as in the four-step FFT, makes it a batch of its own.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.fft

from fpviz.fft.candidates import Array, Precision

Through = Callable[..., Array]  # It is given one of SciPy's functions, and the arguments for it.


def directly(function: Callable[..., Array], *arguments: Any) -> Array:
    return function(*arguments)


def transform(
    rows: Array,
    precision: Precision,
    parts: int,
    inverse: bool,
    norm: str,
    dtype: np.dtype,
    through: Through = directly,
) -> Array:
    """Real rows take half the sums, and the other half of their bins is mirrored into `dtype`."""
    count, length = rows.shape
    real, whole = rows.dtype.kind == "f", scipy.fft.ifft if inverse else scipy.fft.fft
    first = (scipy.fft.ihfft if inverse else scipy.fft.rfft) if real else whole
    # One name for every step, so that each frees the memory of the last for the next.
    values = rows.astype(precision.stored if real else precision.complex, copy=False)
    if parts == 1:
        values = through(first, values, None, -1, norm, values is not rows)
    else:
        values = through(first, values.reshape(count, -1, parts).swapaxes(1, 2), None, -1, norm)
        values *= _twiddles(length, parts, values.shape[2], precision, inverse)
        values = through(whole, values, None, 1, norm, True)
    if real:
        values = _mirrored(values.reshape(count, parts, values.shape[-1]), length // parts, dtype)
    return values.astype(dtype, copy=False).reshape(count, length)


def _mirrored(half: Array, width: int, dtype: np.dtype) -> Array:
    """Each spectrum is laid out in lines of `width` bins, whose first halves are given."""
    count, parts, known = half.shape
    spectra = np.empty((count, parts, width), dtype)
    spectra[..., :known] = half
    np.conjugate(half, out=half)
    spectra[..., known:] = half[:, ::-1, width - known : 0 : -1]
    return spectra


@lru_cache(maxsize=8)
def _twiddles(length: int, parts: int, bins: int, precision: Precision, inverse: bool) -> Array:
    """As products of two short tables, since so many exponentials take longer than the FFT."""
    turn = (8j if inverse else -8j) * np.arctan(np.longdouble(1)) / length
    step = math.isqrt(bins)
    exact = turn if precision.stored is not np.float32 else complex(turn)
    coarse, fine = (
        np.exp(exact * np.outer(np.arange(parts), each)).astype(complex)
        for each in (np.arange(0, bins, step), np.arange(step))
    )
    products = (coarse[:, :, None] * fine[:, None, :]).reshape(parts, -1)
    return np.ascontiguousarray(products[:, :bins], precision.complex)
