"""A comparison of compilers' options and devices, for a person at a terminal."""

from rich.text import Text

from fpviz.apps.cli.report import milliseconds, notes, title
from fpviz.apps.cli.streams import inert, inert_lines
from fpviz.reports.terminal import heading, render, table
from fpviz.studies.comparison.model import Comparison, Configuration


def compare_report(comparison: Comparison) -> str:
    headers = ("Configuration", "Parts at", "Elements changed", "Error", "Median ms", "Spread, ms")
    terms = (
        f"Each is set against {comparison.baseline.name}. Error is |value - reference| / "
        "|reference| of the worst output, in the 2-norm. Times are the device's, without transfers."
    )
    verdicts = (
        Text.assemble("- ", (inert(each.name), "bold"), ": ", inert_lines(each.verdict))
        for each in comparison.configurations[1:]
    )
    return render(
        [
            *title(comparison.provenance),
            Text(),
            table(headers, map(_row, comparison.configurations), left=2),
            Text(inert(terms), "dim"),
            Text(),
            *verdicts,
            *([heading("Caveats"), *notes(comparison.caveats)] if comparison.caveats else []),
        ]
    )


def _row(each: Configuration) -> tuple[str, ...]:
    at = each.parting
    return (
        each.name,
        f"{at.file}:{at.line}:{at.column} {at.op}{' (inferred)' * at.inferred}" if at else "",
        f"{each.differing:,} of {each.elements:,}",
        f"{each.error:.2e}",
        milliseconds(each.median_seconds),
        f"{milliseconds(min(each.seconds))} to {milliseconds(max(each.seconds))}",
    )
