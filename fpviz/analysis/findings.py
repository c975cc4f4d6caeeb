"""Findings: what is wrong, in sentences."""

from collections.abc import Iterator, Mapping

import numpy as np
import xarray as xr

from fpviz.analysis.plan import Plan
from fpviz.analysis.result import Finding
from fpviz.analysis.sites import Totals


def nonfinite(plan: Plan, totals: Totals, outputs: Mapping[str, xr.Dataset]) -> Iterator[Finding]:
    spoilt = {name: o.attrs["nonfinite"] for name, o in outputs.items() if o.attrs["nonfinite"]}
    if not spoilt:
        return
    listed = ", ".join(f"{count:,} in `{name}`" for name, count in spoilt.items())
    nans = totals.per_site("nan_born")
    for kind, counts in (("nan", nans), ("overflow", totals.per_site("nonfinite_born") - nans)):
        for row in np.flatnonzero(counts).tolist():
            site, made = plan.sites[row], "a NaN" if kind == "nan" else "an infinity"
            yield Finding(
                kind,
                f"The {site.op} on line {site.line} makes {made} from finite operands "
                f"({counts[row]:,} of {totals.per_site('executions')[row]:,} executions). "
                f"Output elements that are not finite: {listed}.",
                site.file,
                site.line,
                (row,),
            )
