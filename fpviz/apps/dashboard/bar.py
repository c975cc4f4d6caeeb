"""The bar along the top: the kernel, what it runs on, Run, and the status."""

import panel as pn

from fpviz.apps.dashboard.arithmetic_view import ArithmeticView
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.dashboard.widgets import summary
from fpviz.apps.dashboard.widgets.downloads import save_button
from fpviz.apps.dashboard.widgets.style import button, markup, menu, styled
from fpviz.plots.gallery import file_name
from fpviz.runtime.devices import label_of


def bar(tab: Tab, *extras: pn.viewable.Viewable) -> pn.Row:
    kernels, viewing, progress = tab.kernels, tab.viewing, tab.progress
    key = kernels.draft.key
    kernel = menu("Kernel", tab.choose, "kernel", groups=kernels.menu.groups, value=key, width=220)
    device = menu("Device", kernels.set_device, "device", disabled=not tab.trusted, width=116)
    run = button("Run", tab.run, "primary", color="primary", width=60)
    cancel = button("Cancel", progress.cancel, "quiet", width=48)
    status = markup("status")
    save = save_button("Save result", "result", lambda: viewing.result if tab.trusted else None)

    def show_kernel() -> None:
        kernel.param.update(groups=kernels.menu.groups, value=kernels.draft.key)
        options = {label_of(each): each.key for each in kernels.devices}
        shown = bool(options) and not kernels.draft.saved
        device.param.update(options=options, value=kernels.device, visible=shown)
        run.disabled = kernels.draft.saved
        save.visible = tab.trusted and viewing.result is not None
        if viewing.result:
            save.filename = file_name(viewing.result.provenance.name, suffix="nc")

    def show_status() -> None:
        cancel.disabled = not progress.running
        status.object = summary.status(*progress.status, progress.running, kernels.stale)

    follow(show_kernel, {kernels: ["draft", "desk", "devices", "device"], viewing: ["result"]})
    follow(show_status, {progress: ["running", "status"], kernels: ["stale"]})
    name = markup("name", text="<h1>fp<span>viz</span></h1>", sizing_mode=None)
    arithmetic = ArithmeticView(kernels, tab.run).widgets
    parts = (name, kernel, device, *arithmetic, run, cancel, status, save, *extras)
    return pn.Row(*parts, **styled("bar", sizing_mode="stretch_width"))
