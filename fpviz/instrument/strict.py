"""The last pass: stops drivers from reordering sums, and drops what nothing uses."""

from dataclasses import dataclass, replace

from fpviz.ir.builder import Builder
from fpviz.ir.core import INTEGERS, Function, Instruction, Operand, Type
from fpviz.ir.flow import blocks_in_loops

_REORDERED = ("fadd", "fsub", "fmul", "fma")


@dataclass(frozen=True)
class Strict:
    """Intel's CPU runtime splits a loop's `s += x` into partial sums, unasked, in small groups.

    It cannot when the running value's bits are or-ed with a zero that only the host knows.
    """

    def __call__(self, function: Function) -> Function:
        function = _without_dead_code(function)
        looping = blocks_in_loops(function)
        carried: set[Operand] = set()
        for instruction in reversed(list(function.instructions())):
            if instruction.op in ("phi", "store"):
                carried.update(instruction.operands)
        for instruction in reversed(list(function.instructions())):
            if instruction.op in ("select", "copy") and instruction.result in carried:
                carried.update(instruction.operands)
        builder = Builder(function)
        for label, instruction in builder.walk():
            at_risk = instruction.op in _REORDERED and instruction.result in carried
            if not (at_risk and label in looping) or instruction.value.type is Type.PAIR:
                builder.append(instruction)
                continue
            type = instruction.value.type
            computed, bits = builder.new_value(type), INTEGERS[type.size]
            builder.append(replace(instruction, result=computed))
            zero = builder.resize(builder.host_value("zero", Type.I64), bits)
            pinned = builder.binary("or", builder.bitcast(computed, bits), zero)
            builder.define(instruction.value, builder.bitcast(pinned, type))
        return builder.finish()


def _has_effect(instruction: Instruction) -> bool:
    touches = instruction.op in ("atomic", "helper") and instruction.allocation is not None
    return instruction.result is None or touches or "volatile" in instruction.flags


def _without_dead_code(function: Function) -> Function:
    definitions = {i.result: i for i in function.instructions() if i.result}
    work = [o for i in function.instructions() if _has_effect(i) for o in i.operands]
    used: set[Operand] = set()
    while work:
        operand = work.pop()
        if operand in definitions and operand not in used:
            used.add(operand)
            work += definitions[operand].operands
    blocks = {
        label: [i for i in block if _has_effect(i) or i.result in used]
        for label, block in function.blocks.items()
    }
    return replace(function, blocks=blocks)
