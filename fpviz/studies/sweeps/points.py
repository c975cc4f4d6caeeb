"""Measures one point, and lays the points of a sweep out on its axes."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fpviz.analysis.course import study
from fpviz.analysis.planning.recipes import NATIVE
from fpviz.analysis.running.runs import Runs
from fpviz.compiler.ir.formats import parse_format
from fpviz.results.grid import DONE, PENDING, Axis, Index
from fpviz.results.metrics import METRICS
from fpviz.results.result import Finding, Result
from fpviz.results.saved import Caveat, Provenance
from fpviz.results.verdict import OVER, UNKNOWN, WITHIN
from fpviz.runtime.timing import Method, take_turns
from fpviz.studies.sweeps.model import Sweep

_TIMING = Method(5, fewest=3, seconds=1.0)
_EMULATED = "Formats are emulated, and the reference keeps the original inputs."
_IDENTITY = {"file": str, "line": int, "column": int, "calls": str, "ordinal": int, "op": str}
_BY_OUTPUT = ("relative_error", "budget", "nonfinite", "unreliable")
SITE_METRICS = (*(name for name in METRICS if name != "stochastic_bits_mean"), "blame")

Key = tuple[Any, ...]


@dataclass(frozen=True)
class Point:
    """The little that is kept of a result, so that memory does not grow with the buffers."""

    status: str
    reason: str = ""
    place: tuple[str | None, int | None] = (None, None)  # The file and line of the reason.
    error: float = math.nan
    verdict: str = UNKNOWN
    why: str = ""  # The verdict's reason.
    outputs: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    seconds: Sequence[float] = ()
    emulated: bool = False
    unfaithful: bool = False
    finding: Finding | None = None
    sites: Mapping[Key, str] = field(default_factory=dict)  # Each one's type, in order.
    metrics: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    provenance: Provenance | None = None
    caveats: tuple[Caveat, ...] = ()

    @property
    def over_budget(self) -> bool:
        return self.verdict == OVER


def measure(runs: Runs, wants_cause: Callable[[bool], bool]) -> Point:
    """`wants_cause` is told whether the point is over budget. Blame costs a run for each site."""
    plan, stages = runs.plan, study(runs)
    _, result = next(stages), next(stages)
    diagnosed = wants_cause(result.verdict == OVER)
    if diagnosed:
        result = next(stages)
    return Point(
        DONE,
        error=result.error,
        verdict=result.verdict,
        why=result.reason,
        outputs={name: output.attrs for name, output in result.outputs.items()},
        emulated=plan.settings.emulates,
        unfaithful=result.faithful is False,
        finding=_cause(result) if diagnosed or result.verdict == UNKNOWN else None,
        sites=dict(zip(_keys(result.sites), result.sites["type"].values.tolist(), strict=True)),
        metrics=_metrics(result.sites),
        provenance=result.provenance,
        caveats=tuple(dict.fromkeys(runs.caveats)),
    )


def _metrics(sites: xr.Dataset) -> dict[str, NDArray[Any]]:
    precision = np.array([parse_format(name).precision for name in sites["format"].values])
    return {name: sites[name].values for name in SITE_METRICS} | {"precision": precision}


def _cause(result: Result) -> Finding | None:
    return next((f for f in result.findings if f.line and f.harm), None)


def timed(runs: Runs, point: Point) -> Point:
    if point.status != DONE or point.emulated:
        return point
    seconds = _time(runs)
    return replace(point, seconds=seconds, caveats=tuple(dict.fromkeys(runs.caveats)))


def _time(runs: Runs) -> list[float]:
    """The driver's own build, which the comparison has already warmed up."""
    if NATIVE not in runs.sound:
        return []
    task = f"time 0 {NATIVE}"
    with runs.alone():
        times = take_turns([task], lambda *_: runs.seconds(task, "It was not timed."), _TIMING)
    return times.get(task, [])


def assemble(axes: tuple[Axis, ...], points: Mapping[Index, Point]) -> Sweep:
    """At least one point must have been measured."""
    measured = [point for point in points.values() if point.provenance]
    common = [c for c in measured[0].caveats if all(c in point.caveats for point in measured)]
    return Sweep(
        axes,
        _points(axes, points, common),
        _sites(axes, points),
        _shared(axes, [point.provenance for point in measured if point.provenance]),
        tuple(common),
        places=dict(pair for point in points.values() for pair in _places(point)),
    )


def _places(point: Point) -> Iterator[tuple[str, dict[str, str | int]]]:
    if finding := point.finding:
        place: dict[str, str | int] = {"file": finding.file, "line": finding.line}
        if finding.site is not None:
            site = dict(zip(_IDENTITY, list(point.sites)[finding.site], strict=False))
            if (site["file"], site["line"]) == (finding.file, finding.line):
                place["column"] = site["column"]
        yield finding.message, place
    file, line = point.place
    if line and file and not PurePath(file).is_absolute():  # No path is published.
        yield point.reason, {"file": file, "line": line}


