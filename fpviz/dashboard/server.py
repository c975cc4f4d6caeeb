"""Starts the dashboard on loopback, and opens a browser on it."""

import asyncio
import errno
import secrets
import signal
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from bokeh.application.handlers import FunctionHandler
from bokeh.server.server import BaseServer
from panel.io.application import Application
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets
from tornado.websocket import WebSocketClosedError

from fpviz.analysis import Settings
from fpviz.dashboard.access import GuardedApplication
from fpviz.dashboard.page import open_tab
from fpviz.dashboard.service import Service
from fpviz.errors import Error

# Not "localhost": another user could be listening on the same port at ::1.
ADDRESS = "127.0.0.1"
DEFAULT_PORT = 5006


def serve(
    target: str | None,
    *,
    port: int | None,
    open_browser: bool,
    settings: Settings,
    load_options: Mapping[str, Any],
) -> None:
    """Serve until interrupted. `load_options` are `kernel`, `defines`, `includes` and `params`."""
    with _bind(port) as listening:
        service = Service(target, settings, load_options, trusted=True)
        try:
            asyncio.run(_serve(service, listening, open_browser))
        finally:
            service.close()


def _bind(port: int | None) -> socket.socket:
    """A port that was asked for is never swapped for another: a tunnel may depend on it."""
    try:
        return bind_sockets(DEFAULT_PORT if port is None else port, ADDRESS)[0]
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _bind(0)
        raise Error(
            f"Cannot listen on port {port}: {error.strerror}. "
            "Give another --port, or leave it out to get a free one."
        ) from error


def _report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A tab that closes while an update is on its way is no error."""
    if not isinstance(context.get("exception"), WebSocketClosedError):
        loop.default_exception_handler(context)


async def _serve(service: Service, listening: socket.socket, open_browser: bool) -> None:
    port, token = listening.getsockname()[1], secrets.token_urlsafe(32)
    tabs = Application(FunctionHandler(partial(open_tab, service)))
    application = GuardedApplication(tabs, token, port)
    http = HTTPServer(application)
    http.add_sockets([listening])
    server = BaseServer(IOLoop.current(), application, http)
    server.start()

    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    loop.set_exception_handler(_report)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            loop.add_signal_handler(number, stopping.set)
    url = f"http://{ADDRESS}:{port}/?token={token}"
    print(f"The dashboard is at {url}\nPress Ctrl+C to stop it.", flush=True)
    with tempfile.TemporaryDirectory(prefix="fpviz-") as private:
        if open_browser:
            # Every user can read the browser's command line, so the token travels in a file.
            redirect = Path(private, "open.html")
            redirect.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={url}">')
            threading.Thread(target=webbrowser.open, args=[redirect.as_uri()], daemon=True).start()
        await stopping.wait()
    server.stop()
