"""Only a search that came to its end says that nothing is faster."""

from dataclasses import replace

import pytest

from fpviz.plots import TuningFront
from fpviz.results.saved import Caveat, Provenance
from fpviz.studies.tuning.model import AS_WRITTEN, OUT_OF_TIME, Tuning
from fpviz.studies.tuning.points import Point, Timing
from fpviz.studies.tuning.report import describe

ORIGINAL = Point(AS_WRITTEN, "", "", "", 1e-9, 1e-9, Timing((1.0,) * 7, (1.0,) * 7))


def finished(budget):
    origin = Provenance("k", {"k.cl": ""}, (), "", {}, {}, 0, 0, {}, "", "", max_error=budget)
    return Tuning((ORIGINAL,), budget, origin, complete=True)


def reports(found):
    report = describe(found)
    texts = [str(report), report.data()["summary"], TuningFront(found).caption]
    return [" ".join(text.split()) for text in texts]


@pytest.mark.parametrize(("budget", "firm"), [(1e-6, "stays as it is"), (0.0, "No variant keeps")])
def test_a_search_that_was_cut_short_says_so(budget, firm):
    whole = finished(budget)
    assert describe(whole).data()["conclusive"] and all(firm in text for text in reports(whole))
    for found, reason in (
        (replace(whole, complete=False), "was stopped"),
        (replace(whole, notes=(Caveat(OUT_OF_TIME, ""),)), "ran out of time"),
        (finished(0.5).with_budget(budget), "aimed at a budget of 0.5"),
    ):
        assert not describe(found).data()["conclusive"]
        assert all(reason in text and firm not in text for text in reports(found))
