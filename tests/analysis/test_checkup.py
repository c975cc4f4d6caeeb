"""`fpviz devices --check`, and the part of it that every device must pass before it is used."""

import json

import pytest

import fpviz
from fpviz.analysis import checkup
from fpviz.apps.cli import main
from fpviz.runtime.backends import soundness
from fpviz.runtime.devices import pick_device
from tests.support.engine import refusal
from tests.support.job_files import run_job
from tests.support.stand_in import new_workers


@pytest.fixture
def one_case(monkeypatch):
    monkeypatch.setattr(checkup, "CASES", checkup.CASES[:1])
    monkeypatch.setattr(checkup, "_SCALES", {"cpu": 1, "gpu": 1})


@pytest.mark.slow
def test_every_device_passes(device):
    found = fpviz.check_device(device)
    assert found.passed and all(each.seconds for each in found.samples), str(found)


def test_a_driver_that_relaxes_arithmetic_is_refused(capsys):
    with new_workers(POCL_EXTRA_BUILD_FLAGS="-cl-fast-relaxed-math"):
        said = str(refusal("quadratic", "pocl"))
        assert "would give wrong numbers" in said and "POCL_EXTRA_BUILD_FLAGS" in said
        assert main(["devices", "--check", "--device", "pocl"]) == 2
    assert "FAIL  A float sum's error is exact" in capsys.readouterr().out


def test_a_pass_is_remembered_for_one_driver_and_a_failure_is_not(tmp_path, monkeypatch):
    device, tried, holds = pick_device(None), [], False

    def trials(device, queue):
        tried.append(device.driver)
        return {"It adds": holds}

    monkeypatch.setenv("FPVIZ_BUILD_CACHE", str(tmp_path))
    monkeypatch.setattr(soundness, "trials", trials)
    with pytest.raises(fpviz.Error, match="it adds"):
        soundness.require(device, None)
    holds, updated = True, type(device)(**vars(device) | {"driver": "newer"})
    for each in (device, device, updated, device, updated):
        soundness.require(each, None)
    assert tried == [device.driver, device.driver, "newer"]


def test_the_job_needs_only_numpy_and_bindings(one_case, tmp_path):
    job = tmp_path / "check.pyz"
    assert main(["devices", "--check", "--write-job", str(job)]) == 0
    run = run_job(job)
    assert run.returncode == 0 and "ok    summation" in run.stdout, run.stderr
    found = json.loads(job.with_suffix(".npz").read_text())
    assert found["passed"] and found["samples"][0]["seconds"]["shadow"] > 0


@pytest.mark.slow
def test_the_whole_job_is_small(tmp_path):
    checkup.write_check(job := tmp_path / "check.pyz")
    assert job.stat().st_size < 64 * 2**20


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "told"),
    [(" - ", " + ", "The value is off by"), ("(double)v", "(double)(short)v", "reference is off")],
)
def test_a_device_that_miscompiles_a_sample_fails(one_case, monkeypatch, old, new, told):
    prepared = checkup._prepared

    def miscompiled(*arguments):
        manifest, inputs = prepared(*arguments)
        for build in manifest["builds"].values():
            helpers, mark, kernel = build["source"].rpartition("__kernel")
            build["source"] = helpers + mark + kernel.replace(old, new)
        return manifest, inputs

    monkeypatch.setattr(checkup, "_prepared", miscompiled)
    found = fpviz.check_device()
    assert not found.passed and told in str(found)


@pytest.mark.parametrize(
    "words", [["--device", "pocl"], ["--write-job", "x.pyz"], ["--check", "--scheduler", "x"]]
)
def test_options_that_do_not_go_together(words, capsys):
    assert main(["devices", *words]) == 2
    assert "--check" in capsys.readouterr().err
