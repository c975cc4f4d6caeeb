"""Compares the replay of a capture with what the program itself got."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from fpviz.analysis.planning.plan import Output, Plan
from fpviz.analysis.running.output_errors import distance, same_bits
from fpviz.results.result import Finding, Result
from fpviz.results.saved import Caveat
from fpviz.results.verdict import UNKNOWN, WITHIN, verdict_of
from fpviz.workload.model import RecordedOutput, Workload

# Two faithful runs differ by about their errors. This many times more is not rounding.
_ALLOWANCE = 10
_MOST_NAMED = 4


def with_replay(results: Iterable[Result], workload: Workload, plan: Plan) -> Iterator[Result]:
    """The stages of one analysis, whose values are all the same."""
    compared = [output for output in plan.outputs if output.buffer in workload.recorded]
    if not compared or plan.settings.emulates:  # Emulated values are meant to differ.
        yield from results
        return
    gaps: dict[str, dict[str, float]] = {}
    devices = " and ".join(sorted({each.device for each in workload.recorded.values()} - {""}))
    where = f" on {devices}" if devices else ""
    for result in results:
        if not gaps:
            gaps = {o.name: _gap(plan, o, result, workload.recorded[o.buffer]) for o in compared}
            caveats = [Caveat("replay", _summary(compared, gaps, where))]
        far = [output.name for output in compared if _is_far(output, gaps[output.name], result)]
        for name in far:
            if verdict_of(result.outputs[name]) == WITHIN:
                why = f"The replay of `{name}` is far from what the program got."
                result = result.with_verdict(name, UNKNOWN, why)
        yield replace(
            result,
            outputs={n: o.assign_attrs(gaps.get(n, {})) for n, o in result.outputs.items()},
            caveats=(*caveats, *result.caveats),
            findings=(*_mismatch(far, gaps), *result.findings),
        )


def _gap(plan: Plan, output: Output, result: Result, recorded: RecordedOutput) -> dict[str, float]:
    ours = result.outputs[output.name].value.values
    ours = recorded.as_stored(ours) if recorded.as_stored else ours
    theirs = output.leaf.view(recorded.contents(), output.element_size).reshape(ours.shape)
    return {
        "replay_differing": int((~same_bits(ours, theirs)).sum()),
        "replay_difference": distance(theirs, ours, any_order=bool(plan.tickets_for(output))),
    }


def _summary(outputs: list[Output], gaps: dict[str, dict[str, float]], where: str) -> str:
    differing = [output for output in outputs if gaps[output.name]["replay_differing"]]
    if not differing:
        return f"The replay gives the very bits that the program got{where}."
    differing.sort(key=lambda output: -gaps[output.name]["replay_difference"])
    parts = [
        f"`{o.name}` by {gaps[o.name]['replay_difference']:.2g} in norm "
        f"({gaps[o.name]['replay_differing']:,} of {o.count:,} elements)"
        for o in differing[:_MOST_NAMED]
    ]
    if len(differing) > _MOST_NAMED:
        parts.append(f"{len(differing) - _MOST_NAMED} more by less")
    rest = " The other outputs have the same bits." if len(differing) < len(outputs) else ""
    return f"The replay differs from what the program got{where}: {', '.join(parts)}.{rest}"


def _is_far(output: Output, gap: dict[str, float], result: Result) -> bool:
    own = result.outputs[output.name]
    floor = 2.0**-output.precision if own.value.dtype.kind == "f" else 0.0
    rounding = max(_ALLOWANCE * floor, own.attrs["relative_error"])
    return bool(gap["replay_difference"] > _ALLOWANCE * rounding)


def _mismatch(far: list[str], gaps: dict[str, dict[str, float]]) -> Iterator[Finding]:
    if far:
        name = max(far, key=lambda name: gaps[name]["replay_difference"])
        yield Finding(
            "replay",
            f"The replay of `{name}` is {gaps[name]['replay_difference']:.2g} in norm from what "
            "the program got, which its rounding errors do not explain, so these results may not "
            "be the program's. The kernel may race, depend on its work-group or sub-group size "
            "(see --sub-group-size) or on a macro of its device, or have been built with "
            "fast-math. Or its driver is at fault, or the capture's files do not belong together.",
            output=name,
        )
