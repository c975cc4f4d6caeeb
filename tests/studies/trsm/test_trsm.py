"""The blocked triangular solve and its twin, against SciPy, mpmath and CLBlast."""

import itertools
import json
import math
import os
import queue
from ctypes.util import find_library
from dataclasses import replace

import mpmath
import numpy as np
import panel as pn
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fpviz
from fpviz.analysis import Settings
from fpviz.apps.cli import main
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.views.tabs import offered
from fpviz.apps.dashboard.widgets.clickable import Clickable
from fpviz.studies.trsm.bench import Bench
from fpviz.studies.trsm.course import stages
from fpviz.studies.trsm.model import BLOCKS, CLBLAST, SUBSTITUTION, TUNED, Race
from fpviz.studies.trsm.scope import BRIEF, Scope
from fpviz.studies.trsm.systems import System, factor_system

CASES = [
    dict(zip(("right", "upper", "transposed", "unit"), flags, strict=True))
    for flags in itertools.product((0, 1), repeat=4)
]
TINY = Scope(
    precisions=(32,),
    blocks=(4, 32),
    order=60,
    conditions=(1e1, 1e5),
    size=40,
    other_sizes=(),
    tiles=(4,),
    lanes=(1,),
    groups=((16, 1),),
    rounds=1,
    tune_clblast=False,
)
RACE = Race(32, 8, "right", {TUNED: (1.0,), CLBLAST: (2.0,)}, {TUNED: 0.0, CLBLAST: 0.0})


def random_system(n, m, case, dtype="f4", seed=0):
    """Also gives op(A). What a solver must not read is NaN."""
    draws = np.random.default_rng(seed)
    whole = (draws.uniform(-1, 1, (n, n)) / n**0.5 + 2 * np.eye(n)).astype(dtype)
    read = np.tri(n, k=-case["unit"], dtype=bool)
    read = read.T if case["upper"] else read
    meant = np.where(read, whole, np.eye(n))
    b = draws.normal(size=(m, n) if case["right"] else (n, m)).astype(dtype)
    return System(np.where(read, whole, np.nan), b, case), meant.T if case["transposed"] else meant


@pytest.fixture(scope="module")
def benches():
    made = {device.key: Bench(device, fpviz.Monitor()) for device in fpviz.devices()}
    yield made
    for bench in made.values():
        bench.close()


@pytest.mark.parametrize("solver", [BLOCKS, SUBSTITUTION])
@pytest.mark.one_device
def test_every_case_is_solved(benches, device, solver):
    for case in CASES:
        system, meant = random_system(37, 5, case)
        x = benches[device].kernels(system, solver, {"alpha": 0.5})(True)[1] * 2
        product = x @ meant if case["right"] else meant @ x
        np.testing.assert_allclose(product, system.b, atol=1e-5)
        assert system.difference(x) < 1e-6 and max(system.errors(x)) < 1e-6


@settings(max_examples=12)
@given(
    n=st.integers(1, 40),
    m=st.integers(1, 40),
    block=st.integers(1, 45),
    case=st.sampled_from(CASES),
)
@pytest.mark.slow
def test_any_size_and_block_with_vectors_in_double(benches, device, n, m, block, case):
    system, _ = random_system(n, m, case, "f8")
    params = {"block": block, "tile": 3, "lanes": 4, "group": 2, "group_rows": 2}
    assert system.difference(benches[device].kernels(system, BLOCKS, params)(True)[1]) < 1e-14


def test_half(benches):
    bench = next((each for each in benches.values() if each.device.fp16), None)
    if bench is None:
        pytest.skip("No device has half.")
    system, _ = random_system(20, 3, CASES[0], "f2")
    assert 1e-5 < system.difference(bench.kernels(system, BLOCKS, {"block": 8})(True)[1]) < 5e-3


def test_errors_are_those_of_mpmaths_own_solver():
    system = factor_system(12, 1, 1e8, 64, random_b=False)
    x = system.by_scipy(float)
    with mpmath.workprec(300):
        a, b, ours = (mpmath.matrix(each.tolist()) for each in (system.a, system.b, x))
        exact = mpmath.lu_solve(a, b)
        forward = mpmath.norm(ours - exact) / mpmath.norm(exact)
        residual = mpmath.norm(a * ours - b) / mpmath.norm(b)
    assert system.errors(x) == pytest.approx((float(forward), float(residual)), rel=1e-5, abs=0)
    assert system.condition == pytest.approx(1e8, rel=1e-6)
    assert system.errors(x * np.nan) == (math.inf, math.inf)


@pytest.mark.slow
def test_the_samples_errors_are_mpmaths(benches):
    bench = next(iter(benches.values()))
    for case in (CASES[0], CASES[-3]):
        system = bench.blur(100, 4, 1e4, 32, **case)
        assert system.condition == pytest.approx(1e4, rel=0.1)
        params = {**system.params, "condition": 1e4}
        sweep = fpviz.sweep("trsm", {"residual": [0, 1]}, params=params)
        expected = system.errors(bench.kernels(system, BLOCKS, {})(True)[1])
        assert sweep.points.error.values == pytest.approx(expected, rel=0.02)


