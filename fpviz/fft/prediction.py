"""What a calibration learnt: a bound on each candidate's error, and its times."""

import bisect
import math
import operator
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

from pydantic import Field, FiniteFloat, PositiveInt

from fpviz.fft.candidates import CANDIDATES, HOST_DOUBLE, Array
from fpviz.fft.error_measures import MEASURES
from fpviz.fft.features import Features
from fpviz.fft.lengths import KINDS, LANES, has_large_factor, kind_of, summed_factor

Seconds = Annotated[FiniteFloat, Field(gt=0)]
RANGE = "range"  # Among the times, that of a look at the rows' norms alone.
_Table = dict[int, dict[int, float]]  # Seconds, by length and rows.


@lru_cache(maxsize=1024)
def length_terms(length: int) -> tuple[float, ...]:
    """Error grows with the number of stages, and scatters more in a short transform."""
    return 1.0, math.log10(math.log2(length)), length**-0.5


@dataclass(frozen=True)
class Bound:
    """The logarithm of the error is linear in the terms. That of weak bins is for a depth of 1."""

    length: tuple[FiniteFloat, FiniteFloat, FiniteFloat]
    bias: FiniteFloat  # See `Candidate.bias`. It is too rare in training to be learnt.
    evenness: FiniteFloat
    offset: FiniteFloat

    def _at(self, length: int, more: float) -> float:
        fixed = sum(map(operator.mul, self.length, length_terms(length)))
        return float(max(10 ** min(fixed + more, 300), self.bias * summed_factor(length)))

    def least(self, length: int) -> float:
        """Of any input. It is the bound itself for a candidate that ignores the input."""
        return self._at(length, min(0, self.evenness, self.evenness + self.offset))

    def most(self, length: int) -> float:
        return self._at(length, max(0, self.evenness, self.evenness + self.offset))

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
    real: bool = False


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
            whole = timed and all(HOST_DOUBLE.name in each for each in timed)
            if not (kind in KINDS and whole and HOST_DOUBLE.name in candidates):
                raise ValueError(f"its entry for {kind!r} is incomplete")
            for name, bounds in candidates.items():
                whole = any(each.keys() >= {name, *MEASURES} for each in timed)
                if not (name in CANDIDATES and bounds.keys() == MEASURES.keys() and whole):
                    raise ValueError(f"its entry for {name!r} is incomplete")

    @lru_cache(maxsize=1024)  # noqa: B019 - Models are few and small.
    def seconds(self, length: int, rows: int, single: bool, real: bool = False) -> dict[str, float]:
        """For each candidate and look, the fastest first. Empty outside the trained lengths.

        What was not timed on real rows counts as it does on complex ones.
        """
        kind = kind_of(length)
        times = self._seconds(length, rows, self._tables(kind, single, False))
        if real:
            times |= self._seconds(length, rows, self._tables(kind, single, True))
        return dict(sorted(times.items(), key=operator.itemgetter(1)))

    def _seconds(self, length: int, rows: int, tables: dict[str, _Table]) -> dict[str, float]:
        """Each is relative to SciPy's double, since not all were timed at the same lengths."""
        base = tables.get(HOST_DOUBLE.name, {})
        if not (around := _neighbours(base, length)):
            return {}
        unit, times = _between(base, around, rows), {}
        for name, table in tables.items():
            takes = name not in CANDIDATES or CANDIDATES[name].takes(length)
            if takes and (around := _neighbours(table, length)):
                times[name] = unit * _between(table, around, rows) / _between(base, around, rows)
        return times

    @lru_cache(maxsize=64)  # noqa: B019
    def _tables(self, kind: str, single: bool, real: bool) -> dict[str, _Table]:
        tables: dict[str, _Table] = defaultdict(lambda: defaultdict(dict))
        names = {*self.bounds[kind], *MEASURES, RANGE} if kind in self.bounds else set()
        for each in sorted(self.timings, key=lambda each: (each.length, each.rows)):
            if (each.single, each.real, kind_of(each.length)) == (single, real, kind):
                for name, seconds in each.seconds.items():
                    if name in names:
                        tables[name][each.length][each.rows] = seconds
        return tables


def _neighbours(table: _Table, length: int) -> list[tuple[int, float]]:
    """The timed lengths on either side, if there are any, each with its weight."""
    if length in table:
        return [(length, 1)]
    alike = [each for each in table if has_large_factor(each) == has_large_factor(length)]
    for lengths in (alike, list(table)):
        if 0 < (at := bisect.bisect(lengths, length)) < len(lengths):
            below, above = lengths[at - 1 : at + 1]
            share = (length - below) / (above - below)
            return [(below, 1 - share), (above, share)]
    return []


def _between(table: _Table, around: list[tuple[int, float]], rows: int) -> float:
    return sum(weight * _for_rows(table[length], rows) for length, weight in around)


def _for_rows(seconds: dict[int, float], rows: int) -> float:
    """Rows that fill no vector cost more, and are timed apart where that matters."""
    if rows in seconds:
        return seconds[rows]
    if LANES in seconds and (over := rows % LANES) in seconds:
        return _for_rows(seconds, rows - over) + seconds[over]
    counts = list(seconds)
    if not 0 < (at := bisect.bisect(counts, rows)) < len(counts):
        nearest = counts[-1 if at else 0]
        return seconds[nearest] * rows / nearest
    fewer, more = counts[at - 1 : at + 1]
    return seconds[fewer] + (seconds[more] - seconds[fewer]) * (rows - fewer) / (more - fewer)
