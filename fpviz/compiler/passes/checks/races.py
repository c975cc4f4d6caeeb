"""Stamps each cell that work-items share, to find accesses that nothing puts in order.

`device/races.cl` has the rules. A buffer's stamps lie beside it. Those of local memory lie
in global memory too, since a device has little of the first, with a share for each real group.
"""

import math
from dataclasses import dataclass

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import (
    TRUE,
    Allocation,
    Constant,
    Function,
    Instruction,
    Operand,
    Parameter,
    Type,
)
from fpviz.compiler.ir.signature import Space
from fpviz.compiler.passes.checks.race_candidates import Sharing, access_of
from fpviz.compiler.passes.checks.warps import is_warp_barrier
from fpviz.compiler.passes.drivers.batch import real_group

KINDS = {"load": "shared read", "store": "shared write", "atomic": "shared update"}
_STAMP_BYTES = 16
_LAST_TIME, _STEPS, _LAST_ACCESS = 0x1FFF, 0xF, 0x3FF
_KEEPS_STEP, _IS_LOCAL = 0x100, 0x200


@dataclass(frozen=True)
class Races:
    """It follows `Guard`, so that it stamps no cell that is out of bounds."""

    sharing: Sharing  # Found before `Guard`, whose own branches would mislead it.
    aliases: tuple[frozenset[Allocation], ...]

    def __call__(self, function: Function) -> Function:
        return _Stamping(function, self).run() if self.sharing.watched else function


class _Stamping:
    def __init__(self, function: Function, settings: Races) -> None:
        self.builder = builder = Builder(function)
        self.watched = settings.sharing.watched
        accesses = [i for i in function.instructions() if self._is_watched(i)]
        self.cells = _cell_sizes(accesses, settings.aliases)
        self.keeping_step = {i.memory for i in function.accesses() if "volatile" in i.flags}
        widths = [i.operands[0] for i in function.instructions() if is_warp_barrier(i)]
        self.steps = _STEPS if widths else 0
        self.time = builder.variable("time", Type.I32)
        self.checks: dict[tuple[str, Allocation, str, int], Constant] = {}
        self.before = len(builder.checks)
        self._locate(widths[0] if widths else Constant(Type.I32, 1))
        self.homes = self._homes()

    def _is_watched(self, instruction: Instruction) -> bool:
        return instruction.is_access and access_of(instruction) in self.watched

    def _locate(self, width: Operand) -> None:
        builder = self.builder
        count = builder.volume("get_local_size")
        first = builder.mul(builder.linear_id("get_group_id", "get_num_groups"), count)
        first = builder.binary("and", first, 2**30 - 1)
        local, lanes = builder.local_id(), builder.resize(width, Type.I64)
        self.item = builder.binary("and", builder.add(first, local), 2**30 - 1)
        leader = builder.binary("sub", self.item, builder.binary("rem", local, lanes))
        self.group = builder.binary("or", first, builder.binary("shl", count, 32))
        self.lanes = builder.binary("or", leader, builder.binary("shl", lanes, 32))

    def _homes(self) -> dict[Allocation, tuple[Allocation, Operand]]:
        """Where each memory's stamps are, and the number of its first cell there."""
        builder = self.builder
        homes: dict[Allocation, tuple[Allocation, Operand]] = {}
        for memory, cell in self.cells.items():
            stamps = builder.allocate("stamps", Space.GLOBAL, None)
            start: Operand = Constant(Type.I64, 0)
            if memory.size is not None:
                count: Operand = Constant(Type.I64, memory.size // cell + 1)
                size = _STAMP_BYTES * (memory.size // cell + 1)
                builder.parameters.append(Parameter(stamps, "group stamps", len(homes), size))
            else:
                position = builder.argument_of(memory)
                builder.parameters.append(
                    Parameter(stamps, "stamps", position, _STAMP_BYTES / cell)
                )
                count = builder.binary("div", builder.size_of(memory), cell)
            if memory.space is Space.LOCAL:
                start = builder.mul(real_group(builder), count)
            homes[memory] = stamps, start
        return homes

    def run(self) -> Function:
        builder = self.builder
        for _, instruction in builder.walk():
            if self._is_watched(instruction):
                self._stamp(instruction)
            builder.append(instruction)
            if instruction.op == "barrier":
                self._tick(is_warp_barrier(instruction))
        return builder.finish()

    def _tick(self, of_sub_group: bool) -> None:
        builder, time = self.builder, self.builder.load(Type.I32, self.time)
        if of_sub_group:
            last = builder.binary("or", time, self.steps)
            later = builder.add(time, 1)
        else:
            last = Constant(Type.I32, _LAST_TIME)
            later = builder.add(builder.binary("or", time, self.steps), 1)
        builder.store(builder.builtin("min", later, last), self.time)

    def _check(self, access: Instruction) -> Constant:
        at = access.location
        if (key := (access.op, access.memory, at.file, at.line)) not in self.checks:
            self.checks[key] = self.builder.new_check(KINDS[access.op], access.memory)
        return self.checks[key]

    def _stamp(self, access: Instruction) -> None:
        builder, memory, (offset, guard, *_) = self.builder, access.memory, access.operands
        check, (stamps, start) = self._check(access), self.homes[memory]
        time = builder.binary(
            "shl", builder.resize(builder.load(Type.I32, self.time), Type.I64), 30
        )
        number = min(check.bits - self.before, _LAST_ACCESS)
        mine = builder.binary("or", builder.binary("or", self.item, time), number << 43)
        rules = self.steps
        rules |= _KEEPS_STEP if memory in self.keeping_step else 0
        rules |= _IS_LOCAL if memory.space is Space.LOCAL else 0
        changes: Operand = TRUE
        if access.op == "store":
            bits = self._bits(access.operands[2])
            old = builder.copy_of(access, access.accessed_type, op="load", operands=(offset, guard))
            changes = builder.compare("ne", self._bits(old), bits)
            mine = builder.binary("or", mine, builder.helper("fpviz_digest", Type.I64, bits))
        size = self.cells[memory]
        first = builder.add(builder.binary("lshr", offset, size.bit_length() - 1), start)
        for further in range(access.accessed_type.size // size):
            cell = builder.add(first, further)
            operands = [guard, cell, mine, self.group, self.lanes, Constant(Type.I32, rules)]
            name = "fpviz_stamp_read" if access.op == "load" else "fpviz_stamp_write"
            operands += [] if access.op == "load" else [changes]
            operands.append(builder.add(cell, builder.host_value("zero", Type.I64)))
            rival = builder.helper(name, Type.I32, *operands, allocation=stamps)
            builder.report("fpviz_mark_pair", rival, check)

    def _bits(self, operand: Operand) -> Operand:
        return self.builder.resize(self.builder.bits(operand), Type.I64)


def _cell_sizes(
    accesses: list[Instruction], aliases: tuple[frozenset[Allocation], ...]
) -> dict[Allocation, int]:
    """The most bytes that every access takes whole."""
    sizes: dict[Allocation, int] = {}
    for access in accesses:
        size = access.alignment or access.accessed_type.size
        sizes[access.memory] = math.gcd(size, sizes.get(access.memory, 0))
    for same in aliases:
        shared = math.gcd(*(sizes.get(memory, 0) for memory in same))
        sizes |= dict.fromkeys(same & sizes.keys(), shared)
    return sizes
