"""A study of triangular solves: errors by condition number, blame by block, and the front."""

import math
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import holoviews as hv
import pandas as pd

from fpviz.plots.axis import Axis, error_axis, labelled, time_axis
from fpviz.plots.curves import Curves, Series, rule
from fpviz.results import wording
from fpviz.studies.trsm.model import BLOCKS, MEASURES, TYPES, Precision, Solved, Trial, TrsmStudy

MEANINGS = {
    "forward": "The forward error is ‖x − exact‖ / ‖exact‖.",
    "residual": "The residual is ‖A x − b‖ / ‖b‖.",
}
CLOCK = (
    "Times are medians by the host's clock, from the call until the queue is empty. They count "
    "every kernel and the allocation of work arrays, and no building or transfers."
)


@dataclass(frozen=True)
class InversionCost:
    study: TrsmStudy
    measure: str = "residual"
    system: str = "blur"
    precision: Precision = 32

    inches = (6.5, 3.2)

    @property
    def rows(self) -> list[Solved]:
        wanted = self.system, self.precision
        return [row for row in self.study.solved if (row.system, row.precision) == wanted]

    def plot(self) -> hv.Overlay:
        rows = self.rows
        conditions = list(dict.fromkeys(row.condition for row in rows))
        y = error_axis([getattr(row, self.measure) for row in rows], margin=0.04, gap=0.15)
        heights = dict(zip(((row.label, row.condition) for row in rows), y.positions, strict=True))
        errors = {(row.label, row.condition): getattr(row, self.measure) for row in rows}
        series = [
            Series(
                label,
                [heights.get((label, each), math.nan) for each in conditions],
                [f"{label}: {errors.get((label, each), math.nan):.2g}" for each in conditions],
            )
            for label in dict.fromkeys(row.label for row in rows)
        ]
        x = error_axis(conditions, margin=0.03)
        return Curves(x, y, ("Condition number", MEASURES[self.measure]), series).plot()

    @property
    def title(self) -> str:
        about = f"{self.system}, {TYPES[self.precision]}"
        return f"TRSM: {MEASURES[self.measure].lower()} by condition number ({about})"

    @property
    def caption(self) -> str:
        return f"{MEANINGS[self.measure]} CLBlast inverts blocks of 16, and SciPy calls LAPACK."

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(map(asdict, self.rows))


@dataclass(frozen=True)
class LineBlame:
    study: TrsmStudy
    measure: str = "residual"

    inches = (6.5, 2.6)

    @property
    def shares(self) -> pd.DataFrame:
        """Lines by blocks, without the lines that never reach 2%."""
        rows = self.table().set_index(["kernel", "file", "line", "block"])
        shares = rows["share"].unstack(fill_value=0.0)
        return shares[shares.abs().max(axis="columns") >= 0.02]

    def plot(self) -> hv.Overlay:
        shares = self.shares
        low, high = shares.to_numpy().min(initial=0), shares.to_numpy().max(initial=1)
        ticks = [(at / 4, f"{at / 4:.0%}") for at in range(5)]
        series = [
            Series(name, row.tolist(), [f"{name}: {share:.0%}" for share in row])
            for (kernel, file, line), row in shares.iterrows()
            for name in [f"{file}:{line} ({kernel})"]
        ]
        x = labelled([math.log2(block) for block in shares], list(map(str, shares)), 0.2)
        y = Axis(low - 0.05, high + 0.05, ticks, [])
        return Curves(x, y, ("Rows in a block", "Blame"), series).plot()

    @property
    def title(self) -> str:
        return f"TRSM: the lines to blame for the {MEASURES[self.measure].lower()}"

    @property
    def caption(self) -> str:
        return (
            "Each line's share of the error in float, on the sample's own system, blur, and at its "
            "own condition number. A negative share is an error that happens to undo others."
        )

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(asdict(row) for row in self.study.shares if row.measure == self.measure)


@dataclass(frozen=True)
class SolverFront:
    study: TrsmStudy
    measure: str = "residual"

    inches = (6.5, 3.4)

    def plot(self) -> hv.Overlay:
        trials = self.study.trials
        times = [trial.median_seconds for trial in trials]
        errors = [getattr(trial, self.measure) for trial in trials]
        x, y = time_axis(times, min(times), max(times)), error_axis(errors, margin=0.04, gap=0.15)
        about = [
            f"{trial.settings}: {wording.duration(time)}, {error:.2g}"
            for trial, time, error in zip(trials, times, errors, strict=True)
        ]
        kinds = list(map(_kind, trials))
        series = [Series(kind, _only(kind, kinds, y.positions), about) for kind in sorted({*kinds})]
        titles = "Time (logarithmic)", MEASURES[self.measure]
        dots = Curves(x, y, titles, series, joined=False).plot()
        front = [trials.index(trial) for trial in self.study.front(self.measure)]
        ends = [*(x.positions[at] for at in front), x.high]
        stairs = [(end, y.positions[at]) for n, at in enumerate(front) for end in ends[n : n + 2]]
        return dots.clone([rule(hv.Path([stairs]), "#1f2733", 1), *dots])

    @property
    def title(self) -> str:
        return f"TRSM: {MEASURES[self.measure].lower()} against time"

    @property
    def caption(self) -> str:
        return (
            "A point is one choice of block, tile and work-group, and the line is the Pareto "
            f"front. {MEANINGS[self.measure]} {CLOCK}"
        )

    def table(self) -> pd.DataFrame:
        front = self.study.front(self.measure)
        return pd.DataFrame(
            {"solver": trial.solver, "precision": trial.precision, **trial.params}
            | {"seconds": trial.median_seconds, self.measure: getattr(trial, self.measure)}
            | {"on_front": trial in front}
            for trial in self.study.trials
        )


def _kind(trial: Trial) -> str:
    return TYPES[trial.precision] + f", {trial.solver}" * (trial.solver != BLOCKS)


def _only(kind: str, kinds: Sequence[str], heights: Sequence[float]) -> list[float]:
    return [y if each == kind else math.nan for each, y in zip(kinds, heights, strict=True)]


def trsm_charts(study: TrsmStudy) -> dict[str, InversionCost | LineBlame | SolverFront]:
    """The errors are drawn for float. The tables have the other precisions."""
    charts: dict[str, InversionCost | LineBlame | SolverFront] = {}
    systems = dict.fromkeys(row.system for row in study.solved if row.precision == 32)
    for measure in MEASURES:
        for system in systems:
            name = "-".join([measure, *re.findall(r"\w+", system)])
            charts[name] = InversionCost(study, measure, system)
        if any(row.measure == measure for row in study.shares):
            charts[f"{measure}-blame"] = LineBlame(study, measure)
        if study.trials:
            charts[f"{measure}-front"] = SolverFront(study, measure)
    return charts
