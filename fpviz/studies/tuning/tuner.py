"""The tuning of one workload: a search, and variants that a person adds to it."""

import math
import threading
import time
import tomllib
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Real

from fpviz.analysis import Settings
from fpviz.analysis.local import prepared
from fpviz.analysis.measures.shadow_run import shadow_run
from fpviz.analysis.running.runs import BUSY
from fpviz.errors import Cancelled, Error, Unreachable
from fpviz.monitor import Monitor, Part
from fpviz.results.result import Variant
from fpviz.results.saved import Caveat
from fpviz.studies.tuning.bench import Bench, Params
from fpviz.studies.tuning.candidates import Candidate
from fpviz.studies.tuning.heat import as_variant
from fpviz.studies.tuning.model import OUT_OF_TIME, Tuning
from fpviz.studies.tuning.original import Baseline
from fpviz.studies.tuning.points import Point
from fpviz.studies.tuning.records import Record
from fpviz.studies.tuning.search import Search
from fpviz.studies.tuning.space import Space, precision_named
from fpviz.workload.document import parse
from fpviz.workload.messages import Place
from fpviz.workload.model import Workload
from fpviz.workload.params import resolve

SECONDS = 40.0
_FRESH_SEEDS, _FINALISTS, _MOST_RETRIES = 2, 3, 2

Loader = Callable[[int, Params, Monitor], Workload]  # For a seed, with some parameters changed.


@dataclass(frozen=True)
class Goal:
    max_error: float
    seconds: float = SECONDS  # For the search, between the reference and the last checks.
    storage: bool | Collection[str] = False  # The buffers whose types may change, or all.
    held: Collection[str] = ()  # Parameters that the person has set, and so are not tuned.

    def __post_init__(self) -> None:
        if not (isinstance(self.max_error, Real) and 0 <= float(self.max_error) < math.inf):
            raise Error(f"max_error must be a number from 0 up, not {self.max_error!r}.")
        if not (isinstance(self.seconds, Real) and 0 < float(self.seconds) < math.inf):
            raise Error(f"seconds must be a positive number, not {self.seconds!r}.")
        if not isinstance(self.storage, bool | Collection):
            raise Error(f"storage must be True, False or buffers' names, not {self.storage!r}.")

    def buffers(self, workload: Workload) -> Collection[str]:
        if isinstance(self.storage, bool):
            return workload.buffers if self.storage else ()
        names = [self.storage] if isinstance(self.storage, str) else self.storage
        return [*names, *(workload.outputs[name] for name in names if name in workload.outputs)]


class Quiet(Part):
    """Passes on a search's fractions, but not those of the analyses within it."""

    _fraction = 0.0

    def progress(self, activity: str, fraction: float | None = None) -> None:
        if activity == "Searching" and fraction is not None:
            self._fraction = 0.9 * fraction
        elif activity != "Compiling":
            self.whole.progress(activity, self._fraction)


