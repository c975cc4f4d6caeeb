"""A warp's product of matrices, for both `mma.sync` and WMMA.

Each matrix is cut into tiles of 8 lines, and a register holds a part of each. A line is a row of A
or of the result, or a column of B, and four lanes share it. Registers go first down the rows
of A and of the result, and first along the columns of B. `prelude/tensor_cores.h` does the same.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fpviz.compiler.frontend.cuda.lowering import CudaScope
from fpviz.compiler.frontend.cuda.ptx import numbers
from fpviz.compiler.frontend.cuda.ptx.numbers import KINDS, Kind
from fpviz.compiler.frontend.cuda.ptx.registers import (
    WARP,
    Registers,
    Unknown,
    allow,
    kinds_of,
    lane_of,
)
from fpviz.compiler.frontend.cuda.ptx.text import Statement, members
from fpviz.compiler.frontend.cuda.ptx.warp import Reader, Warp
from fpviz.compiler.frontend.cuda.textures import string_at
from fpviz.compiler.frontend.llvm import addresses
from fpviz.compiler.frontend.llvm.call import Call
from fpviz.compiler.frontend.llvm.reader import Node
from fpviz.compiler.ir.control import count_up
from fpviz.compiler.ir.core import INTEGERS, Constant, Operand, Type
from fpviz.compiler.ir.products import CUTS, PRODUCT, product
from fpviz.compiler.ir.signature import Space

WMMA = "mma_sync"  # The prelude's built-in.
# By the factors' type. Volta's m8n8k4 in f16 is four products at once, and is not among them.
_SHAPES = {
    **dict.fromkeys(("f16", "bf16"), "m16n8k8 m16n8k16"),
    **dict.fromkeys(("e4m3", "e5m2"), "m16n8k16 m16n8k32"),
    **dict.fromkeys(("s8", "u8"), "m8n8k16 m16n8k16 m16n8k32"),
    "tf32": "m16n8k4 m16n8k8",
    "f64": "m8n8k4 m16n8k4 m16n8k8 m16n8k16",
}


@dataclass(frozen=True)
class Shape:
    m: int
    n: int
    k: int
    a: Kind
    b: Kind
    accumulator: Kind
    step: int  # How much of `k` one instruction of the GPU takes.

    @staticmethod
    def of_ptx(statement: Statement) -> "Shape":
        size = next((word for word in statement.modifiers if re.match(r"m\d", word)), "")
        allow(statement, "sync", "aligned", "row", "col", size)
        result, a, b, accumulator = kinds_of(statement)
        factor = [word for word in statement.modifiers if word in KINDS][1]
        if size not in _SHAPES.get(factor, "").split() or result != accumulator:
            raise Unknown
        if ".row.col" not in statement.opcode or (a.size, a.type) != (b.size, b.type):
            raise Unknown
        m, n, k = map(int, re.findall(r"\d+", size))
        return Shape(m, n, k, a, b, accumulator, k)

    @staticmethod
    def of_wmma(scope: CudaScope, arguments: Sequence[Node]) -> "Shape":
        m, n, k = (each.bits for each in arguments[:3])
        factor, accumulator = (KINDS[string_at(scope, each)] for each in arguments[3:5])
        return Shape(m, n, k, factor, factor, accumulator, 4 if factor.format == "tf32" else k)

    @property
    def counts(self) -> tuple[int, int, int]:
        """A lane's numbers of A, of B and of the result."""
        return self.m * self.k // WARP, self.k * self.n // WARP, self.m * self.n // WARP

    @property
    def posted(self) -> Type:
        """The type in which lanes hand each other factors."""
        return {Type.HALF: Type.FLOAT, Type.I8: Type.I32}.get(self.a.type, self.a.type)


def mma(warp: Warp, registers: Registers, statement: Statement) -> None:
    shape, builder, (targets, *sources) = Shape.of_ptx(statement), warp.builder, statement.operands
    given = []
    for source, kind, count in zip(
        sources, (shape.a, shape.b, shape.accumulator), shape.counts, strict=True
    ):
        if kind.size < 4:
            held = (registers.get(name, Type.I32) for name in members(source))
            given.append([n for each in held for n in numbers.numbers_in(builder, each, kind)])
        else:
            given.append([registers.get(name, kind.type) for name in members(source)])
        if len(given[-1]) != count:
            raise Unknown
    results = _multiplied(registers.scope, warp, shape, *given)
    together = len(results) // len(members(targets))
    for index, name in enumerate(members(targets)):
        registers.put(name, shape.accumulator, results[index * together :][:together])


