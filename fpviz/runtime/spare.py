"""A second worker, which builds what a job will soon need into the driver's cache on disk.

A driver compiles one program at a time in each process, and a large kernel's wait is mostly that.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.runtime import pool
from fpviz.runtime.job import Device, Source


class Spare:
    """Each build is made by whichever of the two workers comes to it first."""

    def __init__(self, device: Device, threads: int | None) -> None:
        self._device, self._threads = device, threads
        self._taken: dict[tuple[str, ...], threading.Event] = {}  # Each is set once it is free.

    def _take(self, build: Source, done: threading.Event) -> threading.Event:
        return self._taken.setdefault((build["source"], *build["options"]), done)

    def wait_for(self, build: Source, monitor: Monitor) -> None:
        """Before the job's own worker builds it."""
        free = threading.Event()
        free.set()
        while not self._take(build, free).wait(0.05):
            monitor.raise_if_cancelled()

    @contextmanager
    def building(self, builds: Iterable[Source], timeout: float) -> Iterator[None]:
        """The builds may be made as they are asked for, which is on another thread."""
        own = Monitor()
        thread = threading.Thread(target=self._build, args=(builds, timeout, own), daemon=True)
        thread.start()
        try:
            yield
        finally:
            own.cancel()

    def _build(self, builds: Iterable[Source], timeout: float, monitor: Monitor) -> None:
        # Whatever goes wrong here, the job's own worker will meet and report.
        with suppress(Error), pool.borrowed("runner", monitor, self._threads) as worker:
            worker.warm_up()
            for build in builds:
                if self._take(build, done := threading.Event()) is done:
                    try:
                        worker.call("build", self._device, build, timeout=timeout, monitor=monitor)
                    finally:
                        done.set()
