"""Pointers as an allocation and an offset, and the accesses that go through them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from fpviz.ir.builder import Builder
from fpviz.ir.core import INTEGERS, TRUE, Allocation, Constant, Instruction, Operand, Type

_UNROLLED_COPIES = 32
_ADDRESS_BITS = 48


@dataclass(frozen=True)
class Pointer:
    """`selector` says at run time which of the `targets` is meant, by its key."""

    targets: dict[int, Allocation]
    selector: Operand
    offset: Operand

    @staticmethod
    def to(key: int, allocation: Allocation) -> "Pointer":
        return Pointer({key: allocation}, Constant(Type.I32, key), Constant(Type.I64, 0))

    def plus(self, builder: Builder, distance: Operand | int) -> "Pointer":
        return replace(self, offset=builder.binary("add", self.offset, distance))

    def at(self, builder: Builder, index: Operand, size: int) -> "Pointer":
        wide = builder.resize(index, Type.I64, signed=True)
        return self.plus(builder, builder.binary("mul", wide, size))

    def address(self, builder: Builder) -> Operand:
        """A number with which comparisons, differences and alignment tests come out right."""
        key = builder.binary("add", builder.resize(self.selector, Type.I64), 1)
        return builder.binary("add", builder.binary("mul", key, 1 << _ADDRESS_BITS), self.offset)

    def choices(self, builder: Builder) -> Iterator[tuple[Allocation, Operand]]:
        """Each allocation that this may point into, with the condition under which it does."""
        if not self.targets:
            raise builder.location.error("this uses a pointer that is null or was never set")
        for key, allocation in self.targets.items():
            only = len(self.targets) == 1
            yield allocation, TRUE if only else builder.compare("eq", self.selector, key)


# Its address is zero, and its offset is outside every allocation, so bounds checks catch its use.
NULL = Pointer({}, Constant(Type.I32, 0), Constant.of(Type.I64, -(1 << _ADDRESS_BITS)))


def read(
    builder: Builder, op: str, type: Type, at: Pointer, *rest: Operand, **fields: Any
) -> Operand:
    """A load or an atomic operation."""
    found: Operand | None = None
    for allocation, guard in at.choices(builder):
        value = builder.emit(op, type, at.offset, guard, *rest, allocation=allocation, **fields)
        found = value if found is None else builder.select(guard, value, found)
    assert found is not None
    return found


def load(builder: Builder, type: Type, at: Pointer, alignment: int = 16, **fields: Any) -> Operand:
    if alignment >= type.size:
        return read(builder, "load", type, at, **fields)
    bits = read(builder, "load", INTEGERS[type.size], at, alignment=alignment, **fields)
    return builder.bitcast(bits, type)


def store(
    builder: Builder, value: Operand, at: Pointer, alignment: int = 16, **fields: Any
) -> None:
    if alignment < value.type.size:
        value = builder.bitcast(value, INTEGERS[value.type.size])
        fields["alignment"] = alignment
    for allocation, guard in at.choices(builder):
        builder.effect("store", at.offset, guard, value, allocation=allocation, **fields)


def count_up(
    builder: Builder, start: Operand, stop: Operand, step: Operand, body: Callable[[Operand], None]
) -> None:
    """A loop over unsigned indices."""
    head, inside, after = builder.new_label(), builder.new_label(), builder.new_label()
    # The loop gets a block of its own to come from, since `Builder.ends` moves original ones.
    before = builder.new_label()
    builder.jump(before)
    builder.enter(before)
    builder.jump(head)
    builder.enter(head)
    index, following = builder.new_value(start.type), builder.new_value(start.type)
    builder.append(Instruction("phi", index, (start, following), labels=(before, inside)))
    builder.branch(builder.compare("ult", index, stop), inside, after)
    builder.enter(inside)
    body(index)
    builder.define(following, builder.binary("add", index, step))
    builder.jump(head)
    builder.enter(after)


def _piecewise(
    builder: Builder,
    pointers: list[Pointer],
    length: Operand,
    alignment: int,
    body: Callable[[Type, Operand], None],
) -> None:
    """Visit a range of bytes in pieces, as floats where that is all that the memory holds."""
    declared = {a.scalars for pointer in pointers for a in pointer.targets.values()}
    candidates = [next(iter(scalars)) for scalars in declared if len(scalars) == 1]
    candidates = sorted((type for type in candidates if type.is_float), key=lambda type: type.size)
    known = length.bits if isinstance(length, Constant) else 1
    piece = next(
        type
        for type in [*candidates, Type.I32, Type.I16, Type.I8]
        if known % type.size == 0 and alignment >= type.size
    )
    if isinstance(length, Constant) and known <= _UNROLLED_COPIES * piece.size:
        for offset in range(0, known, piece.size):
            body(piece, Constant(Type.I64, offset))
    else:
        start, step = Constant(Type.I64, 0), Constant(Type.I64, piece.size)
        stop = builder.resize(length, Type.I64)
        count_up(builder, start, stop, step, lambda offset: body(piece, offset))


def copy(builder: Builder, target: Pointer, source: Pointer, length: Operand, align: int) -> None:
    def move(piece: Type, offset: Operand) -> None:
        value = load(builder, piece, source.plus(builder, offset))
        store(builder, value, target.plus(builder, offset))

    _piecewise(builder, [target, source], length, align, move)


def fill(builder: Builder, target: Pointer, byte: Operand, length: Operand, align: int) -> None:
    def write(piece: Type, offset: Operand) -> None:
        wide = builder.resize(byte, INTEGERS[piece.size])
        repeated = builder.binary("mul", wide, int.from_bytes(b"\1" * piece.size))
        store(builder, builder.bitcast(repeated, piece), target.plus(builder, offset))

    _piecewise(builder, [target], length, align, write)
