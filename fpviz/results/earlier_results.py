"""A verdict for results that were saved before there was one."""

import math
from dataclasses import replace

from fpviz.results.result import Caveat, Result
from fpviz.results.verdict import OVER, UNKNOWN, WITHIN, against_budget, default_budget

_BRIEFLY = "The verdict rests on the norm alone."
NORM_ALONE = Caveat(
    "norm alone",
    "This was saved by an earlier fpviz, so its verdict rests on the norm alone. Small "
    "elements, literals, races and the reference itself were not checked. Run it again to check "
    "them.",
)


def with_norm_verdict(result: Result) -> Result:
    """One that was saved before its checks were finished has a `reason`, and stays as it is."""
    if not result.outputs or any("reason" in output.attrs for output in result.outputs.values()):
        return result
    spoilt = {finding.output for finding in result.findings if finding.spoils}
    ran, outputs = bool(result.sites["executions"].any()), {}
    for name, output in result.outputs.items():
        error, budget = float(output.attrs["relative_error"]), result.provenance.max_error
        if budget is None:
            budget = default_budget(int(output.attrs.get("precision", 24)), output["value"].dtype)
        verdict, why = OVER if error > budget else WITHIN, against_budget(name, error, budget)
        if name in spoilt:
            verdict, why = OVER, f"The kernel makes a NaN or an infinity that reaches `{name}`."
        elif math.isnan(error) or not ran:
            verdict, why = UNKNOWN, f"The error of `{name}` was not measured."
        outputs[name] = output.assign_attrs(
            budget=budget, verdict=verdict, reason=f"{why} {_BRIEFLY}"
        )
    return replace(result, outputs=outputs, caveats=(NORM_ALONE, *result.caveats))
