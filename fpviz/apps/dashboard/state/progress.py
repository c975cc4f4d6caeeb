"""The run that a tab follows, and how the last one ended."""

import logging

import param

from fpviz.apps.dashboard.state.intake import Intake
from fpviz.apps.dashboard.state.turns import Busy
from fpviz.apps.dashboard.state.watching import Post, together, watched
from fpviz.errors import Cancelled, Error


class Progress(param.Parameterized):
    running: bool = watched(False)
    status: tuple[str, float | None] = watched(("", None))
    notice: str = watched("")
    error: Error | None = watched()

    def __init__(self, post: Post, trusted: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._post, self._trusted = post, trusted
        self._intake: Intake | None = None

    @property
    def studying(self) -> str | None:
        """The view whose study is being made."""
        return self._intake.studying if self._intake else None

    def follow(self, intake: Intake) -> None:
        self._intake = intake
        self.param.update(running=True, error=None, notice="")
        if not intake.run.finished:
            intake.run.listener = lambda: self._post(self._catch_up)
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

    def _catch_up(self) -> None:
        if (intake := self._intake) is None:
            return
        run = intake.run
        finished = run.finished  # It is written last, so with it read first nothing is missed.
        with together(*intake.parts, self):
            self.param.update(status=run.status, notice=run.notice)
            intake.catch_up(finished)
            if finished:
                self._finish(run.error)

    def _finish(self, error: Error | None) -> None:
        self.abandon()
        if isinstance(error, Cancelled):
            self.status = ("Cancelled", None)
        elif error is not None:
            if not self._trusted and not isinstance(error, Busy):
                logging.getLogger(__name__).error("%s", error)  # It may name the server's files.
                error = Error("The analysis failed. The server's log has the reason.")
            self.error = error
