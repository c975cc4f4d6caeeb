"""How references are kept beside memory, and beside integers that hold a float's bits.

Every granule of memory has one 64-bit word of shadow. A float's words hold the complement of its
reference's bits; a double-double's high part fills the first half of them, and its low part the
second. A zero word means "no reference": the value itself stands in. So a shadow starts as all
zeros whatever the buffer's layout, and overwriting any part of a float with an integer restarts it.

Where atomics add to floats, the first word holds the reference minus the value instead, as a
double, and the others are zero. Such differences can be added up in any order.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import (
    Allocation,
    Constant,
    Function,
    Instruction,
    Operand,
    Parameter,
    Type,
)
from fpviz.compiler.ir.signature import Space
from fpviz.compiler.passes.arithmetic.exact import Number, widen, wider
from fpviz.compiler.passes.idioms.atomics import find_atomics

NO_REFERENCE = Constant(Type.I64, 0)
_TAG = 0xA7  # The low byte of the first word of a bfloat16's or an 8-bit float's bits.

# None marks a granule whose bits are known to be zero, so that or-ing another into it is a copy.
Words = tuple[Operand | None, ...]


@dataclass(frozen=True)
class Layout:
    """All the kernels of a workload share one, since they share buffers."""

    granule: int
    all_pairs: bool = False  # Every reference is a double-double, even a float's.
    differences: bool = False
    float_float: bool = False  # The device has no doubles, and the emitter fakes them.

    @staticmethod
    def of(
        functions: Collection[Function], all_pairs: bool = False, float_float: bool = False
    ) -> "Layout":
        types = set()
        for function in functions:
            for i in function.instructions():
                if i.is_access or i.op == "bitcast":
                    types |= i.types
            for allocation in function.allocations():
                types |= allocation.scalars
        sizes = [type.size // (2 if all_pairs else 1) for type in types if type.is_float]
        packs = (i for f in functions for i in f.instructions() if i.op == "pack")
        sizes += [max(i.value.type.size // (2 if all_pairs else 1), 1) for i in packs]
        differences = any(find_atomics(function).needs_differences for function in functions)
        return Layout(min([4, *sizes]), all_pairs, differences, float_float)

    @property
    def scale(self) -> int:
        return 8 // self.granule

    def reference_type(self, type: Type) -> Type:
        return Type.PAIR if self.all_pairs else wider(type)

    def count(self, type: Type) -> int:
        return type.size // self.granule


class ShadowMemory:
    def __init__(self, builder: Builder, layout: Layout, blank: bool = False) -> None:
        self.builder, self.layout, self._blank = builder, layout, blank
        self.shadows: dict[Allocation, Allocation] = {}

    def start(self, value: Operand) -> Operand:
        """The reference of a value that brings none: itself, or a NaN in a `blank` shadow."""
        type = self.layout.reference_type(value.type)
        return Constant.of(type, math.nan) if self._blank else widen(self.builder, value, type)

    def difference(self, reference: Operand, value: Operand) -> Operand:
        wanted = Number(self.builder, reference)
        got = Number.of(self.builder, value, reference.type)
        return self.builder.convert(
            (wanted - got).unless(wanted.test("oeq", got), 0).operand, Type.DOUBLE
        )

    def encode(self, reference: Operand, value: Operand) -> Words:
        builder, parts, type = self.builder, [reference], value.type
        if self.layout.differences:
            word = builder.bitcast(self.difference(reference, value), Type.I64)
            return (word, *[NO_REFERENCE] * (self.layout.count(type) - 1))
        if reference.type is Type.PAIR:
            low = builder.helper("fpviz_low", Type.DOUBLE, reference)
            parts = [builder.convert(reference, Type.DOUBLE), low]
        words = [builder.binary("xor", builder.bitcast(part, Type.I64), -1) for part in parts]
        return tuple(word for word in words for _ in range(self.layout.count(type) // len(words)))

    def packed(self, reference: Operand, pack: Instruction) -> Words:
        """Where a narrow float has room for only one word, a double-double loses its low part."""
        builder = self.builder
        first, *rest = self.encode(
            reference, builder.emit("unpack", Type.FLOAT, pack.value, name=pack.name)
        )
        tagged = builder.binary("or", builder.binary("and", first or NO_REFERENCE, -256), _TAG)
        return (tagged, *rest[-1:])[: self.layout.count(pack.value.type)]

    def unpacked(self, words: Words, value: Operand) -> tuple[Operand, Operand]:
        """The reference, and whether the words are those of part of some wider float instead."""
        builder, [first, *rest] = self.builder, [word or NO_REFERENCE for word in words or [None]]
        is_own = builder.compare("eq", builder.binary("and", first, 255), _TAG)
        plain = builder.binary("xor", first, _TAG if self.layout.differences else _TAG ^ 255)
        own = builder.select(is_own, plain, NO_REFERENCE), *(rest or [Constant.of(Type.I64, -1)])
        is_foreign = builder.all(builder.invert(is_own), builder.compare("ne", first, 0))
        return self.decode(own, value), is_foreign

    def present(self, words: Words) -> Operand:
        builder, words = self.builder, words[:1] if self.layout.differences else words
        return builder.all(*(builder.compare("ne", word or NO_REFERENCE, 0) for word in words))

    def decode(self, words: Words, value: Operand) -> Operand:
        builder, type = self.builder, self.layout.reference_type(value.type)
        restarted = self.start(value)
        if words and self.layout.differences:
            word = words[0] or NO_REFERENCE
            difference = Number.of(builder, builder.bitcast(word, Type.DOUBLE), type)
            # Adding a zero would lose a zero's sign.
            own = Number(builder, restarted)
            return (difference + own).unless(builder.compare("eq", word, 0), own).operand
        if not words or any(word in (None, NO_REFERENCE) for word in words):
            return restarted
        high, low = (
            builder.bitcast(builder.binary("xor", word or NO_REFERENCE, -1), Type.DOUBLE)
            for word in (words[0], words[-1])
        )
        kept = builder.helper("dd_make", Type.PAIR, high, low) if type is Type.PAIR else high
        return builder.select(self.present(words), kept, restarted)

    def shadow(self, allocation: Allocation) -> Allocation:
        if allocation not in self.shadows:
            builder, granule = self.builder, self.layout.granule
            self.shadows[allocation] = shadow = builder.allocate(
                f"{allocation.name}_shadow",
                Space.GLOBAL if allocation.space is Space.CONSTANT else allocation.space,
                allocation.size and -(-allocation.size // granule) * 8,
                data=b"" if allocation.space is Space.PRIVATE else None,
            )
            if allocation.size is None:
                argument = builder.argument_of(allocation)
                builder.parameters.append(Parameter(shadow, "shadow", argument, self.layout.scale))
        return self.shadows[allocation]

    def whole_granules(self, access: Instruction) -> bool:
        return (access.alignment or access.accessed_type.size) >= self.layout.granule

    def offsets(self, access: Instruction) -> list[Operand]:
        builder, layout, offset = self.builder, self.layout, access.operands[0]
        if self.whole_granules(access):
            start = builder.mul(offset, layout.scale)
            return [builder.add(start, 8 * n) for n in range(layout.count(access.accessed_type))]
        size = access.accessed_type.size
        touched = (
            builder.add(offset, n) for n in sorted({*range(0, size, layout.granule), size - 1})
        )
        granules = (builder.binary("and", byte, -layout.granule) for byte in touched)
        return [builder.mul(granule, layout.scale) for granule in granules]

    def load(self, access: Instruction) -> Words:
        if not self.whole_granules(access):
            return (NO_REFERENCE,) * self.layout.count(access.accessed_type)
        shadow, guard = self.shadow(access.memory), access.operands[1]
        return tuple(self.builder.load(Type.I64, shadow, at, guard) for at in self.offsets(access))

    def touches_reference(self, access: Instruction) -> Operand:
        """Whether a load of odd bytes takes them from a float that has a reference."""
        shadow, guard = self.shadow(access.memory), access.operands[1]
        return self.present((self.builder.load(Type.I64, shadow, self.offsets(access)[0], guard),))

    def store(self, access: Instruction, words: Words) -> None:
        offsets = self.offsets(access)
        if not words or not self.whole_granules(access):
            words = (NO_REFERENCE,) * len(offsets)
        for offset, word in zip(offsets, words, strict=True):
            shadow, guard = self.shadow(access.memory), access.operands[1]
            self.builder.store(word or NO_REFERENCE, shadow, offset, guard)


def rearranged(instruction: Instruction, words: list[Words], layout: Layout) -> Words:
    """The words of an integer result: they survive whatever only moves whole granules about."""
    count, bits = layout.count(instruction.value.type), 8 * layout.granule
    zeros: Words = (None,) * count
    lost: Words = (NO_REFERENCE,) * count
    fill = lost if instruction.op in ("sext", "ashr") else zeros
    last = instruction.operands[-1]
    constants = [
        [o.bits >> n * bits & (1 << bits) - 1 for n in range(count) if isinstance(o, Constant)]
        for o in instruction.operands
    ]
    match instruction.op, words:
        case "copy" | "trunc" | "zext" | "sext", [source] if source:
            return (source + fill)[:count]
        case "lshr" | "ashr" | "shl", [source, _] if (
            isinstance(last, Constant) and last.bits % bits == 0
        ):
            shift = last.bits // bits
            moved = zeros[:shift] + source if instruction.op == "shl" else source[shift:] + fill
            return moved[:count]
        case "and", [left, right]:
            source, masks = (left, constants[1]) if constants[1] else (right, constants[0])
            choices = ({0: None, (1 << bits) - 1: word} for word in source)
            kept = (c.get(mask, NO_REFERENCE) for c, mask in zip(choices, masks, strict=False))
            return tuple(kept) or lost
        case "or" | "xor", _:
            sides = (
                tuple(NO_REFERENCE if granule else None for granule in constant) or own
                for constant, own in zip(constants, words, strict=True)
            )
            pairs = zip(*sides, strict=True)
            return tuple(a or b if None in (a, b) else NO_REFERENCE for a, b in pairs)
    return lost
