"""Runs the work-items of one launch, a part at a time.

A part is a work-group if its items wait for one another, and else one work-item.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import gmpy2
import numpy as np

from fpviz.analysis.interpreter.memory import Memory, Torn
from fpviz.analysis.interpreter.operations import (
    INTEGER_OPERATIONS,
    beyond,
    bits_of,
    number_of,
    signed,
)
from fpviz.analysis.interpreter.register_code import WATCH, Program
from fpviz.compiler.ir.core import ENTRY, Allocation, Instruction, Parameter, Value
from fpviz.compiler.ir.signature import Space
from fpviz.errors import Error
from fpviz.runtime.job import Job, Launch, given_number

Watcher = Callable[[int, Any, Any], None]  # Takes a site, and the operands of `WATCH`.
# The barriers that an item comes to, and their operands.
Waits = Iterator[tuple[Instruction, list[Any]]]


class Machine:
    def __init__(
        self, program: Program, job: Job, launch: Launch, buffers: dict[str, Memory], lanes: int
    ) -> None:
        self._program, self._launch, function = program, launch, program.function
        self._local, self._global = ([*launch[n], 1, 1][:3] for n in ("local_size", "global_size"))
        self._groups = [
            whole // part for whole, part in zip(self._global, self._local, strict=True)
        ]
        self._registers, self._lanes = list(program.registers), lanes
        self._passed: dict[Allocation, Memory] = {}
        self._blank = {
            each: (each.data or bytes(each.size)) for each in function.allocations() if each.size
        }
        for parameter in function.parameters:
            self._bind(job, parameter, buffers)
        self._together = function.has_barrier
        self.parts = math.prod(self._groups if self._together else self._global)
        self.spent = 0
        self.written = {self._passed[each] for each in function.written() & self._passed.keys()}
        updated = (i.memory for i in function.instructions() if i.op == "atomic")
        self.updated = {self._passed[each] for each in updated if each in self._passed}

    def _bind(self, job: Job, parameter: Parameter, buffers: dict[str, Memory]) -> None:
        target, role = parameter.target, parameter.role
        kind, content = self._launch["arguments"][parameter.argument]
        if isinstance(target, Value):
            if role == "argument":
                bits = int.from_bytes(bytes.fromhex(content), "little")
            elif role == "sub_group_size":
                bits = self._lanes
            else:
                bits = int(given_number(job, self._launch, role, parameter.argument)) % 2**64
            value = number_of(bits, target.type) if target.type.is_float else bits
            register = self._program.register(target)
            self._registers += [None] * (register + 1 - len(self._registers))
            self._registers[register] = value
        elif role == "argument" and kind == "buffer":
            self._passed[target] = buffers[content]
        elif role == "argument":
            self._blank[target] = bytes(content) if kind == "local" else bytes.fromhex(content)

    def run(self, part: int, limit: int, watcher: Watcher) -> None:
        """Raises `Error` once `spent` passes the limit."""
        self._part, self._limit, self._watcher = part, limit, watcher
        shared = self._passed | self._memories(Space.LOCAL, Space.CONSTANT)
        if self._together:
            first = np.unravel_index(part, self._groups, "F") * np.array(self._local)
            offsets = np.unravel_index(range(math.prod(self._local)), self._local, "F")
            places = (np.transpose(offsets) + first).tolist()
        else:
            places = [list(map(int, np.unravel_index(part, self._global, "F")))]
        self._in_step(
            [self._item(place, shared | self._memories(Space.PRIVATE)) for place in places]
        )

    def _memories(self, *spaces: Space) -> dict[Allocation, Memory]:
        return {each: Memory(data) for each, data in self._blank.items() if each.space in spaces}

    def _in_step(self, items: list[Waits]) -> None:
        """Sub-groups go on past their own barriers first, and then all past the group's."""
        stops = [next(item, None) for item in items]
        while any(stops):
            going = {number: stop for number, stop in enumerate(stops) if stop and stop[1]}
            for number, (barrier, [width]) in going.items():
                fellows = stops[number - number % width :][:width]
                if any(stop is None or stop[0] is not barrier for stop in fellows):
                    raise beyond(barrier, "a sub-group whose lanes part")
            for number in going or range(len(items)):
                stops[number] = next(items[number], None)

    def _item(self, place: list[int], memories: dict[Allocation, Memory]) -> Waits:
        blocks, registers = self._program.blocks, list(self._registers)
        label, came_from = ENTRY, ENTRY
        while True:
            block = blocks[label]
            self.spent += block.cost
            if self.spent > self._limit:
                raise Error("it would take too long")
            for target, value in [(t, registers[s]) for t, s in block.phis.get(came_from, ())]:
                registers[target] = value
            for operation, result, operands, instruction in block.steps:
                values = [registers[operand] for operand in operands]
                if operation:
                    registers[result] = operation(*values)
                elif instruction.is_access:
                    registers[result] = self._access(instruction, memories, *values)
                elif instruction.op == "query":
                    registers[result] = self._query(instruction.name, values[0], place)
                elif instruction.op == "barrier":
                    yield instruction, values
                elif instruction.name == WATCH:
                    self._watcher(instruction.site or 0, *values)
            if not instruction.labels:
                return
            came_from, label = label, instruction.labels[0 if all(values) else 1]

    def _query(self, name: str, dimension: int, place: list[int]) -> int:
        if name == "get_work_dim":
            return len(self._launch["global_size"])
        if dimension > 2:
            return 1 if "size" in name or name == "get_num_groups" else 0
        offset, size = [*self._launch["offset"], 0, 0][dimension], self._local[dimension]
        return {
            "get_global_id": place[dimension] + offset,
            "get_local_id": place[dimension] % size,
            "get_group_id": place[dimension] // size,
            "get_global_offset": offset,
            "get_global_size": self._global[dimension],
            "get_local_size": size,
            "get_num_groups": self._groups[dimension],
        }[name]

    def _access(
        self,
        access: Instruction,
        memories: dict[Allocation, Memory],
        offset: int,
        guard: int,
        *rest: Any,
    ) -> Any:
        type, memory = access.accessed_type, memories[access.memory]
        if not guard:
            return gmpy2.mpfr(0) if type.is_float else 0
        try:
            if access.op == "store":
                bits = bits_of(rest[0], type) if type.is_float else rest[0]
                return memory.store(offset, type.size, bits, self._part)
            bits = memory.load(offset, type.size)
            if access.op == "atomic":
                memory.store(offset, type.size, _updated(access, bits, *rest), self._part)
        except Torn:
            raise beyond(access, "an access to part of a float, or out of bounds") from None
        return number_of(bits, type) if type.is_float else bits


def _updated(atomic: Instruction, old: int, *operands: int) -> int:
    name, type = atomic.name, atomic.value.type
    if name == "xchg":
        return operands[0]
    if name == "cmpxchg":
        return operands[1] if old == operands[0] else old
    if name in ("min", "max"):
        has_sign = "signed" in atomic.flags
        choose = min if name == "min" else max
        return choose(old, *operands, key=lambda bits: signed(bits, type) if has_sign else bits)
    function = INTEGER_OPERATIONS[{"inc": "add", "dec": "sub"}.get(name, name)]
    return int(function(old, *(operands or [1])) % 2**type.bits)
