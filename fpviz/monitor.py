"""How long-running work tells its caller where it is, and learns that it should stop."""

import threading

from fpviz.errors import Cancelled


class Monitor:
    """Subclass this to show progress. `cancel` may be called from any thread."""

    def __init__(self) -> None:
        self._cancelled = threading.Event()

    def progress(self, activity: str, fraction: float | None = None) -> None:
        """Called as each activity starts, with the share of all the work done, where known."""

    def cancel(self) -> None:
        self._cancelled.set()

    def raise_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled("Cancelled.")


class Part(Monitor):
    """For one part of larger work. It stops with the whole, and its own progress is not told."""

    def __init__(self, whole: Monitor) -> None:
        super().__init__()
        self.whole = whole

    def raise_if_cancelled(self) -> None:
        super().raise_if_cancelled()
        self.whole.raise_if_cancelled()
