"""A study of triangular solves, as the makings of tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from fpviz.plots.trsm_charts import CLOCK, MEANINGS, LineBlame
from fpviz.studies.calibration.report import Makings
from fpviz.studies.trsm.model import CLBLAST, MEASURES, SUBSTITUTION, TUNED, TYPES, TrsmStudy

_ERROR, _TIME, _TIMES = "{:.1e}".format, "{:.3g}".format, "{:,.1f}×".format

Writers = dict[str, Callable[[Any], str]]


def _frame(records: Iterable[dict[str, Any]], usual: Any, others: Writers) -> tuple[Any, Writers]:
    """`usual` writes the columns of fractions that `others` leaves out."""
    frame = pd.DataFrame(records)
    return frame, dict.fromkeys(frame.select_dtypes(float), usual) | others


def _cost(study: TrsmStudy, measure: str) -> Makings:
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
    return f"TRSM: {MEASURES[measure].lower()}", note, *frame


def _blame(study: TrsmStudy, measure: str) -> Makings:
    chart = LineBlame(study, measure)
    records = (
        {"Line": f"{file}:{line}", "Kernel": kernel}
        | {f"block {block}": share for block, share in row.items()}
        for (kernel, file, line), row in chart.shares.iterrows()
    )
    return chart.title, chart.caption, *_frame(records, "{:z.0%}".format, {})


def _front(study: TrsmStudy, measure: str) -> Makings:
    records = (
        {"Solver": trial.solver, "Type": TYPES[trial.precision], "Parameters": trial.settings}
        | {"Time (ms)": 1e3 * trial.median_seconds}
        | {title: getattr(trial, name) for name, title in MEASURES.items()}
        for trial in study.front(measure)
    )
    title = f"TRSM: the Pareto front of time and {MEASURES[measure].lower()}"
    return title, CLOCK, *_frame(records, _ERROR, {"Time (ms)": _TIME})


def races(study: TrsmStudy) -> Makings:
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
    others: Writers = {"Size": str, "Speed-up": _TIMES, "Difference": _ERROR, "CLBlast's": _ERROR}
    return "TRSM: beside CLBlast", note, *_frame(records, _TIME, others)


def trsm_tables(study: TrsmStudy) -> dict[str, Makings]:
    tables = {"clblast": races(study)}
    for measure in MEASURES:
        tables[measure] = _cost(study, measure)
        if any(row.measure == measure for row in study.shares):
            tables[f"{measure}-blame"] = _blame(study, measure)
        tables[f"{measure}-front"] = _front(study, measure)
    return tables
