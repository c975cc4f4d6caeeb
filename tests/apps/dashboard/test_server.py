"""Who gets in. The server shows a saved result, with an empty folder for a toolchain."""

import os
import re
import socket
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest

from fpviz.apps.cli import main
from fpviz.apps.dashboard import Reach
from fpviz.apps.dashboard.serving import server as server_module
from fpviz.errors import Error
from tests.support.dashboard_process import APP, fetch, running
from tests.support.made_up_results import made_up_result

PREFIX = "/user/ada/5006"
ROUTES = ["/", "/ws", "/autoload.js?bokeh-autoload-element=1", "/metadata", "/static/js/bokeh.js"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    made_up_result().save(folder / "saved.nc")
    browser = folder / "browser"
    browser.write_text('#!/bin/sh\necho "$@" > "$0.part" && mv "$0.part" "$0.arguments"\n')
    browser.chmod(0o700)
    environment = {"BROWSER": str(browser), "FPVIZ_HOME": str(folder / "home")}
    proxy = ("--allow-host", "https://Hub.example,lab.example:8443", "--prefix", "user/ada/5006/")
    with running(APP, folder / "saved.nc", "--port", 0, *proxy, **environment) as (process, url):
        port, [token] = urlsplit(url).port, parse_qs(urlsplit(url).query)["token"]

        cookie = f"fpviz-{port}={token}"
        yield SimpleNamespace(
            get=partial(fetch, port),
            port=port,
            token=token,
            cookie=cookie,
            process=process,
            folder=folder,
        )


def test_it_listens_on_loopback_only(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert [s.laddr for s in sockets if s.status == "LISTEN"] == [("127.0.0.1", server.port)]


def test_the_token_moves_from_the_address_into_a_cookie(server):
    response = server.get(f"/?token={server.token}")
    assert (response.status, response.headers["Location"]) == (302, "./")
    cookie = response.headers["Set-Cookie"]
    assert cookie.startswith(server.cookie) and "HttpOnly" in cookie and "SameSite=Lax" in cookie


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("prefix", ["", PREFIX])
def test_every_route_needs_the_token(server, prefix, route):
    """Some proxies take the prefix off, and some leave it on."""
    route = prefix + route
    assert server.get(route).status == 403
    assert server.get(route, Cookie=server.cookie[:-1]).status == 403
    assert server.get(route, Cookie=server.cookie).status == (101 if route.endswith("/ws") else 200)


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
        {"Host": "hub.example.rebound.example"},
        {"Host": "lab.example:9"},
        {"Host": "hub.example", "Origin": "https://hub.example:9"},
        {"Host": "hub.example", "Origin": "https://lab.example:8443"},
        {"Origin": "http://hub.example"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
    ],
)
def test_other_sites_are_refused_even_with_the_cookie(server, route, headers):
    assert server.get(route, Cookie=server.cookie, **headers).status == 403


def test_a_tunnel_on_another_local_port_works_and_spares_a_local_servers_cookie(server):
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    cookie = server.get(f"/?token={server.token}", **tunnel).headers["Set-Cookie"].split(";")[0]
    assert cookie == f"fpviz-9000={server.token}"
    both = f"fpviz-{server.port}=another; {cookie}"
    assert server.get("/ws", Cookie=both, **tunnel).status == 101


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "hub.example", "Origin": "https://hub.example"},
        {"Host": "lab.example:8443", "Origin": "https://lab.example:8443"},
        {"Origin": "https://hub.example"},  # The proxy wrote the server's own address in Host.
    ],
)
def test_an_allowed_proxy_gets_in_with_the_token_only(server, headers):
    assert server.get(f"{PREFIX}/ws", Cookie=server.cookie, **headers).status == 101
    assert server.get(f"{PREFIX}/ws", **headers).status == 403


def test_a_link_outlasts_the_redirects(server):
    place = "sample=heat&set.steps=3"
    response = server.get(f"{PREFIX}?token={server.token}&{place}")
    assert response.headers["Location"] == f"./5006/?token={server.token}&{place}"
    response = server.get(
        f"{PREFIX}/?token={server.token}&{place}", **{"X-Forwarded-Proto": "https"}
    )
    assert response.headers["Location"] == f"./?{place}"
    # With no Path, a browser keeps the cookie from the hub's other users' servers.
    assert (
        "Path" not in response.headers["Set-Cookie"] and "Secure" in response.headers["Set-Cookie"]
    )


def test_the_page_names_only_relative_urls_whatever_a_link_says(server):
    page = server.get(
        "/?bokeh-absolute-url=/user/eve&bokeh-session-id=chosen", Cookie=server.cookie
    )
    sources = re.findall(r'(?:src|href)="([^"]*)"', page.text)
    assert len(sources) > 5 and not any(re.match(r"/|\w+://", each) for each in sources)


def test_all_addresses_are_named_with_the_loopback_last(monkeypatch):
    def interface(family, address):
        return [SimpleNamespace(family=family, address=address)]

    interfaces = {
        "lo": interface(socket.AF_INET, "127.0.0.1"),
        "eth0": interface(socket.AF_INET, "192.0.2.7") + interface(socket.AF_INET6, "fe80::1%eth0"),
    }
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: interfaces)
    reach = Reach.of("0.0.0.0", None, ["lab.example"], "")
    hosts = ("192.0.2.7", "127.0.0.1", "lab.example")
    assert reach.urls(80) == [f"http://{host}:80/" for host in hosts]
    assert {"192.0.2.7", socket.gethostname().lower()} <= reach.names()
    assert "192.0.2.7" not in Reach.of(None, None, [], "").names()
    assert "SSH tunnel" in server_module._announcement(reach, reach.urls(80), classroom=False)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--allow-host", "*"], "no wildcards"),
        (["--allow-host", "hub.example/user/ada"], "--prefix"),
        (["--allow-host", "hub.example:99999"], "--allow-host"),
        (["--prefix", "https://hub.example/user"], "takes a path"),
        (["--prefix", "/a/../b"], "takes a path"),
        (["--classroom", "secret.cl"], "no target"),
        (["--classroom", "-I", "/etc"], "no target"),
        (["--lessons", "no-such-folder"], "not a folder"),
    ],
)
def test_bad_options_are_refused_before_anything_listens(arguments, said, capsys):
    assert main(["serve", "--no-browser", *arguments]) == 2
    assert said in capsys.readouterr().err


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
        with server_module._bind("127.0.0.1", None) as other:
            assert other.getsockname()[1] != port
        with pytest.raises(Error, match=f"port {port}.*--port"):
            server_module._bind("127.0.0.1", port)
