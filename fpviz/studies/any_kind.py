"""Opens, describes and runs whatever the table of studies lists."""

import inspect
from pathlib import Path
from typing import Any

from fpviz import workload
from fpviz.errors import Error
from fpviz.reports.of_result import describe
from fpviz.reports.report import Report
from fpviz.results import storage
from fpviz.results.result import Result
from fpviz.results.saved import Saved
from fpviz.studies.definition import Study
from fpviz.studies.following import finish
from fpviz.studies.request import Request
from fpviz.studies.table import STUDIES
from fpviz.workload.messages import suggest


def named(name: str) -> Study[Any]:
    if name not in STUDIES:
        raise Error(f"There is no study {name!r}.{suggest(name, STUDIES, 'There are')}")
    found: Study[Any] = STUDIES[name].study()
    return found


def maker_of(kind: str) -> Study[Any]:
    for name, entry in STUDIES.items():
        if entry.kind == kind:
            return named(name)
    raise Error(f"This fpviz knows no {kind}. It may be from a newer one.")


def load(path: str | Path) -> Any:
    """Read whatever was saved. This compiles nothing, and opens no other file."""
    kind = storage.kind_of(path)
    return (Result if kind == Result.KIND else maker_of(kind).found).load(path)


def report(found: Saved) -> Report:
    """The report of a result or a study. `print` shows it as the command line does."""
    if not isinstance(found, Saved):
        raise Error(f"A report is of what `fpviz.load` opens, not of a {type(found).__name__}.")
    return describe(found) if isinstance(found, Result) else maker_of(found.KIND).describe(found)


def study(name: str, target: workload.Target = (), **options: Any) -> Any:
    """Run the study that has the command `name`. `options` are that command's, as keywords."""
    chosen = named(name)
    _, *own = inspect.signature(chosen.run).parameters
    given = {option: options.pop(option) for option in own if option in options}
    output = options.pop("output", None)
    request = Request.of(name, target, options, (*chosen.takes, *own))
    return finish(chosen.run(request, **given), output)
