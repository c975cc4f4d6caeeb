"""Fills all that a kernel could read before writing it with a byte that the host chooses.

A read that finds nothing but that byte is marked. Runs with other bytes then show whether it
matters. With zero, which the first run has, nothing is marked.
"""

from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.control import fill
from fpviz.compiler.ir.core import (
    ENTRY,
    INTEGERS,
    Allocation,
    Constant,
    Function,
    Instruction,
    Operand,
    Type,
    Undefined,
)
from fpviz.compiler.ir.signature import Space

UNSET = "unset"  # The kind of its checks.
_MOVES = ("phi", "select", "copy", "bitcast")


def _uses_operands(instruction: Instruction) -> bool:
    """What goes into a variable that is kept in memory is found when that is read."""
    is_kept = instruction.op == "store" and instruction.memory.space is Space.PRIVATE
    return instruction.op not in _MOVES and not is_kept


def _blank_memory(function: Function) -> dict[Allocation, Type]:
    """Each with the type to fill it in. What fpviz adds for itself has no label."""
    passed = {parameter.target for parameter in function.parameters}
    accesses = function.accesses()
    read = {access.memory for access in accesses if access.op != "store"}
    types: dict[Allocation, Type] = {}
    for access in accesses:
        memory, type = access.memory, access.accessed_type
        own = memory.space is Space.PRIVATE and memory not in passed and memory.data is None
        if (own or memory.space is Space.LOCAL) and memory.label and memory in read:
            alike = types.get(memory, type) is type and not access.alignment
            types[memory] = type if alike else Type.I8
    return types


def _blank_values(function: Function) -> dict[Operand, str]:
    """Those that may be a variable's which was never assigned, with its name."""
    instructions = list(function.instructions())
    operands = (operand for instruction in instructions for operand in instruction.operands)
    names: dict[Operand, str] = {
        o: o.name for o in operands if isinstance(o, Undefined) and o.type is not Type.BOOL
    }
    moves = [instruction for instruction in instructions if instruction.op in _MOVES]
    count = 0
    while count < len(names):
        count = len(names)
        for move in moves:
            for operand in (operand for operand in move.operands if operand in names):
                names.setdefault(move.value, names[operand])
    return names


@dataclass(frozen=True)
class Unset:
    def __call__(self, function: Function) -> Function:
        memories, values = _blank_memory(function), _blank_values(function)
        uses = filter(_uses_operands, function.instructions())
        if memories or any(operand in values for use in uses for operand in use.operands):
            return _Filling(function, memories, values).run()
        return function


class _Filling:
    def __init__(
        self, function: Function, memories: dict[Allocation, Type], values: dict[Operand, str]
    ) -> None:
        self.builder = builder = Builder(function)
        self.memories, self.values = memories, values
        # By way of memory, from which `Guard` sees that it differs from run to run.
        cell = builder.variable("fill", Type.I64)
        builder.store(builder.host_value("fill", Type.I64), cell)
        self.fill = builder.load(Type.I64, cell)
        self.marking = builder.compare("ne", self.fill, 0)
        self.checks: dict[tuple[str, str, int], Constant] = {}

    def _filled(self, type: Type) -> Operand:
        return self.builder.bitcast(self.builder.resize(self.fill, INTEGERS[type.size]), type)

    def run(self) -> Function:
        builder = self.builder
        filled: dict[Operand, Operand] = {
            o: self._filled(o.type) for o in self.values if isinstance(o, Undefined)
        }
        for _, instruction in builder.walk():
            if instruction is builder.original.blocks[ENTRY][0]:
                self._fill_memory()
            operands = tuple(filled.get(operand, operand) for operand in instruction.operands)
            if _uses_operands(instruction):
                for operand, taken in zip(instruction.operands, operands, strict=True):
                    if operand in self.values:
                        variable = Allocation("", Space.PRIVATE, 0, self.values[operand])
                        self._mark(taken, variable, self.marking)
            builder.append(replace(instruction, operands=operands))
            if instruction.allocation in self.memories and instruction.op in ("load", "atomic"):
                self._mark_read(instruction)
        return builder.finish()

    def _fill_memory(self) -> None:
        builder = self.builder
        for memory, type in self.memories.items():
            fill(builder, memory, self._filled(type))
        if any(memory.space is Space.LOCAL for memory in self.memories):
            builder.effect("barrier")

    def _mark_read(self, access: Instruction) -> None:
        wanted = self.builder.binary("and", self.marking, access.operands[1])
        self._mark(access.value, access.memory, wanted)

    def _mark(self, value: Operand, memory: Allocation, wanted: Operand) -> None:
        builder, bits = self.builder, INTEGERS[value.type.size]
        blank = builder.compare("eq", builder.bitcast(value, bits), builder.resize(self.fill, bits))
        if (key := (memory.label, builder.location.file, builder.location.line)) not in self.checks:
            self.checks[key] = builder.new_check(UNSET, memory)
        builder.report("fpviz_mark", builder.all(wanted, blank), self.checks[key])
