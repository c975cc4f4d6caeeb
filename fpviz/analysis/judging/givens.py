"""What is lost before the kernel computes anything: in its literals, and in its data."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fpviz.analysis.judging.audit import Audit, Changes
from fpviz.analysis.measures.phrases import REMEDIES, line_of
from fpviz.analysis.planning import tasks
from fpviz.analysis.planning.builds import AUDIT
from fpviz.analysis.planning.plan import Output
from fpviz.analysis.running.output_errors import Reference
from fpviz.analysis.running.runs import Runs
from fpviz.compiler.ir.formats import parse_format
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
            "and "
            f"the kernel needs those that are lost. {REMEDIES['input']}"
        )
        return Finding("input", text, file, line)

    def _of_literal(self, literal: Literal, output: Output, lead: str, inferred: bool) -> Finding:
        text = (
            f"{lead} `{literal['text']}` is {literal['value']:.17g} as a {literal['type']}, which "
            "is "
            f"off by {_relative_error(literal):.2g} of itself."
        )
        if inferred:
            text += " It is the least exact of the literals, which were not tried one by one."
        # Widened, a float has a double's type and still only a float's bits.
        is_narrow = (
            output.precision > 24 and float(np.float32(literal["value"])) == literal["value"]
        )
        remedy = "literal in double code" if is_narrow else "literal"
        if is_narrow:
            text = text.replace(f"as a {literal['type']},", "as a float,")
        if not literal["value"]:
            text, remedy = f"{lead} {_out_of_range(literal)}", "literal out of range"
        return Finding("literal", f"{text} {REMEDIES[remedy]}", literal["file"], literal["line"])

    def out_of_range(self, result: Result) -> Iterator[Finding]:
        """A constant that became zero or infinite is never meant, so it is always told."""
        plan, sites = self._plan, result.sites
        ran = sites.executions.values > 0
        idle = {(site.file, site.line) for site in plan.sites} - {
            (plan.sites[row].file, plan.sites[row].line) for row in np.flatnonzero(ran)
        }
        found = [
            (_out_of_range(literal), literal["file"], literal["line"], uses, None)
            for literal in self._literals
            if literal["value"] in (0, math.inf)
            if (
                uses := [(file, line) for file, line in literal["uses"] if (file, line) not in idle]
            )
        ]
        for each in (each for each in plan.vanished if ran[each.row]):
            site = plan.sites[each.row]
            format = parse_format(site.format)
            text = (
                f"{each.what} becomes 0 on line {line_of(plan, site)}: {format.name} has no number "
                f"under {format.smallest:.2g}."
            )
            found.append((text, site.file, site.line, [(site.file, site.line)], each.row))  # type: ignore[arg-type]
        for text, file, line, uses, row in found:
            reached = [o.name for o in plan.outputs if any(plan.affects(*use, o) for use in uses)]
            harms = {name: _harm(result, name) for name in reached}
            if name := max(harms, key=harms.__getitem__, default=""):
                message = f"{text} {REMEDIES['literal out of range']}"
                yield Finding(
                    "literal", message, file, line, site=row, output=name, harm=harms[name]
                )


def _harm(result: Result, name: str) -> float:
    output = result.outputs[name]
    if verdict_of(output) != OVER:
        return 0.0
    return (
        math.inf
        if output.attrs["nonfinite"]
        else float(np.nan_to_num(output.attrs["relative_error"]))
    )


def _out_of_range(literal: Literal) -> str:
    fate = "an infinity" if literal["value"] else "0"
    return (
        f"The literal `{literal['text']}` becomes {fate}, since a {literal['type']} cannot hold it."
    )


def _relative_error(literal: Literal) -> float:
    return abs(literal["error"]) / (literal["exact"] or math.inf)
