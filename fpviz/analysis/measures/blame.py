"""Where the outputs' error is born.

The reference is run again with one site's actual rounding residuals added. The change in the
outputs is that site's contribution c, and its blame is ⟨c, e⟩ / ⟨e, e⟩ for the total error e.
Many sites are blamed at once, from a tape. Its shares stand if they add up to the error, and are
otherwise a guide to which sites to run again.
"""

import heapq
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fpviz.analysis.measures.adjoints import FEW_SITES, linear_shares, suits_tape
from fpviz.analysis.measures.shadow_run import Baseline
from fpviz.analysis.planning.recipes import TAPE
from fpviz.analysis.planning.tasks import blame_groups, experiment
from fpviz.analysis.running.output_errors import Reference, inner, values_of
from fpviz.analysis.running.runs import Runs
from fpviz.results.result import Result
from fpviz.runtime.job import Outcome, Task

ACTIVITY = "Finding where error is born"
_SMALL_GROUP = 0.02  # A group whose ‖c‖ / ‖e‖ is less than this for every output is not split.
_MOST_SPLITS = 64
_LINEAR = 0.005  # Of an output's error: the most that a tape's shares may leave unexplained.


def _products(true: Reference, change: Any, values: Any) -> tuple[float, list[float]]:
    """The largest number, and ⟨c, e⟩, ⟨c, c⟩ and ⟨e, e⟩ in units of the next power of two."""
    change, error = true.weighed(change), true.weighed(true.error(values))
    if not np.isfinite(error).all() or not np.isfinite(change).all():
        counted = np.isfinite(error)
        change, error = np.where(np.isfinite(change), change, 0)[counted], error[counted]
    largest = max(float(np.abs(each).max(initial=0)) for each in (change, error))
    _, exponent = math.frexp(largest)
    change, error = np.ldexp(change, -exponent), np.ldexp(error, -exponent)
    return largest, [inner(change, error), inner(change, change), inner(error, error)]


def projection(true: Reference, change: NDArray[Any], values: NDArray[Any]) -> tuple[float, float]:
    """⟨c, e⟩ / ⟨e, e⟩ and ‖c‖ / ‖e‖, over the elements whose error is finite and in focus."""
    largest, products = zip(
        *(_products(*each) for each in true.blocks(change, values)), strict=True
    )
    shifts = 2 * (np.frexp(largest)[1] - math.frexp(max(largest))[1])
    both, changes, errors = np.ldexp(products, shifts[:, None]).sum(axis=0).tolist()
    return (both / errors, math.sqrt(changes / errors)) if errors else (0.0, 0.0)


def effects(
    runs: Runs, baseline: Baseline, task: Task, outcome: Outcome | None = None
) -> Iterator[tuple[str, tuple[float, float], NDArray[Any]]]:
    """Each output's name, and the `projection` and the change that an experiment gives it.

    It is made unless its `outcome` is given. There are none if it cannot be made, or fails.
    """
    if outcome is None and runs.can_make(task):
        outcome = runs.attempt(task, ACTIVITY)
    if outcome and outcome.ended_well:
        changed = runs.references(task["build"], outcome)
        for output in runs.plan.outputs:
            name = output.name
            change = changed[name].minus(baseline.followed[name])
            # The error is this run's own, since atomics may have taken another order in it.
            yield name, projection(baseline.true[name], change, values_of(output, outcome)), change


def _rounding_rows(runs: Runs, executions: NDArray[Any]) -> list[int]:
    return [row for row, site in enumerate(runs.plan.sites) if site.rounds and executions[row]]


def blame_build(runs: Runs, executions: NDArray[Any]) -> str:
    sites = len(_rounding_rows(runs, executions))
    suits = suits_tape(runs.plan, runs.runner.device, sites, int(executions.sum()))
    return TAPE if runs.maker and suits else "blame"


