"""Bounds checks, and a limit on loops that rounding can prolong."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Allocation, Constant, Function, Instruction, Operand, Type
from fpviz.compiler.ir.flow import back_edges, dependents
from fpviz.compiler.passes.checks.stalls import Watch, deciding_states

FENCE_BYTES = 512
_RECORDED_TOGETHER = 32  # Accesses, whose offsets must be kept until then.


def unsteady(read_only: frozenset[Allocation]) -> Callable[[Instruction], bool]:
    """A test for integers that may differ between two runs that round, or interleave, otherwise."""

    def test(instruction: Instruction) -> bool:
        if instruction.result is None or instruction.result.type.is_float:
            return False
        if instruction.op == "load":
            return instruction.allocation not in read_only
        return instruction.op == "atomic" or any(o.type.is_float for o in instruction.operands)

    return test


def report_unusual(builder: Builder, unusual: Operand) -> None:
    """Tells the host to make this run again, with the thorough build."""
    builder.report("fpviz_unusual", unusual)


@dataclass(frozen=True)
class Guard:
    """An access that fails its check reads zero or writes nothing, and is reported at the end.

    The `first` run checks every access, and counts the trips round unsteady loops and the sites
    that run. It stops a loop whose floats have stalled. Later runs check only what can come out
    differently, and a `perturbed` one stops when it has used up its fuel.
    """

    read_only: frozenset[Allocation]  # What no launch of the workload writes.
    first: bool = False
    perturbed: bool = False
    # For a running program: every access is checked, and nothing is counted. A fault ends the loops
    # that depend on memory, unless the host gives fuel to go on.
    every: bool = False

    def __call__(self, function: Function) -> Function:
        return _Guarding(function, self).run()


def _is_allocated(builder: Builder, offset: Operand, width: int, valid: Operand) -> Operand:
    """In a buffer of many allocations. For each stretch, a table says how far its bytes may go."""
    entry = builder.mul(builder.binary("lshr", offset, FENCE_BYTES.bit_length() - 1), 2)
    reach = builder.load(Type.I16, builder.host_memory("fences"), entry, valid)
    end = builder.add(builder.binary("and", offset, FENCE_BYTES - 1), width)
    return builder.compare("ule", end, builder.resize(reach, Type.I64))


class _Guarding:
    def __init__(self, function: Function, settings: Guard) -> None:
        self.function, self.settings = function, settings
        self.builder = builder = Builder(function)
        self.unsteady = dependents(
            function, unsteady(frozenset() if settings.every else settings.read_only)
        )
        self.fault = builder.variable("fault", Type.I32)
        self.offset = builder.variable("fault_offset", Type.I64)
        self.trips = builder.variable("trips", Type.I32)
        for variable in (self.fault, self.trips):  # `Batch` may run the kernel again.
            builder.store(Constant(Type.I32, 0), variable)
        self.unrecorded: list[tuple[Operand, Operand, Operand]] = []  # As `_record` takes them.
        self.exit = builder.new_label()
        states = deciding_states(function, settings.read_only) if settings.first else {}
        self.watches = {header: Watch(builder, state) for header, state in states.items()}

    def run(self) -> Function:
        builder, settings = self.builder, self.settings
        returns = back_edges(self.function)
        headers = {header for _, header in returns}
        has_barrier = self.function.has_barrier
        work = builder.variable("work", Type.I32) if settings.first else None
        for label, instruction in builder.walk():
            block = self.function.blocks[label]
            if work and instruction is block[-1] and any(i.site is not None for i in block):
                self._count(work, sum(i.site is not None for i in block))
            is_due = instruction is block[-1] or instruction.op == "barrier"
            if self.unrecorded and (is_due or len(self.unrecorded) == _RECORDED_TOGETHER):
                self._record_accesses()
            if label in headers and instruction.op != "phi":
                headers.remove(label)
                if watch := self.watches.get(label):
                    self._stop_if(watch.repeats(), "stall")
                if label in self.unsteady.blocks and (settings.first or settings.perturbed):
                    self._count_trip()
                if settings.first and not has_barrier:
                    # A loop that has run off its buffer may never end.
                    failed = builder.compare("ne", builder.load(Type.I32, self.fault), 0)
                    builder.jump_if(failed, self.exit)
                if settings.every and not has_barrier and label in self.unsteady.blocks:
                    ends = builder.load(Type.I32, self.fault), builder.host_value("fuel", Type.I32)
                    builder.jump_if(builder.compare("ugt", *ends), self.exit)
            for target in instruction.labels if instruction.op != "phi" else ():
                if target in self.watches and (label, target) not in returns:
                    self.watches[target].restart()
            if instruction.op == "return":
                builder.jump(self.exit)
            elif instruction.is_access and self._needs_check(label, instruction):
                self._check(instruction)
            else:
                builder.append(instruction)
        builder.enter(self.exit)
        if builder.checks:
            fault, offset = builder.load(Type.I32, self.fault), builder.load(Type.I64, self.offset)
            item = (builder.query("get_global_id", dimension) for dimension in range(3))
            builder.report("fpviz_report_item", fault, offset, *item)
        if work:
            counts = (builder.load(Type.I32, counter) for counter in (self.trips, work))
            number = builder.linear_id("get_global_id", "get_global_size")
            builder.report("fpviz_report_counts", *counts, builder.resize(number, Type.I32))
        builder.effect("return")
        return builder.finish()

    def _needs_check(self, label: int, access: Instruction) -> bool:
        if access.is_in_bounds:
            return False
        varies = any(operand in self.unsteady.values for operand in access.operands[:2])
        return self.settings.first or self.settings.every or varies or label in self.unsteady.blocks

    def _check(self, access: Instruction) -> None:
        builder, (offset, guard, *rest) = self.builder, access.operands
        size, width = builder.size_of(access.memory), access.accessed_type.size
        fits = builder.compare("uge", size, width)
        inside = builder.compare("ule", offset, builder.add(size, -width))
        valid = builder.binary("and", fits, inside)
        if self.settings.every and "fenced" in access.flags:
            valid = builder.binary("and", valid, _is_allocated(builder, offset, width, valid))
        check = builder.new_check("read" if access.op == "load" else "write", access.memory)
        self.unrecorded.append((builder.binary("and", guard, builder.invert(valid)), check, offset))
        if access.op == "atomic":  # Recorded after it, Intel's runtime would not vectorise a retry.
            self._record_accesses()
        builder.append(replace(access, operands=(offset, builder.all(guard, valid), *rest)))

    def _record_accesses(self) -> None:
        """Taken last to first, they need not each ask whether there was an earlier fault."""
        builder, (failed, check, offset) = self.builder, self.unrecorded.pop()
        while self.unrecorded:
            fails, its_check, its_offset = self.unrecorded.pop()
            check = builder.select(fails, its_check, check)
            offset = builder.select(fails, its_offset, offset)
            failed = builder.binary("or", fails, failed)
        self._record(failed, check, offset)

    def _record(self, failed: Operand, check: Operand, offset: Operand) -> None:
        """Keeps the first fault, without a branch that would stop a driver from vectorising."""
        builder = self.builder
        earlier = builder.load(Type.I32, self.fault)
        first = builder.binary("and", failed, builder.compare("eq", earlier, 0))
        builder.store(builder.select(first, check, earlier), self.fault)
        kept = builder.load(Type.I64, self.offset)
        builder.store(builder.select(first, offset, kept), self.offset)

    def _count(self, counter: Allocation, amount: int) -> Operand:
        total = self.builder.builtin("add_sat", self.builder.load(Type.I32, counter), amount)
        self.builder.store(total, counter)
        return total

    def _count_trip(self) -> None:
        builder = self.builder
        trips = self._count(self.trips, 1)
        # This also ends the other work-items' loops, once one has stalled.
        if self.settings.perturbed or self.watches:
            fuel, status = builder.host_value("fuel", Type.I32), builder.host_memory("status")
            spent = builder.helper("fpviz_spent", Type.BOOL, trips, fuel, allocation=status)
            self._stop_if(spent, "loop")

    def _stop_if(self, condition: Operand, kind: str) -> None:
        self._record(condition, self.builder.new_check(kind), Constant(Type.I64, 0))
        self.builder.jump_if(condition, self.exit)
