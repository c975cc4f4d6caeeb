"""Runs of the reference alone, changed in one way each, and how far each moves the outputs."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.analysis.measures.shadow_run import Measured
from fpviz.analysis.planning.plan import Output
from fpviz.analysis.planning.recipes import AUDIT
from fpviz.analysis.planning.tasks import MOVES
from fpviz.analysis.running import faults
from fpviz.analysis.running.output_errors import same_bits, values_of
from fpviz.analysis.running.runs import Runs
from fpviz.errors import Error
from fpviz.runtime.job import Check, Outcome, Task
from fpviz.runtime.seeds import moves

Changes = dict[str, NDArray[np.float64]]  # By output.
_ACTIVITY = "Checking the reference"


class AuditFailed(Exception):
    def __init__(self, cause: Error) -> None:
        self.cause = cause


class Audit:
    """What needs a run raises `AuditFailed` if that fails."""

    def __init__(self, runs: Runs, measured: Measured) -> None:
        self._runs, self._plan, self._measured = runs, runs.plan, measured
        self._floats = [o for o in runs.plan.outputs if o.leaf.is_float]

    def changes(self, task: Task) -> Changes:
        return self._changes(task, self._runs.attempt(task, _ACTIVITY))

    def _changes(self, task: Task, outcome: Outcome) -> Changes:
        runs, found = self._runs, {}
        if not outcome.ended_well:
            raise AuditFailed(faults.explain(self._plan.job, runs.builds[task["build"]], outcome))
        references = runs.references(AUDIT, outcome)
        for output in self._floats:
            name = output.name
            followed = self._measured.baseline.followed[name]
            change = references[name].minus(followed)
            change[~np.isfinite(followed.high)] = 0
            if self._plan.has_atomics:
                change[self._displaced(output, outcome, change)] = 0
            found[name] = change
        return found

    def _displaced(self, output: Output, outcome: Outcome, change: Any) -> Any:
        """Where atomics have put another element this time, the value has moved as far."""
        now = values_of(output, outcome)
        then = self._measured.result.outputs[output.name].value.values
        with np.errstate(invalid="ignore", over="ignore"):
            moved = now.astype("f8") - then
            return ~same_bits(now, then) & ~(np.abs(change - moved) > np.abs(moved) / 2)

    @cached_property
    def blur(self) -> tuple[Changes, list[Check]]:
        """A bound on the reference's own error, and the decisions that this could turn."""
        task = self._runs.tasks["blurred"]
        outcome = self._runs.attempt(task, _ACTIVITY)
        bounds = self._changes(task, outcome)
        for bound in bounds.values():
            np.abs(bound, out=bound)[np.isnan(bound)] = np.inf
        # A sound reference flips in the same executions, blurred or not.
        flips = self._measured.result.sites.flips.values.any()
        sharp = self._runs.attempt("unblurred", _ACTIVITY) if flips else Outcome()
        build = self._runs.builds[AUDIT]
        return bounds, faults.marked_otherwise(build, outcome, sharp, "wide flip")

    def sensitivity(self, output: Output) -> NDArray[np.float64]:
        """The most that the reference moves when every input moves by one rounding."""
        return self._moved[0][output.name]

    @property
    def has_moved(self) -> bool:
        """The runs for the sensitivities have been made."""
        return "_moved" in vars(self)

    def update_sensitivity(self, output: Output) -> NDArray[np.float64]:
        """The same of its distance from where it started, for an output updated in place."""
        return self._moved[1][output.name]

    @cached_property
    def _moved(self) -> tuple[Changes, Changes]:
        runs, before = self._runs, self._measured.baseline.before
        tasks = [runs.tasks[f"moved {number}"] for number in range(MOVES)]
        ends: Changes = {output.name: np.zeros(output.full_shape) for output in self._floats}
        updates = {name: np.zeros_like(ends[name]) for name in ends.keys() & before.keys()}
        for task, outcome in zip(tasks, runs.attempts(tasks, _ACTIVITY), strict=True):
            changes = self._changes(task, outcome)
            for output in self._floats:
                # The inputs move as the narrowest format rounds, which may be no part of this one.
                scale = min(2.0 ** -self._plan.precision(output) / task["seeds"]["move"], 1)
                name, change = output.name, changes[output.name]
                np.fmax(ends[name], scale * np.abs(change), out=ends[name])
                if name in updates:
                    with np.errstate(invalid="ignore"):
                        start = before[name].astype("f8") * self._moves(task, output)
                        np.fmax(updates[name], scale * np.abs(change - start), out=updates[name])
        return ends, updates

    def _moves(self, task: Task, output: Output) -> Any:
        fields = self._plan.job["fields"][output.buffer]
        [field] = (field for field in fields if field["offset"] == output.leaf.offset)
        moved = moves(task["seeds"], output.buffer, field)
        if output.leaf.shape and len(field["shape"]) == 1:  # It shows a strided array.
            steps = [stride // output.leaf.size * moved.itemsize for stride in output.leaf.strides]
            return np.ndarray(output.full_shape, moved.dtype, moved.data, strides=steps)
        return moved.reshape(output.full_shape)
