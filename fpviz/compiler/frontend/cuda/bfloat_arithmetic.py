"""A bfloat16 is held in a float: in a register, and in memory that is declared as nothing else.

That gives it a shadow, and the host an array that NumPy has. Such memory is twice as large as the
kernel thinks. The front end first lowers as if it were not, and marks where 16 bits become a
number or the reverse. `widened` then follows the numbers through those bits, and leaves a `pack` or
an `unpack` where it cannot. Buffers of 8-bit floats are widened too, but not followed.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fpviz.compiler.frontend.llvm.reader import LlvmType
from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import (
    INTEGERS,
    Allocation,
    Constant,
    Function,
    Instruction,
    Operand,
    Type,
    Value,
)
from fpviz.compiler.ir.encoding import as_floats
from fpviz.compiler.ir.graphs import Graph
from fpviz.compiler.ir.signature import PACKED_SIZES, Argument, Leaf, Space
from fpviz.compiler.ir.walks import reachable

PACKS = frozenset({"packs"})  # On a conversion between a bfloat16 and its bits.
WIDE = frozenset({"wide"})  # On an access that takes its bfloat16 to be a float already.
_MOVES = ("pack", "unpack", "copy", "bitcast", "zext", "trunc", "shl", "lshr", "and", "or")
_ZERO = Constant(Type.FLOAT, 0)

# The number in each 16 bits of a value, lowest first, or None where that is not known.
_Numbers = list[Operand | None]


def is_bfloat(type: LlvmType) -> bool:
    """Or is made of nothing else."""
    if type.kind == "struct":
        return bool(type.count) and all(is_bfloat(member) for _, member in type.members())
    return is_bfloat(type.element) if type.kind in ("array", "vector") else type.kind == "bfloat"


def _widened_type(dtype: np.dtype[Any], times: int) -> np.dtype[Any]:
    if dtype.shape:
        return np.dtype((_widened_type(dtype.base, times), dtype.shape))
    if not dtype.fields:
        return np.dtype("f4")
    fields = dtype.fields.values()
    layout = {
        "names": list(dtype.fields),
        "formats": [_widened_type(each, times) for each, *_ in fields],
        "offsets": [times * at for _, at, *_ in fields],
    }
    return np.dtype(layout | {"itemsize": times * dtype.itemsize})  # type: ignore[call-overload,no-any-return]


def for_the_host(argument: Argument) -> Argument:
    element, variable, times = argument.element, argument.variable, argument.element.widening
    if not element.format:
        return argument
    leaves = tuple(
        Leaf(x.path, "float32", times * x.offset, x.shape, tuple(times * s for s in x.strides))
        for x in element.leaves
    )
    if variable and variable.initial:
        variable = replace(variable, initial=as_floats(variable.initial, element.format))
    element = replace(element, dtype=_widened_type(element.dtype, times), leaves=leaves)
    return replace(argument, element=element, variable=variable)


def widened(function: Function, memory: Mapping[Allocation, str]) -> Function:
    """`memory` has the format of each."""
    if not memory and not any(i.flags >= PACKS for i in function.instructions()):
        return function
    widening = _Widening(function, memory)
    result = widening.run()
    if widening.mixed:  # Such floats would lose their shadows, so that memory stays as it is.
        return widened(function, {old: memory[old] for old in memory.keys() - widening.mixed})
    return _without_idle_bits(result)


def _without_idle_bits(function: Function) -> Function:
    """A `pack` makes every shadow finer, so none stays whose number was followed without it."""
    moves = {i.result: i for i in function.instructions() if i.op in _MOVES and i.site is None}
    needed = (o for i in function.instructions() if i.result not in moves for o in i.operands)
    idle = moves.keys() - reachable(needed, lambda o: moves[o].operands if o in moves else ())
    blocks = {n: [i for i in block if i.result not in idle] for n, block in function.blocks.items()}
    return replace(function, blocks=blocks)


def _near_sign_masks(function: Function) -> set[Operand]:
    """Integers in which a bfloat16 is the upper half of a float, so that `SignBits` can read it."""
    ways: Graph[Operand] = Graph()
    masked = []
    for each in (i for i in function.instructions() if i.result and not i.is_access):
        values = [v for v in (*each.operands, each.value) if isinstance(v, Value)]
        ways.join([v for v in values if not v.type.is_float and v.type is not Type.BOOL])
        constants = (o for o in each.operands if isinstance(o, Constant))
        pieces = {constant.bits >> shift & 0xFFFF for constant in constants for shift in (0, 16)}
        if each.op == "xor" or (each.op in ("and", "or") and pieces & {0x8000, 0x7FFF}):
            masked.append(each.value)
    return ways.reached(masked)


class _Widening:
    def __init__(self, function: Function, memory: Mapping[Allocation, str]) -> None:
        self.builder = builder = Builder(function)
        self.formats = memory
        self.memory = {
            old: replace(
                old,
                size=old.size and old.size * 4 // PACKED_SIZES[format],
                element_size=old.element_size * 4 // PACKED_SIZES[format],
                scalars=frozenset({Type.FLOAT}),
            )
            for old, format in memory.items()
        }
        builder.parameters = [
            replace(p, target=self.memory.get(p.target, p.target))  # type: ignore[arg-type]
            for p in builder.parameters
        ]
        self.numbers: dict[Operand, _Numbers] = {}
        self.signed = _near_sign_masks(function)
        self.mixed: set[Allocation] = set()  # Shared memory in which other floats are kept too.

    def run(self) -> Function:
        builder = self.builder
        for _, instruction in builder.walk():
            if instruction.allocation in self.memory:
                self._access(instruction)
            elif not instruction.flags >= PACKS:
                builder.append(instruction)
                self._follow(instruction)
            elif instruction.value.type.is_float:
                builder.define(instruction.value, self._unpacked(instruction.operands[0])[0])
            else:
                self._pack(instruction, list(instruction.operands))
        return builder.finish()

    def _known(self, operand: Operand) -> _Numbers:
        count = operand.type.size // 2
        if isinstance(operand, Constant):
            return [
                Constant(Type.FLOAT, (operand.bits >> 16 * n & 0xFFFF) << 16) for n in range(count)
            ]
        return self.numbers.get(operand, [None] * count)

    def _unpacked(self, operand: Operand, format: str = "bf16") -> list[Operand]:
        builder, size = self.builder, PACKED_SIZES[format]

        def from_bits(index: int) -> Operand:
            bits = builder.cut(operand, size * index, size)
            if format == "bf16" and operand in self.signed:
                return builder.joined({2: bits}, Type.FLOAT)
            return builder.emit("unpack", Type.FLOAT, bits, name=format)

        known = self._known(operand) if format == "bf16" else [None] * operand.type.size
        return [number or from_bits(index) for index, number in enumerate(known)]

    def _pack(self, instruction: Instruction, numbers: list[Operand], format: str = "bf16") -> None:
        builder, result, size = self.builder, instruction.value, PACKED_SIZES[format]

        def to_bits(number: Operand) -> Operand:
            if format == "bf16" and result in self.signed:
                return builder.cut(number, 2, 2)
            return builder.emit("pack", INTEGERS[size], number, name=format)

        pieces = {size * index: to_bits(number) for index, number in enumerate(numbers)}
        builder.define(result, builder.joined(pieces, result.type))
        if format == "bf16":
            self.numbers[result] = list(numbers)

    def _access(self, access: Instruction) -> None:
        builder, old, format = self.builder, access.memory, self.formats[access.memory]
        count, left = divmod(access.accessed_type.size, size := PACKED_SIZES[format])
        start, guard, *stored = access.operands
        start, flags = builder.mul(start, 4 // size), access.flags - WIDE
        if access.flags >= WIDE:
            moved = replace(access, operands=(start, guard, *stored), flags=flags, alignment=0)
            builder.append(replace(moved, allocation=self.memory[old]))
            return
        if access.op == "atomic" or left or 0 < access.alignment < size:
            what = "bytes of bfloat16s, or" if format == "bf16" else "8-bit floats with"
            raise access.location.error(f"fpviz cannot analyse {what} integer atomics on them")
        places = [builder.add(start, 4 * index) for index in range(count)]
        fields = {"allocation": self.memory[old], "flags": flags}
        if access.op == "load":
            loaded: list[Operand] = [
                builder.emit("load", Type.FLOAT, at, guard, **fields) for at in places
            ]
            self._pack(access, loaded, format)
            return
        if old.space is Space.LOCAL and stored[0].type.is_float and None in self._known(stored[0]):
            self.mixed.add(old)
        for at, number in zip(places, self._unpacked(stored[0], format), strict=True):
            builder.effect("store", at, guard, number, **fields)

    def _follow(self, instruction: Instruction) -> None:
        """Through whatever only moves whole numbers about."""
        if not instruction.result or self.numbers.keys().isdisjoint(instruction.operands):
            return
        count, last = instruction.value.type.size // 2, instruction.operands[-1]
        first, *others = map(self._known, instruction.operands)
        zeros: _Numbers = [_ZERO] * count
        match instruction.op, last:
            case "bitcast" | "copy" | "trunc" | "zext", _:
                moved = first + zeros
            case "lshr", Constant(bits=bits) if bits % 16 == 0:
                moved = first[bits // 16 :] + zeros
            case "shl", Constant(bits=bits) if bits % 16 == 0:
                moved = zeros[: bits // 16] + first
            case "and", Constant(bits=bits):
                masks = (bits >> 16 * index & 0xFFFF for index in range(count))
                moved = [{0: _ZERO, 0xFFFF: n}.get(m) for n, m in zip(first, masks, strict=True)]
            case "or", _:
                pairs = zip(first, others[0], strict=True)
                moved = [a if b == _ZERO else b if a == _ZERO else None for a, b in pairs]
            case _:
                return
        if len(moved) >= count:
            self.numbers[instruction.value] = moved[:count]
