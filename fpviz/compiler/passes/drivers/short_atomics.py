"""A compare-and-swap of 16 bits, which OpenCL lacks, as one of the word that holds them."""

from dataclasses import dataclass

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.control import retry
from fpviz.compiler.ir.core import Constant, Function, Instruction, Operand, Type


def _is_short(instruction: Instruction) -> bool:
    return instruction.op == "atomic" and instruction.value.type is Type.I16


@dataclass(frozen=True)
class ShortAtomics:
    def __call__(self, function: Function) -> Function:
        if not any(map(_is_short, function.instructions())):
            return function
        builder = Builder(function)
        for swap in builder.only(_is_short):
            builder.define(swap.value, _swapped(builder, swap))
        return builder.finish()


def _swapped(builder: Builder, swap: Instruction) -> Operand:
    offset, guard, expected, desired = swap.operands
    start = builder.binary("and", offset, -4)
    shift = builder.mul(builder.resize(builder.binary("and", offset, 2), Type.I32), 8)
    change = builder.resize(builder.binary("xor", expected, desired), Type.I32)

    def own(word: Operand) -> Operand:
        return builder.resize(builder.binary("lshr", word, shift), Type.I16)

    def changed(word: Operand) -> Operand:
        new = builder.binary("xor", word, builder.binary("shl", change, shift))
        return builder.select(builder.compare("eq", own(word), expected), new, word)

    def attempt(old: Operand, new: Operand) -> Operand:
        return builder.atomic("cmpxchg", swap.memory, start, guard, old, new)

    return own(retry(builder, Constant(Type.I32, 0), changed, attempt, guard))
