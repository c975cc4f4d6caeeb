"""Fetches one concrete execution of a site: its work-item, operands, value and reference.

It takes two runs, so that the case does not depend on which work-item gets there first. One finds
the lowest work-item in which a measure reaches its threshold, and the other has that one write.
"""

from dataclasses import dataclass

from fpviz.instrument.measures import Execution, Measures
from fpviz.ir.builder import SIGNED
from fpviz.ir.control import when
from fpviz.ir.core import Constant, Operand, Type

# A case's 32-bit words. From NUMBERS on they pair up into doubles: value, reference, operands.
STATE, ITEM, LAUNCH, POSITION, COUNT, NUMBERS, CASE_WORDS = 0, 1, 2, 3, 6, 8, 18
SEARCHING, WRITING, WRITTEN = range(3)


@dataclass(frozen=True)
class Probe:
    site: int
    field: str
    threshold: int
    finite: bool = False  # Executions whose value or reference is not finite are passed over.


def record_cases(measures: Measures, probes: tuple[Probe, ...], execution: Execution) -> None:
    builder, instruction = measures.builder, execution.instruction
    wanted = [(slot, probe) for slot, probe in enumerate(probes) if probe.site == instruction.site]
    fields = dict(measures.of(execution)) if wanted else {}
    for slot, probe in wanted:
        if probe.field in fields:
            amount = builder.resize(fields[probe.field], Type.I32)
            if probe.finite:
                amount = builder.select(fields["unmeasured"], Constant(Type.I32, 0), amount)
            with when(builder, builder.compare("uge", amount, probe.threshold)):
                _record(measures, 4 * CASE_WORDS * slot, execution)


def _record(measures: Measures, start: int, execution: Execution) -> None:
    builder, instruction = measures.builder, execution.instruction
    cases = builder.host_memory("cases")

    def put(word: int, number: Operand) -> None:
        builder.store(builder.resize(number, Type.I32), cases, start + 4 * word)

    item = builder.resize(builder.linear_id("get_global_id", "get_global_size"), Type.I32)
    state, lowest = (builder.load(Type.I32, cases, start + 4 * word) for word in (STATE, ITEM))
    lower = builder.binary(
        "and", builder.compare("eq", state, SEARCHING), builder.compare("ult", item, lowest)
    )
    offset = Constant(Type.I64, start + 4 * ITEM)
    builder.emit("atomic", Type.I32, offset, lower, item, name="min", allocation=cases)
    mine = builder.binary(
        "and", builder.compare("eq", state, WRITING), builder.compare("eq", item, lowest)
    )
    with when(builder, mine):
        put(STATE, Constant(Type.I32, WRITTEN))
        put(LAUNCH, builder.host_value("launch", Type.I32))
        for dimension in range(3):
            put(POSITION + dimension, builder.query("get_global_id", dimension))
        operands = instruction.operands[:3]
        put(COUNT, Constant(Type.I32, len(operands)))
        for index, number in enumerate((instruction.value, execution.own, *operands)):
            if not number.type.is_float:
                whole = builder.resize(number, Type.I64, signed=number.type is not Type.BOOL)
                number = builder.emit("convert", Type.DOUBLE, whole, flags=SIGNED)
            bits = builder.bitcast(measures.double(number).operand, Type.I64)
            put(NUMBERS + 2 * index, bits)
            put(NUMBERS + 2 * index + 1, builder.binary("lshr", bits, 32))
