"""A study of triangular solves: errors by condition number, blame by block, and the front."""

import math
from dataclasses import dataclass
from typing import ClassVar, Protocol

import holoviews as hv
import numpy as np
import pandas as pd

from fpviz.plots.axis import Axis, error_axis, labelled, time_axis
from fpviz.plots.curves import Curves, Series, rule
from fpviz.results import wording


class Solves(Protocol):
    """The tables that these charts draw, and the words for them."""

    MEASURES: ClassVar[dict[str, str]]
    MEANINGS: ClassVar[dict[str, str]]
    TYPES: ClassVar[dict[int, str]]
    CLOCK: ClassVar[str]
    BLAMED: ClassVar[str]

    def errors(self, system: str, precision: int) -> pd.DataFrame: ...

    def blame(self, measure: str) -> pd.DataFrame: ...

    def blame_by_block(self, measure: str) -> pd.DataFrame: ...

    def speeds(self, measure: str) -> pd.DataFrame: ...


@dataclass(frozen=True)
class InversionCost:
    study: Solves
    measure: str = "residual"
    system: str = "blur"
    precision: int = 32

    inches = (6.5, 3.2)

    def plot(self) -> hv.Overlay:
        rows = self.table()
        conditions, keys = (
            rows["condition"].unique().tolist(),
            zip(rows["label"], rows["condition"], strict=True),
        )
        errors = dict(zip(keys, rows[self.measure], strict=True))
        y = error_axis(list(errors.values()), margin=0.04, gap=0.15)
        heights = dict(zip(errors, y.positions, strict=True))
        series = [
            Series(
                label,
                [heights.get((label, each), math.nan) for each in conditions],
                [f"{label}: {errors.get((label, each), math.nan):.2g}" for each in conditions],
            )
            for label in rows["label"].unique()
        ]
        x = error_axis(conditions, margin=0.03)
        return Curves(x, y, ("Condition number", self.study.MEASURES[self.measure]), series).plot()

    @property
    def title(self) -> str:
        about = f"{self.system}, {self.study.TYPES[self.precision]}"
        return f"TRSM: {self.study.MEASURES[self.measure].lower()} by condition number ({about})"

    @property
    def caption(self) -> str:
        return (
            f"{self.study.MEANINGS[self.measure]} CLBlast inverts blocks of 16, and SciPy calls "
            "LAPACK."
        )

    def table(self) -> pd.DataFrame:
        return self.study.errors(self.system, self.precision)


@dataclass(frozen=True)
class LineBlame:
    study: Solves
    measure: str = "residual"

    inches = (6.5, 2.6)

    def plot(self) -> hv.Overlay:
        shares = self.study.blame_by_block(self.measure)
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
        return f"TRSM: the lines to blame for the {self.study.MEASURES[self.measure].lower()}"

    @property
    def caption(self) -> str:
        return self.study.BLAMED

    def table(self) -> pd.DataFrame:
        return self.study.blame(self.measure)


@dataclass(frozen=True)
class SolverFront:
    study: Solves
    measure: str = "residual"

    inches = (6.5, 3.4)

    def plot(self) -> hv.Overlay:
        trials = self.table()
        times, errors = trials["seconds"].tolist(), trials[self.measure].tolist()
        x, y = time_axis(times, min(times), max(times)), error_axis(errors, margin=0.04, gap=0.15)
        about = [
            f"{settings}: {wording.duration(time)}, {error:.2g}"
            for settings, time, error in zip(trials["settings"], times, errors, strict=True)
        ]
        series = [
            Series(label, np.where(trials["label"] == label, y.positions, np.nan).tolist(), about)
            for label in sorted(set(trials["label"]))
        ]
        titles = "Time (logarithmic)", self.study.MEASURES[self.measure]
        dots = Curves(x, y, titles, series, joined=False).plot()
        front = trials[trials["on_front"]].sort_values("seconds").index
        ends = [*(x.positions[at] for at in front), x.high]
        stairs = [(end, y.positions[at]) for n, at in enumerate(front) for end in ends[n : n + 2]]
        return dots.clone([rule(hv.Path([stairs]), "#1f2733", 1), *dots])

    @property
    def title(self) -> str:
        return f"TRSM: {self.study.MEASURES[self.measure].lower()} against time"

    @property
    def caption(self) -> str:
        return (
            "A point is one choice of block, tile and work-group, and the line is the Pareto "
            f"front. {self.study.MEANINGS[self.measure]} {self.study.CLOCK}"
        )

    def table(self) -> pd.DataFrame:
        return self.study.speeds(self.measure)
