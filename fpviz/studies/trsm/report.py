"""The report of a study of triangular solves."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from fpviz.reports.report import Report
from fpviz.reports.sections import Section, of_caveats
from fpviz.reports.table import SHARE, Table, Writer
from fpviz.studies.following import qualified
from fpviz.studies.trsm.model import (
    CLBLAST,
    CLOCK,
    MEANINGS,
    MEASURES,
    SUBSTITUTION,
    TUNED,
    TYPES,
    TrsmStudy,
)

_ERROR, _TIME, _TIMES = "{:.1e}".format, "{:.3g}".format, "{:,.1f}×".format


def describe(study: TrsmStudy) -> Report:
    sections: list[Section] = [_races(study)]
    for measure in reversed(MEASURES):
        sections.append(_cost(study, measure))
        if not study.blame(measure).empty:
            sections.append(_blame(study, measure))
        sections.append(_front(study, measure))
    return Report(study, qualified(study.verdict, study), [*sections, of_caveats(study.caveats)])


def _frame(
    records: Iterable[dict[str, Any]], usual: Writer, others: dict[str, Writer]
) -> tuple[pd.DataFrame, dict[str, Writer]]:
    """`usual` writes the columns of fractions that `others` leaves out."""
    frame = pd.DataFrame(records)
    return frame, dict.fromkeys(frame.select_dtypes(float), usual) | others


def _cost(study: TrsmStudy, measure: str) -> Table:
    errors: dict[tuple[str, str, float], dict[str, float]] = defaultdict(dict)
    for row in study.solved:
        errors[row.system, TYPES[row.precision], row.condition][row.label] = getattr(row, measure)
    records = (
        {"System": system, "Type": kind, "Condition": condition, "Substitution": base}
        | {label: error / base for label, error in solvers.items() if label != SUBSTITUTION}
        for (system, kind, condition), solvers in errors.items()
        if (base := solvers.get(SUBSTITUTION))
    )
    note = f"{MEANINGS[measure]} The others are multiples of substitution's."
    frame = _frame(records, _TIMES, dict.fromkeys(["Condition", "Substitution"], _ERROR))
    return Table(measure, MEASURES[measure], note, *frame, minor=measure != "residual")


def _blame(study: TrsmStudy, measure: str) -> Table:
    records = (
        {"Line": f"{file}:{line}", "Kernel": kernel}
        | {f"block {block}": share for block, share in row.items()}
        for (kernel, file, line), row in study.blame_by_block(measure).iterrows()
    )
    title = f"The lines to blame for the {MEASURES[measure].lower()}"
    frame = _frame(records, SHARE, {})
    return Table(f"{measure}-blame", title, study.BLAMED, *frame, minor=measure != "residual")


def _front(study: TrsmStudy, measure: str) -> Table:
    records = (
        {"Solver": trial.solver, "Type": TYPES[trial.precision], "Parameters": trial.settings}
        | {"Time (ms)": 1e3 * trial.median_seconds}
        | {title: getattr(trial, name) for name, title in MEASURES.items()}
        for trial in study.front(measure)
    )
    title = f"The Pareto front of time and {MEASURES[measure].lower()}"
    frame = _frame(records, _ERROR, {"Time (ms)": _TIME})
    return Table(f"{measure}-front", title, CLOCK, *frame, minor=measure != "residual")


def _races(study: TrsmStudy) -> Table:
    records = (
        {"Type": TYPES[race.precision], "Size": race.size, "Case": race.case}
        | {f"{each[:1].upper()}{each[1:]} (ms)": 1e3 * race.time(each) for each in race.seconds}
        | {"Speed-up": race.speedup}
        | {"Difference": race.differences.get(TUNED), "CLBlast's": race.differences.get(CLBLAST)}
        for race in study.races
    )
    note = (
        f"{CLOCK} The speed-up is over the faster CLBlast. Differences are relative, from SciPy's "
        "solution in double: the tuned solve's, and then CLBlast's."
    )
    others: dict[str, Writer] = {
        "Size": str,
        "Speed-up": _TIMES,
        "Difference": _ERROR,
        "CLBlast's": _ERROR,
    }
    return Table("clblast", "Beside CLBlast", note, *_frame(records, _TIME, others))
