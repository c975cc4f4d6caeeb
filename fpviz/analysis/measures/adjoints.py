"""Every site's blame from one tape, as far as its errors act linearly on the outputs.

To first order, a site's contribution c is the sum of its residuals, each times the outputs'
derivatives by that result. So its share ⟨c, e⟩ / ⟨e, e⟩ takes only the derivatives of one weighted
sum of the elements, and a sweep backwards gives those for all sites at once.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.analysis.planning.plan import Plan
from fpviz.analysis.planning.recipes import TAPE
from fpviz.analysis.planning.tasks import MOST_GROUPS, labelled
from fpviz.analysis.running.output_errors import Reference, norm, shadow_words
from fpviz.analysis.running.runs import Runs
from fpviz.runtime.job import Device, Sweep, group_count

FEW_SITES = 16  # These are quicker run one by one.
_BRIEF = 2**22  # Executions. With more, so are twice as many.
_EACH_SECOND = 2**23  # Records that are surely written and swept.
_MOST_RECORDS, _MOST_COUNTERS = 2**31, 2**29  # Records are numbered in 32 bits.


def suits_tape(plan: Plan, device: Device, sites: int, executions: int) -> bool:
    """Atomics leave differences in the shadows, and no numbers of records."""
    if plan.has_atomics or plan.settings.float_float:
        return False
    launches = plan.job["launches"]
    groups = sum(map(group_count, launches))
    if len(launches) > 1 and device.kind != "cpu":  # One work-item would sweep them all.
        return False
    few = FEW_SITES * (1 if executions < _BRIEF else 2) if device.kind == "cpu" else MOST_GROUPS
    return executions <= _MOST_RECORDS and groups <= _MOST_COUNTERS and sites > few


def _weights(true: Reference, values: NDArray[Any]) -> Any:
    """Those for which the weighted sum of any change is its `projection`."""
    error = true.weighed(true.error(values))
    error = np.where(np.isfinite(error), error, 0)
    size, exponent = norm(error)
    with np.errstate(over="ignore"):
        return np.ldexp(true.weighed(np.ldexp(error, -exponent)) / (size or 1) ** 2, -exponent)


def linear_shares(
    runs: Runs,
    true: Mapping[str, Reference],
    values: Mapping[str, NDArray[Any]],
    executions: int,
    activity: str,
) -> NDArray[np.float64] | None:
    """By output and site. None if the tape could not be made."""
    plan, build = runs.plan, runs.builds[TAPE]
    sweep = Sweep(sites=len(plan.sites) + 1, outputs=[], seconds=executions / _EACH_SECOND)
    rows = []
    taped = set(build["shadowed"]) & set(plan.job["written"])
    for row, output in enumerate(plan.outputs):
        if not output.leaf.is_float or output.buffer not in taped:
            continue
        numbers = np.arange(-(-plan.job["sizes"][output.buffer] // build["granule"]), dtype="i8")
        words = shadow_words(output, build["granule"], numbers)
        weights = _weights(true[output.name], values[output.name])
        if words is not None and (counted := weights != 0).any():
            sweep["outputs"].append((output.buffer, words[..., 0][counted], weights[counted]))
            rows.append(row)
    shares = np.zeros((len(plan.outputs), len(plan.sites)))
    if rows:
        outcome = runs.attempt(labelled(plan, TAPE) | {"sweep": sweep, "fetch": False}, activity)
        if not outcome.ended_well:
            return None
        shares[rows] = np.where(
            [site.rounds for site in plan.sites], outcome.arrays["sums"][:, 1:], 0
        )
    return shares
