"""Gathers the measures of every site on the device.

Each work-item writes a few 32-bit numbers for each site into planes of scratch memory, which
`device/reduce.cl` then folds into tiles. All sums are of integers, so no order changes them.
"""

from collections import defaultdict
from dataclasses import replace

from fpviz.instrument.measures import Execution, Measures
from fpviz.instrument.outlining import Routine, accumulate, inputs, outline, shape
from fpviz.ir.core import Allocation, Constant, Function, Instruction, Operand, Tally, Type
from fpviz.ir.flow import blocks_in_loops


class Recorder:
    def __init__(self, measures: Measures) -> None:
        self.builder = builder = measures.builder
        self._measures = measures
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
        self._outlines = builder.original.is_large and not measures.emulated
        self._routines: dict[object, Routine] = {}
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

    def record(self, execution: Execution) -> None:
        instruction = execution.instruction
        assert instruction.site is not None
        self.count(instruction)
        if instruction.value.type.is_float:
            self._measured[self.builder.label].append(instruction.site)
        if self._outlines:
            self._call(execution, instruction.site)
        else:
            for field, amount in self._measures.of(execution):
                self._gather(field, instruction.site, amount)

    @property
    def subroutines(self) -> tuple[Function, ...]:
        return tuple(routine.function for routine in self._routines.values())

    def _call(self, execution: Execution, site: int) -> None:
        builder, key = self.builder, shape(execution)
        if key not in self._routines:
            name = f"measure{len(self._routines)}"
            self._routines[key] = outline(name, execution, self._measures.float_float)
        routine = self._routines[key]
        owner = routine.function.name, site
        if owner not in self._planes:
            self._planes[owner] = len(self._tallies)
            self._tallies += [replace(tally, sites=(site,)) for tally in routine.tallies]
        operands = self._offset(owner), self._stride, *inputs(execution)
        builder.effect("helper", *operands, name=routine.function.name, allocation=self._scratch)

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
            amount = accumulate(builder, tally, builder.load(type, memory, offset), amount)
        builder.store(amount, memory, offset)
