"""The two output streams. Users' text passes through `inert` on its way to either."""

import os
import shutil
import sys
from typing import Self, TextIO

from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.text import inert, inert_lines

DONE, OVER_BUDGET, FAILED = 0, 1, 2
STATUSES = {"within": DONE, "over": OVER_BUDGET, "unknown": 3}  # Of a gate, by its verdict.
_ERASE_LINE = "\x1b[K"


def emit(text: str) -> None:
    """Write to stdout. A reader that has seen enough, such as `head`, is no failure."""
    try:
        _write(sys.stdout, text)
    except OSError as error:
        _abandon(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise Error(f"Cannot write the output: {error.strerror}.") from error


def tell(message: str) -> None:
    """Write a line to stderr."""
    _to_stderr((_ERASE_LINE if _interactive() else "") + inert_lines(message) + "\n")


class Progress(Monitor):
    """One changing line on a terminal, and a line for each activity in a log."""

    def __init__(self) -> None:
        super().__init__()
        self._activity = ""

    def progress(self, activity: str, fraction: float | None = None) -> None:
        if _interactive():
            share = "" if fraction is None else f"{fraction:4.0%} "
            line = inert(share + activity)[: shutil.get_terminal_size().columns - 1]
            _to_stderr(f"{_ERASE_LINE}{line}\r")
        elif activity != self._activity:
            tell(activity)
        self._activity = activity

    def clear(self) -> None:
        if self._activity and _interactive():
            _to_stderr(_ERASE_LINE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()  # Stops whatever an interruption left running on other threads.
        self.clear()


def _interactive() -> bool:
    return sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def _to_stderr(text: str) -> None:
    try:
        _write(sys.stderr, text)
    except OSError:
        _abandon(sys.stderr)


def _write(stream: TextIO | None, text: str) -> None:
    if stream is not None:  # None when the shell closed it.
        encoding = stream.encoding or "utf-8"
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()


def _abandon(stream: TextIO) -> None:
    # Otherwise Python fails again when it flushes at exit, and changes the exit status.
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
