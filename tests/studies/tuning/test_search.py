"""The search, on a pretended clock: errors are real, and no test depends on a timing."""

import itertools
import json
import math
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

import fpviz
from fpviz import workload
from fpviz.analysis import Settings
from fpviz.apps.cli import main
from fpviz.errors import Unreachable
from fpviz.plots import TuningFront
from fpviz.studies.request import Request
from fpviz.studies.tuning.costs import measure_costs
from fpviz.studies.tuning.cuts import Step, needed_costs
from fpviz.studies.tuning.points import Timing
from fpviz.studies.tuning.screens import Screen
from fpviz.studies.tuning.tuner import Goal, Tuner
from tests.support.modules import read, spirv
from tests.support.tuning import FAR, applied, far_case, pretend_clock

QUIET = fpviz.Monitor()
STALLS = """
    __kernel void f(__global const float *x, __global float *y) {
      int i = get_global_id(0);
      float sum = 16777216.0f, gain = sqrt(x[i]) / 3.0f;
      for (int j = 0; j < 400; j++) sum += x[j % 4];
      y[i] = sum * gain;
    }"""


@pytest.fixture(scope="module", autouse=True)
def clock():
    with pytest.MonkeyPatch.context() as monkeypatch:
        pretend_clock(monkeypatch)
        yield


@pytest.fixture
def plain_sums(monkeypatch):
    """On the pretended clock, a compensated sum would beat the double one."""
    monkeypatch.setattr("fpviz.studies.tuning.moves.Mover.sums", {})


def tuner_for(target, budget=1e-6, **settings):
    load = Request(target, {}, Settings(**settings)).load_with
    return Tuner(load(0, {}, QUIET), load, Settings(**settings), Goal(budget), QUIET)


@pytest.fixture(scope="module")
def far(tmp_path_factory):
    return far_case(tmp_path_factory.mktemp("far"))


@pytest.fixture(scope="module")
def tuned(far):
    return fpviz.tune(far, 1e-6)


@pytest.fixture(scope="module")
def tuner(far):
    return tuner_for(far)


def true_error(case, seed=0, x=None):
    """Of the files as they are, against NumPy."""
    x = workload.load(case, seed=seed).buffers["x"].contents() if x is None else x
    x = x.astype(np.longdouble)
    exact = 1 / np.sqrt((x - x[0]) ** 2 + 0.01)
    y = fpviz.analyze(case, samples=0, blame=False, seed=seed).outputs["y"].value.values
    return float(np.linalg.norm(y - exact) / np.linalg.norm(exact))


def test_the_patch_gives_the_source_and_the_errors_that_are_reported(tuned, far, tmp_path):
    best = tuned.best
    assert "float d = x[i] - x[0];  // needs double" in best.source and best.speedup > 1
    assert far.with_name("kernel.cl").read_text() == FAR == tuned.original.source
    copy = far_case(tmp_path)
    applied(best.patch, tmp_path)
    assert (tmp_path / "kernel.cl").read_text() == best.source
    errors = [true_error(copy, seed) for seed in range(3)]
    assert [best.error, *best.fresh_errors] == pytest.approx(errors, rel=1e-3)
    assert max(errors) <= 1e-6 < tuned.ideal.error
    assert tuned.share_of_ideal == (best.speedup - 1) / (tuned.ideal.speedup - 1)


def test_another_budget_picks_from_the_same_points(tuned):
    assert tuned.with_budget(1e-15).best is tuned.original
    assert tuned.with_budget(0.5).best.speedup == tuned.ideal.speedup
    impossible = tuned.with_budget(0)
    assert impossible.best is tuned.original and not impossible.met
    errors, speeds = zip(*((p.worst_error, p.speedup) for p in tuned.front), strict=True)
    assert len(errors) > 2 and errors == tuple(sorted(errors)) and speeds == tuple(sorted(speeds))


