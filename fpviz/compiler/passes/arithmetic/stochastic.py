"""Stochastic rounding of every site."""

import math
from dataclasses import dataclass, replace
from functools import partial

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.calls import shape, shared
from fpviz.compiler.ir.core import Constant, Function, Instruction, Operand, Type, Value
from fpviz.compiler.ir.functions import ARITHMETIC, ROUNDING_MODES, Behaviour, behaviour
from fpviz.compiler.ir.gpus import FP8
from fpviz.compiler.passes.arithmetic.draws import Draws
from fpviz.compiler.passes.arithmetic.exact import Number, exact, widen, wider
from fpviz.compiler.passes.checks.guard import report_unusual

_MOVES = ("phi", "select", "copy", "fneg")
# With 64 added, a double's exponent has none of these bits if it is zero, ordinary or not finite.
_SHIFT, _UNUSUAL = 64 << 52, 0x380 << 52


def rounds(instruction: Instruction) -> bool:
    """A conversion that names its direction keeps it: the kernel relies on that."""
    directed = bool(instruction.flags & ROUNDING_MODES)
    return (
        instruction.site is not None and behaviour(instruction) is Behaviour.ROUNDS and not directed
    )


def _brought_in_range(builder: Builder, instruction: Instruction) -> tuple[Operand, list[Operand]]:
    """A factor, and operands that give the result times it, which a double-double can hold."""
    operands, one = list(instruction.operands), Constant.of(Type.DOUBLE, 1)
    if instruction.value.type is not Type.DOUBLE or instruction.op not in ARITHMETIC:
        return one, operands
    scaled = slice(None, None, 1 if instruction.op in ("fadd", "fsub") else 2)
    size = Number(builder, builder.emit(instruction.op, Type.DOUBLE, *operands)).call("fabs")
    tiny = size.test("olt", 2.0**-900)
    for operand in operands[scaled]:
        tiny = builder.all(tiny, Number(builder, operand).call("fabs").test("olt", 2.0**500))
    # Division by a tiny number overflows too, and must not lose its small dividend.
    overflows = size.test("oeq", math.inf)
    huge = builder.all(overflows, Number(builder, operands[0]).call("fabs").test("oge", 2.0**-900))
    scale = size.constant(1).unless(tiny, 2.0**200).unless(huge, 0.25).operand
    operands[scaled] = [builder.emit("fmul", Type.DOUBLE, o, scale) for o in operands[scaled]]
    return scale, operands


@dataclass(frozen=True)
class Stochastic:
    """The wider result stands in for the exact one, which moves a probability by 2⁻²⁹ at most.

    If `quick`, floats stay in doubles between operations. That gives the same bits while results
    are zero or from 2⁻⁶³ to 2⁶⁵, and the kernel reports its run as unusual if one is not.
    """

    quick: bool = False

    def __call__(self, function: Function) -> Function:
        return _Rounding(function, self.quick).run()


class _Rounding:
    def __init__(self, function: Function, quick: bool) -> None:
        self.builder = builder = Builder(function)
        self.draws = Draws(builder)
        self.exponents = builder.variable("exponents", Type.I64)
        instructions = list(function.instructions())
        self.quick = {
            i.value
            for i in instructions
            if quick and rounds(i) and i.value.type is Type.FLOAT and _is_basic(i)
        }
        # The floats that have a double beside them: those results, and what they reach by moves.
        self.wide: dict[Operand, Value] = {}
        for instruction in instructions * 2:
            moves = instruction.op in _MOVES and not self.wide.keys().isdisjoint(
                instruction.operands
            )
            if instruction.result and (moves or instruction.result in self.quick):
                self.wide.setdefault(instruction.result, builder.new_value(Type.DOUBLE))

    def run(self) -> Function:
        builder, blocks = self.builder, self.builder.original.blocks
        phis, passed = [], {}
        for label, instruction in builder.walk():
            if instruction.op in ("jump", "branch"):
                for phi in (i for target in instruction.labels for i in blocks[target]):
                    if phi.op == "phi" and phi.result in self.wide:
                        incoming = phi.operands[phi.labels.index(label)]
                        passed[phi.value, label] = self._widened(incoming, Type.DOUBLE)
            if instruction.op == "return" and self.quick:
                seen = builder.binary("and", builder.load(Type.I64, self.exponents), _UNUSUAL)
                report_unusual(builder, builder.compare("ne", seen, 0))
            if rounds(instruction):
                self._round(instruction)
                continue
            builder.append(instruction)
            if instruction.result in self.wide and instruction.op == "phi":
                phis.append((label, instruction))
            elif instruction.result in self.wide:
                operands = tuple(self._widened(o, Type.DOUBLE) for o in instruction.operands)
                result = self.wide[instruction.value]
                builder.append(replace(instruction, result=result, operands=operands, site=None))
        for label, phi in phis:
            operands = tuple(passed[phi.value, source] for source in phi.labels)
            builder.blocks[label].insert(
                0, replace(phi, result=self.wide[phi.value], operands=operands)
            )
        return builder.finish()

    def _widened(self, operand: Operand, type: Type) -> Operand:
        return widen(self.builder, self.wide.get(operand, operand), type)

    def _round(self, instruction: Instruction) -> None:
        builder = self.builder
        if instruction.value not in self.quick:
            given = [self.draws.next(), *instruction.operands]
            body = partial(_rounded, instruction)
            builder.define(instruction.value, shared(builder, shape(instruction), given, body))
            return
        operands = [self._widened(operand, Type.DOUBLE) for operand in instruction.operands]
        wide, draw = exact(builder, instruction, operands, Type.DOUBLE), self.draws.next()
        rounded = self.wide[instruction.value]
        builder.define(rounded, builder.helper("fpviz_quick_round", Type.DOUBLE, wide, draw))
        shifted = builder.add(builder.bitcast(rounded, Type.I64), _SHIFT)
        seen = builder.load(Type.I64, self.exponents)
        builder.store(builder.binary("or", seen, shifted), self.exponents)
        builder.define(instruction.value, builder.convert(rounded, Type.FLOAT))


def _rounded(instruction: Instruction, builder: Builder, given: list[Operand]) -> Operand:
    (draw, *operands), type = given, instruction.value.type
    scale, scaled = _brought_in_range(builder, replace(instruction, operands=tuple(operands)))
    wide = exact(
        builder, instruction, [widen(builder, o, wider(type)) for o in scaled], wider(type)
    )
    if type is Type.DOUBLE:
        return builder.helper("fpviz_round_pair", Type.DOUBLE, wide, scale, draw)
    format = instruction.precision, instruction.smallest_exponent
    numbers = (Constant.of(Type.I32, n) for n in format)
    rounded = builder.helper("fpviz_round", Type.DOUBLE, wide, draw, *numbers)
    if instruction.held_format.startswith(FP8):  # It overflows before a float does.
        return builder.emit("convert", type, rounded, flags=frozenset({instruction.held_format}))
    return builder.convert(rounded, type)


def _is_basic(instruction: Instruction) -> bool:
    """Of floats, it cannot give a finite result beyond 2^±300, where `_UNUSUAL` would miss it."""
    basic = instruction.op in ARITHMETIC or instruction.name in ("sqrt", "rsqrt", "mad")
    return basic and not instruction.held_format
