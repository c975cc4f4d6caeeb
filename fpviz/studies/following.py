"""Follows a sweep to its end or its interruption, and saves it on the way."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fpviz.errors import Cancelled, Error, Unreachable
from fpviz.results.result import Caveat
from fpviz.studies.sweeps.model import Sweep

_WORK_PER_SAVE = 10  # A large sweep is saved less often, so that saving takes a tenth of the time.


def follow(stages: Iterator[Sweep], path: str | Path | None) -> Sweep:
    """The last stage reached, which the caller is to save. With none, the interruption passes."""
    sweep, due = None, 0.0
    try:
        for sweep in stages:
            if path is not None and (start := time.monotonic()) >= due:
                with suppress(Error):  # The last save says so, if the fault lasts.
                    sweep.save(path)
                due = start + _WORK_PER_SAVE * (time.monotonic() - start)
    except (Cancelled, KeyboardInterrupt):
        if sweep is None:
            raise
    except Unreachable as error:
        if sweep is None:
            raise
        sweep = replace(sweep, caveats=(*sweep.caveats, Caveat("stopped", str(error))))
    assert sweep is not None
    return sweep
