"""How the parts of a tab tell the views that they have changed, even if one view fails."""

import logging
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import param

# Any thread may call it, and its argument is called later on the tab's own.
Post = Callable[[Callable[[], None]], object]
_T = TypeVar("_T")
_BUG = "This could not be shown, which is a bug in fpviz. The server's log has the details."


class Guard:
    """Keeps one view's failure to that view.

    What is given to `follow` or `guarded` during one of its calls is later called under it too.
    """

    def __init__(
        self, on_failure: Callable[[], object], retry: Callable[[], object] | None = None
    ) -> None:
        self.failure, self.retired = "", False
        self.retry = retry  # After a failure, it is called in place of whatever follows a change.
        self.undo: list[Callable[[], object]] = []
        self._on_failure = on_failure

    def call(self, callback: Callable[..., _T], *arguments: object) -> _T | None:
        outer = _GUARD.set(self)
        try:
            return None if self.retired else callback(*arguments)
        except Exception as error:
            failure = error
        finally:
            _GUARD.reset(outer)
        self.fail(failure)
        return None

    def fail(self, error: BaseException) -> None:
        logging.getLogger(__name__).error("A view failed.", exc_info=error)
        self.failure = _BUG
        self._on_failure()

    def retire(self) -> None:
        self.retired = True
        while self.undo:
            self.undo.pop()()


_GUARD: ContextVar[Guard | None] = ContextVar("guard", default=None)


def guarded(callback: Callable[..., object]) -> Callable[..., Any]:
    """Its failure will be that of the view that is now being made or updated."""
    guard = _GUARD.get()
    return partial(guard.call, callback) if guard else callback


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
    guard, show = _GUARD.get(), guarded(show)

    def check(*changes: object) -> None:
        now = [getattr(part, name) for part in names for name in names[part]]
        if not shown or any(map(operator.is_not, now, shown)):
            shown[:] = now
            if changes and guard and guard.failure and guard.retry and not guard.retired:
                guard.retry()
            else:
                show()

    for part in names:
        watcher = part.param.watch(check, list(names[part]))
        if guard:
            guard.undo.append(partial(part.param.unwatch, watcher))
    check()
