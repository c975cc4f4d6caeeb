"""Climbing from the first guess to inputs on which the kernel does its work, without a fault.

The budgets count trials and work, never seconds, so that the answer does not depend on the load.
"""

import math
import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from statistics import fmean

from fpviz.compiler.ir.program import Kernel, Program
from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.runtime.compiling import compile_program
from fpviz.workload.expressions import Quantity
from fpviz.workload.inference.choices import INDICES, PROBLEM_SIZE, Candidate, choices_for
from fpviz.workload.inference.detours import detours
from fpviz.workload.inference.formulas import formula
from fpviz.workload.inference.starter_text import Lengths, problem_size
from fpviz.workload.inference.survey_runs import Bench
from fpviz.workload.inference.trials import Report, Trials

_MOST_TRIALS, _MOST_WORK, _MOST_CRASHES = 400, 2**27, 2
_FURTHER_TRIALS, _FURTHER_WORK = 64, 2**24
_LEAST_GAIN = 0.05  # Below this, the likelier option stays.
_ENOUGH_EXECUTIONS, _ENOUGH_TRIPS = 256, 4
_HUGE_GRID, _HEAVY_ROOM = f"--whole-grid={2**20}", 256
_LARGE_SIDE, _SMALL_WORK, _LIGHT_WORK = 4096, 2**15, 2**18


@dataclass(frozen=True)
class Inferred:
    program: Program  # Compiled as the text says.
    text: str  # The workload. After a failure it is the best that was found.
    failure: Error | None
    notes: tuple[str, ...]


def infer(
    program: Program,
    kernel: Kernel,
    monitor: Monitor,
    params: Mapping[str, Quantity],
    seed: int,
    *,
    device: str | None,
    threads: int | None,
) -> Inferred:
    """`params` and `seed` change no choice. They only fit the buffers to the run that follows."""
    monitor.progress("Inferring inputs")
    bench = Bench(program, Trials(kernel, device, threads, monitor), monitor)
    candidate, report = _Search(bench).run()
    if entered := report.before.intersection(bench.pointers):  # Its host must leave room there.
        other = Bench(program, Trials(kernel, device, threads, monitor, entered), monitor)
        if (found := _Search(other).run())[1].usable:
            bench, (candidate, report) = other, found
    is_heavy = False
    if report.too_long and (part := _first_blocks(program, kernel, monitor)):
        trials = Trials(part.kernel(kernel.signature.name), device, threads, monitor)
        if (found := _one_block(other := Bench(part, trials, monitor)))[1].usable:
            program, bench, (candidate, report), is_heavy = part, other, found, True
    lengths: Lengths = dict.fromkeys(bench.pointers, problem_size(candidate)) | report.lengths
    if report.usable and not is_heavy:
        candidate, report = _enlarged(bench, candidate, report)
        lengths = _formulas(bench, candidate, report)
    if params or (seed and report.usable):
        lengths, refitted = bench.refit(candidate, lengths, params, seed)
        report = refitted if refitted.usable else report  # It may be too large for a trial.
    if not report.usable:
        failure = next(iter(report.faults), Error("No floating-point operation ran."))
        remark = f"No inputs were found on which the kernel works. With these: {failure}"
        return Inferred(program, bench.renderer.text(candidate, lengths, [remark]), failure, ())
    notes = tuple(_notes(report))
    return Inferred(program, bench.renderer.text(candidate, lengths, notes), None, notes)


def _first_blocks(program: Program, kernel: Kernel, monitor: Monitor) -> Program | None:
    """Where a grid shares out a fixed amount of work, only a huge one leaves a block little."""
    asks = any(i.name == "get_num_groups" for i in kernel.function.instructions())
    if not (asks and kernel.signature.warp_size):
        return None
    given = program.compilation
    return compile_program(replace(given, options=(*given.options, _HUGE_GRID)), monitor)


def _one_block(bench: Bench) -> tuple[Candidate, Report]:
    """Even that may be much work, so only the first guess is tried."""
    candidate = {
        choice: "{group}" if choice.kind == "extent" else options[0]
        for choice, options in choices_for(bench.signature, bench.clues).items()
    }
    return candidate, bench.measure(candidate, None, _HEAVY_ROOM)


def _notes(report: Report) -> Iterator[str]:
    if missed := len(report.executions) - report.sites_run:
        yield f"In trial runs, {missed} of {len(report.executions)} sites never ran."
    if report.reads_unset:
        yield "In trial runs, the kernel read local memory that it had not written."
    for name in report.races:
        yield (
            f"In trial runs, one work-item wrote an element of {name!r} that another used. Unless "
            "the kernel means that, the results depend on their order."
        )


