"""What a length's factors mean for an FFT."""

import math
from functools import lru_cache

# Libraries use another algorithm for each, so each has its own errors and times.
KINDS = POWER_OF_TWO, SMOOTH, AWKWARD = "power of two", "smooth", "awkward"
_SHORT_SUM, _LARGE_FACTOR = 512, 64
LANES = 4  # SciPy takes so many rows of floats at once, and those left over one by one.
_SHORTEST_SPLIT, _USUAL_PARTS, _MOST_PARTS = 512, 16, 64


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


@lru_cache(maxsize=1024)
def has_large_factor(length: int) -> bool:
    """Most of the time then goes on that factor, by a long sum or by Bluestein's algorithm."""
    for factor in range(2, _LARGE_FACTOR):
        while length % factor == 0:
            length //= factor
    return length > 1


def kind_of(length: int) -> str:
    return POWER_OF_TWO if length.bit_count() == 1 else SMOOTH if radices(length) else AWKWARD


@lru_cache(maxsize=1024)
def parts_of(length: int) -> int:
    """Into how many interleaved parts a row is split, or 0 if it cannot be."""

    def waste(parts: int) -> tuple[float, float]:
        return (parts // LANES + parts % LANES) / parts, abs(math.log(parts / _USUAL_PARTS))

    divisors = (parts for parts in range(LANES, _MOST_PARTS + 1) if length % parts == 0)
    return min(divisors, key=waste, default=0) if length >= _SHORTEST_SPLIT else 0
