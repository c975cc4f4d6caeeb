"""A hung kernel, a dead worker or a cancel costs one job, and no worker outlives its parent."""

import gc
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
import pytest

import fpviz
from fpviz.errors import Cancelled
from fpviz.monitor import Monitor
from fpviz.runtime import pool, turns
from fpviz.runtime.devices import pick_device
from fpviz.runtime.timing import own_core
from fpviz.runtime.turns import turn
from tests.support.engine import refusal, shadowed

# With a step of 0 it never ends, and its counter hides that from the check for stalls.
COUNT = """
__kernel void f(__global float *y, float stride) {
  float t = y[0];
  for (uint trip = 0; t < 8.0f || trip < 1; trip++) t += stride;
  y[0] = t;
}
"""


@pytest.fixture
def count(write_case):
    return write_case(COUNT, 1, y=np.zeros(1, "f4"), stride=3.0)


def assert_works(case, device):
    assert shadowed(case, device).outputs["y"].value.item() == 9


def workers(parent=None):
    children = psutil.Process(parent).children()
    return [c for c in children if running(c) and "fpviz.runtime.worker" in c.cmdline()]


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Interrupter(Monitor):
    """Acts once, a moment after an activity has started."""

    def __init__(self, activity, action, delay=0.5):
        super().__init__()
        self.activity, self.timer = activity, threading.Timer(delay, action, [self])

    def progress(self, activity, fraction=None):
        if activity.startswith(self.activity) and self.timer.ident is None:
            self.timer.start()


@pytest.mark.one_device
def test_an_endless_kernel_costs_one_job(count, device):
    error = refusal(count, device, params={"stride": 0}, timeout=1.5)
    assert "1.5 s" in str(error) and "--timeout" in str(error)
    assert_works(count, device)


def test_a_worker_that_dies_costs_one_job(count):
    def kill(_):
        for worker in workers():
            worker.kill()
            with suppress(ChildProcessError):  # The pool may have reaped it already.
                os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)

    assert_works(count, None)
    killer = Interrupter("Checking", kill)
    assert "crashed" in str(refusal(count, params={"stride": 0}, monitor=killer))
    killer.timer.join()  # An idle worker that is still dying would take the next job with it.
    assert_works(count, None)
    kill(None)
    assert_works(count, None)


def test_cancel_stops_a_running_kernel(count):
    assert_works(count, None)
    before = set(workers())
    with pytest.raises(Cancelled):
        fpviz.analyze(count, params={"stride": 0}, monitor=Interrupter("Checking", Monitor.cancel))
    assert set(workers()) < before
    assert_works(count, None)


def test_workers_die_with_a_killed_parent(count):
    program = """if True:
        import sys, fpviz, fpviz.monitor
        class Talker(fpviz.monitor.Monitor):
            def progress(self, activity, fraction=None):
                print(activity, flush=True)
        fpviz.analyze(sys.argv[1], samples=0)
        print("Warm", flush=True)
        fpviz.analyze(sys.argv[1], params={"stride": 0}, monitor=Talker())
    """
    with subprocess.Popen([sys.executable, "-c", program, count], stdout=subprocess.PIPE) as parent:
        try:
            assert any(line.startswith(b"Checking") for line in parent.stdout)
            time.sleep(0.5)
            orphans = workers(parent.pid)
        finally:
            parent.kill()
    deadline = time.monotonic() + 30
    while any(map(running, orphans)) and time.monotonic() < deadline:
        time.sleep(0.05)
    survivors = [orphan for orphan in orphans if running(orphan)]
    for survivor in survivors:
        survivor.kill()
    assert len(orphans) >= 2 and not survivors


@pytest.mark.one_device
def test_threads_cap_the_cores(write_case, device):
    if pick_device(device).kind != "cpu":
        pytest.skip("Only a CPU has threads to cap.")
    source = """
        __kernel void f(__global uint *y, int trips) {
          uint v = get_global_id(0);
          for (int k = 0; k < trips; k++) v = v * v + k;
          y[get_global_id(0)] = v;
        }
    """
    case = write_case(source, 512, 1, header='outputs = ["y"]', y=np.zeros(512, "u4"), trips=1)

    def seconds_after(trips):
        fpviz.analyze(case, device, samples=0, threads=1, params={"trips": trips})
        return Counter({t.id: t.user_time for worker in workers() for t in worker.threads()})

    # A driver may hand the work from one thread to another, but only one may run at a time.
    before, start = seconds_after(1), time.monotonic()
    spent = seconds_after(200_000) - before
    assert 0 < spent.total() < 1.2 * (time.monotonic() - start)


def test_analyses_in_several_threads_keep_apart(count):
    def last(stride):
        return fpviz.analyze(count, samples=0, params={"stride": stride}).outputs["y"].value.item()

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(last, [3, 5, 7, 11])) == [9, 10, 14, 11]


def test_a_suspended_process_is_waited_for_once(monkeypatch, tmp_path):
    class Waiting(Monitor):
        count = 0

        def progress(self, activity, fraction=None):
            self.count += 1

    def ask():
        with turn(device, monitor := Waiting(), alone=True) as granted:
            return granted, monitor.count > 0

    device = fpviz.devices()[0]
    monkeypatch.setattr(turns.caches, "root", lambda: tmp_path)
    monkeypatch.setattr(turns, "_LONGEST_WAIT", 0.3)
    for _ in range(2):
        with turn(device, Monitor(), alone=False):
            assert [ask(), ask()] == [(False, True), (False, False)]
        assert ask() == (True, False)


def test_a_timed_thread_keeps_off_a_pinned_helpers_core():
    allowed = os.sched_getaffinity(0)
    with ThreadPoolExecutor(1) as helper:
        helper.submit(os.sched_setaffinity, 0, {max(allowed)}).result()
        with own_core():
            assert os.sched_getaffinity(0) == (allowed - {max(allowed)} or allowed)
    assert os.sched_getaffinity(0) == allowed


def test_a_worker_outlives_the_garbage_that_held_it():
    garbage = [pool.borrowed("runner", Monitor())]
    garbage += [garbage[0].__enter__(), garbage]
    del garbage
    gc.collect()
    with pool.borrowed("runner", Monitor()) as worker:
        assert worker.call("devices", timeout=60, monitor=Monitor())
