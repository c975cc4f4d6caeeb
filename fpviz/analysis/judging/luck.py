"""Races, and reads of what nothing has written. What either reaches is right only by luck."""

from collections.abc import Iterator
from dataclasses import dataclass

from fpviz.analysis.measures.phrases import REMEDIES, line_in, listed
from fpviz.analysis.planning.plan import Output
from fpviz.analysis.planning.tasks import FILLS
from fpviz.analysis.running import faults
from fpviz.analysis.running.output_errors import distance, same_bits, values_of
from fpviz.analysis.running.runs import Runs
from fpviz.compiler.passes.checks.races import KINDS
from fpviz.compiler.passes.checks.unset import UNSET
from fpviz.results.result import Finding
from fpviz.results.saved import Caveat
from fpviz.results.verdict import INVENTED_INPUTS
from fpviz.runtime.job import Check, Outcome

_ACTIVITY = "Looking for reads of what was never written"
_VERBS = {KINDS["load"]: "reads", KINDS["store"]: "writes", KINDS["atomic"]: "atomically updates"}
_ORDER_OF_ATOMICS = 2.0**-6  # It moves no sound result this far. The fills move one much further.
_MOST_TOLD = 5


@dataclass(frozen=True)
class Luck:
    findings: list[Finding]
    reasons: dict[str, str]  # By the outputs that they reach.


def find_luck(runs: Runs, checked: Outcome) -> Luck:
    found = Luck([], {})
    filled = _filled_runs(runs)
    races = dict(pair for outcome in (checked, *filled[:1]) for pair in _races(runs, outcome))
    for check, rival in races.values():
        _tell_race(runs, found, check, rival)
    if len(filled) > 1:
        spoilt = [
            o for o in runs.plan.outputs if o.name not in found.reasons and _varies(runs, o, filled)
        ]
        for check in _unset_reads(runs, filled):
            _tell_unset(runs, found, check, spoilt)
    return found


def _tell(
    runs: Runs, found: Luck, kind: str, check: Check, text: str, remedy: str, reached: list[Output]
) -> None:
    file, line = check["file"], check["line"]
    if not reached:
        runs.caveats.append(Caveat(kind, f"{text} That reaches no output here.", file, line))
        return
    names = listed([f"`{output.name}`" for output in reached[:3]])
    if sum(finding.kind == kind for finding in found.findings) < _MOST_TOLD:
        message = f"{text} So {names} can differ from run to run. {REMEDIES[remedy]}"
        if any(caveat.kind == INVENTED_INPUTS for caveat in runs.caveats):
            message += (
                " The launch is invented, so first check that it is one the kernel is meant for."
            )
        found.findings.append(Finding(kind, message, file, line, output=reached[0].name, harm=1.0))
    what = "A race" if kind == "race" else "A read of what was never written"
    for output in reached:
        reason = f"{what} on line {line_in(runs.plan, file, line)} reaches `{output.name}`."
        found.reasons.setdefault(output.name, reason)


def _races(runs: Runs, outcome: Outcome) -> Iterator[tuple[object, tuple[Check, Check]]]:
    """Each once for its line, with the read first if it has one."""
    for kernel, marks in outcome.marks.items():
        checks = runs.builds["check"]["entries"][kernel]["checks"]
        shared = [check for check in checks if check["kind"] in _VERBS]
        for index, number, _ in marks:
            if checks[index]["kind"] in _VERBS:
                pair = checks[index], shared[number - 1]
                first, second = sorted(
                    pair, key=lambda check: (check["kind"] != KINDS["load"], -check["line"])
                )
                yield (first["file"], first["line"], second["line"]), (first, second)


def _tell_race(runs: Runs, found: Luck, check: Check, rival: Check) -> None:
    plan, label = runs.plan, check["label"]
    here, there = (line_in(plan, each["file"], each["line"]) for each in (check, rival))
    other = f"another work-item {_VERBS[rival['kind']]} the same element"
    if check["kind"] == rival["kind"]:
        other = "another work-item writes another value to the same element"
    text = (
        f"Line {here} {_VERBS[check['kind']]} `{label}` while {other} on line {there}, and "
        "nothing puts the two in order."
    )
    reached = [o for o in plan.outputs if plan.affects(check["file"], check["line"], o, label)]
    remedy = "race in a group" if check["is_local"] else "race"
    _tell(runs, found, "race", check, text, remedy, reached)


def _filled_runs(runs: Runs) -> list[Outcome]:
    """The first alone, if that finds no read of its bytes."""
    if not _unset_checks(runs):
        return []
    first, *others = (runs.tasks[f"filled {fill}"] for fill in FILLS)
    outcome = runs.attempt(first, _ACTIVITY)
    if outcome.ended_well and not faults.marked(runs.builds["check"], outcome, UNSET):
        return [outcome]
    return [outcome, *runs.attempts(others, _ACTIVITY)]


def _varies(runs: Runs, output: Output, outcomes: list[Outcome]) -> bool:
    if not all(outcome.ended_well for outcome in outcomes):
        return True
    first, *others = (values_of(output, outcome) for outcome in outcomes)
    if runs.plan.has_atomics:
        return any(distance(first, values, any_order=True) > _ORDER_OF_ATOMICS for values in others)
    return not all(same_bits(first, values).all() for values in others)


def _unset_reads(runs: Runs, outcomes: list[Outcome]) -> list[Check]:
    """A real one finds each run's byte, where a number that happens to look so finds only one."""
    marked = [faults.marked(runs.builds["check"], outcome, UNSET) for outcome in outcomes]
    every = [check for checks in marked for check in checks]
    sure = [check for check in every if every.count(check) > 1]
    if not sure and not all(outcome.ended_well for outcome in outcomes):
        sure = every or _unset_checks(runs)[:1]
    return list({(check["file"], check["line"]): check for check in sure}.values())


def _unset_checks(runs: Runs) -> list[Check]:
    entries = runs.builds["check"]["entries"].values()
    return [check for entry in entries for check in entry["checks"] if check["kind"] == UNSET]


def _tell_unset(runs: Runs, found: Luck, check: Check, spoilt: list[Output]) -> None:
    plan, file, line = runs.plan, check["file"], check["line"]
    reached = [output for output in plan.outputs if plan.affects(file, line, output)]
    if any(output.name in found.reasons for output in reached) and not spoilt:
        return  # Reading too early is the race's doing.
    what = f"`{check['label']}`" if check["label"] else "a variable"
    text = f"Line {line_in(plan, file, line)} reads {what} before anything is written there."
    if writers := [line_in(plan, *place) for place in check["writers"][:3]]:
        lines = (
            f"Line {writers[0]} writes" if len(writers) == 1 else f"Lines {listed(writers)} write"
        )
        text += f" {lines} only part of it, or too late."
    varying = [output for output in reached if output in spoilt]
    _tell(runs, found, "uninitialised", check, text, "uninitialised", varying)
