"""Where error was born, in the cases that blame cannot tell."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.analysis import findings
from fpviz.analysis.outputs import Reference, values_of
from fpviz.analysis.plan import Output
from fpviz.analysis.result import Finding, Result
from fpviz.analysis.runs import Runs
from fpviz.analysis.sites import Totals
from fpviz.analysis.tasks import experiment

_ACTIVITY = "Finding where error is born"


def with_birthplaces(runs: Runs, result: Result, totals: Totals) -> list[Finding]:
    """The findings, less those of a NaN or an infinity that never reaches an output."""
    others = [finding for finding in result.findings if not finding.spoils]
    if len(others) == len(result.findings) or "births" not in runs.tasks:
        return list(result.findings)
    outcome = runs.attempt("births", _ACTIVITY)
    if not outcome.ended_well or any(outcome.marks.values()):  # A restart loses the trail.
        return list(result.findings)
    labels, spoilt = runs.references("births", outcome), {}
    for output in runs.plan.outputs:
        found = np.abs(labels[output.name].high[~np.isfinite(values_of(output, outcome))])
        rows = found[np.isfinite(found)].astype(int) - 1
        spoilt[output.name] = np.bincount(rows, minlength=len(runs.plan.sites))
    return [*findings.nonfinite(runs.plan, totals, result, spoilt), *others]


def influence(runs: Runs, followed: Mapping[str, Reference], output: Output, row: int) -> float:
    """How far one site's residuals alone move an output, where errors are too large to add up.

    It is the mean change, in units of the output's typical size, and no element counts for over 1.
    """
    task = experiment(runs.plan, "blame", [row])
    if runs.prober is None and task["name"] not in runs.tasks:
        return 0.0
    outcome, reference = runs.attempt(task, _ACTIVITY), followed[output.name]
    counted = np.isfinite(reference.high)
    if not (outcome.ended_well and counted.any()):
        return 0.0
    change: NDArray[Any] = runs.references("blame", outcome)[output.name].minus(reference)
    with np.errstate(over="ignore", invalid="ignore"):
        size = np.abs(reference.high[counted].astype("f8")).mean() or 1
        return float(np.fmin(np.abs(change[counted]) / size, 1).mean())
