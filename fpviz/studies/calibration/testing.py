"""Tests a model on lengths that it has not seen, with the families that it has and has not."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from fpviz.fft.candidates import CANDIDATES, GROUPS, Array
from fpviz.fft.error_measures import BUDGETS, MEASURES, WEAK
from fpviz.fft.lengths import kind_of
from fpviz.fft.prediction import Bounds, Model
from fpviz.fft.selection import Request, choose, objection_to_range
from fpviz.fft.signal_batch import Batch
from fpviz.fft.transforms import fft, may_narrow
from fpviz.studies.calibration import signals
from fpviz.studies.calibration.bench import Bench
from fpviz.studies.calibration.model import NEAR, POLICIES, POOLS, SCORES

# Each is tested in a batch half the size of those that were timed, but for the one that is alone.
LENGTHS = (128, 360, 1021, 4096, 6000, 8192, 2**15, 37000, 44100, 2**17, 2**19)
_ALONE = 8192
_DRAWS = 32  # Budgets for each signal and measure.


@dataclass(frozen=True)
class _Trial:
    """One signal with one budget."""

    at: tuple[int, int, int]  # The measure, the pool and the draw.
    request: Request
    chosen: str
    redone: bool
    route: Hashable  # Calls that share it do the same work, and so take the same time.
    narrow: bool  # The result is complex64.


@dataclass(frozen=True)
class _Case:
    family: signals.Family
    single: bool
    measured: dict[str, dict[str, float]]  # By candidate and measure, of the worst row.
    predicted: dict[str, dict[str, float]]
    checked: dict[str, dict[str, float]]
    trials: list[_Trial]


class ShapeTest:
    def __init__(self, bench: Bench, model: Model, blind: Bounds, length: int) -> None:
        self._bench, self._model, self._length = bench, model, length
        self._rows = 1 if length == _ALONE else max(bench.elements // 2 // length, 1)
        self._bounds, self._blind = model.bounds[kind_of(length)], blind[kind_of(length)]
        self._able = bench.able((self._rows, length), (CANDIDATES[name] for name in self._bounds))
        self._calls: dict[Hashable, Callable[[], object]] = {}

    def run(self) -> xr.Dataset:
        bench, families = self._bench, (*signals.TRAINED, *signals.HELD_OUT)
        cases = [self._case(family, single) for single in (False, True) for family in families]
        noise = signals.noise(bench.random, (self._rows, self._length))
        for single, rows in ((False, noise), (True, noise.astype(np.complex64))):
            self._calls |= {
                (single, key): call for key, call in bench.calls(rows, self._able).items()
            }
        # With a tight budget, a single-precision input gives complex128, which spares a pass.
        batch = Batch(rows, device=self._model.device)
        doubles = (each for each in self._able if not each.narrow)
        self._calls |= {("wide", each.name): partial(batch.transform, each) for each in doubles}
        seconds = bench.seconds(self._calls)
        return xr.concat([self._record(case, seconds) for case in cases], "case")

    def _signal(self, family: signals.Family, single: bool) -> Array:
        random = self._bench.random
        while True:
            rows = signals.draw(family, random, (self._rows, self._length), random.random() < 0.5)
            if not single or 1e-30 < np.abs(rows).max() < 1e30:
                # A real array takes SciPy half the time, and the times here are of complex ones.
                return rows.astype(np.complex64 if single else complex)

    def _case(self, family: signals.Family, single: bool) -> _Case:
        batch = self._bench.batch(self._signal(family, single))
        errors, _ = self._bench.errors(batch, self._able)
        measured = {
            name: {measure: float(rows.max()) for measure, rows in each.items()}
            for name, each in errors.items()
        }
        predicted, checked = {}, {}
        for each in self._able:
            if each.narrow and not objection_to_range(batch, self._model, each):
                noise = {m: self._bounds[each.name][m].worst(batch.features) for m in MEASURES}
                predicted[each.name] = noise | {WEAK: noise[WEAK] * batch.expected_depth}
                checked[each.name] = noise | {WEAK: batch.checked_error(each, noise[WEAK])}
        trials = []
        for row, measure in enumerate(MEASURES):
            steps = (np.arange(_DRAWS) + self._bench.random.random()) / _DRAWS
            budgets = np.exp(np.interp(steps, (0, 1), np.log(BUDGETS[measure])))
            for column, pool in enumerate(POOLS):
                if any(not each.narrow and each.name in GROUPS[pool] for each in self._able):
                    trials += [
                        self._trial(
                            batch, (row, column, draw), Request(budget, measure, GROUPS[pool])
                        )
                        for draw, budget in enumerate(budgets.tolist())
                    ]
        return _Case(family, single, measured, predicted, checked, trials)

    def _trial(self, batch: Batch, at: tuple[int, int, int], request: Request) -> _Trial:
        choice = choose(batch, self._model, request)
        narrow = batch.single and (
            CANDIDATES[choice.candidate].narrow or may_narrow(choice.predicted_error, request)
        )
        work = choice.looked and request.measure, choice.discarded, choice.candidate
        route = batch.single, narrow, *work
        if route not in self._calls:
            # Forward and with no norm, as the candidates are when they are timed alone.
            options: dict[str, Any] = {"model": self._model, **vars(request)}
            self._calls[route] = partial(fft, batch.rows, **options)
        return _Trial(at, request, choice.candidate, bool(choice.discarded), route, narrow)

    def _record(self, case: _Case, seconds: dict[Hashable, float]) -> xr.Dataset:
        scores = np.full((len(MEASURES), len(POOLS), _DRAWS, len(POLICIES), len(SCORES)), np.nan)
        budgets = np.empty((len(MEASURES), _DRAWS))
        for trial in case.trials:
            scores[trial.at] = self._scores(case, trial, seconds)
            budgets[trial.at[0], trial.at[2]] = trial.request.max_error

        def by_candidate(errors: dict[str, dict[str, float]]) -> tuple[Any, ...]:
            table = [[errors.get(name, {}).get(m, np.nan) for m in MEASURES] for name in CANDIDATES]
            return ("candidate", "measure"), table

        trials = "measure", "pool", "draw", "policy"
        variables: dict[str, Any] = {
            "family": case.family.__name__,
            "held_out": case.family in signals.HELD_OUT,
            "length": self._length,
            "rows": self._rows,
            "single": case.single,
            "measured": by_candidate(case.measured),
            "predicted": by_candidate(case.predicted),
            "checked": by_candidate(case.checked),
            "seconds": (
                "candidate",
                [seconds.get((case.single, name), np.nan) for name in CANDIDATES],
            ),
            "look_seconds": ("measure", [seconds[case.single, measure] for measure in MEASURES]),
            "budget": (("measure", "draw"), budgets),
            **{name: (trials, scores[..., at].astype("f4")) for at, name in enumerate(SCORES)},
        }
        axes: dict[str, Iterable[str]] = {
            "candidate": CANDIDATES,
            "measure": MEASURES,
            "pool": POOLS,
            "policy": POLICIES,
        }
        return xr.Dataset(variables, {name: list(labels) for name, labels in axes.items()})

    def _scores(self, case: _Case, trial: _Trial, seconds: dict[Hashable, float]) -> list[Any]:
        """For each of `POLICIES`. Only the model pays for a look, as the others take none."""
        measure, budget = trial.request.measure, trial.request.max_error or math.inf
        pool = [each for each in self._able if each.name in trial.request.candidates]
        wide = case.single and not trial.narrow
        every = {
            each: seconds["wide" if wide and not each.narrow else case.single, each.name]
            for each in self._able
        }
        alone = {each.name: every[each] for each in pool}
        on_device = (every[each] for each in every if each.on_device and not each.narrow)
        device_double = min(on_device, default=math.nan)
        look = seconds[case.single, measure]
        looking = {each.name: alone[each.name] + (look if each.narrow else 0) for each in pool}
        doubles = [each.name for each in pool if not each.narrow]
        keeping = [name for name in alone if case.measured[name][measure] <= budget] or doubles
        always_double = min(alone[name] for name in doubles)

        def score(chosen: str, costs: dict[str, float], taken: float, redone: bool) -> list[Any]:
            kept, least = chosen in keeping, min(costs[name] for name in keeping)
            excess = costs.get(chosen, math.inf) / least if kept and not redone else math.inf
            missed = case.measured[chosen][measure] > budget
            speedups = always_double / taken, device_double / taken
            return [excess == 1, excess <= NEAR, missed, redone, *speedups]

        blind = next(
            name
            for name in self._model.seconds(self._length, self._rows, case.single)
            if name in doubles
            or (name in alone and self._blind[name][measure].least(self._length) <= budget)
        )
        best = min(keeping, key=alone.__getitem__)
        return [
            score(trial.chosen, looking, seconds[trial.route], trial.redone),
            score(blind, alone, alone[blind], False),
            score(best, alone, alone[best], False),
        ]
