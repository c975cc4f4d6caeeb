"""Lets the host give the reference other literals and arguments than the value has.

An `amend` passes a value on as it is, and adds a remainder to its reference. The table "audit"
says which remainders count in a run, so that one build serves every such question.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import (
    ENTRY,
    Allocation,
    Constant,
    Function,
    Instruction,
    Location,
    Operand,
    Type,
    Value,
)
from fpviz.compiler.ir.signature import Space
from fpviz.compiler.passes.arithmetic.exact import Number

# The table's words. Literals from FIRST_LITERAL up to LITERAL_STOP are taken as they are spelt.
# MOVE is the bits of a float: the least share of itself by which an input moves, or 0 for none.
BLUR, FIRST_LITERAL, LITERAL_STOP, MOVE, SEED = range(5)

# A constant's number among the inexact literals and what it lacks, if it is one of them.
Remainders = Callable[[Constant, Location | None], tuple[int, float] | None]


def audit_word(builder: Builder, index: int) -> Value:
    return builder.load(Type.I32, builder.host_memory("audit"), 4 * index)


@dataclass(frozen=True)
class Amend:
    """Numbers that are passed by value count as inputs, and so do integers that become floats."""

    remainders: Remainders

    def __call__(self, function: Function) -> Function:
        return _Amending(function, self.remainders).run()


class _Amending:
    def __init__(self, function: Function, remainders: Remainders) -> None:
        self.function, self.remainders = function, remainders
        self.builder = builder = Builder(function)
        self.first, self.stop, self.move, self.seed = (
            audit_word(builder, word) for word in (FIRST_LITERAL, LITERAL_STOP, MOVE, SEED)
        )
        self.passed = {p.target for p in function.parameters if p.role == "argument"}
        self.tables: dict[tuple[Allocation, Type], Allocation | None] = {}

    def run(self) -> Function:
        builder = self.builder
        # All are defined at the start, since a phi may take one.
        moved: dict[Operand, Operand] = {
            argument: self._moved(argument, position)
            for position, argument in enumerate(p.target for p in self.function.parameters)
            if argument in self.passed and isinstance(argument, Value) and argument.type.is_float
        }
        spelt: dict[tuple[Constant, int, float], Operand] = {}

        def amended(operand: Operand, at: Location) -> Operand:
            if not (isinstance(operand, Constant) and operand.type.is_float):
                return moved.get(operand, operand)
            if (found := self.remainders(operand, at)) is None:
                return operand
            if (key := (operand, *found)) not in spelt:
                number, remainder = Constant(Type.I32, found[0]), Constant.of(Type.DOUBLE, found[1])
                spelt[key] = self._spelt(operand, number, remainder)
            return spelt[key]

        assert builder.label == ENTRY
        operands = [
            tuple(amended(operand, instruction.location) for operand in instruction.operands)
            for instruction in self.function.instructions()
        ]
        for (_, instruction), taken in zip(builder.walk(), operands, strict=True):
            self._rewrite(replace(instruction, operands=taken))
        return builder.finish()

    def _rewrite(self, instruction: Instruction) -> None:
        builder, result = self.builder, instruction.result
        if result is None or not result.type.is_float:
            builder.append(instruction)
            return
        memory = instruction.allocation if instruction.op == "load" else None
        table = self._table(memory, result.type) if memory else None
        in_struct = memory is not None and memory in self.passed and memory.space is Space.PRIVATE
        from_integer = instruction.op == "convert" and not instruction.operands[0].type.is_float
        if not (table or in_struct or from_integer):
            builder.append(instruction)
            return
        plain = builder.copy_of(instruction)
        if table:
            offset, guard = instruction.operands
            row = builder.mul(builder.binary("div", offset, result.type.size), 8)
            number = builder.load(Type.I32, table, row, guard)
            share = builder.load(Type.FLOAT, table, builder.add(row, 4), guard)
            remainder = Number.of(builder, plain) * Number.of(builder, share)
            builder.define(result, self._spelt(plain, number, remainder.operand))
        else:
            builder.define(result, self._moved(plain, instruction.site or 0))

    def _spelt(self, literal: Operand, number: Operand, remainder: Operand) -> Operand:
        builder = self.builder
        ends = builder.compare("uge", number, self.first), builder.compare("ult", number, self.stop)
        zero = Constant(Type.DOUBLE, 0)
        taken = builder.select(builder.binary("and", *ends), remainder, zero)
        return builder.emit("amend", literal.type, literal, taken)

    def _moved(self, value: Value, salt: int) -> Operand:
        builder = self.builder
        bits = builder.resize(builder.bits(value), Type.I64)
        seed = builder.add(builder.resize(self.seed, Type.I64), salt)
        seed = builder.add(builder.binary("shl", seed, 32), bits)
        noise = Number(builder, builder.helper("fpviz_noise", Type.FLOAT, seed))
        least = Number(builder, builder.bitcast(self.move, Type.FLOAT))
        size = least.call("fmax", 2.0**-value.type.precision)
        remainder = Number.of(builder, value) * Number.of(builder, (noise * size).operand)
        wanted = builder.binary("and", builder.compare("ne", self.move, 0), remainder.is_finite())
        taken = builder.select(wanted, remainder.operand, Constant(Type.DOUBLE, 0))
        return builder.emit("amend", value.type, value, taken)

    def _table(self, memory: Allocation, type: Type) -> Allocation | None:
        """For each number in a constant table: its literal, and its remainder as a share of it."""
        if memory.data and (memory, type) not in self.tables:
            count = len(memory.data) // type.size
            rows = np.zeros(count + 1, [("number", "u4"), ("share", "f4")])
            for row, bits in enumerate(np.frombuffer(memory.data, f"u{type.size}", count).tolist()):
                literal = Constant(type, bits)
                if (found := self.remainders(literal, None)) and literal.real:
                    rows[row] = found[0], found[1] / literal.real
            self.tables[memory, type] = None
            if rows["share"].any():
                self.tables[memory, type] = self.builder.allocate(
                    "remainders", Space.CONSTANT, rows.nbytes, data=rows.tobytes()
                )
        return self.tables.get((memory, type))