def test_a_tuning_is_saved_and_drawn(tuned, tmp_path):
    odd = replace(tuned.best, patch=tuned.best.patch + "\udcb5")
    kept = replace(tuned, points=(*tuned.points, replace(odd, name="rewrite 9")))
    kept.save(tmp_path / "tuned.nc")
    opened = fpviz.load(tmp_path / "tuned.nc")
    assert opened.table().equals(kept.table()) and opened.points[-1].patch == odd.patch
    chart = TuningFront(tuned)
    assert chart.point_at(*chart.places["all float"]) == "all float"
    fpviz.export(opened, tmp_path / "figures")
    assert "all float" in next((tmp_path / "figures").glob("*.html")).read_text()


def test_noise_is_no_speed_up(rng):
    def timing(factor, rounds=15):
        return Timing(*(tuple(f * rng.lognormal(0, 0.2, rounds)) for f in (1 / factor, 1)))

    assert sum(timing(1).speedup != 1 for _ in range(1000)) <= 20
    assert all(timing(3).speedup > 2 and timing(1 / 3).speedup < 0.5 for _ in range(50))
    assert Timing((1.0,) * 9, (1.02,) * 9).speedup == 1


def test_the_cut_is_the_best_of_all_sets(tuner, rng):
    space = tuner.space
    for _ in range(10):
        costs = {
            item: rng.uniform(1, 2) * (1 + (item[1] == "double")) for item in needed_costs(space)
        }
        step = Step(space, costs | {("convert", "float"): rng.uniform(0, 4)}, {}, "double", "float")
        sizes = range(len(step.knobs) + 1)
        every = (each for size in sizes for each in itertools.combinations(step.knobs, size))
        assert step.gain(step.cut()) >= max(map(step.gain, every)) - 0.02  # The charge for casts.


def test_a_variable_is_a_suspect_if_it_is_given_a_wider_value(tuner):
    space = tuner.space
    costs = dict.fromkeys([*needed_costs(space), ("convert", "float")], 1.0)
    step = Step(space, costs, {}, "double", "float")
    difference = frozenset(space.lines["kernel.cl", 4])
    variable = frozenset(number for number in difference if space.knobs[number].variables)
    assert step.rounding(difference) == difference - variable
    assert step.rounding(variable) == variable != frozenset()


@pytest.mark.one_device
def test_costs_come_from_the_device(device):
    found = next(each for each in fpviz.devices() if each.key == device)
    costs = measure_costs({("div", "float")}, found, Settings(device), QUIET)
    assert ("convert", "float") in costs and all(0 < cost < 1 for cost in costs.values())


@pytest.mark.one_device
def test_a_kernel_that_misses_the_budget_gets_the_least_promotion(
    write_case, rng, device, plain_sums
):
    """Intel's driver would hide the loss, by reordering the sum in so small a work-group."""
    x = rng.uniform(0.2, 0.9, 4).astype("f4")
    found = fpviz.tune(write_case(STALLS, 4, x=x, y=np.zeros(4, "f4")), 1e-6, device=device)
    assert found.original.error == pytest.approx(100 * x.sum() / 2**24, rel=0.02)
    assert "double sum = 16777216.0; float gain = sqrt(x[i]) / 3.0f;" in found.best.source
    assert found.met and not found.best.fresh_errors


def test_screens_without_a_build_agree_with_builds(tuner, write_case, rng):
    x = rng.uniform(0.2, 0.9, 4).astype("f4")
    upward = tuner_for(write_case(STALLS, 4, x=x, y=np.zeros(4, "f4")))
    for each, start in ((tuner, {}), (upward, upward.space.everything("double"))):
        step = Step(each.space, {("convert", "float"): 0}, start, "double", "float")
        screen = Screen(each.bench, step, (), 1e-6)
        knobs = list(filter(screen.needs_no_build, step.knobs))
        with ExitStack() as stack:
            harm = screen.without_building(stack)
            quick = [harm([knob]) for knob in knobs]
        built = [screen.by_building([knob]) for knob in knobs]
        each.bench.release()
        assert quick == pytest.approx(built, rel=0.05, abs=2e-7) and max(quick) > 1e-6


