"""Measures the candidates' errors and times on a device, for training and for testing alike."""

import statistics
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from fpviz.errors import Cancelled, Error
from fpviz.fft.candidates import HOST_EXTENDED, INPUTS, Array, Candidate
from fpviz.fft.error_measures import L2, WEAK, Reference
from fpviz.fft.features import Features, depth_at_a_glance, expected_depth
from fpviz.fft.prediction import RANGE
from fpviz.fft.signal_batch import NORMS, Batch
from fpviz.monitor import Monitor
from fpviz.runtime.job import Device, model_of
from fpviz.runtime.timing import Method, seconds_of, take_turns
from fpviz.runtime.turns import turn
from fpviz.studies.calibration.signals import Shape

_Key = TypeVar("_Key")
_LONG_SECONDS = 0.01
_ROUNDS, _REPEATS = Method(4), Method(100_000, fewest=5, seconds=0.002)
_BRIEF_REPEATS = Method(9, fewest=1, seconds=0.002)


@dataclass
class Bench:
    device: Device
    candidates: list[Candidate]
    elements: int  # In a batch that is timed.
    random: np.random.Generator
    monitor: Monitor
    failures: dict[str, str] = field(default_factory=dict)  # The first of each candidate.
    crowded: bool = False  # Other work of fpviz's had the device during a timing.

    def batch(self, rows: Array) -> Batch:
        """In a direction and a norm that are drawn at random."""
        inverse, norm = self.random.random() < 0.5, str(self.random.choice(list(NORMS)))
        return Batch(rows, inverse, norm, model_of(self.device))

    def able(self, shape: Shape, among: Iterable[Candidate]) -> list[Candidate]:
        """Builds each, and leaves out those that fail."""
        batch, able = self.batch(np.zeros(shape, complex)), []
        for candidate in among:
            self.monitor.raise_if_cancelled()
            try:
                if candidate.takes(shape[1]):
                    batch.transform(candidate)
                    able.append(candidate)
            except Cancelled:
                raise
            except Error as error:
                self.failures.setdefault(candidate.name, f"at length {shape[1]:,}: {error}")
        return able

    def errors(
        self, batch: Batch, candidates: Iterable[Candidate]
    ) -> tuple[dict[str, dict[str, Array]], Array]:
        """Each row's error by candidate and measure, and the depth of its weak bins."""
        self.monitor.raise_if_cancelled()
        with np.errstate(all="ignore"):
            reference = Reference(batch.transform(HOST_EXTENDED))
            found = {each.name: reference.errors(batch.spectra(each)) for each in candidates}
        return found, reference.depth

    def seconds(
        self, calls: Mapping[_Key, Callable[[], object]], brief: bool = False
    ) -> dict[_Key, float]:
        """Of the best round, since other work and the allocator's page faults only ever add."""
        repeats = _BRIEF_REPEATS if brief else _REPEATS
        with turn(self.device, self.monitor, alone=True) as alone:
            self.crowded |= not alone
            times = take_turns(
                list(calls), lambda key, _: _warm(calls[key], repeats), _ROUNDS, self.monitor
            )
        return {key: min(each) for key, each in times.items()}

    def calls(
        self, rows: Array, candidates: Iterable[Candidate], dtype: np.dtype | None = None
    ) -> dict[str, Callable[[], object]]:
        """Each candidate with no choosing and no checks, ending in `dtype` or else NumPy's type."""
        batch = Batch(rows, device=model_of(self.device))
        dtype = dtype or np.promote_types(rows.dtype, np.complex64)
        return {each.name: partial(batch.transform, each, dtype) for each in candidates}


def looks(rows: Array) -> dict[str, Callable[[], object]]:
    """Each kind of look at the input, with the check that goes with it."""

    def for_weak_bins() -> object:
        features = Features(rows)
        return expected_depth(rows, features), depth_at_a_glance(spectra, features.size)

    spectra = rows.astype(np.promote_types(rows.dtype, np.complex64), copy=False)
    return {RANGE: partial(Features, rows), L2: lambda: Features(rows).cells, WEAK: for_weak_bins}


def typed(signals: Array, single: bool, real: bool) -> Array:
    return (signals.real if real else signals).astype(INPUTS[single, real])


def _warm(call: Callable[[], object], repeats: Method) -> float:
    """The first call finds the caches as another left them, which matters only if it is brief."""
    if (first := seconds_of(call)) > _LONG_SECONDS:
        return first
    return statistics.median(take_turns([call], lambda *_: seconds_of(call), repeats)[call])
