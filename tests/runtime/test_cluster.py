"""Against a real scheduler with two workers, of which only one has fpviz."""

import json
import socket
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import distributed
import numpy as np
import pytest
import xarray as xr

import fpviz
from fpviz import workload
from fpviz.analysis import Settings
from fpviz.analysis.local import prepared
from fpviz.apps.cli import main
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.compiler import toolchain
from fpviz.runtime.bundle import bundle
from fpviz.runtime.cluster import connection
from fpviz.runtime.turns import turn
from tests.support.captures import Memory, intercepted
from tests.support.cluster_processes import WITHOUT_FPVIZ, Cluster, until

SMALL = {"params": {"rows": 64, "n": 16}}
ENDLESS = """
__kernel void f(volatile __global float *y) {
  for (int i = 0; i < 1 << 30; i++)
    for (int j = 0; j < 1 << 30; j++) y[0] += 1;
}
"""
ONE_ITEM = 'y = { shape = [1] }\n[[launch]]\nkernel = "f"\nglobal = [1]'


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_worker()
        yield cluster


@pytest.fixture
def cluster(running):
    """The second worker has only drivers, and stands for another machine. Tests may kill it."""
    if len(running.workers) < 2:
        drivers = toolchain.ensure().environment() | {"HOME": str(running.folder)}
        running.add_worker(prelude=WITHOUT_FPVIZ, **drivers | {"CUDA_VISIBLE_DEVICES": "7"})
    until(lambda: fpviz.devices(scheduler=running.address)[0].workers == 2)
    return running


@pytest.fixture(scope="module")
def local():
    return fpviz.analyze("variance", **SMALL)


class Watch(fpviz.Monitor):
    """Acts when an activity is announced for the given time."""

    def __init__(self, activity, count, action):
        super().__init__()
        self.activity, self.count, self.action = activity, count, action

    def progress(self, activity, fraction=None):
        if activity.startswith(self.activity):
            self.count -= 1
            if not self.count:
                self.action()


def assert_same_bits(result, local):
    for name in ("sites", "tiles", "steps", "blame"):
        xr.testing.assert_identical(getattr(result, name), getattr(local, name))
    for name, output in local.outputs.items():
        xr.testing.assert_identical(result.outputs[name], output)
        assert result.outputs[name].samples.values.tobytes() == output.samples.values.tobytes()
    assert result.findings == local.findings and result.findings
    assert (result.provenance, result.faithful) == (local.provenance, True)
    assert result.caveats == local.caveats and set(result.seconds) == set(local.seconds)


def busy(cluster):
    return [address for address, tasks in cluster.client.processing().items() if tasks]


def test_an_analysis_is_spread_and_equals_the_local_one(cluster, local):
    before = cluster.executed()
    result = fpviz.analyze("variance", scheduler=cluster.address, **SMALL)
    assert_same_bits(result, local)
    assert all(count >= before[address] + 3 for address, count in cluster.executed().items())


def test_triage_replays_on_the_workers(running, tmp_path):
    source, x = "__kernel void f(__global float *x) { *x += 1e-7f; }", np.ones(1, "f4")
    intercepted(tmp_path, source, "f", ([1], [0], [0]), Memory(0, x, x + np.float32(1e-7)))
    before = sum(running.executed().values())
    table = fpviz.triage(tmp_path, scheduler=running.address)
    assert table.error[0] == pytest.approx(2.0**-23 - 1e-7, rel=1e-5)
    assert sum(running.executed().values()) >= before + 3


@pytest.mark.slow
def test_a_sweep_and_a_stress_run_equal_the_local_ones(cluster):
    options, before = {"params": {"rows": 64}}, cluster.executed()
    for study in (
        lambda **more: fpviz.sweep("variance", {"n": [8, -1, 16, 32, 64]}, **options, **more),
        lambda **more: fpviz.stress(
            "variance", format="e4m3", params=dict(SMALL["params"], offset=0), **more
        ),
    ):
        here, there = study(), study(scheduler=cluster.address)
        times = ["seconds", "seconds_min", "seconds_max"]
        xr.testing.assert_identical(there.points.drop_vars(times), here.points.drop_vars(times))
        xr.testing.assert_identical(there.sites, here.sites)
        xr.testing.assert_identical(there.points.seconds > 0, here.points.seconds > 0)
        assert (there.provenance, there.verdict) == (here.provenance, here.verdict)
    assert all(count >= before[address] + 6 for address, count in cluster.executed().items())


