"""Pages in Chromium."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browsing import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def screen():
    """Options for the browser's context. A test overrides it for a tablet."""
    return {"viewport": {"width": 1440, "height": 900}}


@pytest.fixture
def visit(browser, screen):
    """Opens tabs. No request may leave loopback."""
    context = browser.new_context(**screen)
    context.set_default_timeout(60_000)
    requests = []
    # The server's policy blocks a request to another host before it is made, and logs an error.
    context.on("request", lambda request: requests.append(request.url))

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
