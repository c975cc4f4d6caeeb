"""The failures that fpviz reports to a person, as opposed to its own bugs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


def without_folders(message: str) -> str:
    """Of a driver's words, which a saved result may repeat. They name its files and caches."""
    return re.sub(r"(?<![\w./])(/[\w.+@-]+)+/", "", message)


class Error(Exception):
    """Something was refused or failed. The message is complete, and is shown without a traceback.

    `file` and `line` repeat the place that the message names, for editors to mark.
    """

    def __init__(self, message: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.file = file
        self.line = line


class Unreachable(Error):
    """The cluster cannot do the work, through no fault of the kernel's."""


class DriverFailed(Error):
    """A GPU's context may be dead after any such failure, so its process is not used again."""


class Cancelled(Error):
    """The person stopped the work."""


@contextmanager
def trying_to(deed: str) -> Iterator[None]:
    """Tells a failure of the system as "Cannot DEED: REASON"."""
    try:
        yield
    except OSError as error:
        raise Error(f"Cannot {deed}: {error.strerror or error}.") from None
