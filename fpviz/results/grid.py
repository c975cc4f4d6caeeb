"""Analyses laid out on one or two axes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import xarray as xr

from fpviz.results.metrics import METRICS
from fpviz.results.saved import Caveat, Dataset, Provenance, Saved

DONE, FAILED, SKIPPED, PENDING = "done", "failed", "skipped", "pending"

Value = int | float | str
Kind = Literal["param", "define", "format", "rounding", "inputs"]
Index = tuple[int, ...]  # A point's place along each axis.

# The names that the datasets use themselves.
_TAKEN = {*METRICS, *"site output file line column ordinal calls kernel op type precision".split()}
_TAKEN |= {
    *"status reason verdict error relative_error budget over_budget nonfinite unreliable".split()
}
_TAKEN |= {*"emulated unfaithful seconds seconds_min seconds_max finding notes blame".split()}


@dataclass(frozen=True)
class Axis:
    kind: Kind
    name: str  # Of the parameter or the macro; for a format, where it applies, or "".
    values: tuple[Value, ...]

    @property
    def title(self) -> str:
        if self.kind == "format" and self.name:
            return f"format of {'line ' if self.name[0].isdigit() else ''}{self.name}"
        return {"param": self.name, "define": f"-D{self.name}"}.get(self.kind, self.kind)

    @property
    def dimension(self) -> str:
        """Its name in the datasets."""
        words = self.name if self.kind in ("param", "define") else f"{self.kind} {self.name}"
        name = re.sub(r"\W+", "_", words.strip(), flags=re.ASCII)
        return f"{name}_" if name in _TAKEN or name.endswith("_bytes") else name

    @property
    def is_numeric(self) -> bool:
        return not any(isinstance(value, str) for value in self.values)

    @property
    def labels(self) -> list[str]:
        return [_label(self.kind, value) for value in self.values]


def _label(kind: Kind, value: Value) -> str:
    if kind == "inputs":
        return "as given" if value == "x1" else str(value).replace("x", "×")
    short = f"{value:g}" if isinstance(value, float) else ""
    return short if short and float(short) == value else str(value)


@dataclass(frozen=True)
class Grid(Saved):
    """`docs/how-to/sweeps.md` lists the variables of each dataset."""

    axes: tuple[Axis, ...]
    points: Dataset  # On the axes, and some variables on "output" too.
    sites: Dataset  # What a site is, on "site"; its metrics, on "site" and the axes.
    provenance: Provenance  # What all measured points have in common, as have the caveats.
    caveats: tuple[Caveat, ...] = ()
    verdict: str = ""  # Of a stress run: where accuracy breaks.

    @property
    def complete(self) -> bool:
        return not self.count(PENDING)

    def count(self, status: str) -> int:
        return int((self.points["status"] == status).sum())

    def each_point(self) -> Iterator[tuple[Index, xr.Dataset]]:
        dimensions = [axis.dimension for axis in self.axes]
        for index in np.ndindex(self.points["status"].shape):
            yield index, self.points.isel(dict(zip(dimensions, index, strict=True)))

    def name_of(self, index: Index) -> str:
        pairs = zip(self.axes, index, strict=True)
        return ", ".join(f"{axis.title} = {axis.labels[at]}" for axis, at in pairs)
