"""Tabs with no browser: their fixtures, a stand-in for the analysis, and what a person does."""

import queue
import threading
from dataclasses import replace

import pytest

from fpviz.analysis import Settings
from fpviz.apps.dashboard.state import run
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.errors import Cancelled
from tests.support.made_up_results import made_up_result


class Analysis:
    """Yields a heatmap, waits for `go`, then yields the variants."""

    def __init__(self):
        self.workloads = []
        self.go = threading.Event()
        self.go.set()
        self.stopped = threading.Event()

    def __call__(self, workload, settings, monitor):
        assert threading.current_thread() is not threading.main_thread()
        self.workloads.append(workload)
        whole = made_up_result(40, hot=[(2, 0)], errors={"as written": 1e-3, "double": 0.0})
        yield replace(whole, variants=())
        try:
            while not self.go.wait(0.01):
                monitor.raise_if_cancelled()
        except Cancelled:
            self.stopped.set()
            raise
        yield whole


@pytest.fixture
def analysis(monkeypatch):
    monkeypatch.setattr(run, "stages", stand_in := Analysis())
    return stand_in


@pytest.fixture
def open_tab(analysis):
    tabs = []

    def open_tab(target=None, *, trusted=True, service=None, wait=True, **options):
        posted = queue.SimpleQueue()
        tab = Tab(service or Service(target, Settings(), options, trusted=trusted), posted.put)

        def until(done=lambda: not tab.progress.running):
            while not done():
                posted.get(timeout=60)()

        tab.until = until
        tabs.append(tab)
        tab.begin()
        if wait:
            until()
        return tab

    yield open_tab
    for tab in tabs:
        tab.close()


def rerun(tab, **options):
    tab.run(**options)
    tab.until()


def type_into(tab, name, old, new):
    text = tab.kernels.draft.files[name].text
    assert old in text
    tab.kernels.edit(tab.kernels.draft.key, name, text.replace(old, new) if old else new)
