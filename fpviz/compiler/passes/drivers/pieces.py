"""Cuts long blocks into pieces: a driver's compile time grows with a block's length squared."""

from dataclasses import dataclass

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.control import when
from fpviz.compiler.ir.core import TRUE, Constant, Function, Type

_LENGTH, _VOLATILE = 160, frozenset({"volatile"})


@dataclass(frozen=True)
class Pieces:
    """Between two pieces is a branch that is never taken, which only the host knows."""

    def __call__(self, function: Function) -> Function:
        builder, cuts = Builder(function), 0
        cell = builder.variable("never", Type.I32)
        for _, instruction in builder.walk():
            if len(builder.blocks[builder.label]) >= _LENGTH and instruction.op != "phi":
                cuts += 1
                never = builder.compare("eq", builder.host_value("zero", Type.I64), cuts)
                with when(builder, never):
                    operands = Constant(Type.I64, 0), TRUE, Constant(Type.I32, cuts)
                    builder.effect("store", *operands, allocation=cell, flags=_VOLATILE)
            builder.append(instruction)
        return builder.finish()
