"""The verdict along the top, and the card of outputs and findings."""

import panel as pn

from fpviz.dashboard import summary
from fpviz.dashboard.clickable import Clickable, clickable
from fpviz.dashboard.state import State
from fpviz.dashboard.style import card_heading, styled

_WATCHED = ["result", "running", "stale", "finding", "variant"]


def verdict(state: State) -> Clickable:
    text = clickable(state.select_finding, "verdict", sizing_mode="stretch_width", height=48)

    def show(*_: object) -> None:
        text.html = summary.verdict(state.result, state.running) if state.result else ""
        text.css_classes = ["verdict", *["stale"] * state.stale]

    state.param.watch(show, _WATCHED)
    show()
    return text


def outputs(state: State) -> pn.Column:
    text = clickable(state.select_finding, sizing_mode="stretch_both")

    def show(*_: object) -> None:
        result = state.result
        whose = "<p class=faint>Of the kernel as written, not the variant.</p>" * bool(
            state.variant
        )
        text.html = whose + summary.outputs(result, state.running, state.finding) if result else ""
        text.css_classes = ["padded", "scrolls", *["stale"] * state.stale]

    state.param.watch(show, _WATCHED)
    show()
    heading = card_heading("Outputs and findings")
    return pn.Column(heading, text, **styled("card", "outputs", sizing_mode="stretch_both"))
