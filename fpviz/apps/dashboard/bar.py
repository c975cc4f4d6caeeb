"""The bar along the top: the kernel, what it runs on, Run, and the status."""

import panel as pn

from fpviz.apps.dashboard.arithmetic_view import ArithmeticView
from fpviz.apps.dashboard.state.tab import State
from fpviz.apps.dashboard.widgets import summary
from fpviz.apps.dashboard.widgets.downloads import save_button
from fpviz.apps.dashboard.widgets.style import markup, menu, styled
from fpviz.plots.gallery import file_name
from fpviz.runtime.devices import label_of


def bar(state: State, *extras: pn.viewable.Viewable) -> pn.Row:
    key = state.draft.key
    kernel = menu("Kernel", state.choose, "kernel", groups=state.menu.groups, value=key, width=220)
    device = menu("Device", state.set_device, "device", disabled=not state.trusted, width=116)
    run = pn.widgets.Button(label="Run", color="primary", **styled("primary", width=60))
    run.on_click(lambda _: state.run())
    cancel = pn.widgets.Button(label="Cancel", **styled("quiet", width=48))
    cancel.on_click(lambda _: state.cancel())
    status = markup(min_width=0)
    save = save_button("Save result", "result", lambda: state.result if state.trusted else None)

    def show_kernel(*_: object) -> None:
        kernel.param.update(groups=state.menu.groups, value=state.draft.key)
        options = {label_of(each): each.key for each in state.devices}
        shown = bool(options) and not state.draft.saved
        device.param.update(options=options, value=state.device, visible=shown)
        run.disabled = state.draft.saved
        save.visible = state.trusted and state.result is not None
        if state.result:
            save.filename = file_name(state.result.provenance.name, suffix="nc")

    def show_status(*_: object) -> None:
        cancel.disabled = not state.running
        status.object = summary.status(*state.status, state.running, state.stale)

    state.param.watch(show_kernel, ["draft", "desk", "devices", "device", "result"])
    state.param.watch(show_status, ["running", "status", "stale"])
    show_kernel()
    show_status()
    name = markup(text="<h1>fp<span>viz</span></h1>", sizing_mode=None)
    parts = (name, kernel, device, *ArithmeticView(state).widgets, run, cancel, status, save)
    return pn.Row(*parts, *extras, **styled("bar", sizing_mode="stretch_width", height=46))
