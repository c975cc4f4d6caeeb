"""Searches two traced builds for the first execution in which they differ."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.compiler.ir.core import Function, Instruction, Type
from fpviz.compiler.passes.shadows import trace
from fpviz.compiler.passes.shadows.trace import HEADER_WORDS, SLOT_BITS, SLOT_WORDS, SLOTS
from fpviz.runtime.job import Job, Launch, Outcome, Task
from fpviz.studies.comparison.model import Parting

_MOST_RUNS = 8  # Enough for 32 bits: out to the widest range, and in again.

Tracer = Callable[[Task], Outcome]


def traced_task(job: Job, header: tuple[int, ...] = (0,) * HEADER_WORDS) -> Task:
    table = [*header, *[0] * (SLOTS * SLOT_WORDS)]
    tables = {"cases": dict.fromkeys(job["tile_sizes"], table)}
    return Task(name="trace", build="trace", key=0, fetch=True, after="check", tables=tables)


def _slots(job: Job, outcome: Outcome) -> NDArray[np.uint32]:
    tables = [outcome.arrays[f"cases/{kernel}"][HEADER_WORDS:] for kernel in job["tile_sizes"]]
    total: NDArray[np.uint32] = np.sum(tables, axis=0, dtype="u4")
    return total.reshape(SLOTS, SLOT_WORDS)


def _narrow(
    job: Job, tracers: tuple[Tracer, Tracer], fixed: list[int]
) -> tuple[int, list[NDArray[np.uint32]]] | None:
    """The lowest value of the next coordinate at which the hashes differ, and its two slots."""
    start, shift, widening = 0, 0, True
    for _ in range(_MOST_RUNS):
        header = (*[*fixed, 0, 0, 0][: trace.LEVEL], len(fixed), start % 2**32, min(shift, 31))
        outcomes = [run(traced_task(job, header)) for run in tracers]
        if not all(outcome.ended_well for outcome in outcomes):
            return None
        ours, theirs = (_slots(job, outcome) for outcome in outcomes)
        differing = np.flatnonzero(ours[:, trace.HASH] != theirs[:, trace.HASH])
        if not differing.size:
            return None
        slot = int(differing[0])
        start += slot << shift
        if slot < SLOTS - 1 and not shift:
            return start, [ours[slot], theirs[slot]]
        # The last slot has no end. Once a range has been found, though, it is that range's last.
        widening &= slot == SLOTS - 1
        shift = shift + SLOT_BITS if widening else max(shift - SLOT_BITS, 0)
    return None


def _work_item(launch: Launch, number: int) -> tuple[int, ...]:
    sizes, offset = launch["global_size"], launch["offset"]
    strides = np.cumprod([1, *sizes[:-1]]).tolist()
    number = (number - sum(o * s for o, s in zip(offset, strides, strict=True))) % 2**32
    return tuple(number // s % n + o for s, n, o in zip(strides, sizes, offset, strict=True))


def _numbers(slot: NDArray[np.uint32], instruction: Instruction) -> list[float]:
    """The result, then the operands."""
    numbers = []
    unsigned = instruction.op == "convert" and "signed" not in instruction.flags
    operands = (instruction.value, *instruction.operands[: trace.MOST_OPERANDS])
    for index, type in enumerate(operand.type for operand in operands):
        kind = "f" if type.is_float else "u" if unsigned or type is Type.BOOL else "i"
        words: Any = slot[trace.NUMBERS + 2 * index :][:2]
        numbers.append(float(words.view(f"{kind}{type.size}")[0]))
    return numbers


def first_parting(
    job: Job, functions: Mapping[str, Function], tracers: tuple[Tracer, Tracer], inferred: bool
) -> Parting | None:
    """None if the traces agree, or do not repeat, or go separate ways where there is no site."""
    waits = any(i.op == "barrier" for f in functions.values() for i in f.instructions())
    fixed: list[int] = []
    for varies in (len(job["launches"]) > 1, waits, True, True):
        found = _narrow(job, tracers, fixed) if varies else (0, [])
        if found is None:
            return None
        fixed.append(found[0])
        slots = found[1]
    ours, theirs = slots
    if ours[trace.TAG] != theirs[trace.TAG]:
        return None
    launch, number = job["launches"][fixed[trace.LAUNCH]], int(ours[trace.TAG]) - 1
    function = functions[launch["kernel"]]
    instruction = next(i for i in function.instructions() if i.result and i.result.number == number)
    assert instruction.site is not None
    site = function.sites[instruction.site]
    (baseline, *given), (value, *others) = (_numbers(slot, instruction) for slot in slots)
    same = np.array(given).tobytes() == np.array(others).tobytes()
    return Parting(
        file=site.location.file,
        line=site.location.line,
        column=site.location.column,
        calls=site.location.calls,
        op=site.op,
        type=site.type.label,
        launch=fixed[trace.LAUNCH],
        work_item=_work_item(launch, fixed[trace.ITEM]),
        operands=tuple(given),
        baseline=baseline,
        value=value,
        inferred=inferred,
        inherited=not same,
        launch_number=launch.get("number"),
    )
