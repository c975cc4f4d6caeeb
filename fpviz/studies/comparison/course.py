"""The compiler's part: one kernel under other options, and on other devices."""

import bisect
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial

from fpviz.analysis.judging.judge import judged
from fpviz.analysis.local import prepared, session_for
from fpviz.analysis.planning.inputs import read_inputs
from fpviz.analysis.planning.plan import AS_WRITTEN
from fpviz.analysis.planning.settings import Settings
from fpviz.analysis.running import faults
from fpviz.analysis.running.output_errors import same_bits, values_of, worst_error
from fpviz.analysis.running.runs import Runs
from fpviz.errors import Error, Unreachable
from fpviz.monitor import Monitor, Part
from fpviz.runtime.devices import list_devices
from fpviz.runtime.job import Build, Outcome, Task
from fpviz.runtime.session import Runner
from fpviz.runtime.timing import Method, take_turns
from fpviz.studies.comparison.configurations import NAMES, NATIVE_FUNCTIONS, Configurations, Setup
from fpviz.studies.comparison.differences import verdict
from fpviz.studies.comparison.model import Comparison, Configuration, Parting
from fpviz.studies.comparison.parting import first_parting, traced_task
from fpviz.workload.model import Workload

_TIMING = Method(15, fewest=3, seconds=4.0, order="rotating")
_FETCH = Task(name="compared", build="compared", key=0, fetch=True, after="check", tables={})


@dataclass(eq=False)
class _Trial:
    """A configuration whose guarded build has passed, and the driver's own build of it."""

    setup: Setup
    build: Build
    outcome: Outcome
    repeats: bool  # A second run gave the same bits.


def compare(
    workload: Workload,
    settings: Settings,
    monitor: Monitor | None = None,
    *,
    against: str = AS_WRITTEN,
    only: Sequence[str] = (),
) -> Comparison:
    if settings.emulates:
        raise Error("A comparison runs the driver's own builds, so it takes no format or rounding.")
    monitor = monitor or Monitor()
    settings = replace(settings, samples=0, precisions=False, blame=True)
    with prepared(workload, settings, _Quiet(monitor)) as runs, ExitStack() as sessions:
        course = _Course(workload, runs, monitor, sessions)
        return course.compare(course.chosen(against, [only] if isinstance(only, str) else only))


class _Quiet(Part):
    """An analysis's fractions are not a comparison's."""

    def progress(self, activity: str, fraction: float | None = None) -> None:
        self.whole.progress(activity)


