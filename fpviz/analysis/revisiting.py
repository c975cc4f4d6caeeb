"""Finds out more about a result, by running its workload again."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fpviz.analysis.local import prepared
from fpviz.analysis.measures.inspection import inspect
from fpviz.analysis.measures.narrowing import narrowed
from fpviz.analysis.planning.settings import Settings
from fpviz.analysis.running.runs import Runs
from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.results.result import Result
from fpviz.results.selection import Selection
from fpviz.results.verdict import WIDENED
from fpviz.workload.model import Workload

_SAME = ("sources", "options", "params", "input_hashes", "workload")


@contextmanager
def _again(
    workload: Workload, settings: Settings, monitor: Monitor, result: Result
) -> Iterator[Runs]:
    with prepared(workload, settings, monitor) as runs:
        if any(getattr(runs.plan.provenance, n) != getattr(result.provenance, n) for n in _SAME):
            raise Error("The kernel or its data changed on disk since this result. Run it again.")
        if runs.maker and result.has_caveat(WIDENED):
            runs.builds = runs.maker.widened()
        runs.check()
        yield runs


def with_inspection(
    workload: Workload, settings: Settings, monitor: Monitor, result: Result, site: int
) -> Result:
    whole = result.whole or result
    with _again(workload, settings, monitor, result) as runs:
        if not (found := inspect(runs, whole, [site])):
            raise Error("The run that was to inspect this site failed.")
    inspections = (*(each for each in result.inspections if each.site != site), *found)
    whole = replace(whole, inspections=inspections)
    return replace(result, inspections=inspections, whole=whole) if result.whole else whole


def with_selection(
    workload: Workload, settings: Settings, monitor: Monitor, result: Result, selection: Selection
) -> Result:
    with _again(workload, settings, monitor, result) as runs:
        return narrowed(runs, result.whole or result, selection)
