"""The scores of a calibration's test, as the makings of tables."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from fpviz.studies.calibration.model import NEAR, Assessment

_SHARE, _TIMES = "{:.1%}".format, "{:.2f}×".format
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "right": ("Accuracy", _SHARE),
    "near": (f"Within {NEAR - 1:.0%}", _SHARE),
    "missed": ("Missed", "{:.2%}".format),
    "redone": ("Redone", _SHARE),
    "speedup": ("Speed-up", _TIMES),
    "geometric_speedup": ("Geometric", _TIMES),
    "over_device": ("Over device double", _TIMES),
}
_WORDS: dict[str, tuple[str, dict[Any, str]]] = {
    "pool": ("Candidates", {}),
    "measure": ("Measure", {}),
    "policy": ("Chosen by", {}),
    "held_out": ("Families", {False: "trained", True: "held out"}),
    "single": ("Input", {False: "complex128", True: "complex64"}),
}
_NOTE = (
    "Accuracy is the share of trials in which the choice was the fastest candidate that kept the "
    "budget. The speed-up is the mean, and then the geometric mean, over always taking the fastest "
    "double among the same candidates; the last column is over the fastest double on the "
    "device. Both count conversions and transfers. Only the model is charged for its features and "
    "for choosing."
)

Makings = tuple[str, str, pd.DataFrame, dict[str, Callable[[Any], str]]]


def _makings(title: str, scores: pd.DataFrame) -> Makings:
    words = {
        heading: scores[name].map(lambda value, labels=labels: labels.get(value, value))
        for name, (heading, labels) in _WORDS.items()
        if name in scores
    }
    numbers = {heading: scores[name] for name, (heading, _) in _COLUMNS.items()}
    return f"FFT: {title}", _NOTE, pd.DataFrame(words | numbers), dict(_COLUMNS.values())


def fft_tables(assessment: Assessment) -> dict[str, Makings]:
    """Each has a title, a note, the records and how their numbers are written."""

    def of_the_model(by: str) -> pd.DataFrame:
        return assessment.scores(by).query("policy == 'model'").drop(columns="policy")

    return {
        "scores": _makings("the selection's scores", assessment.scores()),
        "by-families": _makings("the model's scores, by families", of_the_model("held_out")),
        "by-input": _makings("the model's scores, by the input's type", of_the_model("single")),
    }
