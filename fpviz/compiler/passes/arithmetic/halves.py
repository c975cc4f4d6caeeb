"""Half arithmetic, for a device that can only store halves."""

from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Function, Instruction, Operand, Type
from fpviz.compiler.ir.functions import ROUNDING_MODES, behaviour


def _computes_in_half(instruction: Instruction) -> bool:
    computes = behaviour(instruction) is not None and not instruction.is_between_floats
    return computes and Type.HALF in instruction.types


@dataclass(frozen=True)
class WithoutHalves:
    """A float has over twice a half's bits, so rounding by way of one changes no basic operation.

    A multiply-add needs a double for that.
    """

    def __call__(self, function: Function) -> Function:
        builder = Builder(function)
        for instruction in builder.only(_computes_in_half):
            wide = Type.DOUBLE if instruction.op == "fma" else Type.FLOAT
            operands: list[Operand] = [
                builder.convert(operand, wide) if operand.type is Type.HALF else operand
                for operand in instruction.operands
            ]
            narrows = instruction.value.type is Type.HALF
            result = builder.new_value(wide) if narrows else instruction.value
            builder.append(replace(instruction, result=result, operands=tuple(operands)))
            if narrows:
                mode = instruction.flags & ROUNDING_MODES
                rounded = builder.emit("convert", Type.HALF, result, flags=mode)
                builder.define(instruction.value, rounded)
        return replace(builder.finish(), subroutines=tuple(map(self, function.subroutines)))