@pytest.fixture(scope="module")
def study():
    """Without CLBlast, which is slow to build its kernels."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fpviz.studies.trsm.course.find_library", lambda name: None)
        *_, last = stages(None, TINY, fpviz.Monitor())
    assert not last.races and "no CLBlast" in [caveat.kind for caveat in last.caveats]
    return replace(last, races=(RACE,))


@pytest.mark.slow
def test_large_blocks_cost_accuracy_only_when_ill_conditioned(study):
    for ill, (least, most) in ((False, (0.2, 5)), (True, (10, 1e3))):
        rows = [r for r in study.solved if r.system == "blur" and (r.condition > 1e3) == ill]
        residuals = {row.label: row.residual for row in rows}
        assert least < residuals["block 32"] / residuals[SUBSTITUTION] < most
        assert max(residuals[name] for name in ("block 4", "SciPy", SUBSTITUTION)) < 5e-7
    shares = [each for each in study.shares if (each.measure, each.block) == ("residual", 32)]
    assert sum(each.share for each in shares if each.kernel in ("invert", "multiply")) > 0.9


@pytest.mark.slow
def test_clblast_solves_the_same_systems():
    if not find_library("clblast"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("CLBlast is not installed.")
    *_, study = stages(None, TINY, fpviz.Monitor())
    assert len(study.races) == 4
    for race in study.races:
        assert max(race.differences.values()) < 1e-3
        assert race.speedup == race.time(CLBLAST) / race.time(TUNED)
    assert "as shipped" in study.verdict


def test_a_wrong_solution_has_no_time():
    assert RACE.speedup == 2
    for name in (TUNED, CLBLAST):
        assert math.isnan(replace(RACE, differences=RACE.differences | {name: 0.5}).speedup)


@pytest.mark.slow
def test_the_front_is_what_nothing_beats(study, rng):
    points = rng.uniform(size=(40, 2))
    trials = [replace(study.trials[0], seconds=(time,), residual=error) for time, error in points]
    unbeaten = [t for t, p in zip(trials, points, strict=True) if not (points < p).all(1).any()]
    front = replace(study, trials=tuple(trials)).front("residual")
    assert front == sorted(unbeaten, key=lambda trial: trial.seconds)


@pytest.mark.slow
def test_a_study_is_saved_and_exported(study, tmp_path):
    spoilt = replace(study.trials[0], forward=math.inf)
    replace(study, trials=(spoilt, *study.trials)).save(tmp_path / "trsm.nc")
    opened = fpviz.load(tmp_path / "trsm.nc")
    assert (opened.solved, opened.races) == (study.solved, study.races)
    assert opened.trials[0] == spoilt
    fpviz.export(opened, tmp_path, name="t", only=["residual-front", "table-clblast"])
    assert "Speed-up" in (tmp_path / "t-table-clblast.csv").read_text()
    assert "mpmath" in (tmp_path / "t-residual-front.txt").read_text()


@pytest.mark.slow
def test_the_dashboard_shows_a_saved_study(study, tmp_path):
    study.save(saved := tmp_path / "trsm.nc")
    posted = queue.SimpleQueue()
    tab = Tab(Service(saved, Settings(), {}, trusted=True), posted.put)
    tab.begin()
    while tab.progress.running:
        posted.get(timeout=60)()
    assert list(offered(tab)) == [tab.viewing.view] == ["TRSM"]
    layout = offered(tab)["TRSM"].make(tab).layout
    [menu], [plot] = layout.select(pn.widgets.Select), layout.select(pn.pane.Bokeh)
    assert plot.object.yaxis.axis_label.text == "Residual"
    menu.value = "residual-blame"
    assert plot.object.yaxis.axis_label.text == "Blame"
    assert "Speed-up" in layout.select(Clickable)[0].html
    tab.close()


@pytest.mark.slow
def test_the_command_measures_saves_and_shows_again(study, monkeypatch, tmp_path, capsys):
    asked = []
    monkeypatch.setattr(
        "fpviz.studies.trsm.study.stages", lambda *given: asked.append(given) or iter([study])
    )
    assert main(["trsm", "--brief", "--device", "some", "-o", str(tmp_path / "s.nc")]) == 0
    assert asked[0][:2] == ("some", BRIEF) and study.verdict in (said := capsys.readouterr().out)
    assert main(["trsm", str(tmp_path / "s.nc")]) == 0 and capsys.readouterr().out == said
    assert main(["trsm", str(tmp_path / "s.nc"), "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["races"]) == len(study.races)


def test_a_library_that_is_not_there_is_refused(benches, tmp_path):
    with pytest.raises(fpviz.Error, match="Cannot use"):
        next(iter(benches.values())).call("open_clblast", str(tmp_path / "none.so"))
