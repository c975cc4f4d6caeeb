"""`bits`: the fewest significand bits that each line needs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fpviz.analysis.judging.judge import judged
from fpviz.analysis.local import prepared
from fpviz.analysis.planning.tasks import like_the_value
from fpviz.analysis.running.output_errors import values_of
from fpviz.compiler.ir.formats import parse_format
from fpviz.errors import Error
from fpviz.reports.report import Report
from fpviz.reports.sections import of_caveats
from fpviz.reports.table import COUNT, Table
from fpviz.results.json_text import records
from fpviz.results.saved import Caveat, Dataset, Provenance, Saved
from fpviz.results.verdict import INVENTED_INPUTS, OVER, WITHIN
from fpviz.results.wording import code_at
from fpviz.studies.definition import Offer, Study
from fpviz.studies.following import finish
from fpviz.studies.request import Request
from fpviz.workload import Target


@dataclass(frozen=True, eq=False)
class Needs(Saved):
    KIND = "bit count"

    places: Dataset  # On "place": file, line, bits and precision. It has the attribute max_error.
    provenance: Provenance
    caveats: tuple[Caveat, ...] = ()

    def opened(self, path: Path) -> "Needs":
        if not {"file", "line", "bits", "precision"} <= set(self.places.data_vars):
            raise ValueError("its places lack a variable")
        return self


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


def describe(needs: Needs) -> Report:
    lines, budget = records(needs.places), needs.places.attrs["max_error"]
    rows = pd.DataFrame(
        {
            "Line": f"{line['file']}:{line['line']}",
            "Bits needed": line["bits"],
            "Of": line["precision"],
            "Source": code_at(needs.provenance.sources, line["file"], line["line"]),
        }
        for line in lines
    )
    note = (
        "The hidden bit is included. Each line is emulated alone, with its own exponent range: "
        "narrowing several at once can go over."
    )
    table = Table("lines", "Lines", note, rows, {"Bits needed": COUNT, "Of": COUNT})
    invented = needs.has_caveat(INVENTED_INPUTS)
    record = {"max_error": budget, "invented_inputs": invented, "lines": lines}
    return Report(
        needs,
        f"The fewest significand bits that keep the error within {budget:g} on these inputs.",
        [table, of_caveats(needs.caveats)],
        record=lambda: record | {"caveats": needs.caveats, "provenance": needs.provenance},
    )


BITS = Study(Needs, stages, describe, Offer("Bits"), budget="required")


def bits_needed(
    target: Target, max_error: float, device: str | None = None, seed: int = 0, **options: Any
) -> xr.Dataset:
    """On "place": `file`, `line`, the fewest significand `bits` it needs, and its `precision`."""
    options |= {"max_error": max_error, "device": device, "seed": seed}
    return finish(stages(Request.of("bits_needed", target, options, BITS.takes))).places
