"""The course of a sweep: each point in turn, going on past those that fail."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fpviz import workload
from fpviz.analysis import Settings
from fpviz.analysis.builds import Builds
from fpviz.analysis.local import prepared
from fpviz.analysis.result import Caveat
from fpviz.errors import Cancelled, Error
from fpviz.ir.program import Compilation, Program
from fpviz.monitor import Monitor
from fpviz.runtime.devices import pick_device
from fpviz.runtime.pool import start_runner
from fpviz.sweeps.axes import NATIVE, Axis, Value
from fpviz.sweeps.model import DONE, FAILED, SKIPPED, Index, Sweep
from fpviz.sweeps.points import Point, assemble, measure
from fpviz.sweeps.stress import Stress
from fpviz.workload.messages import suggest
from fpviz.workload.model import Workload

Choice = Sequence[tuple[Axis, Value]]


@dataclass(frozen=True)
class Subject:
    target: workload.Target
    options: Mapping[str, Any] = field(default_factory=dict)  # Keywords of `workload.load`.


class _Bench(Monitor):
    """Loads and measures. It stands in as the monitor, so that progress is told in points."""

    def __init__(self, subject: Subject, settings: Settings, monitor: Monitor) -> None:
        super().__init__()
        self._subject, self._monitor = subject, monitor
        self.settings = replace(settings, samples=0, precisions=False)
        self._programs: dict[Compilation, Program] = {}
        self._builds: dict[object, Builds] = {}
        self._latest: tuple[object, Workload] | None = None
        start_runner(settings.threads, monitor)

    def raise_if_cancelled(self) -> None:
        self._monitor.raise_if_cancelled()

    def announce(self, done: int, count: int, name: str) -> None:
        self.raise_if_cancelled()
        self._monitor.progress(f"Point {done + 1} of {count}: {name}", done / count)

    def load(self, choice: Choice) -> Workload:
        options, settings = dict(self._subject.options), self.settings
        params = {axis.name: value for axis, value in choice if axis.kind == "param"}
        defines = [f"{axis.name}={value}" for axis, value in choice if axis.kind == "define"]
        if self._latest is None or self._latest[0] != (params, defines):
            options["params"] = {**(options.get("params") or {}), **params}
            options["defines"] = [*options.get("defines", ()), *defines]
            options |= {"seed": settings.seed, "device": settings.device, "monitor": self}
            options |= {"threads": settings.threads, "programs": self._programs}
            self._latest = (params, defines), workload.load(self._subject.target, **options)
        return self._latest[1]

    def settings_at(self, choice: Choice) -> Settings:
        settings = self.settings
        for axis, value in choice:
            if axis.kind == "rounding":
                settings = replace(settings, rounding=None if value == NATIVE else str(value))
        # A format for one place wins over one for the whole kernel, whichever is swept.
        swept = [(a.name, str(v)) for a, v in choice if a.kind == "format" and v != NATIVE]
        formats = [*settings.formats, *(f"{where}={v}" if where else v for where, v in swept)]
        if any(not where for where, _ in swept):
            formats.sort(key=lambda choice: "=" in choice)
        return replace(settings, format=formats)

    def _builds_for(self, loaded: Workload, settings: Settings) -> Builds:
        """Sizes, inputs and the choice among emulated formats are no part of a build."""
        new = Builds(loaded, settings)
        arithmetic = settings.emulates, settings.value_rounding.perturbs_operands
        key = loaded.program.compilation, tuple(new.functions), frozenset(new.bindings), arithmetic
        return self._builds.setdefault(key, new)

    def measure(self, loaded: Workload, settings: Settings, cause: Callable[[bool], bool]) -> Point:
        with prepared(loaded, settings, self, self._builds_for) as runs:
            return measure(runs, cause)


def _or_failure(attempt: Callable[[], Point]) -> Point:
    try:
        return attempt()
    except Cancelled:
        raise
    except Error as error:
        return Point(FAILED, str(error))
    except MemoryError:
        return Point(FAILED, "There is not enough memory.")


def sweep_stages(
    subject: Subject, axes: tuple[Axis, ...], settings: Settings, monitor: Monitor | None = None
) -> Iterator[Sweep]:
    """The sweep after each point, from the first that works. Raises `Error` if none does."""
    bench = _Bench(subject, settings, monitor or Monitor())
    _refuse_conflicts(subject, axes, settings)
    pick_device(settings.device, monitor, settings.threads)
    indices = list(np.ndindex(*(len(axis.values) for axis in axes)))
    points: dict[Index, Point] = {}
    for index in indices:
        choice = [(axis, axis.values[at]) for axis, at in zip(axes, index, strict=True)]
        name = ", ".join(f"{axis.title} = {value}" for axis, value in choice)
        bench.announce(len(points), len(indices), name)

        def attempt(choice: Choice = choice) -> Point:
            loaded, chosen = bench.load(choice), bench.settings_at(choice)
            return bench.measure(loaded, chosen, lambda over: settings.blame)

        points[index] = _or_failure(attempt)
        if len(points) == 1 and points[index].status == FAILED:
            _refuse_the_hopeless(bench, choice, points[index].reason)
        if any(point.status == DONE for point in points.values()):
            sweep = assemble(axes, points)
            yield replace(sweep, caveats=(*sweep.caveats, *_unused_macros(sweep)))
    if all(point.status == FAILED for point in points.values()):
        raise Error(f"Every point failed. The first: {points[indices[0]].reason}")


def _refuse_conflicts(subject: Subject, axes: tuple[Axis, ...], settings: Settings) -> None:
    places = [choice.rpartition("=")[0].strip() for choice in settings.formats]
    fixed = {
        "param": subject.options.get("params") or (),
        "define": [text.partition("=")[0] for text in subject.options.get("defines", ())],
        "format": places,
        "rounding": [""] if settings.rounding else [],
    }
    for axis in axes:
        if axis.name in fixed[axis.kind]:
            raise Error(f"{axis.title} is both swept and given a fixed value. Drop one of the two.")


def _refuse_the_hopeless(bench: _Bench, choice: Choice, reason: str) -> None:
    """A misspelt name or a broken file would fail at every point, so it is refused at the first."""
    macros = [(axis, value) for axis, value in choice if axis.kind == "define"]
    try:
        known = bench.load(macros).params
    except Error as error:
        if isinstance(error, Cancelled) or (not macros and str(error) == reason):
            raise
        return
    for axis, _ in choice:
        if axis.kind == "param" and axis.name not in known:
            hint = suggest(axis.name, known, "Its parameters are")
            raise Error(
                f"Cannot sweep {axis.name!r}: the workload has no such parameter.{hint} "
                f"For a macro, write define:{axis.name}."
            )


def _unused_macros(sweep: Sweep) -> Iterator[Caveat]:
    text = "\n".join([*sweep.provenance.sources.values(), *sweep.provenance.options])
    for axis in sweep.axes:
        if axis.kind == "define" and not re.search(rf"\b{re.escape(axis.name)}\b", text):
            yield Caveat("unused macro", f"The source never mentions {axis.name}.")


def stress_stages(
    subject: Subject, buffers: Sequence[str], settings: Settings, monitor: Monitor | None = None
) -> Iterator[Sweep]:
    """As `sweep_stages`, with scaled and shifted inputs: `buffers`, or all that hold floats."""
    bench = _Bench(subject, replace(settings, blame=True), monitor or Monitor())
    stress = Stress(bench.load([]), settings.formats, buffers)
    points: dict[Index, Point] = {}
    for index in (stress.given, *(index for way in stress.ways.values() for index in way)):
        bench.announce(
            len(points), len(stress.axis.values), f"inputs {stress.axis.labels[index[0]]}"
        )
        milder = [points[each] for each in stress.milder(index)]

        def attempt(index: Index = index, milder: list[Point] = milder) -> Point:
            intact = not any(point.over_budget for point in milder)
            loaded = stress.workload_at(index)
            return bench.measure(loaded, bench.settings, lambda over: over and intact)

        if any(point.status == FAILED for point in milder):  # Each might run until the timeout.
            points[index] = Point(SKIPPED, "A milder change failed already.")
        else:
            points[index] = _or_failure(attempt) if milder else attempt()
        yield replace(assemble((stress.axis,), points), verdict=stress.verdict(points))
