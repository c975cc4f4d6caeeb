"""The report of a comparison."""

import pandas as pd

from fpviz.reports.report import Report
from fpviz.reports.sections import Remark, Remarks, Section, of_caveats
from fpviz.reports.table import TIMED, Table, times
from fpviz.results.wording import joined
from fpviz.studies.comparison.model import Comparison, Configuration, Parting


def describe(comparison: Comparison) -> Report:
    first, *others = comparison.configurations
    records = pd.DataFrame(
        {"Configuration": each.name, "Built with": each.built_with}
        | {"Parts at": each.parting and _place(each.parting)}
        | {"Changed": each.differing, "Relative error": each.error}
        | times(each.median_seconds, min(each.seconds), max(each.seconds))
        for each in comparison.configurations
    )
    note = joined(
        f"Changed counts those of the {first.elements:,} output elements whose bits are not the "
        "first row's. The error is |value - reference| / |reference| of the worst output, in the "
        f"2-norm. {TIMED}",
        comparison.other_devices,
    )
    sections: list[Section] = [
        Table("configurations", "Compilers and devices", note, records),
        Remarks("Differences", list(map(_difference, others))),
        of_caveats(comparison.caveats),
    ]
    headline = f"Compilers' options and devices, each set against {first.name}."
    return Report(comparison, headline, sections)


def _place(at: Parting) -> str:
    place = f"{at.file}:{at.line}:{at.column} {at.op}" if at.column else f"{at.file}:{at.line}"
    return f"{place} (inferred)" if at.inferred else place


def _difference(each: Configuration) -> Remark:
    at = each.parting
    names = () if at is None else ("file", "line", *(("column", "calls") if at.column else ()))
    return Remark(each.name, each.verdict, place={name: getattr(at, name) for name in names})
