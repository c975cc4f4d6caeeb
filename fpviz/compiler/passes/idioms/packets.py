"""Floats that only carry other floats, as a `float4` does that is used to move eight halves."""

from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import INTEGERS, Constant, Function, Operand, Value
from fpviz.compiler.ir.graphs import Graph
from fpviz.compiler.passes.idioms.float_bytes import (
    FLOAT,
    PACKED,
    FloatBytes,
    any_of,
    marks_of,
    mixes_types,
)
from fpviz.compiler.passes.idioms.offsets import Given

_MOVES = ("load", "store", "phi", "select", "copy", "bitcast")


@dataclass(frozen=True)
class Packets:
    """They become integers, so that no shadow or format takes them for numbers."""

    given: Given

    def __call__(self, function: Function) -> Function:
        sizes = {type.size for i in function.instructions() for type in i.types if type.is_float}
        sizes |= {f.size for fields in self.given.fields.values() for f in fields if f.is_float}
        sizes |= {i.value.type.size for i in function.instructions() if i.op == "pack"}
        if len(sizes) < 2 or not mixes_types(function, self.given):
            return function
        packets = _packets(function, FloatBytes(function, self.given))
        if not packets:
            return function
        builder = Builder(function)
        bits = {packet: builder.new_value(INTEGERS[packet.type.size]) for packet in packets}

        def as_bits(operand: Operand) -> Operand:
            if isinstance(operand, Constant):
                return replace(operand, type=INTEGERS[operand.type.size])
            return bits[operand]

        for move in builder.only(lambda i: not bits.keys().isdisjoint(i.floats)):
            op = "copy" if move.op == "bitcast" else move.op
            result = move.result and bits.get(move.result, move.result)
            operands = tuple(as_bits(o) if o.type.is_float else o for o in move.operands)
            builder.append(replace(move, op=op, result=result, operands=operands))
        return builder.finish()


def _packets(function: Function, marks: FloatBytes) -> list[Value]:
    """Those that hold floats of other types, and meet no arithmetic on their way."""
    ways: Graph[Operand] = Graph()
    spoilt: list[Operand] = [p.target for p in function.parameters if isinstance(p.target, Value)]
    carrying = []
    for instruction in function.instructions():
        floats = instruction.floats
        ways.join(floats)
        spoilt += floats if instruction.op not in _MOVES else ()
        for value in floats:
            held = marks.holds(value)
            if any(each & own for each, own in zip(held, marks_of(value.type), strict=True)):
                spoilt.append(value)
            elif any_of(held) & (FLOAT | PACKED):
                carrying.append(value)
    chosen = ways.reached(carrying) - ways.reached(spoilt)
    return [i.result for i in function.instructions() if i.result and i.result in chosen]
