"""The bits of formats that no device has: `pack`, `unpack`, and tf32's own ways of rounding."""

from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Constant, Function, Instruction, Operand, Type
from fpviz.compiler.ir.formats import FORMATS
from fpviz.compiler.ir.products import CUTS, TIES_AWAY

_TF32_STEP = 1 << 13


def _is_narrow(instruction: Instruction) -> bool:
    return instruction.op in ("pack", "unpack") or bool(instruction.flags & {CUTS, TIES_AWAY})


@dataclass(frozen=True)
class NarrowBits:
    def __call__(self, function: Function) -> Function:
        function = replace(function, subroutines=tuple(map(self, function.subroutines)))
        if not any(map(_is_narrow, function.instructions())):
            return function
        builder = Builder(function)
        for instruction in builder.only(_is_narrow):
            builder.define(instruction.value, _lowered(builder, instruction))
        return builder.finish()


def _lowered(builder: Builder, instruction: Instruction) -> Operand:
    [operand], type = instruction.operands, instruction.value.type
    if instruction.op == "convert":
        number = builder.convert(operand, Type.FLOAT)
        bits = builder.bits(number)
        if TIES_AWAY in instruction.flags:
            is_nan = builder.compare("uno", number, number)
            moved = builder.add(bits, _TF32_STEP // 2)
            bits = builder.select(is_nan, Constant(Type.I32, 0x7FFFFFFF), moved)
        return builder.bitcast(builder.binary("and", bits, -_TF32_STEP), type)
    if instruction.name == "bf16":
        if instruction.op == "pack":
            return builder.cut(operand, 2, 2)
        return builder.joined({2: operand}, type)
    fraction_bits = Constant(Type.I32, FORMATS[instruction.name].precision - 1)
    name = "fpviz_to_eight_bits" if instruction.op == "pack" else "fpviz_from_eight_bits"
    return builder.helper(name, type, operand, fraction_bits)
