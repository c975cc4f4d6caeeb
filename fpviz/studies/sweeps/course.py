"""The course of a sweep: its points in order, going on past those that fail."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fpviz.analysis import Settings
from fpviz.analysis.local import prepared
from fpviz.analysis.planning.builds import KeptBuilds
from fpviz.analysis.running.runs import Runs
from fpviz.compiler.ir.program import Compilation, Program
from fpviz.errors import Cancelled, Error, Unreachable
from fpviz.monitor import Part
from fpviz.results.grid import DONE, FAILED, SKIPPED, Axis, Index, Value
from fpviz.results.saved import Caveat
from fpviz.runtime.devices import pick_device, query_for, width_of
from fpviz.studies.request import Request
from fpviz.studies.sweeps.axes import NATIVE
from fpviz.studies.sweeps.model import Sweep
from fpviz.studies.sweeps.points import Point, assemble, measure, timed
from fpviz.studies.sweeps.stress import Stress
from fpviz.workload.messages import suggest
from fpviz.workload.model import Workload

Choice = Sequence[tuple[Axis, Value]]
# Gives a point's workload and settings, and whether it wants a cause, given that it is over budget.
Recipe = Callable[[], tuple[Workload, Settings, Callable[[bool], bool]]]
_T = TypeVar("_T")
_WIDEST = 16  # Points at once. This machine holds the inputs and outputs of them all.


class _Bench(Part):
    """Loads and measures. It stands in as the monitor, so that progress is told in points."""

    def __init__(self, request: Request) -> None:
        super().__init__(request.monitor)
        self._request, settings, monitor = request, request.settings, request.monitor
        device = pick_device(settings.device, monitor, settings.threads)
        self.settings = replace(settings, device=query_for(device), samples=0, precisions=False)
        self.width = min(width_of(device), _WIDEST)
        self._programs: dict[Compilation, Program] = {}
        # Sizes, inputs and the choice among emulated formats are no part of a build.
        self._builds = KeptBuilds()
        self._latest: tuple[object, Workload] | None = None

    def announce(self, done: int, count: int, name: str) -> None:
        self.raise_if_cancelled()
        self.whole.progress(f"Point {done + 1} of {count}: {name}", done / count)

    def load(self, choice: Choice) -> Workload:
        params = {axis.name: value for axis, value in choice if axis.kind == "param"}
        defines = [f"{axis.name}={value}" for axis, value in choice if axis.kind == "define"]
        if self._latest is None or self._latest[0] != (params, defines):
            choices = {**self._request.choices, "programs": self._programs}
            choices["defines"] = [*choices.get("defines", ()), *defines]
            request = replace(self._request, choices=choices, settings=self.settings)
            self._latest = (params, defines), request.load_with(self.settings.seed, params, self)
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

    def measure(self, recipes: Sequence[Recipe]) -> list[Point]:
        """Up to `width` points side by side. Then each is timed, while nothing else goes on."""
        with ExitStack() as sessions, ThreadPoolExecutor(self.width) as threads:

            def begin(recipe: Recipe) -> tuple[Runs, Callable[[], Point]]:
                loaded, settings, cause = recipe()
                runs = sessions.enter_context(prepared(loaded, settings, self, self._builds))
                return runs, threads.submit(measure, runs, cause).result

            try:
                begun = [_or_failure(partial(begin, recipe)) for recipe in recipes]
                points = [
                    each if isinstance(each, Point) else _or_failure(each[1]) for each in begun
                ]
            except BaseException:
                self.cancel()  # Ctrl-C reaches only this thread.
                raise
            return [
                point if isinstance(each, Point) else timed(each[0], point)
                for each, point in zip(begun, points, strict=True)
            ]


def _or_failure(attempt: Callable[[], _T]) -> _T | Point:
    try:
        return attempt()
    except (Cancelled, Unreachable):
        raise
    except Error as error:
        return Point(FAILED, str(error), (error.file, error.line))
    except MemoryError:
        return Point(FAILED, "There is not enough memory.")


def sweep_stages(request: Request, axes: tuple[Axis, ...]) -> Iterator[Sweep]:
    """The sweep as it grows, from the first point that works. Raises `Error` if none does."""
    _refuse_conflicts(request.choices, axes, request.settings)
    bench = _Bench(request)
    indices = list(np.ndindex(*(len(axis.values) for axis in axes)))
    points: dict[Index, Point] = {}

    def recipe(choice: Choice) -> Recipe:
        return lambda: (
            bench.load(choice),
            bench.settings_at(choice),
            lambda over: bench.settings.blame,
        )

    for done in range(0, len(indices), bench.width):
        batch = indices[done : done + bench.width]
        choices = [[(a, a.values[at]) for a, at in zip(axes, each, strict=True)] for each in batch]
        name = ", ".join(f"{axis.title} = {value}" for axis, value in choices[0])
        bench.announce(done, len(indices), name)
        points.update(zip(batch, bench.measure([*map(recipe, choices)]), strict=True))
        if not done and points[batch[0]].status == FAILED:
            _refuse_the_hopeless(bench, choices[0], points[batch[0]].reason)
        if any(point.status == DONE for point in points.values()):
            sweep = assemble(axes, points)
            yield replace(sweep, caveats=(*sweep.caveats, *_unused_macros(sweep)))
    if all(point.status == FAILED for point in points.values()):
        raise Error(f"Every point failed. The first: {points[indices[0]].reason}")


def _refuse_conflicts(
    choices: Mapping[str, Any], axes: tuple[Axis, ...], settings: Settings
) -> None:
    places = [choice.rpartition("=")[0].strip() for choice in settings.formats]
    fixed = {
        "param": choices.get("params") or (),
        "define": [text.partition("=")[0] for text in choices.get("defines", ())],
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
        if isinstance(error, Cancelled | Unreachable) or (not macros and str(error) == reason):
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


def stress_stages(request: Request, buffers: Sequence[str] = ()) -> Iterator[Sweep]:
    """As `sweep_stages`, with scaled and shifted inputs: `buffers`, or all that hold floats."""
    bench = _Bench(replace(request, settings=replace(request.settings, blame=True)))
    stress = Stress(
        bench.load([]), bench.settings.formats, [buffers] if isinstance(buffers, str) else buffers
    )
    points: dict[Index, Point] = {}
    order = [stress.given, *(index for way in stress.ways.values() for index in way)]

    def recipe(index: Index) -> Recipe:
        intact = not any(points[each].over_budget for each in stress.milder(index))
        return lambda: (stress.workload_at(index), bench.settings, lambda over: over and intact)

    while pending := [index for index in order if index not in points]:
        ready = [index for index in pending if all(each in points for each in stress.milder(index))]
        batch = ready[: bench.width]
        bench.announce(len(points), len(order), f"inputs {stress.axis.labels[batch[0][0]]}")
        for index in batch:  # After a failure, each might run until the timeout.
            if any(points[each].status == FAILED for each in stress.milder(index)):
                points[index] = Point(SKIPPED, "A milder change failed already.")
        batch = [index for index in batch if index not in points]
        points.update(zip(batch, bench.measure([*map(recipe, batch)]), strict=True))
        if (given := points[stress.given]).status == FAILED:
            raise Error(given.reason, *given.place)
        yield replace(assemble((stress.axis,), points), verdict=stress.verdict(points))
