"""What is known about one output's error, and the experiments that find out more."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.analysis.judging.standard import Standard
from fpviz.analysis.measures.blame import effects
from fpviz.analysis.measures.phrases import kept
from fpviz.analysis.measures.shadow_findings import executed, finding_at
from fpviz.analysis.measures.shadow_run import Baseline
from fpviz.analysis.planning.tasks import experiment, vanishing
from fpviz.analysis.running.output_errors import Reference
from fpviz.analysis.running.runs import Runs
from fpviz.results.result import Finding, Result
from fpviz.runtime.job import Task

MOST_EXPERIMENTS, MOST_OF_A_KIND = 32, 3
_ORIGIN = 0.05  # The blame at which a site is mentioned.

# Sites, the most blamed first. Their shares are None where the errors do not add up.
Origins = dict[int, float | None]


class Laboratory:
    """Makes each experiment once, and keeps its effect on every output."""

    def __init__(self, runs: Runs, baseline: Baseline) -> None:
        self.runs, self.baseline = runs, baseline
        self._effects: dict[str, dict[str, tuple[float, float, float]]] = {}

    def effect(self, task: Task, output: str) -> tuple[float, float, float] | None:
        """Its `projection` on the error, and its influence; None if it could not be made."""
        if task["name"] not in self._effects:
            self._effects[task["name"]] = {
                name: (*share, _influence(change, self.baseline.followed[name]))
                for name, share, change in effects(self.runs, self.baseline, task)
            }
        return self._effects[task["name"]].get(output)


def _influence(change: NDArray[Any], reference: Reference) -> float:
    """The mean change, in units of the typical element. None counts for over 1, not even a NaN."""
    if reference.focus is not None:
        return float(np.fmin(np.abs(reference.weighed(change)), 1).mean())
    counted = np.isfinite(reference.high)
    if not counted.any():
        return 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        size = np.abs(reference.high[counted].astype("f8")).mean() or 1
        return float(np.fmin(np.abs(change[counted]) / size, 1).mean())


class Evidence:
    """Where only some elements fail, its `error` and `budget` are those of these elements."""

    def __init__(self, laboratory: Laboratory, result: Result, standard: Standard) -> None:
        self._laboratory, self.plan = laboratory, laboratory.runs.plan
        self.output = output = standard.output
        self.dataset, true = result.outputs[output.name], laboratory.baseline.true[output.name]
        self.error = true.relative_error(self.dataset.value.values)
        counted = np.isfinite(true.high) if true.focus is None else true.focus > 0
        counted &= np.isfinite(self.dataset.value.values)
        self.largest = float(np.abs(true.high[counted]).max(initial=0))
        self.budget = standard.budget if true.focus is None else standard.limit
        self.metric = {name: result.sites[name].values for name in result.sites.data_vars}
        blame = result.blame.sel(output=output.name)
        self.shares: NDArray[np.float64] = blame.share.values
        self.unexplained = abs(float(blame.left_over - blame.flips))
        self.feeders = [row for row in executed(result) if self.plan.feeds(row, output)]

    def finding(
        self, kind: str, row: int, text: str, origins: Origins, harm: float, remedy: str = ""
    ) -> Finding:
        name = self.output.name
        text = f"{kept(name, self.dataset, spoilt=harm == math.inf)} {text}"
        found = finding_at(self.plan, kind, row, text, name, harm, remedy)
        return replace(found, origins=tuple(origins))

    def suspects(self, field: str, least: float, rows: list[int]) -> list[int]:
        measure = self.metric[field]
        suspects = sorted((row for row in rows if measure[row] >= least), key=lambda r: -measure[r])
        return suspects[:MOST_EXPERIMENTS]

    def origins(self, row: int | None = None) -> Origins:
        """The blamed sites whose error arrives at this one, or else at the output."""
        plan, shares = self.plan, self.shares
        rows = [r for r in self.feeders if row in (None, r) or plan.reaches(r, row or 0)]
        rows.sort(key=lambda r: -shares[r])
        # Where no share is large, the largest are still the ones to name.
        least = min(_ORIGIN, shares.max() / 2)
        blamed: Origins = {r: float(shares[r]) for r in rows if shares[r] >= least > 0}
        if blamed and self.unexplained < 0.5:
            return blamed
        influences = {}
        for r in self.suspects("error_bits_max", 0, [r for r in rows if plan.sites[r].rounds]):
            effect = self._laboratory.effect(experiment(plan, "blame", [r]), self.output.name)
            influences[r] = effect[2] if effect else 0.0
        least = max(influences.values(), default=0) / 10
        rows = sorted(influences, key=lambda r: -influences[r])
        return {r: None for r in rows if influences[r] > least}

    def harm(self, row: int) -> float:
        """The relative error that this site's large local errors, or its flips, cause alone."""
        effect = self._laboratory.effect(experiment(self.plan, "expose", [row]), self.output.name)
        # Untried, or it sent the kernel astray: either way it cannot be cleared.
        return self.error * (effect[1] if effect else 1)

    def vanishing_matters(self, row: int) -> bool:
        """Its absorbed terms, underflows and overflows do at least half of the site's harm."""
        tasks = vanishing(self.plan, row), experiment(self.plan, "blame", [row])
        part, whole = (self._laboratory.effect(task, self.output.name) for task in tasks)
        return not (part and whole) or 2 * part[1] >= whole[1]
