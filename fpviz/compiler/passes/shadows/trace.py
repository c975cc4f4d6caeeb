"""Hashes every site's results, so that two builds can be searched for where they first differ.

An execution has four coordinates: its launch, the number of barriers that its work-item has passed,
that work-item, and the number of executions before it. Error travels only forwards in that order.
A run fixes the first few coordinates, and spreads a range of the next over the slots of a table.
The host narrows the range until it is one execution, with no rebuild.
"""

from dataclasses import dataclass

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.control import when
from fpviz.compiler.ir.core import Constant, Function, Instruction, Operand, Type
from fpviz.compiler.ir.flow import dependents
from fpviz.compiler.passes.idioms.atomics import find_atomics

LAUNCH, PHASE, ITEM, EXECUTION = range(4)
# The table's 32-bit words: the fixed coordinates, these, and then the slots. Coordinate c belongs
# to slot (c - start) >> shift, and the last slot takes all that lie beyond.
LEVEL, START, SHIFT, HEADER_WORDS = 3, 4, 5, 6
SLOT_BITS = 10
SLOTS = 2**SLOT_BITS
# A slot's words. TAG is the number of an instruction's result, plus 1. From NUMBERS on they pair up
# into the bits of that result and of the operands.
HASH, TAG, NUMBERS, SLOT_WORDS = 0, 1, 2, 10
MOST_OPERANDS = 3


@dataclass(frozen=True)
class Trace:
    """Watching a result keeps an optimiser from rewriting it, so some lines can be left `free`."""

    free: frozenset[tuple[str, int]] = frozenset()

    def __call__(self, function: Function) -> Function:
        return _Tracing(function).run(self.free)


class _Tracing:
    def __init__(self, function: Function) -> None:
        self.function, self.builder = function, Builder(function)
        self.table = self.builder.host_memory("cases")
        self.hash, self.phase, self.count = (
            self.builder.variable(name, Type.I32) for name in ("hash", "phase", "count")
        )

    def run(self, free: frozenset[tuple[str, int]]) -> Function:
        builder, atomics = self.builder, find_atomics(self.function)
        # How often a compare-and-swap is tried, and on what, differs from one run to the next.
        attempts = dependents(self.function, lambda i: i.result in atomics.updates).values
        attempts.update(step.value for update in atomics.updates.values() for step in update.steps)
        self.header = [builder.load(Type.I32, self.table, 4 * word) for word in range(HEADER_WORDS)]
        item = builder.resize(builder.linear_id("get_global_id", "get_global_size"), Type.I32)
        self.launch, self.item = builder.host_value("launch", Type.I32), item
        in_launch = builder.compare("eq", self.launch, self.header[LAUNCH])
        is_item = builder.compare("eq", item, self.header[ITEM])
        self.recording = builder.all(in_launch, is_item, self._at(EXECUTION))
        for _, instruction in builder.walk():
            if instruction.op in ("barrier", "return"):
                self._end_phase(in_launch)
            builder.append(instruction)
            watched = (instruction.location.file, instruction.location.line) not in free
            if watched and instruction.site is not None and instruction.result not in attempts:
                self._observe(instruction)
        return builder.finish()

    def _at(self, level: int) -> Operand:
        return self.builder.compare("eq", self.header[LEVEL], level)

    def _slot(self, coordinate: Operand) -> tuple[Operand, Operand]:
        """Its offset in the table, and whether the coordinate is in the range at all."""
        builder, start = self.builder, self.header[START]
        index = builder.binary("lshr", builder.binary("sub", coordinate, start), self.header[SHIFT])
        index = builder.builtin("min", index, SLOTS - 1)
        offset = builder.mul(builder.resize(index, Type.I64), 4 * SLOT_WORDS)
        inside = builder.compare("uge", coordinate, start)
        return builder.add(offset, 4 * HEADER_WORDS), inside

    def _mixed(self, state: Operand, word: Operand) -> Operand:
        """One to one in each argument, so a single differing word always shows."""
        builder = self.builder
        product = builder.mul(builder.binary("xor", state, word), 0x9E3779B1)
        return builder.binary("xor", product, builder.binary("lshr", product, 15))

    def _words(self, number: Operand) -> list[Operand]:
        """Its bits, low word first. All NaNs are one, by a test that fast-math cannot remove."""
        builder, type = self.builder, number.type
        if type.is_float:
            bits = builder.bits(number)
            size = builder.binary("and", bits, 2 ** (type.bits - 1) - 1)
            is_nan = builder.compare("ugt", size, Constant.of(type, float("inf")).bits)
            number = builder.select(is_nan, Constant.of(bits.type, -1), bits)
        upper = [builder.binary("lshr", number, 32)] if type.size == 8 else []
        return [builder.resize(word, Type.I32) for word in (number, *upper)]

    def _observe(self, instruction: Instruction) -> None:
        builder, tag = self.builder, Constant(Type.I32, instruction.value.number + 1)
        state: Operand = builder.add(builder.load(Type.I32, self.hash), tag)
        for word in self._words(instruction.value):
            state = self._mixed(state, word)
        builder.store(state, self.hash)
        count = builder.load(Type.I32, self.count)
        builder.store(builder.add(count, 1), self.count)
        with when(builder, self.recording):
            slot, inside = self._slot(count)
            words, operands = {HASH: state, TAG: tag}, instruction.operands[:MOST_OPERANDS]
            for index, number in enumerate((instruction.value, *operands)):
                words |= dict(enumerate(self._words(number), NUMBERS + 2 * index))
            for place, word in words.items():
                builder.store(word, self.table, builder.add(slot, 4 * place), inside)

    def _end_phase(self, in_launch: Operand) -> None:
        builder = self.builder
        phase = builder.load(Type.I32, self.phase)
        builder.store(builder.add(phase, 1), self.phase)
        in_phase = builder.all(in_launch, builder.compare("eq", phase, self.header[PHASE]))
        coordinate: Operand = self.launch
        wanted = self._at(LAUNCH)
        for level, own, fixed in ((PHASE, phase, in_launch), (ITEM, self.item, in_phase)):
            coordinate = builder.select(self._at(level), own, coordinate)
            wanted = builder.select(self._at(level), fixed, wanted)
        slot, inside = self._slot(coordinate)
        # A sum does not depend on the order of the work-items.
        term = self._mixed(self._mixed(builder.load(Type.I32, self.hash), self.item), phase)
        guard = builder.all(wanted, inside)
        builder.atomic("add", self.table, slot, guard, term)
