"""The one timing loop: contenders take turns, so that a busy moment slows them all alike."""

import math
import os
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from random import Random
from typing import Literal, TypeVar

from fpviz.monitor import Monitor

_Contender = TypeVar("_Contender", bound=Hashable)


@dataclass(frozen=True)
class Method:
    rounds: int
    # Once `seconds` are spent, the rounds end as soon as there have been `fewest`.
    fewest: int = 0
    seconds: float = math.inf
    by_wall_clock: bool = False  # Otherwise, what is spent is the sum of the times.
    warm_up: bool = False  # One more round comes first, and does not count.
    # The last two see to it that no contender always follows the same one.
    order: Literal["fixed", "rotating", "shuffled"] = "fixed"

    def schedule(self, contenders: Sequence[_Contender]) -> Iterator[list[_Contender]]:
        """Every round that there may be, the warm-up included."""
        for number in range(self.rounds + int(self.warm_up) if contenders else 0):
            if self.order == "shuffled":
                yield Random(number).sample(contenders, len(contenders))
            else:
                first = number % len(contenders) if self.order == "rotating" else 0
                yield [*contenders[first:], *contenders[:first]]


def take_turns(
    contenders: Sequence[_Contender],
    run: Callable[[_Contender, int], float | None],
    method: Method,
    monitor: Monitor | None = None,
    *,
    place: Callable[[_Contender], object] = lambda _: None,
    alone: Callable[[_Contender], AbstractContextManager[object]] = lambda _: nullcontext(),
) -> dict[_Contender, list[float]]:
    """Each contender's seconds in each round.

    `run` is told the round's number, and gives the seconds. If it gives None, that contender is
    left out, with its earlier times. Neighbours in a round that have an equal `place` run within
    one `alone`, which is for callers that do not keep the device to themselves throughout.
    """
    times: dict[_Contender, list[float]] = {each: [] for each in contenders}
    start, total = time.monotonic(), 0.0
    for number, order in enumerate(method.schedule(contenders)):
        done = number - int(method.warm_up)
        spent = time.monotonic() - start if method.by_wall_clock else total
        if done >= method.fewest and spent >= method.seconds:
            break
        for _, group in groupby([each for each in order if each in times], place):
            neighbours = list(group)
            with alone(neighbours[0]):
                for each in neighbours:
                    if monitor:
                        monitor.raise_if_cancelled()
                    if (seconds := run(each, number)) is None:
                        del times[each]
                    elif done >= 0:
                        times[each].append(seconds)
                        total += seconds
    return times


def seconds_of(call: Callable[[], object]) -> float:
    """By the host's clock."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


@contextmanager
def own_core() -> Iterator[None]:
    """Holds this thread to the cores that no other thread of the process is pinned to.

    Intel's runtime pins its helpers, and computes on the calling thread too. Linux often wakes
    that one on a helper's core, and leaves it there for longer than a brief kernel runs. With two
    cores, the time then doubles.
    """
    allowed = os.sched_getaffinity(0)
    free = set(allowed)
    for thread in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):  # It has just ended.
            if len(cores := os.sched_getaffinity(int(thread.name))) == 1:
                free -= cores
    os.sched_setaffinity(0, free or allowed)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
