"""What differs between a saved result and its rerun."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from fpviz.analysis.planning.provenance import OUTSIDE_HEADERS
from fpviz.analysis.running.output_errors import same_bits
from fpviz.analysis.running.runs import BUSY
from fpviz.compiler.ir.names import Names
from fpviz.results.metrics import METRICS
from fpviz.results.result import Finding, Result
from fpviz.results.saved import NORM_ALONE, Caveat

_IDENTITY = ("file", "line", "column", "ordinal", "calls", "op")
RUN_SETTINGS = (
    "seed",
    "samples",
    "format",
    "rounding",
    "max_error",
    "norm_only",
    "keep_inputs",
    "select",
    "gpu",
)
_CONDITIONS = ("device", "driver", *RUN_SETTINGS, "options")
_NOT_ABOUT_NUMBERS = (BUSY.kind, OUTSIDE_HEADERS, NORM_ALONE.kind)  # Kinds of caveat.
_NO_WORDS = {"reason": "", "limit": 0}  # These only retell the other attributes.

_Note = TypeVar("_Note", Caveat, Finding)


@dataclass(frozen=True)
class Change:
    what: str
    message: str


def with_names(saved: Result, names: Names) -> Result:
    """As far as it is compared."""

    def moved(note: _Note) -> _Note:
        return replace(note, file=names.of(note.file), message=names.in_text(note.message))

    origin, in_texts = saved.provenance, np.vectorize(names.in_text, otypes=[object])
    origin = replace(
        origin,
        sources={names.of(name): names.in_source(text) for name, text in origin.sources.items()},
        options=tuple(map(names.in_text, origin.options)),
        workload=names.in_text(origin.workload),
        format=tuple(map(names.in_text, origin.format)),
    )
    places = {
        n: ("site", in_texts(saved.sites[n].values)) for n in ("file", "calls") if n in saved.sites
    }
    return replace(
        saved,
        provenance=origin,
        sites=saved.sites.assign(places),
        findings=tuple(map(moved, saved.findings)),
        caveats=tuple(map(moved, saved.caveats)),
    )


def changed_conditions(saved: Result, now: Result) -> Iterator[Change]:
    old, new = saved.provenance, now.provenance
    was, chosen = ({name: getattr(each, name) for name in _CONDITIONS} for each in (old, new))
    yield from _entries(was, chosen)
    yield from _entries(old.versions, new.versions, "version of ")
    if old.workload != new.workload:
        yield Change("workload", "Its text differs.")
    for name in {**old.sources, **new.sources}:
        if old.sources.get(name) != new.sources.get(name):
            yield Change(f"source {name}", "Its text differs.")
    for name, digest in new.input_hashes.items():
        if old.input_hashes.get(name) != digest:
            yield Change(f"input {name}", "Its contents differ.")


def changed_numbers(saved: Result, now: Result) -> Iterator[Change]:
    for name in saved.outputs.keys() ^ now.outputs.keys():
        yield _one_sided(f"output {name}", name in saved.outputs)
    for name in (name for name in saved.outputs if name in now.outputs):
        old, new = saved.outputs[name], now.published(Path()).outputs[name]
        yield from _entries(old.attrs | _NO_WORDS, new.attrs | _NO_WORDS, f"output {name}: ")
        yield from _variables(old, new, f"output {name}: ")
    if all(_same(saved.sites.get(name), now.sites[name]) for name in _IDENTITY):
        of_sites = list(_variables(saved.sites, now.sites, "sites: ", now.sites))
        yield from of_sites
        for part in () if of_sites else ("tiles", "steps", "blame"):  # They would only repeat it.
            yield from _variables(getattr(saved, part), getattr(now, part), f"{part}: ")
    else:
        counts = (each.sites.sizes["site"] for each in (saved, now))
        yield Change("sites", "They are other operations: {:,} then, and {:,} now.".format(*counts))
    was, errors = ({v.name: v.error for v in each.variants} for each in (saved, now))
    yield from _entries(was, errors, "error of the variant ")
    yield from _entries({"faithful": saved.faithful}, {"faithful": now.faithful})
    for part in ("findings", "caveats"):
        before, after = (
            {
                (n.kind, n.file, n.line): n.message
                for n in getattr(each, part)
                if n.kind not in _NOT_ABOUT_NUMBERS
            }
            for each in (saved, now)
        )
        for word, these, others in (("gone", before, after), ("new", after, before)):
            for key in (key for key in these if key not in others):
                yield Change(f"{word} {part[:-1]}, {key[0]}", these[key])


def _one_sided(what: str, was_saved: bool) -> Change:
    return Change(what, f"Only the {'saved result' if was_saved else 'rerun'} has it.")


def _entries(old: Mapping[Any, Any], new: Mapping[Any, Any], prefix: str = "") -> Iterator[Change]:
    for name in {**old, **new}:
        was, now = old.get(name), new.get(name)
        if was != now and (was == was or now == now):  # Two NaNs are alike.
            yield Change(f"{prefix}{name}", "Was {}, and is {}.".format(*_told_apart(was, now)))


def _told_apart(*pair: Any) -> list[str]:
    """With as few digits as show a difference."""

    def text(value: Any, digits: int) -> str:
        if isinstance(value, float | np.floating):
            return f"{value:.{digits}g}"
        return (", ".join(value) if isinstance(value, tuple) else str(value)) or "None"

    spellings = ([text(value, digits) for value in pair] for digits in range(3, 18))
    return next((both for both in spellings if both[0] != both[1]), list(map(repr, pair)))


def _differing(old: Any, new: Any) -> Any:
    return ~same_bits(old, new) if old.dtype.kind == "f" else old != new


def _comparable(old: xr.DataArray, new: xr.DataArray) -> bool:
    texts = old.dtype.kind in "UO" and new.dtype.kind in "UO"
    return old.shape == new.shape and (texts or old.dtype == new.dtype)


def _same(old: xr.DataArray | None, new: xr.DataArray) -> bool:
    return (
        old is not None and _comparable(old, new) and not _differing(old.values, new.values).any()
    )


def _variables(
    old: xr.Dataset, new: xr.Dataset, prefix: str, sites: xr.Dataset | None = None
) -> Iterator[Change]:
    for name in {**old.data_vars, **new.data_vars}:
        what = f"{prefix}{name}"
        if (
            name in METRICS or name == "reference"
        ) and name not in old:  # It is newer than the file.
            continue
        if name not in old or name not in new:
            yield _one_sided(what, name in old)
        elif not _comparable(old[name], new[name]):
            kinds = (f"{each[name].dtype}{list(each[name].shape)}" for each in (old, new))
            yield Change(what, "Was {}, and is {}.".format(*kinds))
        elif (places := np.flatnonzero(_differing(old[name].values, new[name].values))).size:
            was, now = (each[name].values.ravel()[places] for each in (old, new))
            with np.errstate(invalid="ignore", over="ignore"):
                numeric = was.dtype.kind in "fiu"
                worst = int(np.abs(was.astype("f8") - now).argmax()) if numeric else 0
            at = np.unravel_index(places[worst], old[name].shape)
            where = str([int(index) for index in at])
            if sites is not None:
                where = "{}:{}:{}".format(
                    *(sites[n].values[at] for n in ("file", "line", "column"))
                )
            first, second = _told_apart(was[worst], now[worst])
            count = f"{places.size:,} of {old[name].size:,} differ"
            yield Change(what, f"{count}, most at {where}: was {first}, and is {second}.")
