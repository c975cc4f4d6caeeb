"""One browser tab: its layout, and its life."""

from collections.abc import Callable

import panel as pn
from bokeh.document import Document
from bokeh.events import ConnectionLost
from bokeh.io.doc import patch_curdoc

from fpviz.apps.dashboard import delivery
from fpviz.apps.dashboard.bar import bar
from fpviz.apps.dashboard.shell import shell
from fpviz.apps.dashboard.source.inspector import Inspector
from fpviz.apps.dashboard.source.source_view import SourceView
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.state.tab import State
from fpviz.apps.dashboard.views import findings_view
from fpviz.apps.dashboard.views.tabs import tabs
from fpviz.apps.dashboard.widgets.style import shares, stack, styled

EXTENSIONS = ("codeeditor", "filedropper")  # The first is for its copy of Ace.


def open_tab(
    service: Service,
    document: Document,
    extend: Callable[["Page"], object] = lambda page: None,
) -> None:
    """`extend` may add to the page before it is sent, and send it elsewhere before any run."""
    pn.extension(*EXTENSIONS)
    # The page reloads after a lost connection. Bokeh would race it with a reconnection of its own,
    # which fails on any document that holds an array.
    document.config.update(reconnect_session=False, notify_connection_status=False)
    state = State(service, delivery.connect(document))
    document.on_event(ConnectionLost, lambda event: state.cancel())
    document.on_session_destroyed(lambda context: state.close())
    # After any callback's exception, Bokeh's current document stays that tab's, even once closed.
    with patch_curdoc(document):
        extend(page := Page(state))
        state.begin()
        page.layout.server_doc(document, title="fpviz", location=False)


class Page:
    """`aside`, left of the source, and `extras`, in the bar, are for others to fill."""

    def __init__(self, state: State, standalone: bool = True) -> None:
        self.state = state
        look = styled("card", "aside", sizing_mode="stretch_height")
        self.aside, self.extras = pn.Column(visible=False, **look), pn.Row(**styled("extras"))
        source = SourceView(state)
        self.inputs = source.inputs  # The kernel's summary and its parameters.
        left = stack(shares(source.layout, 1), findings_view.outputs(state))
        halves = shares(left, 46), shares(tabs(state, Inspector(state).layout), 54)
        self.body = pn.Row(self.aside, *halves, **styled("body", sizing_mode="stretch_both"))
        self.shell = shell(state, standalone)
        top = bar(state, self.extras, self.shell)
        parts = top, findings_view.verdict(state), self.body
        self.layout = pn.Column(*parts, **styled("page", sizing_mode="stretch_both"))
