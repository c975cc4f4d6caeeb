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
from fpviz.apps.dashboard.state.tab import Tab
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
    tab = Tab(service, delivery.connect(document))
    document.on_event(ConnectionLost, lambda event: tab.progress.cancel())
    document.on_session_destroyed(lambda context: tab.close())
    # After any callback's exception, Bokeh's current document stays that tab's, even once closed.
    with patch_curdoc(document):
        extend(page := Page(tab))
        tab.begin()
        page.layout.server_doc(document, title="fpviz", location=False)


class Page:
    """`aside`, left of the source, and `extras`, in the bar, are for others to fill."""

    def __init__(self, tab: Tab, standalone: bool = True) -> None:
        self.tab = tab
        look = styled("card", "aside", sizing_mode="stretch_height")
        self.aside, self.extras = pn.Column(visible=False, **look), pn.Row(**styled("extras"))
        source = SourceView(tab)
        self.inputs = source.inputs  # The kernel's summary and its parameters.
        outputs = findings_view.outputs(tab.viewing, tab.kernels, tab.progress)
        left = stack(shares(source.layout, 1), outputs)
        halves = shares(left, 46), shares(tabs(tab, Inspector(tab).layout), 54)
        self.body = pn.Row(self.aside, *halves, **styled("body", sizing_mode="stretch_both"))
        self.shell = shell(tab, standalone)
        top = bar(tab, self.extras, self.shell)
        parts = top, findings_view.verdict(tab), self.body
        self.layout = pn.Column(*parts, **styled("page", sizing_mode="stretch_both"))
