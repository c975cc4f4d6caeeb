"""The roundings that CUDA has and OpenCL lacks: to narrow formats, and in a direction."""

from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Constant, Function, Instruction, Type
from fpviz.compiler.ir.formats import NATIVE_FORMATS, Mode, parse_format
from fpviz.compiler.ir.functions import ROUNDING_MODES, TO_WHOLE, Behaviour, behaviour
from fpviz.compiler.passes.arithmetic.exact import exact, widen

_MODES = {"rtp": Mode.UP, "rtn": Mode.DOWN, "rtz": Mode.ZERO}


def _is_fixed(instruction: Instruction) -> bool:
    if behaviour(instruction) is not Behaviour.ROUNDS and TO_WHOLE not in instruction.flags:
        return False
    directed = instruction.op != "convert" and instruction.flags & ROUNDING_MODES
    return bool(instruction.held_format or directed)


@dataclass(frozen=True)
class FixedRoundings:
    """Each such operation is rounded once, from its exact result."""

    def __call__(self, function: Function) -> Function:
        function = replace(function, subroutines=tuple(map(self, function.subroutines)))
        if not any(map(_is_fixed, function.instructions())):
            return function
        builder = Builder(function)
        for instruction in builder.only(_is_fixed):
            type = instruction.value.type
            held = instruction.held_format
            format = parse_format(held) if held else NATIVE_FORMATS[type]
            mode = next((_MODES[f] for f in instruction.flags if f in _MODES), Mode.NEAREST)
            # A double is enough for a function, and far quicker.
            wide = Type.DOUBLE if instruction.op == "math" and type is Type.FLOAT else Type.PAIR
            operands = [widen(builder, operand, wide) for operand in instruction.operands]
            plain = replace(instruction, flags=instruction.flags - {held, TO_WHOLE})
            result = widen(builder, exact(builder, plain, operands, wide), Type.PAIR)
            before = (
                Constant.of(Type.I32, n) for n in (0, format.precision, format.smallest_exponent)
            )
            after = (Constant.of(Type.I32, n) for n in (format.overflow, mode, 32))
            largest = Constant.of(Type.DOUBLE, format.largest)
            rounded = builder.helper(
                "fpviz_to_format", Type.DOUBLE, result, *before, largest, *after
            )
            builder.define(instruction.value, builder.convert(rounded, type))
        return builder.finish()
