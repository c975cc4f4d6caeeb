"""Finds numbers that hold another's rounding error, as the second result of two-sum does.

In exact arithmetic such a number is zero, so by itself it looks all wrong. It is judged together
with its partner, which is another output, or the lane or the element before it.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpviz.analysis.measures.shadow_run import Measured
from fpviz.analysis.planning.plan import Output, Plan
from fpviz.analysis.running.output_errors import Reference
from fpviz.analysis.running.runs import Runs

_MOST_LANES = 16
_GLANCE = 4096  # Elements, in which most outputs show that they are no error term.


@dataclass(frozen=True)
class ErrorTerms:
    """By output, for those that are or have one."""

    excused: dict[str, NDArray[np.float64]]  # The part of each element's error that is no fault.
    terms: dict[str, NDArray[np.bool_]]  # The elements that are error terms.

    def judged(self, name: str, reference: Reference) -> Reference:
        return reference.plus(self.excused[name]) if name in self.excused else reference


class _Part(NamedTuple):
    output: Output
    elements: slice

    def of(self, measured: Measured, variable: str) -> Any:
        return measured.result.outputs[self.output.name][variable].values.ravel()[self.elements]

    def set(self, arrays: dict[str, NDArray[Any]], numbers: Any) -> None:
        blank = np.zeros(self.output.full_shape, np.asarray(numbers).dtype)
        arrays.setdefault(self.output.name, blank).reshape(-1)[self.elements] = numbers


def find_error_terms(runs: Runs, measured: Measured) -> ErrorTerms:
    found = ErrorTerms({}, {})
    partners: dict[str, str] = {}
    for high, low in _pairs(runs.plan, measured):
        cure = _cure(measured, high, low)
        if cure is not None and _share_a_rounding(runs.plan, measured, high, low):
            high.set(found.excused, cure)
            low.set(found.excused, low.of(measured, "error"))
            low.set(found.terms, True)
            partners[low.output.name] = high.output.name
    for low_name, name in partners.items():
        reference = found.judged(name, measured.baseline.true[name])
        left = reference.relative_error(measured.result.outputs[name].value.values)
        what = f"`{low_name}` holds the rounding error of `{name}`, so its own error means nothing."
        if low_name == name:
            what = f"Some elements of `{name}` hold the rounding error of the one before."
        runs.note("error term", f"{what} Taken together, their error is {left:.2g}.")
    return found


def _pairs(plan: Plan, measured: Measured) -> Iterator[tuple[_Part, _Part]]:
    """Each has a candidate for an error term second."""
    floats = [output for output in plan.outputs if output.leaf.is_float]
    for low in floats:
        if _is_all_error(measured, whole := _Part(low, slice(None))):
            others = (high for high in floats if high != low and high.count == low.count)
            yield from ((_Part(high, slice(None)), whole) for high in others)
            continue
        shape = low.full_shape
        period = shape[-1] if len(shape) > 1 and shape[-1] <= _MOST_LANES else 2
        lanes = [_Part(low, slice(lane, None, period)) for lane in range(period)]
        if low.count % period == 0:
            pairs = itertools.pairwise(lanes)
            yield from (pair for pair in pairs if _is_all_error(measured, pair[1]))


def _is_all_error(measured: Measured, part: _Part) -> bool:
    values, errors = (part.of(measured, variable) for variable in ("value", "error"))
    step = max(values.size // _GLANCE, 1)
    with np.errstate(invalid="ignore", over="ignore"):
        for some in (slice(None, None, step), slice(None)):
            size = Reference(values[some]).relative_size
            if 2 * size(values[some] - errors[some]) > size(errors[some]):
                return False
    return bool(np.nan_to_num(errors).any())


def _cure(measured: Measured, high: _Part, low: _Part) -> Any:
    """The part of the totals' errors that the rest makes up for. None if it is no error term."""
    totals, errors = high.of(measured, "value"), high.of(measured, "error")
    rest = low.of(measured, "error")
    size = Reference(totals).relative_size
    with np.errstate(invalid="ignore", over="ignore"):
        cure = min((rest, -rest), key=lambda cure: size(errors - cure))
        if size(errors - cure) <= size(errors) / 2:
            return cure
        spills = np.abs(low.of(measured, "value")) > np.abs(np.spacing(totals))
    return None if spills.any() else np.zeros(totals.shape)


def _share_a_rounding(plan: Plan, measured: Measured, high: _Part, low: _Part) -> bool:
    """Some site that computes numbers as large as the totals leads to both."""
    totals, sizes = high.of(measured, "value"), measured.result.sites.magnitude_max.values
    largest = np.abs(totals[np.isfinite(totals)]).max(initial=0)
    return any(
        site.rounds
        and largest <= 2 * sizes[row]
        and plan.feeds(row, high.output)
        and plan.feeds(row, low.output)
        for row, site in enumerate(plan.sites)
    )
