"""The fewest significand bits that each line needs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import xarray as xr

from fpviz.analysis.judging.judge import judged
from fpviz.analysis.local import prepared
from fpviz.analysis.planning.tasks import like_the_value
from fpviz.analysis.running.output_errors import values_of
from fpviz.compiler.ir.formats import parse_format
from fpviz.errors import Error
from fpviz.results.verdict import OVER, WITHIN
from fpviz.studies.bits.model import Needs
from fpviz.studies.request import Request

_EXPONENT_BITS = {"half": 5, "float": 8, "double": 11}


def stages(request: Request) -> Iterator[Needs]:
    """Each line is narrowed alone, and keeps its exponent's range. The budget is `max_error`.

    The search is a bisection, which takes it that fewer bits never help.
    """
    settings = request.settings
    if settings.max_error is None:
        raise Error("Give the error budget that the lines are to keep, such as 1e-3.")
    budget = settings.max_error
    settings = replace(settings, format=(), rounding="nearest", precisions=False, blame=False)
    with prepared(request.load(), settings, request.monitor) as runs:
        plan = runs.plan
        judge = judged(runs)
        result = judge.result
        if result.verdict != WITHIN:
            state = "over the budget" if result.verdict == OVER else "not known to be within budget"
            raise Error(f"The kernel is {state} as it is. {result.reason}")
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
            if not outcome.ended_well:
                return False
            values = {output.name: values_of(output, outcome) for output in plan.outputs}
            return judge.least_budget(values) <= budget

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
    places = xr.Dataset({n: ("place", c) for n, c in columns.items()}, attrs={"max_error": budget})
    # Only the narrowed runs are emulated, and the report says how.
    caveats = tuple(each for each in dict.fromkeys(runs.caveats) if each.kind != "emulated")
    yield Needs(places, replace(result.provenance, rounding=request.settings.rounding), caveats)