def _coordinates(axes: tuple[Axis, ...]) -> dict[str, Any]:
    return {
        a.dimension: np.array(a.values if a.is_numeric else [*map(str, a.values)]) for a in axes
    }


def _points(
    axes: tuple[Axis, ...], points: Mapping[Index, Point], common: Sequence[Caveat]
) -> xr.Dataset:
    coordinates, shape = _coordinates(axes), tuple(len(axis.values) for axis in axes)
    every = [points.get(index, Point(PENDING)) for index in np.ndindex(shape)]
    names = list(dict.fromkeys(name for point in every for name in point.outputs))
    columns: dict[str, list[Any]] = {
        name: [getattr(point, name) for point in every]
        for name in (
            "status",
            "reason",
            "verdict",
            "error",
            "over_budget",
            "emulated",
            "unfaithful",
        )
    }
    for name, pick in (("seconds", statistics.median), ("seconds_min", min), ("seconds_max", max)):
        columns[name] = [pick(point.seconds or [math.nan]) for point in every]
    columns["finding"] = [point.finding.message if point.finding else "" for point in every]
    columns["notes"] = ["\n".join(_notes(point, common)) for point in every]
    variables = {n: (list(coordinates), np.reshape(c, shape)) for n, c in columns.items()}
    for name in _BY_OUTPUT:
        rows = [[p.outputs.get(output, {}).get(name, math.nan) for output in names] for p in every]
        values = np.array(rows, "f8").reshape(*shape, len(names))
        variables[name] = ([*coordinates, "output"], values)
    return xr.Dataset(variables, coordinates | {"output": np.array(names, str)})


def _notes(point: Point, common: Sequence[Caveat]) -> Iterator[str]:
    # The error alone does not show why these are not within.
    by_norm = any(each["relative_error"] > each["budget"] for each in point.outputs.values())
    if (
        point.status == DONE
        and not point.finding
        and point.verdict != WITHIN
        and not (by_norm and point.over_budget)
    ):
        yield point.why
    for caveat in (caveat for caveat in point.caveats if caveat not in common):
        # The axes say which arithmetic it is, and one wording lets points share the note.
        swept = point.emulated and caveat.kind == "emulated"
        yield _EMULATED if swept else " ".join(caveat.message.split())


def _keys(sites: xr.Dataset) -> list[Key]:
    """Numbered, since the kernels that one macro makes have sites that are alike in all else."""
    seen: Counter[Key] = Counter()
    keys = []
    for key in zip(*(sites[name].values.tolist() for name in _IDENTITY), strict=True):
        keys.append((*key, seen[key]))
        seen[key] += 1
    return keys


def _sites(axes: tuple[Axis, ...], points: Mapping[Index, Point]) -> xr.Dataset:
    """A -D or a format changes which sites there are. One that a point lacks did not run there."""
    measured = {index: point for index, point in points.items() if point.status == DONE}
    types: dict[Key, set[str]] = {}
    for key, type in dict.fromkeys(pair for p in measured.values() for pair in p.sites.items()):
        types.setdefault(key, set()).add(type)
    files = list(dict.fromkeys(key[0] for key in types))
    ordered = sorted(types, key=lambda key: (files.index(key[0]), key))
    rows = {key: row for row, key in enumerate(ordered)}
    shape = (len(rows), *(len(axis.values) for axis in axes))
    grids = {name: np.full(shape, np.nan) for name in (*SITE_METRICS, "precision")}
    for index, point in measured.items():
        at: Any = (np.array([rows[key] for key in point.sites], int), *index)
        grids["executions"][(slice(None), *at[1:])] = 0
        for name, values in point.metrics.items():
            grids[name][at] = values
    coordinates = _coordinates(axes)
    variables: dict[str, Any] = {
        name: ("site", np.array([key[at] for key in ordered], kind))
        for at, (name, kind) in enumerate(_IDENTITY.items())
    }
    variables["type"] = ("site", np.array([" or ".join(sorted(types[k])) for k in ordered], str))
    variables |= {name: (["site", *coordinates], grid) for name, grid in grids.items()}
    return xr.Dataset(variables, coordinates | {"site": np.arange(len(rows))})


def _shared(axes: tuple[Axis, ...], origins: Sequence[Provenance]) -> Provenance:
    def same(name: str) -> dict[str, Any]:
        first, *others = (getattr(origin, name) for origin in origins)
        return {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}

    def in_all(name: str) -> tuple[str, ...]:
        first, *others = (getattr(origin, name) for origin in origins)
        return tuple(each for each in first if all(each in other for other in others))

    swept = {axis.name for axis in axes if axis.kind == "param"}
    return replace(
        origins[0],
        sources={name: text for origin in origins for name, text in origin.sources.items()},
        params={name: value for name, value in same("params").items() if name not in swept},
        input_hashes=same("input_hashes"),
        options=in_all("options"),
        format=in_all("format"),
        rounding=None if any(axis.kind == "rounding" for axis in axes) else origins[0].rounding,
    )
