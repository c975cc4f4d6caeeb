"""How much error each knob adds when it is lowered on its own."""

import heapq
import math
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack

import numpy as np

from fpviz.compiler.frontend.source_model.model import is_finer
from fpviz.studies.tuning.bench import Bench
from fpviz.studies.tuning.candidates import Candidate
from fpviz.studies.tuning.cuts import Step

# Roughly how many times as long as the kernel itself one such run takes.
_EMULATION_SLOWDOWN, _BLAME_SLOWDOWN = 1000, 100
_PARTS = 8
_NEGLIGIBLE = 0.3  # Of the budget, for all the knobs that are not looked at one by one.

Harm = Callable[[list[int]], float]


class Screen:
    """Groups of knobs are tried, and the worst are split. Those of a harmless one share its harm.

    Blame and emulation need no rebuild, but their one build is large and runs slowly. The first
    groups are built, which shows what that costs here, and the rest go the quicker way.
    """

    def __init__(self, bench: Bench, step: Step, lowered: Collection[int], budget: float) -> None:
        """Harm is measured on top of the knobs that are `lowered` already."""
        self._bench, self._baseline, self._budget = bench, bench.baseline, budget
        self._step, self._space, self._lowered = step, step.space, lowered
        self._floor = self._built([])
        self._found: dict[int, float] = {}
        self._waiting: list[tuple[float, list[int]]] = []

    def harms(
        self, knobs: Collection[int], run_seconds: float, deadline: float
    ) -> dict[int, float]:
        """`run_seconds` is what the kernel itself takes."""
        self._found, start = dict.fromkeys(knobs, self._budget), time.monotonic()
        self._split(sorted(knobs), lambda part: self.by_building)
        build_seconds = (time.monotonic() - start) / _PARTS
        suspects = [number for _, group in self._waiting for number in group]
        quick = set(filter(self.needs_no_build, suspects))
        slowdown = _EMULATION_SLOWDOWN if self._emulates else _BLAME_SLOWDOWN
        saved = len(quick) * (build_seconds - slowdown * run_seconds)
        with ExitStack() as stack:
            without = None
            if saved > 1.5 * self._baseline.shadow_seconds:
                without = self.without_building(stack)

            def way(group: list[int]) -> Harm:
                return without if without and quick >= set(group) else self.by_building

            while self._waiting and time.monotonic() < deadline:
                self._split(heapq.heappop(self._waiting)[1], way)
        return self._found

    def _split(self, group: list[int], way: Callable[[list[int]], Harm]) -> None:
        parts = [part.tolist() for part in np.array_split(group, _PARTS) if len(part)]
        built = (self._candidate(part) for part in parts if way(part) == self.by_building)
        self._bench.foresee(built, rough=True)
        for part in parts:
            self._baseline.monitor.progress("Screening operations")
            size = way(part)(part)
            self._found |= dict.fromkeys(part, size / math.sqrt(len(part)))
            tolerated = _NEGLIGIBLE * self._budget * math.sqrt(len(part) / len(self._found))
            if len(part) > 1 and size > tolerated:
                heapq.heappush(self._waiting, (-size, part))

    def _candidate(self, group: list[int]) -> Candidate:
        return self._space.candidate(self._step.choice([*self._lowered, *group]), {})

    def _built(self, group: list[int]) -> float:
        return self._bench.errors(self._candidate(group), rough=True).least_budget

    def _added(self, error: float) -> float:
        """Independent errors add as squares."""
        return error * math.sqrt(1 - (self._floor / error) ** 2) if error > self._floor else 0.0

    def by_building(self, group: list[int]) -> float:
        return self._added(self._built(group))

    @property
    def _emulates(self) -> bool:
        """Emulation can only narrow the kernel as written."""
        step, knobs = self._step, self._space.knobs
        widened = any(is_finer(now, knobs[n].precision) for n, now in step.start.items())
        quick = "native" in (step.low, *step.start.values())
        return self._baseline.device.fp64 and not widened and not quick

    def needs_no_build(self, knob: int) -> bool:
        """Blame tells what a knob loses as written, as long as errors simply add up."""
        result = self._baseline.result
        blames = math.isfinite(result.error) and not result.sites.flips.any()
        blames &= self._space.knobs[knob].precision == self._step.low != "native"
        return bool(self._space.sites_of(knob)) and (self._emulates or blames)

    def without_building(self, stack: ExitStack) -> Harm:
        """It lasts as long as the stack."""
        baseline, space = self._baseline, self._space
        runs = stack.enter_context(baseline.runs(emulating=self._emulates))

        def emulated(group: list[int]) -> float:
            formats = space.formats(self._step.choice([*self._lowered, *group]))
            return self._added(baseline.emulated(runs, formats).least_budget)

        def blamed(group: list[int]) -> float:
            return baseline.blamed_error(runs, {at for n in group for at in space.sites_of(n)})

        return emulated if self._emulates else blamed
