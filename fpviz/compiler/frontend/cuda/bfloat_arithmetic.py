"""A bfloat16 is held in a float: in a register, and in memory that is declared as nothing else.

That gives it a shadow, and the host an array that NumPy has. Such memory is twice as large as the
kernel thinks. The front end first lowers as if it were not, and marks where 16 bits become a
number or the reverse. `widened` then follows the numbers through those bits.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import partial, reduce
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
)
from fpviz.compiler.ir.signature import Argument

PACKS = frozenset({"packs"})  # On a conversion between a bfloat16 and its bits.
_ZERO = Constant(Type.FLOAT, 0)

# The number in each 16 bits of a value, lowest first, or None where that is not known.
_Numbers = list[Operand | None]


def is_bfloat(type: LlvmType) -> bool:
    """Or is made of nothing else."""
    if type.kind == "struct":
        return bool(type.count) and all(is_bfloat(member) for _, member in type.members())
    return is_bfloat(type.element) if type.kind in ("array", "vector") else type.kind == "bfloat"


def _doubled(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.shape:
        return np.dtype((_doubled(dtype.base), dtype.shape))
    if not dtype.fields:
        return np.dtype("f4")
    fields = {name: (_doubled(each), 2 * at) for name, (each, at, *_) in dtype.fields.items()}
    formats, offsets = zip(*fields.values(), strict=True)
    layout = {"names": list(fields), "formats": formats, "offsets": offsets}
    return np.dtype(layout | {"itemsize": 2 * dtype.itemsize})  # type: ignore[call-overload,no-any-return]


def for_the_host(argument: Argument) -> Argument:
    element, variable = argument.element, argument.variable
    if not element.format:
        return argument
    leaves = tuple(
        replace(x, scalar="float32", offset=2 * x.offset, strides=tuple(2 * s for s in x.strides))
        for x in element.leaves
    )
    if variable and variable.initial:
        floats = np.frombuffer(variable.initial, "u2").astype("u4") << 16
        variable = replace(variable, initial=floats.tobytes())
    element = replace(element, dtype=_doubled(element.dtype), leaves=leaves)
    return replace(argument, element=element, variable=variable)


def widened(function: Function, memory: Collection[Allocation]) -> Function:
    if not memory and not any(i.flags >= PACKS for i in function.instructions()):
        return function
    return _Widening(function, memory).run()


class _Widening:
    def __init__(self, function: Function, memory: Collection[Allocation]) -> None:
        self.builder = builder = Builder(function)
        self.memory = {
            old: replace(
                old,
                size=old.size and 2 * old.size,
                element_size=2 * old.element_size,
                scalars=frozenset({Type.FLOAT}),
            )
            for old in memory
        }
        builder.parameters = [
            replace(p, target=self.memory.get(p.target, p.target))  # type: ignore[arg-type]
            for p in builder.parameters
        ]
        self.numbers: dict[Operand, _Numbers] = {}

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

    def _unpacked(self, operand: Operand) -> list[Operand]:
        builder = self.builder

        def from_bits(index: int) -> Operand:
            bits = builder.bitcast(operand, INTEGERS[operand.type.size])
            low = builder.resize(builder.binary("lshr", bits, 16 * index), Type.I32)
            return builder.bitcast(builder.binary("shl", low, 16), Type.FLOAT)

        return [known or from_bits(index) for index, known in enumerate(self._known(operand))]

    def _pack(self, instruction: Instruction, numbers: list[Operand]) -> None:
        builder, result = self.builder, instruction.value
        uppers = (builder.binary("lshr", builder.bitcast(n, Type.I32), 16) for n in numbers)
        wide = (builder.resize(upper, INTEGERS[result.type.size]) for upper in uppers)
        placed = (builder.binary("shl", bits, 16 * index) for index, bits in enumerate(wide))
        whole = reduce(partial(builder.binary, "or"), placed)
        builder.define(result, builder.bitcast(whole, result.type))
        self.numbers[result] = list(numbers)

    def _access(self, access: Instruction) -> None:
        builder, size = self.builder, access.accessed_type.size
        if access.op == "atomic" or size < 2 or access.alignment == 1:
            raise access.location.error(
                "fpviz cannot analyse bytes of bfloat16s, or atomics on them"
            )
        start, guard = builder.mul(access.operands[0], 2), access.operands[1]
        places = [builder.add(start, 4 * index) for index in range(size // 2)]
        fields = {"allocation": self.memory[access.memory], "flags": access.flags}
        if access.op == "load":
            self._pack(
                access, [builder.emit("load", Type.FLOAT, at, guard, **fields) for at in places]
            )
        else:
            for at, number in zip(places, self._unpacked(access.operands[2]), strict=True):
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
