"""What belongs to the whole page: its theme, its keys, its hints, and its memory across reloads."""

from functools import partial
from typing import Any

import panel as pn
import param
from panel.custom import JSComponent

from fpviz.apps.dashboard.state.tab import State
from fpviz.apps.dashboard.views.tabs import offered
from fpviz.apps.dashboard.widgets.cards import contained
from fpviz.apps.dashboard.widgets.style import styled


class Shell(JSComponent):
    desk = param.String()  # The name under which a reload finds this tab's work.
    standalone = param.Boolean()  # In a notebook, the keys and the address are not ours.

    _esm = "shell.js"


def shell(state: State, standalone: bool) -> Shell:
    def receive(message: object) -> None:
        match message:
            case {"kind": "theme", "dark": bool(dark)}:
                state.dark = dark
            case {"kind": "resume", "desk": str(name), "reloaded": bool(reloaded)}:
                state.resume(name, return_there=reloaded)
            case {"kind": "step", "by": int(by), "ranked": bool(ranked)}:
                state.step(by, ranked)
            case {"kind": "view", "at": int(at)}:
                state.set_view(dict(enumerate(offered(state))).get(at, state.view))
            case {"kind": "run" | "pin" | "inspect" as action}:
                getattr(state, action)()

    options: dict[str, Any] = styled("shell", sheet="shell.css")
    made = Shell(desk=state.desk.name, standalone=standalone, **options)  # type: ignore[no-untyped-call]
    # Until the page is ready, only a scheduled call holds the lock that changing a plot needs.
    made.on_msg(
        lambda event: pn.state.execute(
            partial(contained, receive, event.data), schedule=not pn.state.loaded
        )
    )
    state.param.watch(lambda event: made.param.update(desk=event.new.name), "desk")
    return made
