"""This machine's devices, and jobs on them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress

import numpy as np
from numpy.typing import NDArray

from fpviz.errors import Cancelled, Error
from fpviz.monitor import Monitor
from fpviz.runtime import pool
from fpviz.runtime.job import Build, Device, Job, Outcome, Request, Task, too_slow
from fpviz.runtime.turns import turn

_known: dict[int | None, tuple[Device, ...]] = {}


def local_devices(monitor: Monitor, threads: int | None) -> tuple[Device, ...]:
    if threads not in _known:
        try:
            with pool.borrowed("runner", monitor, threads) as worker:
                _known[threads] = worker.call(
                    "devices", timeout=pool.START_TIMEOUT, monitor=monitor
                )
        except (pool.Crashed, pool.TimedOut) as problem:
            raise Error(f"The OpenCL drivers failed to start: {problem}") from None
    return _known[threads]


class LocalSession:
    """A worker holds the job's inputs, and is replaced if a run kills it."""

    def __init__(
        self,
        device: Device,
        job: Job,
        inputs: Mapping[str, NDArray[np.uint8]],
        *,
        timeout: float,
        threads: int | None,
        monitor: Monitor,
    ) -> None:
        self.device, self._loading = device, (device, job, inputs)
        self._timeout, self._threads, self._monitor = timeout, threads, monitor
        self._worker: pool.Worker | None = None
        self._borrowed = ExitStack()
        self._alone = False

    def run(self, task: Task, build: Build, fuel: int) -> Outcome:
        monitor, patience = self._monitor, max(self._timeout, pool.START_TIMEOUT)
        with nullcontext() if self._alone else turn(self.device, monitor, alone=False):
            slow = f"Building was stopped after {patience:g} s. Raise --timeout to wait longer."
            try:
                if self._worker is None or not self._worker.alive:
                    borrowing = pool.borrowed("runner", monitor, self._threads)
                    self._worker = self._borrowed.enter_context(borrowing)
                    self._worker.call("load", *self._loading, timeout=patience, monitor=monitor)
                self._worker.call("build", self.device, build, timeout=patience, monitor=monitor)
                slow = too_slow(self._timeout)
                method = "time" if self._alone else "run"
                outcome: Outcome = self._worker.call(
                    method, task, build, fuel, timeout=self._timeout, monitor=monitor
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

    @contextmanager
    def alone(self) -> Iterator[bool]:
        with turn(self.device, self._monitor, alone=True) as granted:
            self._alone = True
            try:
                yield granted
            finally:
                self._alone = False

    def close(self) -> None:
        with self._borrowed, suppress(Error):
            if self._worker and self._worker.alive:
                self._worker.call("unload", timeout=10, monitor=Monitor())
