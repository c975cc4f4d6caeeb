"""Which bytes of a kernel's values are bytes of floats, whatever type carries them.

Each byte gets marks: forward, for what it may hold, and backward, for what it may be used as.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cache, reduce
from itertools import product
from operator import or_
from typing import NamedTuple

from fpviz.compiler.ir.core import (
    FLOATS,
    Allocation,
    Constant,
    Function,
    Instruction,
    Operand,
    Type,
    Value,
)
from fpviz.compiler.ir.signature import Space
from fpviz.compiler.ir.spans import Field, Span
from fpviz.compiler.passes.idioms.offsets import Given, Offsets

# Marks are bits. The low ones stand for one byte each of a half, a float or a double.
_PARTS = {1 << size + byte: (type, byte) for size, type in FLOATS.items() for byte in range(size)}
FLOAT = sum(_PARTS)
INTEGER = 1 << 16  # A number of its own; backward, a term or an address.
EDITED = 1 << 17  # Integer operations made it from a float's bits.
SPLIT = 1 << 18  # It is whole, but went where no shadow follows: alone, or through a maximum.
RAW = 1 << 19  # It was read from a buffer of integers.
EXPECTED = 1 << 20  # Backward: a compare-and-swap compares it with memory.
_MASKED = 1 << 21  # An integer went into it, if only as a mask.
PACKED = 1 << 22  # It is a narrow float's that no type has, and otherwise counts as an integer.

_BITWISE, _SHIFTS = ("and", "or", "xor"), ("shl", "lshr", "ashr")
_ALL = -1
_MOST_PAIRS, _POOL_BYTES = 4096, 16

Marks = tuple[int, ...]  # For each byte, lowest first.
_Place = tuple[str, Span, int]  # "load" or "store", where it starts, and its size.


class _Edge(NamedTuple):
    target: Hashable
    passes: int = _ALL
    gains: int = 0
    cause: int = FLOAT | EDITED  # The marks for which it gives those that it `gains`.


@cache
def marks_of(type: Type) -> Marks:
    return tuple(1 << type.size + byte for byte in range(type.size))


def part(marks: int) -> tuple[Type, int] | None:
    """The type of float and the byte of it, if these are certain."""
    return None if marks & INTEGER else _PARTS.get(marks & FLOAT)


def whole_floats(marks: Marks) -> dict[int, Type]:
    """By the byte at which each starts."""
    parts = [part(each) for each in marks]
    return {
        start: type
        for start in range(len(marks))
        for type in FLOATS.values()
        if parts[start : start + type.size] == [(type, byte) for byte in range(type.size)]
    }


def in_memory(fields: Iterable[Field], starts: Span, size: int) -> Marks:
    """What an access may find in memory that is laid out so."""
    marks = [0] * size
    for field in fields:
        distance = starts - field.starts
        if distance.meets(1 - size, field.size - 1):
            own = marks_of(FLOATS[field.size]) if field.is_float else (INTEGER,) * field.size
            for byte, inner in _shared_bytes(distance, size, field.size):
                marks[byte] |= own[inner]
    return tuple(marks)


def _shared_bytes(distance: Span, size: int, other_size: int) -> list[tuple[int, int]]:
    """Pairs of bytes, of an access and of another that starts `distance` before it."""
    shifts = (shift for shift in range(1 - size, other_size) if distance.meets(shift, shift))
    return [(n, n + shift) for shift in shifts for n in range(size) if 0 <= n + shift < other_size]


def buffers_of(function: Function) -> dict[Allocation, int]:
    """With their arguments' positions. CUDA's warps bring memory of fpviz's own."""
    return {
        parameter.target: parameter.argument
        for parameter in function.parameters
        if parameter.role == "argument"
        and isinstance(parameter.target, Allocation)
        and parameter.target.space in (Space.GLOBAL, Space.CONSTANT)
    }


def mixes_types(function: Function, given: Given) -> bool:
    """If not, every float is typed as one wherever it goes, and there is nothing to find."""
    types: dict[Allocation, set[Type | None]] = defaultdict(set)
    for instruction in function.instructions():
        if instruction.op == "bitcast":
            return True
        if instruction.is_access:
            type = instruction.accessed_type
            types[instruction.memory].add(type if type.is_float else None)
    for memory in buffers_of(function).keys() & types.keys():
        fields = given.fields.get(memory.name, ())
        types[memory] |= {FLOATS[f.size] if f.is_float else None for f in fields} or {None}
    return any(len(each) > 1 for each in types.values())


