"""The stage of an analysis that rounds at random."""

from collections import defaultdict
from dataclasses import replace

from fpviz.analysis.measures.significance import CONFIDENCE, USUAL_SAMPLES, Spread, probability
from fpviz.analysis.planning.memory_need import SAMPLE_BYTES, keeps_samples
from fpviz.analysis.running.output_errors import values_of
from fpviz.analysis.running.runs import Runs
from fpviz.analysis.running.site_metrics import Totals
from fpviz.errors import Error
from fpviz.results.result import Result

_ACTIVITY, _LEFT_OUT = "Rounding stochastically", "samples left out"
_MOST_FAILURES = 2  # Each costs a timeout or a new worker. A fault that a check finds is cheap.


def with_shadowed_sample(runs: Runs, result: Result) -> Result:
    name = "shadowed sample"
    outcome = runs.may(name, _ACTIVITY, _LEFT_OUT, "The stochastic error of each site is missing.")
    if outcome is None:
        return result
    totals = Totals.of(runs.plan, outcome)
    sites, tiles = totals.sites(), totals.tiles()
    return replace(
        result,
        sites=result.sites.assign(stochastic_bits_mean=sites.error_bits_mean),
        tiles=result.tiles.assign(stochastic_bits_mean=tiles.error_bits_mean),
        steps=result.steps.assign(stochastic_bits_mean=totals.steps().error_bits_mean),
    )


def with_samples(runs: Runs, result: Result) -> Result:
    plan = runs.plan
    wanted, keeping = plan.settings.samples, keeps_samples(plan)
    spreads = {output.name: Spread(wanted if keeping else 0) for output in plan.outputs}
    problems: dict[tuple[str | None, int | None], list[Error]] = defaultdict(list)
    usable = 0
    tasks = [runs.tasks[f"sample {number}"] for number in range(wanted)]
    for task, outcome in zip(tasks, runs.attempts(tasks, _ACTIVITY), strict=True):
        if outcome.ended_well:
            usable += 1
            for output in plan.outputs:
                spreads[output.name].add(values_of(output, outcome))
            continue
        problem = runs.why(task["name"], outcome)
        problems[problem.file, problem.line].append(problem)
        if len(problems.get((None, None), ())) == _MOST_FAILURES:
            runs.note(_LEFT_OUT, "After two samples failed, no more were tried.")
            break
    for alike in problems.values():
        runs.note(_LEFT_OUT, f"{len(alike)} of {wanted} samples were left out.", alike[0])
    if 1 < usable < USUAL_SAMPLES:
        runs.note(
            "few samples",
            f"With {usable} samples, significant bits hold with probability "
            f"{probability(usable):.2f} at {CONFIDENCE:.0%} confidence; {USUAL_SAMPLES} give 0.90.",
        )
    if not keeping:
        runs.note(
            "samples not kept", f"Raw samples over {SAMPLE_BYTES >> 20} MiB need --keep-samples."
        )
    outputs = {name: spreads[name].added_to(output) for name, output in result.outputs.items()}
    return replace(result, outputs=outputs)
