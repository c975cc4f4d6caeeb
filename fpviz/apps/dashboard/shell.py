"""What belongs to the whole page: its theme, its keys, its hints, and its memory across reloads."""

from typing import Any

import param
from panel.custom import JSComponent

from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.watching import guarded
from fpviz.apps.dashboard.views.tabs import offered
from fpviz.apps.dashboard.widgets.style import styled


class Shell(JSComponent):
    desk = param.String()  # The name under which a reload finds this tab's work.
    standalone = param.Boolean()  # In a notebook, the keys and the address are not ours.

    _esm = "shell.js"


def shell(tab: Tab, standalone: bool) -> Shell:
    def receive(message: object) -> None:
        match message:
            case {"kind": "theme", "dark": bool(dark)}:
                tab.viewing.dark = dark
            case {"kind": "resume", "desk": str(name), "reloaded": bool(reloaded)}:
                tab.resume(name, return_there=reloaded)
            case {"kind": "step", "by": int(by), "ranked": bool(ranked)}:
                tab.viewing.step(by, ranked)
            case {"kind": "view", "at": int(at)}:
                tab.viewing.set_view(dict(enumerate(offered(tab))).get(at, tab.viewing.view))
            case {"kind": "run" | "pin" | "inspect" as action}:
                getattr(tab, action)()

    options: dict[str, Any] = styled("shell", sheet="shell.css")
    made = Shell(desk=tab.kernels.desk.name, standalone=standalone, **options)  # type: ignore[no-untyped-call]
    made.on_msg(guarded(lambda event: receive(event.data)))
    tab.kernels.param.watch(lambda event: made.param.update(desk=event.new.name), "desk")
    return made
