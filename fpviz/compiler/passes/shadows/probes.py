"""Fetches one concrete execution of a site, and a histogram of the site's errors.

It takes two runs, so that the case does not depend on which work-item gets there first. One finds
the lowest work-item in which a measure reaches its threshold, and the other has that one write.
What to look for is in a table, `wanted`, so that one build serves any inputs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from fpviz.compiler.ir.builder import SIGNED
from fpviz.compiler.ir.control import when
from fpviz.compiler.ir.core import Constant, Operand, Type
from fpviz.compiler.ir.products import PRODUCT, terms
from fpviz.compiler.passes.arithmetic.exact import Number
from fpviz.compiler.passes.shadows import experiments
from fpviz.compiler.passes.shadows.measures import Execution, Measure, Measures

# A probe's 32-bit words in `wanted`. While ITEM is NO_ITEM, the run searches, and counts in the
# histogram the work-items whose hash is below SHARE. Then ITEM writes, from its execution TURN on.
THRESHOLD, ITEM, TURN, SHARE, WANTED_WORDS = range(5)
NO_ITEM = 2**32 - 1
# Its words in `cases`. From NUMBERS they pair up into doubles: the value, the reference, the error,
# and each operand's value and reference. Bin n counts errors of n to n + 1 bits.
LOWEST, WRITTEN, TURNS, LAUNCH, COUNT, POSITION, NUMBERS, BINS = 0, 1, 2, 3, 4, 5, 8, 26
NOT_FINITE = 55  # The last bin.
CASE_WORDS = BINS + NOT_FINITE + 1
_GOLDEN = 0x9E3779B9  # Its multiples spread evenly.


@dataclass(frozen=True)
class Probe:
    site: int
    field: Measure
    finite: bool = False  # Executions whose value or reference is not finite are passed over.
    traced: bool = False  # It has a histogram, and is in a build for blame.


def record_cases(measures: Measures, probes: tuple[Probe, ...], execution: Execution) -> None:
    for slot, probe in enumerate(probes):
        if probe.site == execution.instruction.site:
            _Probing(measures, execution, probe, slot).emit()


class _Probing:
    def __init__(self, measures: Measures, execution: Execution, probe: Probe, slot: int) -> None:
        self.measures, self.execution, self.probe, self.slot = measures, execution, probe, slot
        self.builder = measures.builder
        self.cases = self.builder.host_memory("cases")

    def _wanted(self, word: int) -> Operand:
        offset = 4 * (WANTED_WORDS * self.slot + word)
        return self.builder.load(Type.I32, self.builder.host_memory("wanted"), offset)

    def _offset(self, word: int) -> Constant:
        return Constant(Type.I64, 4 * (CASE_WORDS * self.slot + word))

    def _get(self, word: int) -> Operand:
        return self.builder.load(Type.I32, self.cases, self._offset(word))

    def _put(self, word: int, number: Operand) -> None:
        self.builder.store(self.builder.resize(number, Type.I32), self.cases, self._offset(word))

    def emit(self) -> None:
        builder, probe, zero = self.builder, self.probe, Constant(Type.I32, 0)
        fields = dict(self.measures.of(self.execution))
        amount = builder.resize(fields.get(probe.field, zero), Type.I32)
        if probe.finite:
            amount = builder.select(fields["unmeasured"], zero, amount)
        # The quick measures, which set the threshold, may differ in a growth's last bits.
        slack = 4 if probe.field in ("error_max", "local_max") else 0
        reached = builder.compare("uge", builder.add(amount, slack), self._wanted(THRESHOLD))
        item = builder.resize(builder.linear_id("get_global_id", "get_global_size"), Type.I32)
        searching = builder.compare("eq", self._wanted(ITEM), NO_ITEM)
        with when(builder, builder.binary("and", searching, reached)):
            lower = builder.compare("ult", item, self._get(LOWEST))
            builder.atomic("min", self.cases, self._offset(LOWEST), lower, item)
        if probe.traced and "error_max" in fields:
            self._count(item, fields["error_max"], fields["unmeasured"])
        with when(builder, builder.compare("eq", item, self._wanted(ITEM))):
            turn = self._get(TURNS)
            due = builder.binary("and", reached, builder.compare("uge", turn, self._wanted(TURN)))
            unwritten = builder.compare("eq", self._get(WRITTEN), 0)
            passed = builder.binary("and", unwritten, builder.invert(due))
            self._put(TURNS, builder.add(turn, builder.resize(passed, Type.I32)))
            with when(builder, builder.binary("and", unwritten, due)):
                self._write()

    def _count(self, item: Operand, growth: Operand, unmeasured: Operand) -> None:
        builder = self.builder
        counted = builder.compare("ult", builder.mul(item, _GOLDEN), self._wanted(SHARE))
        bits = builder.binary("sub", builder.binary("lshr", growth, 23), 127)
        bin = builder.select(unmeasured, Constant(Type.I32, NOT_FINITE), bits)
        offset = builder.mul(builder.resize(bin, Type.I64), 4)
        offset = builder.add(offset, self._offset(BINS))
        builder.atomic("add", self.cases, offset, counted, Constant(Type.I32, 1))

    def _as_addition(self, operands: Sequence[Operand]) -> tuple[Operand, Operand]:
        """The sum of a tensor core's products, and its accumulator."""
        pairs, addend = terms([self.measures.double(operand) for operand in operands])
        return reduce(Number.__add__, (a * b for a, b in pairs)).operand, addend.operand

    def _write(self) -> None:
        builder, execution = self.builder, self.execution
        instruction, reference = execution.instruction, execution.own
        self._put(WRITTEN, Constant(Type.I32, 1))
        self._put(LAUNCH, builder.host_value("launch", Type.I32))
        for dimension in range(3):
            self._put(POSITION + dimension, builder.query("get_global_id", dimension))
        operands = list(zip(instruction.operands, execution.references, strict=True))[:3]
        if instruction.op == PRODUCT:
            sides = (self._as_addition(s) for s in (instruction.operands, execution.references))
            operands = list(zip(*sides, strict=True))
        self._put(COUNT, Constant(Type.I32, len(operands)))
        error: Operand = Constant(Type.I32, 0)
        if reference.type.is_float:
            if self.probe.traced:  # This execution's own rounding is part of its error.
                reference = experiments.with_residual(builder, instruction, reference)
            value = Number.of(builder, instruction.value, reference.type)
            error = (value - Number(builder, reference)).operand
        numbers = (instruction.value, reference, error, *(n for pair in operands for n in pair))
        for index, number in enumerate(numbers):
            if not number.type.is_float:
                whole = builder.resize(number, Type.I64, signed=number.type is not Type.BOOL)
                number = builder.emit("convert", Type.DOUBLE, whole, flags=SIGNED)
            bits = builder.bitcast(self.measures.double(number).operand, Type.I64)
            self._put(NUMBERS + 2 * index, bits)
            self._put(NUMBERS + 2 * index + 1, builder.binary("lshr", bits, 32))
