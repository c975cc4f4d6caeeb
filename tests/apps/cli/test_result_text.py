"""What the terminal report and the JSON record say about a result."""

import dataclasses
import json
import re

import pytest
from rich.cells import cell_len

from fpviz.reports.of_result import describe, record
from fpviz.results.json_text import to_json
from fpviz.results.result import Finding
from tests.support.awkward_results import awkward_result


def report(result):
    return str(describe(result))


@pytest.fixture(autouse=True)
def not_a_terminal(monkeypatch):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)


def parsed(result, gated=False):
    return json.loads(to_json(record(result, gated)), parse_constant=pytest.fail)


def marked_character(text):
    """The character of the source above the caret of the largest local error."""
    lines = text.splitlines()
    index = next(index for index, line in enumerate(lines) if "the largest local error" in line)
    code, caret = lines[index - 1], lines[index].index("^")
    return next(code[at] for at in range(len(code)) if cell_len(code[:at]) == caret)


def test_a_line_shows_its_worst_errors_and_its_worst_operator():
    text = report(awkward_result())
    assert re.search(r"^ +2 +22\.0 +19\.2 \| +y = 漢 \* b - c;$", text, re.MULTILINE)
    assert marked_character(text) == "-"  # After a tab and a wide character.
    assert re.search(r"1 of 3 sites never ran: .*\.cl:3\.", text)


def test_a_long_file_shows_only_what_is_near_its_sites():
    lines = [f"// line {number}" for number in range(1, 501)]
    lines[299] = "x" * 400 + " - " + "y" * 400
    result = awkward_result([(300, 402, "sub", 1, 9.0, 9.0)], "\n".join(lines), "long.cl")
    text = report(result)
    assert re.findall(r"// line (\d+)", text) == ["298", "299", "301", "302"]
    assert marked_character(text) == "-" and "x" * 100 not in text and "y" * 100 not in text


def test_the_error_stands_beside_the_spread_and_the_sample_count():
    text = report(awkward_result())
    assert re.search(r"^y +float32 +within +4 +1 +1\.20e-02 +17\.5 +17\.5 +3$", text, re.MULTILINE)
    assert "Not faithful" in text and "The inputs are invented." in text


def test_timings_come_with_their_spread_and_their_terms():
    text = report(awkward_result())
    assert re.search(r"^as written +1\.20e-02 +2\.00 +1\.00 +4\.00 +3$", text, re.MULTILINE)
    assert "Device: made-up device" in text and "without transfers" in text


def test_no_findings_is_not_a_clean_bill():
    result = dataclasses.replace(awkward_result(rows=()), findings=(), outputs={}, faithful=None)
    text = report(result)
    assert "Unknown. There is no output" in text
    assert "no error was measured" in text and "Not compared" in text
    assert parsed(result)["sites"] == []


@pytest.mark.parametrize("colour", [False, True])
def test_users_text_stays_inert(monkeypatch, colour):
    if colour:
        monkeypatch.setenv("FORCE_COLOR", "1")
        monkeypatch.setenv("TERM", "xterm")
    text = report(awkward_result())
    plain = re.sub(r"\x1b\[[0-9;]*m", "", text) if colour else text
    assert (plain != text) == colour and plain.replace("\n", "").isprintable()
    for literal in ("[red]x[/red] \\x1b[2J", ":smile:", "\\u202e", "[/bad] cancels\\r\\x1b[31m"):
        assert literal in plain


def test_the_json_is_strict_and_complete():
    result = awkward_result()
    data = parsed(result, gated=True)
    assert set(data["sites"][0]) == {"site", *result.sites.data_vars}
    assert data["sites"][1]["local_bits_max"] == 19.25
    assert data["sites"][2]["local_bits_max"] is None
    assert data["variants"][1]["error"] == "Infinity"
    assert data["outputs"]["y"]["sample_count"] == 3 and data["findings"][0]["origins"] == [0, 1]
    assert (data["error"], data["over_budget"]) == (0.012, False)


def test_the_verdict_leads_and_a_gate_passes_only_what_is_within():
    result = awkward_result()
    assert report(result).splitlines()[3].startswith("Within budget. [b]Made up.")
    for verdict, title in (("over", "Over budget"), ("unknown", "Unknown")):
        judged = result.with_verdict("y", verdict, "Because.")
        assert report(judged).splitlines()[3] == f"{title}. Because."
        data = parsed(judged, gated=True)
        assert next(iter(data.items())) == ("verdict", verdict) and data["over_budget"]
        assert parsed(judged)["over_budget"] is None


def test_a_born_nan_makes_the_error_infinite():
    result = dataclasses.replace(awkward_result(), findings=(Finding("nan", "A NaN was made."),))
    assert parsed(result)["error"] == "Infinity"
