"""Compares the instrumented run with the driver's own build, and that build with itself."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.analysis.measures.phrases import REMEDIES, after, kept, named
from fpviz.analysis.measures.shadow_findings import earliest, likeliest_site, ranked
from fpviz.analysis.planning.plan import Output, Plan
from fpviz.analysis.planning.recipes import NATIVE, NATIVE_UNFUSED, UNOPTIMISED
from fpviz.analysis.planning.tasks import ORDERS, REPEATS
from fpviz.analysis.running.output_errors import Reference, distance, same_bits, values_of
from fpviz.analysis.running.runs import Runs
from fpviz.results.result import Finding, Result
from fpviz.results.saved import Caveat
from fpviz.results.verdict import OVER, UNKNOWN, WITHIN, against_budget, verdict_of
from fpviz.runtime.job import Outcome
from fpviz.workload.compiler_options import PERMISSIONS

_BASIC = ("add", "sub", "mul", "fma", "compare", "convert", "fabs", "fmin", "fmax", "min", "max")
_ERRATIC = "work-items race, or memory is read before it is written, or the driver is at fault"
_ORDER_ALLOWANCE = 10  # Another order of atomics moves a result by about its own error.

Values = Mapping[str, NDArray[Any]]


def licences(options: Iterable[str]) -> list[str]:
    return [option for option in options if option in PERMISSIONS]


def is_relaxed(options: Iterable[str]) -> bool:
    """They let the driver rewrite expressions."""
    return not set(options).isdisjoint(PERMISSIONS[:2])


def _agree(one: Values | None, other: Values | None) -> bool:
    return bool(one and other and all(same_bits(one[name], other[name]).all() for name in one))


def with_comparison(
    runs: Runs, result: Result, true: Mapping[str, Reference], checked: Outcome
) -> Result:
    plan, activity = runs.plan, "Comparing with the driver's own build"
    lost = "The result could not be compared with the driver's own build."
    native = runs.may(NATIVE, activity, "not compared", lost)
    if native is None:
        return result

    def values(outcome: Outcome) -> dict[str, NDArray[Any]]:
        return {output.name: values_of(output, outcome) for output in plan.outputs}

    ours = {name: output.value.values for name, output in result.outputs.items()}
    # An emulated value is meant to differ, so then the kernel as fpviz read it is compared.
    comparison = _Comparison(
        values(checked) if plan.settings.emulates else ours, values(native), true
    )
    if plan.has_atomics or not comparison.faithful:
        for number in range(REPEATS):
            again = runs.attempt(f"native again {number}", activity)
            if again.ended_well:
                comparison.repeat(values(again))

    def values_in(task: str) -> Values | None:
        outcome = runs.attempt(task, activity) if task in runs.tasks else None
        return values(outcome) if outcome and outcome.ended_well else None

    for number in range(ORDERS if plan.has_atomics else 0):
        # A kernel whose groups wait for earlier ones cannot run in another order.
        if (reordered := values_in(f"reordered {number}")) is None:
            break
        comparison.reorder(plan, reordered)
    runs.caveats += comparison.caveats(plan)
    outputs = {n: o.assign_attrs(comparison.variation(n)) for n, o in result.outputs.items()}
    result = replace(result, outputs=outputs)
    if plan.translated:
        return result

    # A race explains any difference, and is told already.
    by_luck = any(finding.kind in ("race", "uninitialised") for finding in result.findings)
    found = [] if by_luck else list(comparison.findings(plan, result, values_in))
    for finding in found:
        for name, error in comparison.harms(plan).items():
            result = _with_their_verdict(plan, result, finding.kind, name, error)
    return replace(
        result,
        outputs={n: o.assign_attrs(comparison.attributes(n)) for n, o in result.outputs.items()},
        faithful=comparison.faithful,
        findings=ranked([*result.findings, *found]),
    )


def _with_their_verdict(plan: Plan, result: Result, kind: str, name: str, error: float) -> Result:
    """The driver's build is the one that people run, so it too must be right."""
    if verdict_of(result.outputs[name]) != WITHIN:
        return result
    if kind == "driver":
        why = (
            f"The driver's own build gives `{name}` an error of {error:.3g}, which the kernel as "
            "written does not explain. Try another device."
        )
        if any(plan.tickets_for(output) for output in plan.outputs if output.name == name):
            why += " If it is too small for all that is appended, enlarge it."
        return result.with_verdict(name, UNKNOWN, why)
    why = against_budget(name, error, result.outputs[name].attrs["budget"])
    options = " ".join(licences(plan.provenance.options))
    return result.with_verdict(name, OVER, after(f"Built with {options}", why))


