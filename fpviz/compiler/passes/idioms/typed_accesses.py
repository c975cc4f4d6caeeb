"""Packed loads and stores of a buffer, as loads and stores of the floats that it holds."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import (
    FLOATS,
    INTEGERS,
    Allocation,
    Function,
    Instruction,
    Operand,
    Type,
)
from fpviz.compiler.passes.idioms.float_bytes import (
    EDITED,
    FLOAT,
    INTEGER,
    FloatBytes,
    Marks,
    mixes_types,
    part,
    whole_floats,
)
from fpviz.compiler.passes.idioms.offsets import Given


@dataclass(frozen=True)
class TypedAccesses:
    """A format can then round them, and a store of edited bits shows as a restart."""

    given: Given

    def __call__(self, function: Function) -> Function:
        if not self.given.fields or not mixes_types(function, self.given):
            return function
        return _Typing(function, self.given).run()


@dataclass(frozen=True)
class _Piece:
    """An access to only a part of one float."""

    type: Type
    byte: int
    owner: Hashable  # The same for the other pieces of that float.
    has_sign: bool


class _Typing:
    def __init__(self, function: Function, given: Given) -> None:
        self.function, self.given = function, given
        self.builder, self.marks = Builder(function), FloatBytes(function, given)
        self.loaded: dict[Allocation, dict[Hashable, Operand]] = defaultdict(dict)

    def run(self) -> Function:
        builder = self.builder
        for label, instruction in builder.walk():
            block = self.function.blocks[label]
            if instruction is block[0]:
                self.loaded.clear()
                sets = {id(i): pieces for pieces in self._whole_stores(block) for i in pieces}
            if instruction.op in ("barrier", "fence", "atomic"):
                self.loaded.clear()
            stale = self.loaded.pop(instruction.memory, {}) if instruction.op == "store" else {}
            piece = self._piece(instruction)
            if pieces := sets.get(id(instruction)):
                if instruction is pieces[-1]:
                    self._store_together(pieces)
            elif instruction.op == "load" and piece:
                self._load_whole(instruction, piece)
            elif piece and piece.owner in stale and piece.has_sign:
                self._store_top(instruction, piece, stale[piece.owner])
            elif floats := whole_floats(self._meant(instruction)):
                self._split(instruction, floats)
            else:
                builder.append(instruction)
        return _declared(builder.finish(), self.given)

    def _meant(self, access: Instruction) -> Marks:
        """The floats that an integer's load or store moves."""
        if access.op not in ("load", "store") or access.accessed_type.is_float:
            return ()
        if access.memory.name not in self.given.fields:
            return ()
        if access.op == "load" and self.marks.is_expected(access.value):
            return ()
        loads = access.op == "load"
        others = self.marks.used_as(access.value) if loads else self.marks.holds(access.operands[2])
        # Kernels keep indices in the spare lanes of float buffers.
        pairs = zip(self.marks.laid_out(access), others, strict=True)
        return tuple(
            0 if own & (FLOAT | EDITED | INTEGER) == INTEGER else laid for laid, own in pairs
        )

    def _is_aligned(self, access: Instruction, byte: int, type: Type) -> bool:
        offsets = self.marks.offsets
        return any(
            (starts + byte).divisor % type.size == 0
            for starts in (offsets.proven(access), offsets.of(access))
        )

    def _piece(self, access: Instruction) -> _Piece | None:
        parts = [part(marks) for marks in self._meant(access)]
        if not parts or parts[0] is None or "volatile" in access.flags:
            return None
        type, byte = parts[0]
        if len(parts) >= type.size or parts != [(type, byte + n) for n in range(len(parts))]:
            return None
        terms, constant = self.marks.offsets.as_sum(access.operands[0])
        owner = access.memory, access.operands[1], terms, constant - byte
        piece = _Piece(type, byte, owner, has_sign=byte + len(parts) == type.size)
        return piece if self._is_aligned(access, -byte, type) else None

    def _whole_stores(self, block: list[Instruction]) -> Iterator[list[Instruction]]:
        """Stores that write one float between them, with nothing that could see it half written."""
        begun: dict[Allocation, dict[Hashable, dict[int, Instruction]]] = defaultdict(dict)
        for instruction in block:
            if instruction.op == "store" and (piece := self._piece(instruction)):
                stores = begun[instruction.memory].setdefault(piece.owner, {})
                differs = any(i.accessed_type != instruction.accessed_type for i in stores.values())
                if differs or piece.byte in stores:
                    stores.clear()
                stores[piece.byte] = instruction
                if len(stores) * instruction.accessed_type.size == piece.type.size:
                    yield list(begun[instruction.memory].pop(piece.owner).values())
            elif instruction.is_access:
                begun.pop(instruction.memory, None)
            elif instruction.op in ("barrier", "fence"):
                begun.clear()

    def _moved(self, access: Instruction, byte: int, *stored: Operand) -> Instruction:
        offset = self.builder.add(access.operands[0], byte)
        return replace(access, operands=(offset, access.operands[1], *stored), alignment=0)

    def _store_together(self, stores: list[Instruction]) -> None:
        pieces = [piece for piece in map(self._piece, stores) if piece]
        bits = {piece.byte: store.operands[2] for piece, store in zip(pieces, stores, strict=True)}
        whole = self.builder.joined(bits, pieces[-1].type)
        self.builder.append(self._moved(stores[-1], -pieces[-1].byte, whole))

    def _store_top(self, store: Instruction, piece: _Piece, old: Operand) -> None:
        """It has just been read, as in changing a sign in place."""
        size = store.accessed_type.size
        pieces = {byte: self.builder.cut(old, byte, size) for byte in range(0, piece.byte, size)}
        whole = self.builder.joined(pieces | {piece.byte: store.operands[2]}, piece.type)
        self.builder.append(self._moved(store, -piece.byte, whole))

    def _load_whole(self, load: Instruction, piece: _Piece) -> None:
        builder, loaded = self.builder, self.loaded[load.memory]
        if piece.owner not in loaded:
            loaded[piece.owner] = builder.copy_of(self._moved(load, -piece.byte), piece.type)
        builder.define(
            load.value, builder.cut(loaded[piece.owner], piece.byte, load.value.type.size)
        )

    def _split(self, access: Instruction, floats: dict[int, Type]) -> None:
        builder, size = self.builder, access.accessed_type.size
        types, byte = {}, 0
        while byte < size:
            room = min([size, *(start for start in floats if start > byte)]) - byte
            types[byte] = floats.get(byte) or INTEGERS[4 if room == 4 else 2 if room > 1 else 1]
            byte += types[byte].size
        if not all(self._is_aligned(access, *each) for each in types.items()):
            builder.append(access)
        elif access.op == "store":
            for byte, type in types.items():
                value = builder.bitcast(builder.cut(access.operands[2], byte, type.size), type)
                builder.append(self._moved(access, byte, value))
        else:
            pieces: dict[int, Operand] = {}
            for byte, type in types.items():
                pieces[byte] = builder.copy_of(self._moved(access, byte), type)
            builder.define(access.value, builder.joined(pieces, access.value.type))


def _declared(function: Function, given: Given) -> Function:
    """Each buffer is said to be made of what it holds, so that shadows are laid out for that."""

    def retyped(memory: Allocation) -> Allocation:
        fields = given.fields.get(memory.name, ())
        scalars = frozenset(
            (FLOATS if field.is_float else INTEGERS)[field.size] for field in fields
        )
        return replace(memory, scalars=scalars or memory.scalars)

    memories = {
        p.target: retyped(p.target) for p in function.parameters if isinstance(p.target, Allocation)
    }
    parameters = (
        replace(p, target=memories[p.target]) if isinstance(p.target, Allocation) else p
        for p in function.parameters
    )
    return replace(function, parameters=tuple(parameters)).mapped(
        lambda i: replace(i, allocation=memories[i.memory]) if i.allocation in memories else i
    )
