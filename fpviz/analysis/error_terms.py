"""Finds numbers that hold another's rounding error, as the second result of two-sum does.

In exact arithmetic such a number is zero, so by itself it looks all wrong. It is judged together
with its partner: as an output beside another, or as every second element of one output.
"""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.analysis.measuring import Measured
from fpviz.analysis.outputs import Reference
from fpviz.analysis.plan import Output, Plan
from fpviz.analysis.runs import Runs

_EVERY, _EVEN, _ODD = slice(None), slice(0, None, 2), slice(1, None, 2)


@dataclass(frozen=True)
class ErrorTerms:
    """By output, for those that are or have one."""

    excused: dict[str, NDArray[np.float64]]  # The part of each element's error that is no fault.
    terms: dict[str, NDArray[np.bool_]]  # The elements that are error terms.

    def judged(self, name: str, reference: Reference) -> Reference:
        return reference.plus(self.excused[name]) if name in self.excused else reference


def find_error_terms(runs: Runs, measured: Measured) -> ErrorTerms:
    plan, outputs, found = runs.plan, measured.result.outputs, ErrorTerms({}, {})
    floats = [output for output in plan.outputs if outputs[output.name].value.dtype.kind == "f"]
    # Where the reference of an error term is zero, all of its value is error.
    suspects = [
        output
        for output in floats
        if outputs[output.name].attrs["relative_error"] > plan.budget(output)
    ]
    pairs = [
        (high, _EVERY, low, _EVERY)
        for high, low in itertools.product(floats, suspects)
        if high != low and high.count == low.count
    ]
    pairs += [(output, _EVEN, output, _ODD) for output in floats if output.count % 2 == 0]
    for high, highs, low, lows in pairs:
        total, total_errors = (
            outputs[high.name][n].values.ravel()[highs] for n in ("value", "error")
        )
        rest, rest_errors = (outputs[low.name][n].values.ravel()[lows] for n in ("value", "error"))
        if (
            low.name in found.terms
            or (cure := _cure(total, total_errors, rest, rest_errors)) is None
        ):
            continue
        if not _share_a_rounding(plan, measured, high, low, total):
            continue
        for output, part, excused in ((high, highs, cure), (low, lows, rest_errors)):
            blank = np.zeros(output.shape + output.leaf.shape)
            found.excused.setdefault(output.name, blank).reshape(-1)[part] = excused
        found.terms[low.name] = np.zeros(found.excused[low.name].shape, bool)
        found.terms[low.name].reshape(-1)[lows] = True
        left = found.judged(high.name, measured.baseline.true[high.name]).relative_error(
            outputs[high.name].value.values
        )
        what = f"`{low.name}` holds the rounding error of `{high.name}`"
        if high == low:
            what = (
                f"Every second element of `{low.name}` holds the rounding error of the one before"
            )
        runs.note(
            "error term",
            f"{what}, so its own error means nothing. Taken together, their error is {left:.2g}.",
        )
    return found


def _cure(total: Any, total_errors: Any, rest: Any, rest_errors: Any) -> Any:
    """The part of the totals' errors that the rest makes up for. None if it is no error term."""
    size = Reference(total).relative_size
    with np.errstate(invalid="ignore", over="ignore"):
        if not 2 * size(rest - rest_errors) < size(rest_errors):
            return None
        cure = min((rest_errors, -rest_errors), key=lambda cure: size(total_errors - cure))
        left, whole = size(total_errors - cure), size(total_errors)
        fits = (np.abs(rest) <= np.abs(np.spacing(total))).all()
    if left <= whole / 2:
        return cure
    return np.zeros(total.shape) if fits else None


def _share_a_rounding(
    plan: Plan, measured: Measured, high: Output, low: Output, total: Any
) -> bool:
    """Some site that computes numbers of the totals' size leads to both."""
    largest, sizes = (
        np.abs(total[np.isfinite(total)]).max(initial=0),
        measured.result.sites.magnitude_max.values,
    )
    return any(
        site.rounds
        and sizes[row] / 2 <= largest <= 2 * sizes[row]
        and plan.feeds(row, high)
        and plan.feeds(row, low)
        for row, site in enumerate(plan.sites)
    )
