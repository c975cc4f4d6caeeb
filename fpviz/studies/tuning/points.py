"""One measured variant: its changes, its errors and its times."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import numpy as np

from fpviz.compiler.ir.packing import Packing

# Two builds of one text can differ this much for good, through where their code lies in memory.
LEAST_DIFFERENCE = 1.03


@dataclass(frozen=True)
class Change:
    what: str  # An operation's or a variable's name.
    file: str
    line: int
    was: str
    now: str


@dataclass(frozen=True)
class Timing:
    """Rounds in which a variant and the original ran in turn, so that drift affects both."""

    seconds: tuple[float, ...]
    original: tuple[float, ...]

    @cached_property
    def _ratios(self) -> list[float]:
        # Device timers count nanoseconds, and can say 0.
        pairs = zip(self.original, self.seconds, strict=True)
        return sorted(max(theirs, 1e-9) / max(ours, 1e-9) for theirs, ours in pairs)

    @property
    def median_seconds(self) -> float:
        return float(np.median(self.seconds))

    @property
    def ratio(self) -> float:
        return float(np.median(self._ratios))

    @property
    def interval(self) -> tuple[float, float]:
        """Holds the true median ratio with 98% confidence, by the sign test."""
        count = len(self._ratios)
        tails = accumulate(math.comb(count, below) / 2**count for below in range(count))
        outside = max(sum(tail <= 0.01 for tail in tails) - 1, 0)
        return self._ratios[outside], self._ratios[-1 - outside]

    @property
    def speedup(self) -> float:
        """The ratio, or 1 if it is within the noise."""
        low, high = self.interval
        return self.ratio if low > LEAST_DIFFERENCE or high < 1 / LEAST_DIFFERENCE else 1.0


@dataclass(frozen=True)
class Point:
    """One variant of the kernel, as measured."""

    name: str
    source: str  # The whole text of the kernel's file.
    patch: str  # A unified diff. Bytes that are not UTF-8 are kept as surrogates.
    folder: str  # Where its paths start. Empty if a saved tuning cannot tell.
    error: float  # The larger of two builds': the driver's own, and the one as written.
    driver_error: float
    timing: Timing | None  # None for a format that is only emulated.
    changes: tuple[Change, ...] = ()
    sources: dict[str, str] = field(default_factory=dict)  # Each file that differs.
    params: dict[str, int | float] = field(default_factory=dict)  # Each that differs.
    buffers: dict[str, str] = field(default_factory=dict)  # Each new type of element.
    fresh_errors: tuple[float, ...] = ()  # On other seeds.
    confirmed: bool = False  # Timed anew, for longer, and tried on other seeds if there are any.
    least_budgets: tuple[float, ...] = ()  # By seed. A tuning from before the verdict has none.

    @property
    def speedup(self) -> float:
        return self.timing.speedup if self.timing else math.nan

    @property
    def is_rewrite(self) -> bool:
        """It is a person's own text, of which no `changes` are known."""
        return bool(self.sources) and not self.changes

    @property
    def worst_error(self) -> float:
        return max([self.error, *self.fresh_errors])

    @property
    def least_budget(self) -> float:
        """The least `max_error` within which it is. Wrong small elements put it over the error."""
        return max(self.least_budgets, default=self.worst_error)

    @property
    def speed(self) -> str:
        if self.timing is None:
            return "emulated, and so not timed"
        if self.speedup == 1:
            return "as fast as the original, within the noise"
        if self.speedup < 1:
            return f"{1 / self.speedup:.2f} times as slow as the original"
        return f"{self.speedup:.2f} times as fast as the original"

    @property
    def demands(self) -> str:
        """What it asks of the host, if it changes the types of buffers."""
        types = ", ".join(f"`{name}` as {element}" for name, element in self.buffers.items())
        packings = {element: Packing.named(element) for element in self.buffers.values()}
        rules = [
            f"In {name}, a double x has {each.rule}." for name, each in packings.items() if each
        ]
        return " ".join([f"The host must now pass {types}.", *rules]) if types else ""

    def advice(self) -> list[str]:
        """Its changes, line by line."""
        lines: dict[tuple[str, int, str, str], list[str]] = defaultdict(list)
        for change in self.changes:
            lines[change.file, change.line, change.was, change.now].append(change.what)
        return [
            f"{file}:{line}: {was} → {now} ({', '.join(names)})"
            for (file, line, was, now), names in sorted(lines.items())
        ]
