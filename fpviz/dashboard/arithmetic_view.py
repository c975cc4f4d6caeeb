"""The inputs for format, rounding and budget."""

from functools import partial
from typing import Any

import panel as pn

from fpviz.dashboard.arithmetic import FORMAT_CHOICES, ROUNDING_CHOICES
from fpviz.dashboard.state import State
from fpviz.dashboard.style import styled


class ArithmeticView:
    """The menus are always there. The text inputs are behind a button, unless they hold text."""

    def __init__(self, state: State) -> None:
        self._state, self._showing = state, False
        self._inputs: dict[str, Any] = {
            "format": pn.widgets.Select(label="format", **styled("format", width=108)),
            "rounding": pn.widgets.Select(label="rounding", **styled("rounding", width=116)),
            "places": pn.widgets.TextInput(
                label="formats of lines and buffers",
                placeholder="12=fp16, 8-10=bf16, x=e4m3",
                **styled("places", width=300),
            ),
            "budget": pn.widgets.TextInput(
                label="error budget", placeholder="100 · 2⁻ᵖ", **styled("budget", width=108)
            ),
        }
        self._more = pn.widgets.Toggle(label="More", **styled("quiet", "more", width=40, height=28))
        self._more.param.watch(self._show, "value")
        for name, widget in self._inputs.items():
            widget.param.watch(partial(self._change, name), "value")
            if isinstance(widget, pn.widgets.TextInput):
                widget.param.watch(lambda _: state.run(), "enter_pressed")
        widgets = list(self._inputs.values())
        self.widgets = [*widgets[:2], self._more, *widgets[2:]]
        state.param.watch(self._show, ["draft"])
        self._show()

    def _change(self, name: str, event: Any) -> None:
        if not self._showing:
            self._state.set_arithmetic(name, event.new)
            if name in ("format", "rounding"):
                self._state.run()

    def _show(self, *_: object) -> None:
        draft, self._showing = self._state.draft, True
        written = bool(draft.arithmetic.places or draft.arithmetic.budget)
        self._more.visible = self._state.trusted and not (written or draft.saved)
        menus = {"format": FORMAT_CHOICES, "rounding": ROUNDING_CHOICES}
        for name, widget in self._inputs.items():
            value = getattr(draft.arithmetic, name)
            if name in menus:
                widget.options = {each or "as written": each for each in (*menus[name], value)}
            shown = name in menus or written or (self._more.visible and self._more.value)
            widget.param.update(value=value, visible=shown, disabled=draft.saved)
        self._showing = False
