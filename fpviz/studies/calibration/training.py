"""Fits a model: for each candidate, the lowest plane that lies above all its measured errors."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import scipy.optimize

from fpviz.fft.candidates import CANDIDATES, Array, Candidate
from fpviz.fft.error_measures import MEASURES, WEAK
from fpviz.fft.lengths import AWKWARD, POWER_OF_TWO, SMOOTH, kind_of, summed_factor
from fpviz.fft.prediction import Bound, Bounds, Model, Timing, length_terms
from fpviz.fft.store import library_versions
from fpviz.runtime.job import model_of
from fpviz.studies.calibration.bench import Bench
from fpviz.studies.calibration.signals import TRAINED, draw, noise

# VkFFT takes seconds to build each shape, so it runs only at the lengths that are timed.
TIMED = (64, 1024, 2**14, 2**16, 2**18, 2**20, 60, 2187, 50400, 10**6, 67, 1952, 10007, 131071)
OTHERS = (256, 2048, 81, 343, 1000, 15625, 16807, 59049, 143, 521, 1013, 2809, 4099, 17017, 32771)
LONGEST = max(TIMED)

# How far the plane is lifted, for the lengths and the signals that it has not seen.
_MARGINS = {POWER_OF_TWO: 1.25, SMOOTH: 1.3, AWKWARD: 1.5}
_WEAK_MARGIN = 1.2  # A tenth of the bins scatters more than all of them.
_LEAST_IN_CELL, _BATCHES, _DRAWS = 3, 2, 512


class Training:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        # By kind, candidate and measure. The columns: a bound's five terms, the error, the depth.
        self._points: dict[tuple[str, str, str], list[Array]] = defaultdict(list)
        self._cells: Counter[int] = Counter()
        self._timings: list[Timing] = []
        self._waits: dict[str, float] = {}

    def add(self, length: int) -> None:
        bench, timed = self._bench, length in TIMED
        rows = max(bench.elements // length, 1) if timed else max(bench.elements // 4 // length, 1)
        among = (each for each in bench.candidates if timed or each.library != "vkfft")
        able = bench.able((rows, length), among)
        for signal in self._signals(rows, length):
            self._measure(signal, able)
        if timed:
            self._time(rows, length, able)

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

    def _measure(self, rows: Array, able: list[Candidate]) -> None:
        batch = self._bench.batch(rows)
        (errors, depth), features = self._bench.errors(batch, able), batch.features
        self._cells.update(features.cells.tolist())
        fixed = np.tile(length_terms(batch.length), (len(rows), 1))
        terms = np.column_stack([fixed, features.evenness, features.offset])
        for candidate in able:
            precision = candidate.precision
            safe = ~(features.too_large(precision) | features.too_faint(precision))
            for measure, error in errors[candidate.name].items():
                deep = depth if measure == WEAK else np.ones_like(depth)
                # What the bias explains would lift the plane for every other length.
                biased = error <= candidate.bias * summed_factor(batch.length) * deep
                points = np.column_stack([terms, error, deep])[safe & ~biased]
                self._points[kind_of(batch.length), candidate.name, measure].append(points)

    def _time(self, rows: int, length: int, able: list[Candidate]) -> None:
        bench = self._bench
        signals = noise(bench.random, (rows, length))
        for single in (False, True):
            data = signals.astype(np.complex64) if single else signals
            many = bench.seconds(bench.calls(data, able))
            self._timings.append(Timing(length, rows, single, many))
            if rows == 1:
                continue
            # To spare a build, VkFFT's time for one row is inferred from its time for the first.
            alone = [
                each for each in able if each.library != "vkfft" or each.name not in self._waits
            ]
            one = bench.seconds(bench.calls(data[:1], bench.able((1, length), alone)))
            self._waits = one | self._waits
            inferred = {name: self._waits.get(name, 0) + many[name] / rows for name in many}
            self._timings.append(Timing(length, 1, single, inferred | one))

    def bounds(self, blind: bool = False) -> Bounds:
        """`blind` ones know only the length. A candidate that failed at a length has none."""
        fitted: Bounds = defaultdict(lambda: defaultdict(dict))
        for (kind, name, measure), parts in self._points.items():
            timed = [each.seconds for each in self._timings if kind_of(each.length) == kind]
            if not (timed and all(name in each for each in timed)):
                continue
            points = np.concatenate(parts)
            terms = points[:, : 3 if blind or not CANDIDATES[name].narrow else 5]
            margin = _MARGINS[kind] * (_WEAK_MARGIN if measure == WEAK else 1)
            errors = margin * points[:, 5] / (1 if blind else points[:, 6])
            if len(points) and np.isfinite(errors).all():
                shares = np.concatenate(
                    [np.full(len(part), 1 / (len(part) or 1)) for part in parts]
                )
                fitted[kind][name][measure] = _lowest_plane(
                    terms, errors, shares, CANDIDATES[name].bias
                )
        return {
            kind: {name: each for name, each in bounds.items() if each.keys() == MEASURES.keys()}
            for kind, bounds in fitted.items()
        }

    def model(self) -> Model:
        cells = frozenset(cell for cell, count in self._cells.items() if count >= _LEAST_IN_CELL)
        used = {each.library.replace("vkfft", "pyvkfft") for each in self._bench.candidates}
        versions = {name: version for name, version in library_versions().items() if name in used}
        return Model(
            model_of(self._bench.device), versions, self.bounds(), cells, tuple(self._timings)
        )


def _lowest_plane(terms: Array, errors: Array, shares: Array, bias: float) -> Bound:
    """A linear program. The weights of the length keep their sign, lest it sag between lengths."""
    limits = [(None, None), (0, 2), (0, 10), (-1, 1), (-1, 1)][: terms.shape[1]]
    logarithms = np.log10(errors)
    found = scipy.optimize.linprog(shares @ terms, -terms, -logarithms, bounds=limits)
    weights = found.x.tolist()
    return Bound(tuple(weights[:3]), bias, *weights[3:])
