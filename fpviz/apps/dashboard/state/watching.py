"""How the parts of a tab tell the views that they have changed."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import param

# Any thread may call it, and its argument is called later on the tab's own.
Post = Callable[[Callable[[], None]], object]


def watched(default: object = None) -> Any:
    return param.Parameter(default)


@contextmanager
def together(*parts: param.Parameterized) -> Iterator[None]:
    """No watcher hears of a change to any of these until all the changes are made."""
    with ExitStack() as stack:
        for part in reversed(parts):
            stack.enter_context(param.parameterized.batch_call_watchers(part))
        yield


def follow(show: Callable[[], object], names: Mapping[param.Parameterized, Sequence[str]]) -> None:
    """Calls `show` now and after each change, but only once for changes that are made together."""
    shown: list[object] = []

    def check(*_: object) -> None:
        now = [getattr(part, name) for part in names for name in names[part]]
        if not shown or any(map(operator.is_not, now, shown)):
            shown[:] = now
            show()

    for part in names:
        part.param.watch(check, list(names[part]))
    check()
