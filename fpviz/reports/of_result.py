"""The tables of whatever was saved: full numbers for CSV, and rounded ones for a reader."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fpviz.plots.captions import Saved
from fpviz.plots.configurations import other_devices
from fpviz.results import wording
from fpviz.results.result import Result
from fpviz.results.verdict import TITLES, verdict_of
from fpviz.studies.calibration.model import Assessment
from fpviz.studies.calibration.report import fft_tables
from fpviz.studies.comparison.model import Comparison
from fpviz.studies.sweeps.model import DONE, Sweep
from fpviz.studies.trsm.model import TrsmStudy
from fpviz.studies.trsm.report import trsm_tables
from fpviz.studies.tuning import sentences
from fpviz.studies.tuning.model import Tuning

MOST_SITES = 15
_TIMES = "Times are the device's, without transfers."

Writer = Callable[[Any], str]


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    note: str
    records: pd.DataFrame
    numbers: Mapping[str, Writer]  # How each column of numbers is written.

    @property
    def numeric(self) -> list[bool]:
        return [name in self.numbers for name in self.records]

    def cells(self) -> list[list[str]]:
        writers = [self.numbers.get(name, str) for name in self.records]
        return [
            [
                "–" if pd.isna(cell) else write(cell)
                for write, cell in zip(writers, row, strict=True)
            ]
            for row in self.records.itertuples(index=False)
        ]

    def markdown(self) -> str:
        rule = ["---:" if numeric else "---" for numeric in self.numeric]
        rows = (f"| {' | '.join(row)} |" for row in (self.records.columns, rule, *self.cells()))
        return "\n".join(["", self.title, "", *rows])


def scientific(number: float) -> str:
    if not number or math.isinf(number):
        return "∞" if number else "0"
    digits, exponent = f"{number:.2e}".split("e")
    return f"{digits}×{wording.power_of_ten(int(exponent))}" if int(exponent) else digits


def _significant(number: float) -> str:
    return f"{number:#.3g}" if number < 99.95 else f"{number:,.0f}"


_BITS, _COUNT, _SHARE = "{:.1f}".format, "{:,.0f}".format, "{:z.0%}".format
_NUMBERS: dict[str, Writer] = {
    "Relative error": scientific,
    **dict.fromkeys(["Median (ms)", "Fastest", "Slowest", "Speed-up", "From", "To"], _significant),
    **dict.fromkeys(["Error", "Local", "Least bits", "Median bits"], _BITS),
    **dict.fromkeys(["Elements", "Not finite", "Cancelled", "Runs", "Rounds", "Changed"], _COUNT),
    "Blame": _SHARE,
}


def _table(found: Saved, title: str, note: str, records: Any) -> Table:
    """A column that holds nothing is left out."""
    frame = pd.DataFrame(records).dropna(axis="columns", how="all")
    return Table(f"{found.provenance.name}: {title}", note, frame, _NUMBERS)


def _times(median: float, fastest: float, slowest: float) -> dict[str, float]:
    return {"Median (ms)": median * 1e3, "Fastest": fastest * 1e3, "Slowest": slowest * 1e3}


def tables(found: Saved) -> dict[str, Table]:
    every: dict[str, Table] = {}
    if isinstance(found, Result):
        every = {"outputs": _outputs(found), "sites": _sites(found), "variants": _variants(found)}
    elif isinstance(found, Sweep):
        every = {"points": _sweep(found)}
    elif isinstance(found, Tuning):
        every = {"variants": _tuned(found)}
    elif isinstance(found, Assessment):
        every = {name: Table(*makings) for name, makings in fft_tables(found).items()}
    elif isinstance(found, TrsmStudy):
        every = {name: Table(*makings) for name, makings in trsm_tables(found).items()}
    elif isinstance(found, Comparison):
        every = {"configurations": _configurations(found)}
    return {name: table for name, table in every.items() if not table.records.empty}


def _outputs(result: Result) -> Table:
    records = []
    for name, output in result.outputs.items():
        bits = pd.Series(np.ravel(output.get("significant_bits", math.nan))).dropna()
        records.append(
            {
                "Output": name,
                "Type": output["value"].dtype.name,
                "Verdict": verdict_of(output),
                "Elements": output["value"].size,
                "Not finite": output.attrs.get("nonfinite") or None,
                "Relative error": output.attrs["relative_error"],
                "Least bits": bits.min(),
                "Median bits": bits.median(),
            }
        )
    sampled = any("significant_bits" in output for output in result.outputs.values())
    note = "Elements that are not finite are left out of the error." + sampled * (
        " Bits are the significant ones, in which the stochastic samples agree; they can agree on "
        "a wrong value."
    )
    return _table(result, "the outputs", f"{result.headline} {note}", records)


def _sites(result: Result) -> Table:
    """Where error is born and where it shows take turns, as they are seldom the same place."""
    sites = result.sites.to_dataframe()
    sites = sites[sites["executions"] > 0].assign(blame=sites.get("blame", math.nan))
    ranks = sites[["blame", "local_bits_max"]].abs().rank(ascending=False, method="first")
    chosen = sites.loc[ranks.min(axis="columns").nsmallest(MOST_SITES).index].sort_index()
    records = {
        "Site": [f"{site.file}:{site.line}:{site.column}" for site in chosen.itertuples()],
        "Operation": chosen["type"] + " " + chosen["op"],
        "Runs": chosen["executions"],
        "Error": chosen["error_bits_max"],
        "Local": chosen["local_bits_max"],
        "Cancelled": chosen["cancelled_bits_max"],
        "Blame": chosen["blame"],
    }
    note = wording.joined(
        f"Of the {len(sites):,} that ran, these have the most blame or local error."
        * (len(sites) > MOST_SITES),
        "Error is all the error so far, and Local is that of the operation alone, each as "
        "log2(1 + error in ulps) at its worst. Cancelled counts leading bits.",
        "Blame is the site's share of the outputs' error." * bool(result.blame),
    )
    return _table(result, "the sites", note, records)


def _variants(result: Result) -> Table:
    records = [
        {"Arithmetic": variant.label, "Relative error": variant.error}
        | _times(variant.median_seconds, min(variant.seconds), max(variant.seconds))
        | {"Rounds": len(variant.seconds)}
        for variant in result.variants
    ]
    note = f"The error is the worst output's. {_TIMES} Buffers keep their types."
    return _table(result, "precision against speed", note, records)


def _sweep(sweep: Sweep) -> Table:
    budget = sweep.provenance.max_error
    note = (
        "The error is the worst output's, and the budget is "
        f"{'the default for each format' if budget is None else scientific(budget)}. {_TIMES}"
    )
    return _table(sweep, "the sweep's points", note, _points(sweep))


def _points(sweep: Sweep) -> Iterator[dict[str, Any]]:
    for index, point in sweep.each_point():
        status = point["status"].item()
        verdict = TITLES[point["verdict"].item()].lower()
        yield (
            {axis.title: axis.labels[at] for axis, at in zip(sweep.axes, index, strict=True)}
            | {"Relative error": point["error"].item()}
            | _times(*(point[name].item() for name in ("seconds", "seconds_min", "seconds_max")))
            | {"Outcome": verdict if status == DONE else status}
        )


def _tuned(tuning: Tuning) -> Table:
    names = {"variant": "Variant", "error": "Relative error", "speedup": "Speed-up"}
    names |= {"ratio_low": "From", "ratio_high": "To", "rounds": "Rounds", "changes": "Changed"}
    records = tuning.table().query("on_front or best or not variant.str.startswith('variant')")
    records = records.assign(
        variant=records["variant"].mask(records["best"], lambda n: n + " (best)")
    )
    note = f"{sentences.verdict(tuning)} {sentences.METHOD} From and To bound its 98% interval."
    ordered = records.sort_values("error")[list(names)].rename(columns=names)
    return _table(tuning, "tuned variants", note, ordered)


def _configurations(comparison: Comparison) -> Table:
    records = [
        {
            "Configuration": each.name,
            "Parts at": (at := each.parting)
            and f"{at.file}:{at.line}{' (inferred)' * at.inferred}",
            "Changed": each.differing,
            "Relative error": each.error,
        }
        | _times(each.median_seconds, min(each.seconds), max(each.seconds))
        for each in comparison.configurations
    ]
    first = comparison.baseline
    note = wording.joined(
        f"Changed counts those of the {first.elements:,} output elements whose bits are not the "
        f"first row's. The error is the worst output's. {_TIMES}",
        other_devices(comparison),
    )
    return _table(comparison, "compilers and devices", note, records)
