"""The inputs for format, rounding, GPU and budget."""

from collections.abc import Callable
from functools import partial
from typing import Any

import panel as pn

from fpviz.apps.dashboard.state.arithmetic import (
    FORMAT_CHOICES,
    GPU_CHOICES,
    NORM_ONLY,
    ROUNDING_CHOICES,
    STORAGE_FORMATS,
    WHOLE_FORMATS,
)
from fpviz.apps.dashboard.state.kernels import Kernels
from fpviz.apps.dashboard.state.watching import follow, guarded
from fpviz.apps.dashboard.widgets.style import menu, styled
from fpviz.compiler.ir.gpus import DEFAULT_GPU

# Each one's word for "", and its choices.
_MENUS = {
    "rounding": ("as written", ROUNDING_CHOICES),
    "gpu": (f"the device's own, or {DEFAULT_GPU}", GPU_CHOICES),
    "rule": ("every test", ("", NORM_ONLY)),
}


def _format_groups(chosen: str) -> dict[str, dict[str, str]]:
    """One that is in no menu may come from the command line, or from a saved result."""
    groups = {
        "No emulation": ("",),
        "Store in this format, compute in float (the kernel's own type)": STORAGE_FORMATS,
        "Store and compute in this format": WHOLE_FORMATS,
        "Other": () if chosen in FORMAT_CHOICES else (chosen,),
    }
    return {
        title: {name or "as written": name for name in names}
        for title, names in groups.items()
        if names
    }


class ArithmeticView:
    """The format is in the bar. The rest is behind a button, which says how many are set."""

    def __init__(self, kernels: Kernels, run: Callable[[], None]) -> None:
        self._kernels, self._run, self._showing = kernels, run, False
        wide = {"sizing_mode": "stretch_width"}

        def field(name: str, label: str, example: str) -> pn.widgets.TextInput:
            look = styled(name, visible=kernels.trusted, **wide)
            made = pn.widgets.TextInput(label=label, placeholder=example, **look)
            made.param.watch(guarded(lambda _: run()), "enter_pressed")
            return made

        rule = styled("rule", visible=kernels.trusted, **wide)
        self._inputs: dict[str, Any] = {
            "format": menu(
                "Format",
                partial(self._change, "format"),
                "format",
                groups=_format_groups(""),
                value="",
                width=124,
            ),
            "rounding": pn.widgets.Select(label="Rounding", **styled("rounding", **wide)),
            "gpu": pn.widgets.Select(label="Tensor cores", **styled("gpu", **wide)),
            "places": field("places", "Formats of lines and buffers", "12=fp16, 8-10=bf16, x=e4m3"),
            "budget": field("budget", "Error budget", "the format's default"),
            "rule": pn.widgets.Select(label="Judge by", **rule),
        }
        format, *advanced = self._inputs.values()
        for name, widget in list(self._inputs.items())[1:]:
            change = guarded(lambda event, name=name: self._change(name, event.new))
            widget.param.watch(change, "value")
        self._more = pn.widgets.Toggle(**styled("quiet", "more", width=56))
        drawer = pn.Column(*advanced, visible=False, **styled("drawer", width=280))
        self._more.param.watch(lambda event: drawer.param.update(visible=event.new), "value")
        self.widgets = [format, pn.Column(self._more, drawer, **styled("anchor"))]
        follow(self._show, {kernels: ["draft"]})

    def _change(self, name: str, text: str) -> None:
        if not self._showing:
            self._kernels.set_arithmetic(name, text)
            if name == "format" or name in _MENUS:
                self._run()

    def _show(self) -> None:
        draft, self._showing = self._kernels.draft, True
        arithmetic = draft.arithmetic
        count = sum(bool(getattr(arithmetic, name)) for name in list(self._inputs)[1:])
        self._more.label = f"More ({count})" if count else "More"
        for name, widget in self._inputs.items():
            value = getattr(arithmetic, name)
            if name == "format":
                widget.groups = _format_groups(value)
            elif name in _MENUS:
                default, choices = _MENUS[name]
                widget.options = {each or default: each for each in (*choices, value)}
            widget.param.update(value=value, disabled=draft.saved)
        self._showing = False
