"""Writes a function, instruction by instruction. Front ends and passes both use it."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from fpviz.compiler.ir.core import (
    ENTRY,
    FALSE,
    INTEGERS,
    NOWHERE,
    TRUE,
    Allocation,
    Check,
    Constant,
    Function,
    Instruction,
    Operand,
    Parameter,
    Type,
    Value,
)
from fpviz.compiler.ir.flow import graph, reverse_postorder
from fpviz.compiler.ir.signature import Space

SIGNED = frozenset({"signed"})


class Builder:
    """Starts from `original`'s parameters and sites, and from none of its instructions.

    A pass goes through `walk` and appends each instruction, or what replaces it. Values keep
    their numbers, so a replacement need only define the same value.
    """

    def __init__(self, original: Function) -> None:
        self.original = original
        self.parameters = list(original.parameters)
        self.sites = list(original.sites)
        self.checks = list(original.checks)
        self.subroutines: dict[Hashable, Function] = {f.name: f for f in original.subroutines}
        self.blocks: dict[int, list[Instruction]] = {ENTRY: []}
        self.label = ENTRY
        self.location = NOWHERE
        defined = [i.result for i in original.instructions()] + [p.target for p in self.parameters]
        self._values = max((v.number for v in defined if isinstance(v, Value)), default=-1)
        self._labels = max(original.blocks, default=ENTRY)
        self._names = {a.name for a in original.allocations()}
        self._names |= {p.target.name for p in self.parameters if isinstance(p.target, Allocation)}
        # A block that was split ends in another block, which is what its successors' phis see.
        self.ends: dict[int, int] = {}

    def walk(self) -> Iterator[tuple[int, Instruction]]:
        """Each original instruction, with the builder standing in its block."""
        for label, block in self.original.blocks.items():
            self.enter(label)
            for instruction in block:
                self.location = instruction.location
                yield label, instruction
            self.ends[label] = self.label

    def only(self, is_wanted: Callable[[Instruction], bool]) -> Iterator[Instruction]:
        """As `walk`, for a pass that replaces some instructions. The others are kept."""
        for _, instruction in self.walk():
            if is_wanted(instruction):
                yield instruction
            else:
                self.append(instruction)

    def finish(self) -> Function:
        for subroutine in self.subroutines.values():
            self._provide(subroutine)
        edges = graph(self.blocks)
        order = reverse_postorder(edges)
        reached = set(order)

        def reconnect(phi: Instruction) -> Instruction:
            pairs = zip(phi.labels, phi.operands, strict=True)
            moved = {self.ends.get(label, label): operand for label, operand in pairs}
            kept = {label: operand for label, operand in moved.items() if label in reached}
            return replace(phi, labels=tuple(kept), operands=tuple(kept.values()))

        blocks = {
            label: [reconnect(i) if i.op == "phi" else i for i in self.blocks[label]]
            for label in order
        }
        return replace(
            self.original,
            parameters=tuple(self.parameters),
            blocks=blocks,
            sites=tuple(self.sites),
            checks=tuple(self.checks),
            subroutines=tuple(self.subroutines.values()),
        )

    def _provide(self, subroutine: Function) -> None:
        """A subroutine gets what comes from the host through its kernel."""
        for parameter in subroutine.parameters:
            if isinstance(parameter.target, Allocation):
                self.host_memory(parameter.role)
            elif parameter.role != "argument":
                self.host_value(parameter.role, parameter.target.type, parameter.argument)

    def new_value(self, type: Type) -> Value:
        self._values += 1
        return Value(self._values, type)

    def new_label(self) -> int:
        self._labels += 1
        return self._labels

    def allocate(self, name: str, space: Space, size: int | None, **fields: Any) -> Allocation:
        unique, count = name, len(self._names)
        while unique in self._names:
            unique, count = f"{name}{count}", count + 1
        self._names.add(unique)
        return Allocation(unique, space, size, **fields)

    def variable(self, name: str, type: Type) -> Allocation:
        """A private cell that starts at zero. The driver's compiler keeps it in a register."""
        return self.allocate(name, Space.PRIVATE, type.size, data=b"")

    def host_value(self, role: str, type: Type, argument: int = 0) -> Value:
        """The parameter with this role, which is added on first use."""
        for parameter in self.parameters:
            if (parameter.role, parameter.argument) == (role, argument):
                assert isinstance(parameter.target, Value)
                return parameter.target
        value = self.new_value(type)
        self.parameters.append(Parameter(value, role, argument))
        return value

    def host_memory(self, role: str) -> Allocation:
        for parameter in self.parameters:
            if parameter.role == role:
                assert isinstance(parameter.target, Allocation)
                return parameter.target
        allocation = self.allocate(role, Space.GLOBAL, None, restrict=True)
        self.parameters.append(Parameter(allocation, role))
        return allocation

    def argument_of(self, memory: Allocation) -> int:
        [argument] = (p.argument for p in self.parameters if p.target == memory)
        return argument

    def size_of(self, memory: Allocation) -> Operand:
        if memory.size is None:
            return self.host_value("size", Type.I64, self.argument_of(memory))
        return Constant(Type.I64, memory.size)

    def enter(self, label: int) -> None:
        self.label = label
        self.blocks.setdefault(label, [])

    def append(self, instruction: Instruction) -> None:
        block = self.blocks[self.label]
        # A phi may be written last, when the values that come round a loop are known.
        late = instruction.op == "phi" and any(other.op != "phi" for other in block[-1:])
        block.insert(0 if late else len(block), instruction)

    def effect(self, op: str, *operands: Operand, **fields: Any) -> None:
        self.append(Instruction(op, None, operands, location=self.location, **fields))

    def emit(self, op: str, type: Type, *operands: Operand, **fields: Any) -> Value:
        result = self.new_value(type)
        self.append(Instruction(op, result, operands, location=self.location, **fields))
        return result

    def copy_of(self, instruction: Instruction, type: Type | None = None, **changes: Any) -> Value:
        """Appends the instruction with a result of its own, by default of the same type."""
        result = self.new_value(type or instruction.value.type)
        self.append(replace(instruction, result=result, **changes))
        return result

    def define(self, result: Value, operand: Operand) -> None:
        self.append(Instruction("copy", result, (operand,), location=self.location))

    def binary(self, op: str, left: Operand, right: Operand | int, **fields: Any) -> Operand:
        """Folds integer constants, so that constant offsets can be seen to be in bounds."""
        right = _operand(right, left.type)
        if op in ("add", "mul") and isinstance(right, Constant):
            if isinstance(left, Constant):
                total = left.bits + right.bits if op == "add" else left.bits * right.bits
                return Constant.of(left.type, total)
            if right.bits == (1 if op == "mul" else 0):
                return left
        if op == "add" and left == Constant(left.type, 0):
            return right
        if op == "and" and TRUE in (left, right):
            return right if left == TRUE else left
        return self.emit(op, left.type, left, right, **fields)

    def add(self, left: Operand, right: Operand | int) -> Operand:
        return self.binary("add", left, right)

    def mul(self, left: Operand, right: Operand | int) -> Operand:
        return self.binary("mul", left, right)

    def compare(self, predicate: str, left: Operand, right: Operand | int) -> Value:
        op = "fcmp" if left.type.is_float else "icmp"
        return self.emit(op, Type.BOOL, left, _operand(right, left.type), name=predicate)

    def invert(self, condition: Operand) -> Operand:
        return self.binary("xor", condition, TRUE)

    def all(self, *conditions: Operand) -> Operand:
        return reduce(partial(self.binary, "and"), conditions, TRUE)

    def any(self, *conditions: Operand) -> Operand:
        return reduce(partial(self.binary, "or"), conditions or [FALSE])

    def builtin(self, name: str, left: Operand, right: Operand | int) -> Value:
        return self.emit("builtin", left.type, left, _operand(right, left.type), name=name)

    def select(self, condition: Operand, chosen: Operand, other: Operand) -> Operand:
        if chosen == other or condition == TRUE:
            return chosen
        if condition == FALSE:
            return other
        return self.emit("select", chosen.type, condition, chosen, other)

    def resize(self, operand: Operand, type: Type, signed: bool = False) -> Operand:
        if isinstance(operand, Constant):
            return Constant.of(type, operand.signed if signed else operand.bits)
        if operand.type is type:
            return operand
        op = "trunc" if type.bits < operand.type.bits else "sext" if signed else "zext"
        return self.emit(op, type, operand)

    def convert(self, operand: Operand, type: Type) -> Operand:
        """Between floating-point types, to nearest."""
        return operand if operand.type is type else self.emit("convert", type, operand)

    def bitcast(self, operand: Operand, type: Type) -> Operand:
        # A double's bits depend on the device: one without doubles holds a pair of floats.
        if isinstance(operand, Constant) and operand.type is not Type.DOUBLE:
            return Constant(type, operand.bits)
        return operand if operand.type is type else self.emit("bitcast", type, operand)

    def bits(self, operand: Operand) -> Operand:
        return self.bitcast(operand, INTEGERS[operand.type.size])

    def cut(self, operand: Operand, byte: int, size: int) -> Operand:
        """Some of its bytes, as an integer."""
        whole = self.bits(operand)
        return self.resize(self.binary("lshr", whole, 8 * byte) if byte else whole, INTEGERS[size])

    def joined(self, pieces: Mapping[int, Operand], type: Type) -> Operand:
        """The pieces go by the byte at which they start."""
        placed = []
        for byte, piece in pieces.items():
            wide = self.resize(self.bits(piece), INTEGERS[type.size])
            placed.append(self.binary("shl", wide, 8 * byte) if byte else wide)
        return self.bitcast(self.any(*placed), type)

    def helper(self, name: str, type: Type, *operands: Operand, **fields: Any) -> Value:
        """Call a function of `render/device`."""
        return self.emit("helper", type, *operands, name=name, **fields)

    def math(self, name: str, type: Type, *operands: Operand, **fields: Any) -> Value:
        return self.emit("math", type, *operands, name=name, **fields)

    def atomic(self, name: str, memory: Allocation, *operands: Operand) -> Value:
        """The operands start with an offset and a guard."""
        return self.emit("atomic", operands[-1].type, *operands, name=name, allocation=memory)

    def report(self, name: str, *operands: Operand) -> None:
        """Call one that writes to the status buffer."""
        self.effect("helper", *operands, name=name, allocation=self.host_memory("status"))

    def query(self, name: str, dimension: int) -> Value:
        asked, flags = Constant(Type.I32, dimension), frozenset({"internal"})
        return self.emit("query", Type.I64, asked, name=name, flags=flags)

    def linear_id(self, position: str, extent: str) -> Operand:
        """A position in three dimensions as one number; the first dimension varies fastest."""
        linear: Operand = self.query(position, 2)
        for dimension in (1, 0):
            scaled = self.binary("mul", linear, self.query(extent, dimension))
            linear = self.binary("add", scaled, self.query(position, dimension))
        return linear

    def local_id(self) -> Operand:
        return self.linear_id("get_local_id", "get_local_size")

    def volume(self, extent: str) -> Operand:
        area = self.binary("mul", self.query(extent, 0), self.query(extent, 1))
        return self.binary("mul", area, self.query(extent, 2))

    def load(
        self, type: Type, memory: Allocation, offset: Operand | int = 0, guard: Operand = TRUE
    ) -> Value:
        return self.emit("load", type, _operand(offset, Type.I64), guard, allocation=memory)

    def store(
        self, value: Operand, memory: Allocation, offset: Operand | int = 0, guard: Operand = TRUE
    ) -> None:
        self.effect("store", _operand(offset, Type.I64), guard, value, allocation=memory)

    def jump(self, target: int) -> None:
        self.effect("jump", labels=(target,))

    def go_to(self, label: int) -> None:
        """Ends this block with a jump, and goes on in that one."""
        self.jump(label)
        self.enter(label)

    def branch(self, condition: Operand, taken: int, other: int) -> None:
        self.effect("branch", condition, labels=(taken, other))

    def jump_if(self, condition: Operand, target: int) -> None:
        stay = self.new_label()
        self.branch(condition, target, stay)
        self.enter(stay)

    def new_check(self, kind: str, allocation: Allocation | None = None) -> Constant:
        """The number under which the device reports something about this place. Never zero."""
        self.checks.append(Check(kind, self.location, allocation))
        return Constant(Type.I32, len(self.checks))


def _operand(given: Operand | int, type: Type) -> Operand:
    return Constant.of(type, given) if isinstance(given, int) else given
