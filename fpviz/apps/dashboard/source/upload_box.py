"""Where files are dropped, and the list of those that the server holds."""

from html import escape

import panel as pn

from fpviz.apps.dashboard.state.menu import UPLOADED
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.uploads import LIMIT_MEGABYTES, Uploads
from fpviz.apps.dashboard.state.watching import follow, guarded
from fpviz.apps.dashboard.widgets.clickable import clickable
from fpviz.apps.dashboard.widgets.style import styled


class UploadBox:
    """The dropper only shows what is on its way: it knows nothing after a reload."""

    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self._dropper = pn.widgets.FileDropper(
            multiple=True,
            previews=[],
            chunk_size=2_000_000,  # Each is one message, and holds up the page while it is encoded.
            max_file_size=f"{LIMIT_MEGABYTES}MB",
            **styled("dropper", sizing_mode="stretch_width"),
        )
        self._dropper.param.watch(guarded(self._take), "value")
        self._list = clickable(self._remove, "uploads", sizing_mode="stretch_width")
        self.layout = pn.Column(self._dropper, self._list, **styled(sizing_mode="stretch_width"))
        follow(self._show, {tab.kernels: ["draft", "desk"]})

    def _take(self, _: object) -> None:
        for name in list(self._dropper.value):
            contents = self._dropper.value.pop(name)
            self._tab.upload(name, contents.encode() if isinstance(contents, str) else contents)

    def _remove(self, number: int) -> None:
        uploads = self._tab.kernels.desk.uploads
        names = {its: name for name, its in uploads.numbers.items()} if uploads else {}
        if number in names:
            self._tab.upload(names[number], None)

    def _show(self) -> None:
        kernels, uploads = self._tab.kernels, self._tab.kernels.desk.uploads
        self.layout.visible = kernels.draft.key == UPLOADED
        self._list.html = "".join(_row(uploads, name) for name in uploads.sizes) if uploads else ""


def _row(uploads: Uploads, name: str) -> str:
    size, number = uploads.sizes[name], uploads.numbers[name]
    amount = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"
    return (
        f"<span class=upload><code>{escape(name)}</code> <span class=faint>{amount}</span>"
        f'<button class=link data-item={number} aria-label="Remove {escape(name)}">×</button>'
        "</span>"
    )