@pytest.mark.slow
def test_tuning_spreads_its_candidates_and_gives_them_their_local_errors(cluster, write_case, rng):
    source = """
        __kernel void f(__global const double *x, __global double *y) {
          int i = get_global_id(0);
          double lost = (x[i] + 1e5) - 1e5;
          y[i] = lost * sqrt(x[i]);
        }
    """
    case = write_case(source, 64, x=rng.uniform(1, 2, 64), y=np.zeros(64))
    here, before = fpviz.tune(case, 1e-6, seconds=0.01), cluster.executed()
    there = fpviz.tune(case, 1e-6, seconds=0.01, scheduler=cluster.address)
    errors = [{point.name: point.error for point in each.points} for each in (here, there)]
    assert errors[0] == errors[1] and len(errors[0]) > 1
    assert all(count > before[address] for address, count in cluster.executed().items())


def test_a_worker_that_is_killed_mid_run_changes_nothing(cluster, local):
    victim = [*cluster.workers][-1]

    def kill():
        """Stopped first, so that it is sure to die with work in hand."""
        children.extend(cluster.children(victim))
        for child in children:
            child.suspend()
        killing.append(threads.submit(finish))

    def finish():
        until(lambda: busy(cluster) == [victim])
        cluster.kill(victim)
        for child in children:
            child.resume()

    children, killing = [], []
    with ThreadPoolExecutor() as threads:
        monitor = Watch("Rounding stochastically", 2, kill)
        result = fpviz.analyze("variance", scheduler=cluster.address, monitor=monitor, **SMALL)
    killing[0].result()
    assert_same_bits(result, local)
    until(lambda: not any(c.is_running() and c.status() != "zombie" for c in children))


@pytest.mark.slow
def test_timings_stay_on_one_device_and_wait_until_it_is_idle(cluster):
    first, second = cluster.workers
    loaded, monitor = workload.load("variance", **SMALL), fpviz.Monitor()
    with prepared(loaded, Settings(scheduler=cluster.address), monitor) as runs:
        workers = connection.connect(cluster.address)
        places = {w.address: w.place for w in workers.start(workers.workers(None)).result()}
        runs.must("check", "")
        runs.runner.device.clock.place = places[first]
        with runs.runner.alone(), ThreadPoolExecutor() as threads:
            runs.must("native", "")
            before = cluster.executed()
            with turn(fpviz.devices()[0], monitor, alone=False):
                timing = threads.submit(list, runs.attempts([runs.tasks["native"]] * 4, ""))
                with pytest.raises(TimeoutError):
                    timing.result(0.5)
            assert all(outcome.seconds > 0 for outcome in timing.result())
            assert cluster.executed() == before | {first: before[first] + 4}
            runs.runner.device.clock.place = "a machine that has left"
            assert "has left the cluster" in runs.attempt("native", "").failure
        assert places[first] != places[second] and runs.attempt("native", "").ended_well


def test_a_timeout_and_a_cancel_stop_the_kernel_on_the_worker(cluster, write_case):
    case, monitor = write_case(ENDLESS, workload=ONE_ITEM), fpviz.Monitor()
    with pytest.raises(fpviz.Error, match=r"stopped after 0.5 s"):
        fpviz.analyze(case, scheduler=cluster.address, timeout=0.5)

    def spinning():
        children = [child for address in busy(cluster) for child in cluster.children(address)]
        return [child for child in children if child.cpu_percent(0.2) > 10]

    with ThreadPoolExecutor() as threads:
        analysis = threads.submit(fpviz.analyze, case, scheduler=cluster.address, monitor=monitor)
        try:
            [runner, *_] = until(spinning)
        finally:
            monitor.cancel()
        with pytest.raises(fpviz.Cancelled):
            analysis.result()
    until(lambda: not runner.is_running() or runner.status() == "zombie")


