"""What a sweep found."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fpviz.results.grid import DONE, FAILED, Grid
from fpviz.results.saved import NORM_ALONE, UNFAITHFUL, Caveat
from fpviz.results.verdict import OVER, UNKNOWN, WITHIN
from fpviz.results.wording import shown_in
from fpviz.text import first_few

_REMARKED = ("status", "reason", "notes", "finding", "unfaithful")


@dataclass(frozen=True)
class Sweep(Grid):
    KIND = "sweep"

    # By the words of each finding or failure: its file and line, and its site's column if known.
    places: dict[str, dict[str, str | int]] = field(default_factory=dict)

    def place_of(self, text: str) -> dict[str, str | int]:
        """Of the cause that a remark or a line of the verdict ends with. It may have none."""
        return next((place for cause, place in self.places.items() if text.endswith(cause)), {})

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
        return {text: first_few(names, 3, "; ") for text, names in about.items()}

    def implied_caveats(self) -> list[Caveat]:
        points, total = self.points, self.points["status"].size
        caveats = [
            Caveat(kind, f"{words} at {int(where.sum())} of {total} points.")
            for kind, words, where in (
                ("not measured", "There are no numbers", points["status"] != DONE),
                ("emulated", "The arithmetic is emulated, and so not timed,", points["emulated"]),
                ("unfaithful", UNFAITHFUL, points["unfaithful"]),
            )
            if where.any()
        ]
        alike = defaultdict(list)  # Notes that differ only in their numbers.
        for note in filter(None, "\n".join(points["notes"].values.flat).splitlines()):
            alike[re.sub(r"\d[\d,.e+-]*", "0", note)].append(note.removesuffix("."))
        for notes in alike.values():
            varied = ", with other numbers" if len(set(notes)) > 1 else ""
            message = f"{notes[0]} ({len(notes)} of {total}{varied})."
            caveats.append(Caveat("at some points", message))
        return caveats

    def figures(self) -> dict[str, Any]:
        from fpviz.plots.gallery import grid_charts

        return grid_charts(self)

    def opened(self, path: Path) -> "Sweep":
        sizes = {axis.dimension: len(axis.values) for axis in self.axes}
        # An axis gives way to a metric of its name, which may be newer than the file.
        stored = map(str, self.points["status"].dims)
        renamed = {name: f"{name}_" for name in stored if f"{name}_" in sizes and name not in sizes}
        points, sites = self.points.rename(renamed), self.sites.rename(renamed)
        if not 1 <= len(sizes) <= 2 or any(points[n].sizes != sizes for n in ("status", "error")):
            raise ValueError("its points do not match its axes")
        metrics = {"executions", "error_bits_max", *shown_in(sites)}
        if any(sites[name].dims != ("site", *sizes) for name in metrics):
            raise ValueError("its sites do not match its axes")
        if "verdict" in points:
            return replace(self, points=points, sites=sites)
        judged = np.where(points["over_budget"], OVER, WITHIN)
        points["verdict"] = tuple(sizes), np.where(points["status"] == DONE, judged, UNKNOWN)
        return replace(self, points=points, sites=sites, caveats=(NORM_ALONE, *self.caveats))