def wmma(scope: CudaScope, warp: Warp, call: Call) -> None:
    """After the shape come the fragments of the result, A, B and the accumulator."""
    shape, builder, given = Shape.of_wmma(scope, call.arguments), warp.builder, []
    if call.scalar(9) != Constant(Type.BOOL, 0):
        raise scope.refuse("a product on tensor cores that saturates")
    kinds = shape.a, shape.b, shape.accumulator
    for index, (kind, count) in enumerate(zip(kinds, shape.counts, strict=True), 6):
        type = INTEGERS[kind.size] if kind.format == "bf16" else kind.type
        places = (call.pointer(index).plus(builder, n * kind.size) for n in range(count))
        loaded = [addresses.load(builder, type, place) for place in places]
        given.append(
            [x if type is kind.type else numbers.from_bits(builder, x, kind) for x in loaded]
        )
    for index, result in enumerate(_multiplied(scope, warp, shape, *given)):
        addresses.store(builder, result, call.pointer(5).plus(builder, index * result.type.size))


def _multiplied(
    scope: CudaScope, warp: Warp, shape: Shape, a: list[Operand], b: list[Operand], c: list[Operand]
) -> list[Operand]:
    """The lane's elements are computed in a loop, which keeps the instruments' code short."""
    builder, type = warp.builder, shape.accumulator.type
    if shape.a.format == "tf32":  # The hardware does not read a float's low 13 bits.
        factors = numbers.converted(scope, a + b, Type.FLOAT, "tf32", flags=frozenset({CUTS}))
    elif type.is_float:
        factors = [builder.convert(x, shape.posted) for x in a + b]
    else:
        signs = [shape.a.signed] * len(a) + [shape.b.signed] * len(b)
        factors = [builder.resize(x, type, signed) for x, signed in zip(a + b, signs, strict=True)]
    site = numbers.new_site(scope, PRODUCT, type) if type.is_float else 0
    formats = [kind.format or "fp16" for kind in (shape.a, shape.b)]
    sums = builder.allocate("sums", Space.PRIVATE, len(c) * type.size, scalars=frozenset({type}))
    for index, number in enumerate(c):
        builder.store(number, sums, index * type.size)

    def element(index: Operand) -> None:
        offset = builder.mul(builder.resize(index, Type.I64), type.size)
        total: Operand = builder.load(type, sums, offset)
        row, column = _lines(warp, shape, read, index)
        for start in range(0, shape.k, shape.step):
            parts = row[start : start + shape.step], column[start : start + shape.step]
            if type.is_float:
                total = product(builder, *parts, total, formats, site)
            else:
                for pair in zip(*parts, strict=True):
                    total = builder.add(total, builder.mul(*pair))
        builder.store(total, sums, offset)

    with warp.posted(factors) as read:
        zero, count, one = (Constant(Type.I32, n) for n in (0, len(c), 1))
        count_up(builder, zero, count, one, element)
    return [builder.load(type, sums, index * type.size) for index in range(len(c))]


def _lines(
    warp: Warp, shape: Shape, read: Reader, index: Operand
) -> tuple[list[Operand], list[Operand]]:
    """The row of A and the column of B for one of the lane's elements."""
    builder, pitch, lane = warp.builder, warp.pitch(shape.posted), lane_of(warp.builder)
    run, tiles_down = max(4 // shape.a.size, 1), shape.m // 8  # `run` numbers fill a register.
    tile = builder.binary("lshr", index, 1)
    down, across = (builder.binary(op, tile, tiles_down) for op in ("rem", "div"))
    line = builder.add(
        builder.mul(builder.binary("and", lane, 3), 2), builder.binary("and", index, 1)
    )
    of_a = builder.add(builder.mul(builder.binary("and", lane, -4), pitch), builder.mul(down, run))
    of_b = builder.add(builder.mul(line, 4 * pitch), builder.mul(across, shape.k // 4))
    row, column = [], []
    for k in range(shape.k):
        register, within = k // (4 * run), k // run % 4 * pitch + k % run
        row.append(read(of_a, within + register * run * tiles_down))
        column.append(read(of_b, within + register * run + shape.counts[0]))
    return row, column
