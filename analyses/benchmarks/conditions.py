"""The conditions under which something is timed. Processes that start within them inherit them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from fpviz.compiler.toolchain.folders import home
from fpviz.runtime import pool


@contextmanager
def _new_workers() -> Iterator[None]:
    pool.shut_down()
    try:
        yield
    finally:
        pool.shut_down()


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        with _new_workers():
            yield
    finally:
        os.sched_setaffinity(0, cores)


@contextmanager
def nothing_built() -> Iterator[None]:
    """A home that has the toolchain, and empty caches."""
    with TemporaryDirectory() as folder:
        Path(folder, "toolchain").symlink_to(home() / "toolchain")
        with mock.patch.dict(os.environ, FPVIZ_HOME=folder), _new_workers():
            yield
