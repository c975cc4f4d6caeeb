"""Stochastic rounding of every site."""

from dataclasses import dataclass

from fpviz.instrument.exact import Number, exact, widen, wider
from fpviz.ir.builder import Builder
from fpviz.ir.core import Constant, Function, Instruction, Operand, Type
from fpviz.ir.functions import ROUNDING_MODES, Behaviour, behaviour
from fpviz.ir.signature import Space


def rounds(instruction: Instruction) -> bool:
    """A conversion that names its direction keeps it: the kernel relies on that."""
    directed = bool(instruction.flags & ROUNDING_MODES)
    return (
        instruction.site is not None and behaviour(instruction) is Behaviour.ROUNDS and not directed
    )


def _out_of_the_subnormals(
    builder: Builder, instruction: Instruction
) -> tuple[Operand, list[Operand]]:
    """A factor, and operands that give the result times it, with room for a low part."""
    operands, one = list(instruction.operands), Constant.of(Type.DOUBLE, 1)
    if instruction.value.type is not Type.DOUBLE or instruction.op not in ("fmul", "fdiv", "fma"):
        return one, operands
    nearest = Number(builder, builder.emit(instruction.op, Type.DOUBLE, *operands))
    tiny = nearest.call("fabs").test("olt", 2.0**-900)
    for operand in operands[::2]:
        tiny = builder.binary(
            "and", tiny, Number(builder, operand).call("fabs").test("olt", 2.0**500)
        )
    scale = builder.select(tiny, Constant.of(Type.DOUBLE, 2.0**200), one)
    operands[::2] = [builder.emit("fmul", Type.DOUBLE, operand, scale) for operand in operands[::2]]
    return scale, operands


@dataclass(frozen=True)
class Stochastic:
    """The wider result stands in for the exact one, which moves a probability by 2⁻²⁹ at most."""

    def __call__(self, function: Function) -> Function:
        builder = Builder(function)
        state = builder.allocate("random", Space.PRIVATE, 8)
        key = builder.host_value("key", Type.I64)
        builder.effect("helper", key, name="fpviz_seed", allocation=state)
        for _, instruction in builder.walk():
            if not rounds(instruction):
                builder.append(instruction)
                continue
            type = instruction.value.type
            scale, scaled = _out_of_the_subnormals(builder, instruction)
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
