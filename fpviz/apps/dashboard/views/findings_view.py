"""The verdict along the top, and the card of outputs and findings."""

from typing import Any

import panel as pn

from fpviz.apps.dashboard.state.kernels import Kernels
from fpviz.apps.dashboard.state.progress import Progress
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.triaged import TRIAGE
from fpviz.apps.dashboard.state.viewing import BASELINE, Viewing
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.dashboard.views import baseline_text
from fpviz.apps.dashboard.widgets import summary
from fpviz.apps.dashboard.widgets.clickable import Clickable, clickable
from fpviz.apps.dashboard.widgets.style import styled

_LOOK: dict[str, Any] = {"sheet": "findings.css", "sizing_mode": "stretch_width"}


def verdict(tab: Tab) -> Clickable:
    viewing, kernels, progress = tab.viewing, tab.kernels, tab.progress
    actions = {"pin": lambda _: tab.pin(), "compare": lambda _: viewing.set_view(BASELINE)}
    text = clickable(viewing.select_finding, "verdict", actions=actions, height=48, **_LOOK)

    def show() -> None:
        result, running = viewing.result, progress.running
        sentence = summary.verdict(result, running, viewing.finding, kernels.stale)
        if result is None and not running and tab.studies.found(TRIAGE) is not None:
            sentence = "<div class='sentence'><p>Pick a kernel under Triage.</p></div>"
        text.html = sentence + baseline_text.pin(result, viewing.baseline, running)

    shown = ["result", "finding", "baseline"]
    follow(show, {viewing: shown, kernels: ["stale", "draft"], progress: ["running"]})
    return text


def outputs(viewing: Viewing, kernels: Kernels, progress: Progress) -> pn.Column:
    text = clickable(viewing.select_finding, "findings", **_LOOK)
    card = pn.Column(text, **styled("card", "outputs", sizing_mode="stretch_width"))

    def show() -> None:
        result = viewing.result
        body = summary.outputs(result, progress.running, viewing.finding) if result else ""
        if viewing.variant:
            body = f"<p class=faint>Of the kernel as written, not the variant.</p>{body}"
        text.html = f"<div{' class=dimmed' if kernels.stale else ''}>{body}</div>"
        card.visible = result is not None

    shown = ["result", "finding", "variant"]
    follow(show, {viewing: shown, kernels: ["stale"], progress: ["running"]})
    return card
