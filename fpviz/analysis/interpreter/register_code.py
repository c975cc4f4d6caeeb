"""A kernel as lists of steps on numbered registers, in which nothing rounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import gmpy2

from fpviz.analysis.interpreter.operations import Operation, beyond, operation_of
from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Constant, Function, Instruction, Operand, Type
from fpviz.compiler.ir.formats import Format
from fpviz.compiler.ir.functions import Behaviour, behaviour, standard_name
from fpviz.compiler.passes.arithmetic.exact import exact, widen
from fpviz.compiler.passes.idioms.atomics import tickets

WATCH = "watch"  # Takes a site's exact result, and what it makes of correctly rounded operands.
_NEAREST = "nearest"
_OF_THE_TYPE = ("nextafter", "remquo", "lgamma_r")  # These mean something only with its rounding.
# How long each takes, beside an integer addition.
_COSTS = {"fmul": 3, "fma": 3, "fdiv": 6, "sqrt": 5, "load": 4, "store": 8, "atomic": 10}
_COSTS |= dict.fromkeys(("erf", "erfc", "tgamma", "lgamma"), 3000)
_FUNCTION_COST = 80

# What computes it, or None for the machine's own; the registers that it sets and takes; the source.
Step = tuple[Operation | None, int, tuple[int, ...], Instruction]


@dataclass(frozen=True)
class Block:
    phis: dict[int, list[tuple[int, int]]]  # For each way in, the registers to set and to take.
    steps: list[Step]
    cost: int


class Program:
    """With the sites' `formats`, it also has the steps that watch them."""

    def __init__(self, function: Function, formats: Sequence[Format] = ()) -> None:
        for atomic in tickets(function):  # Work-items come in another order here.
            raise beyond(atomic, "an atomic whose result is used")
        self.function, self._formats = _unrounded(function, watched=bool(formats)), formats
        self.registers: list[Any] = []  # What each work-item starts with.
        self._numbers: dict[Operand | None, int] = {}
        self.blocks = {label: self._block(block) for label, block in self.function.blocks.items()}

    def register(self, operand: Operand | None) -> int:
        if operand not in self._numbers:
            self._numbers[operand], first = len(self.registers), None
            if isinstance(operand, Constant):
                first = gmpy2.mpfr(operand.real) if operand.type.is_float else operand.bits
            self.registers.append(first)
        return self._numbers[operand]

    def _block(self, instructions: list[Instruction]) -> Block:
        phis: dict[int, list[tuple[int, int]]] = {}
        steps: list[Step] = []
        for each in instructions:
            result, operands = self.register(each.result), tuple(map(self.register, each.operands))
            if each.op == "phi":
                for label, operand in zip(each.labels, operands, strict=True):
                    phis.setdefault(label, []).append((result, operand))
            else:
                steps.append((self._operation(each), result, operands, each))
        return Block(phis, steps, sum(map(_cost, instructions)))

    def _operation(self, instruction: Instruction) -> Operation | None:
        if instruction.name == _NEAREST and instruction.site is not None:
            return _rounding_to(instruction.operands[0].type, self._formats[instruction.site])
        is_own = instruction.result is None or instruction.is_access or instruction.op == "query"
        return None if is_own else operation_of(instruction)


def _cost(instruction: Instruction) -> int:
    is_function = instruction.op == "math" and behaviour(instruction) is Behaviour.ROUNDS
    return _COSTS.get(
        instruction.name, _COSTS.get(instruction.op, _FUNCTION_COST if is_function else 1)
    )


def _rounding_to(type: Type, format: Format) -> Callable[[Any], Any]:
    """A conversion's operand has more bits than its site, but losing them is what it is for."""
    return lambda number: gmpy2.mpfr(number, max(min(format.precision, type.precision), 2))


def _unrounded(function: Function, watched: bool) -> Function:
    """Its floats are all pairs, which stand for any precision, so it is fit for no other pass."""
    builder = Builder(function)
    for instruction in builder.only(lambda i: behaviour(i) is not None):
        if standard_name(instruction.name) in _OF_THE_TYPE:
            raise beyond(instruction, f"`{instruction.name}`")
        wide = [widen(builder, operand, Type.PAIR) for operand in instruction.operands]
        result = exact(builder, instruction, wide, Type.PAIR)
        builder.define(instruction.value, result)
        if watched and behaviour(instruction) is Behaviour.ROUNDS and instruction.site is not None:
            rounded = [_nearest(builder, instruction, operand) for operand in instruction.operands]
            alone = exact(builder, instruction, rounded, Type.PAIR)
            builder.effect("helper", result, alone, name=WATCH, site=instruction.site)
    return builder.finish()


def _nearest(builder: Builder, instruction: Instruction, operand: Operand) -> Operand:
    if not operand.type.is_float:
        return operand
    return builder.helper(_NEAREST, Type.PAIR, operand, site=instruction.site)
