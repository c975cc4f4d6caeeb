"""The run that a tab follows, and how the last one ended."""

import logging
import threading
import time

import param

from fpviz.apps.dashboard.state.intake import Intake
from fpviz.apps.dashboard.state.turns import Busy
from fpviz.apps.dashboard.state.watching import Post, together, watched
from fpviz.errors import Cancelled, Error

_REST = 3  # After showing a study so far, the page rests for this many times as long as that took.


class Progress(param.Parameterized):
    running: bool = watched(False)
    status: tuple[str, float | None] = watched(("", None))
    notice: str = watched("")
    error: Error | None = watched()

    def __init__(self, post: Post, trusted: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._post, self._trusted = post, trusted
        self._intake: Intake | None = None
        self._posted, self._rests_until = False, 0.0

    @property
    def studying(self) -> str | None:
        """The view whose study is being made."""
        return self._intake.studying if self._intake else None

    def follow(self, intake: Intake) -> None:
        self._intake, self._rests_until = intake, 0.0
        self.param.update(running=True, error=None, notice="")
        if not intake.run.finished:
            intake.run.listener = lambda: self._hear(intake.run.finished)
        self._catch_up()

    def cancel(self) -> None:
        if self._intake:
            self._intake.run.cancel()

    def detach(self) -> None:
        """Stops the run and tells no view, as the page may be gone."""
        if intake := self._intake:
            self._intake, intake.run.listener = None, lambda: None
            intake.run.cancel()

    def abandon(self) -> None:
        self.detach()
        self.param.update(running=False, status=("", None))

    def _hear(self, finished: bool) -> None:
        """On the run's thread. Drawing each of many quick points would leave Cancel in a queue."""
        if finished:
            self._post(self._catch_up)
        elif not self._posted:
            self._posted = True
            if (rest := self._rests_until - time.monotonic()) <= 0:
                self._post(self._catch_up)
            else:
                timer = threading.Timer(rest, self._post, [self._catch_up])
                timer.daemon = True
                timer.start()

    def _catch_up(self) -> None:
        self._posted, began = False, time.monotonic()
        if (intake := self._intake) is None:
            return
        run = intake.run
        finished = run.finished  # It is written last, so with it read first nothing is missed.
        with together(*intake.parts, self):
            self.param.update(status=run.status, notice=run.notice)
            intake.catch_up(finished)
            if finished:
                self._finish(run.error)
        if self.studying:
            self._rests_until = began + (1 + _REST) * (time.monotonic() - began)

    def _finish(self, error: Error | None) -> None:
        self.abandon()
        if isinstance(error, Cancelled):
            self.status = ("Cancelled", None)
        elif error is not None:
            if not self._trusted and not isinstance(error, Busy):
                logging.getLogger(__name__).error("%s", error)  # It may name the server's files.
                error = Error("The analysis failed. The server's log has the reason.")
            self.error = error
