"""A view's place on the page. If the view fails, a message takes it, and the rest goes on."""

from collections.abc import Callable
from html import escape

import panel as pn

from fpviz.apps.dashboard.state.watching import Guard
from fpviz.apps.dashboard.widgets.clickable import clickable
from fpviz.apps.dashboard.widgets.style import stack


def failure_notice(words: str, retry: Callable[[], object] | None = None) -> pn.viewable.Viewable:
    link = " <button class=link data-item=0>Try again</button>" if retry else ""
    notice = clickable(lambda _: retry and retry(), "failure", sizing_mode="stretch_width")
    notice.html = f"<p role=alert>{escape(words)}{link}</p>"
    return notice


class Slot:
    """Makes a view, and puts it in `column` at the index `at`.

    A view that failed may be half updated, so all but its controls is hidden. It is made anew when
    something that it follows changes.
    """

    def __init__(
        self, column: pn.Column, at: int, make: Callable[[], pn.viewable.Viewable]
    ) -> None:
        self._column, self._make, self._making = column, make, False
        self._notice: pn.viewable.Viewable | None = None
        self._visible: bool | None = None  # Until it is set, the view decides.
        self._layout = self._made()
        column.insert(at, self._layout)
        self._show_failure()

    def show(self, visible: bool) -> None:
        reopened = visible and self._visible is False
        self._visible = self._layout.visible = visible
        if self._notice is not None:
            self._notice.visible = visible
            if reopened:
                self._retry()

    def _made(self) -> pn.viewable.Viewable:
        self.guard, self._making = Guard(self._show_failure, self._retry), True
        layout = self.guard.call(self._make)
        self._making = False
        return stack() if layout is None else layout

    def _retry(self) -> None:
        if self._making:
            return
        self.guard.retire()
        old, self._layout = self._layout, self._made()
        if self._visible is not None:
            self._layout.visible = self._visible
        kept = (part for part in self._column if part is not self._notice)
        self._column.objects = [self._layout if part is old else part for part in kept]
        self._notice = None
        self._show_failure()

    def _show_failure(self) -> None:
        if self.guard.failure and not self._making and self._notice is None:
            self._layout.css_classes = [*self._layout.css_classes, "failed"]
            self._notice = failure_notice(self.guard.failure, self._retry)
            self._notice.visible = self._visible is not False
            self._column.insert(self._column.index(self._layout), self._notice)
