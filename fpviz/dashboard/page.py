"""One browser tab: the bar along the top, the layout, and the tab's life."""

import tempfile
from functools import cache
from pathlib import Path

import panel as pn
from bokeh.document import Document
from bokeh.events import ConnectionLost

from fpviz.analysis import Settings
from fpviz.dashboard import summary
from fpviz.dashboard.chart_views import HeatmapView, TradeoffView, download, file_name
from fpviz.dashboard.service import Service
from fpviz.dashboard.source_view import SourceView
from fpviz.dashboard.state import State
from fpviz.dashboard.style import card_heading, markup, styled


def open_tab(service: Service, document: Document) -> None:
    pn.extension("codeeditor", "filedropper")  # The first is for its copy of Ace.
    # Until it takes a tab for connected, Panel drops updates to custom components, even once the
    # browser has fetched the document. A stage that ended just then would leave the source bare.
    pn.state._connected[document] = True
    state = State(service, document.add_next_tick_callback)
    document.on_event(ConnectionLost, lambda event: state.cancel())
    document.on_session_destroyed(lambda context: state.close())
    page(state).server_doc(document, title="fpviz", location=False)


def open_visitor_tab() -> None:
    """For `panel serve`, which has no token: the samples, within their bounds."""
    assert pn.state.curdoc is not None
    open_tab(_visitors_service(), pn.state.curdoc)


@cache
def _visitors_service() -> Service:
    return Service(None, Settings(), {}, trusted=False)


def page(state: State) -> pn.Column:
    def shares(part: pn.layout.Panel, share: int) -> pn.layout.Panel:
        part.styles = {"flex": f"{share} 1 0"}
        return part

    fill = styled("stack", sizing_mode="stretch_both")
    lower = pn.Row(shares(TradeoffView(state).layout, 1), shares(_outputs(state), 1), **fill)
    right = pn.Column(shares(HeatmapView(state).layout, 11), shares(lower, 10), **fill)
    halves = shares(SourceView(state).layout, 44), shares(right, 56)
    body = pn.Row(*halves, **styled("body", sizing_mode="stretch_both"))
    return pn.Column(_bar(state), body, **styled("page", sizing_mode="stretch_both"))


def _outputs(state: State) -> pn.Column:
    text = markup(sizing_mode="stretch_both")

    def show(*_: object) -> None:
        text.object = summary.outputs(state.result, state.running) if state.result else ""
        text.css_classes = ["padded", "scrolls", *["stale"] * state.stale]

    state.param.watch(show, ["result", "running", "stale"])
    show()
    heading = card_heading("Outputs, as written")
    return pn.Column(heading, text, **styled("card", "outputs", sizing_mode="stretch_both"))


def _bar(state: State) -> pn.Row:
    labels = {label: key for key, label in state.choices.items()}
    kernel = pn.widgets.Select(options=labels, value=state.draft.key, **styled("kernel", width=260))
    kernel.param.watch(lambda event: state.choose(event.new), "value")
    device = pn.widgets.Select(disabled=not state.trusted, **styled("device", width=340))
    device.param.watch(lambda event: state.set_device(event.new), "value")
    run = pn.widgets.Button(label="Run", color="primary", **styled("primary", width=72))
    run.on_click(lambda _: state.run())
    cancel = pn.widgets.Button(label="Cancel", **styled(width=72))
    cancel.on_click(lambda _: state.cancel())
    status = markup(min_width=0)
    save = download("Save result (.nc)", lambda: _netcdf(state), **styled("quiet"))

    def show(*_: object) -> None:
        options = {f"{each.key}: {each.name}": each.key for each in state.devices}
        shown = bool(options) and not state.draft.saved
        device.param.update(options=options, value=state.device, visible=shown)
        run.disabled = state.draft.saved
        cancel.disabled = not state.running
        status.object = summary.status(*state.status, state.running, state.stale)
        save.visible = state.trusted and state.result is not None
        if state.result:
            save.filename = file_name(state.result.provenance.name, suffix="nc")

    state.param.watch(show, ["draft", "devices", "running", "status", "stale", "result"])
    show()
    name = markup(text="<h1>fp<span>viz</span></h1>", sizing_mode=None)
    parts = (name, kernel, device, run, cancel, status, save)
    return pn.Row(*parts, **styled("bar", sizing_mode="stretch_width", height=50))


def _netcdf(state: State) -> bytes:
    if not (state.trusted and state.result):
        return b""
    with tempfile.TemporaryDirectory(prefix="fpviz-") as folder:
        path = Path(folder, "result.nc")
        state.result.save(path)
        return path.read_bytes()
