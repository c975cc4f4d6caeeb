"""`fft`, `ifft`, `explain` and `plan`."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import TypedDict, Unpack

from numpy.typing import ArrayLike

from fpviz.fft import store
from fpviz.fft.candidates import Array
from fpviz.fft.error_measures import L2
from fpviz.fft.plans import BadArgument, Plan, Transform, as_array, checked_budget
from fpviz.fft.prediction import Model
from fpviz.fft.selection import Choice

_remembered = lru_cache(maxsize=256, typed=True)(Transform)


class Options(TypedDict, total=False):
    measure: str
    candidates: str | Iterable[str]
    device: str | None
    model: str | Path | Model | None


def fft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    *,
    max_error: float | None = None,
    **options: Unpack[Options],
) -> Array:
    """As `numpy.fft.fft`, by the fastest means that keeps `max_error`. See `explain`."""
    array, budget = as_array(x), checked_budget(max_error)
    return _transform_of(array, n, axis, norm, False, **options).run(array, budget)[0]


def ifft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    *,
    max_error: float | None = None,
    **options: Unpack[Options],
) -> Array:
    """As `numpy.fft.ifft`, by the fastest means that keeps `max_error`."""
    array, budget = as_array(x), checked_budget(max_error)
    return _transform_of(array, n, axis, norm, True, **options).run(array, budget)[0]


def explain(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    *,
    inverse: bool = False,
    max_error: float | None = None,
    **options: Unpack[Options],
) -> Choice:
    """Transform `x`, and say what was chosen and why. The transform is the choice's `values`.

    `max_error` holds for each transform of a batch, on the `measure` "l2" or "weak". Without it,
    or without a calibration, the work is done in double. `candidates` limits the choice. The model
    is the newest that `calibrate` stored, or that of `device`, or the file `model`.
    """
    array, budget = as_array(x), checked_budget(max_error)
    return _transform_of(array, n, axis, norm, inverse, **options).explain(array, budget)


def plan(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    *,
    inverse: bool = False,
    max_error: float | None = None,
    timed: bool = False,
    **options: Unpack[Options],
) -> Plan:
    """A function that transforms arrays of the shape and type of `x`, with `explain`'s options.

    It ignores the values of `x`, and keeps the model that it was made with. If `timed`, it
    orders the candidates by timing them now, and not by interpolation.
    """
    array, budget = as_array(x), checked_budget(max_error)
    return Plan(_transform_of(array, n, axis, norm, inverse, timed, **options), budget)


def _transform_of(
    array: Array,
    n: int | None,
    axis: int,
    norm: str | None,
    inverse: bool,
    timed: bool = False,
    /,
    measure: str = L2,
    candidates: str | Iterable[str] = "all",
    device: str | None = None,
    model: str | Path | Model | None = None,
) -> Transform:
    if not isinstance(candidates, str) and isinstance(candidates, Iterable):
        candidates = tuple(candidates)
    found = _model(model, device)
    key = array.shape, array.dtype, n, axis, norm, inverse, measure, candidates, found
    if timed:
        return Transform(*key, timed=True)
    try:
        return _remembered(*key)
    except TypeError:  # An argument has no hash, and may well be a bad one.
        return Transform(*key)


def _model(model: str | Path | Model | None, device: str | None) -> Model | str:
    if model is None:
        return store.stored(device)
    if device:
        raise BadArgument("A model names its own device, so give only one of the two.")
    return model if isinstance(model, Model) else store.cached(model)
