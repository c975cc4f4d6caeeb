"""Subnormal floats taken as zero, as under nvcc's `-ftz=true`, whatever the device does itself."""

from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Constant, Function, Operand, Type
from fpviz.compiler.ir.functions import FLUSHES
from fpviz.compiler.passes.arithmetic.exact import Number

_SMALLEST_NORMAL = 2.0**Type.FLOAT.smallest_exponent


@dataclass(frozen=True)
class Flush:
    """The operation keeps its site, so that a later pass can still change how it rounds."""

    def __call__(self, function: Function) -> Function:
        function = replace(function, subroutines=tuple(map(self, function.subroutines)))
        if not any(FLUSHES in instruction.flags for instruction in function.instructions()):
            return function
        builder = Builder(function)
        normal: set[Operand] = set()

        def flushed(operand: Operand) -> Operand:
            if operand.type is not Type.FLOAT or operand in normal:
                return operand
            if isinstance(operand, Constant) and not 0 < abs(operand.real) < _SMALLEST_NORMAL:
                return operand
            x = Number(builder, operand)
            is_tiny = x.call("fabs").test("olt", _SMALLEST_NORMAL)
            return x.unless(is_tiny, x.constant(0).call("copysign", x)).operand

        for old in builder.only(lambda i: FLUSHES in i.flags and Type.FLOAT in i.types):
            operands = tuple(map(flushed, old.operands))
            result = builder.copy_of(old, operands=operands, flags=old.flags - {FLUSHES})
            builder.define(old.value, flushed(result))
            normal.add(old.value)
        return builder.finish()
