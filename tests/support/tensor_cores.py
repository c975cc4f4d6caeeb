"""Tensor cores in exact fractions, and where PTX's manual puts each number of a fragment."""

import math
from fractions import Fraction

import numpy as np

LEAST = {"fp16": -14, "bf16": -126, "tf32": -126, "e4m3": -6, "e5m2": -14}


def _exponent(x, least):
    return max(math.frexp(x)[1] - 1, least)


def _cut(x, place):
    return math.trunc(Fraction(x) / Fraction(2) ** place) * Fraction(2) ** place


def dot(row, column, total, block, kept, format="fp16", lowest=-133, precision=24):
    """With a `precision` of 11, the accumulator is a half, and is rounded to nearest."""
    pairs, total = list(zip(map(float, row), map(float, column), strict=True)), float(total)
    for start in range(0, len(pairs), block):
        chosen, least = pairs[start : start + block], LEAST[format]
        terms = [(x * y, _exponent(x, least) + _exponent(y, least)) for x, y in chosen]
        terms.append((total, _exponent(total, -14 if precision == 11 else -126)))
        if not all(math.isfinite(term) for term, _ in terms):
            total = sum(term for term, _ in terms)
            continue
        top = max([lowest, *(exponent for term, exponent in terms if term)])
        total = float(sum(_cut(term, top - kept) for term, _ in terms))
        if precision != 11:
            total = float(_cut(total, _exponent(total, -126) - precision + 1))
        with np.errstate(over="ignore"):
            total = float(np.array(total, "f2" if precision == 11 else "f4")) + 0.0
    return total


def product(a, b, c, *model, **more):
    """`b` is transposed."""
    rows = [
        [dot(a[i], b[j], c[i, j], *model, **more) for j in range(len(b))] for i in range(len(a))
    ]
    return np.array(rows, c.dtype)


def fragments(a, b, c):
    """Each lane's numbers of m16n8k16 in 16 bits, or of m16n8k32 in 8. `b` is transposed."""
    half = a.shape[1] // 2
    run = half // 4
    group, thread = np.divmod(np.arange(32)[:, None], 4)
    i = np.arange(4 * run)
    of_a = a[group + 8 * (i // run % 2), run * thread + i % run + half * (i >= 2 * run)]
    i = np.arange(2 * run)
    of_b = b[group, run * thread + i % run + half * (i >= run)]
    i = np.arange(4)
    return of_a, of_b, c[group + 8 * (i >= 2), 2 * thread + i % 2]
