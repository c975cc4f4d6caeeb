"""The libraries and precisions to choose from."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.errors import Error
from fpviz.fft.lengths import parts_of, radices

Array = NDArray[Any]
_ON_DEVICE, _ON_HOST = ("stockham", "vkfft"), ("scipy", "split")


@dataclass(frozen=True, eq=False)
class Precision:
    name: str
    stored: type[np.floating[Any]]
    complex: type[np.complexfloating[Any, Any]]  # Holds what the arithmetic gives.
    # It is safe for signals from this root mean square up to this L2 norm.
    faintest: float = 0
    largest: float = math.inf


# With half storage every stage keeps the norm, which therefore bounds every value.
HALF = Precision("half", np.float16, np.complex64, 2.0**-11, 2.0**15)
# Bluestein's algorithm can grow by the length squared, and an inverse shrinks by the length.
FLOAT = Precision("float", np.float32, np.complex64, 2.0**-86, 2.0**86)
DOUBLE = Precision("double", np.float64, np.complex128)
EXTENDED = Precision("extended", np.longdouble, np.clongdouble)


@dataclass(frozen=True, eq=False)
class Candidate:
    library: str
    precision: Precision

    @cached_property
    def name(self) -> str:
        return f"{self.library}-{self.precision.name}"

    @cached_property
    def narrow(self) -> bool:
        """It may be chosen only after a look at the input."""
        return self.precision in (HALF, FLOAT)

    @cached_property
    def on_device(self) -> bool:
        return self.library not in _ON_HOST

    @cached_property
    def rounding(self) -> float:
        return float(np.finfo(self.precision.stored).eps) / 2

    @cached_property
    def bias(self) -> float:
        """The error for each term of a long sum, whose roundings a smooth signal tilts one way."""
        return 0 if self.on_device else self.rounding / 4

    def takes(self, length: int) -> bool:
        return bool(radices(length) if self.library == "stockham" else self.parts(length))

    def parts(self, length: int) -> int:
        """Into how many it splits a row."""
        return parts_of(length) if self.library == "split" else 1

    def result_type(self, given: np.dtype) -> np.dtype:
        return np.promote_types(given, self.precision.complex)

    def gain(self, length: int) -> float:
        """What its result must be multiplied by, as half storage scales each stage down."""
        return math.sqrt(length) if self.precision is HALF else 1.0


HOST_DOUBLE, HOST_EXTENDED = Candidate("scipy", DOUBLE), Candidate("scipy", EXTENDED)
CANDIDATES = {
    each.name: each
    for each in (
        *(Candidate("stockham", precision) for precision in (DOUBLE, FLOAT, HALF)),
        *(Candidate("vkfft", precision) for precision in (DOUBLE, FLOAT)),
        HOST_DOUBLE,
        Candidate("scipy", FLOAT),
        *(Candidate("split", precision) for precision in (DOUBLE, FLOAT)),
    )
}
GROUPS = {
    "all": tuple(CANDIDATES),
    "device": tuple(name for name, each in CANDIDATES.items() if each.on_device),
    "host": tuple(name for name, each in CANDIDATES.items() if not each.on_device),
    **{
        library: tuple(name for name, each in CANDIDATES.items() if each.library == library)
        for library in (*_ON_DEVICE, *_ON_HOST)
    },
}
# The types that are timed apart, by whether they are single and real.
INPUTS = {
    (False, False): "complex128",
    (True, False): "complex64",
    (False, True): "float64",
    (True, True): "float32",
}


def named(words: str | Iterable[str]) -> tuple[str, ...]:
    """The candidates that some names of candidates and of groups stand for."""
    if isinstance(words, str) and words in GROUPS:
        return GROUPS[words]
    listed = list(words) if isinstance(words, Iterable) and not isinstance(words, str) else [words]
    for word in listed or [""]:
        if not isinstance(word, str) or not (word in GROUPS or word in CANDIDATES):
            known = ", ".join([*GROUPS, *CANDIDATES])
            raise Error(f"There is no FFT candidate {word!r}. Choose from: {known}.")
    wanted = {name for word in listed for name in GROUPS.get(word, [word])}
    return tuple(name for name in CANDIDATES if name in wanted)
