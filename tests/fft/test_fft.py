"""`fpviz.fft`: NumPy's conventions, budgets, calibration, and what shows a calibration."""

import contextlib
import io
import json
from dataclasses import replace

import numpy as np
import pytest
import scipy.fft
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

import fpviz
from fpviz.apps.cli import main
from fpviz.fft import explain, fft, ifft, plan, race, store
from fpviz.fft.candidates import INPUTS
from fpviz.fft.prediction import Timing
from fpviz.plots.fft_charts import BestChoice, PredictedError
from fpviz.studies.calibration import signals, testing, training
from tests.support.browsing import chromium
from tests.support.dashboard_process import APP, running
from tests.support.fft import complex_noise, dft, l2_error, preferring, weak_error
from tests.support.released_files import VERSION_1

NARROWEST_FIRST = ("stockham-half", "stockham-float", "scipy-float", "scipy-double")


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    """The folder of a short calibration, and what the command printed."""
    folder = tmp_path_factory.mktemp("fft")
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as out:
        patch.setattr(store, "folder", lambda: folder)
        assert main(["calibrate", "--longest", "1024", "--candidates", "stockham,host"]) == 0
    return folder, out.getvalue()


@pytest.fixture(scope="module")
def path(calibrated):
    return calibrated[0] / f"{fpviz.devices()[0].key}.json"


@pytest.fixture(scope="module")
def model(path):
    return preferring(store.load(path), *NARROWEST_FIRST)


@pytest.fixture(scope="module", params=["scipy", "split"])
def on_host(request, model):
    """A model that prefers this library of the host's, and the library."""
    return preferring(model, f"{request.param}-float", f"{request.param}-double"), request.param


