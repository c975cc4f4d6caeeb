"""Reads integer operations on a float's sign bit as `fabs`, negation and `copysign`.

Masks that choose between whole floats become choices. The bits stay the same, but a reference can
follow operations on floats, and would start again after those on integers.
"""

from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import groupby

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import FLOATS, Constant, Function, Instruction, Operand, Type, Value
from fpviz.compiler.passes.idioms.bit_formulas import (
    ONE,
    TRACED,
    ZERO,
    Atom,
    BitFormulas,
    Bits,
    atoms,
    only_atom,
    substituted,
)
from fpviz.compiler.passes.idioms.float_bytes import (
    EDITED,
    SPLIT,
    FloatBytes,
    any_of,
    is_extreme,
    marks_of,
    mixes_types,
    part,
    whole_floats,
)
from fpviz.compiler.passes.idioms.offsets import Given

_MOST_CHOICES = 5
_KEEPERS = ("bitcast", "store", "atomic", "phi", "select")


@dataclass(frozen=True)
class SignBits:
    given: Given

    def __call__(self, function: Function) -> Function:
        if not mixes_types(function, self.given):
            return function
        return _Rewriting(function, self.given).run()


@dataclass(frozen=True)
class _Signed:
    """A float's size, with the product of some floats' signs."""

    size: tuple[Atom, ...] | Constant  # All the bits of the float that has it.
    signs: tuple[Atom, ...]
    negated: bool


@dataclass(frozen=True)
class _Choice:
    condition: Atom
    chosen: "_Plan"
    other: "_Plan"


_Plan = _Signed | _Choice | None  # None where the bits are no such float.


