"""The course of one analysis: which runs it asks for, and what it makes of them."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Protocol

import numpy as np

from fpviz.analysis import faults, findings
from fpviz.analysis.builds import NATIVE
from fpviz.analysis.comparison import Comparison
from fpviz.analysis.memory import SAMPLE_BYTES, keeps_samples
from fpviz.analysis.outputs import Reference, output_dataset, values_of
from fpviz.analysis.plan import AS_WRITTEN, REPEATS, Plan
from fpviz.analysis.result import Caveat, Result, Variant
from fpviz.analysis.significance import CONFIDENCE, USUAL_SAMPLES, Spread, probability
from fpviz.analysis.sites import Totals
from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.runtime.job import Build, Device, Outcome, Task

_MOST_FAILED_SAMPLES = (
    2  # Each costs a timeout or a new worker; a fault that a check finds is cheap.
)
_TIMING_BUDGET, _FEWEST_ROUNDS = 2.0, 3


class Runner(Protocol):
    """A device here, or the record of one elsewhere."""

    device: Device

    def run(self, task: Task, build: Build, fuel: int) -> Outcome: ...

    def alone(self) -> AbstractContextManager[bool]: ...


class BuildSource(Protocol):
    def __getitem__(self, name: str, /) -> Build: ...


class Study:
    def __init__(self, plan: Plan, builds: BuildSource, runner: Runner, monitor: Monitor) -> None:
        self.plan, self.builds, self.runner, self.monitor = plan, builds, runner, monitor
        self.tasks = plan.tasks()
        self._fuel = 0
        self._sound: set[str] = set()
        self._caveats = list(plan.caveats)
        untimed = [name for name in self.tasks if not name.startswith("time")]
        weights = np.cumsum([0, *(0.1 if name.startswith("sample ") else 1 for name in untimed)])
        self._shares = dict(zip(untimed, weights / (weights[-1] + 1), strict=False))

    def stages(self) -> Iterator[Result]:
        """Each result is the one before with more filled in."""
        result, references = self._shadow()
        yield self._noted(result)
        result = self._compare_with_driver(result)
        yield self._noted(result)
        if self.plan.settings.samples:
            result = self._sample(self._shadow_a_sample(result))
            yield self._noted(result)
        variants = dict(self._variants(result, references))
        timings = self._time()
        names = {NATIVE: NATIVE, "shadow": "shadow", "stochastic": "sample"}
        seconds = {name: float(np.median(timings[b])) for name, b in names.items() if timings[b]}
        timed = (replace(v, seconds=tuple(timings[b])) for b, v in variants.items() if timings[b])
        yield self._noted(replace(result, seconds=seconds, variants=tuple(timed)))

    def _noted(self, result: Result) -> Result:
        return replace(result, caveats=tuple(dict.fromkeys(self._caveats)))

    def _note(self, kind: str, message: str, cause: Error | None = None) -> None:
        if cause is None:
            self._caveats.append(Caveat(kind, message))
        else:
            self._caveats.append(
                Caveat(kind, f"{message} {cause}", cause.file or "", cause.line or 0)
            )

    def _try(self, name: str, activity: str) -> Outcome:
        task = self.tasks[name]
        self.monitor.progress(activity, float(self._shares.get(name, max(self._shares.values()))))
        outcome = self.runner.run(task, self.builds[task["build"]], self._fuel)
        if outcome.ended_well:
            self._sound.add(name)
        return outcome

    def _why(self, name: str, outcome: Outcome) -> Error:
        return faults.explain(self.plan.job, self.builds[self.tasks[name]["build"]], outcome)

    def _must(self, name: str, activity: str) -> Outcome:
        outcome = self._try(name, activity)
        if not outcome.ended_well:
            raise self._why(name, outcome)
        return outcome

    def _may(self, name: str, activity: str, kind: str, consequence: str) -> Outcome | None:
        outcome = self._try(name, activity)
        if not outcome.ended_well:
            self._note(kind, consequence, self._why(name, outcome))
        return outcome if outcome.ended_well else None

    def _references(self, build: str, outcome: Outcome | None) -> dict[str, Reference]:
        if outcome is None:
            return {output.name: Reference.unknown(output) for output in self.plan.outputs}
        self._caveats += faults.restarts(self.builds[build], outcome)
        return {o.name: Reference.of(o, self.builds[build], outcome) for o in self.plan.outputs}

    def _shadow(self) -> tuple[Result, dict[str, Reference]]:
        plan, device = self.plan, self.runner.device
        self._fuel = self._must("check", "Checking every access").fuel
        outcome = self._must("shadow", "Running with shadow precision")
        totals = Totals.of(plan, self.builds["shadow"], outcome)
        references = self._references("shadow", outcome)
        if totals.per_site("flips").any():
            lost = (
                "The outputs' errors are unknown: the reference, left to decide for itself, failed."
            )
            free = self._may(
                "free", "Running the reference on its own", "unreliable reference", lost
            )
            references = self._references("free", free)
        outputs = {
            output.name: output_dataset(values_of(output, outcome), references[output.name])
            for output in plan.outputs
        }
        for name, output in outputs.items():
            if count := output.attrs["unreliable"]:
                self._note(
                    "unreliable reference",
                    f"The reference of `{name}` is not finite, or too small to hold its extra "
                    f"bits, in {count:,} elements. Their errors are unreliable.",
                )
            if count := output.attrs["nonfinite"]:
                message = (
                    f"{count:,} elements of `{name}` are not finite, and are left out of its error."
                )
                self._note("non-finite", message)
        for site in (plan.sites[row] for row in np.flatnonzero(totals.per_site("tiny"))):
            message = (
                f"{site.file}:{site.line}: some results are too small for a reliable reference."
            )
            self._caveats.append(Caveat("unreliable reference", message, site.file, site.line))
        if sizes := " or ".join(map(str, outcome.sub_group_sizes)):
            self._note("emulated", f"Sub-groups are emulated, with {sizes} work-items each.")
        driver = f"{device.platform} {device.driver}"
        result = Result(
            *totals.datasets(plan),
            outputs,
            replace(plan.provenance, device=f"{device.name} ({device.key})", driver=driver),
            findings=tuple(findings.nonfinite(plan, totals, outputs)),
        )
        return result, references

    def _compare_with_driver(self, result: Result) -> Result:
        activity = "Comparing with the driver's own build"
        lost = "The result could not be compared with the driver's own build."
        native = self._may(NATIVE, activity, "not compared", lost)
        if native is None:
            return result
        theirs = {output.name: values_of(output, native) for output in self.plan.outputs}
        comparison = Comparison(result.outputs, theirs)
        if self.plan.has_atomics or not comparison.faithful:
            for number in range(REPEATS):
                again = self._try(f"native again {number}", activity)
                if again.ended_well:
                    comparison.repeat({o.name: values_of(o, again) for o in self.plan.outputs})
        self._caveats += comparison.caveats(self.plan)
        found = (*result.findings, *comparison.findings(self.plan, self.runner.device))
        return replace(
            result, outputs=comparison.outputs(), faithful=comparison.faithful, findings=found
        )

    def _shadow_a_sample(self, result: Result) -> Result:
        name, lost = "shadowed sample", "The stochastic error of each site is missing."
        outcome = self._may(name, "Rounding stochastically", "samples left out", lost)
        if outcome is None:
            return result
        sites, tiles = Totals.of(self.plan, self.builds[name], outcome).datasets(self.plan)
        return replace(
            result,
            sites=result.sites.assign(stochastic_bits_mean=sites.error_bits_mean),
            tiles=result.tiles.assign(stochastic_bits_mean=tiles.error_bits_mean),
        )

    def _sample(self, result: Result) -> Result:
        wanted, keeping = self.plan.settings.samples, keeps_samples(self.plan)
        spreads = {output.name: Spread(wanted * keeping) for output in self.plan.outputs}
        problems: dict[tuple[str | None, int | None], list[Error]] = defaultdict(list)
        usable = 0
        for name in (f"sample {number}" for number in range(wanted)):
            outcome = self._try(name, "Rounding stochastically")
            if outcome.ended_well:
                usable += 1
                for output in self.plan.outputs:
                    spreads[output.name].add(values_of(output, outcome))
                continue
            problem = self._why(name, outcome)
            problems[problem.file, problem.line].append(problem)
            if len(problems.get((None, None), ())) == _MOST_FAILED_SAMPLES:
                self._note("samples left out", "After two samples failed, no more were tried.")
                break
        for alike in problems.values():
            self._note(
                "samples left out", f"{len(alike)} of {wanted} samples were left out.", alike[0]
            )
        if 1 < usable < USUAL_SAMPLES:
            self._note(
                "few samples",
                f"With {usable} samples, significant bits hold with probability "
                f"{probability(usable):.2f} at {CONFIDENCE:.0%} confidence; "
                f"{USUAL_SAMPLES} give 0.90.",
            )
        if not keeping:
            size = f"{SAMPLE_BYTES // 2**20} MiB"
            self._note("samples not kept", f"Raw samples over {size} need --keep-samples.")
        outputs = {name: spreads[name].added_to(output) for name, output in result.outputs.items()}
        return replace(result, outputs=outputs)

    def _variants(
        self, result: Result, references: dict[str, Reference]
    ) -> Iterator[tuple[str, Variant]]:
        """Each with the name of its uninstrumented build, and with no timings yet."""
        plan, activity = self.plan, "Trying other precisions"
        if plan.needs_wide_reference:
            lost = "No other precision was tried: the reference that they need failed."
            wide = self._may("wide", activity, "variant left out", lost)
            if wide is None:
                return
            references = self._references("wide", wide)
        for name, build in plan.variants().items():
            lost = f"The {name} variant is left out."
            if name == "half" and not self.runner.device.fp16:
                self._note("variant left out", f"{lost} This device has no half arithmetic.")
                continue
            sites, tiles = result.sites, result.tiles
            if build != AS_WRITTEN:
                measured = self._may(f"shadow {build}", activity, "variant left out", lost)
                if measured is None:
                    continue
                totals = Totals.of(plan, self.builds[f"shadow {build}"], measured)
                sites, tiles = totals.datasets(plan, name)
            # The error is that of the very build that is timed.
            plain = self._may(f"plain {build}", activity, "variant left out", lost)
            if plain is not None:
                changed = tuple(np.flatnonzero(sites.type != result.sites.type).tolist())
                error = self._variant_error(plain, references, bool(sites.nonfinite_born.any()))
                yield f"plain {build}", Variant(name, error, (), changed, sites, tiles)

    def _variant_error(
        self, outcome: Outcome, references: dict[str, Reference], born: bool
    ) -> float:
        worst = 0.0
        for output in self.plan.outputs:
            values, reference = values_of(output, outcome), references[output.name]
            spoilt = ~np.isfinite(values) & (born | np.isfinite(reference.high))
            error = reference.relative_error(values)
            worst = max(worst, math.inf if spoilt.any() or math.isnan(error) else error)
        return worst

    def _time(self) -> dict[str, list[float]]:
        timings: dict[str, list[float]] = defaultdict(list)
        spent, last_round = 0.0, math.inf
        with self.runner.alone() as granted:
            if not granted:
                self._note(
                    "busy device", "Other fpviz work shared the device: timings may be slow."
                )
            for number, build in self.plan.timings():
                name = f"time {number} {build}"
                if number > last_round or self.tasks[name]["after"] not in self._sound:
                    continue
                outcome = self._may(
                    name, "Timing", "not timed", f"The {build} build was not timed."
                )
                if outcome is None:
                    self._sound.discard(self.tasks[name]["after"] or "")
                    timings[build].clear()
                elif number or build in ("shadow", "sample"):
                    timings[build].append(outcome.seconds)
                    spent += outcome.seconds * bool(number)
                if spent > _TIMING_BUDGET:
                    last_round = min(last_round, max(number, _FEWEST_ROUNDS))
        return timings
