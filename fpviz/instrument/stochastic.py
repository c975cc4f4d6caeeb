"""Stochastic rounding of every site."""

from dataclasses import dataclass

from fpviz.instrument.exact import exact, widen, wider
from fpviz.ir.builder import Builder
from fpviz.ir.core import Constant, Function, Instruction, Type
from fpviz.ir.functions import ROUNDING_MODES, Behaviour, behaviour
from fpviz.ir.signature import Space


def rounds(instruction: Instruction) -> bool:
    """A conversion that names its direction keeps it: the kernel relies on that."""
    directed = bool(instruction.flags & ROUNDING_MODES)
    return (
        instruction.site is not None and behaviour(instruction) is Behaviour.ROUNDS and not directed
    )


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
            operands = [widen(builder, o, wider(type)) for o in instruction.operands]
            wide = exact(builder, instruction, operands, wider(type))
            draw = builder.helper("fpviz_draw", Type.I32, allocation=state)
            if type is Type.DOUBLE:
                rounded = builder.helper("fpviz_round_pair", Type.DOUBLE, wide, draw)
            else:
                shape = (Constant.of(Type.I32, n) for n in (type.precision, type.smallest_exponent))
                rounded = builder.helper("fpviz_round", Type.DOUBLE, wide, draw, *shape)
            builder.define(instruction.value, builder.convert(rounded, type))
        return builder.finish()
