"""The course of one analysis, from the first checked run to the timings."""

from collections.abc import Iterator
from dataclasses import replace

from fpviz.analysis.blame import with_blame
from fpviz.analysis.cases import with_cases
from fpviz.analysis.comparison import with_comparison
from fpviz.analysis.diagnosis import Diagnosis
from fpviz.analysis.explanations import with_explanations
from fpviz.analysis.inspection import with_inspections
from fpviz.analysis.judge import Judge, checked_run
from fpviz.analysis.measuring import shadow_run
from fpviz.analysis.result import Result
from fpviz.analysis.runs import Runs
from fpviz.analysis.sampling import with_samples, with_shadowed_sample
from fpviz.analysis.tradeoff import with_timings


def study(runs: Runs) -> Iterator[Result]:
    """Each result is the one before with more filled in. The second is the first with a verdict."""

    def noted(result: Result) -> Result:
        return replace(result, caveats=tuple(dict.fromkeys(runs.caveats)))

    settings = runs.plan.settings
    checked = checked_run(runs)
    measured = shadow_run(runs)
    yield noted(measured.result)
    judge = Judge(runs, checked, measured)
    result = with_comparison(runs, judge.result, judge.baseline.true, checked)
    yield noted(result)
    if settings.blame:
        result = with_blame(runs, result, judge.focused)
        if result.blame:
            result = replace(result, findings=Diagnosis(runs, result, judge).findings())
    result = with_explanations(runs.plan, result, judge)
    if settings.blame:
        result = replace(result, findings=tuple(with_cases(runs, judge.totals, result.findings)))
        yield noted(result)
    if settings.inspect:
        result = with_inspections(runs, result)
        yield noted(result)
    if settings.samples:
        result = with_samples(runs, with_shadowed_sample(runs, result))
        yield noted(result)
    yield noted(with_timings(runs, result, dict(judge.baseline.true)))
