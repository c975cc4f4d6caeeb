"""Follows each NaN and infinity in an output back to the site that made it."""

import numpy as np

from fpviz.analysis.measures import blame, shadow_findings
from fpviz.analysis.running.output_errors import values_of
from fpviz.analysis.running.runs import Runs
from fpviz.analysis.running.site_metrics import Totals
from fpviz.results.result import Finding, Result


def with_birthplaces(runs: Runs, result: Result, totals: Totals) -> list[Finding]:
    """The findings, with those of NaNs and infinities checked by experiment, if there is one."""
    if "births" not in runs.tasks or not any(o.attrs["nonfinite"] for o in result.outputs.values()):
        return list(result.findings)
    outcome = runs.attempt("births", blame.ACTIVITY)
    if not outcome.ended_well or any(outcome.marks.values()):  # A restart loses the trail.
        return list(result.findings)
    labels, spoilt = runs.references("births", outcome), {}
    for output in runs.plan.outputs:
        found = np.abs(labels[output.name].high[~np.isfinite(values_of(output, outcome))])
        rows = found[np.isfinite(found) & (found >= 1)].astype(int) - 1
        spoilt[output.name] = np.bincount(rows, minlength=len(runs.plan.sites))
    others = [finding for finding in result.findings if not finding.spoils]
    return [*shadow_findings.nonfinite(runs.plan, totals, result, spoilt), *others]
