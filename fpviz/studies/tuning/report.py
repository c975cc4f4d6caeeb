"""The report of a tuning."""

from functools import partial
from pathlib import Path
from typing import Any

from fpviz.reports.report import Report
from fpviz.reports.sections import Patch, Remark, Remarks, Section, of_caveats
from fpviz.reports.table import Table, scientific, significant
from fpviz.results.json_text import plain
from fpviz.studies.tuning.model import Tuning
from fpviz.studies.tuning.points import Point
from fpviz.text import counted

_COLUMNS = {
    "variant": "Variant",
    "outcome": "Outcome",
    "error": "Relative error",
    "least_budget": "Least budget",
    "speedup": "Speed-up",
    "ratio_low": "From",
    "ratio_high": "To",
    "milliseconds": "Median (ms)",
    "rounds": "Rounds",
    "changes": "Changed",
}


def describe(tuning: Tuning) -> Report:
    best = tuning.best
    which = "The best variant" if tuning.conclusive else "The best that was measured"
    sections: list[Section] = [
        _table(tuning),
        Patch(f"{which} ({best.name}), as a patch", best.patch, best.folder),
        Remarks("By line", [] if best.sources else [Remark("", line) for line in best.advice()]),
        of_caveats(tuning.fixed, "Not rewritten"),
        of_caveats(tuning.caveats),
    ]
    return Report(
        tuning, tuning.summary(), sections, tuning.verdict, record=partial(_record, tuning)
    )


def _table(tuning: Tuning) -> Table:
    rows = tuning.table()
    rows["outcome"] = [tuning.objection(point) for point in tuning.points]
    rows["outcome"] = rows["outcome"].mask(rows["best"] & (rows["outcome"] == ""), "best")
    rows["speedup"] = rows["speedup"].astype(object).where(rows["rounds"] > 0, "emulated")
    rows["changes"] = rows["changes"].mask([point.is_rewrite for point in tuning.points])
    rows["milliseconds"] = 1e3 * rows["seconds"]
    rows = rows.query("on_front or best or not variant.str.startswith('variant')")
    rows = rows.sort_values("least_budget")[list(_COLUMNS)].rename(columns=_COLUMNS)
    note = (
        f"{counted(len(tuning.points), 'variant')} measured in {tuning.seconds:.0f} s. "
        f"{tuning.METHOD} From and To bound its 98% interval."
    )
    numbers = dict.fromkeys(["Speed-up", "From", "To"], significant) | {"Least budget": scientific}
    records = rows.drop(columns="Least budget") if tuning.doubt else rows
    return Table("variants", "Tuned variants", note, records, numbers)


def _record(tuning: Tuning) -> dict[str, Any]:
    tuning = tuning.published(Path.cwd())

    def record(point: Point) -> Any:
        return plain(point) | {"speedup": point.speedup, "least_budget": point.least_budget}

    return {
        "verdict": tuning.verdict,
        "max_error": tuning.max_error,
        "complete": tuning.complete,
        "conclusive": tuning.conclusive,
        "summary": tuning.summary(),
        "seconds": tuning.seconds,
        "fixed": tuning.fixed,
        "provenance": tuning.provenance,
        "points": list(map(record, tuning.points)),
        "best": record(tuning.best),
        "front": [point.name for point in tuning.front],
        "over_budget": not tuning.met,
        "caveats": tuning.caveats,
        "share_of_ideal": tuning.share_of_ideal,
    }
