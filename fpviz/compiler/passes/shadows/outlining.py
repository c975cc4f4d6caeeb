"""Measures as subroutines that all sites of one shape share.

A driver's compile time grows faster than a kernel's size. With a thousand sites, measures written
out at each take minutes to compile, and calls take seconds.
"""

from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import NOWHERE, Function, Operand, Parameter, Tally, Type, Value
from fpviz.compiler.passes.shadows.measures import Execution, Measures


@dataclass(frozen=True)
class Routine:
    """Takes the scratch memory, the offset of a first plane, the planes' stride, and `inputs`."""

    function: Function
    tallies: tuple[Tally, ...]  # One for each plane that it updates, with no site yet.


def inputs(execution: Execution) -> list[Operand]:
    instruction = execution.instruction
    given = [*instruction.operands, *execution.references, instruction.value, execution.own]
    return [*given, execution.reference, *filter(None, [execution.flipped])]


def shape(execution: Execution) -> object:
    bare = replace(execution.instruction, result=None, operands=(), site=None, location=NOWHERE)
    return bare, tuple(operand.type for operand in inputs(execution))


def accumulate(
    builder: Builder, tally: Tally, so_far: Operand, amount: Operand, signed: bool = False
) -> Operand:
    if not tally.is_maximum:
        return builder.add(so_far, amount)
    larger = builder.compare("sgt" if signed else "ugt", amount, so_far)
    return builder.select(larger, amount, so_far)


def outline(name: str, example: Execution, float_float: bool) -> Routine:
    builder = Builder(Function(name, (), {}))
    scratch = builder.host_memory("scratch")
    types = [Type.I64, Type.I64, *(operand.type for operand in inputs(example))]
    values: list[Value] = [builder.new_value(type) for type in types]
    builder.parameters += map(Parameter, values)
    start, stride, *passed = values
    count = len(example.references)
    value, own, reference, *flipped = passed[2 * count :]
    instruction = replace(
        example.instruction, result=value, operands=tuple(passed[:count]), site=None
    )
    execution = Execution(
        instruction, [*passed[count : 2 * count]], own, reference, next(iter(flipped), None)
    )
    tallies: list[Tally] = []

    def gather(tally: Tally, amount: Operand) -> Operand:
        offset = builder.add(start, builder.mul(stride, len(tallies)))
        tallies.append(tally)
        so_far = builder.load(Type.I32, scratch, offset)
        total = accumulate(builder, tally, so_far, builder.resize(amount, Type.I32))
        builder.store(total, scratch, offset)
        return total

    for field, amount in Measures(builder, float_float, emulated=False).of(execution):
        if field == "error_sum":
            amount = builder.helper("fpviz_bits", Type.I32, amount)
        total = gather(Tally(field, ()), amount)
        if field == "error_sum":
            gather(Tally(field, (), weight=2**32), builder.compare("ult", total, amount))
    builder.effect("return")
    return Routine(builder.finish(), tuple(tallies))
