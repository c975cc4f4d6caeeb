"""Says, above every view, that heat and blame are narrowed to some elements."""

import panel as pn

from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.dashboard.widgets.style import button, markup, styled
from fpviz.reports.markup import prose
from fpviz.results.selection import SELECTION


def selection_bar(tab: Tab) -> pn.Row:
    words = markup(margin=(8, 12))
    undo = button("Select all", tab.select_all_elements, "quiet", align="center", margin=(0, 8))
    bar = pn.Row(words, undo, **styled("card", "top", "selection", sizing_mode="stretch_width"))

    def show() -> None:
        result = tab.viewing.result
        said = [c.message for c in result.caveats if c.kind == SELECTION] if result else []
        words.object = f"<p role=status>{prose(' '.join(said))}</p>"
        bar.visible, undo.visible = bool(said), bool(result and result.whole)

    follow(show, {tab.viewing: ["result"]})
    return bar
