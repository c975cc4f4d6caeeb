"""The fewest significand bits that each line needs."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import xarray as xr

from fpviz.analysis.local import prepared
from fpviz.analysis.outputs import worst_error
from fpviz.analysis.settings import Settings
from fpviz.analysis.study import shadow_run
from fpviz.analysis.tasks import like_the_value
from fpviz.errors import Error
from fpviz.ir.formats import parse_format
from fpviz.monitor import Monitor
from fpviz.workload.model import Workload

_EXPONENT_BITS = {"half": 5, "float": 8, "double": 11}


def bits_needed(
    workload: Workload, settings: Settings, monitor: Monitor | None = None
) -> xr.Dataset:
    """Each line is narrowed alone, and keeps its exponent's range. The budget is `max_error`.

    The search is a bisection, which takes it that fewer bits never help.
    """
    if settings.max_error is None:
        raise Error("Give the error budget, max_error, that the lines are to keep.")
    budget = settings.max_error
    settings = replace(settings, format=(), rounding="nearest", precisions=False, blame=False)
    with prepared(workload, settings, monitor or Monitor()) as runs:
        plan = runs.plan
        runs.must("check", "Checking every access")
        result, _, baseline = shadow_run(runs)
        if result.error > budget:
            raise Error(
                f"The kernel's error is {result.error:.3g} as it is, which is over the budget."
            )
        lines = defaultdict(set)
        for row in np.flatnonzero(result.sites.executions.values).tolist():
            lines[plan.sites[row].file, plan.sites[row].line].add(row)

        def suffices(rows: set[int], bits: int) -> bool:
            sites = list(plan.sites)
            for row in rows:
                site = sites[row]
                fraction = min(bits, parse_format(site.format).precision) - 1
                name = f"ieee-e{_EXPONENT_BITS[site.type]}m{fraction}"
                sites[row] = replace(site, format=name, emulated=True)
            task = like_the_value(replace(plan, sites=tuple(sites)), "narrowed", "sample")
            outcome = runs.attempt(task, "Narrowing each line")
            return (
                outcome.ended_well and worst_error(plan.outputs, outcome, baseline.true) <= budget
            )

        needed, available = [], []
        for rows in lines.values():
            low, high = 0, max(parse_format(plan.sites[row].format).precision for row in rows)
            available.append(high)
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (low, middle) if suffices(rows, middle) else (middle, high)
            needed.append(high)
    columns = {"file": [file for file, _ in lines], "line": [line for _, line in lines]}
    columns |= {"bits": needed, "precision": available}
    return xr.Dataset({n: ("place", c) for n, c in columns.items()}, attrs={"max_error": budget})
