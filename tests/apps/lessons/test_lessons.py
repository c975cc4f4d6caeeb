"""Each lesson that ships holds on a device, and a teacher's own is read or clearly refused."""

import re
from dataclasses import replace

import numpy as np
import pytest

from fpviz.analysis import Settings
from fpviz.apps.cli import main
from fpviz.apps.dashboard.state.opening_metric import opening_metric
from fpviz.apps.lessons import all_lessons, claims, lessons_in
from fpviz.apps.lessons.readings import measured
from fpviz.errors import Error
from fpviz.results.result import Finding
from fpviz.workload import load
from tests.support.engine import slow_but
from tests.support.made_up_results import made_up_result
from tests.support.own_lesson import write_lesson

LESSONS = all_lessons()
F = np.float32


def in_order(terms):
    return np.cumsum(terms, axis=-1, dtype=F)[..., -1]


def one_pass_variance(x):
    n = F(x.shape[1])
    return in_order(x * x) / n - (in_order(x) / n) ** 2


def bits(values, exact):
    return int(-np.log2(np.linalg.norm(values - exact) / np.linalg.norm(exact)))


def miscounted(x, **_):
    placed = (x / F(360) * F(120)).astype(int)
    return np.count_nonzero(np.bincount(placed) - np.bincount(x.astype(int) // 3))


# The number that the prediction is about, from NumPy and the inputs.
INDEPENDENT = {
    "variance": lambda x, **_: bits(one_pass_variance(x), x.astype("f8").var(axis=1)),
    "layer_norm": lambda x, **_: (one_pass_variance(x) + F(1e-5) < 0).sum() * x.shape[1],
    "stalled_sum": lambda totals, weights: (totals.astype("f8") + weights.size > 2**24).sum(),
    "half_softmax": lambda scores, **_: (np.exp(scores.astype("f8")) >= 65520).sum(),
    "bin_edges": miscounted,
}


QUICK = ("variance", "stalled_sum", "half_softmax", "bin_edges")


def test_there_are_at_least_ten_and_each_is_a_minutes_reading():
    assert len(LESSONS) >= 10 and LESSONS.keys() >= INDEPENDENT.keys()
    for lesson in LESSONS.values():
        assert 30 < len(lesson.about.text.split()) <= 200
        for sample in (lesson.kernel, lesson.repair):
            assert max(map(len, sample.source.read_text().splitlines())) < 72


@pytest.mark.parametrize("name", slow_but(LESSONS, "stalled_sum"))
def test_the_slider_brings_the_fault_out_and_the_repair_cures_it(name):
    lesson = LESSONS[name]
    stops = lesson.start, lesson.fault, lesson.cure
    results = claims.analysed(lesson, stops, Settings(samples=0))
    measure = lesson.about.measure
    if measure == "driver_bits" and results[lesson.fault].faithful:
        pytest.skip("the driver does not use what the option permits")
    assert list(claims.objections(lesson, results)) == []
    start, fault, cure = (measured(results[stop])[measure] for stop in stops)
    assert fault < min(start, cure) - 2 if measure.endswith("bits") else start == cure == 0 < fault
    # What the lesson says stands beside the verdict, and what its question says was typed in.
    numbers, prediction = measured(results[lesson.fault]), lesson.about.prediction
    for quoted in re.findall(r"{(\w*(?:cancelled|absorbed|flips))}", prediction.explanation):
        assert f" {numbers[quoted]:,} " in results[lesson.fault].findings[0].message
    whole = numbers["precision" if measure.endswith("bits") else "elements"]
    assert set(re.findall(r"of (?:the |their )?(\d[\d,]*) (?!rows)", prediction.question)) <= {
        f"{whole:,}"
    }
    assert not re.search(r"cancels? (up to )?\d|\d bits cancel", prediction.explanation)
    shown = results[lesson.fault].sites[metric := opening_metric(results[lesson.fault])]
    assert shown.max() > 1 and (metric == "flips") == (name == "bin_edges")
    if name in INDEPENDENT:
        buffers = load(lesson.kernel.workload, params=lesson.params(lesson.fault)).buffers
        assert fault == INDEPENDENT[name](**{key: b.contents() for key, b in buffers.items()})


def test_a_sites_count_is_the_findings_and_a_total_is_every_sites():
    result = made_up_result()
    counts = np.arange(result.sites.sizes["site"])
    sites = result.sites.assign(absorbed=("site", counts))
    outputs = {"y": result.outputs["y"].assign_attrs(precision=24)}
    findings = (Finding("absorption", "", site=3),)
    numbers = measured(replace(result, sites=sites, outputs=outputs, findings=findings))
    assert (numbers["site_absorbed"], numbers["absorbed"]) == (3, counts.sum())


@pytest.mark.slow
def test_the_manuals_lesson_holds_and_a_false_one_is_caught(tmp_path, capsys):
    true = write_lesson(tmp_path, ("0.01, 0.0001, 0.000001]", "0.0001]"))
    assert main(["lessons", str(true), "--check"]) == 0
    said = capsys.readouterr().out
    assert "Answer: About half" in said and re.search(r"At 0.0001, it keeps 2\d bits", said)

    swapped = ("[1, 0.01, 0.0001, 0.000001]", "[0.0001, 1]"), ("at = 0.0001", "at = 1")
    wrong = ("[20, 24]", "[15, 16]"), ("[repair]", '[repair]\nworkload = "step"')
    assert (
        main(["lessons", str(write_lesson(tmp_path, *swapped, *wrong, name="false")), "--check"])
        == 1
    )
    said = capsys.readouterr().out
    for objection in ("starts with a fault", "repair has a fault", "No fault appears", "No choice"):
        assert objection in said


def test_own_lessons_come_first_and_may_use_or_replace_those_that_ship(tmp_path):
    borrowed = ('"step"', '"variance"'), ('"size"', '"offset"'), ("{size}", "{offset}")
    write_lesson(tmp_path, *borrowed, name="a borrowed kernel")
    write_lesson(tmp_path, ("title =", "order = 1\ntitle ="), name="quadratic")
    lessons = all_lessons([tmp_path])
    assert list(lessons)[:2] == ["quadratic", "a borrowed kernel"]
    assert len(lessons) == len(LESSONS) + 1 and lessons["quadratic"].about.title == "A tiny step"
    assert lessons["a borrowed kernel"].repair.source == LESSONS["variance"].repair.source


def test_a_lesson_saved_on_windows_is_the_same(tmp_path):
    clean, saved = (write_lesson(tmp_path / each) for each in ("clean", "saved"))
    text = (saved / "lesson.toml").read_text("utf-8")
    (saved / "lesson.toml").unlink()
    (saved / "Lesson.TOML").write_text(text, "utf-8-sig", newline="\r\n")
    assert lessons_in([saved])["tiny_step"].about == lessons_in([clean])["tiny_step"].about


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("title =", "titel =", "lesson.toml:1: titel: Unknown key. Did you mean 'title'"),
        ('label = "Size of x"', "", "slider: The key 'label' is missing"),
        ('"A tiny step"', "A tiny step", "not valid TOML.*line 1"),
        ('"size"', '"sise"', "lesson.toml:7: .*no parameter 'sise'. Did you mean 'size'"),
        ("[slider]", "[params]\nn = 3\n[slider]", "params.n: step.toml has no parameter 'n'"),
        ("[1, 0.01,", '["1", 0.01,', "Expected a number without quotes"),
        ("[1, 0.01,", "[nan, 0.01,", "Expected a number"),
        ("[1, 0.01,", "[1, 1.0,", "each value once"),
        ("at = 0.0001", "at = 0.5", "one of the slider's values"),
        ("[8, 14]", "[14, 8]", "lowest, and then the highest"),
        ("{cancelled}", "{canceled}", "no number {canceled}. Did you mean 'cancelled'"),
        ('"step"', '"steps"', "workload: There is no file 'steps.toml'"),
        ('"step"', '"../elsewhere"', "outside the workload's folder"),
        ('"step"', '"step_fixed"', "repair.workload: There is no file 'step_fixed_fixed.toml'"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, old, new, said):
    with pytest.raises(Error, match=said):
        lessons_in([write_lesson(tmp_path, (old, new))])


def test_folders_that_hold_no_lesson_or_two_of_a_name_are_refused(tmp_path):
    with pytest.raises(Error, match=r"no lesson\.toml"):
        lessons_in([tmp_path])
    with pytest.raises(Error, match="one name"):
        lessons_in([write_lesson(tmp_path / each) for each in "ab"])
