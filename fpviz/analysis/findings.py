"""Findings: what is wrong, in sentences."""

from collections.abc import Iterator, Mapping

import numpy as np
import xarray as xr

from fpviz.analysis.plan import Plan
from fpviz.analysis.result import Finding
from fpviz.analysis.sites import Totals
from fpviz.runtime.job import Device

_PERMISSIONS = (
    "-cl-fast-relaxed-math",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-no-signed-zeros",
    "-cl-mad-enable",
    "-cl-denorms-are-zero",
)
_BASIC = ("add", "sub", "mul", "fma", "compare", "convert", "fabs", "fmin", "fmax", "min", "max")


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


def unfaithful(plan: Plan, device: Device, differences: str, repeatable: bool) -> Finding:
    permitted = [option for option in plan.provenance.options if option in _PERMISSIONS]
    functions = sorted({site.op for site in plan.sites} - set(_BASIC))
    small = any(launch["local_size"][0] < 16 for launch in plan.job["launches"])
    causes = []
    if device.key.startswith("intel-cpu") and small:
        causes.append("this driver reorders a loop's sums in work-groups under 16 wide")
    if functions:
        causes.append(f"a driver may compute {', '.join(functions)} differently in each build")
    causes.append("a driver may fuse other multiplications and additions than clang does")
    if not repeatable:
        cause = "Two runs of the driver's build differ too, so work-items race or atomics reorder."
    elif permitted:
        cause = f"{', '.join(permitted)} lets the driver change the arithmetic."
    else:
        cause = f"Possible causes: {'; '.join(causes)}."
    return Finding(
        "driver",
        f"The driver's own build of the source gives other bits: {differences}. {cause} "
        "The errors shown are those of the kernel as written.",
    )
