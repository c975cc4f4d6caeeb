"""Finds work-items of one group that wait at different barriers.

A driver does anything at all when that happens, so it cannot be left to happen. Instead the kernel
becomes one loop that every work-item goes round together. In each round a work-item runs to its
next barrier or to its end, and then all compare where they stopped. Sub-groups that wait at a
barrier of their own go on, while the rest of the work-group sits the round out. CUDA has
rules of its own for who goes on, which are in `warps.py`.
"""

from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import (
    ENTRY,
    FALSE,
    TRUE,
    Allocation,
    Constant,
    Function,
    Instruction,
    Operand,
    Type,
    Value,
)
from fpviz.compiler.ir.flow import IDENTITIES, dependents, loop_bodies, skipped_in_loops
from fpviz.compiler.ir.signature import LARGEST_COLLECTIVE_GROUP, Space
from fpviz.compiler.passes.checks import warps
from fpviz.compiler.passes.checks.guard import unsteady
from fpviz.compiler.passes.checks.warps import SUB_GROUP, Verdict, is_warp_barrier

_FINISHED = Constant(Type.I32, 0)
_STARTING = Constant(Type.I32, 1 << 29)


@dataclass(frozen=True)
class Barriers:
    """Leaves a kernel alone if its work-items must agree, or agreed in the `first` run for good."""

    read_only: frozenset[Allocation]
    first: bool = False
    checked: bool = True

    def __call__(self, function: Function) -> Function:
        waiting = _waiting(function)
        if not waiting:
            return function

        def differs_between_items(instruction: Instruction) -> bool:
            if instruction.op == "load":
                return instruction.allocation not in self.read_only
            return instruction.op == "atomic" or instruction.name in IDENTITIES

        doubtful = waiting & dependents(function, differs_between_items).blocks
        is_cuda = any("live" in i.flags for n in waiting for i in function.blocks[n])
        if is_cuda or any(is_warp_barrier(i) for n in doubtful for i in function.blocks[n]):
            pass  # Threads may return early, and sub-groups part, which only rounds allow.
        elif not self.checked:
            return function
        elif not self.first:
            doubtful &= dependents(function, unsteady(self.read_only)).blocks
        # Intel's CPU runtime miscompiles a loop that only sometimes has a barrier.
        if doubtful or skipped_in_loops(function, waiting):
            function = _without_long_lives(_split(function))
            return _in_rounds(warps.meeting_at_latches(function) if is_cuda else function, is_cuda)
        return function


def _waiting(function: Function) -> set[int]:
    return {label for label, instruction in function.labelled() if instruction.op == "barrier"}


def _split(function: Function) -> Function:
    """Ends a block after each barrier."""
    builder = Builder(function)
    for barrier in builder.only(lambda i: i.op == "barrier"):
        builder.append(barrier)
        builder.go_to(builder.new_label())
    return builder.finish()


def _without_long_lives(function: Function) -> Function:
    """Moves values that leave their block into variables, so that blocks can be wired freely."""
    builder = Builder(function)
    home = {i.result: n for n, block in function.blocks.items() for i in block if i.result}
    phis = {n: [i for i in block if i.op == "phi"] for n, block in function.blocks.items()}
    kept: dict[Operand, Allocation] = {}
    for label, instruction in function.labelled():
        for operand in instruction.operands:
            travels = instruction.op == "phi" or home.get(operand) != label  # type: ignore[arg-type]
            if operand in home and travels and operand not in kept:
                kept[operand] = builder.variable("kept", operand.type)
    incoming = {i.value: builder.variable("phi", i.value.type) for b in phis.values() for i in b}

    def fetch(operand: Operand, label: int) -> Operand:
        if isinstance(operand, Value) and home.get(operand, label) != label:
            return builder.load(operand.type, kept[operand])
        return operand

    for label, instruction in builder.walk():
        if instruction.op == "phi":
            result = instruction.value
            builder.define(result, builder.load(result.type, incoming[result]))
        else:
            for target in instruction.labels:
                for phi in phis[target]:
                    passed = fetch(phi.operands[phi.labels.index(label)], label)
                    builder.store(passed, incoming[phi.value])
            operands = tuple(fetch(operand, label) for operand in instruction.operands)
            builder.append(replace(instruction, operands=operands))
        if instruction.result in kept:
            builder.store(instruction.value, kept[instruction.value])
    return builder.finish()