class Tuner:
    """Making one computes the reference."""

    def __init__(
        self, workload: Workload, load: Loader, settings: Settings, goal: Goal, monitor: Monitor
    ) -> None:
        if settings.emulates:
            raise Error(
                "Tuning builds the kernel for the device, so it takes no format or rounding."
            )
        self._started, self._load, self.goal = time.monotonic(), load, goal
        self._settings = replace(
            settings,
            samples=0,
            precisions=False,
            blame=True,
            inspect=False,
            max_error=goal.max_error,
        )
        self._listed = _listed_values(workload, goal.held)
        self._monitor, self._lock = Quiet(monitor), threading.Lock()
        self.bench = self._bench_for(workload, self._settings.seed)
        self._fresh: list[Bench] | None = None
        self._notes: list[Caveat] = []
        self._seconds, self._complete = 0.0, False
        self._aim = goal.max_error  # The latest search's budget. The goal may change after it.
        with self._working(monitor):
            self.space = Space(self.bench.baseline, goal.buffers(workload))
            self.record = Record(self.bench)
        self._fixed = tuple(self.space.fixed_sites())

    def _bench_for(self, workload: Workload, seed: int) -> Bench:
        baseline = Baseline(workload, replace(self._settings, seed=seed), self._monitor)
        return Bench(baseline, lambda params: self._load(seed, params, self._monitor))

    def _fresh_benches(self) -> list[Bench]:
        """None if the seed has no say in the inputs."""
        if self._fresh is None:
            first, fresh = self._settings.seed + 1, []
            for seed in range(first, first + _FRESH_SEEDS):
                try:
                    workload = self._load(seed, {}, self._monitor)
                    if not self.bench.baseline.has_inputs_of(workload):
                        bench = self._bench_for(workload, seed)
                        if bench.baseline.doubt:
                            raise Error(bench.baseline.doubt)
                        fresh.append(bench)
                except (Cancelled, Unreachable):
                    raise
                except Error as error:
                    message = f"Nothing was checked on seed {seed}, as the original fails: {error}"
                    self._notes.append(Caveat("fresh seed", message))
            self._fresh = fresh
        return self._fresh

    @contextmanager
    def _working(self, monitor: Monitor) -> Iterator[None]:
        with self._lock:  # Work that was cancelled may still be on its way out.
            self._monitor = Quiet(monitor)
            for bench in (self.bench, *(self._fresh or ())):
                bench.baseline.monitor = self._monitor
            try:
                yield
            finally:
                for bench in (self.bench, *(self._fresh or ())):
                    bench.release()

    def search(self, monitor: Monitor) -> Iterator[Tuning]:
        """What has been found so far, after each point."""
        self._aim, self._complete = self.goal.max_error, False
        self._notes = [note for note in self._notes if note.kind != OUT_OF_TIME]
        if not self.bench.baseline.doubt:
            with self._working(monitor):
                yield from self._search(self.goal)
        self._seconds, self._complete = time.monotonic() - self._started, True
        yield self.found()

    def _search(self, goal: Goal) -> Iterator[Tuning]:
        budget = goal.max_error
        self._fresh_benches()  # Now, while the worker still holds the shadow run's build.
        search = Search(self.space, self.bench, self.record, self._listed, goal.seconds)
        for _ in chain(search.within(budget), search.for_other_budgets()):
            yield self.found()
        yield from self.confirm()
        for _ in range(_MOST_RETRIES):
            # Aim below what held on these inputs alone.
            lucky = [p for p in self.record.points if p.least_budgets[0] <= budget]
            lucky = [p for p in lucky if p.least_budget > goal.max_error]
            if not any(point.speedup >= self.found().best.speedup for point in lucky):
                break
            budget = 0.95 * goal.max_error * min(p.least_budgets[0] / p.least_budget for p in lucky)
            yield from (self.found() for _ in search.within(budget))
            yield from self.confirm()
        if search.ran_out:
            message = f"The search used up its {goal.seconds:g} s, and may have missed variants."
            self._notes.append(Caveat(OUT_OF_TIME, message))

    def confirm(self) -> Iterator[Tuning]:
        """If the best does not stand up, the next one is the best."""
        while not (found := self.found()).best.confirmed:
            if found.best is found.original and (not found.met or len(found.points) == 1):
                return
            rivals = [p for p in found.points[1:] if p.timing and not p.confirmed]
            rivals = [point for point in rivals if point.least_budget <= found.max_error]
            rivals.sort(key=lambda point: -point.timing.ratio if point.timing else 0)
            extra = [found.ideal] if found.ideal and not found.ideal.confirmed else []
            self.record.confirm([found.best, *rivals[:_FINALISTS], *extra], self._fresh_benches)
            yield self.found()

    def by_hand(
        self, lines: Mapping[tuple[str, int], str], monitor: Monitor, start: Point | None = None
    ) -> Point:
        """Adds the variant in which these lines have these precisions, or formats."""
        base = self.record.candidate_of(start) if start else Candidate()
        choice = dict(base.choice)
        for (file, line), name in lines.items():
            precision, knobs = precision_named(name), self.space.lines.get((file, line), [])
            knobs = [n for n in knobs if precision != "native" or self.space.can_be(n, precision)]
            if not knobs:
                raise Error(f"{file}:{line}: nothing on this line can be made {name}.", file, line)
            choice |= dict.fromkeys(knobs, precision)
        return self._add(self.space.candidate(choice, base.params, base.moves), "by hand", monitor)

    def rewritten(self, sources: Mapping[str, str], monitor: Monitor) -> Point:
        """Adds the person's own version of some files."""
        texts = self.record.sources
        for name in sources.keys() - texts.keys():
            raise Error(f"The kernel has no file {name!r}. Its files are {', '.join(texts)}.")
        if not self.space.has_source:
            raise Error("This kernel came compiled, so no text can stand in for it.")
        changed = {name: text for name, text in sources.items() if text != texts[name]}
        return self._add(Candidate(changed), "rewrite", monitor)

    def _add(self, candidate: Candidate, name: str, monitor: Monitor) -> Point:
        with self._working(monitor):
            point = self.record.measure(candidate, f"{name} {len(self.record.points)}", insist=True)
            assert point is not None
            deque(self.confirm(), maxlen=0)
        return self.record.points[self.record.number_of(point)]

    def heat_of(self, point: Point, monitor: Monitor) -> Variant:
        """From its own shadow run, and laid on the original's sites."""
        candidate = self.record.candidate_of(point)
        sites = {(site.file, site.line, site.column) for site in self.bench.baseline.plan.sites}
        formats = [
            f"{place if isinstance(place, str) else '{}:{}:{}'.format(*place)}={name}"
            for place, name in candidate.formats.items()
            if isinstance(place, str) or place in sites
        ]
        with self._working(monitor):
            workload = self.bench.workload_of(candidate)
        with prepared(workload, replace(self._settings, format=formats), monitor) as runs:
            runs.check()
            return as_variant(point, shadow_run(runs)[0], self.bench.baseline.result)

    def found(self) -> Tuning:
        baseline = self.bench.baseline
        if not self._complete:
            self._seconds = time.monotonic() - self._started
        provenance = replace(baseline.result.provenance, max_error=self._aim)
        caveats = [*baseline.caveats, *self.record.failures.values(), *self._notes]
        theirs, ours = self.record.points[0].driver_error, baseline.result.error
        if theirs > max(2 * ours, self.goal.max_error):
            message = (
                f"This driver's build of the original has an error of {theirs:.3g}, and the "
                f"operations as written only {ours:.3g}. Suspect the compiler's options or the "
                "driver, and try another device."
            )
            caveats.append(Caveat("driver", message))
        if self.bench.was_busy:
            caveats.append(BUSY)
        return Tuning(
            tuple(self.record.points),
            float(self.goal.max_error),
            provenance,
            self._fixed,
            tuple(dict.fromkeys(caveats)),
            self._seconds,
            self._complete,
            baseline.doubt,
            self.record.folders,
        )


def _listed_values(workload: Workload, held: Collection[str]) -> dict[str, list[int | float]]:
    place = Place(f"{workload.name}.toml", workload.text)
    if "tune" not in tomllib.loads(workload.text):
        return {}
    document, listed = parse(place), {}
    for name, values in document.tune.items():
        with place.at("tune", name).blamed():
            found = [resolve(place, document.params, {name: value})[name] for value in values]
        if name not in held:
            listed[name] = list(dict.fromkeys(found))
    return listed
