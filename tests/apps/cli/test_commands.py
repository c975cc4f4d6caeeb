"""The commands, with the real engine."""

import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest

import fpviz
from fpviz import analysis
from fpviz.apps.cli import main
from fpviz.compiler import toolchain

COMMAND = [sys.executable, "-m", "fpviz"]
KERNEL = """#include "offset.h"
__kernel void shift(__global const float *x, __global float *y) {
  int i = get_global_id(0);
  y[i] = (x[i] + OFFSET) - OFFSET;
}
"""
WORKLOAD = """source = "shift.cl"
[params]
n = 64
[buffers]
x = { file = "data.nc", format = "npy" }
y = { shape = [64] }
[[launch]]
kernel = "shift"
global = ["n"]
"""
ANALYZE = ["analyze", "shift.toml", "-I", "include", "-DBIG=4096.0f", "--samples", "2"]
X = np.random.default_rng(0).uniform(0, 1, 64).astype("f4")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("include").mkdir()
    Path("include/offset.h").write_text("#define OFFSET BIG\n")
    Path("shift.cl").write_text(KERNEL)
    Path("shift.toml").write_text(WORKLOAD)
    with Path("data.nc").open("wb") as stream:
        np.save(stream, X)


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr(analysis, "stages", lambda *_: pytest.fail("The work was started."))


def expected_error(count=64):
    x = X[:count]
    error = ((x + np.float32(4096)) - np.float32(4096)).astype("f8") - x
    return np.linalg.norm(error) / np.linalg.norm(x.astype("f8"))


def test_the_options_reach_the_engine_and_the_result_is_saved(capsys):
    options = ["--set", "n=32", "--seed", "7", "--keep-samples", "--json", "-o", "result.nc"]
    assert main([*ANALYZE, *options, "--max-error", "1e-6"]) == 1
    data = json.loads(capsys.readouterr().out)
    assert data["error"] == pytest.approx(expected_error(32)) and data["over_budget"]
    assert (data["provenance"]["seed"], data["outputs"]["y"]["sample_count"]) == (7, 2)
    assert fpviz.load("result.nc").error == data["error"]


def test_the_report_goes_to_stdout_and_progress_to_stderr(capsys):
    assert main([*ANALYZE, "--precisions", "--max-error", "1"]) == 0
    out, err = capsys.readouterr()
    for part in ("^ float sub", f"{expected_error():.2e}", "Faithful", "transfers", "Within"):
        assert part in out and part not in err
    assert err


def test_a_job_runs_elsewhere_and_is_collected(capsys):
    assert main([*ANALYZE, "--write-job", "job.pyz"]) == 0
    node = [sys.executable, "job.pyz", "-o", "outcome.npz"]
    subprocess.run(node, env=toolchain.ensure().environment(), check=True)
    assert main(["collect", "outcome.npz", "--json", "-o", "r.nc", "--max-error", "1e-6"]) == 1
    assert json.loads(capsys.readouterr().out)["error"] == pytest.approx(expected_error())
    assert fpviz.load("r.nc").faithful
    assert main(["collect", "outcome.npz", "-o", "outcome.npz"]) == 2


def test_a_starter_runs_as_printed(capsys):
    assert main(["starter", "shift.cl", "-Iinclude", "-DBIG=4096.0f"]) == 0
    Path("starter.toml").write_text(capsys.readouterr().out)
    assert main(["analyze", "starter.toml", "--samples", "0"]) == 0
    assert "invented" in capsys.readouterr().out


def test_devices_and_samples_are_listed(capsys):
    assert main(["devices", "--json"]) == 0
    keys = [device["key"] for device in json.loads(capsys.readouterr().out)["devices"]]
    assert main(["devices"]) == 0 and f"{keys[0]} (default)" in capsys.readouterr().out
    assert main(["samples"]) == 0 and "variance" in capsys.readouterr().out


