"""A second worker, which builds what a job will soon need into the driver's cache on disk.

A driver compiles one program at a time in each process, and a new kernel's wait is mostly that.
"""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.runtime import pool
from fpviz.runtime.job import Device, Source


class Spare:
    """Each build is made by whichever of the two workers comes to it first."""

    def __init__(self, device: Device, threads: int | None, timeout: float) -> None:
        self._device, self._threads, self._timeout = device, threads, timeout
        self._expected: deque[Iterator[Source]] = deque()
        self._taken: dict[tuple[str, ...], threading.Event] = {}  # Each is set once it is free.
        self._choosing, self._monitor = threading.Lock(), Monitor()
        self._thread: threading.Thread | None = None

    @contextmanager
    def expecting(self, builds: Iterable[Source]) -> Iterator[None]:
        """The builds may be made as they are asked for, which is on either thread."""
        self._expected.append(iter(builds))
        try:
            yield
        finally:
            self._expected.clear()
            self._monitor.cancel()
            self._monitor = Monitor()

    def wake(self) -> None:
        """Returns at once. With nothing to build, the worker is only started, for a later job."""
        if self._thread is None or not self._thread.is_alive():
            self._thread = threading.Thread(target=self._work, args=(self._monitor,), daemon=True)
            self._thread.start()

    def wait_for(self, build: Source, own: pool.Worker | None, monitor: Monitor) -> None:
        """Before the job's `own` worker builds it. If it has to wait, it makes others meanwhile."""
        free = threading.Event()
        free.set()
        while not (done := self._take(build, free)).is_set():
            if not (own and own.alive and self._build_next(own, monitor)):
                done.wait(0.05)
            monitor.raise_if_cancelled()

    def _take(self, build: Source, done: threading.Event) -> threading.Event:
        return self._taken.setdefault((build["source"], *build["options"]), done)

    def _work(self, monitor: Monitor) -> None:
        with suppress(Error), pool.borrowed("builder", monitor, self._threads) as worker:
            worker.warm_up()
            while self._build_next(worker, monitor):
                pass

    def _build_next(self, worker: pool.Worker, monitor: Monitor) -> bool:
        done = threading.Event()
        try:
            if build := self._next(done):
                worker.call("build", self._device, build, timeout=self._timeout, monitor=monitor)
        except Error:  # The run that needs this build will meet the same, and report it.
            return False
        finally:
            done.set()
        return build is not None

    def _next(self, done: threading.Event) -> Source | None:
        with self._choosing:
            builds = (build for each in tuple(self._expected) for build in each)
            return next((build for build in builds if self._take(build, done) is done), None)
