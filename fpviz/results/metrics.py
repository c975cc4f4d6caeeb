"""The per-site metrics: their names, their words, and how each comes from the device's measures.

A metric that has its entry here, and its measures in `Measures.of`, is in every result's datasets.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fpviz.compiler.passes.shadows.measures import BIT_UNITS, Measure

Gathered = Mapping[Measure, NDArray[np.uint64]]  # Each measure's totals, in arrays of one shape.


@dataclass(frozen=True)
class Metric:
    title: str
    meaning: str
    unit: str  # A site's is "bits" or "count". In a tile where the site never ran, bits are NaN.


@dataclass(frozen=True)
class SiteMetric(Metric):
    read: Callable[[Gathered], NDArray[Any]]


def _bits(growth: NDArray[np.uint64]) -> Any:
    return np.log2(np.maximum(growth.astype("u4").view("f4").astype("f8"), 1))


def _mean_error(totals: Gathered) -> Any:
    with np.errstate(invalid="ignore"):
        mean = totals["error_sum"] / (totals["results"] - totals["unmeasured"]) / BIT_UNITS
    # The device's logarithm is good to 2e-6, which must not lift a mean over its maximum.
    return np.minimum(np.where(totals["results"], mean, 0), _bits(totals["error_max"]))


def count(title: str, meaning: str, measure: Measure) -> SiteMetric:
    return SiteMetric(title, meaning, "count", lambda totals: totals[measure].astype("i8"))


MetricName = Literal[
    "error_bits_max",
    "error_bits_mean",
    "local_bits_max",
    "stochastic_bits_mean",
    "cancelled_bits_max",
    "executions",
    "absorbed",
    "nonfinite_born",
    "flips",
]
METRICS: dict[MetricName, SiteMetric] = {
    "error_bits_max": SiteMetric(
        "Error, worst",
        "All the error so far, as log2(1 + error in ulps), at its worst.",
        "bits",
        lambda totals: _bits(totals["error_max"]),
    ),
    "error_bits_mean": SiteMetric(
        "Error, mean",
        "All the error so far, as log2(1 + error in ulps), on average.",
        "bits",
        _mean_error,
    ),
    "local_bits_max": SiteMetric(
        "Local error, worst",
        "The error of this operation alone, given correctly rounded operands: "
        "where error becomes visible.",
        "bits",
        lambda totals: _bits(totals["local_max"]),
    ),
    "stochastic_bits_mean": SiteMetric(
        "Stochastic error, mean",
        "The mean error in one sample in which every operation rounds stochastically.",
        "bits",
        lambda totals: np.full(totals["results"].shape, np.nan),  # A later run fills it in.
    ),
    "cancelled_bits_max": SiteMetric(
        "Cancellation, worst",
        "Leading bits that an addition or subtraction cancelled.",
        "bits",
        lambda totals: totals["cancelled_max"].astype("f8"),
    ),
    "executions": count(
        "Executions", "How often the site ran; each vector lane counts.", "executions"
    ),
    "absorbed": count(
        "Absorbed", "Additions in which a non-zero operand changed nothing.", "absorbed"
    ),
    "nonfinite_born": count(
        "NaN or infinity born", "NaNs and infinities made from finite operands.", "nonfinite_born"
    ),
    "flips": count("Flips", "Decisions that the reference would take otherwise.", "flips"),
}

SIGNIFICAND_BITS = {"half": 11, "float": 24, "double": 53}
