"""A kernel as nvcc's optimiser leaves it, as far as that decides what is fused.

Nothing is rewritten here, since sites must stay where the source has them. Each value is only given
a `Form`, and values that the optimiser would merge are given one `name`.
"""

import math
import operator
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeGuard

import numpy as np

from fpviz.compiler.ir.core import (
    ENTRY,
    TRUE,
    Allocation,
    Constant,
    Function,
    Instruction,
    Operand,
    Type,
    Undefined,
    Value,
)
from fpviz.compiler.ir.flow import graph
from fpviz.compiler.ir.functions import ARITHMETIC, ROUNDING_MODES
from fpviz.compiler.ir.signature import Space

_FOLDS = {"fadd": operator.add, "fsub": operator.sub, "fmul": operator.mul}
_FOLDS |= {"fdiv": operator.truediv, "add": operator.add, "sub": operator.sub, "mul": operator.mul}
_COMMUTING = ("fadd", "fmul", "add", "mul", "and", "or", "xor")
_OPERATORS = ("fadd", "fsub", "fmul", "fdiv")
_MOST_PLACES = 128  # Of memory, whose contents are remembered. This keeps the work linear.
_IMPURE = ("phi", "load", "atomic", "helper")


class _Place(NamedTuple):
    memory: Allocation
    terms: Hashable  # What its offset is computed from.
    shift: int  # A constant that is added to that.
    type: Type

    def may_overlap(self, other: "_Place") -> bool:
        if self.memory != other.memory:
            both_global = self.memory.space is other.memory.space is Space.GLOBAL
            return both_global and not (self.memory.restrict or other.memory.restrict)
        near = -self.type.size < self.shift - other.shift < other.type.size
        return near or self.terms != other.terms


_Memory = dict[_Place, Operand]  # What each place is known to hold.


@dataclass(frozen=True)
class Form:
    op: str
    operands: tuple[Operand, ...]
    source: Instruction  # It has the site.
    is_free: bool = False  # An operator of the source, which the compiler may fuse.


