"""The page's look, and the pieces that its viewers share."""

from pathlib import Path
from typing import Any

import panel as pn

_STYLESHEET = Path(__file__).with_name("page.css").read_text("utf-8")


def styled(*classes: str, **options: Any) -> dict[str, Any]:
    """Options for any component: each has a shadow root, which the page's CSS cannot reach."""
    return {"stylesheets": [_STYLESHEET], "css_classes": list(classes), "margin": 0} | options


def markup(*classes: str, text: str = "", **options: Any) -> pn.pane.HTML:
    options = {"sizing_mode": "stretch_width"} | options
    return pn.pane.HTML(text, disable_math=True, **styled(*classes, **options))


def card_heading(title: str, *controls: Any) -> pn.Row:
    heading = markup(text=f"<h2>{title}</h2>", sizing_mode=None)
    return pn.Row(heading, *controls, **styled("heading", sizing_mode="stretch_width", height=42))


def stack(*parts: Any) -> pn.Column:
    return pn.Column(*parts, **styled("stack", sizing_mode="stretch_both"))


def shares(part: pn.layout.Panel, share: int) -> pn.layout.Panel:
    """Gives a part that share of its row's or column's room."""
    part.styles = {"flex": f"{share} 1 0"}
    return part
