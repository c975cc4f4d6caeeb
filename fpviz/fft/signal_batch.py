"""Signals to transform, with whatever has been worked out about them so far."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fpviz.fft import host, link
from fpviz.fft.candidates import Array, Candidate
from fpviz.fft.features import Features, expected_depth
from fpviz.fft.watch import Watch

Depth = Callable[[Array, Array], float]  # From spectra, and the root mean square of each.
NORMS = {"backward": 0.0, "ortho": 0.5, "forward": 1.0}  # A forward transform divides by n to this.
NOT_FINITE = "the input is not finite, or far out of range"
# An underflow loses at most 2⁻¹⁵⁰, which beside values of this size is far less than a rounding.
_LEVEL_ABOVE_UNDERFLOW = 2.0**-112


# Of a run in float with no look before it: any objection, whether that took a look after all, and
# whether the run was wasted.
Watched = tuple[str | None, bool, bool]


class Batch:
    """`rows` is contiguous, real or complex, and in single precision or wider."""

    def __init__(
        self, rows: Array, inverse: bool = False, norm: str = "backward", device: str = ""
    ) -> None:
        self.rows, self.inverse, self.norm = rows, inverse, norm
        self.device = device  # As `job.model_of` gives it.
        self.length: int = rows.shape[1]
        self._features: Features | None = None
        self._spectra: dict[Candidate, Array] = {}
        self._watched: dict[Candidate, Watched] = {}
        self._expected_depth = 0.0
        self._depths: dict[tuple[Candidate, Depth], float] = {}

    @property
    def factor(self) -> float:
        return float(self.length ** (NORMS[self.norm] - 1 if self.inverse else -NORMS[self.norm]))

    @property
    def features(self) -> Features:
        self._features = self._features or Features(self.rows)
        return self._features

    @property
    def expected_depth(self) -> float:
        self._expected_depth = self._expected_depth or expected_depth(self.rows, self.features)
        return self._expected_depth

    def depth(self, candidate: Candidate, way: Depth) -> float:
        """Of the weak bins, as the candidate's result shows it."""
        if (candidate, way) not in self._depths:
            size = self.features.size * (self.length**0.5 * self.factor)  # By Parseval's theorem.
            self._depths[candidate, way] = way(self.spectra(candidate), size)
        return self._depths[candidate, way]

    def spectra(self, candidate: Candidate) -> Array:
        if candidate not in self._spectra:
            self._spectra[candidate] = self.transform(candidate)
        return self._spectra[candidate]

    def transform(self, candidate: Candidate, dtype: np.dtype | None = None) -> Array:
        """By default in the input's precision or the candidate's, whichever is wider."""
        if candidate.library == "scipy" and not candidate.narrow:
            return self._on_host(candidate, dtype)  # It has nothing to warn of.
        with np.errstate(all="ignore"):
            if not candidate.on_device:
                return self._on_host(candidate, dtype)
            spectra = np.empty(self.rows.shape, dtype or candidate.result_type(self.rows.dtype))
            link.transform(self.device, candidate, self.rows, spectra, self.inverse)
            if (factor := self.factor * candidate.gain(self.length)) != 1:
                spectra.view(spectra.real.dtype)[...] *= factor
            return spectra

    def watched(self, candidate: Candidate) -> Watched:
        """Runs a candidate in float on the host. With no objection, `spectra` has its result."""
        if candidate not in self._watched:
            self._watched[candidate] = self._watch(candidate)
        return self._watched[candidate]

    def _watch(self, candidate: Candidate) -> Watched:
        watch = Watch()
        try:
            spectra = watch.run(partial(self._on_host, candidate, None))
        except FloatingPointError:
            return self._unknown_size() or "the input could overflow float", True, watch.ran
        sums = spectra[:, 0]  # The first bin speaks for its whole row.
        if np.count_nonzero(np.isfinite(sums)) < len(sums):  # A NaN raises no flag.
            return NOT_FINITE, False, True
        looked = False
        if watch.underflowed:  # That does no harm in a row which is strong elsewhere.
            level = _LEVEL_ABOVE_UNDERFLOW / min(self.length**0.5 * self.factor, 1)
            looked = float(np.abs(sums).min()) < level * self.length * self.factor
            if looked and (unknown := self._unknown_size()):
                return unknown, True, True
            if looked and self.features.fainter_than(level).any():
                return "the input could underflow float", True, True
        self._spectra[candidate] = spectra
        return None, looked, False

    def _unknown_size(self) -> str | None:
        return NOT_FINITE if np.isnan(self.features.size).any() else None

    def _on_host(
        self, candidate: Candidate, dtype: np.dtype | None, through: host.Through = host.directly
    ) -> Array:
        rows, parts = self.rows, candidate.parts(self.length)
        dtype = candidate.result_type(rows.dtype) if dtype is None else dtype
        return host.transform(
            rows, candidate.precision, parts, self.inverse, self.norm, dtype, through
        )