class Simplified:
    def __init__(self, function: Function, fixed: set[int]) -> None:
        """The sites that are `fixed` were asked for by name, as with `__fmul_rn`."""
        self._fixed, self._users = fixed, function.users()
        self.after = graph(function.blocks)
        self.dominators, self.before = self.after.dominators(ENTRY), self.after.reversed()
        self.forms: dict[Operand, Form] = {}
        self.blocks: dict[Operand, int] = {}
        self.constants: set[Operand] = set()  # Known to the compiler, though not worked out here.
        self.dead_stores: set[int] = set()  # By `id`.
        self._equals: dict[Operand, Operand] = {}  # What a copy or a load merely passes on.
        self._names: dict[Operand, Operand] = {}
        self._seen: dict[Hashable, list[Value]] = defaultdict(list)
        self._clobbers = [(n, i) for n, i in function.labelled() if _clobbers_memory(i)]
        memories: dict[int, _Memory] = {}
        for label, block in function.blocks.items():
            memories[label] = memory = self._memory_at(label, memories)
            unread: dict[_Place, Instruction] = {}
            for instruction in block:
                if instruction.result:
                    self.blocks[instruction.result] = label
                    self._define(instruction)
                if instruction.is_access or _clobbers_memory(instruction):
                    self._access(instruction, memory, unread)

    def origin(self, operand: Operand) -> Operand:
        while operand in self._equals:
            operand = self._equals[operand]
        return operand

    def name(self, operand: Operand) -> Operand:
        """The same for all that are computed only once. A constant is its own."""
        operand = self.origin(operand)
        return self._names.get(operand, operand)

    def signed(self, operand: Operand) -> tuple[int, Operand]:
        """With its negations taken off."""
        sign, operand = 1, self.origin(operand)
        while (form := self.forms.get(operand)) and form.op == "fneg":
            sign, operand = -sign, self.origin(form.operands[0])
        return sign, operand

    def number(self, operand: Operand) -> float | None:
        name = self.name(operand)
        return name.real if _is_known(name) and name.type.is_float else None

    def is_constant(self, operand: Operand) -> bool:
        return isinstance(name := self.name(operand), Constant) or name in self.constants

    def dominates(self, label: int, other: int) -> bool:
        while other not in (label, ENTRY):
            other = self.dominators[other]
        return other == label

    def stays(self, load: Instruction, labels: set[int]) -> bool:
        """Nothing in those blocks can change what it reads."""
        memory: _Memory = {self._place(load): load.value}
        for instruction in (i for n, i in self._clobbers if n in labels):
            self._forget(instruction, memory)
        return bool(memory) and "volatile" not in load.flags

    def _define(self, instruction: Instruction) -> None:
        result, operands = instruction.value, instruction.operands
        is_operator = instruction.op in _OPERATORS and instruction.site is not None
        is_free = is_operator and instruction.site not in self._fixed
        form = Form(instruction.op, operands, instruction, is_free)
        if form.op in ("copy", "phi") and len(set(operands)) == 1:
            self._equals[result] = operands[0]
        elif form.op not in (*_IMPURE, "query") and all(map(self.is_constant, operands)):
            self.constants.add(result)
            self._names[result] = self._folded(instruction) or result
        elif simpler := self._simpler(result, self._narrowed(form) or form):
            self.forms[result] = simpler
            self._merge(result, simpler)

    def _folded(self, instruction: Instruction) -> Constant | None:
        op, type = instruction.op, instruction.value.type
        known = [o for o in map(self.name, instruction.operands) if _is_known(o)]
        if len(known) < len(instruction.operands):
            return None
        is_signed = "signed" in instruction.flags or op == "sext"
        numbers = [o.real if o.type.is_float else o.signed if is_signed else o.bits for o in known]
        with np.errstate(all="ignore"):
            if op in _FOLDS:
                first = np.float64(numbers[0]) if type.is_float else numbers[0]
                return Constant.of(type, _FOLDS[op](first, numbers[1]))
            if op in ("fneg", "zext", "sext", "trunc") or (op == "convert" and type.is_float):
                return Constant.of(type, -numbers[0] if op == "fneg" else numbers[0])
        return None

    def _narrowed(self, form: Form) -> Form | None:
        """One operation in double, from floats to a float, is done in float."""
        if not form.source.is_between_floats or form.source.value.type is not Type.FLOAT:
            return None
        if form.source.flags & {*ROUNDING_MODES, "bf16"}:
            return None
        wide = form.operands[0]
        inner = self.forms.get(wide)
        if wide.type is not Type.DOUBLE or not inner or not inner.is_free:
            return None
        operands = [self._as_float(operand) for operand in inner.operands]
        if len(self._users[wide]) > 1 or None in operands:
            return None
        return replace(inner, operands=tuple(filter(None, operands)))

    def _as_float(self, double: Operand) -> Operand | None:
        if (number := self.number(double)) is not None:
            with np.errstate(over="ignore"):
                narrow = Constant.of(Type.FLOAT, number)
            return narrow if narrow.real == number else None
        form = self.forms.get(self.origin(double))
        widens = form and form.op == "convert" and form.operands[0].type is Type.FLOAT
        return form.operands[0] if form and widens else None

    def _simpler(self, result: Value, form: Form) -> Form | None:
        """None if it turns out to be one of its operands."""
        # Arithmetic on 16 bits is inline PTX, which the optimiser cannot look into.
        if not form.is_free or is_narrow(form):
            return form
        divisor = self.number(form.operands[1]) if form.op == "fdiv" else None
        if divisor and abs(math.frexp(divisor)[0]) == 0.5 and abs(math.log2(abs(divisor))) <= 126:
            inverse = Constant.of(result.type, 1 / divisor)
            form = replace(form, op="fmul", operands=(form.operands[0], inverse))
        for factor, other in (form.operands, form.operands[::-1]) if form.op == "fmul" else ():
            if self.number(factor) == 1:
                self._equals[result] = other
                return None
            if self.number(factor) == -1:
                return Form("fneg", (other,), form.source)
        return form

    def _merge(self, result: Value, form: Form) -> None:
        if form.op in _IMPURE or (form.op in ARITHMETIC and is_narrow(form)):
            return
        names = [self.name(operand) for operand in form.operands]
        source = form.source
        listed = frozenset(names) if form.op in _COMMUTING else tuple(names)
        flags = source.flags - {"signed"} if form.op in _FOLDS else source.flags
        earlier = self._seen[
            form.op, result.type, listed, source.name, source.part, flags, form.is_free
        ]
        for other in earlier:
            if self.dominates(self.blocks[other], self.blocks[result]):
                self._names[result] = other
                return
        earlier.append(result)

    def _memory_at(self, label: int, memories: dict[int, _Memory]) -> _Memory:
        if label == ENTRY:
            return {}
        above = self.dominators[label]
        memory = dict(memories[above])
        if len(self.before[label]) > 1 and memory:
            between = self.before.descendants(label, avoiding={above})
            for instruction in (i for n, i in self._clobbers if n in between):
                self._forget(instruction, memory)
        return memory

    def _place(self, access: Instruction) -> _Place:
        return _Place(access.memory, *self._linear(access.operands[0]), access.accessed_type)

    def _linear(self, offset: Operand, depth: int = 8) -> tuple[Hashable, int]:
        name = self.name(offset)
        if isinstance(name, Constant):
            return None, name.signed
        form = self.forms.get(name)
        if not form or not depth or form.op not in ("add", "mul", "sext"):
            return name, 0
        (left, a), *rest = (self._linear(operand, depth - 1) for operand in form.operands)
        if form.op == "sext":
            return left, a
        [(right, b)] = rest
        if form.op == "add":
            return (left, right) if left and right else left or right, a + b
        return (("times", left, b), a * b) if right is None else (name, 0)

    def _access(
        self, instruction: Instruction, memory: _Memory, unread: dict[_Place, Instruction]
    ) -> None:
        is_plain = instruction.op in ("load", "store") and "volatile" not in instruction.flags
        if not is_plain or instruction.operands[1] != TRUE:
            self._forget(instruction, memory)
            unread.clear()
            return
        place = self._place(instruction)
        for known in (memory, unread):
            if len(known) > _MOST_PLACES:
                del known[next(iter(known))]
        if instruction.op == "store":
            if place in unread:
                self.dead_stores.add(id(unread[place]))
            self._forget(instruction, memory)
            memory[place], unread[place] = instruction.operands[2], instruction
        elif place in memory:
            self._equals[instruction.value] = memory[place]
        else:
            memory[place] = instruction.value
            for other in [other for other in unread if place.may_overlap(other)]:
                del unread[other]

    def _forget(self, instruction: Instruction, memory: _Memory) -> None:
        if not _clobbers_memory(instruction):
            return
        written = self._place(instruction) if instruction.is_access else None
        for place in list(memory):
            is_open = place.memory.space is not Space.PRIVATE
            is_open |= place.memory == instruction.allocation
            if written.may_overlap(place) if written else is_open:
                del memory[place]


def _is_known(operand: Operand) -> TypeGuard[Constant]:
    """A read of an unset variable must stay one, so that it is found."""
    return isinstance(operand, Constant) and not isinstance(operand, Undefined)


def is_narrow(form: Form) -> bool:
    return form.source.value.type is Type.HALF or "bf16" in form.source.flags


def _clobbers_memory(instruction: Instruction) -> bool:
    return instruction.op in ("store", "atomic", "barrier", "fence")