def _shares(
    runs: Runs, baseline: Baseline, values: Mapping[str, NDArray[Any]], executions: NDArray[Any]
) -> NDArray[np.float64] | None:
    plan, linear = runs.plan, None
    if blame_build(runs, executions) == TAPE:
        linear = linear_shares(runs, baseline.true, values, int(executions.sum()), ACTIVITY)
    if linear is None:
        nothing = np.zeros((len(plan.outputs), len(plan.sites)))
        return _rerun(runs, baseline, executions > 0, blame_groups(plan), nothing)
    whole = [
        projection(baseline.true[name], baseline.followed[name].error(own), own)[0]
        for name, own in values.items()
    ]
    if np.abs(linear.sum(axis=1) - whole).max() <= _LINEAR:
        return linear
    rows = sorted(_rounding_rows(runs, executions), key=lambda row: -np.abs(linear[:, row]).max())
    groups = [*([row] for row in rows[:FEW_SITES]), rows[FEW_SITES:]]
    return _rerun(runs, baseline, executions > 0, groups, linear)


def _rerun(
    runs: Runs,
    baseline: Baseline,
    ran: NDArray[Any],
    first: list[list[int]],
    linear: NDArray[np.float64],
) -> NDArray[np.float64] | None:
    """The sites of a group keep their `linear` shares, and divide evenly what those leave."""
    shares = linear.copy()
    groups: list[tuple[float, list[int]]] = []  # Those that leave something, the largest first.

    def measure(candidates: list[list[int]]) -> bool:
        wanted = [group for group in candidates if ran[group].any()]
        tasks = [experiment(runs.plan, "blame", group) for group in wanted]
        for group, task, outcome in zip(wanted, tasks, runs.attempts(tasks, ACTIVITY), strict=True):
            if not outcome.ended_well:
                return False
            found = np.array([share for _, share, _ in effects(runs, baseline, task, outcome)])
            rows = [row for row in group if ran[row]]
            left = found[:, :1] - linear[:, rows].sum(axis=1, keepdims=True)
            shares[:, rows] = linear[:, rows] + left / len(rows) if rows[1:] else found[:, :1]
            if rows[1:] and not (linear.any() and np.abs(left).max() <= _LINEAR):
                heapq.heappush(groups, (-found[:, 1].max(), rows))
        return True

    if not measure(first):
        return None
    for _ in range(_MOST_SPLITS if runs.maker else 0):
        if groups and -groups[0][0] > _SMALL_GROUP:
            _, rows = heapq.heappop(groups)
            if not measure([rows[: len(rows) // 2], rows[len(rows) // 2 :]]):
                return None
    if groups:
        runs.note(
            "blame by groups",
            "Sites that matter little were blamed in groups, which share their blame evenly. No "
            f"such group moves an output by more than {max(_SMALL_GROUP, -groups[0][0]):.0%} of "
            "its error.",
        )
    return shares


def with_blame(runs: Runs, result: Result, baseline: Baseline) -> Result:
    names = list(result.outputs)
    true, values = baseline.true, {name: result.outputs[name].value.values for name in names}
    errors = np.nan_to_num([true[name].relative_error(values[name]) for name in names])
    executions = np.where(errors.any(), result.sites.executions.values, 0)
    shares = _shares(runs, baseline, values, executions)
    if shares is None:
        runs.note("no blame", "Blame is missing, because one of its runs failed.")
        return result
    # Where none flipped, the two references differ only by what arbitrary precision has found.
    flipped = bool(result.sites.flips.any())
    flips = [
        projection(true[name], baseline.followed[name].minus(true[name]), values[name])[0]
        if flipped
        else 0.0
        for name in names
    ]
    left_over = np.where(errors > 0, 1 - shares.sum(axis=1), 0)
    # Scaled by its norm, an output weighs in with the square of its relative error.
    weights = (errors / (errors.max() or 1)) ** 2
    overall = weights @ shares / (weights.sum() or 1)
    blame = xr.Dataset(
        {
            "share": (("output", "site"), shares),
            "left_over": ("output", left_over),
            "flips": ("output", flips),
        },
        {"output": np.array(names, str), "site": result.sites.site.values},
    )
    for name, rest, of_flips in zip(names, left_over, flips, strict=True):
        if abs(rest) >= 0.1:
            cause = "flips" if abs(rest - of_flips) < 0.1 else "errors that do not simply add up"
            runs.note("blame left over", f"Blame leaves {rest:.0%} of `{name}`'s error to {cause}.")
    return replace(result, sites=result.sites.assign(blame=("site", overall)), blame=blame)
