"""The races that can leave a tab showing an old state, each played out step by step."""

import asyncio
import threading
from types import SimpleNamespace

import panel as pn
from bokeh.application.handlers import FunctionHandler
from bokeh.document import Document
from bokeh.server.server import Server
from bokeh.util.token import generate_jwt_token
from panel.io import document as panel_document
from panel.io.application import Application
from tornado.ioloop import IOLoop
from tornado.websocket import websocket_connect

from fpviz.apps.dashboard.delivery import RESEND_SECONDS, connect
from fpviz.apps.dashboard.widgets.clickable import Clickable


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


def served_document():
    document, context = Document(), SimpleNamespace()
    document._session_context = lambda: context
    return document


def test_an_update_that_is_queued_as_a_sending_ends_is_sent(monkeypatch):
    class Connection:
        _socket = SimpleNamespace()
        protocol = SimpleNamespace(create=lambda kind, events: events)

    async def play():
        document, connection, sent = served_document(), Connection(), []
        written = asyncio.get_running_loop().create_future()

        def write(_, msg):
            sent.extend(msg)
            return [written]

        monkeypatch.setitem(panel_document.extra_socket_handlers, SimpleNamespace, write)
        connect(document)
        panel_document.schedule_write_events(document, [connection], ["running"])
        await settle()
        written.set_result(None)
        panel_document.schedule_write_events(document, [connection], ["finished"])
        await settle()
        await asyncio.sleep(2 * RESEND_SECONDS)  # Timers fire in order, however slow the machine.
        await settle()
        return sent

    assert asyncio.run(play()) == ["running", "finished"]


def test_an_update_reaches_a_page_that_has_its_document_and_is_not_yet_ready():
    text, posts = Clickable(), []

    def open_page(document):
        posts.append(connect(document))
        text.server_doc(document, location=False)

    async def play():
        application = Application(FunctionHandler(open_page))
        server = Server(application, address="127.0.0.1", port=0, io_loop=IOLoop.current())
        server.start()
        protocols = ["bokeh", generate_jwt_token("session")]
        page = await websocket_connect(f"ws://127.0.0.1:{server.port}/ws", subprotocols=protocols)

        async def read_past(words):
            frames = ""
            while words not in frames:
                frames += await page.read_message()
            return frames

        def finish():
            text.html = "finished"
            document = pn.state.curdoc
            document.add_next_tick_callback(lambda: setattr(document, "title", "The end"))

        await read_past("ACK")
        for frame in ('{"msgid": "1", "msgtype": "PULL-DOC-REQ"}', "{}", "{}"):
            await page.write_message(frame)
        await read_past("PULL-DOC-REPLY")
        posts[0](finish)
        patches = await read_past("The end")
        page.close()
        server.stop()
        return patches

    assert '"finished"' in asyncio.run(asyncio.wait_for(play(), 60))


def test_only_the_servers_thread_touches_the_document():
    threads, done = set(), []

    async def play():
        document = served_document()
        document.on_change(lambda event: threads.add(threading.current_thread()))
        await asyncio.to_thread(connect(document), lambda: done.append("work"))
        await settle()
        for scheduled in document.session_callbacks:
            scheduled.callback()

    asyncio.run(play())
    assert threads == {threading.current_thread()} and done == ["work"]


def test_work_for_a_closed_tab_or_a_stopped_server_is_dropped(caplog):
    document, before = served_document(), set()

    async def play():
        document.callbacks.on_change_dispatch_to(session := object())
        post = connect(document)
        before.update(document.session_callbacks)
        post(lambda: None)
        document.destroy(session)
        await settle()
        return post

    asyncio.run(play())(lambda: None)
    assert set(document.session_callbacks) == before and not caplog.records
