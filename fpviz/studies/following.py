"""Follows a study to its end or its interruption, and saves it on the way."""

import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fpviz.errors import Cancelled, Error, Unreachable
from fpviz.results.destinations import check_destination
from fpviz.results.saved import STOPPED, Caveat, Saved
from fpviz.studies.definition import Found

UNFINISHED = Caveat(STOPPED, "The work was stopped before it finished, so this is only a part.")
_WORK_PER_SAVE = 10  # What is large is saved less often, so that saving takes a tenth of the time.


def qualified(headline: str, found: Saved) -> str:
    """A headline sums up the whole, so that of a part must say what it is."""
    return f"Unfinished. {headline}" if found.has_caveat(STOPPED) else headline


def follow(stages: Iterator[Found], path: str | Path | None) -> Found:
    """The last stage reached, which the caller is to save. With none, the interruption passes."""
    found, due = None, 0.0
    try:
        for found in stages:
            if path is not None and (start := time.monotonic()) >= due:
                with suppress(Error):  # The last save says so, if the fault lasts.
                    found.with_caveat(UNFINISHED).save(path)
                due = start + _WORK_PER_SAVE * (time.monotonic() - start)
    except (Cancelled, KeyboardInterrupt, Unreachable) as cause:
        if found is None:
            raise
        lost = isinstance(cause, Unreachable)
        return found.with_caveat(Caveat(STOPPED, str(cause)) if lost else UNFINISHED)
    assert found is not None
    return found


def finish(stages: Iterator[Found], path: str | Path | None = None) -> Found:
    """For a caller in Python, who gets warnings where an error would lose what was found."""
    if path is not None:
        check_destination(path)
    found = follow(stages, path)
    try:
        if path is not None:
            found.save(path)
    except Error as error:
        warnings.warn(str(error), stacklevel=3)
    if found.has_caveat(STOPPED):
        warnings.warn(f"The {found.KIND} was stopped before it finished.", stacklevel=3)
    return found
