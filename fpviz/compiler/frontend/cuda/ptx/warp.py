"""What a warp's lanes hand each other: each posts its numbers in shared memory, and all meet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from fpviz.compiler.frontend.cuda.lock_step import LIVE_THREADS
from fpviz.compiler.frontend.cuda.ptx import numbers
from fpviz.compiler.frontend.cuda.ptx.numbers import KINDS
from fpviz.compiler.frontend.cuda.ptx.registers import WARP, Registers, Unknown, allow, lane_of
from fpviz.compiler.frontend.cuda.ptx.text import Statement, members
from fpviz.compiler.frontend.llvm import addresses
from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Allocation, Constant, Operand, Type

Reader = Callable[[Operand, int], Operand]  # See `Warp.posted`.


def require(builder: Builder, condition: Operand, kind: str) -> None:
    """The run stops unless it holds."""
    fault = builder.select(condition, Constant(Type.I32, 0), builder.new_check(kind))
    builder.report("fpviz_report", fault, Constant(Type.I64, 0))


@dataclass(frozen=True)
class Warp:
    builder: Builder
    boards: Mapping[Type, Allocation]  # Each has an element for each thread.
    exchange: Callable[[Operand], Operand]  # The lanes meet, and it gives those that came.

    def part(self) -> None:
        self.builder.effect("barrier", Constant(Type.I32, WARP), flags=LIVE_THREADS)

    def pitch(self, type: Type) -> int:
        """How far apart two lanes' first numbers are."""
        return self.boards[type].element_size // type.size

    @contextmanager
    def posted(self, values: Sequence[Operand], whole: bool = True) -> Iterator[Reader]:
        """Yields what reads the warp's numbers, by an index and a constant to add to it."""
        builder, type = self.builder, values[0].type
        board, item = self.boards[type], builder.local_id()
        own = builder.mul(item, board.element_size)
        for index, value in enumerate(values):
            builder.store(value, board, builder.add(own, index * type.size))
        came = self.exchange(Constant(Type.I64, 0))
        if whole:
            require(builder, builder.compare("eq", came, 2**WARP - 1), "warp")
        first = builder.mul(builder.binary("and", item, -WARP), board.element_size)
        starts: dict[Operand, Operand] = {}

        def read(index: Operand, further: int) -> Operand:
            if index not in starts:
                offset = builder.mul(builder.resize(index, Type.I64), type.size)
                starts[index] = builder.add(first, offset)
            return builder.load(type, board, builder.add(starts[index], further * type.size))

        yield read
        self.part()


def _row_and_pair(builder: Builder) -> tuple[Operand, Operand]:
    """A lane holds two neighbours in one row of an 8 by 8 matrix."""
    lane = lane_of(builder)
    return builder.binary("lshr", lane, 2), builder.binary("and", lane, 3)


def move_matrices(warp: Warp, registers: Registers, statement: Statement) -> None:
    """`ldmatrix` and `stmatrix`. Each eight lanes give the addresses of one matrix's rows."""
    allow(statement, "sync", "aligned", "m8n8", "x1", "x2", "x4", "trans", "shared")
    if not statement.among("b16"):
        raise Unknown
    builder, loads, pitch = warp.builder, statement.name == "ldmatrix", warp.pitch(Type.I32)
    names, place = statement.operands if loads else statement.operands[::-1]
    own, (row, pair) = registers.address(place, is_shared=True), _row_and_pair(builder)
    with warp.posted([registers.shared.number(own)]) as read:

        def at(matrix: int, row: Operand, index: Operand, size: int) -> addresses.Pointer:
            number = read(builder.mul(row, pitch), 8 * matrix * pitch)
            start = registers.shared.among(number, own.targets)
            return start.at(builder, index, size)

        for matrix, name in enumerate(members(names)):
            if statement.among("trans"):
                rows = (builder.add(builder.mul(pair, 2), n) for n in (0, 1))
                kind, places = KINDS["b16"], [at(matrix, each, row, 2) for each in rows]
            else:
                kind, places = KINDS["b32"], [at(matrix, row, pair, 4)]
            if loads:
                pieces = [addresses.load(builder, kind.type, each) for each in places]
                registers.held[name] = numbers.register_of(builder, pieces)
            else:
                pieces = numbers.numbers_in(builder, registers.get(name, Type.I32), kind)
                for piece, each in zip(pieces, places, strict=True):
                    addresses.store(builder, piece, each)


def transpose(warp: Warp, registers: Registers, statement: Statement) -> None:
    allow(statement, "sync", "aligned", "m8n8", "trans")
    builder, (target, source) = warp.builder, statement.operands
    (row, pair), pitch, pieces = _row_and_pair(builder), warp.pitch(Type.I32), []
    holder = builder.add(builder.mul(pair, 8), builder.binary("lshr", row, 1))
    with warp.posted([registers.get(source, Type.I32)]) as read:
        for further in (0, 4):
            theirs = read(builder.mul(holder, pitch), further * pitch)
            low, high = numbers.numbers_in(builder, theirs, KINDS["b16"])
            pieces.append(builder.select(builder.resize(row, Type.BOOL), high, low))
    registers.held[target] = numbers.register_of(builder, pieces)


def shuffle(warp: Warp, registers: Registers, statement: Statement) -> None:
    allow(statement, "sync", "up", "down", "bfly", "idx")
    builder, (target, *sources, _) = warp.builder, statement.operands
    value, distance, limits = (registers.get(source, Type.I32) for source in sources)
    lane, mode = lane_of(builder), statement.among("up", "down", "bfly", "idx")
    distance = builder.binary("and", distance, WARP - 1)
    segment = builder.binary("and", builder.binary("lshr", limits, 8), WARP - 1)
    first, within = builder.all(lane, segment), builder.binary("xor", segment, WARP - 1)
    limit = builder.any(first, builder.all(limits, within))
    if mode == "idx":
        source = builder.any(first, builder.all(distance, within))
    else:
        source = builder.binary({"up": "sub", "down": "add", "bfly": "xor"}[mode], lane, distance)
    valid = builder.compare("sge" if mode == "up" else "sle", source, limit)
    with warp.posted([value], whole=False) as read:
        taken = read(builder.mul(builder.select(valid, source, lane), warp.pitch(Type.I32)), 0)
    registers.held |= zip(target.split("|"), (taken, valid), strict=False)
