"""Measures sites on the device. `docs/metrics.md` defines what is measured.

Each work-item writes a few 32-bit numbers for each site into planes of scratch memory, which
`device/reduce.cl` then folds into tiles. All sums are of integers, so no order changes them.
"""

from collections import defaultdict
from dataclasses import replace

from fpviz.instrument.exact import Number, widen
from fpviz.instrument.words import Layout
from fpviz.ir.builder import Builder
from fpviz.ir.core import Allocation, Constant, Instruction, Operand, Tally, Type
from fpviz.ir.flow import blocks_in_loops
from fpviz.ir.functions import Behaviour, behaviour

BIT_UNITS = 2**20  # `error_sum` counts in these parts of a bit, as `fpviz_bits` makes them.
# Below these, a low part runs out of exponent.
SMALLEST_PAIR, SMALLEST_FLOAT_PAIR = 2.0**-969, 2.0**-102


class Recorder:
    def __init__(self, builder: Builder, layout: Layout) -> None:
        self.builder, self._float_float = builder, layout.float_float
        self.exit = builder.new_label()
        self._looping = blocks_in_loops(builder.original)
        self._in_loop = False
        self._tallies: list[Tally] = []
        # A site's field has a plane. In a loop it is gathered in a variable, and written once.
        self._planes: dict[tuple[str, int], int] = {}
        self._variables: dict[tuple[str, int], tuple[Allocation, Type]] = {}
        # Sites in one block run equally often, so they share a counter.
        self._executed: dict[int, list[int]] = defaultdict(list)
        self._measured: dict[int, list[int]] = defaultdict(list)
        self._scratch = builder.host_memory("scratch")
        self._stride = builder.host_value("plane_bytes", Type.I64)
        group = builder.linear_id("get_group_id", "get_num_groups")
        first = builder.binary("mul", group, builder.volume("get_local_size"))
        item = builder.binary("add", first, builder.linear_id("get_local_id", "get_local_size"))
        self._item = builder.binary("mul", item, 4)

    def enter(self, original_label: int) -> None:
        self._in_loop = original_label in self._looping

    def count(self, instruction: Instruction) -> None:
        assert instruction.site is not None
        label = self.builder.label
        if label not in self._executed:
            self._gather("executions", label, Constant(Type.I32, 1))
        self._executed[label] += [] if instruction.part else [instruction.site]

    def record(
        self,
        instruction: Instruction,
        references: list[Operand],
        own: Operand,
        reference: Operand,
        flipped: Operand | None,
    ) -> None:
        """`own` is the exact result of `references`, and `reference` follows the value."""
        site, label = instruction.site, self.builder.label
        assert site is not None
        self.count(instruction)
        if flipped is not None:
            self._gather("flips", site, flipped)
        if instruction.value.type.is_float:
            self._measured[label].append(site)
            self._errors(site, instruction, reference)
            self._local_error(site, instruction, references, own)
            if instruction.op in ("fadd", "fsub", "fma") or instruction.name == "mad":
                self._addition(site, instruction)

    def finish(self) -> tuple[Tally, ...]:
        builder = self.builder
        builder.enter(self.exit)
        for key, (variable, type) in self._variables.items():
            total = builder.load(type, variable)
            builder.store(builder.resize(total, Type.I32), self._scratch, self._offset(key))
            if type is Type.I64:
                upper = builder.resize(builder.binary("lshr", total, 32), Type.I32)
                builder.store(upper, self._scratch, self._offset(key, 1))
        builder.effect("return")
        return tuple(
            replace(
                tally,
                sites=tuple(self._executed[tally.sites[0]]),
                measured=tuple(self._measured[tally.sites[0]]),
            )
            if tally.field == "executions"
            else tally
            for tally in self._tallies
        )

    def _offset(self, key: tuple[str, int], further: int = 0) -> Operand:
        start = self.builder.binary("mul", self._stride, self._planes[key] + further)
        return self.builder.binary("add", start, self._item)

    def _gather(self, field: str, owner: int, amount: Operand) -> None:
        builder, key, tally = self.builder, (field, owner), Tally(field, (owner,))
        is_new = key not in self._planes
        if is_new:
            self._planes[key] = len(self._tallies)
            self._tallies.append(tally)
            if self._in_loop:
                # No other count can exceed `executions`, which the host checks.
                type = Type.I64 if field in ("executions", "error_sum") else Type.I32
                self._tallies += [replace(tally, weight=2**32)] * (type is Type.I64)
                self._variables[key] = builder.variable(field, type), type
        if key in self._variables:
            (memory, type), offset = self._variables[key], Constant(Type.I64, 0)
        else:
            memory, type, offset = self._scratch, Type.I32, self._offset(key)  # type: ignore[assignment]
        amount = builder.resize(amount, type)
        if key in self._variables or not is_new:
            so_far = builder.load(type, memory, offset)
            if tally.is_maximum:
                amount = builder.select(builder.compare("ugt", amount, so_far), amount, so_far)
            else:
                amount = builder.binary("add", so_far, amount)
        builder.store(amount, memory, offset)

    def _double(self, operand: Operand) -> Number:
        return Number(self.builder, widen(self.builder, operand, Type.DOUBLE))

    def _all_finite(self, operands: list[Operand]) -> Operand:
        finite: Operand = Constant(Type.BOOL, 1)
        for operand in operands:
            if operand.type.is_float:
                finite = self.builder.binary("and", finite, self._double(operand).is_finite())
        return finite

    def _growth(self, value: Operand, reference: Operand) -> Operand:
        """The bits of 1 + |error| / ulp(reference), which are ordered as integers are."""
        builder, type = self.builder, value.type
        wide = self._double(value).operand
        if reference.type is Type.PAIR:
            return builder.helper("fpviz_growth_pair", Type.I32, wide, reference)
        shape = (Constant.of(Type.I32, n) for n in (type.precision, type.smallest_exponent))
        return builder.helper("fpviz_growth", Type.I32, wide, reference, *shape)

    def _errors(self, site: int, instruction: Instruction, reference: Operand) -> None:
        builder, value = self.builder, instruction.value
        growth = self._growth(value, reference)
        self._gather("error_max", site, growth)
        finite = self._all_finite([value, reference])
        bits = builder.helper("fpviz_bits", Type.I32, growth)
        self._gather("error_sum", site, builder.select(finite, bits, Constant(Type.I32, 0)))
        self._gather("unmeasured", site, builder.invert(finite))
        if behaviour(instruction) is not Behaviour.EXACT:
            sound = self._all_finite(list(instruction.operands))
            born = builder.binary("and", sound, builder.invert(self._all_finite([value])))
            self._gather("nonfinite_born", site, born)
            if instruction.op in ("fdiv", "math"):  # The others can only overflow.
                undefined = builder.compare("uno", value, value)
                self._gather("nan_born", site, builder.binary("and", born, undefined))
        if reference.type is Type.PAIR or self._float_float:
            smallest = SMALLEST_FLOAT_PAIR if self._float_float else SMALLEST_PAIR
            size = self._double(reference).call("fabs")
            tiny = builder.binary("and", size.test("olt", smallest), size.test("ogt", 0))
            self._gather("tiny", site, tiny)

    def _local_error(
        self, site: int, instruction: Instruction, references: list[Operand], own: Operand
    ) -> None:
        builder = self.builder
        pairs = zip(references, instruction.operands, strict=True)
        rounded = [
            operand if isinstance(operand, Constant) else builder.convert(reference, operand.type)
            for reference, operand in pairs
        ]
        alone = builder.new_value(instruction.value.type)
        builder.append(replace(instruction, result=alone, operands=tuple(rounded), site=None))
        # An operand that is already out of range is not this operation's doing.
        growth = builder.select(
            self._all_finite(rounded), self._growth(alone, own), Constant(Type.I32, 0)
        )
        self._gather("local_max", site, growth)

    def _addition(self, site: int, instruction: Instruction) -> None:
        builder, type = self.builder, instruction.value.type
        *factors, addend = (Number(builder, operand) for operand in instruction.operands)
        total = Number(builder, instruction.value)
        if instruction.op == "fsub":
            addend = addend.apply("fneg")
        term, wide_term = factors[0], self._double(factors[0].operand)
        has_term = term.test("one", 0)
        if len(factors) == 2:
            term, wide_term = term * factors[1], wide_term * self._double(factors[1].operand)
            has_term = builder.binary("and", has_term, factors[1].test("one", 0))
        lost_term = builder.binary("and", has_term, total.test("oeq", addend))
        lost_addend = builder.binary("and", addend.test("one", 0), total.test("oeq", term))
        absorbed = builder.binary("or", lost_term, lost_addend)
        self._gather("absorbed", site, builder.binary("and", absorbed, total.is_finite()))
        wide = (wide_term, self._double(addend.operand), self._double(total.operand))
        precision = Constant(Type.I32, type.precision)
        cancelled = builder.helper(
            "fpviz_cancelled", Type.I32, *(n.operand for n in wide), precision
        )
        self._gather("cancelled_max", site, cancelled)
