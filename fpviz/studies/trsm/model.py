"""What the study of triangular solves found on one device. Plain data, like a `Result`."""

import math
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Annotated, Literal

import h5netcdf
from pydantic import Field

from fpviz.results import storage
from fpviz.results.netcdf import Reader
from fpviz.results.result import Caveat, Provenance

Precision = Literal[16, 32, 64]
Seconds = Annotated[tuple[float, ...], Field(min_length=1)]  # By the host's clock, in each round.

TYPES: dict[Precision, str] = {16: "half", 32: "float", 64: "double"}
MEASURES = {"forward": "Forward error", "residual": "Residual"}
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
class TrsmStudy:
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

    def save(self, path: str | Path) -> None:
        """Write a NetCDF file. An existing file is replaced only by a complete one."""

        def fill(file: h5netcdf.File) -> TrsmStudy:
            file.attrs[storage.KIND] = "TRSM study"
            return self

        storage.write(path, fill)

    @staticmethod
    def load(path: str | Path) -> "TrsmStudy":
        return storage.read(path, lambda file: storage.read_manifest(file, Reader(file), TrsmStudy))
