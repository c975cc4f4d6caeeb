"""A variant's metrics on the original's sites, so that they can colour the original's source."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

import numpy as np
import xarray as xr

from fpviz.results.metrics import METRICS
from fpviz.results.result import Result, Variant
from fpviz.studies.tuning.alignment import matching_lines
from fpviz.studies.tuning.points import Point

_ALIKE = {"fma": "add", "sub": "add"}  # Mixed types split a fused operation.


def _pairs(old: Sequence[object], new: Sequence[object]) -> Iterator[tuple[int, int]]:
    """Items that are equal, or stand in one another's place."""
    for _, start, end, first, last in SequenceMatcher(None, old, new, False).get_opcodes():
        yield from zip(range(start, end), range(first, last), strict=False)


def _by_line(sites: xr.Dataset) -> dict[tuple[str, int], list[int]]:
    rows = defaultdict(list)
    for row in np.flatnonzero(sites.op.values != "convert").tolist():
        rows[str(sites.file.values[row]), int(sites.line.values[row])].append(row)
    return rows


def _counterparts(original: Result, variant: Result) -> np.ndarray:
    """For each of the original's sites, one of the variant's, or -1."""
    found = np.full(original.sites.sizes["site"], -1)
    rows = _by_line(original.sites), _by_line(variant.sites)
    ops = [[_ALIKE.get(op, op) for op in each.sites.op.values] for each in (original, variant)]
    for file, text in original.provenance.sources.items():
        other = variant.provenance.sources.get(file, "")
        for lines in matching_lines(text, other):
            ours, theirs = (each[file, n] for each, n in zip(rows, lines, strict=True))
            for a, b in _pairs([ops[0][row] for row in ours], [ops[1][row] for row in theirs]):
                found[ours[a]] = theirs[b]
    return found


def _edited_lines(original: Result, variant: Result) -> Iterator[tuple[str, int]]:
    for file, text in original.provenance.sources.items():
        other = variant.provenance.sources.get(file, "")
        matcher = SequenceMatcher(None, text.split("\n"), other.split("\n"), False)
        for kind, start, end, _, _ in matcher.get_opcodes():
            if kind != "equal":
                yield from ((file, row + 1) for row in range(start, end))


def as_variant(point: Point, own: Result, original: Result) -> Variant:
    """A site that has no counterpart shows as one that never ran."""
    rows = _counterparts(original, own)
    present = np.flatnonzero(rows >= 0)

    def laid(theirs: xr.Dataset, ours: xr.Dataset) -> xr.Dataset:
        columns = {}
        for name in (name for name in (*METRICS, "type", "format") if name in ours):
            if name in METRICS:
                blank = np.nan if METRICS[name].unit == "bits" and "tile" in ours.dims else 0
                column = np.full((len(rows), *theirs[name].shape[1:]), blank, theirs[name].dtype)
            else:
                column = ours[name].values.astype("U32")
            column[present] = theirs[name].values[rows[present]]
            columns[name] = theirs[name].dims, column
        return ours.drop_dims("tile", errors="ignore").assign(columns)

    sites, tiles = laid(own.sites, original.sites), laid(own.tiles, original.tiles)
    tiles = tiles.assign_coords(tile=own.tiles.tile)
    lines = {(change.file, change.line) for change in point.changes}
    lines |= set(_edited_lines(original, own)) if point.is_rewrite else set()
    places = zip(sites.file.values.tolist(), sites.line.values.tolist(), strict=True)
    differs = (sites["format"] != original.sites["format"]).values | [at in lines for at in places]
    seconds = point.timing.seconds if point.timing else ()
    changed = tuple(np.flatnonzero(differs).tolist())
    return Variant(point.name, point.error, seconds, changed, sites, tiles)
