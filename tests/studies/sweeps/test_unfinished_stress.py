"""A stress run that was stopped vouches for no way that it left open."""

from fpviz import workload
from fpviz.results.grid import DONE
from fpviz.studies.sweeps.points import Point
from fpviz.studies.sweeps.stress import Stress


def test_an_open_way_is_not_said_to_hold():
    stress, fine = Stress(workload.load("variance"), (), ()), Point(DONE, verdict="within")
    shifts = stress.ways["shifted by"]
    for reached in ([], shifts[:2]):
        verdict = stress.verdict(dict.fromkeys([stress.given, *reached], fine))
        assert verdict.startswith("Not tried") and "holds" not in verdict
    holds, rest = stress.verdict(dict.fromkeys([stress.given, *shifts], fine)).splitlines()
    assert "shifted by" in holds and "shifted by" not in rest and "scaled down by 0.1" in rest
