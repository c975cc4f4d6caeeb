"""The verdict along the top, and the card of outputs and findings."""

from typing import Any

import panel as pn

from fpviz.apps.dashboard.state.tab import State
from fpviz.apps.dashboard.state.triaged import TRIAGE
from fpviz.apps.dashboard.state.viewing import BASELINE
from fpviz.apps.dashboard.views import baseline_text
from fpviz.apps.dashboard.widgets import summary
from fpviz.apps.dashboard.widgets.clickable import Clickable, clickable
from fpviz.apps.dashboard.widgets.style import styled

_LOOK: dict[str, Any] = {"sheet": "findings.css", "sizing_mode": "stretch_width"}
_WATCHED = ["result", "running", "stale", "finding", "variant"]


def verdict(state: State) -> Clickable:
    actions = {"pin": lambda _: state.pin(), "compare": lambda _: state.set_view(BASELINE)}
    text = clickable(state.select_finding, "verdict", actions=actions, height=48, **_LOOK)

    def show(*_: object) -> None:
        result, running = state.result, state.running
        sentence = summary.verdict(result, running, state.finding, state.stale)
        if result is None and not running and state.found(TRIAGE) is not None:
            sentence = "<div class='sentence'><p>Pick a kernel under Triage.</p></div>"
        text.html = sentence + baseline_text.pin(result, state.baseline, running)

    state.param.watch(show, [*_WATCHED, "baseline"])
    show()
    return text


def outputs(state: State) -> pn.Column:
    text = clickable(state.select_finding, "findings", **_LOOK)
    card = pn.Column(text, **styled("card", "outputs", sizing_mode="stretch_width"))

    def show(*_: object) -> None:
        result = state.result
        whose = "<p class=faint>Of the kernel as written, not the variant.</p>"
        body = summary.outputs(result, state.running, state.finding) if result else ""
        text.html = f"<div{' class=dimmed' * state.stale}>{whose * bool(state.variant)}{body}</div>"
        card.visible = result is not None

    state.param.watch(show, _WATCHED)
    show()
    return card