@pytest.mark.parametrize(
    "name", ["shift.cl", "shift.toml", "include/offset.h", "data.nc", "link.nc", "no/r.nc", "."]
)
@pytest.mark.parametrize("flag", ["-o", "--write-job"])
def test_a_bad_destination_is_refused_before_the_work(no_work, capsys, flag, name):
    Path("link.nc").symlink_to("shift.cl")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert main([*ANALYZE, flag, name]) == 2 and name in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_a_failed_save_keeps_the_report_and_the_result(monkeypatch, capsys):
    replace = Path.replace

    def full(draft, target):
        if Path(target).name == "result.nc":
            raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", full)
    assert main([*ANALYZE, "-o", "result.nc"]) == 2
    out, err = capsys.readouterr()
    (rescued,) = Path.cwd().glob("fpviz-result-*.nc")
    assert "Outputs" in out and "quota" in err and str(rescued) in err
    assert fpviz.load(rescued).error == pytest.approx(expected_error())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["analyze", "missing\x1b[2J.cl"], "missing\\x1b[2J.cl"),
        (["analyze", "shift.toml"], "offset.h"),
        (["analyse", "shift.toml"], "Did you mean 'analyze'"),
        (["collect", "shift.cl"], "shift.cl"),
        (["collect", "missing.npz"], "missing.npz"),
        (["--port", "70000"], "not a port"),
        ([*ANALYZE, "--max-error", "nan"], "finite"),
        ([*ANALYZE, "--set", "n"], "NAME=VALUE"),
        ([*ANALYZE, "--set", "rows=3"], "rows"),
        ([*ANALYZE, "--samples", "-1"], "samples"),
        ([*ANALYZE, "--timeout", "0"], "timeout"),
        ([*ANALYZE, "--device", "abacus"], "abacus"),
        ([*ANALYZE, "--write-job", "job.pyz", "--json"], "fpviz collect"),
        ([*ANALYZE, "--write-job", "job.pyz", "--device", "pocl"], "on the node"),
    ],
)
def test_bad_input_is_named(capsys, arguments, cause):
    with pytest.raises(SystemExit) as stop:
        sys.exit(main(arguments))
    out, err = capsys.readouterr()
    assert stop.value.code == 2 and not out and cause in err and "internal error" not in err


def test_a_bug_is_not_mistaken_for_an_error_over_budget(monkeypatch, capsys):
    monkeypatch.setattr(analysis, "stages", lambda *_: 1 / 0)
    assert main(ANALYZE) == 2 and "internal error" in capsys.readouterr().err


def test_no_command_means_serve(monkeypatch):
    from fpviz.apps import dashboard

    service, serve = MagicMock(), MagicMock()
    monkeypatch.setattr(dashboard, "Service", service)
    monkeypatch.setattr(dashboard, "serve", serve)
    assert main([]) == main(["shift.cl", "--no-browser", "--seed", "3", "-DA"]) == 0
    default, (target, settings, options) = (call.args for call in service.call_args_list)
    assert default[:2] == (None, analysis.Settings())
    assert (target, settings.seed, options["defines"]) == ("shift.cl", 3, ["A"])
    assert [call.kwargs["open_browser"] for call in serve.call_args_list] == [True, False]


def test_a_closed_pipe_keeps_the_status_and_the_result():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, *ANALYZE, "--max-error", "0", "-o", "result.nc"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 1 and "Error" not in done.stderr and Path("result.nc").exists()


def test_control_c_stops_quietly():
    Path("shift.cl").write_text(KERNEL.replace("y[i] =", "while (y[i] < 1) y[i] *="))
    with subprocess.Popen(
        [*COMMAND, *ANALYZE],
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        child.stderr.readline()
        child.stderr.readline()
        os.killpg(child.pid, signal.SIGINT)  # As a terminal does.
        said = child.stderr.read()
    assert child.returncode == 2 and "interrupted" in said and "Traceback" not in said


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fpviz", "analyze", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--max-error" in done.stdout and "fpviz.apps.cli" in imported
    assert not imported & {"numpy", "rich", "panel", "pydantic"}
