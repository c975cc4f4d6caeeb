"""This machine's devices, and jobs on them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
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
        self._patience = max(self.timeout, self.build_timeout)
        self._spare, self._builds_slowly = Spare(self.device, self.threads, self._patience), False

    def run(self, task: Task, build: Build, fuel: int) -> Outcome:
        monitor, patience = self.monitor, self._patience
        waits = self.turns and not self._alone
        with turn(self.device, monitor, alone=False) if waits else nullcontext():
            slow = f"Building was stopped after {patience:g} s. Raise --timeout to wait longer."
            try:
                self._spare.wait_for(build, self._worker, monitor)
                if self._worker is None or not self._worker.alive:
                    borrowing = pool.borrowed("runner", monitor, self.threads)
                    self._worker = self._borrowed.enter_context(borrowing)
                    loading = self.device, self.job, self.inputs
                    self._worker.call("load", *loading, timeout=patience, monitor=monitor)
                self._build(self._worker, build)
                timeout = self.timeout + (task["sweep"]["seconds"] if "sweep" in task else 0)
                slow = _TOO_SLOW.format(timeout)
                method = "time" if self._alone else "run"
                outcome: Outcome = self._worker.call(
                    method, task, build, fuel, timeout=timeout, monitor=monitor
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

    def _build(self, worker: pool.Worker, build: Build) -> None:
        def proves_slow() -> None:
            """So it was not in the cache, and later builds will not be either."""
            self._builds_slowly = True
            self._wake_spare()

        patience, monitor = self._patience, self.monitor
        worker.call(
            "build", self.device, build, timeout=patience, monitor=monitor, late=proves_slow
        )

    def run_all(self, requests: Iterable[Request]) -> Iterator[Outcome]:
        return (self.run(*request) for request in requests)

    @contextmanager
    def expecting(self, builds: Iterable[Build]) -> Iterator[None]:
        with self._spare.expecting(builds):
            if self._builds_slowly:
                self._wake_spare()
            yield

    def _wake_spare(self) -> None:
        cores = min(len(os.sched_getaffinity(0)), self.threads or 2)
        has_core = cores > pool.at_work("runner") + pool.at_work("builder")
        # On a GPU, a second context would take memory that the job may need.
        if has_core and self.device.kind == "cpu" and not self._alone:
            self._spare.wake()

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
