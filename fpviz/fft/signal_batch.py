"""Signals to transform, with whatever has been worked out about them so far."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy.fft

from fpviz.fft import link
from fpviz.fft.candidates import Array, Candidate
from fpviz.fft.error_measures import weak_error
from fpviz.fft.features import Features, expected_depth, features_of, observed_depth

NORMS = {"backward": 0.0, "ortho": 0.5, "forward": 1.0}  # A forward transform divides by n to this.


@dataclass(eq=False)
class Batch:
    rows: Array  # Contiguous, real or complex, and in single precision or wider.
    inverse: bool = False
    norm: str = "backward"
    device: str = ""  # As `job.model_of` gives it.
    _spectra: dict[Candidate, Array] = field(default_factory=dict)
    _depths: dict[Candidate, float] = field(default_factory=dict)

    @property
    def length(self) -> int:
        return int(self.rows.shape[1])

    @property
    def single(self) -> bool:
        return self.rows.dtype.char in "fF"

    @property
    def factor(self) -> float:
        return float(self.length ** (NORMS[self.norm] - 1 if self.inverse else -NORMS[self.norm]))

    @cached_property
    def features(self) -> Features:
        return features_of(self.rows)

    @cached_property
    def expected_depth(self) -> float:
        return expected_depth(self.rows, self.features)

    def checked_error(self, candidate: Candidate, noise: float) -> float:
        """A bound on the error of the weak bins, from the candidate's result."""
        if candidate not in self._depths:
            size = self.features.size * (self.length**0.5 * self.factor)  # By Parseval's theorem.
            self._depths[candidate] = observed_depth(self.spectra(candidate), size)
        return weak_error(noise, self._depths[candidate])

    def spectra(self, candidate: Candidate) -> Array:
        if candidate not in self._spectra:
            self._spectra[candidate] = self.transform(candidate)
        return self._spectra[candidate]

    def transform(self, candidate: Candidate) -> Array:
        """In the input's precision or the candidate's, whichever is wider."""
        rows, precision = self.rows, candidate.precision
        dtype = np.promote_types(rows.dtype, precision.complex)
        if candidate.on_device:
            spectra = np.empty(rows.shape, dtype)
            with np.errstate(all="ignore"):
                link.transform(self.device, candidate, rows, spectra, self.inverse)
                if (factor := self.factor * candidate.gain(self.length)) != 1:
                    spectra.view(spectra.real.dtype)[...] *= factor
            return spectra
        cast = rows.astype(
            precision.complex if rows.dtype.kind == "c" else precision.stored, copy=False
        )
        function = scipy.fft.ifft if self.inverse else scipy.fft.fft
        return np.asarray(function(cast, norm=self.norm, overwrite_x=cast is not rows), dtype)