def _saturating(amounts: list[float] | list[int], enough: int) -> float:
    counts = Counter(amounts or [enough])  # Most sites run equally often.
    return fmean([math.log1p(min(n, enough)) / math.log1p(enough) for n in counts], counts.values())


def _score(report: Report) -> float:
    """What a report falls short by, as a negative number."""
    if report.stopped:
        return -100.0
    sites = report.sites_run / len(report.executions) if report.executions else report.blocks
    shortfalls = (
        (10, 1 - sites),
        (4, sites == 0),
        (1, 1 - report.blocks if sites < 1 else 0),  # A way towards sites that have not run.
        (4, bool(report.faults)),
        (0.5, math.log2(1 + len(report.faults))),
        (1.5, bool(report.races)),
        (1.5, report.reads_unset),
        (0.5, report.finite < 1),
        (6, 1 - report.finite),
        (2, 1 - _saturating(report.executions, _ENOUGH_EXECUTIONS)),
        (0.3, 1 - _saturating(report.trips, _ENOUGH_TRIPS)),
        (0.8, max(0, 0.75 - report.written)),
        (0.8, max(0, 0.5 - report.nonzero)),
    )
    return -sum(weight * amount for weight, amount in shortfalls)


def _goes_further(new: Report, old: Report) -> bool:
    """More of the kernel runs, and nothing is spoilt for it."""
    spoilt = (
        new.faults
        or new.finite < old.finite
        or new.reads_unset > old.reads_unset
        or set(new.races) - set(old.races)
        or _score(new) < _score(old) - 1
    )
    return not spoilt and (new.sites_run, new.blocks) > (old.sites_run, old.blocks)


