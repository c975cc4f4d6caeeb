"""Changes to the reference at sites that the host chooses at run time. They find causes."""

from dataclasses import replace

from fpviz.instrument.exact import Number, exact, widen
from fpviz.instrument.measures import Measures
from fpviz.ir.builder import Builder
from fpviz.ir.core import Constant, Instruction, Operand, Type

EXPOSING_BITS = 4  # A local error of at least this many bits is the operands', not the operation's.


def chosen(builder: Builder, instruction: Instruction) -> Operand:
    assert instruction.site is not None
    flag = builder.load(Type.I32, builder.host_memory("chosen"), 4 * instruction.site)
    return builder.compare("ne", flag, 0)


def with_residual(builder: Builder, instruction: Instruction, reference: Operand) -> Operand:
    """For blame: the reference, plus what this site's rounding really did to the value."""
    type = reference.type
    operands = [widen(builder, operand, type) for operand in instruction.operands]
    unrounded = Number(builder, exact(builder, instruction, operands, type))
    residual = Number(builder, widen(builder, instruction.value, type)) - unrounded
    wanted = builder.binary("and", chosen(builder, instruction), unrounded.is_finite())
    start = Number(builder, reference)
    return start.unless(wanted, start + residual).operand


def with_local_error(
    measures: Measures, instruction: Instruction, references: list[Operand], own: Operand
) -> Operand:
    """What the site makes of correctly rounded operands, wherever that is far from the truth.

    If that alone harms an output, this is a place where earlier error is magnified.
    """
    builder = measures.builder
    alone, growth = measures.local_error(instruction, references, own)
    large = builder.compare("uge", growth, Constant.of(Type.FLOAT, 2**EXPOSING_BITS).bits)
    wanted = builder.binary("and", chosen(builder, instruction), large)
    return builder.select(wanted, widen(builder, alone, own.type), own)


def deciding_if_chosen(builder: Builder, instruction: Instruction, own: Operand) -> None:
    """Emits a decision, which the reference takes in the value's place at a chosen site."""
    result = instruction.value
    usual = builder.new_value(result.type)
    builder.append(replace(instruction, result=usual))
    theirs = builder.convert(own, result.type)
    builder.define(result, builder.select(chosen(builder, instruction), theirs, usual))
