"""The per-site metrics: their names, and the words that describe them to a person."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    title: str
    meaning: str
    unit: str  # "bits" or "count". In a tile where the site never ran, bits are NaN.


METRICS = {
    "error_bits_max": Metric(
        "Error, worst", "All the error so far, as log2(1 + error in ulps), at its worst.", "bits"
    ),
    "error_bits_mean": Metric(
        "Error, mean", "All the error so far, as log2(1 + error in ulps), on average.", "bits"
    ),
    "local_bits_max": Metric(
        "Local error, worst",
        "The error of this operation alone, given correctly rounded operands: "
        "where error becomes visible.",
        "bits",
    ),
    "stochastic_bits_mean": Metric(
        "Stochastic error, mean",
        "The mean error in one sample in which every operation rounds stochastically.",
        "bits",
    ),
    "cancelled_bits_max": Metric(
        "Cancellation, worst", "Leading bits that an addition or subtraction cancelled.", "bits"
    ),
    "executions": Metric("Executions", "How often the site ran; each vector lane counts.", "count"),
    "absorbed": Metric(
        "Absorbed", "Additions in which a non-zero operand changed nothing.", "count"
    ),
    "nonfinite_born": Metric(
        "NaN or infinity born", "NaNs and infinities made from finite operands.", "count"
    ),
    "flips": Metric("Flips", "Decisions that the reference would take otherwise.", "count"),
}

SIGNIFICAND_BITS = {"half": 11, "float": 24, "double": 53}
