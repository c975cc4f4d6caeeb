"""This machine's devices, and jobs on them."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpviz.errors import Cancelled, Error
from fpviz.monitor import Monitor
from fpviz.runtime import pool
from fpviz.runtime.backends import nvidia
from fpviz.runtime.job import Build, Device, Job, Outcome, Request, Task
from fpviz.runtime.spare import Spare
from fpviz.runtime.turns import turn

_TOO_SLOW = (
    "The kernel was stopped after {:g} s. It may have an endless loop; "
    "if it only needs longer, raise --timeout."
)
_SLOW_SECONDS = 0.35  # A few builds of this length pay for starting another worker.
_known: dict[int | None, tuple[Device, ...]] = {}


def local_devices(monitor: Monitor, threads: int | None) -> tuple[Device, ...]:
    if threads not in _known:
        try:
            with pool.borrowed("runner", monitor, threads) as worker:
                _known[threads] = worker.call(
                    "devices", timeout=pool.START_TIMEOUT, monitor=monitor
                )
        except (pool.Crashed, pool.TimedOut) as problem:
            raise Error(f"The drivers failed to start: {problem}") from None
    return _known[threads]


def unreached_gpu(monitor: Monitor, threads: int | None) -> str:
    """A sentence, if this machine has a GPU that is not among its devices."""
    if nvidia.driver_library() is None:
        return ""
    with pool.borrowed("runner", monitor, threads) as worker:
        return str(worker.call("unreached", timeout=pool.START_TIMEOUT, monitor=monitor))


@dataclass
class LocalSession:
    """A worker holds the job's inputs, and is replaced if a run kills it."""

    device: Device
    job: Job
    inputs: Mapping[str, NDArray[np.uint8]]
    timeout: float
    threads: int | None
    monitor: Monitor
    build_timeout: float = pool.START_TIMEOUT  # Or the `timeout`, if that is longer.
    turns: bool = True  # Each run waits while another process is timing.

    def __post_init__(self) -> None:
        self._worker: pool.Worker | None = None
        self._borrowed, self._alone = ExitStack(), False
        self._spare, self._builds_slowly = Spare(self.device, self.threads), False

    def run(self, task: Task, build: Build, fuel: int) -> Outcome:
        monitor, patience = self.monitor, max(self.timeout, self.build_timeout)
        waits = self.turns and not self._alone
        with turn(self.device, monitor, alone=False) if waits else nullcontext():
            slow = f"Building was stopped after {patience:g} s. Raise --timeout to wait longer."
            try:
                if self._worker is None or not self._worker.alive:
                    borrowing = pool.borrowed("runner", monitor, self.threads)
                    self._worker = self._borrowed.enter_context(borrowing)
                    loading = self.device, self.job, self.inputs
                    self._worker.call("load", *loading, timeout=patience, monitor=monitor)
                self._spare.wait_for(build, monitor)
                start = time.monotonic()
                self._worker.call("build", self.device, build, timeout=patience, monitor=monitor)
                self._builds_slowly = time.monotonic() - start > _SLOW_SECONDS
                slow = _TOO_SLOW.format(self.timeout)
                method = "time" if self._alone else "run"
                outcome: Outcome = self._worker.call(
                    method, task, build, fuel, timeout=self.timeout, monitor=monitor
                )
            except pool.TimedOut:
                return Outcome(failure=slow)
            except pool.Crashed as crash:
                return Outcome(failure=f"The driver of {self.device.key} crashed ({crash}).")
            except Cancelled:
                raise
            except Error as error:
                return Outcome(failure=str(error))
        return outcome

    def run_all(self, requests: Iterable[Request]) -> Iterator[Outcome]:
        return (self.run(*request) for request in requests)

    def expecting(self, builds: Iterable[Build]) -> AbstractContextManager[None]:
        has_core = min(len(os.sched_getaffinity(0)), self.threads or 2) > pool.at_work("runner")
        # On a GPU, a second context would take memory that the job may need.
        if self._builds_slowly and has_core and self.device.kind == "cpu":
            return self._spare.building(builds, max(self.timeout, self.build_timeout))
        return nullcontext()

    @contextmanager
    def alone(self) -> Iterator[bool]:
        waiting = turn(self.device, self.monitor, alone=True) if self.turns else nullcontext(True)
        with waiting as granted:
            self._alone = True
            try:
                yield granted
            finally:
                self._alone = False

    def close(self) -> None:
        with self._borrowed, suppress(Error):
            if self._worker and self._worker.alive:
                self._worker.call("unload", timeout=10, monitor=Monitor())
