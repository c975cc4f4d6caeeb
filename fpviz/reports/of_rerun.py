"""What differs between a saved result and its rerun."""

from dataclasses import replace

from fpviz.analysis.rerun import Rerun
from fpviz.reports.report import Report
from fpviz.reports.sections import Remark, Remarks


def with_changes(report: Report, rerun: Rerun) -> Report:
    changes = [
        Remark(change.what, change.message) for change in (*rerun.conditions, *rerun.numbers)
    ]
    if rerun.numbers:
        outcome = Remark(
            "", "The rerun differs from the saved result. Times are not compared.", "caveat"
        )
    else:
        outcome = Remark(
            "", "Reproduced: every number is the same, bit for bit. Times are not compared."
        )
    record = {
        "reproduced": not rerun.numbers,
        "conditions": rerun.conditions,
        "numbers": rerun.numbers,
    }
    return replace(
        report,
        sections=[*report.sections, Remarks("Against the saved result", [*changes, outcome])],
        record=lambda: report.data() | {"rerun": record},
    )