class FloatBytes:
    def __init__(self, function: Function, given: Given) -> None:
        self.offsets, self._given = Offsets(function, given), given
        self._buffers = buffers_of(function)
        self._forward: dict[Hashable, list[_Edge]] = defaultdict(list)
        self._backward: dict[Hashable, list[_Edge]] = defaultdict(list)
        self._holds: dict[Hashable, int] = defaultdict(int)
        self._uses: dict[Hashable, int] = defaultdict(int)
        self._zeros: set[tuple[Operand, int]] = set()
        self._layouts: dict[tuple[str, Span, int], Marks] = {}
        self._places: dict[Allocation, dict[_Place, None]] = defaultdict(dict)
        self._passed = {
            p.target
            for p in function.parameters
            if isinstance(p.target, Allocation) and p.target.space is not Space.LOCAL
        }
        self._untyped: list[Value] = []  # Floats from the host, which may be packets of others.
        for parameter in function.parameters:
            if isinstance(parameter.target, Value):
                self._made(parameter.target)
        for instruction in function.instructions():
            self._instruction(instruction)
        for memory, places in self._places.items():
            self._join(memory, list(places))
        _spread(self._uses, self._backward)
        for value in self._untyped:
            used = tuple(marks & FLOAT for marks in self.used_as(value))
            _mark(self._holds, value, used if any(used) else marks_of(value.type))
        _spread(self._holds, self._forward)

    def holds(self, operand: Operand) -> Marks:
        held = (self._holds.get((operand, byte), 0) for byte in range(operand.type.size))
        return tuple(
            each | INTEGER if each & (_MASKED | FLOAT) == _MASKED else each for each in held
        )

    def used_as(self, operand: Operand) -> Marks:
        return tuple(self._uses.get((operand, byte), 0) for byte in range(operand.type.size))

    def is_expected(self, operand: Operand) -> bool:
        return any(marks & EXPECTED for marks in self.used_as(operand))

    def laid_out(self, access: Instruction) -> Marks:
        """What the host has at the access, in a buffer that holds floats."""
        name = access.memory.name
        key = name, self.offsets.of(access), access.accessed_type.size
        if key not in self._layouts:
            self._layouts[key] = in_memory(self._given.fields.get(name, ()), *key[1:])
        return self._layouts[key]

    def _made(self, value: Operand) -> None:
        own = marks_of(value.type) if value.type.is_float else (INTEGER,) * value.type.size
        _mark(self._holds, value, own)

    def _link(self, source: Hashable, target: Hashable, passes: int = _ALL, gain: int = 0) -> None:
        self._forward[source].append(_Edge(target, passes, gain))
        self._backward[target].append(_Edge(source))

    def _copy(self, source: Operand, result: Value, shift: int = 0, gain: int = 0) -> None:
        """Byte `shift` of the source becomes the result's first."""
        gain = SPLIT if result.type is Type.I8 else gain
        for byte in range(max(0, -shift), min(result.type.size, source.type.size - shift)):
            if isinstance(source, Value):
                self._link((source, byte + shift), (result, byte), gain=gain)

    def _is_zero(self, operand: Operand, byte: int) -> bool:
        if isinstance(operand, Constant):
            return _byte(operand, byte) == 0
        return (operand, byte) in self._zeros or not 0 <= byte < operand.type.size

    def _instruction(self, instruction: Instruction) -> None:
        op, result, operands = instruction.op, instruction.result, instruction.operands
        if instruction.is_access:
            self._access(instruction)
        elif result is None or op == "icmp" or (op == "select" and result.type is Type.BOOL):
            return
        elif op in ("phi", "select"):
            for operand in operands[-2:] if op == "select" else operands:
                self._copy(operand, result)
        elif is_extreme(instruction):
            for operand in operands:
                self._copy(operand, result, gain=SPLIT)
        elif op == "pack":
            _mark(self._uses, operands[0], marks_of(Type.FLOAT))
            _mark(self._holds, result, (INTEGER | PACKED,) * result.type.size)
        elif op in _BITWISE:
            self._bitwise(op, result, *operands)
        elif (shift := _byte_shift(instruction)) is not None:
            self._copy(operands[0], result, shift)
            bytes_ = range(result.type.size if op not in ("sext", "ashr") else 0)
            self._zeros |= {(result, n) for n in bytes_ if self._is_zero(operands[0], n + shift)}
            if op in ("sext", "ashr"):
                self._edit(operands, result, range(operands[0].type.size - shift, result.type.size))
        else:
            self._made(result)
            for operand in (operand for operand in operands if isinstance(operand, Value)):
                if operand.type.is_float:
                    _mark(self._uses, operand, marks_of(operand.type))
                elif op not in _SHIFTS:
                    _mark(self._uses, operand, (INTEGER,) * operand.type.size)
            if not any(type.is_float for type in instruction.types):
                self._edit(operands, result, range(result.type.size))

    def _edit(self, operands: Sequence[Operand], result: Value, changed: Iterable[int]) -> None:
        for operand in (operand for operand in operands if isinstance(operand, Value)):
            for byte in range(operand.type.size):
                self._forward[operand, byte].append(_Edge(result, 0, EDITED))
        self._forward[result] += [_Edge((result, byte)) for byte in changed]

    def _bitwise(self, op: str, result: Value, left: Operand, right: Operand) -> None:
        """A mask may choose floats or change their signs, so they are marked as edited floats."""
        for byte in range(result.type.size):
            zeros = [self._is_zero(operand, byte) for operand in (left, right)]
            if all(zeros) or (op == "and" and any(zeros)):
                self._zeros.add((result, byte))
                continue
            for operand, other, zero in ((left, right, zeros[1]), (right, left, zeros[0])):
                mask = _byte(other, byte) if isinstance(other, Constant) else None
                changes = 0 if zero else mask and mask ^ (0xFF if op == "and" else 0)
                if changes in (0, 0x80):
                    self._link((operand, byte), (result, byte), gain=EDITED if changes else 0)
                else:
                    self._forward[operand, byte] += [
                        _Edge((result, byte), ~INTEGER, EDITED),
                        _Edge((result, byte), 0, _MASKED, INTEGER),
                    ]
                    self._holds[result, byte] |= INTEGER if changes else 0

    def _access(self, access: Instruction) -> None:
        memory, type, result = access.memory, access.accessed_type, access.result
        _mark(self._uses, access.operands[0], (INTEGER,) * 8)
        stored = access.operands[2:][-1:]
        if access.name == "cmpxchg":
            _mark(self._uses, access.operands[2], (EXPECTED,) * type.size)
        if self._given.fields.get(memory.name):
            for value in stored:
                _mark(self._uses, value, tuple(marks & FLOAT for marks in self.laid_out(access)))
            if result:
                _mark(self._holds, result, self.laid_out(access))
            return
        starts, is_buffer = self.offsets.of(access), memory in self._buffers
        if result and type.is_float and (memory in self._passed or memory.data):
            self._untyped.append(result)
        elif result and is_buffer:
            _mark(self._holds, result, (RAW,) * type.size)
        for value in stored:
            place = "store", starts, type.size
            self._places[memory][place] = None
            for byte in range(type.size):
                self._link((value, byte), (memory.name, place, byte))
                if not is_buffer and not type.is_float:  # So it is none of the floats there.
                    edge = _Edge((memory.name, place, byte), 0, INTEGER, RAW)
                    self._forward[value, byte].append(edge)
        if result:
            place = "load", starts, type.size
            self._places[memory][place] = None
            passes = FLOAT | EDITED | SPLIT | PACKED if type.is_float else _ALL
            for byte in range(type.size):
                self._link((memory.name, place, byte), (result, byte), passes)

    def _join(self, memory: Allocation, places: list[_Place]) -> None:
        stores = [place for place in places if place[0] == "store"]
        loads = [place for place in places if place[0] == "load"]
        if len(stores) * len(loads) > _MOST_PAIRS:
            stores, loads = self._pooled(memory, stores), self._pooled(memory, loads)
        for load in loads:
            _, starts, size = load
            low, high = starts.low, starts.high + size
            for store in stores:
                if store[1].low < high and low < store[1].high + store[2]:
                    for byte, other in _shared_bytes(starts - store[1], size, store[2]):
                        self._link((memory.name, store, other), (memory.name, load, byte))

    def _pooled(self, memory: Allocation, places: list[_Place]) -> list[_Place]:
        """One place for each kind of access, since comparing them all would take too long."""
        pools: dict[tuple[int, int], list[_Place]] = defaultdict(list)
        for place in places:
            pools[place[2], place[1].anchor % _POOL_BYTES].append(place)
        found = []
        for (size, _), members in pools.items():
            op = members[0][0]
            found.append(pool := (f"any {op}", reduce(or_, (p[1] for p in members)), size))
            for member, byte in product(members, range(size)):
                ends = (memory.name, member, byte), (memory.name, pool, byte)
                self._link(*(ends if op == "store" else ends[::-1]))
        return found


