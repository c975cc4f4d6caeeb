"""The search: which candidates to measure, and in what order."""

import bisect
import itertools
import math
import time
from collections import deque
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence

from fpviz.studies.tuning.bench import Bench, Params
from fpviz.studies.tuning.costs import measure_costs
from fpviz.studies.tuning.cuts import Step, needed_costs
from fpviz.studies.tuning.model import ALL_FLOAT
from fpviz.studies.tuning.moves import Mover, Moves
from fpviz.studies.tuning.points import LEAST_DIFFERENCE
from fpviz.studies.tuning.records import Record
from fpviz.studies.tuning.screens import Screen
from fpviz.studies.tuning.space import Choice, Space

_STEPS = (("double", "float"), ("float", "native"), ("float", "half"))
# Conversions often run beside other work, for less than they cost alone. The clock decides.
_CONVERSIONS = (0.03, 0.3, 1.0)
# The shares of the time that the whole budget of error is priced at. The last is free.
_PRICES = (*(2.0**power for power in range(14, -16, -1)), 0.0)
_FRONT_PRICES = tuple(2.0**power for power in range(20, -44, -4))
# Shares of the time, by the model.
_WORTHWHILE, _FRONT_STEP, _DOUBTFUL = 0.03, 0.05, 0.2
_MOST_SECOND_THOUGHTS, _MOST_SINGLE_MOVES, _MOST_SETTINGS = 4, 8, 32
_HALF_RUNS = 200  # Half can be so slow that timing it takes this many of the original's runs.

Listed = Mapping[str, Sequence[int | float]]  # The values that parameters may take.


