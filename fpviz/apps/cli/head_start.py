"""Shortens the wait of a command that has its process to itself."""

import atexit
import gc
import os
import sys
from argparse import Namespace

from fpviz.apps.cli.flags import is_saved


def collect_seldom() -> None:
    """Imports make many objects and no garbage, and the search for it slows them by a fifth."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # Or the last collection would visit them all.


def start_workers(arguments: Namespace) -> None:
    """They load LLVM and the drivers while this process does its imports."""
    targets = getattr(arguments, "target", None)
    is_run = isinstance(targets, list) and targets and not is_saved(targets[0])
    if is_run and not getattr(arguments, "scheduler", None):
        from fpviz.runtime.pool import start_early

        start_early(getattr(arguments, "threads", None))
        # Or NumPy's idle threads spin for a tenth of a second, on the cores that those need.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
        # xarray imports Dask wherever it finds it, which takes a third of a second.
        if "xarray" not in sys.modules:
            sys.modules["dask"] = None  # type: ignore[assignment]
