"""An exception in a dashboard's log, or an error in a browser's console, fails the test."""

import logging
import re

import pytest

_EXCEPTION = re.compile(
    r"Traceback \(most recent call last\)|Exception ignored|error handling message|Uncaught exce"
)
noted = []  # By `browsing.chromium`, and by the handler below.
logs = []  # Of the servers that are running, as open files.


class _Handler(logging.Handler):
    def emit(self, record):
        if record.exc_info:
            noted.append(self.format(record))


def read_log(log):
    """What is new in it."""
    print(said := log.read(), end="")
    if _EXCEPTION.search(said):
        noted.append(f"In the server's log:\n{said}")


def take():
    """The faults so far. A test that causes one on purpose takes it."""
    for log in logs:
        read_log(log)
    taken, noted[:] = noted[:], []
    return "\n".join(taken)


@pytest.fixture(autouse=True)
def no_faults():
    """A page contains its views' failures, so without this they would pass unseen."""
    logger, handler = logging.getLogger("fpviz.apps.dashboard"), _Handler()
    logger.addHandler(handler)
    yield
    logger.removeHandler(handler)
    if faults := take():
        pytest.fail(faults, pytrace=False)


@pytest.fixture(autouse=True, scope="module")
def no_late_faults():
    """A server that several tests share may fail after the last of them."""
    yield
    if faults := take():
        pytest.fail(faults, pytrace=False)
