"""Which lines of a variant stand for which of the original's, when a patch has added some."""

from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import cache


def matching_lines(old: str, new: str) -> Iterator[tuple[int, int]]:
    """Pairs of line numbers, from 1. A line that was added or removed is in none."""
    ours, theirs = old.split("\n"), new.split("\n")

    @cache
    def likeness(one: int, other: int) -> float:
        return SequenceMatcher(None, ours[one], theirs[other], False).ratio()

    for _, start, end, first, last in SequenceMatcher(None, ours, theirs, False).get_opcodes():
        rows, others = range(start, end), range(first, last)
        if len(rows) == len(others):
            pairs = list(zip(rows, others, strict=True))
        elif len(rows) < len(others):
            pairs = _likest(rows, others, likeness)
        else:
            pairs = [p[::-1] for p in _likest(others, rows, lambda a, b: likeness(b, a))]
        yield from ((one + 1, other + 1) for one, other in pairs)


def _likest(
    few: range, many: range, likeness: Callable[[int, int], float]
) -> list[tuple[int, int]]:
    """Each of the few with one of the many, in order, so that they are most alike in sum."""
    # For each number of the many that may have been passed over: the best sum, and its pairs.
    best: list[tuple[float, list[tuple[int, int]]]] = [(0.0, [])] * (len(many) - len(few) + 1)
    for position, one in enumerate(few):
        for skipped, (total, pairs) in enumerate(best):
            other = many[position + skipped]
            best[skipped] = total + likeness(one, other), [*pairs, (one, other)]
            if skipped and best[skipped - 1][0] >= best[skipped][0]:
                best[skipped] = best[skipped - 1]
    return best[-1][1]
