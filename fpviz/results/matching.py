"""Which lines and sites of a result are those of an earlier one, whose text may differ."""

from collections import Counter
from difflib import SequenceMatcher

import pandas as pd
import xarray as xr

from fpviz.compiler.ir.formats import parse_format
from fpviz.results.result import Result
from fpviz.results.selection import Selection
from fpviz.results.verdict import UNKNOWN
from fpviz.results.wording import joined

Line = tuple[str, int]


def obstacle(before: Result, after: Result) -> str:
    """Why their errors cannot be set against each other at all, if they cannot."""
    if before.outputs.keys() != after.outputs.keys():
        return "other outputs"
    if before.verdict == UNKNOWN:
        return "the baseline's verdict is unknown"
    return "the verdict is unknown" if after.verdict == UNKNOWN else ""


def other_terms(before: Result, after: Result) -> list[str]:
    """What differs besides the kernel, and so may be the cause of a change in error."""
    old, new = before.provenance, after.provenance
    differ = {
        "parameters": old.params != new.params,
        "inputs": old.input_hashes != new.input_hashes,
        "format": old.format != new.format,
        "rounding": old.rounding != new.rounding,
        "GPU": bool(old.gpu and new.gpu) and old.gpu != new.gpu,
        "device": old.device != new.device,
    }
    return [name for name in differ if differ[name]]


def caution(before: Result, after: Result) -> str:
    """Words for wherever the two stand side by side. It is empty if they are like for like."""
    return joined(_about_errors(before, after), _about_lines(before, after))


def _about_lines(before: Result, after: Result) -> str:
    """A selection narrows the sites' numbers, and leaves the outputs' errors whole."""
    old, new = before.provenance.select, after.provenance.select
    if old == new:
        return ""
    then, now = (f"those where {Selection.parse(s).words}" if s else "all" for s in (old, new))
    return f"The lines' bits are of different elements: {then} in the baseline, and {now} now."


def _about_errors(before: Result, after: Result) -> str:
    if why := obstacle(before, after):
        return f"The two errors are not comparable: {why}."
    if terms := other_terms(before, after):
        return f"The change may not be the kernel's, since these differ: {', '.join(terms)}."
    return ""


def matched_files(before: Result, after: Result) -> dict[str, str]:
    """Later name → earlier. They go by name, and a renamed main file by its place."""
    old, new = before.provenance.sources, after.provenance.sources
    mains = zip(list(new)[:1], list(old)[:1], strict=False)
    renamed = {name: was for name, was in mains if name not in old and was not in new}
    return renamed | {name: name for name in new if name in old}


def matched_lines(before: Result, after: Result) -> dict[Line, Line]:
    """Later → earlier. An edited line is matched with the most similar one that it replaced."""
    matches: dict[Line, Line] = {}
    for name, was in matched_files(before, after).items():
        old, new = (
            [line.strip() for line in result.provenance.sources[file].split("\n")]
            for result, file in ((before, was), (after, name))
        )
        for kind, start, stop, first, last in SequenceMatcher(None, old, new).get_opcodes():
            pairs = zip(range(first, last), range(start, stop), strict=False)
            if kind == "replace" and stop - start != last - first:
                pairs = zip(
                    *_similar(new, range(first, last), old, range(start, stop)), strict=True
                )
            matches |= {(name, row + 1): (was, earlier + 1) for row, earlier in pairs}
    return matches


def _similar(
    new: list[str], rows: range, old: list[str], earlier: range
) -> tuple[list[int], list[int]]:
    pairs: dict[int, int] = {}
    if len(rows) * len(earlier) <= 2500:  # More is a rewrite, and would take long.
        likeness = {
            (row, other): SequenceMatcher(None, old[other][:200], new[row][:200]).ratio()
            for row in rows
            for other in earlier
        }
        for (row, other), ratio in sorted(likeness.items(), key=lambda pair: -pair[1]):
            if ratio > 0.6 and row not in pairs and other not in pairs.values():
                pairs[row] = other
    return list(pairs), list(pairs.values())


def matched_sites(before: Result, after: Result) -> dict[int, int]:
    """Later → earlier: the same operation on matched lines, which have as many of it."""

    def places(sites: xr.Dataset) -> list[tuple[Line, str]]:
        columns = (sites[name].values.tolist() for name in ("file", "line", "op"))
        return [((file, line), op) for file, line, op in zip(*columns, strict=True)]

    lines, earlier = matched_lines(before, after), dict[tuple[Line | None, str], list[int]]()
    for site, place in enumerate(places(before.sites)):
        earlier.setdefault(place, []).append(site)
    later = [(lines.get(line), op) for line, op in places(after.sites)]
    counts = Counter(later)
    found = {key: iter(sites) for key, sites in earlier.items() if len(sites) == counts[key]}
    return {site: next(found[key]) for site, key in enumerate(later) if key in found}


def _worst_of_each_line(sites: xr.Dataset) -> pd.DataFrame:
    table = sites[["file", "line", "executions", "error_bits_mean"]].to_dataframe().reset_index()
    names = sites.get("format", sites["type"]).values
    table["precision"] = [parse_format(name).precision for name in names]
    table["bits"] = table["precision"] - table["error_bits_mean"]
    ran = table[table["executions"] > 0].dropna().sort_values("bits", kind="stable")
    worst = ran.drop_duplicates(["file", "line"]).sort_index()
    return worst[["file", "line", "site", "precision", "bits"]]


def bits_by_line(before: Result, after: Result) -> pd.DataFrame:
    """Bits kept, which compare across formats where errors in ulps do not. Gone lines are last."""
    old = {(row.file, row.line): row for row in _worst_of_each_line(before.sites).itertuples()}
    lines, records = matched_lines(before, after), []
    for row in _worst_of_each_line(after.sites).itertuples():
        was = old.pop(lines.get((row.file, row.line), ("", 0)), None)
        precision = max(row.precision, was.precision if was else 0)
        records.append((row.file, row.line, row.site, precision, row.bits, was and was.bits))
    records += [(was.file, was.line, None, was.precision, None, was.bits) for was in old.values()]
    numbers = dict.fromkeys(("site", "precision", "bits", "baseline_bits"), float)
    return pd.DataFrame(records, columns=["file", "line", *numbers]).astype(numbers)
