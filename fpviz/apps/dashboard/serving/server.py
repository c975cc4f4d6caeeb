"""Starts the dashboard, and opens a browser on it."""

import asyncio
import errno
import gc
import logging
import os
import secrets
import signal
import socket
import threading
import webbrowser
from functools import partial
from pathlib import Path
from typing import Any

import panel as pn
from bokeh.application.handlers import FunctionHandler
from bokeh.server.server import BaseServer
from bokeh.settings import settings as bokeh_settings
from panel.io.application import Application
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets
from tornado.websocket import WebSocketClosedError

from fpviz.apps.dashboard.serving.access import LARGEST_MESSAGE, GuardedApplication
from fpviz.apps.dashboard.serving.reach import Reach
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.teaching.views import open_teaching_tab
from fpviz.errors import Error
from fpviz.scratch import scratch_folder

DEFAULT_PORT = 5006


def serve(service: Service, reach: Reach, *, open_browser: bool) -> None:
    """Serve until interrupted. A service that does not trust its tabs is a classroom."""
    with _bind(reach.address, reach.port) as listening:
        _make_tabs_cheap()
        asyncio.run(_serve(service, reach, listening, open_browser))


def _make_tabs_cheap() -> None:
    """These hold for the whole process, which from here on only serves."""
    bokeh_settings.perform_document_validation.set_value(False)  # It is advice for an app's author.
    pn.config.browser_info = False
    # A page is tens of thousands of objects that all stay. By default, making one sets off many
    # collections, and the larger ones go through every imported library as well.
    gc.freeze()
    gc.set_threshold(50_000, 10, 2)


def _bind(address: str, port: int | None) -> socket.socket:
    """A port that was asked for is never swapped for another: a tunnel may depend on it."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return bind_sockets(DEFAULT_PORT if port is None else port, address, family)[0]
    except (OSError, UnicodeError) as error:
        code = getattr(error, "errno", None)
        if port is None and code == errno.EADDRINUSE:
            return _bind(address, 0)
        if code in (errno.EADDRINUSE, errno.EACCES):
            raise Error(
                f"Cannot listen on port {port}: {os.strerror(code)}. "
                "Give another --port, or leave it out to get a free one."
            ) from error
        raise Error(
            f"Cannot listen on {address!r}. "
            "Give --address one of this machine's own addresses, or 0.0.0.0 for all of them."
        ) from error


def _announcement(reach: Reach, urls: list[str], *, classroom: bool) -> str:
    first, *others = urls
    lines = [f"{'Join the class' if classroom else 'The dashboard is'} at {first}"]
    lines += [f"  or {url}" for url in others]
    if classroom and reach.is_local and not reach.allowed:
        lines.append("Only this machine can reach that. For a LAN, add --address 0.0.0.0.")
    elif classroom:
        lines.append("Anyone who reaches it can run the lessons and the samples, and nothing else.")
    elif not reach.is_local:
        lines.append(
            "Whoever has the token can run kernels and read files as you, and plain HTTP does not "
            "hide it. On a network that you do not trust, use an SSH tunnel."
        )
    return "\n".join([*lines, "Press Ctrl+C to stop it."])


def _report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A tab that closes while an update is on its way is no error."""
    if not isinstance(context.get("exception"), WebSocketClosedError):
        loop.default_exception_handler(context)


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


async def _serve(
    service: Service, reach: Reach, listening: socket.socket, open_browser: bool
) -> None:
    classroom = not service.trusted
    token = None if classroom else secrets.token_urlsafe(32)
    tabs = Application(FunctionHandler(partial(open_teaching_tab, service, classroom=classroom)))
    application = GuardedApplication(tabs, token, reach)
    http = HTTPServer(application, max_body_size=LARGEST_MESSAGE)  # Uploads go by the socket.
    http.add_sockets([listening])
    server = BaseServer(IOLoop.current(), application, http)
    server.start()

    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    loop.set_exception_handler(_report)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            loop.add_signal_handler(number, stopping.set)
    query = f"?token={token}" if token else ""
    url, *_ = urls = [each + query for each in reach.urls(listening.getsockname()[1])]
    print(_announcement(reach, urls, classroom=classroom), flush=True)
    if classroom:
        service.prepare_lessons()
    with scratch_folder() as private:
        if open_browser:
            # Every user can read the browser's command line, so the token travels in a file.
            redirect = Path(private, "open.html")
            redirect.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={url}">')
            threading.Thread(target=webbrowser.open, args=[redirect.as_uri()], daemon=True).start()
        await stopping.wait()
    # Replies that are still on their way are cancelled now, which Tornado takes for an error.
    logging.getLogger("tornado.application").addFilter(_is_no_cancellation)
    server.stop()
