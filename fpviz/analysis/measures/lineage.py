"""Finds where outputs' elements come from. `shadows/lineage.py` is the device's half."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fpviz.analysis.planning.plan import Output
from fpviz.analysis.planning.recipes import LINEAGE
from fpviz.analysis.planning.tasks import like_the_value
from fpviz.analysis.running.output_errors import Reference
from fpviz.analysis.running.runs import Runs
from fpviz.compiler.passes.shadows.lineage import ITEMS
from fpviz.results.result import Result
from fpviz.results.selection import ERROR, SIZE
from fpviz.runtime.job import Outcome, Seeds

_MOST_INPUTS, _MOST_NUMBERS = 12, 2**25


def obstacle(runs: Runs, output: Output) -> str:
    """Why the output's elements cannot be traced, if they cannot."""
    if runs.maker is None:
        return "A job's outcome cannot be traced."
    if runs.plan.has_atomics:
        return "Elements are not traced through kernels with atomics."
    return "" if output.leaf.is_float else "The elements of an integer output are not traced."


def with_inputs(runs: Runs, result: Result) -> Result:
    """Gives each element the largest number of each input that its value is computed from."""
    plan, inputs = runs.plan, list(_inputs(runs))
    reasons = {output.name: obstacle(runs, output) for output in plan.outputs}
    wanted = [output for output in plan.outputs if not reasons[output.name]]
    most = min(_MOST_INPUTS, _MOST_NUMBERS // max(1, sum(output.count for output in wanted)))
    if left_out := ", ".join(f"`{name}`" for name, _ in inputs[most:]):
        reasons |= {o.name: f"To save time and memory, {left_out} went untraced." for o in wanted}
    found: dict[str, dict[str, NDArray[Any]]] = {output.name: {} for output in wanted}
    for name, seeds in inputs[:most] if wanted else ():
        outcome = _run(runs, dict.fromkeys(plan.job["tile_sizes"], 0), seeds)
        for output in wanted:
            if not outcome.ended_well:
                reasons[output.name] = f"The run that was to trace `{name}` failed."
            elif not np.isnan(numbers := _read(runs, output, outcome)).all():
                found[output.name][name] = numbers
    outputs = {n: _with(each, found.get(n, {}), reasons[n]) for n, each in result.outputs.items()}
    return replace(result, outputs=outputs)


def _with(output: xr.Dataset, traced: dict[str, NDArray[Any]], reason: str) -> xr.Dataset:
    if traced:
        stacked = ("input", *output["value"].dims), np.stack(list(traced.values()))
        output = output.assign(inputs=stacked).assign_coords(input=np.array([*traced], str))
    return output.assign_attrs(untraced=reason) if reason else output


def makers(runs: Runs, output: Output, chosen: NDArray[np.bool_]) -> dict[str, Any] | None:
    """By kernel, the work-items that last computed the chosen elements. None if the run fails."""
    words = {kernel: word for word, kernel in enumerate(runs.plan.job["tile_sizes"], 1)}
    if not (outcome := _run(runs, words, None)).ended_well:
        return None
    numbers = _read(runs, output, outcome)[chosen]
    kernels, items = np.divmod(np.unique(numbers[~np.isnan(numbers)]).astype("i8"), ITEMS)
    return {kernel: items[kernels == word] for kernel, word in words.items() if word in kernels}


def _inputs(runs: Runs) -> Iterator[tuple[str, Seeds]]:
    """Zeros in a buffer that is written are room, not data."""
    job = runs.plan.job
    for buffer, fields in job["fields"].items():
        if buffer not in job["written"] or runs.inputs[buffer].any():
            for index, field in enumerate(fields):
                name = ".".join(filter(None, [buffer, field["path"]]))
                seeds = Seeds(remainders=[], move=0, key=0, alone=(buffer, index))
                yield f"input {name}" if name in (SIZE, ERROR) else name, seeds


def _run(runs: Runs, words: dict[str, int], seeds: Seeds | None) -> Outcome:
    table = {kernel: [word] for kernel, word in words.items()}
    task = like_the_value(runs.plan, LINEAGE, LINEAGE, {"chosen": table})
    return runs.attempt(task | {"seeds": seeds} if seeds else task, "Tracing elements")


def _read(runs: Runs, output: Output, outcome: Outcome) -> NDArray[np.float64]:
    # A value stands in for a missing reference, and with every bit set it is a NaN.
    name = f"value/{output.buffer}"
    blank = replace(
        outcome, arrays=outcome.arrays | {name: np.full_like(outcome.arrays[name], 255)}
    )
    return Reference.of(output, runs.builds[LINEAGE], blank).high