class Search:
    """Its methods yield after each variant that they have measured."""

    def __init__(
        self, space: Space, bench: Bench, record: Record, listed: Listed, seconds: float
    ) -> None:
        self._space, self._bench, self._record, self._listed = space, bench, record, listed
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._budget = 0.0
        # The best so far that keeps the budget, and its speed over the original's.
        self._choice: Choice = {}
        self._params: Params = {}
        self._moves: Moves = frozenset()
        self._ratio = 0.0
        self._steps: list[Step] = []
        self._harms: dict[Hashable, dict[int, float]] = {}
        self._run_seconds = min(timing.seconds) if (timing := record.points[0].timing) else 0.0
        self.ran_out = False

    def within(self, budget: float) -> Iterator[None]:
        """A kernel that misses the budget is raised throughout, and lowered again from there."""
        space, baseline = self._space, self._bench.baseline
        self._budget, self._choice, self._params, self._ratio = budget, {}, {}, 0.0
        self._moves = frozenset()
        self._make_time()
        self._bench.foresee(space.candidate(space.everything(name), {}) for name in space.types)
        yield from self._try({}, {})
        yield from self._try(space.everything("float"), {}, ALL_FLOAT)
        start: Choice = {}
        if not self._fits(start):
            start = space.everything(space.types[-1])
            yield from self._try(start, {}, f"all {space.types[-1]}")
        for high, low in _STEPS if space.free and self._fits(start) else ():
            if (low != "half" or low in space.types) and self._has_time():
                wanted, settings = needed_costs(space), baseline.plan.settings
                costs = measure_costs(wanted, baseline.device, settings, baseline.monitor)
                if (step := Step(space, costs, start, high, low)).knobs:
                    self._steps.append(step)
                    before = self._choice, self._ratio
                    yield from self._lower(step)
                    # Quick functions and half are no base to build on, unless they gained.
                    if high == "float" and self._ratio < LEAST_DIFFERENCE * before[1]:
                        self._choice, self._ratio = before
                    start = self._choice
        if space.mover:
            yield from self._make_moves(space.mover)
        yield from self._set_parameters()

    def for_other_budgets(self) -> Iterator[None]:
        """Fills in the front, unless most of the time is gone."""
        space, gain, deadline = self._space, 0.0, self._deadline - self._seconds / 3
        possible = "half" in space.types or self._bench.baseline.device.fp64  # For emulation.
        if possible and time.monotonic() + _HALF_RUNS * self._run_seconds < deadline:
            yield from self._try(space.everything("half"), {}, "all half")
        for step, price in itertools.product(self._steps[:1], _FRONT_PRICES):
            if time.monotonic() < deadline:
                penalties = self._penalties(self._screened(step), price)
                lowered = step.cut(penalties=penalties, conversions=_CONVERSIONS[1])
                if step.gain(lowered, _CONVERSIONS[1]) > gain + _FRONT_STEP:
                    gain = step.gain(lowered, _CONVERSIONS[1])
                    yield from self._try(step.choice(lowered), self._params)

    def _make_time(self) -> None:
        """However long the first search for types took, what follows it gets a turn."""
        self._deadline = max(self._deadline, time.monotonic() + self._seconds / 4)

    def _has_time(self) -> bool:
        left = self._deadline - time.monotonic()
        self._bench.baseline.monitor.progress("Searching", min(1 - left / self._seconds, 1))
        self.ran_out |= left <= 0
        return left > 0

    def _fits(self, choice: Choice, moves: Moves = frozenset()) -> bool:
        candidate = self._space.candidate(choice, {}, moves)
        found = (self._bench.errors(candidate, rough) for rough in (True, False))
        return all(each.least_budget <= self._budget for each in found)

    def _try(
        self,
        choice: Choice,
        params: Params,
        name: str = "",
        by: float = 1,
        moves: Moves = frozenset(),
    ) -> Iterator[None]:
        """The search goes on from here if this keeps the budget, and is `by` times as fast."""
        point = self._record.measure(self._space.candidate(choice, params, moves), name)
        fits = point and point.least_budget <= self._budget
        if point and fits and point.timing and point.timing.ratio >= by * self._ratio:
            self._choice, self._params, self._moves = choice, params, moves
            self._ratio = point.timing.ratio
        yield

    def _lower(self, step: Step) -> Iterator[None]:
        fastest = (step.choice(step.cut(conversions=each)) for each in _CONVERSIONS)
        self._bench.foresee(self._space.candidate(choice, {}) for choice in fastest)
        # Each weighing of conversions has a turn, and gets another as long as it takes the lead.
        packs = deque(self._pack(step, conversions) for conversions in _CONVERSIONS)
        while packs and self._has_time():
            pack = packs.popleft()
            if (more := next(pack, None)) is not None:
                yield from self._try(choice := step.choice(more), {}, by=1 / LEAST_DIFFERENCE)
                if self._choice is choice:
                    packs.append(pack)
        # The model knows nothing of memory, latency or vector widths, so each small set has to
        # show its worth on the clock.
        lowered = frozenset(n for n in step.knobs if self._choice.get(n) == step.low)
        sets = step.sets(lowered)
        for doubtful in sets[: min(_MOST_SECOND_THOUGHTS, len(sets) - 1)]:
            if step.gain(doubtful) < _DOUBTFUL and self._has_time():
                fewer = step.choice(lowered - doubtful)
                yield from self._try(fewer, {}, by=LEAST_DIFFERENCE)
                lowered -= doubtful if self._choice is fewer else frozenset()

    def _screen(self, step: Step, knobs: Collection[int], on: Collection[int]) -> dict[int, float]:
        halfway = (time.monotonic() + self._deadline) / 2
        return Screen(self._bench, step, on, self._budget).harms(knobs, self._run_seconds, halfway)

    def _screened(self, step: Step) -> dict[int, float]:
        if (key := (step.low, frozenset(step.start.items()))) not in self._harms:
            self._harms[key] = self._screen(step, step.rounding(step.cut(conversions=0)), ())
        return self._harms[key]

    def _penalties(self, harms: Mapping[int, float], price: float) -> dict[int, float]:
        """Independent errors add as squares."""
        budget = max(self._budget, 1e-17)
        return {number: price * min(harm / budget, 1e12) ** 2 for number, harm in harms.items()}

    def _pack(self, step: Step, conversions: float) -> Iterator[frozenset[int]]:
        """Ever larger sets that keep the budget.

        The cheaper error is made, the more the cut lowers. Bisection finds the lowest price that
        the budget allows. Of the knobs that would come next, the worst is ruled out, and so on.
        """
        if self._fits(step.choice(fastest := step.cut(conversions=conversions))):
            yield fastest
            return
        harms = self._screened(step)
        kept = {number for number, harm in harms.items() if harm > 4 * self._budget}
        lowered: frozenset[int] = frozenset()

        def at(price: float) -> frozenset[int]:
            return step.cut(kept, lowered, self._penalties(harms, price), conversions)

        def misses(price: float) -> bool:
            return not self._fits(step.choice(at(price)))

        while True:
            first = bisect.bisect_left(_PRICES, True, key=misses) if misses(0) else len(_PRICES)
            if first and (more := at(_PRICES[first - 1])) != lowered:
                yield (lowered := more)
            if first == len(_PRICES) or not self._has_time():
                return
            too_many = at(_PRICES[first])
            suspects = list(step.rounding(too_many) - lowered or too_many - lowered)
            if len(suspects) > 1:
                harms = harms | self._screen(step, suspects, lowered)
            suspects.sort(key=lambda number: harms.get(number, 0))
            kept |= {*suspects[-1:], *(n for n in suspects if harms.get(n, 0) > self._budget)}
            # When a kernel is tuned upward, even a knob that costs nothing is one change less.
            rest = at(0)
            promoted = any(self._space.knobs[n].precision == step.low for n in rest - lowered)
            gain = step.gain(rest, conversions) - step.gain(lowered, conversions)
            too_little = gain < _WORTHWHILE and not promoted
            # The model can be wrong, so the rest still gets a turn if it fits as a whole.
            if not suspects or (too_little and not self._fits(step.choice(rest))):
                return

    def _make_moves(self, mover: Mover) -> Iterator[None]:
        """They add to the text, so each has to show its worth on the clock."""
        space = self._space
        self._make_time()
        yield from self._compensate(mover)
        earlier = self._moves
        # Packing takes conversions away, so a mix that they made slow may now be the fastest.
        for choice in self._bases():
            for groups in mover.packings(space.candidate(choice, {}).sources):
                yield from self._add_moves(choice, earlier, groups)
        found = mover.reciprocals(space.candidate(self._choice, {}, self._moves).sources)
        yield from self._add_moves(self._choice, self._moves, [frozenset({m}) for m in found])

    def _compensate(self, mover: Mover) -> Iterator[None]:
        """A compensated sum may stand in for a double one, or leave room for float elsewhere."""
        space, choice, floats = self._space, self._choice, self._space.everything("float")
        sums = {
            move: knobs
            for move, knobs in mover.sums.items()
            if all(space.precision(floats, knob) == "float" for knob in knobs)
        }
        wide = {
            m: k for m, k in sums.items() if any(space.precision(choice, n) == "double" for n in k)
        }
        lowered = {knob: "float" for knobs in wide.values() for knob in knobs}
        tries = [({**choice, **lowered}, wide)] if wide else []
        tries += [(floats, sums)] if sums and not self._fits(floats) else []
        for types, moves in tries:
            if self._has_time() and self._fits(types, frozenset(moves)):
                yield from self._try(types, {}, by=LEAST_DIFFERENCE, moves=frozenset(moves))
        # Only some of them may need it.
        for move in sorted(self._moves)[:_MOST_SINGLE_MOVES]:
            fewer = self._moves - {move}
            if self._has_time() and self._fits(self._choice, fewer):
                yield from self._try(self._choice, {}, by=1 / LEAST_DIFFERENCE, moves=fewer)

    def _bases(self) -> list[Choice]:
        """The best choice, and of those that keep the budget, the one with the least double."""
        step = next((step for step in self._steps if step.high == "double"), None)
        if step is None:
            return [self._choice]
        choices = [
            candidate.choice
            for candidate, point in zip(self._record.candidates, self._record.points, strict=True)
            if point.timing and point.least_budget <= self._budget and not candidate.moves
        ]

        def gain(choice: Choice) -> float:
            lowered = [n for n in step.knobs if self._space.precision(choice, n) != "double"]
            return step.gain(lowered, conversions=0)

        lowest = max(choices, key=gain, default=self._choice)
        differs = gain(lowest) > gain(self._choice) + _WORTHWHILE
        return [self._choice, lowest] if differs else [self._choice]

    def _add_moves(self, choice: Choice, earlier: Moves, groups: list[Moves]) -> Iterator[None]:
        """All at once, or if that misses the budget, as many as keep it."""
        moves = earlier.union(*groups)
        if not (groups and self._has_time()):
            return
        if not self._fits(choice, moves):
            moves = earlier
            for group in groups[:_MOST_SINGLE_MOVES]:
                if self._has_time() and self._fits(choice, moves | group):
                    moves |= group
        if moves != earlier:
            yield from self._try(choice, {}, by=LEAST_DIFFERENCE, moves=moves)

    def _set_parameters(self) -> Iterator[None]:
        """Every combination, or if those are many, one parameter after another, twice over."""
        listed, given = self._listed, self._bench.baseline.workload.params
        whole = math.prod(map(len, listed.values())) <= _MOST_SETTINGS
        if listed:
            self._make_time()
        for names in [list(listed)] if whole else [[name] for name in listed] * 2:
            for values in itertools.product(*(listed[name] for name in names)):
                wanted = {**self._params, **dict(zip(names, values, strict=True))}
                params = {name: value for name, value in wanted.items() if value != given[name]}
                if params != self._params and self._has_time():
                    yield from self._try(
                        self._choice, params, by=LEAST_DIFFERENCE, moves=self._moves
                    )