class _Comparison:
    def __init__(self, ours: Values, theirs: Values, true: Mapping[str, Reference]) -> None:
        self._ours, self._theirs, self._true = ours, theirs, true
        counts = {name: (~same_bits(values, ours[name])).sum() for name, values in theirs.items()}
        self._differing = {name: count for name, count in counts.items() if count}
        self._variation: dict[str, float] = {}
        self._reordering: dict[str, float] = {}
        self.faithful = not self._differing

    def repeat(self, again: Values) -> None:
        for name, values in again.items():
            gap = distance(self._theirs[name], values)
            self._variation[name] = max(self._variation.get(name, 0.0), gap)

    def reorder(self, plan: Plan, again: Values) -> None:
        """The same elements in other places, as in a list that is appended to, are no change."""
        for output in plan.outputs:
            name = output.name
            gap = distance(self._ours[name], again[name], bool(plan.tickets_for(output)))
            self._reordering[name] = max(self._reordering.get(name, 0.0), gap)

    def variation(self, name: str) -> dict[str, float]:
        gaps = [each[name] for each in (self._variation, self._reordering) if name in each]
        return {"variation": max(gaps)} if gaps else {}

    def attributes(self, name: str) -> dict[str, float]:
        return {"driver_error": self._their_error(name)} if name in self._differing else {}

    def _their_error(self, name: str) -> float:
        theirs = self._theirs[name]
        spoilt = (~np.isfinite(theirs) & np.isfinite(self._ours[name])).any()
        return math.inf if spoilt else self._true[name].relative_error(theirs)

    def _gap(self, name: str) -> float:
        return distance(self._ours[name], self._theirs[name])

    def _differences(self) -> str:
        return "The driver's own build of the source gives other bits: " + "; ".join(
            f"{count:,} of {self._theirs[name].size:,} elements of `{name}`, by "
            f"{self._gap(name):.2g} in norm"
            for name, count in self._differing.items()
        )

    def _is_only_order(self, plan: Plan) -> bool:
        """Nothing is wrong with a kernel whose atomics add in another order."""
        return plan.has_atomics and all(
            distance(self._ours[o.name], self._theirs[o.name], bool(plan.tickets_for(o)))
            <= _ORDER_ALLOWANCE * max(self._our_error(o.name), self._variation.get(o.name, 0))
            for o in plan.outputs
            if o.name in self._differing
        )

    def _our_error(self, name: str) -> float:
        return self._true[name].relative_error(self._ours[name])

    def harms(self, plan: Plan) -> dict[str, float]:
        """The driver's errors, where they are over the budget and far over the kernel's own."""
        return {
            output.name: error
            for output in plan.outputs
            if output.name in self._differing
            and (error := self._their_error(output.name))
            > max(plan.budget(output), 2 * self._our_error(output.name))
        }

    def caveats(self, plan: Plan) -> Iterator[Caveat]:
        cause = "atomics take effect in any order" if plan.has_atomics else _ERRATIC
        for name in self._theirs:
            variation, reordering = self._variation.get(name, 0), self._reordering.get(name, 0)
            if reordering > variation:
                yield Caveat(
                    "variation",
                    f"`{name}` depends on the order in which atomics take effect, which a GPU does "
                    f"not keep: it varies by up to {reordering:.2g} in norm, over {ORDERS} runs in "
                    "other orders. Its error is one run's.",
                )
            elif variation:
                yield Caveat(
                    "variation",
                    f"`{name}` varies from run to run, because {cause}: by up to {variation:.2g} "
                    f"in norm, over {REPEATS + 1} runs of the driver's build. Its error is one "
                    "run's, and the spread of its stochastic samples includes this variation.",
                )
        if self._differing and plan.translated and not self._is_only_order(plan):
            gap = max(map(self._gap, self._differing))
            yield Caveat(
                "variation",
                f"Without instruments, the outputs differ by {gap:.2g} in norm: the driver "
                f"computes a function another way there, or {_ERRATIC}.",
            )
        elif self._differing and not plan.translated and self._is_only_order(plan):
            yield Caveat("atomic order", f"{self._differences()}. Its atomics take another order.")

    def findings(
        self, plan: Plan, result: Result, values_in: Callable[[str], Values | None]
    ) -> Iterator[Finding]:
        if not self._differing or self._is_only_order(plan):
            return
        harms = self.harms(plan)
        output = max(
            (o for o in plan.outputs if o.name in (harms or self._differing)),
            key=lambda o: self._their_error(o.name),
        )
        name, error, worse = output.name, self._their_error(output.name), bool(harms)
        closing = "The errors shown are those of the kernel as written."
        given = licences(plan.provenance.options)
        if worse and given and not any(self._variation.values()):
            built = result.outputs[name].assign_attrs(
                nonfinite=int((~np.isfinite(self._theirs[name])).sum())
            )
            kind, row, deed = _harmful_licence(plan, result, output, given)
            lead = kept(name, built, error, spoilt=True)
            lead = after(f"Built with {' '.join(given)}", lead)
            text = f"{lead} {deed} {REMEDIES[kind]} {closing}"
            finding = Finding(kind, text, output=name, harm=error)
            if row is not None:
                at = plan.sites[row]
                finding = replace(finding, file=at.file, line=at.line, origins=(row,), site=row)
            yield finding
        else:
            own = f" Its own error in `{name}` is {error:.2g}."
            text = f"{self._differences()}. {self._cause(plan, values_in)}{own} {closing}"
            yield Finding("driver", text, output=name, harm=error if worse else 0.0)

    def _fusion(self, plan: Plan, values_in: Callable[[str], Values | None]) -> str:
        """How the driver's fusion differs, if that is all that does."""
        fuses = any(site.contracted for site in plan.sites)
        unfused = values_in("uncontracted") if fuses else self._ours
        ours, off = (
            ("fpviz's model", "-fmad=false") if plan.is_cuda else ("clang", "FP_CONTRACT OFF")
        )
        if _agree(self._theirs, unfused):
            return f"Fusion is the cause: the driver fuses no multiply-add here, and {ours} does."
        if _agree(values_in(NATIVE_UNFUSED), unfused):
            return (
                f"Fusion is the cause: the driver fuses other multiply-adds than {ours} does, and "
                f"with {off} both builds agree. Write fma where it is meant."
            )
        return ""

    def _cause(self, plan: Plan, values_in: Callable[[str], Values | None]) -> str:
        def unoptimised(build: str) -> Values | None:
            return values_in(build + UNOPTIMISED)

        if any(self._variation.values()):
            agrees = " Unoptimised, it agrees." if _agree(unoptimised(NATIVE), self._ours) else ""
            return f"Its own runs differ too, so {_ERRATIC}.{agrees}"
        permitted = licences(plan.provenance.options)
        if not is_relaxed(permitted) and (fusion := self._fusion(plan, values_in)):
            return fusion
        if permitted:
            return f"{', '.join(permitted)} lets the driver change the arithmetic."
        ops = {site.op for site in plan.sites}
        if emulated := sorted(op for op in ops if re.search("_group_.*add|interpolate", op)):
            return f"OpenCL leaves the arithmetic of {', '.join(emulated)} to the driver."
        # What OpenCL does not fix to the bit, a driver may fold, vectorise or call differently.
        loose = ", ".join(sorted(ops - set(_BASIC)))
        theirs = unoptimised(NATIVE)
        if _agree(theirs, self._ours):
            deeds = ["reorders a loop's sum"] if any(site.sums for site in plan.sites) else []
            deeds += [f"computes {loose} another way"] if loose else []
            likely = f" Most likely it {' or '.join(deeds)}." if deeds else ""
            return f"The driver's optimiser is the cause: without it, its build agrees.{likely}"
        if _agree(theirs, unoptimised("check")):
            risk = f"OpenCL lets it vary {loose}." if loose else "It has changed fpviz's build too."
            return f"The driver's optimiser is the cause: without it, both builds agree. {risk}"
        causes = ["atomics take effect in any order"] if plan.has_atomics else []
        causes += [f"a driver may compute {loose} differently in each build"] if loose else []
        causes.append("a driver may fuse or fold other operations than clang does")
        causes.append("the kernel may race, or read memory that was never written")
        return f"Possible causes: {'; '.join(causes)}."


