"""What a search found. Plain data: opening or drawing it needs no device and no toolchain."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import h5netcdf
import h5py
import numpy as np
import pandas as pd

from fpviz.compiler.ir.names import ALIAS, are_related, renamed
from fpviz.results import storage
from fpviz.results.earlier_results import NORM_ALONE
from fpviz.results.netcdf import Reader, write_dataset
from fpviz.results.result import Caveat, Provenance
from fpviz.results.verdict import OVER, UNKNOWN, WITHIN

AS_WRITTEN, ALL_FLOAT, KIND = "as written", "all float", "tuning"
OUT_OF_TIME = "out of time"
# Two builds of one text can differ this much for good, through where their code lies in memory.
LEAST_DIFFERENCE = 1.03
_BRIEF = 5e-5  # Seconds.
_HEADING = re.compile(r'(?m)^(--- "?a|\+\+\+ "?b)(/.*)')
_KERNEL_FILES = (".cl", ".ocl", ".cu", ".hip")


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
    def worst_error(self) -> float:
        return max([self.error, *self.fresh_errors])

    @property
    def least_budget(self) -> float:
        """The least `max_error` within which it is. Wrong small elements put it over the error."""
        return max(self.least_budgets, default=self.worst_error)


@dataclass(frozen=True)
class Tuning:
    points: tuple[Point, ...]  # The original comes first.
    max_error: float
    provenance: Provenance
    fixed: tuple[Caveat, ...] = ()  # The sites that no patch changes, and why.
    notes: tuple[Caveat, ...] = ()  # The caveats that hold whichever variant is the best.
    seconds: float = 0.0  # How long it all took.
    complete: bool = False  # It was not cancelled.
    doubt: str = ""  # Why the verdict is unknown, if it is.
    # The absolute folders that the points' texts may spell, with the names to publish.
    folders: dict[str, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def original(self) -> Point:
        return self.points[0]

    @property
    def ideal(self) -> Point | None:
        """Everything that may change is in float, whatever that does to the error."""
        return next((point for point in self.points if point.name == ALL_FLOAT), None)

    @cached_property
    def best(self) -> Point:
        """The original where nothing beats it. Of variants as fast as any, the least changed."""
        eligible = [
            (point, point.timing)
            for point in self.points
            if point.timing and point.least_budget <= self.max_error
        ]
        if self.original.least_budget <= self.max_error:
            eligible = [(point, timing) for point, timing in eligible if timing.speedup > 1]
        fastest = max((timing.ratio for _, timing in eligible), default=0)
        tied = [p for p, t in eligible if max(t.interval[1], t.ratio * LEAST_DIFFERENCE) >= fastest]
        return min(tied, key=lambda p: (len(p.changes), p.error), default=self.original)

    @property
    def met(self) -> bool:
        return self.best.least_budget <= self.max_error

    @property
    def verdict(self) -> str:
        """That of `best`."""
        return UNKNOWN if self.doubt else WITHIN if self.met else OVER

    @property
    def ran_out(self) -> bool:
        return any(note.kind == OUT_OF_TIME for note in self.notes)

    @property
    def conclusive(self) -> bool:
        """The search came to its own end, and aimed at this budget."""
        return self.complete and not self.ran_out and self.max_error == self.provenance.max_error

    @property
    def share_of_ideal(self) -> float:
        """(S − 1) / (S_ideal − 1), for speed-ups S. NaN where float is no faster."""
        ideal = self.ideal.speedup if self.ideal else 1.0
        return (self.best.speedup - 1) / (ideal - 1) if ideal > 1 else math.nan

    @cached_property
    def front(self) -> tuple[Point, ...]:
        """By rising error, each point that is faster than all the more accurate ones."""
        front: list[Point] = []
        for point in sorted(self.points, key=lambda point: (point.least_budget, -point.speedup)):
            if not (point.timing and math.isfinite(point.least_budget)):
                continue
            if not front or point.speedup > front[-1].speedup * LEAST_DIFFERENCE:
                front.append(point)
        return tuple(front)

    @property
    def caveats(self) -> tuple[Caveat, ...]:
        best, notes = self.best, {}
        if best is not self.original and not best.confirmed:
            notes["unconfirmed"] = "The best variant was not timed again, or tried on fresh seeds."
        if self.original.timing and self.original.timing.median_seconds < _BRIEF:
            notes["brief"] = (
                "The kernel runs so briefly that launching it takes much of the time. Give it as "
                "much work as it really has."
            )
        if best.driver_error < best.error / 2:
            notes["driver"] = (
                f"This driver's build has an error of only {best.driver_error:.3g}, as when it "
                "reorders a sum. The error given is that of the operations as written."
            )
        if any(change.now == "native" for change in best.changes):
            notes["native"] = "The accuracy of the quick math functions differs between devices."
        if headers := [name for name in best.sources if not name.lower().endswith(_KERNEL_FILES)]:
            notes["header"] = (
                f"The patch changes {', '.join(headers)}. Check any other code that includes it."
            )
        if best.buffers:
            types = ", ".join(f"`{name}` as {element}" for name, element in best.buffers.items())
            notes["storage"] = f"The host must now pass {types}."
        earlier = () if self.original.least_budgets else (NORM_ALONE,)
        return (*earlier, *(Caveat(*note) for note in notes.items()), *self.notes)

    def with_budget(self, max_error: float) -> "Tuning":
        """The same measurements, judged by another budget."""
        return replace(self, max_error=max_error)

    def published(self, base: Path) -> "Tuning":
        """With no absolute path. The points' folders then start at `base`."""
        points = (_published(point, self.folders, base.resolve()) for point in self.points)
        return replace(self, points=tuple(points), folders={})

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(map(self._record, self.points))

    def _record(self, point: Point) -> dict[str, object]:
        timing = point.timing
        low, high = timing.interval if timing else (math.nan, math.nan)
        return {
            "variant": point.name,
            "error": point.worst_error,
            "least_budget": point.least_budget,
            "seeds": 1 + len(point.fresh_errors),
            "speedup": point.speedup,
            "ratio": timing.ratio if timing else math.nan,
            "ratio_low": low,
            "ratio_high": high,
            "seconds": timing.median_seconds if timing else math.nan,
            "rounds": len(timing.seconds) if timing else 0,
            "changes": len(point.changes),
            "params": describe(point.params.items()),
            "on_front": any(point is each for each in self.front),
            "best": point is self.best,
        }

    def save(self, path: str | Path) -> None:
        """Write a NetCDF file, which `fpviz.load` opens."""

        def fill(file: h5netcdf.File) -> Tuning:
            file.attrs[storage.KIND] = KIND
            write_dataset(file, "points", self.table().rename_axis("point").to_xarray())
            return self.published(Path(path).resolve().parent)

        storage.write(path, fill)

    def placed(self, file: Path) -> "Tuning":
        """Of one that was read from this file, with its folders absolute again."""
        base = file.resolve().parent
        points = (
            replace(point, folder=os.path.normpath(base / point.folder)) if point.folder else point
            for point in self.points
        )
        return replace(self, points=tuple(points))

    @staticmethod
    def load(path: str | Path) -> "Tuning":
        return storage.read(path, _decode).placed(Path(path))


def describe(params: Iterable[tuple[str, int | float]]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in params)


def _published(point: Point, folders: dict[str, str], base: Path) -> Point:
    def hidden(text: str) -> str:
        return renamed(text, folders)

    patch, folder = hidden(point.patch), ""
    if point.folder == "/" and any(map(ALIAS.match, point.sources)):
        # Its paths are absolute but for their first slash, and no one folder can stand for theirs.
        patch = _HEADING.sub(lambda found: f"{found[1]}/{hidden(found[2])}", patch)
    elif point.folder and (point.folder == "/" or are_related(point.folder, base)):
        folder = os.path.relpath(point.folder, base)
    sources = {name: hidden(text) for name, text in point.sources.items()}
    return replace(point, source=hidden(point.source), patch=patch, folder=folder, sources=sources)


def _decode(file: h5py.File) -> Tuning:
    tuning = storage.read_manifest(file, Reader(file), Tuning)
    timings = [point.timing for point in tuning.points if point.timing]
    if not tuning.points or not tuning.original.timing:
        raise ValueError("it lacks the original")
    if not all(0 < len(timing.seconds) == len(timing.original) <= 1000 for timing in timings):
        raise ValueError("its timings do not pair up")
    return tuning
