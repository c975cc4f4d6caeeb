"""A workload's device time and memory, at its own size and at ten times the work."""

import pickle
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.nsan import HERE, Port

from fpviz import workload
from fpviz.analysis import Settings
from fpviz.analysis.local import prepared
from fpviz.analysis.planning.inputs import read_inputs
from fpviz.analysis.running.runs import Runs
from fpviz.compiler import toolchain
from fpviz.monitor import Monitor
from fpviz.runtime.timing import Method, take_turns

# The n that gives about ten times the work, and the power of n that work grows with.
LARGER = {
    "nbody": (12_928, 2),
    "gemm": (1_104, 3),
    "heat": (6_464, 2),
    "orbit": (327_680, 1),
    "atomics": (41_943_040, 1),
    "sites": (163_840, 1),
}
ROUNDS = 3
TASKS = {"native": "native", "shadow": "shadow", "stochastic": "sample 0"}


def _load(name: str, larger: bool = False) -> workload.Workload:
    return workload.load(HERE / f"{name}.toml", params={"n": LARGER[name][0]} if larger else {})


@contextmanager
def _checked(loaded: workload.Workload, settings: Settings):
    """An analysis after its first, fully checked run."""
    with prepared(loaded, settings, Monitor()) as runs:
        runs.must("check", "")
        yield runs


def _timer(runs: Runs, task: str) -> Callable[[], float]:
    def seconds() -> float:
        outcome = runs.attempt(runs.tasks[task] | {"fetch": False}, "")
        if not outcome.ended_well:
            raise runs.why(task, outcome)
        return outcome.seconds

    return seconds


def times(name: str, settings: Settings, clang: str | None, scaling: bool) -> dict[str, float]:
    """Median seconds over rounds that each run everything once, so that drift affects all alike."""
    loaded = _load(name)
    with ExitStack() as stack:
        runs = stack.enter_context(_checked(loaded, settings))
        timers = {column: _timer(runs, task) for column, task in TASKS.items()}
        if scaling:
            size, power = LARGER[name]
            work = (size / loaded.params["n"]) ** power
            larger = _timer(stack.enter_context(_checked(_load(name, True), settings)), "shadow")
            timers["tenfold"] = lambda: larger() * 10 / work
        if clang:
            port = Port(clang, loaded, Path(stack.enter_context(tempfile.TemporaryDirectory())))
            port.seconds()
            arrays = runs.must("native", "").arrays
            port.check({output: arrays[f"value/{output}"] for output in loaded.outputs})
            timers["nsan"] = port.seconds
        method = Method(ROUNDS, warm_up=True)
        timed = take_turns(list(timers), lambda column, _: timers[column](), method)
    return {column: statistics.median(each) for column, each in timed.items()}


def memory(name: str, settings: Settings) -> dict[str, float]:
    """How much the shadow run's peak and the kernel's own buffers grow between the two sizes."""
    requests, own = [], []
    for loaded in (_load(name), _load(name, True)):
        with prepared(loaded, settings, Monitor()) as runs:
            loading = runs.runner.device, runs.plan.job, read_inputs(loaded)
            requests.append((loading, (runs.tasks["shadow"], runs.builds["shadow"], 2**31)))
        own.append(sum(buffer.size for buffer in loaded.buffers.values()))
    said = subprocess.check_output(
        [sys.executable, HERE / "peak_memory.py"],
        input=pickle.dumps(requests),
        env=toolchain.ensure().environment(),
    )
    small, large = map(int, said.split())
    return {"shadow bytes": large - small, "own bytes": own[1] - own[0]}
