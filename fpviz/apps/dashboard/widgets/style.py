"""The page's look, and the pieces that its viewers share."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import panel as pn

from fpviz.apps.dashboard.state.watching import guarded


@cache
def stylesheet(name: str) -> str:
    """As text, since this server has no route for components' files."""
    return (Path(__file__).with_name("styles") / name).read_text("utf-8")


def styled(*classes: str, sheet: str | None = None, **options: Any) -> dict[str, Any]:
    """Options for any component: each has a shadow root, which the page's CSS cannot reach."""
    sheets = [stylesheet(name) for name in ("page.css", sheet) if name]
    return {"stylesheets": sheets, "css_classes": list(classes), "margin": 0} | options


def markup(*classes: str, text: str = "", **options: Any) -> pn.pane.HTML:
    options = {"sizing_mode": "stretch_width"} | options
    return pn.pane.HTML(text, disable_math=True, **styled(*classes, **options))


def menu(
    label: str, on_pick: Callable[[Any], object], name: str, **options: Any
) -> pn.widgets.Select:
    """Only a screen reader gets its label."""
    styles = {"--width": f"{options.get('width', 300)}px"}  # A narrow heading gives it less.
    made = pn.widgets.Select(label=label, **styled(name, "unlabelled", styles=styles, **options))
    made.param.watch(guarded(lambda event: on_pick(event.new)), "value")
    return made


def button(
    label: str, press: Callable[[], None], look: str = "study", **options: Any
) -> pn.widgets.Button:
    made = pn.widgets.Button(label=label, **styled(look, **options))
    made.on_click(guarded(lambda _: press()))
    return made


class _Switch(pn.widgets.RadioButtonGroup):
    """For options that change. Panel's own then goes on marking the old position."""

    def _process_param_change(self, params: dict[str, Any]) -> dict[str, Any]:
        again = {"value": self.value} if "options" in params else {}
        return super()._process_param_change(again | params)


def switch(*options: str) -> pn.widgets.RadioButtonGroup:
    return _Switch(options=list(options), **styled("switch"))  # type: ignore[no-untyped-call]


def card_heading(title: str, *controls: Any) -> pn.Row:
    name = [markup(text=f"<h2>{title}</h2>", sizing_mode=None)] if title else []
    return pn.Row(*name, *controls, **styled("heading", sizing_mode="stretch_width"))


def stack(*parts: Any) -> pn.Column:
    return pn.Column(*parts, **styled("stack", sizing_mode="stretch_both"))


def shares(part: pn.layout.Panel, share: int) -> pn.layout.Panel:
    """Gives a part that share of its row's or column's room."""
    part.styles = {"flex": f"{share} 1 0"}
    return part
