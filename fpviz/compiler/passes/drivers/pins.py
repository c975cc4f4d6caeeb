"""Values that a driver cannot see through."""

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import INTEGERS, Operand, Type


def pinned(builder: Builder, operand: Operand, zero: Operand) -> Operand:
    """The same value, with its bits ored with a `zero` that only the host knows."""
    if operand.type is Type.PAIR:
        parts = (
            builder.convert(operand, Type.DOUBLE),
            builder.helper("fpviz_low", Type.DOUBLE, operand),
        )
        return builder.helper("dd_make", Type.PAIR, *(pinned(builder, p, zero) for p in parts))
    bits = INTEGERS[operand.type.size] if operand.type.is_float else operand.type
    ored = builder.binary("or", builder.bitcast(operand, bits), builder.resize(zero, bits))
    return builder.bitcast(ored, operand.type)
