"""Gets every update to a served tab's browser, and in order.

It mends Panel's private parts, which is why pyproject.toml bounds Panel's version.
"""

from collections.abc import Callable

import panel as pn
from bokeh.document import Document
from panel.io import document as panel_document
from tornado.ioloop import IOLoop

from fpviz.apps.dashboard.state.viewing import Post
from fpviz.apps.dashboard.widgets.cards import contained

_send_queued = panel_document._dispatch_msgs


async def _send_all_queued(document: Document) -> None:
    """Panel queues updates while the socket is busy, and sends them only if a flag is set.

    An earlier sending that ends just then clears the flag. They would wait for the next update,
    and after a run's last there is none.
    """
    if document in panel_document._WRITE_MSGS:
        panel_document._WRITE_BLOCK[document] = True
    await _send_queued(document)  # type: ignore[no-untyped-call]


def connect(document: Document) -> Post:
    """Call it on the server's thread. Gives the way for other threads to reach the tab."""
    panel_document._dispatch_msgs = _send_all_queued
    # Until it takes a tab for connected, Panel drops updates to custom components, even once the
    # browser has fetched the document. A stage that ended just then would leave the source bare.
    pn.state._connected[document] = True
    loop = IOLoop.current()  # Unlike asyncio's, it takes callbacks quietly after Ctrl+C.

    def schedule(work: Callable[[], None]) -> None:
        if document.session_context:  # The tab may have closed on the way.
            document.add_next_tick_callback(lambda: contained(work))

    # Even adding a callback changes Bokeh's current document, which all threads share. Panel would
    # put off the update that another tab is making, and later apply it over a newer one.
    return lambda work: loop.add_callback(schedule, work)
