"""The report of a calibration's test."""

from typing import Any

import pandas as pd

from fpviz.reports.report import Report
from fpviz.reports.sections import Section, of_caveats
from fpviz.reports.table import Table, Writer
from fpviz.studies.calibration.model import NEAR, Assessment

_SHARE, _TIMES = "{:.1%}".format, "{:.2f}×".format
_COLUMNS: dict[str, tuple[str, Writer]] = {
    "right": ("Accuracy", _SHARE),
    "near": (f"Within {NEAR - 1:.0%}", _SHARE),
    "paid_near": (f"Call within {NEAR - 1:.0%}", _SHARE),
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
    "input": ("Input", {}),
}
_NOTE = (
    "Accuracy is the share of trials in which the choice was the fastest candidate that kept the "
    "budget. The next two are the shares in which the chosen candidate, and the whole call, took "
    f"at most {NEAR - 1:.0%} longer than that one. The speed-up is the mean, and then the "
    "geometric mean, over always taking the fastest double among the same candidates; the last "
    "column is over the fastest double on the device. Both count conversions and transfers. Only "
    "the model is charged for its features and for choosing."
)


def describe(assessment: Assessment) -> Report:
    def of_the_model(by: str) -> pd.DataFrame:
        return assessment.scores(by).query("policy == 'model'").drop(columns="policy")

    sections: list[Section] = [
        _table("scores", "The selection's scores", assessment.scores()),
        _table("by-families", "The model's scores, by families", of_the_model("held_out")),
        _table("by-input", "The model's scores, by the input's type", of_the_model("input")),
        of_caveats(assessment.caveats),
    ]
    return Report(
        assessment,
        "How the choice of an FFT did on lengths that were left out of the training.",
        sections,
        record=lambda: {
            "scores": assessment.scores().to_dict("records"),
            "caveats": assessment.caveats,
            "provenance": assessment.provenance,
        },
    )


def _table(name: str, title: str, scores: pd.DataFrame) -> Table:
    words = {
        heading: scores[name].map(lambda value, labels=labels: labels.get(value, value))
        for name, (heading, labels) in _WORDS.items()
        if name in scores
    }
    numbers = {heading: scores[name] for name, (heading, _) in _COLUMNS.items() if name in scores}
    records, writers = pd.DataFrame(words | numbers), dict(_COLUMNS.values())
    return Table(name, title, _NOTE, records, writers, minor=name != "scores")
