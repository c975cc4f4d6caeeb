"""Triangular systems, and how far a solution is from the true one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import mpmath
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

Array = NDArray[Any]

_BITS = 200


@dataclass(frozen=True, eq=False)
class System:
    """Its arrays count as exact."""

    a: Array
    b: Array
    case: Mapping[str, int] = field(default_factory=dict)  # Of right, upper, transposed and unit.
    checked: int = 4  # The right-hand sides that mpmath solves, evenly spaced.

    @property
    def params(self) -> dict[str, int]:
        """The sample's, for these arrays."""
        n = len(self.a)
        return {"n": n, "m": self.b.size // n, "precision": 8 * self.a.itemsize, **self.case}

    def _canonical(self, x: Array) -> Array:
        """The checked columns, as the unknowns of a lower triangle on the left."""
        columns = (x.T if self.case.get("right") else x)[:: self._direction].astype(float)
        count = columns.shape[1]
        return columns[:, np.linspace(0, count - 1, min(self.checked, count)).astype(int)]

    @property
    def _turned(self) -> bool:
        return bool(self.case.get("right")) != bool(self.case.get("transposed"))

    @property
    def _direction(self) -> int:
        return -1 if bool(self.case.get("upper")) != self._turned else 1

    @cached_property
    def _lower(self) -> Array:
        turned = self.a.T if self._turned else self.a
        lower = np.tril(turned[:: self._direction, :: self._direction]).astype(float)
        if self.case.get("unit"):
            np.fill_diagonal(lower, 1)
        return lower

    @cached_property
    def condition(self) -> float:
        return float(np.linalg.cond(self._lower))

    @cached_property
    def _exact(self) -> tuple[Array, Array]:
        """By mpmath, as the nearest doubles and what they lack."""
        context = mpmath.MPContext()
        context.prec = _BITS
        b = self._canonical(self.b)
        x = np.empty(b.shape, object)
        for i, row in enumerate(self._lower):
            *before, diagonal = map(context.mpf, row[: i + 1].tolist())
            for c, given in enumerate(b[i].tolist()):
                x[i, c] = (given - context.fdot(before, x[:i, c])) / diagonal
        nearest = x.astype(float)
        return nearest, (x - nearest).astype(float)

    def errors(self, x: Array) -> tuple[float, float]:
        """The relative forward error and residual, in the Frobenius norm."""
        if not np.isfinite(x).all():
            return math.inf, math.inf
        nearest, lacking = self._exact
        error = self._canonical(x) - nearest - lacking
        # This is A x - b, without the cancellation that would drown a double's residual.
        return _relative(error, nearest), _relative(self._lower @ error, self._canonical(self.b))

    def by_scipy(self, dtype: Any) -> Array:
        right = self.case.get("right")
        x: Array = solve_triangular(
            self.a.astype(dtype),
            (self.b.T if right else self.b).astype(dtype),
            trans=int(self._turned),
            lower=not self.case.get("upper"),
            unit_diagonal=bool(self.case.get("unit")),
            check_finite=False,
        )
        return x.T if right else x

    def difference(self, x: Array) -> float:
        """From SciPy's solution in double, in all the columns."""
        theirs = self.by_scipy(float)
        return _relative(x - theirs, theirs) if np.isfinite(x).all() else math.inf


def _relative(part: Array, whole: Array) -> float:
    return float(np.linalg.norm(part) / np.linalg.norm(whole))


def factor_system(n: int, m: int, condition: float, precision: int, random_b: bool) -> System:
    """The triangular factor of a random matrix whose singular values fall evenly in the log."""
    draws, dtype = np.random.default_rng(0), f"f{precision // 8}"
    rotation = np.linalg.qr(draws.normal(size=(n, n))).Q
    upper = np.linalg.qr(np.geomspace(1, 1 / condition, n)[:, None] * rotation).R
    a, drawn = np.ascontiguousarray(upper.T, dtype), draws.normal(size=(n, m))
    return System(a, (drawn if random_b else a @ drawn).astype(dtype))
