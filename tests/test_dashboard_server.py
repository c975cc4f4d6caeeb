"""Who gets in. The server shows a saved result, with an empty folder for a toolchain."""

import http.client
import os
import socket
import time
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest
from bokeh.util.token import generate_jwt_token
from dashboard_process import APP, running
from made_up_results import made_up_result

from fpviz.dashboard import server as server_module
from fpviz.errors import Error

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
}
ROUTES = ["/", "/ws", "/autoload.js?bokeh-autoload-element=1", "/metadata", "/static/js/bokeh.js"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    made_up_result().save(folder / "saved.nc")
    browser = folder / "browser"
    browser.write_text('#!/bin/sh\necho "$@" > "$0.part" && mv "$0.part" "$0.arguments"\n')
    browser.chmod(0o700)
    environment = {"BROWSER": str(browser), "FPVIZ_HOME": str(folder / "home")}
    with running(APP, folder / "saved.nc", "--port", 0, **environment) as (process, url):
        port, [token] = urlsplit(url).port, parse_qs(urlsplit(url).query)["token"]

        def get(path, **headers):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
            session = {"Sec-WebSocket-Protocol": f"bokeh, {generate_jwt_token('session')}"}
            upgrade = UPGRADE | session if path == "/ws" else {}
            connection.request("GET", path, headers=headers | upgrade)
            response = connection.getresponse()
            response.text = response.read().decode()
            connection.close()
            return response

        cookie = f"fpviz-{port}={token}"
        yield SimpleNamespace(
            get=get, port=port, token=token, cookie=cookie, process=process, folder=folder
        )


def test_it_listens_on_loopback_only(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert [s.laddr for s in sockets if s.status == "LISTEN"] == [("127.0.0.1", server.port)]


def test_the_token_moves_from_the_address_into_a_cookie(server):
    response = server.get(f"/?token={server.token}")
    assert (response.status, response.headers["Location"]) == (302, "/")
    cookie = response.headers["Set-Cookie"]
    assert cookie.startswith(server.cookie) and "HttpOnly" in cookie and "SameSite=Lax" in cookie


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_needs_the_token(server, route):
    assert server.get(route).status == 403
    assert server.get(route, Cookie=server.cookie[:-1]).status == 403
    assert server.get(route, Cookie=server.cookie).status == (101 if route == "/ws" else 200)


@pytest.mark.parametrize("token", ["", "wrong", "%ff%00", "%C3%A9"])
def test_a_wrong_token_gets_no_cookie(server, token):
    response = server.get(f"/?token={token}")
    assert response.status == 403 and "Set-Cookie" not in response.headers


@pytest.mark.parametrize("route", ROUTES[:3])
@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
    ],
)
def test_other_sites_are_refused_even_with_the_cookie(server, route, headers):
    assert server.get(route, Cookie=server.cookie, **headers).status == 403


def test_a_tunnel_on_another_local_port_works(server):
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert server.get("/ws", Cookie=server.cookie, **tunnel).status == 101


def test_a_saved_result_is_served_with_no_toolchain(server):
    page = server.get("/", Cookie=server.cookie)
    assert page.status == 200 and "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert not (server.folder / "home").exists()


def test_the_browser_gets_the_token_from_a_private_file(server):
    record = server.folder / "browser.arguments"
    for _ in range(300):
        time.sleep(0 if record.exists() else 0.1)
    arguments = record.read_text().strip()
    redirect = Path(urlsplit(arguments).path)
    assert server.token not in arguments and server.token in redirect.read_text()
    folder = redirect.parent.stat()
    assert folder.st_mode & 0o077 == 0 and folder.st_uid == os.getuid()


def test_a_busy_port_is_avoided_unless_it_was_asked_for(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        monkeypatch.setattr(server_module, "DEFAULT_PORT", port)
        with server_module._bind(None) as other:
            assert other.getsockname()[1] != port
        with pytest.raises(Error, match=f"port {port}.*--port"):
            server_module._bind(port)
