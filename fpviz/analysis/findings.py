"""Findings that the shadow run alone gives, and the order of them all."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fpviz.analysis.plan import Plan
from fpviz.analysis.result import Finding, Result
from fpviz.analysis.sentences import REMEDIES, kept, line_of, named
from fpviz.analysis.sites import Totals


def finding_at(
    plan: Plan, kind: str, row: int, text: str, remedy: str = "", **fields: Any
) -> Finding:
    site = plan.sites[row]
    return Finding(
        kind, f"{text} {REMEDIES[remedy or kind]}", site.file, site.line, site=row, **fields
    )


def ranked(findings: Iterator[Finding] | list[Finding]) -> tuple[Finding, ...]:
    """By harm. Where several outputs or operators have one cause, it is told for the worst."""
    worst: dict[tuple[str, str, int], Finding] = {}
    for finding in sorted(findings, key=lambda finding: -finding.harm):
        worst.setdefault((finding.kind, finding.file, finding.line), finding)
    return tuple(worst.values())


def promotions(plan: Plan, totals: Totals) -> Iterator[Finding]:
    for row in np.flatnonzero(totals.per_site("executions")).tolist():
        if (site := plan.sites[row]).promoted:
            text = (
                f"{named(plan, site)} is done in double only because a literal in it is a double. "
                "Most GPUs do that many times slower than float."
            )
            yield finding_at(plan, "promotion", row, text)


def nonfinite(plan: Plan, totals: Totals, result: Result) -> Iterator[Finding]:
    nans, local = totals.per_site("nan_born"), result.sites.local_bits_max.values
    for output in plan.outputs:
        if not result.outputs[output.name].attrs["nonfinite"]:
            continue
        for kind, counts in (("nan", nans), ("overflow", totals.per_site("nonfinite_born") - nans)):
            for row in (r for r in np.flatnonzero(counts).tolist() if plan.feeds(r, output)):
                site = plan.sites[row]
                made = (
                    "makes a NaN from finite operands"
                    if kind == "nan"
                    else f"overflows {site.format}"
                )
                text = (
                    f"{kept(output.name, result.outputs[output.name])} {named(plan, site)} {made}"
                    f"{' or divides by zero' * (kind != 'nan' and site.op == 'div')}, in "
                    f"{counts[row]:,} of {totals.per_site('executions')[row]:,} executions."
                )
                lossy = [r for r in np.flatnonzero(local >= 8).tolist() if plan.reaches(r, row)]
                if lossy and (worst := max(lossy, key=local.__getitem__)) != row:
                    line = line_of(plan, plan.sites[worst])
                    text += f" Its operand lost {local[worst]:.0f} bits on line {line}."
                remedy = f"{kind} of {site.op[:3]}"
                yield finding_at(
                    plan,
                    kind,
                    row,
                    text,
                    remedy * (remedy in REMEDIES),
                    output=output.name,
                    harm=math.inf,
                )