def _in_rounds(function: Function, is_cuda: bool) -> Function:
    builder = Builder(function)
    stop = builder.variable("stop", Type.I32)
    start, meeting, end = builder.new_label(), builder.new_label(), builder.new_label()
    builder.store(_STARTING, stop)
    builder.jump(meeting)
    resumes: dict[Operand, int] = {}
    width: Operand | None = None
    came: Allocation | None = None
    # A loop that a work-item resumes in the middle of goes round by way of the dispatch too.
    # Otherwise it has two entries, and PoCL crashes.
    waiting, dispatch = _waiting(function), builder.new_label()
    loops = {header: body for header, body in loop_bodies(function).items() if body & waiting}
    detours = {header: builder.new_label() for header in loops}
    for number, (header, detour) in enumerate(detours.items(), _STARTING.bits + 1):
        builder.enter(detour)
        resumes[Constant(Type.I32, number)] = header
        builder.store(Constant(Type.I32, number), stop)
        builder.jump(dispatch)
    for label in warps.in_program_order(function):
        *body, terminator = function.blocks[label]
        builder.enter(start if label == ENTRY else label)
        waits = bool(body) and body[-1].op == "barrier"
        for instruction in body[:-1] if waits else body:
            builder.append(instruction)
        if waits:
            builder.location = body[-1].location
            kind = (SUB_GROUP if body[-1].operands else 0) + (1 if body[-1].allocation else 0)
            check = Constant(Type.I32, 2 * builder.new_check("barrier").bits + kind)
            width, came = next(iter(body[-1].operands), width), body[-1].allocation or came
            resumes[check] = terminator.labels[0]
            builder.store(check, stop)
            builder.jump(meeting)
        elif terminator.op == "return":
            builder.store(_FINISHED, stop)
            builder.jump(meeting)
        else:
            targets = (detours[n] if label in loops.get(n, ()) else n for n in terminator.labels)
            builder.append(replace(terminator, labels=tuple(targets)))

    builder.enter(meeting)
    mine = builder.load(Type.I32, stop)
    verdict = warps.vote(builder, mine, width, came) if is_cuda else _vote(builder, mine, width)
    fault, finished, sits_out = verdict
    builder.jump_if(builder.binary("or", builder.compare("ne", fault, 0), finished), end)
    if width or is_cuda:
        builder.jump_if(sits_out, meeting)
    builder.go_to(dispatch)
    wanted = builder.load(Type.I32, stop)
    for place, resume in resumes.items():
        builder.jump_if(builder.compare("eq", wanted, place), resume)
    builder.jump(start)
    builder.enter(end)
    builder.report("fpviz_report", fault, Constant(Type.I64, 0))
    builder.effect("return")
    return replace(builder.finish(), tangled=True)


def _vote(builder: Builder, mine: Operand, width: Operand | None) -> Verdict:
    """In OpenCL, all of a group or a sub-group must stop at one barrier."""
    ballot = builder.allocate("ballot", Space.LOCAL, 12)
    stops = builder.allocate("stops", Space.LOCAL, 4 * (LARGEST_COLLECTIVE_GROUP if width else 1))
    item = builder.local_id()

    def cast(slot: int, condition: Operand, stop: Operand) -> None:
        builder.atomic("max", ballot, Constant(Type.I64, slot), condition, stop)

    def object_to(slot: int, other: Operand) -> None:
        later = builder.builtin("max", mine, other)
        cast(slot, builder.compare("ne", mine, other), later)

    builder.effect("barrier", flags=frozenset({"global"}))
    leads = builder.compare("eq", item, 0)
    for slot in (0, 4, 8):
        builder.store(_FINISHED, ballot, slot, leads)
    builder.store(mine, stops, builder.mul(item, 4), TRUE if width else leads)
    builder.effect("barrier")
    leaders = builder.load(Type.I32, stops)
    object_to(0, leaders)
    at_sub_group = builder.compare("uge", mine, SUB_GROUP)
    if width:
        lane = builder.binary("rem", item, builder.resize(width, Type.I64))
        first = builder.mul(builder.binary("sub", item, lane), 4)
        object_to(4, builder.load(Type.I32, stops, first))
        cast(8, at_sub_group, mine)
    builder.effect("barrier")
    in_group, in_sub_group, moving = (builder.load(Type.I32, ballot, slot) for slot in (0, 4, 8))
    some_move = builder.compare("ne", moving, 0) if width else FALSE
    fault = builder.binary("and", builder.select(some_move, in_sub_group, in_group), SUB_GROUP - 1)
    finished = builder.select(some_move, FALSE, builder.compare("eq", leaders, _FINISHED))
    number = builder.binary("lshr", fault, 1)
    return Verdict(number, finished, builder.select(at_sub_group, FALSE, some_move))
