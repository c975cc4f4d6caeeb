"""Fits a model: for each candidate, the lowest plane that lies above all its measured errors."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import scipy.optimize

from fpviz.fft.candidates import CANDIDATES, GROUPS, HOST_DOUBLE, INPUTS, Array, Candidate
from fpviz.fft.error_measures import MEASURES, WEAK
from fpviz.fft.lengths import AWKWARD, LANES, POWER_OF_TWO, SMOOTH, kind_of, summed_factor
from fpviz.fft.prediction import Bound, Bounds, Model, Timing, length_terms
from fpviz.fft.race import as_chosen
from fpviz.fft.store import library_versions
from fpviz.runtime.job import model_of
from fpviz.studies.calibration.bench import Bench, looks, typed
from fpviz.studies.calibration.signals import TRAINED, blends, draw, noise, peaks

# VkFFT takes seconds to build each shape, so it runs only at the lengths where the device is timed.
# The host is timed at all of them.
TIMED = (64, 1024, 2**14, 2**16, 2**18, 2**20, 60, 2187, 50400, 10**6, 67, 1952, 10007, 131071)
OTHERS = (
    *(256, 512, 2048),
    *(81, 343, 540, 1000, 4800, 12000, 15625, 16807, 28000, 59049, 216000),
    *(143, 520, 2809, 9200, 17017, 46400, 130000),
    *(521, 536, 1013, 2056, 4099, 12360, 32771, 66064, 130912),  # With a large prime factor.
)
LONGEST = max(TIMED)

# How far the plane is lifted, for the lengths and the signals that it has not seen.
_HOST_MARGINS = {POWER_OF_TWO: 1.2, SMOOTH: 1.2, AWKWARD: 1.5}
_DEVICE_MARGIN = 1.5  # A device sees far fewer peaks.
_WEAK_MARGIN = 1.8  # A tenth of the bins scatters more than all of them.
# On the weights of a bound's terms. Those of the length keep their sign, lest it sag between
# lengths. Long rows are too few to show their rare errors, so the L2 bound must grow with length.
_Limits = list[tuple[float | None, float | None]]
_L2_LIMITS: _Limits = [(None, None), (0.15, 2), (0, 0), (-1, 1), (-1, 1)]
_WEAK_LIMITS: _Limits = [(None, None), (0, 2), (0, 10), (-1, 1), (-1, 1)]
_LEAST_IN_CELL, _LEAST_PEAKS, _BATCHES, _DRAWS = 3, 2, 2, 512
_Setting = tuple[int, int, bool, bool]  # The length, the rows, and whether single and real.


class Training:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        # By kind, candidate and measure. The columns: a bound's five terms, the error, the depth.
        self._points: dict[tuple[str, str, str], list[Array]] = defaultdict(list)
        self._cells: Counter[int] = Counter()
        self._seconds: dict[_Setting, dict[str, float]] = defaultdict(dict)
        self._failed: set[tuple[str, str]] = set()  # Kinds of length, and candidates.
        self._waits: dict[str, float] = {}

    def add(self, length: int) -> None:
        bench, timed = self._bench, length in TIMED
        rows = max(bench.elements // length, 1) if timed else max(bench.elements // 4 // length, 1)
        among = [each for each in bench.candidates if timed or each.library != "vkfft"]
        able = bench.able((rows, length), among)
        failed = (each for each in among if each.takes(length) and each not in able)
        self._failed |= {(kind_of(length), each.name) for each in failed}
        for signal in self._signals(rows, length):
            self._measure(signal, able)
        on_host = [each for each in able if not each.on_device]
        for real in (False, True):  # The host has nothing to build, so it can take more rows.
            shape = max(bench.elements // length, _LEAST_PEAKS), length
            self._measure(draw(peaks, bench.random, shape, real), on_host)
        self._time_host(length, on_host)
        if timed:
            self._time_device(rows, length, [each for each in able if each.on_device])

    def _signals(self, rows: int, length: int) -> Iterator[Array]:
        """Batches with every family in them, real and complex in turn."""
        random, families = self._bench.random, TRAINED
        draws = min(rows, _DRAWS)
        sizes = [len(part) for part in np.array_split(np.arange(rows), draws)]
        # `tiny` and `huge` come last, and teach nothing that `noise` does not.
        for at in range(max(_BATCHES, math.ceil((len(families) - 2) / draws))):
            turns = itertools.islice(itertools.cycle(families), at * draws, None)
            pairs = zip(turns, sizes, strict=False)
            parts = [draw(family, random, (size, length), at % 2 == 1) for family, size in pairs]
            yield np.concatenate(parts)
        yield draw(peaks, random, (rows, length), real=False)
        yield draw(blends, random, (rows, length), real=False)  # They leave no cell untrained.

    def _measure(self, rows: Array, able: list[Candidate]) -> None:
        batch = self._bench.batch(rows)
        (errors, depth), features = self._bench.errors(batch, able), batch.features
        self._cells.update(features.cells.tolist())
        fixed = np.tile(length_terms(batch.length), (len(rows), 1))
        terms = np.column_stack([fixed, features.evenness, features.offset])
        for candidate in able:
            precision = candidate.precision
            safe = ~(features.too_large(precision) | features.fainter_than(precision.faintest))
            for measure, error in errors[candidate.name].items():
                deep = depth if measure == WEAK else np.ones_like(depth)
                # What the bias explains would lift the plane for every other length.
                biased = error <= candidate.bias * summed_factor(batch.length) * deep
                points = np.column_stack([terms, error, deep])[safe & ~biased]
                self._points[kind_of(batch.length), candidate.name, measure].append(points)

    def _time_host(self, length: int, able: list[Candidate]) -> None:
        bench = self._bench
        calls: dict[tuple[_Setting, str], Callable[[], object]] = {}
        many = max(bench.elements // length // LANES, 1) * LANES
        signals = noise(bench.random, (many, length))
        for kind in INPUTS:
            data = typed(signals, *kind)
            for rows in sorted({*range(1, LANES + 1), many}):
                named = {each.name: as_chosen(data[:rows], each) for each in able}
                if rows in (1, many):
                    named |= looks(data[:rows])
                calls |= {((length, rows, *kind), name): call for name, call in named.items()}
        for (key, name), seconds in bench.seconds(calls, brief=True).items():
            self._seconds[key][name] = seconds

    def _time_device(self, rows: int, length: int, able: list[Candidate]) -> None:
        bench = self._bench
        signals = noise(bench.random, (rows, length))
        for single in (False, True) if able else ():
            data = typed(signals, single, real=False)
            many = bench.seconds(bench.calls(data, [HOST_DOUBLE, *able]))
            found = {rows: many}
            if rows > 1:
                # To spare a build, VkFFT's time for one row is inferred from the first such.
                alone = (e for e in able if e.library != "vkfft" or e.name not in self._waits)
                one = bench.seconds(bench.calls(data[:1], bench.able((1, length), alone)))
                self._waits = one | self._waits
                found[1] = {name: self._waits.get(name, 0) + many[name] / rows for name in many}
                found[1] |= one
            for count, seconds in found.items():
                key = length, count, single, False
                self._seconds[key] = seconds | self._seconds[key]

    def bounds(self, blind: bool = False) -> Bounds:
        """`blind` ones know only the length. A candidate that failed at a length has none."""
        fitted: Bounds = defaultdict(lambda: defaultdict(dict))
        for kind, name, measure in self._points:
            timed = (each for (n, *_), each in self._seconds.items() if kind_of(n) == kind)
            able = (kind, name) not in self._failed and any(name in each for each in timed)
            if able and (bound := self._bound(kind, CANDIDATES[name], measure, blind)):
                fitted[kind][name][measure] = bound
        return {
            kind: {name: each for name, each in bounds.items() if each.keys() == MEASURES.keys()}
            for kind, bounds in fitted.items()
        }

    def _bound(self, kind: str, candidate: Candidate, measure: str, blind: bool) -> Bound | None:
        alike = [candidate.name]
        if not candidate.on_device:  # SciPy does the sums for both, so each learns from the other.
            alike = [n for n in GROUPS["host"] if CANDIDATES[n].precision is candidate.precision]
        parts = [part for name in alike for part in self._points.get((kind, name, measure), ())]
        points = np.concatenate(parts)
        # On the host, the sampled features would cost more than their tighter bound gains.
        terms = points[:, : 5 if candidate.narrow and candidate.on_device and not blind else 3]
        margin = _DEVICE_MARGIN if candidate.on_device else _HOST_MARGINS[kind]
        margin, limits = (_WEAK_MARGIN, _WEAK_LIMITS) if measure == WEAK else (margin, _L2_LIMITS)
        errors = margin * points[:, 5] / (1 if blind else points[:, 6])
        if not (len(points) and np.isfinite(errors).all()):
            return None
        shares = np.concatenate([np.full(len(part), 1 / (len(part) or 1)) for part in parts])
        weights = _lowest_plane(terms, errors, shares, limits)
        return Bound((weights[0], weights[1], weights[2]), candidate.bias, *(weights[3:] or (0, 0)))

    def model(self) -> Model:
        cells = frozenset(cell for cell, count in self._cells.items() if count >= _LEAST_IN_CELL)
        used = {each.library.replace("vkfft", "pyvkfft") for each in self._bench.candidates}
        versions = {name: version for name, version in library_versions().items() if name in used}
        timings = tuple(
            Timing(length, rows, single, seconds, real)
            for (length, rows, single, real), seconds in self._seconds.items()
        )
        return Model(model_of(self._bench.device), versions, self.bounds(), cells, timings)


def _lowest_plane(terms: Array, errors: Array, shares: Array, limits: _Limits) -> list[float]:
    """The weights, by a linear program."""
    logarithms, bounds = np.log10(errors), limits[: terms.shape[1]]
    found = scipy.optimize.linprog(shares @ terms, -terms, -logarithms, bounds=bounds)
    return list(found.x.tolist())