def test_lines_by_hand_and_a_rewrite_add_points(tuner):
    point = tuner.by_hand({("kernel.cl", 5): "float"}, QUIET)
    assert "float r = sqrt((float)d * (float)d + 0.01f);" in point.source and point.timing
    more = tuner.by_hand({("kernel.cl", 4): "fp32"}, QUIET, start=point)
    assert "float r" in more.source and more.error > 1e-4 > 1e-7 > point.error
    heat = tuner.heat_of(point, QUIET)
    assert heat.sites.type.values.tolist() == ["double", "float", "float", "double"]
    assert heat.changed == (1, 2) and heat.sites.executions.values.tolist() == [64] * 4

    emulated = tuner.by_hand({("kernel.cl", 6): "bf16"}, QUIET)
    assert emulated.timing is None and math.isnan(emulated.speedup) and 1e-4 < emulated.error < 1e-2
    assert tuner.heat_of(emulated, QUIET).sites["format"].values[-1] == "bf16"
    assert tuner.found().with_budget(1).best is not emulated

    own = tuner.rewritten({"kernel.cl": FAR.replace("1.0 / r", "1.001 / r")}, QUIET)
    assert own.error == pytest.approx(1e-3)
    for old, new, words in (
        ("x[0]", "x[64]", "has only 64 elements"),
        ("*y)", "*y, int n)", "other arguments"),
        ("sqrt", "sqr", "sqr"),
    ):
        with pytest.raises(fpviz.Error, match=words):
            tuner.rewritten({"kernel.cl": FAR.replace(old, new)}, QUIET)
    with pytest.raises(fpviz.Error, match="nothing on this line"):
        tuner.by_hand({("kernel.cl", 3): "float"}, QUIET)


@pytest.mark.slow
def test_storage_and_parameters_are_tuned_when_allowed(tmp_path):
    case = far_case(tmp_path, "[tune]\ngroup = [8, 16, 7]\nn = [32, 64]\n")
    found = fpviz.tune(case, 1e-6, storage=True)
    assert found.best.params == {"group": 8}
    assert found.best.buffers == {"x": "split_double", "y": "float"}
    notes = " ".join(caveat.message for caveat in found.caveats)
    assert "`x` as split_double, `y` as float" in notes and "n = 32 the buffers differ" in notes
    x = workload.load(case).buffers["x"].contents()
    applied(found.best.patch, tmp_path)
    assert "group = 8  # work-items" in case.read_text()
    assert true_error(case, x=x) == pytest.approx(found.best.error, rel=1e-3)


def test_a_variant_that_would_never_end_is_left_out(write_case, plain_sums):
    source = """
        __kernel void f(__global double *y) {
          double t = 1.0;
          while (t < 1.00001) t += 1e-8;
          if (t > 5.0) t = sqrt(t);
          y[get_global_id(0)] = t * 3.0;
        }"""
    found = fpviz.tune(write_case(source, 4, y=np.zeros(4)), 1e-6)
    assert any("all float" in c.message and "was stopped" in c.message for c in found.caveats)
    assert found.met and "double t" in found.best.source
    assert [(note.line, "never ran" in note.message) for note in found.fixed] == [(4, True)]


def test_a_winner_that_fails_on_fresh_seeds_is_no_winner(far):
    tuner = tuner_for(far)
    point = tuner.by_hand({("kernel.cl", 4): "float", ("kernel.cl", 5): "float"}, QUIET)
    tuner.goal = Goal(point.error)
    found = list(tuner.search(QUIET))[-1]
    lucky = next(each for each in found.points if each.name == point.name)
    assert lucky.worst_error > lucky.error and found.best.worst_error <= point.error
    assert found.best.confirmed and found.best.speedup > 1


