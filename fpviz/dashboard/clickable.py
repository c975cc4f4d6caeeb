"""Text in which a person can pick an item."""

from collections.abc import Callable
from typing import Any

import param
from panel.custom import JSComponent

from fpviz.dashboard.style import styled


class Clickable(JSComponent):
    """An element of `html` with the attribute `data-item` sends that number when it is pressed."""

    html = param.String()

    _esm = "clickable.js"


def clickable(on_pick: Callable[[int], None], *classes: str, **options: Any) -> Clickable:
    def receive(event: Any) -> None:
        if isinstance(event.data, int) and event.data >= 0:
            on_pick(event.data)

    made = Clickable(**styled(*classes, **options))  # type: ignore[no-untyped-call]
    made.on_msg(receive)
    return made
