"""Compares the instrumented run with the driver's own build, and that build with itself."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import xarray as xr
from numpy.typing import NDArray

from fpviz.analysis.outputs import Reference, same_bits
from fpviz.analysis.plan import REPEATS, Plan
from fpviz.analysis.result import Caveat, Finding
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
_ORDER_ALLOWANCE = 10  # Another order of atomics moves a result by about its own error.


def _distance(values: NDArray[Any], others: NDArray[Any]) -> float:
    if same_bits(values, others).all():
        return 0.0
    distance = Reference(values).relative_error(others)
    return math.inf if math.isnan(distance) else distance


class Comparison:
    def __init__(self, ours: Mapping[str, xr.Dataset], theirs: Mapping[str, NDArray[Any]]) -> None:
        self._ours, self._theirs = ours, theirs
        counts = {n: (~same_bits(v, ours[n].value.values)).sum() for n, v in theirs.items()}
        self._differing = {name: count for name, count in counts.items() if count}
        self._variation: dict[str, float] = {}
        self.faithful = not self._differing

    def repeat(self, again: Mapping[str, NDArray[Any]]) -> None:
        for name, values in again.items():
            distance = _distance(self._theirs[name], values)
            self._variation[name] = max(self._variation.get(name, 0.0), distance)

    def outputs(self) -> dict[str, xr.Dataset]:
        varied = self._variation.items()
        return {**self._ours} | {n: self._ours[n].assign_attrs(variation=v) for n, v in varied}

    def _gap(self, name: str) -> float:
        return _distance(self._ours[name].value.values, self._theirs[name])

    def _differences(self) -> str:
        return "The driver's own build of the source gives other bits: " + "; ".join(
            f"{count:,} of {self._theirs[name].size:,} elements of `{name}`, by "
            f"{self._gap(name):.2g} in norm"
            for name, count in self._differing.items()
        )

    def _is_only_order(self, plan: Plan) -> bool:
        """Nothing is wrong with a kernel whose atomics add in another order."""
        return plan.has_atomics and all(
            self._gap(name)
            <= _ORDER_ALLOWANCE
            * max(self._ours[name].attrs["relative_error"], self._variation.get(name, 0))
            for name in self._differing
        )

    def caveats(self, plan: Plan) -> Iterator[Caveat]:
        cause = "atomics take effect in any order" if plan.has_atomics else "work-items race"
        for name, variation in self._variation.items():
            if variation:
                yield Caveat(
                    "variation",
                    f"`{name}` varies from run to run, because {cause}: by up to {variation:.2g} "
                    f"in norm, over {REPEATS + 1} runs of the driver's build. Its error is one "
                    "run's, and the spread of its stochastic samples includes this variation.",
                )
        if self._differing and self._is_only_order(plan):
            yield Caveat("atomic order", f"{self._differences()}. Its atomics take another order.")

    def findings(self, plan: Plan, device: Device) -> Iterator[Finding]:
        if self._differing and not self._is_only_order(plan):
            yield Finding(
                "driver",
                f"{self._differences()}. {self._cause(plan, device)} The errors shown are those of "
                "the kernel as written.",
            )

    def _cause(self, plan: Plan, device: Device) -> str:
        if any(self._variation.values()):
            return "Its own runs differ too, so work-items race."
        if permitted := [option for option in plan.provenance.options if option in _PERMISSIONS]:
            return f"{', '.join(permitted)} lets the driver change the arithmetic."
        emulated = {
            site.op for site in plan.sites if re.search("_group_.*add|interpolate", site.op)
        }
        if emulated:
            return f"OpenCL leaves the arithmetic of {', '.join(sorted(emulated))} to the driver."
        causes = ["atomics take effect in any order"] * plan.has_atomics
        small = any(launch["local_size"][0] < 16 for launch in plan.job["launches"])
        if device.key.startswith("intel-cpu") and small:
            causes.append("this driver reorders a loop's sums in work-groups under 16 wide")
        if functions := sorted({site.op for site in plan.sites} - set(_BASIC)):
            causes.append(f"a driver may compute {', '.join(functions)} differently in each build")
        causes.append("a driver may fuse other multiplications and additions than clang does")
        return f"Possible causes: {'; '.join(causes)}."
