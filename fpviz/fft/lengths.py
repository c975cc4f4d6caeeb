"""What a length's factors mean for an FFT."""

import math
from functools import lru_cache

# Libraries use another algorithm for each, so each has its own errors and times.
KINDS = POWER_OF_TWO, SMOOTH, AWKWARD = "power of two", "smooth", "awkward"
_SHORT_SUM = 512


@lru_cache(maxsize=1024)
def radices(length: int) -> tuple[int, ...] | None:
    """Our stages, or None if a prime factor is over 7. That of 4 needs a span of a power of two."""
    found = []
    for radix in (4, 2, 3, 5, 7):
        while length % radix == 0:
            found.append(radix)
            length //= radix
    return tuple(found) if length == 1 else None


@lru_cache(maxsize=1024)
def summed_factor(length: int) -> int:
    """The largest prime factor over 7 that SciPy may sum term by term, or 0."""
    largest = 0
    for factor in range(2, max(_SHORT_SUM, math.isqrt(length)) + 1):
        while length % factor == 0:
            largest, length = factor if factor > 7 else 0, length // factor
    return largest


def kind_of(length: int) -> str:
    return POWER_OF_TWO if length.bit_count() == 1 else SMOOTH if radices(length) else AWKWARD
