"""What the study of triangular solves found on one device."""

import math
import re
from dataclasses import asdict, dataclass
from statistics import median
from typing import Annotated, Any, ClassVar, Literal

import pandas as pd
from pydantic import Field

from fpviz.results.saved import Caveat, Provenance, Saved

Precision = Literal[16, 32, 64]
Seconds = Annotated[tuple[float, ...], Field(min_length=1)]  # By the host's clock, in each round.

TYPES: dict[int, str] = {16: "half", 32: "float", 64: "double"}
MEASURES = {"forward": "Forward error", "residual": "Residual"}
MEANINGS = {
    "forward": "The forward error is ‖x − exact‖ / ‖exact‖.",
    "residual": "The residual is ‖A x − b‖ / ‖b‖.",
}
CLOCK = (
    "Times are medians by the host's clock, from the call until the queue is empty. They count "
    "every kernel and the allocation of work arrays, and no building or transfers."
)
BLOCKS, SUBSTITUTION, SCIPY, CLBLAST = "blocks", "substitution", "SciPy", "CLBlast"
CLBLAST_BLOCK = 16  # It inverts blocks too, always of this size.
TUNED, TUNED_LIKE_CLBLAST, CLBLAST_TUNED = "Tuned", f"Block {CLBLAST_BLOCK}", "CLBlast, tuned"
MOST_DIFFERENCE = 0.01  # A solver that is further than this from SciPy has solved nothing.


@dataclass(frozen=True)
class Solved:
    """One solver on one system."""

    system: str
    precision: Precision
    condition: float  # In the 2-norm, of the matrix as it was rounded.
    solver: str
    block: int  # 0 where there is none to choose.
    forward: float
    residual: float

    @property
    def label(self) -> str:
        return f"block {self.block}" if self.block else self.solver


@dataclass(frozen=True)
class Share:
    """The part of an error that is born on one line."""

    measure: str
    block: int
    kernel: str
    file: str
    line: int
    share: float


@dataclass(frozen=True)
class Trial:
    solver: str
    precision: Precision
    params: dict[str, int]
    seconds: Seconds
    forward: float
    residual: float

    @property
    def median_seconds(self) -> float:
        return median(self.seconds)

    @property
    def label(self) -> str:
        type = TYPES[self.precision]
        return type if self.solver == BLOCKS else f"{type}, {self.solver}"

    @property
    def settings(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.params.items())


@dataclass(frozen=True)
class Race:
    """Solvers that took turns at one system."""

    precision: Precision
    size: int
    case: str
    seconds: dict[str, Seconds]
    differences: dict[str, float]  # From SciPy's solution in double.

    def time(self, solver: str) -> float:
        """NaN if it did not run, or was wrong."""
        right = self.differences.get(solver, math.inf) <= MOST_DIFFERENCE
        return median(self.seconds[solver]) if right and solver in self.seconds else math.nan

    @property
    def speedup(self) -> float:
        """Over the faster of the two CLBlasts."""
        rivals = [time for time in map(self.time, (CLBLAST, CLBLAST_TUNED)) if time > 0]
        return min(rivals, default=math.nan) / self.time(TUNED)


@dataclass(frozen=True, eq=False)
class TrsmStudy(Saved):
    KIND = "TRSM study"
    # The charts take their words from here.
    MEASURES: ClassVar[dict[str, str]] = MEASURES
    MEANINGS: ClassVar[dict[str, str]] = MEANINGS
    TYPES: ClassVar[dict[int, str]] = TYPES
    CLOCK: ClassVar[str] = CLOCK
    BLAMED: ClassVar[str] = (
        "Each line's share of the error in float, on the sample's own system, blur, and at its "
        "own condition number. A negative share is an error that happens to undo others."
    )

    provenance: Provenance
    solved: tuple[Solved, ...] = ()
    shares: tuple[Share, ...] = ()
    trials: tuple[Trial, ...] = ()
    races: tuple[Race, ...] = ()
    caveats: tuple[Caveat, ...] = ()

    def front(self, measure: str) -> list[Trial]:
        """The trials that no other beats in both time and this measure, the fastest first."""
        front, least = [], math.inf
        for trial in sorted(self.trials, key=lambda t: (t.median_seconds, getattr(t, measure))):
            if (error := getattr(trial, measure)) < least:
                front.append(trial)
                least = error
        return front

    @property
    def verdict(self) -> str:
        speedups = [race.speedup for race in self.races if race.speedup > 0]
        if not speedups:
            return "The solve was not timed beside CLBlast's."
        tuned = any(CLBLAST_TUNED in race.seconds for race in self.races)
        return (
            f"The tuned solve is {min(speedups):.1f} to {max(speedups):.1f} times as fast as "
            f"CLBlast's, {'tuned or as shipped' if tuned else 'as shipped'}, and the faster in "
            f"{sum(each > 1 for each in speedups)} of {len(self.races)} cases."
        )

    @property
    def reference(self) -> str:
        return "mpmath at 200 bits, on up to 4 columns; for blame, the same operations in double"

    def errors(self, system: str, precision: int) -> pd.DataFrame:
        rows = (row for row in self.solved if (row.system, row.precision) == (system, precision))
        return pd.DataFrame(asdict(row) | {"label": row.label} for row in rows)

    def blame(self, measure: str) -> pd.DataFrame:
        return pd.DataFrame(asdict(row) for row in self.shares if row.measure == measure)

    def blame_by_block(self, measure: str) -> pd.DataFrame:
        """Lines by blocks, without the lines that never reach 2%."""
        rows = self.blame(measure).set_index(["kernel", "file", "line", "block"])
        shares = rows["share"].unstack(fill_value=0.0)
        return shares[shares.abs().max(axis="columns") >= 0.02]

    def speeds(self, measure: str) -> pd.DataFrame:
        front = self.front(measure)
        return pd.DataFrame(
            {"solver": trial.solver, "precision": trial.precision, **trial.params}
            | {"seconds": trial.median_seconds, measure: getattr(trial, measure)}
            | {"on_front": trial in front, "label": trial.label, "settings": trial.settings}
            for trial in self.trials
        )

    def figures(self) -> dict[str, Any]:
        from fpviz.plots.trsm_charts import InversionCost, LineBlame, SolverFront

        charts: dict[str, Any] = {}
        systems = dict.fromkeys((row.system, row.precision) for row in self.solved)
        for measure in reversed(MEASURES):
            for system, precision in sorted(systems, key=lambda each: each[1] != 32):
                words = f"{measure} {system} {'' if precision == 32 else TYPES[precision]}"
                name = "-".join(re.findall(r"\w+", words))
                charts[name] = InversionCost(self, measure, system, precision)
            if not self.blame(measure).empty:
                charts[f"{measure}-blame"] = LineBlame(self, measure)
            if self.trials:
                charts[f"{measure}-front"] = SolverFront(self, measure)
        return charts