@pytest.fixture(scope="module")
def assessment(path):
    return fpviz.load(path.with_suffix(".nc"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Where models are looked for. It starts empty."""
    monkeypatch.setattr(store, "folder", lambda: tmp_path / "models")
    return tmp_path / "models"


@given(
    shape=st.sampled_from([(64,), (3, 128), (100, 2, 3), (2, 67), (1,), (0, 64)]),
    dtype=st.sampled_from(["?", "i2", "u8", "f2", "f4", ">f8", "c8", "c16", "g"]),
    n=st.sampled_from([None, 1, 64, 90]),
    axis=st.sampled_from([0, -1]),
    norm=st.sampled_from([None, "backward", "ortho", "forward"]),
    budget=st.sampled_from([None, 1e-2, 1e-5]),
    inverse=st.booleans(),
)
@settings(max_examples=150)
def test_numpys_conventions(model, shape, dtype, n, axis, norm, budget, inverse):
    x = np.random.default_rng(0).uniform(1, 9, shape).astype(dtype)
    before, (ours, theirs) = x.copy(), ((ifft, np.fft.ifft) if inverse else (fft, np.fft.fft))
    if n is None and not shape[axis]:
        with pytest.raises(ValueError, match="at least one point"):
            ours(x, n, axis, norm, max_error=budget, model=model)
        return
    values = ours(x, n, axis, norm, max_error=budget, model=model)
    expected = theirs(x, n, axis, norm)
    assert (values.shape, values.dtype) == (expected.shape, expected.dtype)
    exact = theirs(x.astype(np.clongdouble), n, axis, norm)
    allowed = budget or 4 * np.finfo(values.dtype).eps
    assert np.linalg.norm(values - exact) <= allowed * np.linalg.norm(exact)
    assert np.array_equal(x, before) and not np.shares_memory(x, values)


@pytest.mark.parametrize(
    ("budget", "name"),
    [
        (1e-2, "stockham-half"),
        (1e-5, "stockham-float"),
        (1e-9, "scipy-double"),
        (2.3e-16, "scipy-extended"),
    ],
)
def test_the_budget_decides(model, budget, name, rng):
    x = complex_noise(rng, 2, 512)
    choice = explain(x, max_error=budget, model=model)
    assert choice.candidate == name and choice.values.dtype == complex
    assert l2_error(choice.values, dft(x)) <= choice.predicted_error <= budget
    assert str(choice).startswith(name)
    assert ("Not stockham-half: on any input" in str(choice)) == (name != "stockham-half")


@pytest.mark.parametrize("family", [*signals.TRAINED, *signals.HELD_OUT])
def test_budgets_hold_on_every_family(model, family, rng):
    x = signals.draw(family, rng, (1, 480), real=False)[0]
    exact = dft(x)
    for budget in np.geomspace(1e-8, 0.1, 29):
        assert l2_error(fft(x, max_error=budget, model=model), exact) <= budget
        assert weak_error(fft(x, max_error=budget, measure="weak", model=model), exact) <= budget


@pytest.mark.parametrize("length", [362, 447, 526, 796])
def test_budgets_hold_where_a_large_prime_factor_biases_the_sums(model, length, rng):
    for shape in (np.ones(length), np.arange(length)):
        x = rng.uniform(1, 2, (8, 1)) * shape + 0j
        exact = dft(x)
        for budget in (1e-2, 1e-9):
            for known in (model, None):
                choice = explain(x, max_error=budget, model=known)
                assert l2_error(choice.values, exact) <= choice.predicted_error


def test_weak_bins_make_the_choice_depend_on_the_input(model, rng):
    noise = complex_noise(rng, 512)
    options = {"max_error": 1e-4, "model": model}
    assert explain(noise + 1e4, **options).candidate == "stockham-float"
    assert explain(noise, measure="weak", **options).candidate == "stockham-float"
    predicted = explain(noise + 1e4, measure="weak", **options)
    assert predicted.candidate == "scipy-double" and not predicted.discarded


def test_a_row_that_the_prediction_passed_over_is_caught_by_the_check(model, rng):
    x = complex_noise(rng, 40, 512)
    x[17] += 1e4
    choice = explain(x, max_error=1e-4, measure="weak", model=model)
    assert choice.candidate == "scipy-double" and "stockham-float" in choice.discarded
    assert weak_error(choice.values[17], dft(x[17])) < 1e-4


@pytest.mark.parametrize(
    ("spoil", "name", "why"),
    [
        (lambda row: row * 1e4, "stockham-float", "overflow half"),
        (lambda row: row * 1e-6, "stockham-float", "underflow half"),
        (lambda row: row + 1e40 * (np.arange(512) == 301), "scipy-double", "overflow float"),
        (lambda row: row * 1e-42, "scipy-double", "underflow float"),
        (lambda row: row * 1e-170, "scipy-double", "far out of range"),
        (lambda row: row * 1e170, "scipy-double", "far out of range"),
    ],
)
def test_one_row_out_of_range_gets_a_wider_choice(model, spoil, name, why, rng):
    x = complex_noise(rng, 5, 512)
    x[3] = spoil(x[3])
    choice = explain(x, max_error=1e-2, model=model)
    assert choice.candidate == name and why in str(choice)
    assert l2_error(choice.values, dft(x)) < 1e-2


@pytest.mark.parametrize("measure", ["l2", "weak"])
@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_row_that_is_not_finite_spoils_no_other(model, measure, dtype, value, rng):
    x = complex_noise(rng, 3, 64).astype(dtype)
    x[1, 5], x[2] = value, 0
    choice = explain(x, max_error=1e-7, measure=measure, model=model)
    assert choice.candidate == "scipy-double" and not np.isfinite(choice.values[1]).any()
    assert l2_error(choice.values[0], dft(x[0])) < 1e-7 and not choice.values[2].any()
    assert "not finite" in str(explain(x, max_error=1e-2, measure=measure, model=model))


def test_what_is_unlike_the_training_gets_the_safe_choice(model, rng):
    for length in (16, 2048):
        choice = explain(complex_noise(rng, length), max_error=1e-2, model=model)
        assert choice.candidate == "scipy-double" and "no length like" in choice.reason
    only_spikes = replace(model, cells=frozenset([0]))
    choice = explain(complex_noise(rng, 512), max_error=1e-2, model=only_spikes)
    assert choice.candidate == "scipy-double" and "unlike the training" in str(choice)


def test_no_look_is_taken_where_it_cannot_pay(model, rng):
    x, slow_look = complex_noise(rng, 512), preferring(model, *NARROWEST_FIRST, look=1.0)
    for measure, name in (("l2", "scipy-float"), ("weak", "scipy-double")):
        choice = explain(x, max_error=1e-2, measure=measure, model=slow_look)
        assert choice.candidate == name and not choice.looked


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("dtype", ["c16", "c8", "f8", "f4"])
def test_the_host_keeps_the_budget_at_every_scale(on_host, dtype, workers, rng):
    (model, library), x = on_host, rng.uniform(1, 2, (64, 512))
    widest = 300 if dtype in ("c16", "f8") else 38
    chosen = {}
    for power in (-widest, -44, -40, -38, -36, -33, -20, 0, 20, 35, 36, 38, widest):
        rows = x.astype(dtype)
        rows[61] = x[61] * 10.0**power
        for norm in ("backward", "forward"):
            with scipy.fft.set_workers(workers):
                choice = explain(rows, norm=norm, max_error=1e-6, model=model)
            exact = np.fft.fft(rows[60:].astype(np.clongdouble), norm=norm)
            assert l2_error(choice.values[60:], exact) <= choice.predicted_error <= 1e-6
            chosen[power] = choice.candidate.removeprefix(library), choice.looked
    assert chosen[0] == chosen[20] == ("-float", workers > 1)
    assert chosen[-40] == chosen[38] == ("-double", True)


def test_faint_tails_do_not_keep_a_strong_row_from_float(on_host):
    model, library = on_host
    pulse = np.exp(-(np.linspace(-20, 20, 512) ** 2))
    with np.errstate(all="raise"):
        choice = explain(pulse, max_error=1e-6, model=model)
    assert choice.candidate == f"{library}-float" and not choice.looked
    assert l2_error(choice.values, dft(pulse)) < 1e-6
    beside_silence = explain(np.array([pulse, 0 * pulse]), max_error=1e-6, model=model)
    assert beside_silence.candidate == f"{library}-float" and beside_silence.looked


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_the_host_notices_what_is_not_finite(on_host, value, rng):
    (model, library), x = on_host, complex_noise(rng, 3, 512)
    x[1, 77] = value
    for rows in (x, x.astype("c8"), x.real):
        choice = explain(rows, max_error=1e-3, model=model)
        assert choice.candidate == f"{library}-double" and "not finite" in str(choice)
        assert l2_error(choice.values[::2], dft(rows[::2])) < 1e-6


@pytest.mark.parametrize("length", [512, 600, 1000])
def test_the_bound_holds_for_peaks_whose_roundings_do_not_average_out(on_host, length, rng):
    for real in (False, True):
        x = signals.draw(signals.peaks, rng, (200, length), real)
        choice = explain(x, max_error=1e-5, model=on_host[0])
        assert choice.candidate == f"{on_host[1]}-float"
        assert l2_error(choice.values, np.fft.fft(x)) <= choice.predicted_error


def test_a_plan_does_what_the_functions_do(model, rng):
    options = {"n": 128, "axis": 0, "norm": "ortho", "max_error": 1e-5, "model": model}
    kept = plan(np.empty((100, 3)), inverse=True, **options)
    x = rng.standard_normal((100, 3))
    first = kept(x)
    assert kept.explain(x * 1e40).candidate == "scipy-double"
    assert kept.explain(x).candidate == "stockham-float"
    np.testing.assert_array_equal(first, ifft(x, **options))
    for other in (x.T, x.astype("f4")):
        with pytest.raises(fpviz.Error, match=r"for float64 of shape \(100, 3\)"):
            kept(other)


def test_a_timed_plan_goes_by_its_own_times(model, monkeypatch, rng):
    seconds = {"scipy-double": 2, "scipy-float": 3, "split-double": 4, "split-float": 1}
    monkeypatch.setattr(race, "as_chosen", lambda rows, candidate, device: candidate.name)
    monkeypatch.setattr(race, "seconds_of", seconds.get)
    x, model = complex_noise(rng, 512), preferring(model, "scipy-double", "split-float")
    options = {"max_error": 1e-5, "candidates": "host", "model": model}
    assert plan(x, **options).explain(x).candidate == "scipy-double"
    assert plan(x, timed=True, **options).explain(x).candidate == "split-float"


def test_a_timed_plan_outlasts_a_candidate_that_fails(model, rng):
    x = complex_noise(rng, 2, 512)
    kept = plan(x, max_error=1e-2, timed=True, model=replace(model, device="one that is gone"))
    assert l2_error(kept(x), dft(x)) < 1e-6


def test_times_follow_the_rows_that_fill_no_vector(model):
    double, single = {1: 2, 2: 2, 3: 4, 4: 4, 8: 8}, {1: 2, 2: 4, 3: 6, 4: 2, 8: 4}
    looks = {"l2": 1, "weak": 1}
    timings = tuple(
        Timing(n, rows, False, {"scipy-double": n * each, "scipy-float": n * single[rows], **looks})
        for n in (64, 256)
        for rows, each in double.items()
    )
    bounds = {name: model.bounds["power of two"][name] for name in ("scipy-double", "scipy-float")}
    made_up = replace(model, timings=timings, bounds={"power of two": bounds})
    for rows, expected in {2: (2, 4), 7: (8, 8), 16: (16, 8), 18: (18, 12)}.items():
        seconds = made_up.seconds(128, rows, False)
        assert (seconds["scipy-double"] / 128, seconds["scipy-float"] / 128) == expected


def test_a_model_of_the_first_release_still_chooses(monkeypatch, rng):
    file = VERSION_1 / "fft_model.json"
    monkeypatch.setattr(store, "library_versions", lambda: json.loads(file.read_text())["versions"])
    old = preferring(store.load(file), "scipy-float", "scipy-double")
    for x in (complex_noise(rng, 5, 512), rng.standard_normal((5, 512))):
        for budget, name in ((1e-5, "scipy-float"), (1e-9, "scipy-double")):
            choice = explain(x, max_error=budget, model=old)
            assert choice.candidate == name and l2_error(choice.values, dft(x)) <= budget
    assert fft(x, max_error=1e-5, model=file).shape == x.shape


def test_candidates_can_be_limited_and_may_fail(model, rng):
    x = complex_noise(rng, 512)
    assert explain(x, max_error=1e-2, candidates="scipy", model=model).candidate == "scipy-float"
    assert explain(x, candidates="device", model=model).candidate == "stockham-double"
    choice = explain(x, max_error=1e-2, model=replace(model, device="one that is gone"))
    assert choice.candidate == "scipy-float" and "is absent" in choice.passed_over["stockham-half"]


@pytest.mark.parametrize(("scale", "budget"), [(1, 1e-9), (1e37, 1e-3), (1e-43, 1e-6)])
def test_a_result_is_wider_than_numpys_where_the_budget_needs_it(scale, budget, rng):
    x = (scale * rng.uniform(1, 2, 256)).astype("f4")
    values = fft(x, max_error=budget)
    assert values.dtype == complex and l2_error(values, dft(x)) < budget


def test_a_budget_that_nothing_keeps_is_refused():
    with pytest.raises(fpviz.Error, match="No FFT can keep"):
        fft(np.ones(60), max_error=1e-14, measure="weak")


@pytest.mark.parametrize(
    "options",
    [
        *({"max_error": each} for each in (0, -1, 1e-17, np.nan, np.inf, "1e-3", True)),
        *({"x": each} for each in (3.0, [], ["a"], [[1], [1, 2]], [None])),
        *({"n": each} for each in (0, -4, 2.5)),
        *({"candidates": each} for each in ("fftw", [], 3, [["scipy"]])),
        {"axis": 2},
        {"norm": "unit"},
        {"norm": []},
        {"measure": []},
        {"measure": "max"},
        {"device": "nowhere"},
        {"model": "absent.json"},
    ],
    ids=str,
)
def test_bad_arguments(options):
    with pytest.raises(fpviz.Error):
        fft(**{"x": np.ones(8), **options})


def test_the_stored_model_is_found_as_soon_as_there_is_one(home, path, model):
    x = np.arange(512)
    choice = explain(x, max_error=1e-5)
    assert choice.candidate == "scipy-double" and "fpviz calibrate" in choice.reason
    home.mkdir()
    store.save(model, home / path.name)
    for device in (None, path.stem):
        assert explain(x, max_error=1e-5, device=device).candidate == "stockham-float"


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (lambda fields: [], "something else"),
        (lambda fields: fields | {store.FORMAT: 99}, "format is 99"),
        (lambda fields: fields | {"versions": {"scipy": "0.1"}}, "scipy 0.1"),
        (lambda fields: fields | {"timings": []}, "incomplete"),
        (lambda fields: fields | {"cells": ["x"]}, "wrong at cells"),
    ],
)
def test_a_damaged_or_stale_model_is_not_used(home, path, damage, why):
    home.mkdir()
    (file := home / path.name).write_text(json.dumps(damage(json.loads(path.read_text()))))
    choice = explain(np.arange(512), max_error=1e-2)
    assert choice.candidate == "scipy-double" and why in choice.reason
    with pytest.raises(fpviz.Error, match=why):
        fft(np.arange(512), model=file)


def test_calibrating_overwrites_nobodys_file(tmp_path, capsys):
    (own := tmp_path / "notes.json").write_text("{}")
    assert main(["calibrate", "-o", str(own)]) == 2 and own.read_text() == "{}"
    assert "Will not overwrite" in capsys.readouterr().err
    assert main(["calibrate", "--longest", "5"]) == 2


def test_the_test_is_of_what_was_left_out(calibrated, assessment):
    assert not {*testing.LENGTHS} & {*training.TIMED, *training.OTHERS}
    cases, scores = assessment.cases, assessment.scores().set_index(["policy", "pool", "measure"])
    assert set(cases["family"].values[cases["held_out"]]) == {f.__name__ for f in signals.HELD_OUT}
    scores = scores.sort_index()
    assert (scores.loc["model", "missed"] == 0).all()
    assert {pool for _, pool, _ in scores.index} == {"all", "device", "scipy", "stockham"}
    assert set(assessment.scores("input")["input"]) == set(INPUTS.values())
    assert (scores.loc["hindsight", "right"] == 1).all()
    assert (scores.loc["hindsight", "speedup"] >= 1).all()
    floats = cases.sel(candidate="scipy-float", measure="l2")
    assert 0.3 < (floats["measured"] / floats["predicted"]).median() < 1
    assert f"{scores.loc[('model', 'all', 'l2'), 'right']:.1%}" in calibrated[1]


def test_the_charts_show_the_measurements(assessment):
    cases = assessment.cases.sel(measure="l2")
    bands = BestChoice(assessment, pool="device").table().query("length == 128")
    noise = cases.isel(case=0).sel(candidate=["stockham-double", "stockham-float", "stockham-half"])
    assert bands["candidate"].iloc[0] == "stockham-double"
    assert bands["candidate"].iloc[-1] == noise["seconds"].idxmin().item()
    assert (
        len(PredictedError(assessment).table())
        == (cases["predicted"] * cases["measured"] > 0).sum()
    )


@pytest.mark.slow
def test_the_view_of_a_saved_calibration(path, assessment):
    scores = assessment.scores().set_index(["policy", "pool", "measure"])["right"]
    with (
        running(APP, path.with_suffix(".nc"), "--no-browser", "--port", 0) as (_, url),
        chromium() as browser,
    ):
        page = browser.new_page()
        page.goto(url)
        page.locator(".fft-measure select").select_option(label="Weak bins")
        page.locator(".fft-pool select").select_option(label="On the device")
        expect(page.locator(".fft-scores")).to_contain_text(
            f"{scores['model', 'device', 'weak']:.1%}"
        )
        expect(page.locator(".fft-map")).to_contain_text("weak bins")
        page.locator(".fft-input select").select_option(label="float32")
        expect(page.locator(".fft-map")).to_contain_text("for float32 input")
        expect(page.locator(".fft-errors canvas").first).to_be_visible()
