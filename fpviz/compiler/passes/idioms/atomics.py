"""Recognises what a kernel's atomics do to floats.

No device can update a value and its shadow in one step, so the shadow is updated on its own, by an
operation that gives the same result in any order: a sum of errors, or a maximum of references.
"""

from dataclasses import dataclass, field

from fpviz.compiler.ir.core import Constant, Function, Instruction, Operand
from fpviz.compiler.ir.signature import Space

# Which operands of an operation can be the cell's old value.
_SUMS = {"fadd": (0, 1), "fsub": (0,), "fma": (2,), "mad": (2,)}
_EXTREMES = dict.fromkeys(("fmin", "fmax", "min", "max"), (0, 1))


@dataclass(frozen=True)
class Update:
    """What a compare-and-swap loop does between reading a cell and swapping it."""

    old: Operand  # The float that it read.
    steps: tuple[Instruction, ...]  # Conversions and one operation, from `old` to the new float.
    operation: Instruction
    other: Operand  # For a minimum or maximum, the candidate.

    @property
    def is_sum(self) -> bool:
        return (self.operation.name or self.operation.op) in _SUMS


@dataclass
class Atomics:
    updates: dict[Operand, Update] = field(default_factory=dict)  # By the swap's result.
    # For an integer minimum or maximum of a float's bits, that float.
    candidates: dict[Operand, Operand] = field(default_factory=dict)
    # Comparisons of floats that only ask whether a swap succeeded.
    verdicts: set[Operand] = field(default_factory=set)
    exchanges_floats: bool = False
    # It adds by taking a cell's value out, and putting the sum back, with two exchanges.
    adds_by_exchange: bool = False

    @property
    def needs_differences(self) -> bool:
        return self.exchanges_floats or any(update.is_sum for update in self.updates.values())


class _Tracer:
    def __init__(self, function: Function) -> None:
        self.definitions = function.definitions()

    def back(self, operand: Operand) -> tuple[Operand, list[Instruction]]:
        """Where a number comes from, and the changes of type on the way, earliest first."""
        steps: list[Instruction] = []
        while (step := self.definitions.get(operand)) and (
            step.op in ("bitcast", "copy") or step.is_between_floats
        ):
            steps.insert(0, step)
            operand = step.operands[0]
        return operand, steps

    def identity(self, operand: Operand) -> object:
        """C11's compare-exchange keeps the expected value in a variable, and reads it twice."""
        origin = self.back(operand)[0]
        load = self.definitions.get(origin)
        is_private = load and load.op == "load" and load.memory.space is Space.PRIVATE
        if load and is_private and isinstance(load.operands[0], Constant):
            return load.memory, load.operands[0]
        return origin

    def update(self, swap: Instruction) -> Update | None:
        expected, desired = swap.operands[2:]
        origin, after = self.back(desired)
        operation = self.definitions.get(origin)
        if operation is None or not origin.type.is_float:
            return None
        for index in (_SUMS | _EXTREMES).get(operation.name or operation.op, ()):
            if self.identity(operation.operands[index]) == self.identity(expected):
                before = self.back(operation.operands[index])[1]
                steps = [step for step in (*before, operation, *after) if step.op != "bitcast"]
                steps = [step for step in steps if step.value.type.is_float]
                old = operation.operands[index] if steps[0] is operation else steps[0].operands[0]
                return Update(old, tuple(steps), operation, operation.operands[index - 1])
        return None

    def is_exchange(self, operand: Operand) -> bool:
        source = self.definitions.get(self.back(operand)[0])
        return source is not None and (source.op, source.name) == ("atomic", "xchg")


def find_atomics(function: Function) -> Atomics:
    found, atomics = Atomics(), [i for i in function.instructions() if i.op == "atomic"]
    if not atomics:
        return found
    tracer, outcomes = _Tracer(function), []
    for atomic in atomics:
        origin, steps = tracer.back(atomic.operands[-1])
        floats = [step.operands[0] for step in steps if step.operands[0].type.is_float]
        if atomic.name == "cmpxchg":
            outcomes.append({atomic.value, tracer.identity(atomic.operands[2])})
            if update := tracer.update(atomic):
                found.updates[atomic.value] = update
        elif atomic.name in ("min", "max") and floats:
            found.candidates[atomic.value] = floats[-1]
        elif atomic.name == "xchg" and floats:
            found.exchanges_floats = True
            total = tracer.definitions.get(origin)
            if total and total.op in _SUMS and any(map(tracer.is_exchange, total.operands)):
                found.adds_by_exchange = True
    for test in function.instructions():
        if test.op == "fcmp" and set(map(tracer.identity, test.operands)) in outcomes:
            found.verdicts.add(test.value)
    return found


def tickets(function: Function) -> list[Instruction]:
    """The atomics whose results are used, and so differ with the order in which work-items come."""
    used = {operand for instruction in function.instructions() for operand in instruction.operands}
    updates = find_atomics(function).updates
    atomics = (instruction for instruction in function.instructions() if instruction.op == "atomic")
    return [atomic for atomic in atomics if atomic.value in used and atomic.value not in updates]
