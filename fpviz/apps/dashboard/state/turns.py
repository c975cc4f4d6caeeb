"""The queue for the devices."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fpviz.errors import Error
from fpviz.monitor import Monitor


class Busy(Error):
    """Too many runs are waiting already."""


class Turns:
    """First come, first served. A tab has one run at a time, so no tab can crowd another out."""

    def __init__(self, working: int = 2, waiting: int = 100) -> None:
        self._working, self._most = working, working + waiting
        self._line: list[Monitor] = []  # Those at work come first.
        self._moved = threading.Condition()

    @contextmanager
    def take(self, monitor: Monitor) -> Iterator[None]:
        with self._moved:
            if len(self._line) >= self._most:
                raise Busy("The server is busy. Try again in a minute.")
            self._line.append(monitor)
        try:
            while (place := self._place(monitor)) > 0:
                monitor.progress(f"Waiting: number {place} in the queue")
                with self._moved:
                    # Nothing announces a cancellation, hence the timeout.
                    self._moved.wait_for(lambda: self._place(monitor) != place, timeout=0.1)
                monitor.raise_if_cancelled()
            yield
        finally:
            with self._moved:
                self._line.remove(monitor)
                self._moved.notify_all()

    def is_at_work(self, monitor: Monitor) -> bool:
        with self._moved:
            return monitor in self._line[: self._working]

    def _place(self, monitor: Monitor) -> int:
        with self._moved:
            return self._line.index(monitor) + 1 - self._working