class _Course:
    def __init__(self, workload: Workload, runs: Runs, monitor: Monitor, sessions: ExitStack):
        self.workload, self.runs, self.plan = workload, runs, runs.plan
        self.monitor, self.sessions = monitor, sessions
        self.configurations = Configurations(workload, runs.plan, monitor)
        self.runners: dict[str, Runner] = {runs.runner.device.key: runs.runner}

    def chosen(self, against: str, only: Sequence[str]) -> list[Setup]:
        """The baseline comes first."""
        device = self.runs.runner.device
        settings = self.plan.settings
        devices = list_devices(self.monitor, settings.threads, settings.scheduler)
        others = [other for other in devices if other.key != device.key]
        setups = {setup.name: setup for setup in self.configurations.setups(device, others)}
        names = [AS_WRITTEN if name == device.key else name for name in (against, *only)]
        for name in names:
            if name not in setups:
                problem = "would change nothing here" if name in NAMES else "is no configuration"
                raise Error(f"{name!r} {problem}. Choose from: {', '.join(setups)}.")
        if not only or NATIVE_FUNCTIONS in names:
            self.runs.caveats += self.configurations.caveats()
        return [setups[name] for name in dict.fromkeys([*names, *([] if only else setups)])]

    def compare(self, setups: list[Setup]) -> Comparison:
        runs = self.runs
        judge = judged(runs)
        result, references = judge.result, judge.baseline
        born = any(finding.spoils for finding in result.findings)
        trials = list(self._trials(setups))
        partings: list[Parting | None] = [None]
        for number, trial in enumerate(trials[1:]):
            self.monitor.progress("Finding where builds part", 0.7 + 0.2 * number / len(trials))
            partings.append(self._parting(trials[0], trial))
        times = self._time(trials)
        rows = []
        for trial, parting in zip(trials, partings, strict=True):
            row = Configuration(
                name=trial.setup.name,
                change=trial.setup.change,
                device=trial.setup.device.key,
                error=worst_error(self.plan.outputs, trial.outcome, references.true, born),
                seconds=tuple(times[trial]),
                differing=self._differing(trials[0].outcome, trial.outcome),
                elements=sum(output.count for output in self.plan.outputs),
                parting=parting,
                verdict="",
            )
            repeats = trial.repeats and trials[0].repeats
            text = verdict(self.plan, row, trials[0].setup.name, repeats)
            rows.append(replace(row, verdict=text))
        return Comparison(tuple(rows), result.provenance, tuple(dict.fromkeys(runs.caveats)))

    def _must(self, setup: Setup, task: Task, build: Build) -> Outcome:
        outcome = self._run(setup, build, task)
        if not outcome.ended_well:
            raise faults.explain(self.plan.job, build, outcome)
        return outcome

    def _run(self, setup: Setup, build: Build, task: Task) -> Outcome:
        return self.runners[setup.device.key].run(task, build, self.runs.fuel)

    def _trials(self, setups: list[Setup]) -> Iterator[_Trial]:
        for number, setup in enumerate(setups):
            self.monitor.progress(f"Building: {setup.name}", 0.1 + 0.6 * number / len(setups))
            try:
                yield self._trial(setup)
            except Error as error:
                self.monitor.raise_if_cancelled()
                if not number or isinstance(error, Unreachable):
                    raise
                self.runs.note("configuration left out", f"{setup.name} is left out.", error)

    def _trial(self, setup: Setup) -> _Trial:
        if setup.device.key not in self.runners:
            inputs, settings = read_inputs(self.workload), self.plan.settings
            session = session_for(setup.device, self.plan.job, inputs, settings, self.monitor)
            self.runners[setup.device.key] = self.sessions.enter_context(closing(session))
            self._must(setup, self.runs.tasks["check"], self.runs.builds["check"])
        # Other arithmetic may lead out of bounds, and the driver's own build would not notice.
        guarded = self.configurations.traced_build(setup, bool(setup.fuses))
        self._must(setup, traced_task(self.plan.job), guarded)
        build = self.configurations.driver_build(setup)
        outcome, again = (self._must(setup, _FETCH, build) for _ in range(2))
        return _Trial(setup, build, outcome, not self._differing(outcome, again))

    def _differing(self, ours: Outcome, theirs: Outcome) -> int:
        pairs = ((values_of(o, ours), values_of(o, theirs)) for o in self.plan.outputs)
        return sum(int((~same_bits(*pair)).sum()) for pair in pairs)

    def _parting(self, baseline: _Trial, other: _Trial) -> Parting | None:
        if not self._differing(baseline.outcome, other.outcome):
            return None
        all_fused, job = bool(baseline.setup.fuses or other.setup.fuses), self.plan.job
        tracers, changed = [], []
        for trial in (baseline, other):
            build = self.configurations.traced_build(trial.setup, all_fused)
            tracers.append(partial(self._run, trial.setup, build))
            # Observing can change what an optimiser does.
            traced = tracers[-1](traced_task(job))
            changed.append(not traced.ended_well or bool(self._differing(traced, trial.outcome)))
        functions = self.configurations.functions(all_fused)
        parting = first_parting(job, functions, (tracers[0], tracers[1]), any(changed))
        steady = baseline.repeats and other.repeats and not self.plan.has_atomics
        if parting or not (any(changed) and steady):
            return parting
        return self._first_rewritten(list(zip((baseline, other), changed, strict=True)), all_fused)

    def _first_rewritten(self, pair: list[tuple[_Trial, bool]], all_fused: bool) -> Parting | None:
        """Tracing hid the difference. Bisects for how many lines must go untraced to show it."""
        lines = list(dict.fromkeys((site.file, site.line) for site in self.plan.sites))

        def outcome(trial: _Trial, changed: bool, count: int) -> Outcome:
            if not changed:
                return trial.outcome
            free = frozenset(lines[:count])
            build = self.configurations.traced_build(trial.setup, all_fused, free)
            return self._run(trial.setup, build, traced_task(self.plan.job))

        def differ(count: int) -> bool:
            outcomes = [outcome(trial, changed, count) for trial, changed in pair]
            return all(each.ended_well for each in outcomes) and self._differing(*outcomes) > 0

        if differ(0):
            return None
        index = bisect.bisect_left(range(1, len(lines) + 1), True, key=differ)
        return Parting(*lines[index], inferred=True) if index < len(lines) else None

    def _time(self, trials: list[_Trial]) -> dict[_Trial, list[float]]:
        """Every build has run already, which is its warm-up."""

        def seconds(trial: _Trial, number: int) -> float:
            self.monitor.progress("Timing", 0.9 + 0.1 * number / _TIMING.rounds)
            return self._must(trial.setup, _FETCH | {"fetch": False}, trial.build).seconds

        return take_turns(
            trials,
            seconds,
            _TIMING,
            self.monitor,
            place=lambda trial: trial.setup.device.key,
            alone=lambda trial: self.runs.alone(self.runners[trial.setup.device.key]),
        )
