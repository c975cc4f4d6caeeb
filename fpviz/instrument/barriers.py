"""Finds work-items of one group that wait at different barriers.

A driver does anything at all when that happens, so it cannot be left to happen. Instead the kernel
becomes one loop that every work-item goes round together. In each round a work-item runs to its
next barrier or to its end, and then all compare where they stopped.
"""

from dataclasses import dataclass, replace

from fpviz.instrument.guard import unsteady
from fpviz.ir.builder import Builder
from fpviz.ir.core import ENTRY, Allocation, Constant, Function, Instruction, Operand, Type, Value
from fpviz.ir.flow import dependents
from fpviz.ir.signature import Space

_FINISHED = Constant(Type.I32, 0)
_STARTING = Constant.of(Type.I32, -1)


@dataclass(frozen=True)
class Barriers:
    """Leaves a kernel alone if its work-items must agree, or agreed in the `first` run for good."""

    read_only: frozenset[Allocation]
    first: bool = False

    def __call__(self, function: Function) -> Function:
        waiting = {n for n, b in function.blocks.items() if any(i.op == "barrier" for i in b)}
        if not waiting:
            return function

        def differs_between_items(instruction: Instruction) -> bool:
            if instruction.op == "load":
                return instruction.allocation not in self.read_only
            return instruction.op == "atomic" or instruction.name in (
                "get_local_id",
                "get_global_id",
            )

        doubtful = waiting & dependents(function, differs_between_items).blocks
        if not self.first:
            doubtful &= dependents(function, unsteady(self.read_only)).blocks
        return _in_rounds(_without_long_lives(_split(function))) if doubtful else function


def _split(function: Function) -> Function:
    """Ends a block after each barrier."""
    builder = Builder(function)
    for _, instruction in builder.walk():
        builder.append(instruction)
        if instruction.op == "barrier":
            resume = builder.new_label()
            builder.jump(resume)
            builder.enter(resume)
    return builder.finish()


def _without_long_lives(function: Function) -> Function:
    """Moves values that leave their block into variables, so that blocks can be wired freely."""
    builder = Builder(function)
    home = {i.result: n for n, block in function.blocks.items() for i in block if i.result}
    phis = {n: [i for i in block if i.op == "phi"] for n, block in function.blocks.items()}
    kept: dict[Operand, Allocation] = {}
    for label, block in function.blocks.items():
        for instruction in block:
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


def _in_rounds(function: Function) -> Function:
    builder = Builder(function)
    stop = builder.variable("stop", Type.I32)
    start, meeting, end = builder.new_label(), builder.new_label(), builder.new_label()
    builder.store(_STARTING, stop)
    builder.jump(meeting)
    resumes: dict[Constant, int] = {}
    for label, (*body, terminator) in function.blocks.items():
        builder.enter(start if label == ENTRY else label)
        waits = bool(body) and body[-1].op == "barrier"
        for instruction in body[:-1] if waits else body:
            builder.append(instruction)
        if waits:
            builder.location = body[-1].location
            check = builder.new_check("barrier")
            resumes[check] = terminator.labels[0]
            builder.store(check, stop)
            builder.jump(meeting)
        elif terminator.op == "return":
            builder.store(_FINISHED, stop)
            builder.jump(meeting)
        else:
            builder.append(terminator)

    builder.enter(meeting)
    ballot = builder.allocate("ballot", Space.LOCAL, 8)
    mine = builder.load(Type.I32, stop)
    everywhere = frozenset({"global"})
    builder.effect("barrier", flags=everywhere)
    leads = builder.compare("eq", builder.linear_id("get_local_id", "get_local_size"), 0)
    builder.store(mine, ballot, 0, leads)
    builder.store(_FINISHED, ballot, 4, leads)
    builder.effect("barrier")
    leaders = builder.load(Type.I32, ballot, 0)
    culprit = builder.select(builder.compare("eq", mine, _FINISHED), leaders, mine)
    dissents = builder.compare("ne", mine, leaders)
    offset = Constant(Type.I64, 4)
    builder.emit("atomic", Type.I32, offset, dissents, culprit, name="max", allocation=ballot)
    builder.effect("barrier")
    fault = builder.load(Type.I32, ballot, 4)
    failed, finished = builder.compare("ne", fault, 0), builder.compare("eq", leaders, _FINISHED)
    builder.jump_if(builder.binary("or", failed, finished), end)
    for check, resume in resumes.items():
        builder.jump_if(builder.compare("eq", mine, check), resume)
    builder.jump(start)
    builder.enter(end)
    status = builder.host_memory("status")
    builder.effect("helper", fault, Constant(Type.I64, 0), name="fpviz_report", allocation=status)
    builder.effect("return")
    return builder.finish()