class _Reading:
    """Finds what one float's worth of bits does."""

    def __init__(self, marks: FloatBytes, type: Type, is_used: bool) -> None:
        self.marks, self.type = marks, type
        self.is_used = is_used  # As such a float.
        self.is_sure = True  # Otherwise the kernel must check that the plan gives the same bits.
        self.has_float = False

    def position(self, atom: Atom) -> tuple[Type, int] | None:
        """The type of float that this bit is of, and its place there."""
        value, bit = atom
        if value.type.is_float:
            return value.type, bit
        found = part(self.marks.holds(value)[bit // 8])
        return found and (found[0], 8 * found[1] + bit % 8)

    def _fits(self, atom: Atom, place: int) -> bool:
        """Bits that become a float anyway get the benefit of any doubt about their memory."""
        value, bit = atom
        if value.type.is_float or not self.is_used:
            return self.position(atom) == (self.type, place)
        held = self.marks.holds(value)[bit // 8]
        return bit % 8 == place % 8 and bool(held & marks_of(self.type)[place // 8])

    def plan(self, bits: Bits, depth: int = 0) -> _Plan:
        top = self.type.bits - 2
        conditions = [atom for atom in atoms(bits[top]) if not self._fits(atom, top)]
        if conditions:
            return self._choice(bits, conditions[0], depth)
        if (size := self._size(bits[:-1])) is None:
            return None
        own = None if isinstance(size, Constant) else size[-1]
        signs = atoms(bits[-1])
        conditions = [atom for atom in signs if atom != own and not self._is_sign(atom)]
        conditions += [atom for atom in signs if atom != own and max(map(len, bits[-1])) > 1]
        if conditions:
            return self._choice(bits, conditions[0], depth)
        self.has_float |= own is not None
        return _Signed(size, tuple(signs), bits[-1] >= ONE)

    def _is_sign(self, atom: Atom) -> bool:
        """Of a float that is all in one value."""
        found = self.position(atom)
        return found is not None and found[1] == found[0].bits - 1 <= atom[1]

    def _choice(self, bits: Bits, condition: Atom, depth: int) -> _Plan:
        if depth == _MOST_CHOICES:
            return None
        alike, (mask, bit), top = [condition], condition, self.type.bits - 2
        # A mask that comes from elsewhere is likely all ones or all zeros, but for its sign.
        if bit >= top and condition in atoms(bits[top]) and (mask, bit - top) in atoms(bits[0]):
            alike, self.is_sure = [(mask, bit - n) for n in range(top + 1)], False
        known = (dict.fromkeys(alike, truth) for truth in (ONE, ZERO))
        chosen, other = (
            self.plan(tuple(substituted(b, k) for b in bits), depth + 1) for k in known
        )
        self.is_sure &= chosen is not None and other is not None
        return _Choice(condition, chosen, other) if chosen or other else None

    def _size(self, bits: Bits) -> tuple[Atom, ...] | Constant | None:
        if all(bit in (ZERO, ONE) for bit in bits):
            return Constant(self.type, sum(1 << n for n, bit in enumerate(bits) if bit))
        found = [only_atom(bit) for bit in bits]
        if self.type is Type.FLOAT and not any(bits[:16]) and (lowest := found[16]):
            # So are a bfloat16's bits made a float again.
            found[:16] = [(lowest[0], lowest[1] - n) for n in range(16, 0, -1)]
            self.is_sure = False
        size = [atom for atom in found if atom and atom[1] >= 0]
        if len(size) < len(bits) or any(not self._fits(a, n) for n, a in enumerate(size)):
            return None
        size.append((size[-1][0], size[-1][1] + 1))
        whole_bytes = all(
            atom == (size[n & -8][0], size[n & -8][1] + n % 8) for n, atom in enumerate(size)
        )
        return tuple(size) if whole_bytes else None


class _Rewriting:
    def __init__(self, function: Function, given: Given) -> None:
        self.function, self.builder = function, Builder(function)
        self.marks = marks = FloatBytes(function, given)
        self.formulas = BitFormulas(function, lambda phi: bool(whole_floats(marks.holds(phi))))
        self.floats: dict[Operand, Operand] = {}  # For integers that are now one float's bits.
        casts = (i for i in function.instructions() if i.op == "bitcast")
        self.cast = {(i.operands[0], i.value.type) for i in casts}

    def run(self) -> Function:
        builder, kept = self.builder, set[Operand]()
        for user in (i for i in self.function.instructions() if i.op in _KEEPERS or is_extreme(i)):
            kept.update(user.operands[2:] if user.is_access else user.operands)
        kept = {value for value in kept if any_of(self.marks.holds(value)) & (EDITED | SPLIT)}
        if not kept:
            return self.function
        renamed: dict[Operand, Operand] = {}
        for _, instruction in builder.walk():
            result = instruction.result
            source = (
                self.floats.get(instruction.operands[0]) if instruction.op == "bitcast" else None
            )
            if result and source and source.type is result.type:
                renamed[result] = source  # So that later passes see a magic number for what it is.
            elif is_extreme(instruction) and any_of(self.marks.holds(instruction.value)) & SPLIT:
                self._choose(instruction)
            elif result in kept and instruction.op in TRACED and instruction.op != "phi":
                self._rewrite(instruction)
            else:
                builder.append(instruction)

        def final(operand: Operand) -> Operand:
            return final(renamed[operand]) if operand in renamed else operand

        return builder.finish().mapped(lambda i: replace(i, operands=tuple(map(final, i.operands))))

    def _choose(self, extreme: Instruction) -> None:
        """The larger of two floats' bits is one of those floats."""
        order = "ge" if extreme.name == "max" else "le"
        order = ("s" if "signed" in extreme.flags else "u") + order
        # In a tie with a constant, the other has the reference.
        left, right = sorted(extreme.operands, key=lambda operand: isinstance(operand, Constant))
        chosen = self.builder.select(self.builder.compare(order, left, right), left, right)
        self.builder.define(extreme.value, chosen)

    def _rewrite(self, instruction: Instruction) -> None:
        builder, result = self.builder, instruction.value
        found = {} if result.type.is_float else self._floats_in(result, 0, result.type.size)
        if not any(found.values()):
            builder.append(instruction)
            return
        original, pieces = builder.copy_of(instruction), {}
        for (byte, size), read in found.items():
            pieces[byte] = bits = builder.cut(original, byte, size)
            if read:
                reading, plan = read
                pieces[byte] = builder.convert(self._emit(plan, reading), reading.type)
            if read and not read[0].is_sure:
                planned = builder.bitcast(pieces[byte], bits.type)
                pieces[byte] = builder.select(builder.compare("eq", planned, bits), planned, bits)
        if len(pieces) == 1:
            self.floats[result] = pieces[0]
        builder.define(result, builder.joined(pieces, result.type))

    def _floats_in(
        self, value: Value, byte: int, size: int
    ) -> dict[tuple[int, int], tuple[_Reading, _Plan] | None]:
        """Cuts the value in halves until they are floats. They go by first byte and size."""
        if size > 1:
            is_used = bool(self.marks.used_as(value)[byte] & marks_of(FLOATS[size])[0])
            is_used |= (value, FLOATS[size]) in self.cast
            reading = _Reading(self.marks, FLOATS[size], is_used)
            plan = reading.plan(self.formulas.of(value)[8 * byte :][: 8 * size])
            # A sign or a choice among constants is a float only if it is used as one.
            if plan and (reading.has_float or (is_used and reading.is_sure)):
                return {(byte, size): (reading, plan)}
        if size <= 2:
            return {(byte, size): None}
        half = size // 2
        found = self._floats_in(value, byte, half) | self._floats_in(value, byte + half, half)
        return found if any(found.values()) else {(byte, size): None}

    def _emit(self, plan: _Plan, reading: _Reading) -> Operand:
        """Halves are handled as floats, since a device may be unable to compute with them."""
        builder = self.builder
        type = Type.FLOAT if reading.type is Type.HALF else reading.type
        if plan is None:
            return Constant(type, 0)
        if isinstance(plan, _Choice):
            chosen, other = self._emit(plan.chosen, reading), self._emit(plan.other, reading)
            return builder.select(self._is_set(plan.condition), chosen, other)
        own, signs = None, list(plan.signs)
        if isinstance(plan.size, Constant):
            number = builder.convert(plan.size, type)
        else:
            own, number = plan.size[-1], builder.convert(self._gathered(plan.size), type)
        if signs and signs != [own]:
            number = builder.math("copysign", type, number, self._sign(plan, reading, type))
        elif own and not signs:
            number = builder.math("fabs", type, number)
        if plan.negated and isinstance(number, Constant):
            return replace(number, bits=number.bits | 1 << type.bits - 1)
        return builder.emit("fneg", type, number) if plan.negated else number

    def _sign(self, plan: _Signed, reading: _Reading, type: Type) -> Operand:
        """A float that has the product of the signs."""
        builder, units = self.builder, []
        for value, bit in plan.signs:
            if isinstance(plan.size, tuple) and (value, bit) == plan.size[-1]:
                number = self._gathered(plan.size)
            else:
                found = reading.position((value, bit))
                assert found is not None
                number = self._gathered(tuple((value, n) for n in range(bit - found[1], bit + 1)))
            number = builder.convert(number, Type.FLOAT) if number.type is Type.HALF else number
            if len(plan.signs) == 1 and number.type is type:
                return number
            unit = builder.math("copysign", number.type, Constant.of(number.type, 1), number)
            units.append(builder.convert(unit, type))
        return reduce(partial(builder.binary, "fmul"), units)

    def _gathered(self, bits: tuple[Atom, ...]) -> Operand:
        """The float that has these bits. A double's may lie in two integers."""
        type, first = FLOATS[len(bits) // 8], bits[0][0]
        if first.type is type and all(value == first for value, _ in bits):
            return first
        pieces: dict[int, Operand] = {}
        for (value, shift), run in groupby(
            range(type.size), lambda n: (bits[8 * n][0], bits[8 * n][1] // 8 - n)
        ):
            places = list(run)
            size = len(places) & -len(places)
            pieces |= {byte: self.builder.cut(value, byte + shift, size) for byte in places[::size]}
        return self.builder.joined(pieces, type)

    def _is_set(self, atom: Atom) -> Operand:
        builder, (value, bit) = self.builder, atom
        if value.type is Type.BOOL:
            return value
        bits = builder.cut(value, 0, value.type.size)
        return builder.compare("ne", builder.binary("and", bits, 1 << bit), 0)
