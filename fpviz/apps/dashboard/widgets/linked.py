"""Puts a view's own menus and fields in the link to the page."""

import panel as pn

from fpviz.apps.dashboard.state.viewing import Viewing


def keep_in_link(
    viewing: Viewing, view: str, **widgets: pn.widgets.Select | pn.widgets.TextInput
) -> None:
    """Call it once the view is filled. The widgets take the link's values, in their order."""

    def note(*_: object) -> None:
        values = {name: str(widget.value) for name, widget in widgets.items() if widget.value}
        viewing.controls = {**viewing.controls, view: values}

    wanted = viewing.controls.get(view, {})
    for name, widget in widgets.items():
        if isinstance(widget, pn.widgets.Select) and wanted.get(name) not in widget.values:
            continue
        if name in wanted:
            widget.value = wanted[name]
    for widget in widgets.values():
        widget.param.watch(note, "value")
