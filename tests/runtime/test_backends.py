"""This module is a back end too, whose kernels are Python. It runs where pyopencl is missing."""

import sys
from functools import cache

import numpy as np
import pytest

from fpviz import Error
from fpviz.errors import DriverFailed
from fpviz.runtime import backends
from fpviz.runtime.job import Device, Job, Launch, Task, unshadowed
from fpviz.runtime.worker import Runner
from fpviz.studies.trsm.device import Solvers

DEVICE = Device("toy", "Toy", "NumPy", "1", "cpu", True, False, 2**20, 2**20, 1024, 8, 1)
SOURCE = """
def scale(items, a, out, factor):
    out.view("f4")[items] += a.view("f4")[items] * memoryview(factor).cast("f")[0]
"""
A = np.arange(8, dtype="f4")


def devices():
    return [DEVICE]


def open_queue(device):
    return Queue()


class Kernel:
    most_items = 4

    def __init__(self, function):
        self.function, self.arguments = function, {}

    def bind(self, arguments):
        self.arguments.update(arguments)

    def local_memory(self):
        return 0

    def launch(self, items, group, offset=None):
        if group[0] > self.most_items:
            raise IndexError("INVALID_WORK_GROUP_SIZE")
        first = offset[0] if offset else 0
        self.function(np.arange(first, first + items[0]), *self.arguments.values())
        return items[0]


class Queue:
    """A buffer is an array of bytes, and each work-item takes a second."""

    failure = IndexError
    seconds = staticmethod(sum)

    def build(self, source):
        exec(source["source"], {}, functions := {})
        return {name: Kernel(function) for name, function in functions.items()}

    def allocate(self, size):
        return np.full(size, 0xFF, "u1")

    def holding(self, array):
        return array.view("u1").copy()

    def clear(self, buffer):
        buffer[:] = 0

    def write(self, buffer, array):
        buffer[:] = array.view("u1")

    def read(self, buffer, array):
        array.view("u1")[:] = buffer

    copy = write

    def finish(self):
        pass


@pytest.fixture(autouse=True)
def table(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyopencl", None)
    monkeypatch.delitem(sys.modules, "fpviz.runtime.backends.opencl", raising=False)
    monkeypatch.setattr(backends, "BACKENDS", [*backends.BACKENDS, __name__])
    monkeypatch.setattr(backends, "_owners", cache(backends._owners.__wrapped__))
    monkeypatch.setattr(backends, "_queues", {})
    monkeypatch.setattr(backends, "_sound", {DEVICE.key})  # It builds no OpenCL C.


def work(*launches):
    """Each launch is a global size, a local size and an offset."""
    arguments = [["buffer", "a"], ["buffer", "out"], ["value", np.float32(3).tobytes().hex()]]
    common = {"kernel": "scale", "arguments": arguments, "starts": [0, 0, 0], "period": 0}
    job = Job(
        sizes={"a": A.nbytes, "out": A.nbytes},
        written=["out"],
        launches=[
            Launch(global_size=[items], local_size=[group], offset=[offset], **common)
            for items, group, offset in launches
        ],
        outputs=["out"],
        allocations=[],
        images={},
    )
    bindings = [{"role": "argument", "argument": index, "scale": 1} for index in range(3)]
    entry = {"name": "scale", "bindings": bindings, "checks": [], "tallies": []}
    return unshadowed(SOURCE, [], {"scale": entry}, []), job


def run(*launches):
    """As a session has its worker do. The run is repeated, each time from the inputs."""
    runner, (build, job) = Runner(), work(*launches)
    [device] = runner.devices()
    runner.load(device, job, {"a": A.view("u1"), "out": np.ones(8, "f4").view("u1")})
    runner.build(device, build)
    task = Task(name="run", build="run", key=0, fetch=True, after=None, tables={}, burst=True)
    return runner.run(task, build, 0)


def test_a_job_runs_on_a_back_end_that_is_only_a_line_in_the_table():
    outcome = run((8, 4, 0), (2, 2, 6))
    assert outcome.ended_well and outcome.seconds == 10
    assert outcome.arrays["value/out"].view("f4").tolist() == [1, 4, 7, 10, 13, 16, 37, 43]


def test_its_limits_and_its_failures_are_told():
    assert "toy can run this build with 4 at most" in run((8, 8, 0)).failure
    with pytest.raises(DriverFailed, match="toy could not run the kernel: index 8"):
        run((12, 4, 0))


def test_the_triangular_solves_worker_runs_on_it_too():
    solvers = Solvers()
    solvers.load(DEVICE, A, np.ones(8, "f4"))
    for _ in range(2):
        assert np.array_equal(solvers.launch(*work((8, 4, 0), (8, 4, 0)), True)[1], 1 + 6 * A)


def test_with_no_back_ends_bindings_the_error_names_them():
    backends.BACKENDS.remove(__name__)
    with pytest.raises(Error, match="pyopencl"):
        backends.devices()