@pytest.mark.parametrize("lost", [False, True])
def test_a_cancel_or_a_lost_cluster_keeps_what_was_found(far, lost):
    class Impatient(fpviz.Monitor):
        def progress(self, activity, fraction=None):
            if activity == "Screening operations":
                if lost:
                    raise Unreachable("The scheduler is gone.")
                self.cancel()

    with pytest.warns(UserWarning, match="stopped"):
        found = fpviz.tune(far, 1e-6, monitor=Impatient())
    assert not found.complete and [p.name for p in found.points] == ["as written", "all float"]
    assert ("The scheduler is gone." in [caveat.message for caveat in found.caveats]) == lost


def test_the_time_budget_ends_the_search(far):
    found = fpviz.tune(far, 1e-6, seconds=1e-3)
    assert found.complete and "out of time" in [caveat.kind for caveat in found.caveats]


def test_the_command_writes_a_patch_and_never_an_input(far, tuned, tmp_path, capsys):
    patch, saved, kernel = tmp_path / "a.patch", tmp_path / "a.nc", far.with_name("kernel.cl")
    given = ["tune", str(far), "--max-error", "1e-6"]
    assert main([*given, "--patch", str(patch), "-o", str(saved)]) == 0
    assert patch.read_text() == tuned.best.patch and "+  float d = " in capsys.readouterr().out
    assert main(["tune", str(saved), "--max-error", "0", "--json", "--patch", str(patch)]) == 1
    assert json.loads(capsys.readouterr().out)["best"]["source"] == FAR and not patch.read_text()
    for arguments, words in (
        ([*given, "--patch", str(kernel)], "Will not overwrite"),
        ([*given, "--seconds", "0"], "positive"),
        ([*given, "--buffer", "z"], "no buffer 'z'"),
        (given[:2], "--max-error"),
    ):
        assert main(arguments) == 2 and words in capsys.readouterr().err
    assert kernel.read_text() == FAR


def test_a_listed_name_must_be_a_parameter(tmp_path):
    with pytest.raises(fpviz.Error, match="grop"):
        fpviz.tune(far_case(tmp_path, "[tune]\ngrop = [8]\n"), 1e-6)


@pytest.mark.slow
def test_a_cuda_file_gets_a_patch(tmp_path):
    case = far_case(tmp_path)
    (tmp_path / "kernel.cu").write_text(
        "template <class T> __global__ void f(const T *x, T *y) {\n"
        "  int i = blockIdx.x * blockDim.x + threadIdx.x;\n" + FAR[FAR.index("  double d") :]
    )
    launch = 'kernel = "f<double>"\ngrid = 4\nblock = 16\n'
    case.write_text(case.read_text().replace(".cl", ".cu").partition("global")[0] + launch)
    found = fpviz.tune(case, 1e-6)
    assert "float r = sqrtf(d * d + 0.01f);" in found.best.source
    applied(found.best.patch, tmp_path)
    assert true_error(case) == pytest.approx(found.best.error, rel=1e-3)


def test_a_module_gets_advice_for_each_line(far, tmp_path):
    loaded = workload.load(far)
    module = spirv(tmp_path, "kernel.cl", FAR, "-g", "-O1", "-Xclang", "-disable-llvm-passes")
    compiled = replace(loaded, program=read(module, tmp_path, source_folders=(tmp_path,)))
    tuner = Tuner(compiled, lambda *_: compiled, Settings(), Goal(1e-6), QUIET)
    best = list(tuner.search(QUIET))[-1].best
    assert not best.patch and 1e-9 < best.error < 1e-6
    assert [line.split(" (")[0] for line in best.advice()] == [
        f"kernel.cl:{line}: double → float" for line in (5, 6)
    ]
    with pytest.raises(fpviz.Error, match="buffers cannot change type"):
        Tuner(compiled, lambda *_: compiled, Settings(), Goal(1e-6, storage=True), QUIET)


def test_an_error_of_the_drivers_own_making_is_pointed_out(tuner, monkeypatch):
    def blamed():
        return any("Suspect the compiler" in caveat.message for caveat in tuner.found().caveats)

    assert not blamed()
    original, *others = tuner.record.points
    miscompiled = replace(original, error=0.4, driver_error=0.4)
    monkeypatch.setattr(tuner.record, "points", [miscompiled, *others])
    assert blamed()
