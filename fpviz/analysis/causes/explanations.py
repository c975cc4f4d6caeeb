"""Sees to it that every `over` has a finding with a line, even where blame has given none."""

from dataclasses import replace

import numpy as np

from fpviz.analysis.judging.judge import Judge
from fpviz.analysis.measures.phrases import kept, named
from fpviz.analysis.measures.shadow_findings import executed, finding_at, likeliest_site, ranked
from fpviz.analysis.planning.plan import Output, Plan
from fpviz.results.result import Finding, Result


def with_explanations(plan: Plan, result: Result, judge: Judge) -> Result:
    found = list(result.findings)
    for output in plan.outputs:
        if output.name in judge.lost:
            found.append(_lost_updates(plan, result, output, judge))
        explained = any(
            each.harm
            and each.line
            and (each.output == output.name or plan.affects(each.file, each.line, output))
            for each in found
        )
        if output.name in judge.failures and not explained:
            found += _inferred(plan, result, output)
    return replace(result, findings=ranked(found))


def _lost_updates(plan: Plan, result: Result, output: Output, judge: Judge) -> Finding:
    name, sites, wrong = output.name, result.sites, judge.lost[output.name].wrong
    assert wrong is not None
    rows = [row for row in executed(result) if plan.feeds(row, output)]
    if result.blame:
        row = max(rows, key=result.blame.share.sel(output=name).values.__getitem__)
    else:
        absorbed = sites.absorbed.values
        row = max(rows, key=lambda r: (-plan.sites[r].arithmetic.precision, absorbed[r], r))
    text = (
        f"`{name}` stays as it was in {wrong.sum():,} of {wrong.size:,} elements. "
        f"{named(plan, plan.sites[row])} rounds their updates away: each is too small beside its "
        f"element for {plan.sites[row].format}."
    )
    return finding_at(plan, "absorption", row, text, name, 1.0, "lost updates")


def _inferred(plan: Plan, result: Result, output: Output) -> list[Finding]:
    if (row := likeliest_site(plan, result, output)) is None:
        return []
    name, dataset = output.name, result.outputs[output.name]
    text = (
        f"{kept(name, dataset)} {named(plan, plan.sites[row])} shows the most error on the way to "
        "it. That is inferred from the sites' figures, and not from blame."
    )
    harm = float(np.nan_to_num(dataset.attrs["relative_error"])) or 1.0
    return [finding_at(plan, "rounding", row, text, name, harm)]
