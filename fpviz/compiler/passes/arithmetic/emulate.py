"""Any format and any rounding at each site, chosen by a table that the host passes at run time."""

from dataclasses import dataclass
from typing import NamedTuple

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import FALSE, Constant, Function, Instruction, Operand, Type
from fpviz.compiler.ir.formats import Format, Mode, Rounding
from fpviz.compiler.ir.functions import ARITHMETIC
from fpviz.compiler.passes.arithmetic.draws import Draws
from fpviz.compiler.passes.arithmetic.exact import exact, widen, wider
from fpviz.compiler.passes.arithmetic.stochastic import rounds

# Marks a copy of a site that a shadow makes to find its local error. It always rounds to nearest.
ALONE = frozenset({"alone"})
_ROW_BYTES = 32
_ON_OPERANDS = (Mode.PB, Mode.MCA)


class Row(NamedTuple):
    precision: Operand
    smallest_exponent: Operand
    largest: Operand
    overflow: Operand
    mode: Operand
    bits: Operand
    active: Operand


def encode_row(format: Format, rounding: Rounding, active: bool) -> list[int]:
    """A site's 32-bit words in the table."""
    largest = Constant.of(Type.DOUBLE, format.largest).bits
    bits = rounding.bits or (32 if rounding.mode is Mode.STOCHASTIC else format.precision)
    numbers = [format.precision, format.smallest_exponent, largest, largest >> 32]
    return [int(n) % 2**32 for n in (*numbers, format.overflow, rounding.mode, bits, active)]


def read_row(builder: Builder, site: int) -> Row:
    table, start = builder.host_memory("formats"), site * _ROW_BYTES
    words = [builder.load(Type.I32, table, start + offset) for offset in range(0, _ROW_BYTES, 4)]
    precision, smallest, low, high, overflow, mode, bits, active = words
    largest = builder.joined({0: low, 4: high}, Type.DOUBLE)
    return Row(precision, smallest, largest, overflow, mode, bits, builder.compare("ne", active, 0))


@dataclass(frozen=True)
class Emulate:
    """A site takes its operands to nearest in its format, and rounds their exact result to it."""

    perturbs_operands: bool = False

    def __call__(self, function: Function) -> Function:
        builder = Builder(function)
        state = Draws(builder)
        for instruction in builder.only(lambda i: i.site is not None):
            assert instruction.site is not None
            row, result = read_row(builder, instruction.site), instruction.value
            native = builder.copy_of(instruction)
            # An input is rounded once, however often it is read.
            plain = instruction.flags >= ALONE or function.sites[instruction.site].op == "load"
            emulated = self._site(builder, instruction, row, None if plain else state)
            builder.define(result, builder.select(row.active, emulated, native))
        return builder.finish()

    def _site(
        self, builder: Builder, instruction: Instruction, row: Row, state: Draws | None
    ) -> Operand:
        type, operands = instruction.value.type, list(instruction.operands)
        zero = Constant(Type.I32, 0)

        def draw() -> Operand:
            return state.next() if state else zero

        def to_format(number: Operand, into: Type, mode: Operand, noise: Operand) -> Operand:
            pair = widen(builder, number, Type.PAIR)
            rounded = builder.helper(
                "fpviz_to_format", Type.DOUBLE, pair, noise, *row[:4], mode, row.bits
            )
            return builder.convert(rounded, into)

        def inexact(number: Operand, noise: Operand, wanted: Operand, spares: Operand) -> Operand:
            pair = widen(builder, number, Type.PAIR)
            return builder.helper("fpviz_inexact", Type.PAIR, pair, noise, row.bits, wanted, spares)

        if instruction.op != "convert" or not type.is_float:
            operands = [
                to_format(o, o.type, zero, zero) if o.type.is_float else o for o in operands
            ]
        if not rounds(instruction):
            computed: Operand = builder.copy_of(instruction, operands=tuple(operands))
            if not type.is_float:
                return computed
        else:
            # A double holds the product of floats, and shows whether a quotient or root is exact.
            loses = instruction.is_addition or instruction.op == "convert"
            wide = Type.PAIR if loses else wider(type)
            if self.perturbs_operands and state:
                wanted = builder.any(*(builder.compare("eq", row.mode, m) for m in _ON_OPERANDS))
                operands = [
                    inexact(o, draw(), wanted, FALSE) if o.type.is_float else o for o in operands
                ]
            computed = exact(
                builder, instruction, [widen(builder, o, wide) for o in operands], wide
            )
        if state is None:
            return to_format(computed, type, zero, zero)
        noise = draw()
        if rounds(instruction):
            only_result, both = (builder.compare("eq", row.mode, m) for m in (Mode.RR, Mode.MCA))
            computed = inexact(computed, noise, builder.any(only_result, both), only_result)
        mode = row.mode
        is_basic = instruction.op in ARITHMETIC or instruction.name in ("sqrt", "mad")
        if not (is_basic and rounds(instruction)):  # PRISM moves nothing else.
            mode = builder.select(builder.compare("eq", mode, Mode.UD), zero, mode)
        return to_format(computed, type, mode, noise)
