"""Gathers the measures of every site on the device.

Each work-item writes a few 32-bit numbers for each site into planes of scratch memory, which
`device/reduce.cl` then folds into tiles. Those sums are of integers, so no order changes them.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Allocation, Constant, Instruction, Operand, Tally, Type
from fpviz.compiler.ir.flow import blocks_in_loops
from fpviz.compiler.ir.signature import Space
from fpviz.compiler.passes.drivers.batch import slot
from fpviz.compiler.passes.shadows.measures import BIT_UNITS, Execution, Measure, Measures
from fpviz.compiler.passes.shadows.quick_measures import QuickMeasures

Key = tuple[Measure, int]  # A field, and its site or its block.
_EXECUTIONS: Measure = "executions"
_ONE = Constant.of(Type.FLOAT, 1).bits
# Other sums count truths, so none can exceed `executions`, which the host checks.
LONG: tuple[Measure, ...] = ("executions", "error_sum")
_QUICK_RESULTS = 2**27  # Up to here, 32 bits hold the sum of a site's bits of error.


@dataclass(frozen=True)
class _Variable:
    memory: Allocation
    type: Type
    quick: bool
    # A sum of logarithms is gathered as a product: its exponent in `memory`, and the rest here.
    significand: Allocation | None


def accumulate(
    builder: Builder, tally: Tally, so_far: Operand, amount: Operand, signed: bool = False
) -> Operand:
    if not tally.is_maximum:
        return builder.add(so_far, amount)
    larger = builder.compare("sgt" if signed else "ugt", amount, so_far)
    return builder.select(larger, amount, so_far)


class Recorder:
    def __init__(self, measures: Measures, quick: bool, repeats: bool) -> None:
        """`repeats` says that `Batch` will put the whole kernel in a loop."""
        self.builder = builder = measures.builder
        self._measures = measures
        self._quick = QuickMeasures(measures) if quick else None
        self.exit = builder.new_label()
        original = builder.original
        self._looping = set(original.blocks) if repeats else blocks_in_loops(original)
        self._in_loop = False
        self._tallies: list[Tally] = []
        # A site's field has a plane. In a loop it is gathered in a variable, and written once.
        self._planes: dict[tuple[str, int], int] = {}
        self._variables: dict[Key, _Variable] = {}
        # Sites in one block run equally often, so they share a counter.
        self._executed: dict[int, list[int]] = defaultdict(list)
        self._measured: dict[int, list[int]] = defaultdict(list)
        self._scratch = builder.host_memory("scratch")
        self._stride = builder.host_value("plane_bytes", Type.I64)
        self._item = builder.mul(slot(builder), 4)

    def enter(self, original_label: int) -> None:
        self._in_loop = original_label in self._looping

    def count(self, instruction: Instruction) -> None:
        assert instruction.site is not None
        label = self.builder.label
        if label not in self._executed:
            self._gather(("executions", label), Constant(Type.I32, 1), quick=False)
        self._executed[label] += [] if instruction.part else [instruction.site]

    def record(self, execution: Execution) -> None:
        instruction = execution.instruction
        assert instruction.site is not None
        self.count(instruction)
        if instruction.value.type.is_float:
            self._measured[self.builder.label].append(instruction.site)
        quick = self._quick if QuickMeasures.suits(instruction) else None
        for field, amount in (quick or self._measures).of(execution):
            self._gather((field, instruction.site), amount, quick is not None)
        for field, amount in quick.others(execution) if quick else ():
            self._gather((field, instruction.site), amount, quick=False)

    def finish(self) -> tuple[Tally, ...]:
        builder = self.builder
        builder.enter(self.exit)
        for key, variable in self._variables.items():
            total = self._total(key, variable)
            builder.store(builder.resize(total, Type.I32), self._scratch, self._offset(key))
            if total.type is Type.I64:
                upper = builder.resize(builder.binary("lshr", total, 32), Type.I32)
                builder.store(upper, self._scratch, self._offset(key, 1))
        if self._quick:
            self._quick.report()
        builder.effect("return")
        return tuple(
            replace(
                tally,
                sites=tuple(self._executed[tally.sites[0]]),
                measured=tuple(self._measured[tally.sites[0]]),
            )
            if tally.field == _EXECUTIONS
            else tally
            for tally in self._tallies
        )

    def _total(self, key: Key, variable: _Variable) -> Operand:
        builder, (field, owner) = self.builder, key
        total: Operand = builder.load(variable.type, variable.memory)
        if field == "executions" and self._quick:
            lanes = max(Counter(self._measured[owner]).values(), default=1)
            self._quick.doubt(builder.compare("uge", total, _QUICK_RESULTS // lanes))
        if variable.significand is None:
            return self._finished(field, total, variable.quick)
        rest = self._finished(field, builder.load(Type.I32, variable.significand), quick=False)
        whole = builder.mul(builder.resize(total, Type.I64), BIT_UNITS)
        return builder.add(whole, builder.resize(rest, Type.I64))

    def _finished(self, field: Measure, amount: Operand, quick: bool) -> Operand:
        if field == "error_sum":
            return self.builder.helper("fpviz_bits", Type.I32, amount)
        return self._quick.finished(field, amount) if quick and self._quick else amount

    def _offset(self, key: tuple[str, int], further: int = 0) -> Operand:
        start = self.builder.mul(self._stride, self._planes[key] + further)
        return self.builder.add(start, self._item)

    def _declare(self, key: Key, quick: bool) -> None:
        builder, (field, owner) = self.builder, key
        self._planes[key] = len(self._tallies)
        self._tallies.append(Tally(field, (owner,)))
        if not self._in_loop:
            return
        is_long = field in LONG
        if is_long:
            self._tallies.append(Tally(field, (owner,), weight=2**32))
        significand = None
        if field == "error_sum":
            one = _ONE.to_bytes(4, "little")
            significand = builder.allocate("significand", Space.PRIVATE, 4, data=one)
        type = Type.I64 if is_long and not quick else Type.I32
        self._variables[key] = _Variable(builder.variable(field, type), type, quick, significand)

    def _gather(self, key: Key, amount: Operand, quick: bool) -> None:
        builder, is_new = self.builder, key not in self._planes
        if is_new:
            self._declare(key, quick)
        tally = self._tallies[self._planes[key]]
        assert tally.is_maximum or key[0] in LONG or amount.type is Type.BOOL, "it could overflow"
        amount = builder.resize(amount, Type.I32)
        # A quick measure of cancellation is negative where the sum is the larger.
        signed = quick and key[0] == "cancelled_max"
        if (variable := self._variables.get(key)) is None:
            if signed:
                amount = accumulate(builder, tally, Constant(Type.I32, 0), amount, signed)
            amount, offset = self._finished(key[0], amount, quick), self._offset(key)
            if not is_new:
                so_far = builder.load(Type.I32, self._scratch, offset)
                amount = accumulate(builder, tally, so_far, amount)
            builder.store(amount, self._scratch, offset)
            return
        if variable.significand:
            amount = self._multiply(variable.significand, amount)
        so_far = builder.load(variable.type, variable.memory)
        amount = builder.resize(amount, variable.type)
        builder.store(accumulate(builder, tally, so_far, amount, signed), variable.memory)

    def _multiply(self, significand: Allocation, growth: Operand) -> Operand:
        """Returns the product's exponent, and keeps the rest."""
        builder = self.builder
        factors = (builder.load(Type.I32, significand), growth)
        product = builder.helper("fpviz_times", Type.I32, *factors)
        builder.store(
            builder.binary("or", builder.binary("and", product, 2**23 - 1), _ONE), significand
        )
        return builder.binary("lshr", builder.add(product, -_ONE), 23)
