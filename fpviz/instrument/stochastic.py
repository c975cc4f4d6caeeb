"""Stochastic rounding of every site."""

import math
from dataclasses import dataclass

from fpviz.instrument.exact import Number, exact, widen, wider
from fpviz.ir.builder import Builder
from fpviz.ir.core import Allocation, Constant, Function, Instruction, Operand, Type
from fpviz.ir.functions import ARITHMETIC, ROUNDING_MODES, Behaviour, behaviour
from fpviz.ir.signature import Space


def rounds(instruction: Instruction) -> bool:
    """A conversion that names its direction keeps it: the kernel relies on that."""
    directed = bool(instruction.flags & ROUNDING_MODES)
    return (
        instruction.site is not None and behaviour(instruction) is Behaviour.ROUNDS and not directed
    )


def seeded(builder: Builder) -> Allocation:
    """The state from which `fpviz_draw` draws."""
    state = builder.allocate("random", Space.PRIVATE, 8)
    builder.effect(
        "helper", builder.host_value("key", Type.I64), name="fpviz_seed", allocation=state
    )
    return state


def _brought_in_range(builder: Builder, instruction: Instruction) -> tuple[Operand, list[Operand]]:
    """A factor, and operands that give the result times it, which a double-double can hold."""
    operands, one = list(instruction.operands), Constant.of(Type.DOUBLE, 1)
    if instruction.value.type is not Type.DOUBLE or instruction.op not in ARITHMETIC:
        return one, operands
    scaled = slice(None, None, 1 if instruction.op in ("fadd", "fsub") else 2)
    size = Number(builder, builder.emit(instruction.op, Type.DOUBLE, *operands)).call("fabs")
    tiny = size.test("olt", 2.0**-900)
    for operand in operands[scaled]:
        tiny = builder.binary(
            "and", tiny, Number(builder, operand).call("fabs").test("olt", 2.0**500)
        )
    # Division by a tiny number overflows too, and must not lose its small dividend.
    huge = builder.binary(
        "and",
        size.test("oeq", math.inf),
        Number(builder, operands[0]).call("fabs").test("oge", 2.0**-900),
    )
    scale = size.constant(1).unless(tiny, 2.0**200).unless(huge, 0.25).operand
    operands[scaled] = [builder.emit("fmul", Type.DOUBLE, o, scale) for o in operands[scaled]]
    return scale, operands


@dataclass(frozen=True)
class Stochastic:
    """The wider result stands in for the exact one, which moves a probability by 2⁻²⁹ at most."""

    def __call__(self, function: Function) -> Function:
        builder = Builder(function)
        state = seeded(builder)
        for _, instruction in builder.walk():
            if not rounds(instruction):
                builder.append(instruction)
                continue
            type = instruction.value.type
            scale, scaled = _brought_in_range(builder, instruction)
            operands = [widen(builder, operand, wider(type)) for operand in scaled]
            wide = exact(builder, instruction, operands, wider(type))
            draw = builder.helper("fpviz_draw", Type.I32, allocation=state)
            if type is Type.DOUBLE:
                rounded = builder.helper("fpviz_round_pair", Type.DOUBLE, wide, scale, draw)
            else:
                shape = (Constant.of(Type.I32, n) for n in (type.precision, type.smallest_exponent))
                rounded = builder.helper("fpviz_round", Type.DOUBLE, wide, draw, *shape)
            builder.define(instruction.value, builder.convert(rounded, type))
        return builder.finish()
