"""What a calibration learnt: a bound on each candidate's error, and its times."""

import math
import operator
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field, FiniteFloat, PositiveInt

from fpviz.fft.candidates import CANDIDATES, HOST_DOUBLE, Array
from fpviz.fft.error_measures import MEASURES
from fpviz.fft.features import Features
from fpviz.fft.lengths import KINDS, kind_of, summed_factor

Seconds = Annotated[FiniteFloat, Field(gt=0)]


@lru_cache(maxsize=1024)
def length_terms(length: int) -> tuple[float, ...]:
    """Error grows with the number of stages, and scatters more in a short transform."""
    return 1.0, math.log10(math.log2(length)), length**-0.5


@dataclass(frozen=True)
class Bound:
    """The logarithm of the error is linear in the terms. That of weak bins is for a depth of 1."""

    length: tuple[FiniteFloat, FiniteFloat, FiniteFloat]
    bias: FiniteFloat  # See `Candidate.bias`. It is too rare in training to be learnt.
    evenness: FiniteFloat = 0
    offset: FiniteFloat = 0

    def _at(self, length: int, more: float) -> float:
        fixed = sum(map(operator.mul, self.length, length_terms(length)))
        return float(max(10 ** min(fixed + more, 300), self.bias * summed_factor(length)))

    def least(self, length: int) -> float:
        """Of any input. It is the bound itself for a candidate that ignores the input."""
        return self._at(length, min(0, self.evenness, self.evenness + self.offset))

    def worst(self, features: Features) -> float:
        """Of the rows."""
        each: Array = self.evenness * features.evenness + self.offset * features.offset
        return self._at(features.length, float(each.max()))


Bounds = dict[str, dict[str, dict[str, Bound]]]  # By kind of length, candidate and measure.


@dataclass(frozen=True)
class Timing:
    """From an array in the host's memory to another. A measure's time is that of the look."""

    length: PositiveInt
    rows: PositiveInt
    single: bool
    seconds: dict[str, Seconds]


@dataclass(frozen=True, eq=False)
class Model:
    device: str  # As `job.model_of` gives it.
    versions: dict[str, str]
    bounds: Bounds
    cells: frozenset[int]  # Those of `Features.cells` in which it was trained.
    timings: tuple[Timing, ...]

    def __post_init__(self) -> None:
        for kind, candidates in self.bounds.items():
            timed = [each.seconds for each in self.timings if kind_of(each.length) == kind]
            if not (kind in KINDS and timed and HOST_DOUBLE.name in candidates):
                raise ValueError(f"its entry for {kind!r} is incomplete")
            for name, bounds in candidates.items():
                whole = all(each.keys() >= {name, *MEASURES} for each in timed)
                if not (name in CANDIDATES and bounds.keys() == MEASURES.keys() and whole):
                    raise ValueError(f"its entry for {name!r} is incomplete")

    @lru_cache(maxsize=1024)  # noqa: B019 - Models are few and small.
    def seconds(self, length: int, rows: int, single: bool) -> dict[str, float]:
        """For each candidate and measure, the fastest first. Empty outside the trained lengths."""
        kind = kind_of(length)
        alike = [t for t in self.timings if kind_of(t.length) == kind and t.single == single]
        alike.sort(key=lambda each: (each.length, each.rows))
        if (
            kind not in self.bounds
            or not alike
            or not alike[0].length <= length <= alike[-1].length
        ):
            return {}
        most = {each.length: each for each in alike}
        fewest = {each.length: each for each in reversed(alike)}

        def at(timings: dict[int, Timing], name: str | None) -> float:
            """Between lengths, on logarithmic scales. No name gives the rows."""
            lengths = sorted(timings)
            values = [timings[n].seconds[name] if name else timings[n].rows for n in lengths]
            return float(np.exp(np.interp(math.log(length), np.log(lengths), np.log(values))))

        def predicted(name: str) -> float:
            many, one, all_of_them = at(most, None), at(fewest, name), at(most, name)
            if rows >= many:
                return all_of_them * rows / many
            return one + (all_of_them - one) * (rows - 1) / (many - 1)

        times = {name: predicted(name) for name in (*self.bounds[kind], *MEASURES)}
        return dict(sorted(times.items(), key=lambda item: item[1]))
