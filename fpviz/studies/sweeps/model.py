"""What a sweep found. Plain data: opening or drawing it needs no device and no toolchain."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from fpviz.results.result import Caveat, Provenance
from fpviz.studies.sweeps.axes import Axis

DONE, FAILED, SKIPPED, PENDING = "done", "failed", "skipped", "pending"
_REMARKED = ("status", "reason", "notes", "finding", "unfaithful")

Index = tuple[int, ...]  # A point's place along each axis.


@dataclass(frozen=True)
class Sweep:
    """`docs/how-to/sweeps.md` lists the variables of each dataset."""

    axes: tuple[Axis, ...]
    points: xr.Dataset  # On the axes, and some variables on "output" too.
    sites: xr.Dataset  # What a site is, on "site"; its metrics, on "site" and the axes.
    provenance: Provenance  # What all measured points have in common, as have the caveats.
    caveats: tuple[Caveat, ...] = ()
    verdict: str = ""  # Of a stress run.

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

    def remarks(self) -> dict[str, str]:
        """Each failure, finding or caveat that is not about all points, and which it is about."""
        about = defaultdict(list)
        for index in np.ndindex(self.points["status"].shape):
            point = {name: self.points[name].values.item(index) for name in _REMARKED}
            texts = [
                point["reason"] if point["status"] == FAILED else "",
                *point["notes"].split("\n"),
            ]
            texts += [] if self.verdict else [point["finding"]]
            texts += ["The driver's own build gave other bits."] if point["unfaithful"] else []
            for text in filter(None, texts):
                about[text].append(self.name_of(index))
        return {
            text: "; ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
            for text, names in about.items()
        }

    def save(self, path: str | Path) -> None:
        """Write a NetCDF file. An existing file is replaced only by a complete one."""
        from fpviz.studies.sweeps.storage import save

        save(self, path)
