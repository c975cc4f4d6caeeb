"""Picks the fastest candidate that keeps a budget, and runs it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from fpviz.errors import Error
from fpviz.fft.candidates import CANDIDATES, HOST_DOUBLE, HOST_EXTENDED, Array, Candidate
from fpviz.fft.error_measures import DEEPEST, WEAK, Reference, weak_error
from fpviz.fft.lengths import kind_of, summed_factor
from fpviz.fft.prediction import Bound, Model
from fpviz.fft.signal_batch import Batch


@dataclass(frozen=True)
class Request:
    max_error: float | None
    measure: str
    candidates: tuple[str, ...]


@dataclass(frozen=True)
class Choice:
    """A transform, with what made it and why. Printing it gives all but the values."""

    values: Array = field(repr=False)
    candidate: str
    reason: str
    predicted_error: float  # A bound, from the model or else from the precision.
    passed_over: Mapping[str, str]  # The candidates that are faster, each with the objection.
    looked: bool  # Features of the input were taken.
    discarded: tuple[str, ...]  # Candidates that ran, and whose results failed the check.

    def __str__(self) -> str:
        first = f"{self.candidate}, with an error of at most {self.predicted_error:.2g}."
        others = (f"  Not {name}: {why}." for name, why in self.passed_over.items())
        return "\n".join([f"{first} {self.reason}", *others])


def choose(batch: Batch, model: Model | str, request: Request) -> Choice:
    """In place of a model, a sentence says why there is none."""
    selection = _Selection(batch, request)
    if isinstance(model, str):
        return selection.on_host(model)
    seconds = model.seconds(batch.length, len(batch.rows), batch.single)
    if not seconds:
        return selection.on_host(f"The calibration has no length like {batch.length:,}.")
    return selection.fastest(model, seconds)


def objection_to_range(batch: Batch, model: Model, candidate: Candidate) -> str | None:
    """Why the model does not speak for a narrow candidate on this input."""
    features, precision = batch.features, candidate.precision
    if np.isnan(features.size).any():
        return "the input is not finite, or far out of range"
    if features.too_large(precision).any():
        return f"the input could overflow {precision.name}"
    if features.too_faint(precision).any():
        return f"the input could underflow {precision.name}"
    if not model.cells.issuperset(features.cells.tolist()):
        return "the input is unlike the training data"
    return None


class _Selection:
    def __init__(self, batch: Batch, request: Request) -> None:
        self._batch, self._request, self._weak = batch, request, request.measure == WEAK
        self._budget = request.max_error or math.inf
        self._passed_over: dict[str, str] = {}
        self._discarded: list[str] = []
        self._looked = False

    def fastest(self, model: Model, seconds: Mapping[str, float]) -> Choice:
        request, bounds = self._request, model.bounds[kind_of(self._batch.length)]
        order = [CANDIDATES[name] for name in seconds if name in request.candidates]
        double = next((seconds[each.name] for each in order if not each.narrow), math.inf)
        for candidate in order:
            bound = bounds[candidate.name][request.measure]
            try:
                if not candidate.narrow:
                    outcome = self._wide(candidate, bound.least(self._batch.length))
                elif request.max_error is None:
                    outcome = "there is no budget"
                elif seconds[candidate.name] + seconds[request.measure] > double:
                    outcome = "it would save less time than a look at the input takes"
                else:
                    outcome = self._narrow(candidate, bound, model)
            except Error as error:
                outcome = f"it failed ({str(error).removesuffix('.')})"
            if not isinstance(outcome, str):
                safe = "It is the safe choice: the fastest in double."
                fast = "It is the fastest that keeps the budget."
                return self._choice(candidate, outcome, fast if candidate.narrow else safe)
            self._passed_over[candidate.name] = outcome
        return self.on_host("No calibrated candidate will do.")

    def on_host(self, why: str) -> Choice:
        """With bounds that need no calibration: about a rounding for each halving."""
        length, wide = self._batch.length, self._batch.rows.dtype.char in "gG"
        for candidate in [HOST_EXTENDED] if wide else [HOST_DOUBLE, HOST_EXTENDED]:
            noise = (2 + math.log2(length)) * candidate.rounding
            outcome = self._wide(candidate, noise + candidate.bias * summed_factor(length))
            if not isinstance(outcome, str):
                return self._choice(candidate, outcome, f"It is the safe choice. {why}")
            self._passed_over[candidate.name] = outcome
        raise Error(f"No FFT can keep a budget of {self._budget:g}. In long double, {outcome}.")

    def _over(self, error: float, what: str = "its error may be") -> float | str:
        return error if error <= self._budget else f"{what} {error:.2g}"

    def _narrow(self, candidate: Candidate, bound: Bound, model: Model) -> float | str:
        """Its error once it has run, or an objection."""
        batch = self._batch
        if (least := bound.least(batch.length)) > self._budget:
            return self._over(least, "on any input, its error may be")
        self._looked = True
        if objection := objection_to_range(batch, model, candidate):
            return objection
        noise = bound.worst(batch.features)
        expected = self._over(noise * batch.expected_depth if self._weak else noise)
        if isinstance(expected, str):
            return expected
        batch.spectra(candidate)  # A failure here leaves the choice to the next.
        if not self._weak:
            return noise
        return self._checked(candidate, batch.checked_error(candidate, noise))

    def _wide(self, candidate: Candidate, noise: float) -> float | str:
        if noise > self._budget:
            return self._over(noise)
        spectra = self._batch.spectra(candidate)
        if not self._weak or noise * DEEPEST <= self._budget:
            return noise * DEEPEST if self._weak else noise
        finite = spectra[np.isfinite(spectra).all(axis=1)]
        depth = float(Reference(finite).depth.max(initial=1))
        return self._checked(candidate, weak_error(noise, depth))

    def _checked(self, candidate: Candidate, error: float) -> float | str:
        if error > self._budget:
            self._discarded.append(candidate.name)
        return self._over(error, "its result shows that the weak bins may be off by")

    def _choice(self, candidate: Candidate, error: float, reason: str) -> Choice:
        story = self._passed_over, self._looked, tuple(self._discarded)
        return Choice(self._batch.spectra(candidate), candidate.name, reason, error, *story)
