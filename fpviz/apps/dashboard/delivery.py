"""Gets every update to a served tab's browser, and in order."""

from collections.abc import Callable
from pathlib import Path

from bokeh.core.templates import get_env
from bokeh.document import Document
from bokeh.events import DocumentReady
from panel.io.document import schedule_write_events
from tornado.ioloop import IOLoop

from fpviz.apps.dashboard.state.watching import Post
from fpviz.apps.dashboard.widgets.cards import contained

RESEND_SECONDS = 0.25
_EARLY_UPDATES = Path(__file__).with_name("early_updates.js").read_text("utf-8")
_PAGE = get_env().from_string(
    "{% extends base %}{% block postamble %}<script>{{ script | safe }}</script>{% endblock %}",
    {"script": _EARLY_UPDATES},
)


def _send_queued(document: Document) -> None:
    """Panel queues updates while the socket is busy, and strands one that comes as a sending ends.

    It would wait for the next update, and after a run's last there is none. Nothing announces
    that, so for as long as the tab lives, an empty update follows whatever may be waiting.
    """
    if document.session_context:
        schedule_write_events(document, [], [])
        IOLoop.current().call_later(RESEND_SECONDS, _send_queued, document)


def connect(document: Document) -> Post:
    """Call it on the server's thread. Gives the way for other threads to reach the tab."""
    document.template = _PAGE
    # Until a tab is ready, Panel drops updates to custom components, even once the browser has
    # fetched the document. A stage that ended just then would leave the source bare.
    document.add_next_tick_callback(lambda: document.callbacks.trigger_event(DocumentReady()))
    loop = IOLoop.current()  # Unlike asyncio's, it takes callbacks quietly after Ctrl+C.
    loop.call_later(RESEND_SECONDS, _send_queued, document)

    def schedule(work: Callable[[], None]) -> None:
        if document.session_context:  # The tab may have closed on the way.
            document.add_next_tick_callback(lambda: contained(work))

    # Even adding a callback changes Bokeh's current document, which all threads share. Panel would
    # put off the update that another tab is making, and later apply it over a newer one.
    return lambda work: loop.add_callback(schedule, work)
