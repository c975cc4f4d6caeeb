"""Gathers the measures of a compact function: each site calls a subroutine that updates its planes.

The host decides where a work-item's words are. On a GPU each item has its own. On a CPU, the items
of one tile that one thread runs share a row of words, which then stays in its cache.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.calls import call, moved, shape
from fpviz.compiler.ir.core import ENTRY, TRUE, Constant, Instruction, Operand, Tally, Type
from fpviz.compiler.passes.checks.guard import report_unusual
from fpviz.compiler.passes.drivers.batch import slot
from fpviz.compiler.passes.shadows.measures import Execution, Fields, Measures
from fpviz.compiler.passes.shadows.statistics import LONG, accumulate


class CallingRecorder:
    """It stands in for a `Recorder`."""

    def __init__(self, measures: Measures) -> None:
        self._measures = measures
        self.builder = builder = measures.builder
        self.exit = builder.new_label()
        self._tallies: list[Tally] = []
        self._fields: dict[Hashable, list[Tally]] = {}  # Of each subroutine, with no site yet.
        self._planes: dict[tuple[Hashable, int], int] = {}  # The first, by subroutine and site.
        first = builder.binary("sub", builder.resize(slot(builder), Type.I32), _lane(builder))
        row = builder.binary("div", first, builder.host_value("row_items", Type.I32))
        self._row = builder.mul(row, builder.host_value("row_words", Type.I32))

    def enter(self, original_label: int) -> None:
        if original_label == ENTRY and self.builder.label == ENTRY:
            unfit = self.builder.helper("fpviz_has_no_lanes", Type.BOOL)
            report_unusual(self.builder, unfit)
            self.builder.jump_if(unfit, self.exit)

    def count(self, instruction: Instruction) -> None:
        self._call(instruction, None)

    def record(self, execution: Execution) -> None:
        self._call(execution.instruction, execution)

    def finish(self) -> tuple[Tally, ...]:
        self.builder.enter(self.exit)
        self.builder.effect("return")
        return tuple(self._tallies)

    def _call(self, instruction: Instruction, execution: Execution | None) -> None:
        site, numbers = instruction.site, _numbers(execution) if execution else []
        assert site is not None
        key = shape(instruction), tuple(number.type for number in numbers)

        def body(inner: Builder, passed: list[Operand]) -> None:
            row, plane, *rest = passed
            fields: Fields = iter(())
            if execution:
                fields = replace(self._measures, builder=inner).of(_seen(execution, rest))
            self._fields[key] = list(_gather(inner, row, plane, fields))

        is_new = (key, site) not in self._planes
        first = self._planes.setdefault((key, site), len(self._tallies))
        call(self.builder, key, [self._row, Constant(Type.I32, first), *numbers], body)
        if is_new:
            is_measured = execution is not None and instruction.value.type.is_float
            self._tallies += [
                _of_site(tally, instruction, site, is_measured) for tally in self._fields[key]
            ]


def _lane(builder: Builder) -> Operand:
    return builder.helper("fpviz_lane", Type.I32)


def _of_site(tally: Tally, instruction: Instruction, site: int, is_measured: bool) -> Tally:
    if tally.field != "executions":
        return Tally(tally.field, (site,), tally.weight)
    counted, measured = () if instruction.part else (site,), (site,) if is_measured else ()
    return Tally(tally.field, counted, tally.weight, measured)


def _numbers(execution: Execution) -> list[Operand]:
    """Only a decision has a reference other than its own."""
    instruction = execution.instruction
    numbers = [*instruction.operands, *execution.references, instruction.value, execution.own]
    if execution.reference != execution.own:
        numbers += [execution.reference, *filter(None, [execution.flipped])]
    return numbers


def _seen(execution: Execution, numbers: list[Operand]) -> Execution:
    """The execution, made of a subroutine's own `_numbers`."""
    count = len(execution.references)
    value, own, *decided = numbers[2 * count :]
    reference, *flipped = decided or [own]
    instruction = moved(execution.instruction, numbers[:count], value)
    return Execution(
        instruction, numbers[count : 2 * count], own, reference, next(iter(flipped), None)
    )


def _gather(builder: Builder, row: Operand, plane: Operand, fields: Fields) -> Iterator[Tally]:
    """Updates one plane after another, and says what each holds."""
    scratch = builder.host_memory("scratch")

    def uniform(number: Operand) -> Operand:
        return builder.helper("fpviz_uniform", Type.I64, builder.resize(number, Type.I64))

    stride = uniform(builder.host_value("plane_words", Type.I32))
    word = builder.resize(builder.helper("fpviz_agreed", Type.I32, row), Type.I64)
    word = builder.add(word, builder.mul(uniform(plane), stride))
    lane = builder.resize(_lane(builder), Type.I64)

    def update(tally: Tally, amount: Operand) -> Operand:
        nonlocal word
        offset = builder.mul(builder.add(uniform(word), lane), 4)
        # Most truths are rare, and their planes need not be fetched.
        guard = amount if amount.type is Type.BOOL else TRUE
        so_far = builder.load(Type.I32, scratch, offset, guard)
        total = accumulate(builder, tally, so_far, builder.resize(amount, Type.I32))
        builder.store(total, scratch, offset, guard)
        word = builder.add(word, stride)
        return total

    for field, amount in [("executions", Constant(Type.I32, 1)), *fields]:
        if field == "error_sum":
            amount = builder.helper("fpviz_bits", Type.I32, amount)
        yield (tally := Tally(field, ()))
        total = update(tally, amount)
        if field in LONG:
            yield (carries := Tally(field, (), weight=2**32))
            update(carries, builder.compare("ult", total, amount))