def is_extreme(instruction: Instruction) -> bool:
    return instruction.op == "builtin" and instruction.name in ("min", "max")


def _byte(constant: Constant, byte: int) -> int:
    return constant.bits >> 8 * byte & 0xFF if byte >= 0 else 0


def _byte_shift(instruction: Instruction) -> int | None:
    """For what only moves bytes: the one that becomes the first."""
    op, last = instruction.op, instruction.operands[-1:]
    if Type.BOOL in instruction.types:
        return None
    if op in ("copy", "bitcast", "trunc", "zext", "sext"):
        return 0
    if op in _SHIFTS and isinstance(last[0], Constant) and last[0].bits % 8 == 0:
        return -last[0].bits // 8 if op == "shl" else last[0].bits // 8
    return None


def _mark(marked: dict[Hashable, int], operand: Operand, marks: Marks) -> None:
    for byte, each in enumerate(marks if isinstance(operand, Value) else ()):
        marked[operand, byte] |= each


def _spread(marked: dict[Hashable, int], edges: dict[Hashable, list[_Edge]]) -> None:
    work = list(marked)
    while work:
        marks = marked[node := work.pop()]
        for target, passes, gains, cause in edges.get(node, ()):
            new = marked[target] | marks & passes | (gains if marks & cause else 0)
            if new != marked[target]:
                marked[target] = new
                work.append(target)


def any_of(marks: Marks) -> int:
    return reduce(or_, marks)
