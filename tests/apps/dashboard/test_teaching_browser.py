"""Lessons and links in Chromium, through a proxy such as JupyterHub's."""

import re
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browsing import replace_text
from tests.support.dashboard_process import APP, running
from tests.support.own_lesson import write_lesson

PREFIX = "/user/ada/proxy/5006"
HOSTILE = "<img src=x onerror=alert(1)>$$x$$"


@contextmanager
def proxy(port):
    """Listens on another port, as a tunnel does, and takes the prefix off each request."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
                other = {self.request: server, server: self.request}
                while data := (ready := select.select(other, [], [])[0][0]).recv(2**16):
                    if data.startswith(b"GET "):
                        if not data.startswith(prefixed := f"GET {PREFIX}/".encode()):
                            return self.request.sendall(b"HTTP/1.0 404 Not Found\r\n\r\n")
                        data = data.replace(prefixed, b"GET /", 1)
                    other[ready].sendall(data)
            return None

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield relay.server_address[1]
        relay.shutdown()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    texts = ("A tiny step", "Interest", "This kernel", "Size of x", "How many", "None")
    folder = write_lesson(tmp_path_factory.mktemp("own"), *((old, HOSTILE) for old in texts))
    options = ("--no-browser", "--port", 0, "--samples", 0, "--prefix", PREFIX, "--lessons", folder)
    with running(APP, *options) as (_, url), proxy(port := urlsplit(url).port) as other:
        yield url.replace(f":{port}/", f":{other}/")


def press(holder, name):
    holder.get_by_role("button", name=name).click()


@pytest.mark.slow
def test_follow_a_lesson_and_pass_its_link_on(url, visit):
    page = visit(url)
    lesson, verdict = page.locator(".lesson"), page.locator(".verdict")
    press(page, "Lessons")
    assert page.locator(".gallery button").count() > 10
    page.keyboard.press("t")
    assert page.evaluate("localStorage.getItem('fpviz-dark')") is None
    press(page.locator(".gallery"), "When adding 1 does nothing")
    expect(lesson).to_contain_text("Counting looks like")
    expect(lesson.get_by_role("status")).to_contain_text("0 of 256")

    press(lesson, "None")
    expect(lesson).to_contain_text("Move the slider to 24")
    lesson.get_by_role("slider").fill("3")
    lesson.get_by_role("slider").press("ArrowRight")
    expect(lesson.get_by_role("status")).to_contain_text("255 of 256")
    expect(lesson).to_contain_text("Not as you predicted.")
    expect(lesson.get_by_role("button", name="Nearly all ✓")).to_be_disabled()
    expect(verdict).to_contain_text("ine 7")

    press(lesson, "Show the repair")
    expect(lesson).to_contain_text("Wrong totals: 0.")
    expect(page.locator(".ace_content").first).to_contain_text("totals[i] += batch")
    expect(verdict).not_to_contain_text("ine 7")
    press(page, "Ranges")
    expect(page).to_have_url(re.compile(rf"{PREFIX}/\?lesson=stalled_sum&at=24&repair=yes&view=R"))

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press(page, "Copy link")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    link = page.evaluate("navigator.clipboard.readText()")
    assert link == page.url and "token" not in link
    assert [cookie["path"] for cookie in page.context.cookies()] == [PREFIX]

    press(lesson, "Next lesson")
    expect(lesson).to_contain_text("The formula from school")
    page.goto(f"{link}&site=1")
    expect(lesson).to_contain_text("Wrong totals: 0.")
    expect(lesson.get_by_role("slider")).to_have_value("4")
    expect(page.locator(".operator.selected")).to_have_css("--text", '"+="')
    expect(page).to_have_url(f"{link}&site=1")
    page.close()


def test_a_lessons_text_and_a_links_stay_text(url, visit):
    page = visit(f"{url}&sample={quote(HOSTILE)}")
    expect(page.get_by_role("alert")).to_contain_text(HOSTILE)
    press(page, "Lessons")
    press(page.locator(".gallery"), HOSTILE)
    for part in ("h2", "label", ".prediction p", ".choices"):
        expect(page.locator(f".lesson {part}")).to_contain_text(HOSTILE)
    assert page.locator("img").count() == 0
    page.close()


@pytest.mark.slow
def test_a_classroom_opens_on_the_gallery_and_shows_nothing_of_the_server(visit):
    with running(APP, "--classroom", "--no-browser", "--port", 0, "--samples", 0) as (_, url):
        frames = []

        def relay(route):
            route.connect_to_server().on_message(
                lambda data: (frames.append(data), route.send(data))
            )

        page = visit(url, relay)
        press(page.locator(".gallery"), "When adding 1 does nothing")
        expect(page.locator(".lesson").get_by_role("status")).to_contain_text("0 of 256")
        expect(page.locator(".heatmap canvas").first).to_be_visible()
        press(page.locator(".lesson"), "None")
        expect(page.locator(".lesson")).to_contain_text("Move the slider to 24")
        page.reload()
        expect(page.locator(".lesson")).to_contain_text("Move the slider to 24")
        replace_text(page, "mine")
        expect(page.locator(".ace_content")).to_contain_text("tally")
        assert not re.search("Paste|Upload", page.locator(".kernel select").inner_text())
        everything = "".join(map(str, frames))
        assert "tally" in everything and str(Path(APP).parent) not in everything
        page.close()
