"""The tables in the report of an analysis."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from fpviz.reports.sections import Remark, Remarks, Section
from fpviz.reports.table import BITS, COUNT, SHARE, TIMED, Table, scientific, times
from fpviz.results.format_fit import (
    FITS,
    OVER,
    SUBNORMAL,
    UNDER,
    compared_formats,
    fit,
    fit_in_words,
    ranged_sites,
)
from fpviz.results.result import Result
from fpviz.results.verdict import NOT_JUDGED, UNKNOWN, verdict_of
from fpviz.results.wording import code_at, joined, significant_bits

MOST_SITES, MOST_LINES, MOST_OUTPUTS = 15, 12, 6
_LEAST_SHARE = 0.005
_SIGNS = {FITS: ".", OVER: ">", SUBNORMAL: "s", UNDER: "<"}


def outputs(result: Result) -> Table:
    records = pd.DataFrame(_output(name, output) for name, output in result.outputs.items())
    note = (
        "Relative error is |value - reference| / |reference|, in the 2-norm, without the elements "
        "that are not finite. Bits kept is its -log2, of those that the format has."
    )
    if any("significant_bits" in output for output in result.outputs.values()):
        note += (
            " Least and median bits say how far the randomly rounded samples agree, which they can "
            "while the value is wrong."
        )
    if any("driver_error" in output.attrs for output in result.outputs.values()):
        note += (
            " Driver's error is that of the driver's own build, with no emulation, where it gave "
            "other bits. The other numbers are of the kernel as written."
        )
    numbers = dict.fromkeys(["Bits kept", "Least bits", "Median bits"], BITS)
    numbers |= dict.fromkeys(["Elements", "Not finite", "Of", "Samples"], COUNT)
    return Table("outputs", "Outputs", note, records, numbers | {"Driver's error": scientific})


def _output(name: str, output: xr.Dataset) -> dict[str, object]:
    facts, (least, median) = output.attrs, significant_bits(output)
    error, precision, kept = facts["relative_error"], facts.get("precision"), None
    in_doubt = verdict_of(output) == UNKNOWN and facts.get("reason", NOT_JUDGED) != NOT_JUDGED
    if precision and _has_bits(output) and not in_doubt:
        kept = np.clip(-math.log2(error), 0, precision) if error else precision
    return {
        "Output": name,
        "Type": output["value"].dtype.name,
        "Verdict": verdict_of(output),
        "Elements": output["value"].size,
        "Not finite": facts.get("nonfinite") or None,
        "Relative error": "not measurable" if math.isnan(error) else error,
        "Driver's error": facts.get("driver_error"),
        "Bits kept": kept,
        "Of": None if kept is None else precision,
        "Least bits": least,
        "Median bits": median,
        "Samples": facts.get("sample_count") or None,
    }


def _has_bits(output: xr.Dataset) -> bool:
    """Where the reference is all zeros, the error is absolute, and its logarithm counts no bits."""
    values, errors = output["value"].values, output["error"].values
    if values.dtype.kind != "f" or output.attrs.get("nonfinite"):
        return False
    return not (errors.any() and (values == errors).all())


def sites(result: Result) -> Table:
    """Where error is born and where it shows take turns, as they are seldom the same place."""
    every = result.sites.to_dataframe()
    ran = every[every["executions"] > 0].assign(blame=every.get("blame", math.nan))
    ranks = ran[["blame", "local_bits_max"]].abs().rank(ascending=False, method="first")
    chosen = ran.loc[ranks.min(axis="columns").nsmallest(MOST_SITES).index].sort_index()
    records = {
        "Site": [f"{site.file}:{site.line}:{site.column}" for site in chosen.itertuples()],
        "Operation": [f"{site.type} {site.op}" for site in chosen.itertuples()],
        "Runs": chosen["executions"],
        "Error": chosen["error_bits_max"],
        "Local": chosen["local_bits_max"],
        "Cancelled": chosen["cancelled_bits_max"],
        "Blame": chosen["blame"],
    }
    choice = f"Of the {len(ran):,} that ran, these have the most blame or local error."
    note = joined(
        choice if len(ran) > MOST_SITES else "",
        "Error is all the error so far, and Local is that of the operation alone, each as "
        "log2(1 + error in ulps) at its worst. Cancelled counts leading bits.",
        "Blame is the site's share of the outputs' error." if result.blame else "",
    )
    numbers = {"Runs": COUNT, "Error": BITS, "Local": BITS, "Cancelled": COUNT, "Blame": SHARE}
    return Table("sites", "Sites", note, pd.DataFrame(records), numbers, minor=True)


def blame(result: Result) -> Iterator[Table]:
    errors = {name: output.attrs["relative_error"] for name, output in result.outputs.items()}
    wrong = sorted((name for name in errors if errors[name] > 0), key=lambda name: -errors[name])
    selected = [name for name, output in result.outputs.items() if "selected" in output]
    if not result.blame or not wrong:
        return
    names, wrong = selected or wrong[:MOST_OUTPUTS], selected or wrong
    measured = result.blame.sel(output=names)
    places = [result.sites["file"].values, result.sites["line"].values]
    by_line = pd.DataFrame(measured["share"].transpose("site", ...).values).groupby(places).sum()
    largest = by_line.abs().max(axis=1).nlargest(MOST_LINES)
    shown = by_line.index.isin(largest[largest >= _LEAST_SHARE].index)
    rows = [
        (f"{file}:{line}", code_at(result.provenance.sources, file, line), *shares)
        for (file, line), shares in by_line[shown].iterrows()
    ]
    if not shown.all():
        rows.append(("other lines", "", *by_line[~shown].sum()))
    rows.append(("left over", "", *measured["left_over"].values))
    if measured["flips"].any():
        rows.append(("  of which flips", "", *measured["flips"].values))
    focused = ", ".join(
        f"`{name}`" for name in names if selected or "wrong" in result.outputs[name]
    )
    which = "selected" if selected else "wrong"
    note = joined(
        "Each line's share of the output's error, however small that error is. A negative share "
        "offsets the others.",
        f"These are the {len(names)} worst outputs." if len(wrong) > len(names) else "",
        f"For {focused} it is the error of the {which} elements alone." if focused else "",
    )
    records = pd.DataFrame(rows, columns=["Line", "Source", *names])
    yield Table("blame", "Blame", note, records, dict.fromkeys(names, SHARE))


def variants(result: Result) -> Table:
    records = pd.DataFrame(
        {"Arithmetic": variant.label, "Relative error": variant.error}
        | times(variant.median_seconds, min(variant.seconds), max(variant.seconds))
        | {"Rounds": len(variant.seconds)}
        for variant in result.variants
    )
    note = f"The error is the worst output's. {TIMED} Buffers keep their types."
    return Table("variants", "Precision against speed", note, records)


def ranges(result: Result) -> Iterator[Section]:
    yield Remarks("Which format fits", [Remark("", words) for words in fit_in_words(result)])
    ranged = ranged_sites(result)
    if not ranged.sizes["site"]:
        return
    rows = list(ranged.to_dataframe().itertuples())
    records: dict[str, list[str]] = {
        "Site": [f"{row.file}:{row.line}:{row.column} {row.op}" for row in rows],
        "Magnitudes": [f"{row.magnitude_min:.1e} to {row.magnitude_max:.1e}" for row in rows],
    }
    for format in compared_formats(ranged):
        fits = [fit(row.magnitude_min, row.magnitude_max, format).split(", ") for row in rows]
        if any(words != [FITS] for words in fits):
            records[format.name] = ["".join(_SIGNS[word] for word in words) for words in fits]
    note = (
        "Magnitudes are those of the reference's results, zeros apart. In a format, . fits, > "
        "overflows, s is subnormal, and < goes below the least subnormal."
    )
    yield Table("ranges", "Ranges", note, pd.DataFrame(records))
