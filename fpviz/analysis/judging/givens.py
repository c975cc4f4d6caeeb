"""What is lost before the kernel computes anything: in its literals, and in its data."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fpviz.analysis.judging.audit import Audit, Changes
from fpviz.analysis.measures.phrases import REMEDIES, line_of
from fpviz.analysis.measures.shadow_findings import executed
from fpviz.analysis.planning import tasks
from fpviz.analysis.planning.plan import Output
from fpviz.analysis.planning.recipes import AUDIT
from fpviz.analysis.running.output_errors import Reference
from fpviz.analysis.running.runs import Runs
from fpviz.results.result import Finding, Result
from fpviz.results.verdict import OVER, verdict_of
from fpviz.runtime.job import Literal, Task

_MOST_TOLD = 3


class Givens:
    def __init__(self, runs: Runs, audit: Audit) -> None:
        self._runs, self._plan, self._audit = runs, runs.plan, audit
        build = runs.builds[AUDIT]
        self._literals, self._rounded = build["literals"], runs.plan.job["rounded"]
        if obstacle := build["literals_unread"]:
            runs.note("literals not checked", f"Literals are taken as exact, since {obstacle}.")
        # How the references move when both are taken as they are given.
        self.changes: Changes = {}
        if self._literals or self._rounded:
            self.changes = audit.changes(runs.tasks["as given"])

    def culprits(self, output: Output, reference: Reference, lead: str) -> Iterator[Finding]:
        """Those that do a quarter of what the worst one does, or more, in the reference's norm."""
        runs, name = self._runs, output.name

        def harm(task: Task) -> float:
            return reference.relative_size(self._audit.changes(task)[name])

        found = [
            (harm(runs.tasks[f"data of {buffer}"]), self._of_data(buffer, lead))
            for buffer in self._rounded
        ]
        if self._literals:
            numbers, size = range(len(self._literals)), harm(runs.tasks["as spelt"])
            while len(numbers) > 1 and runs.maker:
                halves = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
                numbers = max(
                    halves,
                    key=lambda half: harm(tasks.audit(self._plan, "literals", literals=half)),
                )
            literal = max((self._literals[number] for number in numbers), key=_relative_error)
            found.append((size, self._of_literal(literal, output, lead, len(numbers) > 1)))
        found.sort(key=lambda pair: -pair[0])
        for size, finding in found[:_MOST_TOLD]:
            if 4 * size >= found[0][0]:
                yield replace(finding, output=name, harm=size)

    def _of_data(self, buffer: str, lead: str) -> Finding:
        file, line = self._plan.readers[buffer]
        bits = min(field["precision"] for field in self._plan.job["fields"][buffer])
        text = (
            f"{lead} The data of `{buffer}` has more bits than the {bits} that its buffer keeps, "
            f"and the kernel needs those that are lost. {REMEDIES['input']}"
        )
        return Finding("input", text, file, line)

    def _of_literal(self, literal: Literal, output: Output, lead: str, inferred: bool) -> Finding:
        value = literal["value"]
        # Widened, a float has a double's type and still only a float's bits.
        is_narrow = output.precision > 24 and float(np.float32(value)) == value
        type = "float" if is_narrow else literal["type"]
        remedy = "literal in double code" if is_narrow else "literal"
        text = (
            f"{lead} `{literal['text']}` is {value:.17g} as a {type}, which is off by "
            f"{_relative_error(literal):.2g} of itself."
        )
        if inferred:
            text += " It is the least exact of the literals, which were not tried one by one."
        if not value:
            text, remedy = f"{lead} {_out_of_range(literal)}", "literal out of range"
        return Finding("literal", f"{text} {REMEDIES[remedy]}", literal["file"], literal["line"])

    def out_of_range(self, result: Result) -> Iterator[Finding]:
        """A constant that became zero or infinite is never meant, so it is always told."""
        plan, ran = self._plan, executed(result)
        lines = [(site.file, site.line) for site in plan.sites]
        idle = set(lines) - {lines[row] for row in ran}

        def told(
            text: str, at: tuple[str, int], uses: list[tuple[str, int]], row: int | None = None
        ) -> Iterator[Finding]:
            reached = [o.name for o in plan.outputs if any(plan.affects(*use, o) for use in uses)]
            if name := max(reached, key=lambda name: _harm(result, name), default=""):
                message = f"{text} {REMEDIES['literal out of range']}"
                yield Finding("literal", message, *at, (), row, name, _harm(result, name))

        for literal in (each for each in self._literals if each["value"] in (0, math.inf)):
            uses = [(file, line) for file, line in literal["uses"] if (file, line) not in idle]
            yield from told(_out_of_range(literal), (literal["file"], literal["line"]), uses)
        for each in (each for each in plan.vanished if each.row in ran):
            site = plan.sites[each.row]
            text = (
                f"{each.what} becomes 0 on line {line_of(plan, site)}: {site.arithmetic.name} has "
                f"no number under {site.arithmetic.smallest:.2g}."
            )
            yield from told(text, lines[each.row], [lines[each.row]], each.row)


def _harm(result: Result, name: str) -> float:
    output = result.outputs[name]
    if verdict_of(output) != OVER:
        return 0.0
    error = float(np.nan_to_num(output.attrs["relative_error"]))
    return math.inf if output.attrs["nonfinite"] else error


def _out_of_range(literal: Literal) -> str:
    fate = "an infinity" if literal["value"] else "0"
    return (
        f"The literal `{literal['text']}` becomes {fate}, since a {literal['type']} cannot hold it."
    )


def _relative_error(literal: Literal) -> float:
    return abs(literal["error"]) / (literal["exact"] or math.inf)