def test_the_command_line_and_the_picker_list_the_workers_devices(cluster, capsys):
    assert main(["devices", "--scheduler", cluster.address, "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)["devices"]
    assert [(d["key"], d["workers"]) for d in listed] == [(d.key, 2) for d in fpviz.devices()]
    settings, before = Settings(scheduler=cluster.address, samples=0), cluster.executed()
    service = Service("variance", replace(settings, blame=False), SMALL, trusted=True)
    posted = []
    state = Tab(service, posted.append)
    try:
        state.begin()
        until(lambda: (posted and posted.pop()()) or state.viewing.result or state.progress.error)
    finally:
        state.close()
        service.close()
    assert state.viewing.result
    assert {device.scheduler for device in state.kernels.devices} == {cluster.address}
    assert cluster.executed() != before


def test_a_scheduler_of_another_version_is_refused(running, monkeypatch):
    real = distributed.versions.get_package_info
    monkeypatch.setattr(
        distributed.versions, "get_package_info", lambda names: real(names) | {"python": "3.1.0"}
    )
    with pytest.raises(fpviz.Error, match=r"this machine has Python 3\.1 and"):
        connection.Cluster(running.address)


def test_a_worker_of_another_version_is_left_out_and_named(running, caplog):
    old = running.add_worker(
        prelude="from distributed import versions as v; real = v.get_package_info; "
        "v.get_package_info = lambda names: real(names) | {'distributed': '2020.1'}"
    )
    try:
        until(lambda: fpviz.devices(scheduler=running.address) and old in caplog.text)
        assert fpviz.devices(scheduler=running.address)[0].workers == len(running.workers) - 1
    finally:
        running.kill(old)
    assert "distributed 2020.1" in caplog.text


@pytest.mark.slow
def test_unlike_devices_are_kept_apart_and_the_last_worker_may_leave(running, monkeypatch):
    if "pocl" not in (device.key for device in fpviz.devices()):
        pytest.skip("It takes PoCL to play a second kind of device.")
    odd = running.add_worker(POCL_DEVICES="basic")

    def both():
        found = [d for d in fpviz.devices(scheduler=running.address) if d.key.startswith("pocl")]
        return len(found) == 2 and found

    [usual] = (device for device in fpviz.devices() if device.key == "pocl")
    [device] = (each for each in until(both) if each.name != usual.name)
    options = {"scheduler": running.address, "params": {"rows": 64}}
    with pytest.raises(fpviz.Error, match="Several devices match"):
        fpviz.analyze("variance", "pocl", **options)
    monkeypatch.setattr(connection, "PATIENCE", 2)
    monitor = Watch("Point", 2, lambda: running.kill(odd))
    with pytest.warns(UserWarning, match="stopped before it finished"):
        sweep = fpviz.sweep(
            "variance", {"n": [8, 16]}, device=device.key, monitor=monitor, **options
        )
    assert device.name in sweep.provenance.device
    assert f"Every worker that had {device.key}" in sweep.caveats[-1].message


def test_a_scheduler_that_is_not_there_is_a_clear_error(monkeypatch, capsys):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert main(["analyze", "variance", "--scheduler", address]) == 2
    assert f"Cannot reach a Dask scheduler at {address}" in capsys.readouterr().err
    for bad in ("", 8786, "pigeon://127.0.0.1:1"):
        with pytest.raises(fpviz.Error, match="scheduler"):
            fpviz.analyze("variance", scheduler=bad)


@pytest.mark.slow
def test_a_scheduler_with_no_workers_or_that_dies_is_a_clear_error(tmp_path, monkeypatch):
    with Cluster(tmp_path) as empty, ThreadPoolExecutor() as threads:
        empty.client.close()
        connection.connect(empty.address)
        with monkeypatch.context() as patch, pytest.raises(fpviz.Error, match="has no workers"):
            patch.setattr(connection, "PATIENCE", 2)
            fpviz.devices(scheduler=empty.address)
        waiting = threads.submit(fpviz.devices, scheduler=empty.address)
        until(waiting.running)
        empty.scheduler.kill()
        with pytest.raises(fpviz.Error, match=r"stopped answering|Cannot reach"):
            waiting.result()


def test_what_is_sent_to_a_worker_needs_only_numpy_and_pyopencl(tmp_path):
    (tmp_path / "bundle.pyz").write_bytes(bundle("fpviz.runtime.cluster.host"))
    program = """if True:
        import sys
        sys.path += sys.argv[1:]
        import numpy, pyopencl
        before = set(sys.modules)
        import fpviz.runtime.cluster.host, fpviz.runtime.worker, fpviz.runtime.backends.opencl
        added = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(sorted(added - sys.stdlib_module_names - {"numpy", "pyopencl", "__mp_main__"}))
    """
    paths = tmp_path / "bundle.pyz", sysconfig.get_path("platlib")
    said = subprocess.check_output([sys.executable, "-IS", "-c", program, *paths], text=True)
    assert said.strip() == "['fpviz']"


def test_without_dask_the_error_says_what_to_install():
    program = (
        "import sys; sys.modules['distributed'] = None; from fpviz.apps.cli import main; "
        "sys.exit(main(['devices', '--scheduler', 'unused']))"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.returncode == 2 and "fpviz[cluster]" in run.stderr
