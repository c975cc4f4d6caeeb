"""Changes to the reference at sites that the host chooses at run time. They find causes."""

from dataclasses import replace

from fpviz.instrument.exact import Number, exact, widen
from fpviz.instrument.measures import Execution, Measures
from fpviz.ir.builder import Builder
from fpviz.ir.core import FALSE, TRUE, Constant, Instruction, Operand, Type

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


def with_birthplace(measures: Measures, execution: Execution) -> Operand:
    """In place of the reference of a NaN or an infinity, the host's label for the site that made it.

    One that came from an input or a literal keeps a reference that is not finite.
    """
    builder, instruction, type = measures.builder, execution.instruction, execution.reference.type
    assert instruction.site is not None
    word = builder.load(Type.I32, builder.host_memory("chosen"), 4 * instruction.site)
    label = widen(builder, builder.emit("convert", Type.FLOAT, word), type)
    sound: Operand = TRUE
    for operand, reference in zip(instruction.operands, execution.references, strict=True):
        if operand.type.is_float:
            finite = measures.double(operand).is_finite()
            given = builder.convert(reference, type)
            # The first operand to bring a label keeps it.
            settled = builder.select(sound, FALSE, Number(builder, label).is_finite())
            label = builder.select(builder.binary("or", finite, settled), label, given)
            sound = builder.binary("and", sound, finite)
    finite = measures.double(instruction.value).is_finite()
    return builder.select(finite, widen(builder, instruction.value, type), label)


def deciding_if_chosen(builder: Builder, instruction: Instruction, own: Operand) -> None:
    """Emits a decision, which the reference takes in the value's place at a chosen site."""
    result = instruction.value
    usual = builder.new_value(result.type)
    builder.append(replace(instruction, result=usual))
    theirs = builder.convert(own, result.type)
    builder.define(result, builder.select(chosen(builder, instruction), theirs, usual))
