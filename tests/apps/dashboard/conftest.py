"""Tabs with no browser and a stand-in for the analysis, and pages in Chromium."""

import queue
import threading
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from fpviz.analysis import Settings
from fpviz.apps.dashboard.state import run
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.errors import Cancelled
from tests.support.browsing import chromium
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


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens tabs. No request may leave loopback, and no script may fail."""
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    context.set_default_timeout(60_000)
    requests, errors = [], []
    context.on("request", lambda request: requests.append(request.url))
    # The server's policy blocks a request to another host before it is made, and logs an error.
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))
    context.on("weberror", lambda error: errors.append(error.error))

    def visit(url, relay=None):
        page = context.new_page()
        if relay:
            page.route_web_socket("**/ws", relay)
        page.on("websocket", lambda opened: requests.append(opened.url))
        page.goto(url)
        expect(page.locator(".operator").first).to_be_visible()
        return page

    yield visit
    context.close()
    remote = [urlsplit(url) for url in requests if not url.startswith(("blob:", "data:"))]
    assert {url.hostname for url in remote if url.scheme != "file"} <= {"127.0.0.1", "localhost"}
    assert not errors, [getattr(error, "stack", error) for error in errors]
