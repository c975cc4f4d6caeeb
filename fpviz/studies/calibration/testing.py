"""Tests a model on lengths that it has not seen, with the families that it has and has not."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from fpviz.fft import store
from fpviz.fft.candidates import CANDIDATES, GROUPS, INPUTS, Array
from fpviz.fft.error_measures import BUDGETS, MEASURES, WEAK, weak_error
from fpviz.fft.features import observed_depth
from fpviz.fft.lengths import kind_of
from fpviz.fft.plans import may_narrow
from fpviz.fft.prediction import Bounds
from fpviz.fft.selection import Decision, Selection, objection_to_range
from fpviz.fft.signal_batch import Batch
from fpviz.fft.transforms import fft, ifft
from fpviz.studies.calibration import signals
from fpviz.studies.calibration.bench import Bench, looks, typed
from fpviz.studies.calibration.model import NEAR, POLICIES, POOLS, SCORES

# Each is tested in a batch half the size of those that were timed, but for the one that is alone.
LENGTHS = (128, 360, 1021, 4096, 6000, 8192, 2**15, 37000, 44100, 2**17, 2**19)
_ALONE = 8192
_DRAWS = 32  # Budgets for each signal and measure.
_Kind = tuple[bool, bool]  # Whether an input is single, and whether it is real.


@dataclass(frozen=True)
class _Trial:
    """One signal with one budget."""

    at: tuple[int, int, int]  # The measure, the pool and the draw.
    measure: str
    pool: str
    budget: float
    chosen: str
    redone: bool
    route: Hashable  # Calls that share it do the same work, and so take the same time.
    narrow: bool  # The result is complex64.


@dataclass(frozen=True)
class _Case:
    family: signals.Family
    kind: _Kind
    measured: dict[str, dict[str, float]]  # By candidate and measure, of the worst row.
    predicted: dict[str, dict[str, float]]
    checked: dict[str, dict[str, float]]
    trials: list[_Trial]


class ShapeTest:
    def __init__(self, bench: Bench, path: Path, blind: Bounds, length: int) -> None:
        self._bench, self._path, self._model, self._length = bench, path, store.load(path), length
        self._rows = 1 if length == _ALONE else max(bench.elements // 2 // length, 1)
        self._bounds, self._blind = self._model.bounds[kind_of(length)], blind[kind_of(length)]
        self._able = bench.able((self._rows, length), (CANDIDATES[name] for name in self._bounds))
        offered = self._model.seconds(length, self._rows, False)
        doubles = {each.name for each in self._able if not each.narrow and each.name in offered}
        self._pools = [pool for pool in POOLS if doubles.intersection(GROUPS[pool])]
        self._calls: dict[Hashable, Callable[[], object]] = {}

    def run(self) -> xr.Dataset:
        return xr.concat([each for kind in INPUTS for each in self._records(kind)], "case")

    def _records(self, kind: _Kind) -> list[xr.Dataset]:
        bench, self._calls = self._bench, {}
        cases = [self._case(family, kind) for family in (*signals.TRAINED, *signals.HELD_OUT)]
        rows = typed(signals.noise(bench.random, (self._rows, self._length)), *kind)
        self._calls |= (bench.calls(rows, self._able) | looks(rows)).items()
        if kind[0]:  # With a tight budget, a single input gives complex128, which spares a pass.
            doubles = (each for each in self._able if not each.narrow)
            wide = bench.calls(rows, doubles, np.dtype(complex))
            self._calls |= {("wide", name): call for name, call in wide.items()}
        seconds = bench.seconds(self._calls)
        return [self._record(case, seconds) for case in cases]

    def _signal(self, family: signals.Family, single: bool, real: bool) -> Array:
        random, shape = self._bench.random, (self._rows, self._length)
        while True:
            rows = signals.draw(family, random, shape, real or random.random() < 0.5)
            if not single or 1e-30 < np.abs(rows).max() < 1e30:
                return typed(rows, single, real)

    def _case(self, family: signals.Family, kind: _Kind) -> _Case:
        batch = self._bench.batch(self._signal(family, *kind))
        # Processors are slow with values so faint in float, so such signals are timed apart.
        sizes = np.abs(batch.rows)
        subnormal = bool(((sizes > 0) & (sizes < np.finfo("f4").smallest_normal)).any())
        errors, _ = self._bench.errors(batch, self._able)
        measured = {
            name: {measure: float(rows.max()) for measure, rows in each.items()}
            for name, each in errors.items()
        }
        predicted, checked = {}, {}
        for each in self._able:
            if each.narrow and not objection_to_range(batch, each):
                noise = {m: self._bounds[each.name][m].worst(batch.features) for m in MEASURES}
                predicted[each.name] = noise | {WEAK: noise[WEAK] * batch.expected_depth}
                depth = batch.depth(each, observed_depth)
                checked[each.name] = noise | {WEAK: weak_error(noise[WEAK], depth)}
        trials = []
        for row, measure in enumerate(MEASURES):
            steps = (np.arange(_DRAWS) + self._bench.random.random()) / _DRAWS
            budgets = np.exp(np.interp(steps, (0, 1), np.log(BUDGETS[measure]))).tolist()
            for pool in self._pools:
                shape, dtype = (self._rows, self._length), batch.rows.dtype
                selection = Selection(shape, dtype, self._model, measure, GROUPS[pool])
                for draw, budget in enumerate(budgets):
                    decision = Decision(selection, batch, budget)
                    at = row, POOLS.index(pool), draw
                    trials.append(self._trial(batch, decision, at, budget, subnormal))
        return _Case(family, kind, measured, predicted, checked, trials)

    def _trial(
        self,
        batch: Batch,
        decision: Decision,
        at: tuple[int, int, int],
        budget: float,
        subnormal: bool,
    ) -> _Trial:
        measure, pool = list(MEASURES)[at[0]], POOLS[at[1]]
        chosen, redone = decision.candidate, bool(decision.discarded)
        narrow = batch.rows.dtype.char in "fF" and (
            chosen.narrow or may_narrow(decision.error, budget)
        )
        route = narrow, measure, subnormal, decision.looks, decision.discarded, chosen
        if route not in self._calls:
            # With no scaling, as the candidates have none when they are timed alone.
            call = partial(ifft, norm="forward") if batch.inverse else fft
            options: dict[str, Any] = {"measure": measure, "candidates": pool, "model": self._path}
            self._calls[route] = partial(call, batch.rows, max_error=budget, **options)
        return _Trial(at, measure, pool, budget, chosen.name, redone, route, narrow)

    def _record(self, case: _Case, seconds: dict[Hashable, float]) -> xr.Dataset:
        scores = np.full((len(MEASURES), len(POOLS), _DRAWS, len(POLICIES), len(SCORES)), np.nan)
        budgets = np.empty((len(MEASURES), _DRAWS))
        for trial in case.trials:
            scores[trial.at] = self._scores(case, trial, seconds)
            budgets[trial.at[0], trial.at[2]] = trial.budget

        def by_candidate(errors: dict[str, dict[str, float]]) -> tuple[Any, ...]:
            table = [[errors.get(name, {}).get(m, np.nan) for m in MEASURES] for name in CANDIDATES]
            return ("candidate", "measure"), table

        trials = "measure", "pool", "draw", "policy"
        variables: dict[str, Any] = {
            "family": case.family.__name__,
            "held_out": case.family in signals.HELD_OUT,
            "length": self._length,
            "rows": self._rows,
            "single": case.kind[0],
            "real_input": case.kind[1],
            "measured": by_candidate(case.measured),
            "predicted": by_candidate(case.predicted),
            "checked": by_candidate(case.checked),
            "seconds": (
                "candidate",
                [seconds.get(name, np.nan) for name in CANDIDATES],
            ),
            "look_seconds": ("measure", [seconds[measure] for measure in MEASURES]),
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
        """For each of `POLICIES`. Only the model pays for choosing."""
        measure, budget, wide = trial.measure, trial.budget, case.kind[0] and not trial.narrow
        every = {
            each: seconds[("wide", each.name) if wide and not each.narrow else each.name]
            for each in self._able
        }
        alone = {each.name: every[each] for each in every if each.name in GROUPS[trial.pool]}
        on_device = (every[each] for each in every if each.on_device and not each.narrow)
        device_double = min(on_device, default=math.nan)
        doubles = [name for name in alone if not CANDIDATES[name].narrow]
        keeping = [name for name in alone if case.measured[name][measure] <= budget] or doubles
        always_double, best = (
            min(alone[name] for name in doubles),
            min(keeping, key=alone.__getitem__),
        )

        def score(chosen: str, taken: float, redone: bool) -> list[Any]:
            kept = chosen in keeping
            excess = alone[chosen] / alone[best] if kept and not redone else math.inf
            missed = case.measured[chosen][measure] > budget
            speedups = always_double / taken, device_double / taken
            paid_near = kept and taken <= NEAR * alone[best]
            return [excess == 1, excess <= NEAR, missed, redone, *speedups, paid_near]

        blind = next(
            name
            for name in self._model.seconds(self._length, self._rows, *case.kind)
            if name in doubles
            or (name in alone and self._blind[name][measure].least(self._length) <= budget)
        )
        return [
            score(trial.chosen, seconds[trial.route], trial.redone),
            score(blind, alone[blind], False),
            score(best, alone[best], False),
        ]
