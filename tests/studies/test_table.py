"""A study is one folder and one line in the table. The contributor's page has this one."""

import json
import re
import sys

import panel as pn
import pytest

import fpviz
import fpviz.studies
from fpviz.apps.cli import main
from fpviz.apps.dashboard.views.tabs import offered
from fpviz.apps.dashboard.widgets.clickable import Clickable
from fpviz.studies.definition import Study
from fpviz.studies.following import UNFINISHED
from fpviz.studies.table import STUDIES, Entry
from tests.support import ROOT
from tests.support.released_files import VERSION_1

SMALL = {"rows": 8, "n": 16}


@pytest.fixture
def seeds(tmp_path, monkeypatch):
    page = (ROOT / "docs/internals/contributing.md").read_text("utf-8")
    code, line = re.findall(r"(?s)```python\n(.*?)```", page)
    (tmp_path / "seeds").mkdir()
    (tmp_path / "seeds/study.py").write_text(code)
    monkeypatch.setattr(fpviz.studies, "__path__", [*fpviz.studies.__path__, str(tmp_path)])
    monkeypatch.setitem(STUDIES, "seeds", eval(f"{{{line}}}", {"Entry": Entry})["seeds"])
    yield
    for name in [name for name in sys.modules if name.startswith("fpviz.studies.seeds")]:
        del sys.modules[name]


@pytest.mark.parametrize("name", STUDIES)
def test_each_line_names_a_study_of_its_kind(name, capsys):
    study = STUDIES[name].study()
    assert isinstance(study, Study) and STUDIES[name].kind == study.found.KIND
    with pytest.raises(SystemExit):
        main([name, "--help"])
    assert {"--json", "--output", "--figures"} <= set(re.findall(r"--\w+", capsys.readouterr().out))


def test_a_new_study_has_its_command_json_file_and_exports(seeds, tmp_path, capsys):
    expected = [fpviz.analyze("variance", samples=0, seed=n, params=SMALL).error for n in (0, 1)]
    saved, folder = tmp_path / "spread.nc", tmp_path / "figures"
    words = f"seeds variance --set rows=8 --set n=16 --count 2 --json -o {saved} --figures {folder}"
    assert main(words.split()) == 0
    assert json.loads(capsys.readouterr().out)["errors"] == expected
    assert list(fpviz.load(saved).errors) == expected and not fpviz.load(saved).has_caveat(
        "stopped"
    )
    assert list(fpviz.study("seeds", "variance", params=SMALL, count=2).errors) == expected
    assert main(["seeds", str(saved)]) == 0 and f"{expected[1]:.2e}" in capsys.readouterr().out
    assert repr(expected[1]) in (folder / "spread-table-errors.csv").read_text()
    for name in ("spread-report.html", "spread-table-errors.tex"):
        assert "The error is at most" in (folder / name).read_text()


def test_a_new_study_has_a_view(seeds, open_tab):
    tab = open_tab("variance", params=SMALL)
    tab.viewing.set_view("Seeds")
    layout = offered(tab)["Seeds"].make(tab).layout
    [start] = [each for each in layout.select(pn.widgets.Button) if each.label == "Try seeds"]
    start.clicks += 1
    tab.until()
    html = layout.select(Clickable)[0].html
    assert "The error is at most" in html and html.count("<tr") == 4


def test_what_was_saved_on_the_way_says_that_it_is_a_part(seeds, tmp_path):
    class Looking(fpviz.Monitor):
        def progress(self, activity, fraction=None):
            if saved.exists():
                assert fpviz.load(saved).has_caveat("stopped")
                self.cancel()

    saved = tmp_path / "spread.nc"
    with pytest.warns(UserWarning, match="stopped"):
        found = fpviz.study("seeds", "variance", params=SMALL, output=saved, monitor=Looking())
    assert len(found.errors) == 1 and "only a part" in str(fpviz.report(fpviz.load(saved)))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: fpviz.study("tnue"), "Did you mean 'tune'"),
        (lambda: fpviz.study("trsm", breif=True), "no option 'breif'. It takes device, brief"),
        (lambda: fpviz.report("result.nc"), "not of a str"),
    ],
)
def test_a_mistake_is_named(call, words):
    with pytest.raises(fpviz.Error, match=words):
        call()


def test_a_saved_triage_that_was_cut_short_passes_no_gate(tmp_path, capsys):
    whole = fpviz.study("triage", VERSION_1 / "capture", max_error=0.9)
    whole.save(tmp_path / "whole.nc")
    whole.with_caveat(UNFINISHED).save(tmp_path / "part.nc")
    statuses = [
        main(["triage", str(tmp_path / name), "--check"]) for name in ("whole.nc", "part.nc")
    ]
    assert statuses == [0, 3] and "2 within budget" in capsys.readouterr().out
