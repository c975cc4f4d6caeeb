"""Text in which a person can pick an item."""

from collections.abc import Callable, Mapping
from typing import Any

import param
from panel.custom import JSComponent

from fpviz.apps.dashboard.widgets.style import styled


class Clickable(JSComponent):
    """An element of `html` with the attribute `data-item` sends that number when it is pressed.

    With `data-action` too, the number goes to the action of that name.
    """

    html = param.String()

    _esm = "clickable.js"


def clickable(
    on_pick: Callable[[int], object],
    *classes: str,
    actions: Mapping[str, Callable[[int], object]] | None = None,
    **options: Any,
) -> Clickable:
    def receive(event: Any) -> None:
        match event.data:
            case {"action": str(action), "item": int(item)} if item >= 0:
                (actions or {}).get(action, on_pick)(item)

    made = Clickable(**styled(*classes, **options))  # type: ignore[no-untyped-call]
    made.on_msg(receive)
    return made