def _harmful_licence(
    plan: Plan, result: Result, output: Output, options: list[str]
) -> tuple[str, int | None, str]:
    """A kind of finding, the site that the options most likely struck, and a sentence on how.

    The driver's build cannot be looked into, so the site is inferred from the kernel as written.
    """
    sites, relaxed = result.sites, is_relaxed(options)
    feeders = [row for row in range(len(plan.sites)) if plan.feeds(row, output)]
    precisions = [site.arithmetic.precision for site in plan.sites]
    # A compensation term is all rounding error: in exact arithmetic it is zero.
    mean, cancelled = sites.error_bits_mean.values, sites.cancelled_bits_max.values
    zeros = [r for r in feeders if 2 * mean[r] >= precisions[r] and cancelled[r]]
    if zeros and relaxed:
        row = max(zeros, key=mean.__getitem__)
        deed = "is zero in exact arithmetic, so the driver has most likely removed it."
        return "fast-math", row, f"{named(plan, plan.sites[row])} {deed}"
    sizes = sites.magnitude_min.values
    tiny = [r for r in feeders if sizes[r] < plan.sites[r].arithmetic.smallest_normal]
    if tiny and (relaxed or PERMISSIONS[-1] in options):
        row = earliest(plan, tiny)
        deed = f"has subnormal results, down to {sizes[row]:.2g}, which the driver may make zero."
        return "flush-to-zero", row, f"{named(plan, plan.sites[row])} {deed}"
    likeliest = likeliest_site(plan, result, output)
    search = "This line is a guess, and `fpviz compare` looks for the right one."
    if options == [PERMISSIONS[-1]]:
        deed = "An input or a literal is most likely subnormal."
        return "flush-to-zero", likeliest, f"{deed} {search}"
    return "fast-math", likeliest, f"The driver has changed the arithmetic. {search}"
