"""A real classroom on loopback, with the real engine."""

import asyncio
import gzip
import runpy
from functools import partial
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tests.support import ROOT
from tests.support.dashboard_process import APP, fetch, running
from tests.support.own_lesson import write_lesson

Visitor = runpy.run_path(str(ROOT / "analyses" / "classroom.py"))["Visitor"]
ADDRESS = "127.0.0.2"  # Loopback too, and not the default.
# The server as it is, except that it holds 30 tabs and takes no head start.
SERVER = f"""
import runpy
from fpviz.apps.dashboard import Service
from fpviz.apps.dashboard.serving import access
access.MOST_TABS = 30
Service.prepare_lessons = lambda self: None
runpy.run_path({APP!r}, run_name="__main__")
"""


@pytest.fixture(scope="module")
def classroom(tmp_path_factory):
    folder = write_lesson(tmp_path_factory.mktemp("lessons"))
    options = ("--classroom", "--lessons", folder, "--address", ADDRESS, "--samples", 0)
    with running("-c", SERVER, "--no-browser", "--port", 0, *options) as (_, url):
        yield url, partial(fetch, urlsplit(url).port, host=ADDRESS), folder


def test_there_is_no_token_and_still_no_other_site_or_file(classroom):
    url, get, folder = classroom
    assert url == f"http://{ADDRESS}:{urlsplit(url).port}/"
    for route in ("/", "/ws"):
        assert get(route, Host="rebound.example").status == 403
        assert get(route, Origin="http://elsewhere.example").status == 403
    for path in (f"{folder}/step.cl", "/app.py", "/static/../../../../../../../../etc/hostname"):
        assert get(path).status in (403, 404)


def test_scripts_come_compressed_to_those_who_ask(classroom):
    url, get, _ = classroom
    path = "static/js/bokeh-gl.min.js"
    with build_opener(ProxyHandler({})).open(
        Request(url + path, headers={"Accept-Encoding": "gzip"})
    ) as answer:
        assert gzip.decompress(answer.read()).decode() == get(f"/{path}").text


@pytest.mark.slow
def test_thirty_visitors_fill_the_class_and_all_get_the_answer(classroom):
    url, get, _ = classroom
    visitors = [Visitor() for _ in range(30)]

    async def take_the_lesson():
        await asyncio.gather(*(each.join(f"{url}?lesson=tiny_step") for each in visitors))
        assert get("/").status == 503
        for each in visitors:
            await each.press("slide", 2)
        shown = await asyncio.gather(*(each.number(2, repaired=False) for each in visitors))
        for each in visitors:
            each.socket.close()
        return shown

    [bits] = set(asyncio.run(take_the_lesson()))
    assert 8 <= int(bits) <= 14
