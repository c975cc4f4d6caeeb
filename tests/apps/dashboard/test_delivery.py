"""The races that can leave a tab showing an old state, each played out step by step."""

import asyncio
import threading
from types import SimpleNamespace

from bokeh.document import Document
from panel.io import document as panel_document

from fpviz.apps.dashboard.delivery import connect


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
        return sent

    assert asyncio.run(play()) == ["running", "finished"]


def test_only_the_servers_thread_touches_the_document():
    threads, done = set(), []

    async def play():
        document = served_document()
        document.on_change(lambda event: threads.add(threading.current_thread()))
        await asyncio.to_thread(connect(document), lambda: done.append("work"))
        await settle()
        [scheduled] = document.session_callbacks
        scheduled.callback()

    asyncio.run(play())
    assert threads == {threading.current_thread()} and done == ["work"]


def test_work_for_a_closed_tab_or_a_stopped_server_is_dropped(caplog):
    document = served_document()

    async def play():
        document.callbacks.on_change_dispatch_to(session := object())
        (post := connect(document))(lambda: None)
        document.destroy(session)
        await settle()
        return post

    asyncio.run(play())(lambda: None)
    assert not document.session_callbacks and not caplog.records
