"""A long job is tried first. The device's times are made up, so that none is tested."""

import pytest

import fpviz
from fpviz.analysis.running import forecast
from fpviz.analysis.running.runs import Runs

HEAT = {"params": {"n": 32, "steps": 400}, "samples": 2, "blame": False}


@pytest.fixture
def slow_device(monkeypatch):
    """Each launch of a trial takes a second."""
    attempt = Runs.attempt

    def slowed(runs, task, *rest):
        outcome = attempt(runs, task, *rest)
        if isinstance(task, dict):
            outcome.seconds = task.get("launches", outcome.seconds)
        return outcome

    monkeypatch.setattr(forecast, "LONG_ITEMS", 1)
    monkeypatch.setattr(Runs, "attempt", slowed)


class Listener(fpviz.Monitor):
    said = ""

    def progress(self, activity, fraction=None):
        self.said += activity + "\n"


def test_what_would_time_out_is_refused_before_any_whole_run(slow_device):
    with pytest.raises(fpviz.Error, match=r"one run will take about 7 min.* --timeout 1000"):
        fpviz.analyze("heat", monitor=(listener := Listener()), **HEAT)
    assert "Checking every access" not in listener.said


def test_a_trial_changes_no_number_and_gives_the_time_left(slow_device, monkeypatch):
    tried = fpviz.analyze("heat", monitor=(listener := Listener()), timeout=1000, **HEAT)
    assert "Checking every access (about 53 min left)" in listener.said
    monkeypatch.undo()
    assert tried.sites.equals(fpviz.analyze("heat", **HEAT).sites)
