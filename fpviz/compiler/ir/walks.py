"""The one search through a graph that is given by its edges, and is never built."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

_Node = TypeVar("_Node", bound=Hashable)


def reachable(
    starts: Iterable[_Node], following: Callable[[_Node], Iterable[_Node]]
) -> Iterator[_Node]:
    """Each once, depth first and in the order given. Chains are too long for recursion."""
    seen, waiting = set(), list(starts)[::-1]
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            yield node
            waiting += list(following(node))[::-1]
