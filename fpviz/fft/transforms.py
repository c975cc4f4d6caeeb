"""`fft`, `ifft` and `explain`: NumPy's conventions, around the selection."""

import dataclasses
import math
import numbers
import operator
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from fpviz.errors import Error
from fpviz.fft import store
from fpviz.fft.candidates import HOST_DOUBLE, Array, named
from fpviz.fft.error_measures import L2, MEASURES, Reference
from fpviz.fft.prediction import Model
from fpviz.fft.selection import Choice, Request, choose
from fpviz.fft.signal_batch import NORMS, Batch

_DOUBLE_ROUNDING, _FLOAT_ROUNDING = 2.0**-53, 2.0**-24


class BadArgument(Error, ValueError):
    """Also what NumPy raises."""


class Options(TypedDict, total=False):
    max_error: float | None
    measure: str
    candidates: str | Iterable[str]
    device: str | None
    model: str | Path | Model | None


def fft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    **options: Unpack[Options],
) -> Array:
    """As `numpy.fft.fft`, by the fastest means that keeps `max_error`. See `explain`."""
    return explain(x, n, axis, norm, inverse=False, **options).values


def ifft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    **options: Unpack[Options],
) -> Array:
    """As `numpy.fft.ifft`, by the fastest means that keeps `max_error`."""
    return explain(x, n, axis, norm, inverse=True, **options).values


def explain(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    *,
    inverse: bool = False,
    max_error: float | None = None,
    measure: str = L2,
    candidates: str | Iterable[str] = "all",
    device: str | None = None,
    model: str | Path | Model | None = None,
) -> Choice:
    """Transform `x`, and say what was chosen and why. The transform is the choice's `values`.

    `max_error` holds for each transform of a batch, on the `measure` "l2" or "weak". Without it,
    or without a calibration, the work is done in double. `candidates` limits the choice. The model
    is the newest that `calibrate` stored, or that of `device`, or the file `model`.
    """
    request, norm = _request(max_error, measure, candidates), "backward" if norm is None else norm
    if not isinstance(norm, str) or norm not in NORMS:
        raise BadArgument(f"norm is {norm!r}, and must be one of {', '.join(NORMS)}.")
    signals, axis = _signals(x, n, axis)
    rows = signals.reshape(-1, signals.shape[-1])
    found = _model(model, device)
    if not rows.size:
        found = "The batch is empty."
    elif rows.dtype.char in "gG":
        found = "The input is in long double."
    batch = Batch(rows, inverse, norm, "" if isinstance(found, str) else found.device)
    choice = choose(batch, found, request)
    values, error = _narrowed(choice, np.promote_types(rows.dtype, np.complex64), request)
    values = values.reshape(signals.shape).swapaxes(axis, -1)
    return dataclasses.replace(choice, values=values, predicted_error=error)


def _request(max_error: float | None, measure: str, candidates: str | Iterable[str]) -> Request:
    if max_error is not None:
        if isinstance(max_error, bool) or not isinstance(max_error, numbers.Real):
            raise BadArgument(f"max_error is {max_error!r}, and must be a number.")
        if not 2 * _DOUBLE_ROUNDING <= max_error < math.inf:
            raise BadArgument(
                f"max_error is {max_error}, and must be finite and at least "
                f"{2 * _DOUBLE_ROUNDING:.3g}: a double can hold no better result."
            )
    if measure not in MEASURES:
        raise BadArgument(f"measure is {measure!r}, and must be one of {', '.join(MEASURES)}.")
    return Request(max_error, measure, named(candidates))


def _model(model: str | Path | Model | None, device: str | None) -> Model | str:
    if model is None:
        return store.stored(device)
    if device:
        raise BadArgument("A model names its own device, so give only one of the two.")
    return model if isinstance(model, Model) else store.cached(Path(model))


def _signals(x: ArrayLike, n: int | None, axis: int) -> tuple[Array, int]:
    """Contiguous along the last axis, cut or padded to `n`, and in the type that NumPy uses."""
    try:
        array = np.asarray(x)
        axis = normalize_axis_index(axis, array.ndim)
        length = array.shape[axis] if n is None else operator.index(n)
    except (TypeError, ValueError) as error:
        raise BadArgument(f"Cannot transform this: {error}.") from None
    if array.dtype.kind not in "biufc":
        raise BadArgument(f"Cannot transform an array of {array.dtype}: it must hold numbers.")
    if length < 1:
        raise BadArgument(f"A transform needs at least one point, and this one has {length}.")
    dtype = np.promote_types(array.dtype, np.float32 if array.dtype.kind in "fc" else np.float64)
    array = array.swapaxes(axis, -1)[..., :length]
    if array.shape[-1] < length:
        array = np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, length - array.shape[-1])])
    return np.ascontiguousarray(array, dtype), axis


def may_narrow(error: float, request: Request) -> bool:
    """Whether the budget has room for a rounding to complex64."""
    return error + _FLOAT_ROUNDING <= (request.max_error or math.inf)


def _narrowed(choice: Choice, dtype: np.dtype, request: Request) -> tuple[Array, float]:
    """In NumPy's type, unless that would break the budget."""
    values, error = choice.values, choice.predicted_error
    if values.dtype == dtype:
        return values, error
    if dtype == np.complex64 and may_narrow(error, request):
        try:
            with np.errstate(over="raise", under="raise"):
                return values.astype(dtype), error + _FLOAT_ROUNDING
        except FloatingPointError:  # A few faint bins may do no harm.
            with np.errstate(all="ignore"):
                narrow = values.astype(dtype)
                more = float(Reference(values).errors(narrow)[request.measure].max())
            if error + more <= (request.max_error or math.inf):
                return narrow, error + more
    if values.dtype == HOST_DOUBLE.precision.complex:
        return values, error
    return values.astype(HOST_DOUBLE.precision.complex), error + _DOUBLE_ROUNDING
