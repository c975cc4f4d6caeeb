"""The course of one analysis, from the first checked run to the timings."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

from fpviz.analysis.causes.diagnosis import Diagnosis
from fpviz.analysis.causes.explanations import with_explanations
from fpviz.analysis.judging.judge import Judge, checked_run
from fpviz.analysis.judging.sensitivities import are_cheap, sensitivities
from fpviz.analysis.measures.blame import blame_build, with_blame
from fpviz.analysis.measures.cases import with_cases
from fpviz.analysis.measures.faithfulness import with_comparison
from fpviz.analysis.measures.inspection import with_inspections
from fpviz.analysis.measures.lineage import with_inputs
from fpviz.analysis.measures.narrowing import narrowed
from fpviz.analysis.measures.precisions import with_timings
from fpviz.analysis.measures.sampling import with_samples, with_shadowed_sample
from fpviz.analysis.measures.shadow_run import shadow_run
from fpviz.analysis.planning.recipes import AUDIT, NATIVE
from fpviz.analysis.running.forecast import forecast
from fpviz.analysis.running.runs import Runs
from fpviz.results.result import Result
from fpviz.results.selection import Selection
from fpviz.runtime.job import Build


def study(runs: Runs, for_checks: bool = False) -> Iterator[Result]:
    """Each result is the one before with more filled in. The second is the first with a verdict.

    `for_checks` measures the sensitivities that `Result.check` needs, whatever they cost.
    """

    def noted(result: Result) -> Result:
        return replace(result, caveats=tuple(dict.fromkeys(runs.caveats)))

    settings = runs.plan.settings
    samples = ["shadowed sample", "sample"] if settings.samples else []
    forecast(runs)
    with ExitStack() as ahead:
        ahead.enter_context(runs.runner.expecting(_builds(runs, [NATIVE])))
        checked = checked_run(runs)
        runs.builds["shadow"]  # Its passes go first, since the first heatmap waits for them.
        ahead.enter_context(runs.runner.expecting(_builds(runs, [AUDIT, *samples])))
        measured = shadow_run(runs)
        yield noted(measured.result)
        # The samples again, since this run may have shown that they need other builds.
        blames = (
            [blame_build(runs, measured.result.sites.executions.values)] if settings.blame else []
        )
        ahead.enter_context(runs.runner.expecting(_builds(runs, [*samples, *blames])))
        judge = Judge(runs, checked, measured)
        result = with_comparison(runs, judge.result, judge.baseline.true, checked)
        if for_checks or are_cheap(runs, judge):
            result = replace(result, sensitivities=sensitivities(runs, judge))
        yield noted(result)
        if settings.blame:
            result = with_blame(runs, result, judge.focused)
            if result.blame:
                result = replace(result, findings=Diagnosis(runs, result, judge).findings())
        result = with_explanations(runs.plan, result, judge)
        if settings.blame:
            result = replace(
                result, findings=tuple(with_cases(runs, judge.totals, result.findings))
            )
            yield noted(result)
        if settings.inspect:
            result = with_inspections(runs, result)
            yield noted(result)
        if settings.samples:
            result = with_samples(runs, with_shadowed_sample(runs, result))
            yield noted(result)
        if settings.keep_inputs or settings.trace_inputs or settings.select:
            result = with_inputs(runs, result)
            yield noted(result)
    result = noted(with_timings(runs, result, dict(judge.baseline.true)))
    yield narrowed(runs, result, Selection.parse(settings.select)) if settings.select else result


def _builds(runs: Runs, names: list[str]) -> Iterator[Build]:
    builds = runs.builds
    return (builds[runs.build_for(name)] for name in names)
