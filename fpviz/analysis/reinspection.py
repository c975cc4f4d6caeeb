"""Inspects one more site of a result, by running its workload again."""

from dataclasses import replace

from fpviz.analysis.local import prepared
from fpviz.analysis.measures.inspection import inspect
from fpviz.analysis.planning.settings import Settings
from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.results.result import Result
from fpviz.results.verdict import WIDENED
from fpviz.workload.model import Workload

_SAME = ("sources", "options", "params", "input_hashes", "workload")


def with_inspection(
    workload: Workload, settings: Settings, monitor: Monitor, result: Result, site: int
) -> Result:
    with prepared(workload, settings, monitor) as runs:
        if any(getattr(runs.plan.provenance, n) != getattr(result.provenance, n) for n in _SAME):
            raise Error("The kernel or its data changed on disk since this result. Run it again.")
        if runs.maker and any(caveat.kind == WIDENED for caveat in result.caveats):
            runs.builds = runs.maker.widened()
        runs.check()
        if not (found := inspect(runs, result, [site])):
            raise Error("The run that was to inspect this site failed.")
    others = (each for each in result.inspections if each.site != site)
    return replace(result, inspections=(*others, *found))
