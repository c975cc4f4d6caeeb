"""The spare worker and a job's own share the builds, with workers that only take note."""

import threading
from contextlib import nullcontext

import pytest

from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.runtime import pool
from fpviz.runtime.spare import Spare

FIRST, SECOND, THIRD = ({"source": name, "options": []} for name in ("first", "second", "third"))


class Worker:
    alive = True

    def __init__(self, during=lambda build: None):
        self.built, self.during = [], during

    def warm_up(self):
        pass

    def call(self, method, device, build, **limits):
        self.built.append(build)
        self.during(build)


@pytest.fixture
def spare_with(monkeypatch):
    def made(worker):
        monkeypatch.setattr(pool, "borrowed", lambda *_: nullcontext(worker))
        return Spare(None, None, 60)

    return made


def test_a_job_makes_other_builds_while_it_waits_for_the_spare_ones(spare_with):
    begun, others_made = threading.Event(), threading.Event()
    second = Worker(lambda build: (begun.set(), others_made.wait(60)))
    own = Worker(lambda build: build is THIRD and others_made.set())
    spare = spare_with(second)
    with spare.expecting([FIRST, SECOND, THIRD]):
        spare.wake()
        assert begun.wait(60)
        spare.wait_for(FIRST, own, Monitor())
    assert (second.built, own.built) == ([FIRST], [SECOND, THIRD])


def test_a_build_that_fails_in_the_spare_is_left_to_the_job(spare_with):
    begun = threading.Event()

    def fail(build):
        begun.set()
        raise Error("It does not build.")

    spare = spare_with(second := Worker(fail))
    with spare.expecting([FIRST, SECOND]):
        spare.wait_for(FIRST, None, Monitor())
        spare.wake()
        assert begun.wait(60)
        spare.wait_for(SECOND, None, Monitor())
    assert second.built == [SECOND]
