"""PTX's types, and the numbers that a register holds in each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fpviz.compiler.frontend.cuda.bfloat_arithmetic import PACKS
from fpviz.compiler.frontend.cuda.lowering import CudaScope
from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import INTEGERS, Operand, Type
from fpviz.compiler.ir.gpus import FP8
from fpviz.compiler.ir.signature import Space


@dataclass(frozen=True)
class Kind:
    type: Type  # Of one number in the IR.
    size: int  # Of one number in a register.
    format: str = ""  # Where its type does not say.
    count: int = 1
    signed: bool = False

    @property
    def register(self) -> Type:
        return INTEGERS[self.size * self.count]


_FLOATS = {
    "f16": Kind(Type.HALF, 2),
    "bf16": Kind(Type.FLOAT, 2, "bf16"),
    **{name: Kind(Type.FLOAT, 1, name) for name in FP8},
}
KINDS = {
    **_FLOATS,
    **{f"{name}x2": replace(kind, count=2) for name, kind in _FLOATS.items()},
    "tf32": Kind(Type.FLOAT, 4, "tf32"),
    "f32": Kind(Type.FLOAT, 4),
    "f64": Kind(Type.DOUBLE, 8),
    "pred": Kind(Type.BOOL, 1),
    **{
        f"{letter}{8 * size}": Kind(type, size, signed=letter == "s")
        for letter in "bus"
        for size, type in INTEGERS.items()
    },
}


def from_bits(builder: Builder, bits: Operand, kind: Kind) -> Operand:
    if kind.format == "bf16":
        return builder.emit("convert", Type.FLOAT, bits, flags=PACKS)
    if kind.format in FP8:
        return builder.emit("unpack", Type.FLOAT, bits, name=kind.format)
    return builder.bitcast(bits, kind.type)


def to_bits(builder: Builder, number: Operand, kind: Kind) -> Operand:
    if kind.format == "bf16":
        return builder.emit("convert", Type.I16, number, flags=PACKS)
    if kind.format in FP8:
        return builder.emit("pack", Type.I8, number, name=kind.format)
    return builder.bits(number)


def numbers_in(builder: Builder, register: Operand, kind: Kind) -> list[Operand]:
    """Lowest first. They go by way of memory, since a shift would count as an edit of floats."""
    if register.type.size == kind.size:
        return [from_bits(builder, builder.bits(register), kind)]
    scalars = frozenset({Type.HALF} if kind.type.is_float else ())
    cell = builder.allocate("register", Space.PRIVATE, register.type.size, scalars=scalars)
    builder.store(builder.bits(register), cell)
    starts = range(0, register.type.size, kind.size)
    return [from_bits(builder, builder.load(INTEGERS[kind.size], cell, at), kind) for at in starts]


def register_of(builder: Builder, pieces: Sequence[Operand]) -> Operand:
    """The reverse of `numbers_in`, from their bits."""
    size = pieces[0].type.size
    if len(pieces) == 1:
        return pieces[0]
    cell = builder.allocate("register", Space.PRIVATE, size * len(pieces))
    for index, piece in enumerate(pieces):
        builder.store(piece, cell, size * index)
    return builder.load(INTEGERS[size * len(pieces)], cell)


def new_site(scope: CudaScope, op: str, type: Type, format: str = "") -> int:
    site = scope.new_site(op, type)
    scope.builder.sites[site] = replace(scope.builder.sites[site], format=format)
    return site


def converted(
    scope: CudaScope, numbers: Sequence[Operand], type: Type, format: str = "", **fields: Any
) -> list[Operand]:
    """At one new site."""
    site = new_site(scope, "convert", type if type.is_float else numbers[0].type, format)
    return [scope.builder.emit("convert", type, n, site=site, **fields) for n in numbers]