class _Search:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._choices = choices_for(bench.signature, bench.clues, bench.entered)
        self._tried: dict[tuple[object, ...], tuple[Candidate, Report]] = {}

    def run(self) -> tuple[Candidate, Report]:
        first = {choice: options[0] for choice, options in self._choices.items()}
        self._climb(first, 0.6)
        if not (best := self._best())[1].faults and not best[1].usable:
            further = self._further(*best)
            if further[1].usable:
                self._climb(further[0], 0.9)
        draws = random.Random(0)
        for _ in range(_MOST_TRIALS):
            candidate, report = self._best()
            if report.usable or self._spent(0.9):
                break
            # No single change helps, so try a few at once.
            moves = list(self._moves(candidate, report))
            changes = draws.sample(moves, min(3, len(moves)))
            self._report(candidate | {k: v for move in changes for k, v in move.items()}, report)
        self._climb(self._best()[0], 1.0)
        best = self._best()
        return self._further(*best) if best[1].usable else best

    def _further(self, candidate: Candidate, report: Report) -> tuple[Candidate, Report]:
        """Tries for the sites that have not run, on a budget of its own."""
        bench = self._bench
        trials, work = len(self._tried) + _FURTHER_TRIALS, bench.work + _FURTHER_WORK
        while report.sites_run < len(report.executions):
            for move in detours(bench.clues, candidate, report.visited):
                if len(self._tried) >= trials or bench.work >= work or bench.crashes:
                    return candidate, report
                other, moved = self._fitted(candidate | move, report)
                if _goes_further(moved, report):
                    candidate, report = other, moved
                    break
            else:
                break
        return candidate, report

    def _fitted(self, candidate: Candidate, like: Report) -> tuple[Candidate, Report]:
        """Behind a branch there may be so much work that the problem has to be smaller."""
        report = self._report(candidate, like)
        for size in self._choices[PROBLEM_SIZE]:
            if report.too_long and size < candidate[PROBLEM_SIZE]:
                candidate = candidate | {PROBLEM_SIZE: size}
                report = self._report(candidate, like)
        return candidate, report

    def _best(self) -> tuple[Candidate, Report]:
        best, bar = None, (False, -math.inf)
        for candidate, report in self._tried.values():
            if (report.usable, score := _score(report)) > bar:
                best, bar = (candidate, report), (report.usable, score + _LEAST_GAIN)
        assert best is not None
        return best

    def _spent(self, share: float) -> bool:
        bench = self._bench
        return (
            len(self._tried) >= share * _MOST_TRIALS
            or bench.work >= share * _MOST_WORK
            or bench.crashes >= _MOST_CRASHES
        )

    def _report(self, candidate: Candidate, like: Report | None = None) -> Report:
        key = tuple(candidate.values())
        if key not in self._tried:
            self._bench.trials.expect_many()
            self._tried[key] = candidate, self._bench.measure(candidate, like)
        return self._tried[key][1]

    def _climb(self, candidate: Candidate, share: float) -> None:
        """Weighs every move before taking any, as the first that helps may only skip the work."""
        report = self._report(candidate)
        while _score(report) < -_LEAST_GAIN:
            gains = []
            for move in self._moves(candidate, report):
                if self._spent(share):
                    break
                score = _score(self._report(candidate | move, report))
                if score >= -_LEAST_GAIN:
                    return
                if score > _score(report) + _LEAST_GAIN:
                    gains.append((round(score, 1), move))
                    if report.stopped or (score > -1 > _score(report)):
                        break
            if not gains:
                return
            for _, move in sorted(gains, key=lambda gain: -gain[0])[:12]:
                moved = self._report(candidate | move, report)
                if _score(moved) > _score(report) + _LEAST_GAIN:
                    candidate, report = candidate | move, moved

    def _moves(self, candidate: Candidate, report: Report) -> Iterator[Candidate]:
        """Likelier options first. Arguments that steer nothing can only mend the outputs."""
        if report.stopped:  # Most likely there is only too much to do.
            sizes = [size for size in self._choices[PROBLEM_SIZE] if size < candidate[PROBLEM_SIZE]]
            one_group = {choice: "{group}" for choice in candidate if choice.kind == "extent"}
            yield from ({PROBLEM_SIZE: size} for size in sizes)
            yield one_group
            yield from (one_group | {PROBLEM_SIZE: size} for size in sizes[-1:])
        spoilt = report.finite < 1 or report.nonzero < 0.5
        stuck = bool(report.faults) or report.sites_run < len(report.executions)
        before = any(re.search("before the|too far|outside", str(f)) for f in report.faults)
        open_choices = {}
        for choice, options in self._choices.items():
            if choice.kind.startswith(("float", "integer")):
                steers = choice.name in self._bench.clues.steering
                wanted = spoilt or (steers and (stuck or choice.kind.startswith("integer")))
            else:
                wanted = before or choice.kind not in ("offset", "start")
            if wanted:
                open_choices[choice] = options
        for rank in range(max(map(len, open_choices.values()))):
            together: dict[tuple[str, object], Candidate] = {}
            for choice, options in open_choices.items():
                if rank < len(options) and options[rank] != candidate[choice]:
                    yield {choice: options[rank]}
                    alike = together.setdefault((choice.kind, candidate[choice]), {})
                    alike[choice] = options[rank]
            yield from (move for move in together.values() if len(move) > 1)


def _enlarged(bench: Bench, candidate: Candidate, report: Report) -> tuple[Candidate, Report]:
    """A light kernel gets more work-items, for better statistics."""
    side = problem_size(candidate)
    if side >= 256 and report.work < _SMALL_WORK * side / 256:
        larger = candidate | {PROBLEM_SIZE: _LARGE_SIDE}
        trial = bench.measure(larger, report)
        if trial.usable and _score(trial) > _score(report) - _LEAST_GAIN:
            return larger, trial
    return candidate, report


def _formulas(bench: Bench, candidate: Candidate, report: Report) -> dict[str, int | str]:
    side = problem_size(candidate)
    lengths = _lengths_for_any_seed(bench, candidate, report)
    light = report.work < _LIGHT_WORK
    for size in (2 * side, side // 2)[:: 1 if light else -1]:
        other = candidate | {PROBLEM_SIZE: size}
        if problem_size(other) == size and (trial := bench.measure(other, report, 16)).usable:
            others = _lengths_for_any_seed(bench, other, trial)
            return {name: formula(side, lengths[name], size, others[name]) for name in lengths}
    return dict(lengths)


def _lengths_for_any_seed(bench: Bench, candidate: Candidate, report: Report) -> dict[str, int]:
    """Random indices may have missed their highest value."""
    lengths = dict.fromkeys(bench.pointers, 1) | report.lengths
    highest = {choice: "{side} - 1" for choice, option in candidate.items() if option == INDICES}
    if highest and bench.clues.gathered:
        for name, length in bench.measure(candidate | highest, report, 16).lengths.items():
            if name in bench.clues.gathered:
                lengths[name] = max(lengths[name], length)
    return lengths
