"""Finds additions that round to a whole number on purpose, as in `(x + 0x1.8p23f) - 0x1.8p23f`.

A wider reference would keep the fraction that the kernel means to drop, and a correct `exp` would
look wrong. So such an addition is marked, and is then a decision like `rint`.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fpviz.compiler.ir.core import Allocation, Constant, Function, Instruction, Operand, Type
from fpviz.compiler.ir.functions import TO_WHOLE
from fpviz.compiler.ir.signature import Space

_LARGEST_BIAS = 1023  # An exponent's bias may be added to the constant, ready for a shift.

Term = tuple[int, Operand]  # A sign, and what it applies to.


@dataclass(frozen=True)
class MagicNumbers:
    def __call__(self, function: Function) -> Function:
        search = _Search(function)
        return function.mapped(
            lambda i: replace(i, flags=i.flags | {TO_WHOLE}) if search.rounds_on_purpose(i) else i
        )


def _terms(instruction: Instruction) -> list[Term]:
    """What an addition adds, but for a product. A literal's sign is moved out of it."""
    if instruction.op in ("fadd", "fsub"):
        left, right = instruction.operands
        terms = [(1, left), (1 if instruction.op == "fadd" else -1, right)]
    elif instruction.op == "fma" or instruction.name == "mad":
        terms = [(1, instruction.operands[2])]
    else:
        return []
    return [
        (-sign, Constant.of(term.type, -term.real))
        if isinstance(term, Constant) and term.real < 0
        else (sign, term)
        for sign, term in terms
    ]


class _Search:
    def __init__(self, function: Function) -> None:
        self.definitions, self.users = function.definitions(), function.users()
        self.loads: dict[Allocation, list[Instruction]] = defaultdict(list)
        for instruction in function.instructions():
            if instruction.op == "load" and instruction.memory.space is Space.PRIVATE:
                self.loads[instruction.memory].append(instruction)

    def rounds_on_purpose(self, addition: Instruction) -> bool:
        for sign, term in _terms(addition):
            # The like constants of 16-bit formats, such as 1024, are ordinary numbers too.
            if term.type is Type.HALF or addition.is_bfloat:
                continue
            unit, size = 2.0 ** (term.type.precision - 1), self._size(term)
            centred = 0 <= size - 1.5 * unit <= _LARGEST_BIAS
            for held, user in self._uses(addition) if centred or size == unit else ():
                if centred and user.op == "bitcast":
                    return True
                if any({(s, held), (-s * sign, term)} == set(_terms(user)) for s in (1, -1)):
                    return True
        return False

    def _size(self, operand: Operand) -> float:
        """Of a literal, whichever sign it is given at run time. Anything else has 0."""
        source = self.definitions.get(operand)
        choices: tuple[Operand, ...] = (operand,)
        if source and source.name == "copysign":
            choices = source.operands[:1]
        elif source and source.op in ("select", "phi"):
            choices = source.operands[1:] if source.op == "select" else source.operands
        sizes = {abs(choice.real) if isinstance(choice, Constant) else 0.0 for choice in choices}
        return sizes.pop() if len(sizes) == 1 else 0.0

    def _uses(self, addition: Instruction) -> Iterator[tuple[Operand, Instruction]]:
        """Also by way of a `volatile` variable, which is how fast-math is kept off the sum."""
        for user in self.users[addition.value]:
            yield addition.value, user
            for load in self.loads[user.memory] if user.op == "store" else ():
                yield from ((load.value, later) for later in self.users[load.value])
