"""NumPy's conventions around the selection, worked out once for each shape."""

import math
import numbers
import operator
from dataclasses import dataclass

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from fpviz.errors import Error
from fpviz.fft.candidates import Array, named
from fpviz.fft.error_measures import MEASURES, WEAK, Reference
from fpviz.fft.prediction import Model
from fpviz.fft.selection import Choice, Decision, Selection
from fpviz.fft.signal_batch import NORMS, Batch

_DOUBLE_ROUNDING, _FLOAT_ROUNDING = 2.0**-53, 2.0**-24
_LEAST_BUDGET = 2 * _DOUBLE_ROUNDING


class BadArgument(Error, ValueError):
    """Also what NumPy raises."""


def as_array(x: ArrayLike) -> Array:
    try:
        return np.asarray(x)
    except (TypeError, ValueError) as error:
        raise BadArgument(f"Cannot transform this: {error}.") from None


def checked_budget(max_error: float | None) -> float | None:
    if max_error is None:
        return None
    if not isinstance(max_error, float) and (
        isinstance(max_error, bool) or not isinstance(max_error, numbers.Real)
    ):
        raise BadArgument(f"max_error is {max_error!r}, and must be a number.")
    if not _LEAST_BUDGET <= max_error < math.inf:
        raise BadArgument(
            f"max_error is {max_error}, and must be finite and at least "
            f"{_LEAST_BUDGET:.3g}: a double can hold no better result."
        )
    return float(max_error)


def may_narrow(error: float, max_error: float | None) -> bool:
    """Whether the budget has room for a rounding to complex64."""
    return error + _FLOAT_ROUNDING <= (max_error or math.inf)


class Transform:
    """Of arrays that have one shape and type, with any budget. It keeps none of their data."""

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: np.dtype,
        n: int | None,
        axis: int,
        norm: str | None,
        inverse: bool,
        measure: str,
        candidates: str | tuple[str, ...],
        model: Model | str,
        timed: bool = False,
    ) -> None:
        norm = "backward" if norm is None else norm
        for name, value, known in (("measure", measure, MEASURES), ("norm", norm, NORMS)):
            if not isinstance(value, str) or value not in known:
                raise BadArgument(f"{name} is {value!r}, and must be one of {', '.join(known)}.")
        try:
            axis = normalize_axis_index(axis, len(shape))
            length = shape[axis] if n is None else operator.index(n)
        except (TypeError, ValueError) as error:
            raise BadArgument(f"Cannot transform this: {error}.") from None
        if dtype.kind not in "biufc":
            raise BadArgument(f"Cannot transform an array of {dtype}: it must hold numbers.")
        if length < 1:
            raise BadArgument(f"A transform needs at least one point, and this one has {length}.")
        self.shape, self.dtype = shape, dtype
        self._axis, self._length, self._measure = axis, length, measure
        self._as_it_lies = axis == len(shape) - 1 and length == shape[axis]
        self._type = np.promote_types(dtype, np.float32 if dtype.kind in "fc" else np.float64)
        self._result_type = np.promote_types(self._type, np.complex64)
        rows = math.prod(shape[:axis] + shape[axis + 1 :])
        if not rows:
            model = "The batch is empty."
        elif self._type.char in "gG":
            model = "The input is in long double."
        self._manner = bool(inverse), norm, "" if isinstance(model, str) else model.device
        names = named(candidates)
        self._selection = Selection((rows, length), self._type, model, measure, names, timed)

    def run(self, array: Array, max_error: float | None) -> tuple[Array, float, Decision]:
        """The values, the bound on their error, and how they were made."""
        signals = np.ascontiguousarray(array if self._as_it_lies else self._cut(array), self._type)
        batch = Batch(signals.reshape(-1, self._length), *self._manner)
        decision = Decision(self._selection, batch, max_error)
        values, error = batch.spectra(decision.candidate), decision.error
        if values.dtype != self._result_type:
            values, error = self._narrowed(values, error, max_error)
        values = values.reshape(signals.shape)
        return values if self._as_it_lies else values.swapaxes(self._axis, -1), error, decision

    def explain(self, array: Array, max_error: float | None) -> Choice:
        values, error, decision = self.run(array, max_error)
        return decision.choice(values, error)

    def _cut(self, array: Array) -> Array:
        """With the axis last, and cut or padded to the length."""
        array = array.swapaxes(self._axis, -1)[..., : self._length]
        if missing := self._length - array.shape[-1]:
            return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, missing)])
        return array

    def _narrowed(self, values: Array, error: float, budget: float | None) -> tuple[Array, float]:
        """In NumPy's type, unless that would break the budget."""
        dtype = self._result_type
        if dtype == np.complex64 and may_narrow(error, budget):
            try:
                with np.errstate(over="raise", under="raise"):
                    return values.astype(dtype), error + _FLOAT_ROUNDING
            except FloatingPointError:  # A few faint bins may do no harm.
                with np.errstate(all="ignore"):
                    narrow = values.astype(dtype)
                    more = float(Reference(values).errors(narrow)[self._measure].max())
                if self._measure == WEAK:  # In a flat spectrum, other bins may count as weakest.
                    more *= 2
                if error + more <= (budget or math.inf):
                    return narrow, error + more
        if values.dtype == complex:
            return values, error
        return values.astype(complex), error + _DOUBLE_ROUNDING


@dataclass(frozen=True)
class Plan:
    """Call it with an array of the shape and type that it was made for. Threads may share it."""

    _transform: Transform
    max_error: float | None

    def __call__(self, x: ArrayLike) -> Array:
        return self._transform.run(self._fitting(x), self.max_error)[0]

    def explain(self, x: ArrayLike) -> Choice:
        """Transform `x`, and say what was chosen and why."""
        return self._transform.explain(self._fitting(x), self.max_error)

    def _fitting(self, x: ArrayLike) -> Array:
        array, transform = as_array(x), self._transform
        if array.shape != transform.shape or array.dtype != transform.dtype:
            raise BadArgument(
                f"This plan is for {transform.dtype} of shape {transform.shape}, and not "
                f"{array.dtype} of shape {array.shape}."
            )
        return array
