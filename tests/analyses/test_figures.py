"""The command that measures the figures rewrites its own parts of the page, and nothing else."""

import importlib

import pytest

import fpviz
from tests.support import ROOT


@pytest.fixture
def figures(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "analyses")
    return importlib.import_module("figures")


def test_each_section_replaces_only_its_own_text(figures):
    page = figures.PAGE.read_text("utf-8")
    for name in figures.SECTIONS:
        page = figures.with_section(page, name, f"old {name}")
    assert all(page.count(f"old {name}") == 1 for name in figures.SECTIONS)
    assert figures.with_section(page, "fft", "new") == page.replace("old fft", "new")
    with pytest.raises(fpviz.Error, match="<!-- /fft -->"):
        figures.with_section("<!-- fft --> and the rest", "fft", "new")


def test_a_target_is_measured_only_over_all_its_workloads(figures):
    def measured(**shadows):
        times = {name: {"native": 1, "shadow": shadow} for name, shadow in shadows.items()}
        return {row["On one core"]: row["Measured"] for row in figures.speed.rows(times)}

    whole = measured(nbody=2, gemm=4, heat=8, sites=1000)
    assert (whole["Shadow ÷ native"], whole["NSan ÷ shadow"]) == ("4.00", "not measured")
    assert measured(gemm=4)["Shadow ÷ native"] == "not measured"
