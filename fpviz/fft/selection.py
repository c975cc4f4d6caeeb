"""Picks the fastest candidate that keeps a budget, and runs it.

All that depends only on the shape is worked out once, in a `Selection`.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fpviz.errors import Error
from fpviz.fft import watch
from fpviz.fft.candidates import CANDIDATES, HOST_DOUBLE, HOST_EXTENDED, Array, Candidate
from fpviz.fft.error_measures import DEEPEST, L2, WEAK, Reference, weak_error
from fpviz.fft.features import CELLS, depth_at_a_glance, observed_depth
from fpviz.fft.lengths import kind_of, summed_factor
from fpviz.fft.prediction import RANGE, Bound, Model
from fpviz.fft.race import raced
from fpviz.fft.signal_batch import NOT_FINITE, Batch

_NO_SAVING = "it would save less time than a look at the input takes"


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


@dataclass(frozen=True)
class _Option:
    candidate: Candidate
    reason: str  # For choosing it.
    least: float  # The bound on its error, for the best input
    most: float  # and for the worst.
    bound: Bound | None = None
    saving: float = 0  # Seconds, against the fastest double.

    @cached_property
    def too_coarse(self) -> str:
        return f"on any input, its error may be {self.least:.2g}"


class Selection:
    """For batches of one shape and type. In place of a model, a sentence says why there is none."""

    def __init__(
        self,
        shape: tuple[int, int],
        dtype: np.dtype,
        model: Model | str,
        measure: str,
        candidates: tuple[str, ...],
        timed: bool = False,
    ) -> None:
        (rows, self._length), self.weak = shape, measure == WEAK
        self.seconds: Mapping[str, float] = {}
        self.cells = CELLS
        calibrated: list[_Option] = []
        if isinstance(model, str):
            why = model
        elif seconds := model.seconds(self._length, rows, dtype.char in "fF", dtype.kind == "f"):
            if timed:
                seconds = raced(shape, dtype, model.device, seconds, candidates)
            why, self.seconds, self.cells = "No calibrated candidate will do.", seconds, model.cells
            calibrated += self._calibrated(model, measure, candidates)
        else:
            why = f"The calibration has no length like {self._length:,}."
        self.options = (*calibrated, *self._last_resorts(why, dtype))
        self.knows_every_input = self.cells >= CELLS

    def _calibrated(self, model: Model, measure: str, names: tuple[str, ...]) -> Iterator[_Option]:
        seconds, length = self.seconds, self._length
        order = [CANDIDATES[name] for name in seconds if name in names]
        double = next((seconds[each.name] for each in order if not each.narrow), math.inf)
        for candidate in order:
            bound = model.bounds[kind_of(length)][candidate.name][measure]
            reason = "It is the safe choice: the fastest in double."
            if candidate.narrow:
                reason = "It is the fastest that keeps the budget."
            saving = double - seconds[candidate.name]
            yield _Option(candidate, reason, bound.least(length), bound.most(length), bound, saving)

    def _last_resorts(self, why: str, dtype: np.dtype) -> Iterator[_Option]:
        """With bounds that need no calibration: about a rounding for each halving."""
        for candidate in [HOST_EXTENDED] if dtype.char in "gG" else [HOST_DOUBLE, HOST_EXTENDED]:
            noise = (2 + math.log2(self._length)) * candidate.rounding
            noise += candidate.bias * summed_factor(self._length)
            yield _Option(candidate, f"It is the safe choice. {why}", noise, noise)


def objection_to_range(batch: Batch, candidate: Candidate) -> str | None:
    """Why a narrow candidate may not hold this input."""
    features, precision = batch.features, candidate.precision
    if precision.faintest <= features.least and features.norm <= precision.largest:
        return None
    if np.isnan(features.size).any():
        return NOT_FINITE
    if features.too_large(precision).any():
        return f"the input could overflow {precision.name}"
    if features.fainter_than(precision.faintest).any():
        return f"the input could underflow {precision.name}"
    return None


class Decision:
    """Tries a selection's options on one batch, until one has run and keeps the budget."""

    def __init__(self, selection: Selection, batch: Batch, max_error: float | None) -> None:
        self._selection, self._batch, self._budget = selection, batch, max_error or math.inf
        self.passed_over: dict[str, str] = {}
        self.discarded: tuple[str, ...] = ()
        self.looks: frozenset[str] = frozenset()  # The kinds that were taken.
        self._out_of_range: str | None = None  # What one run in float has shown holds for the next,
        self._depth = 1.0  # and so does this.
        for option in selection.options:
            candidate = option.candidate
            try:
                outcome = self._narrow(option) if candidate.narrow else self._wide(option)
            except Error as error:
                outcome = f"it failed ({str(error).removesuffix('.')})"
            if not isinstance(outcome, str):
                self.candidate, self.reason, self.error = candidate, option.reason, outcome
                return
            self.passed_over[candidate.name] = outcome
        raise Error(f"No FFT can keep a budget of {self._budget:g}. In long double, {outcome}.")

    def choice(self, values: Array, error: float) -> Choice:
        story = self.passed_over, bool(self.looks), self.discarded
        return Choice(values, self.candidate.name, self.reason, error, *story)

    def _over(self, error: float, what: str = "its error may be") -> float | str:
        return error if error <= self._budget else f"{what} {error:.2g}"

    def _narrow(self, option: _Option) -> float | str:
        """Its error once it has run, or an objection."""
        selection = self._selection
        if self._budget == math.inf:
            return "there is no budget"
        if option.least > self._budget:
            return option.too_coarse
        if self._out_of_range:
            return self._out_of_range
        sure = option.most <= self._budget and selection.knows_every_input
        if sure and not (selection.weak or option.candidate.on_device) and watch.can_see():
            return self._unlooked(option)
        seconds = selection.seconds.get(WEAK if selection.weak else L2, math.inf)
        if selection.weak:
            seconds *= 2  # About half of such looks find the weak bins too deep, and gain nothing.
        elif sure:
            seconds = min(seconds, selection.seconds.get(RANGE, math.inf))
        return self._after_look(option, sure) if option.saving >= seconds else _NO_SAVING

    def _unlooked(self, option: _Option) -> float | str:
        self._out_of_range, looked, wasted = self._batch.watched(option.candidate)
        if looked:
            self.looks |= {RANGE}
        if wasted:
            self.discarded += (option.candidate.name,)
        return self._out_of_range or option.most

    def _after_look(self, option: _Option, sure: bool) -> float | str:
        batch, candidate, weak = self._batch, option.candidate, self._selection.weak
        self.looks, noise = self.looks | {RANGE}, option.most
        if objection := objection_to_range(batch, candidate):
            return objection
        if not sure and option.bound:
            self.looks |= {L2}
            if not self._selection.cells.issuperset(batch.features.cells.tolist()):
                return "the input is unlike the training data"
            noise = option.bound.worst(batch.features)
        if weak:
            self.looks |= {WEAK}
        expected = self._over(noise * max(batch.expected_depth, self._depth) if weak else noise)
        if isinstance(expected, str):
            return expected
        batch.spectra(candidate)  # A failure here leaves the choice to the next.
        if not weak:
            return noise
        if (error := weak_error(noise, batch.depth(candidate, depth_at_a_glance))) <= self._budget:
            return error
        self.looks, self._depth = self.looks | {"bins"}, batch.depth(candidate, observed_depth)
        return self._checked(candidate, weak_error(noise, self._depth))

    def _wide(self, option: _Option) -> float | str:
        noise = option.most
        if noise > self._budget:
            return self._over(noise)
        spectra = self._batch.spectra(option.candidate)
        if not self._selection.weak:
            return noise
        if noise * DEEPEST <= self._budget:
            return noise * DEEPEST
        finite = spectra[np.isfinite(spectra).all(axis=1)]
        depth = float(Reference(finite).depth.max(initial=1))
        return self._checked(option.candidate, weak_error(noise, depth))

    def _checked(self, candidate: Candidate, error: float) -> float | str:
        if error > self._budget:
            self.discarded += (candidate.name,)
        return self._over(error, "its result shows that the weak bins may be off by")
