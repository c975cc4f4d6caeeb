"""Text in which a person can pick an item."""

from collections.abc import Callable, Mapping
from typing import Any

import param
from panel.custom import JSComponent

from fpviz.apps.dashboard.state.watching import guarded
from fpviz.apps.dashboard.widgets.style import styled

Actions = Mapping[str, Callable[[int], object]]


class Clickable(JSComponent):
    """An element of `html` with the attribute `data-item` sends that number when it is pressed.

    With `data-action` too, the number goes to the action of that name.
    """

    html = param.String()

    _esm = "clickable.js"


def on_press(component: JSComponent, actions: Actions) -> None:
    """For a component whose script sends the action and the item of what is pressed."""

    def receive(event: Any) -> None:
        match event.data:
            case {"action": str(action), "item": int(item)} if item >= 0 and action in actions:
                actions[action](item)

    component.on_msg(guarded(receive))


def clickable(
    on_pick: Callable[[int], object], *classes: str, actions: Actions | None = None, **options: Any
) -> Clickable:
    made = Clickable(**styled(*classes, **options))  # type: ignore[no-untyped-call]
    on_press(made, {"": on_pick, **(actions or {})})
    return made
