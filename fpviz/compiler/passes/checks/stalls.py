"""Finds the floats that decide whether a loop goes on, so that a run can see them come round again.

It is Brent's search for a cycle (BIT 20, 1980): the state is kept after 1, 2, 4, ... trips, and
compared with on every trip. A loop is stopped only if it could never end.
"""

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import INTEGERS, Allocation, Constant, Function, Operand, Type, Value
from fpviz.compiler.ir.flow import loop_bodies


def deciding_states(function: Function, read_only: frozenset[Allocation]) -> dict[int, list[Value]]:
    """By header, the phis that alone decide every branch of a loop, where all are floats.

    An integer among them is most likely a counter, which keeps the state from repeating.
    """
    states = {}
    for header, body in loop_bodies(function).items():
        inside = {i.result: i for label in body for i in function.blocks[label] if i.result}
        work = [operand for label in body for operand in function.blocks[label][-1].operands]
        deciding = set()
        while work:
            if (value := work.pop()) in inside and value not in deciding:
                deciding.add(value)
                work += inside[value].operands
        memories = {inside[value].allocation for value in deciding} - {None}
        phis = [i.value for i in function.blocks[header] if i.op == "phi" and i.result in deciding]
        if phis and memories <= read_only and all(phi.type.is_float for phi in phis):
            states[header] = phis
    return states


class Watch:
    """Over one loop. `restart` belongs on every way into it, and `repeats` in its header."""

    def __init__(self, builder: Builder, state: list[Value]) -> None:
        self._builder, self._trips = builder, builder.variable("watched_trips", Type.I64)
        self._kept = {phi: builder.variable("kept", INTEGERS[phi.type.size]) for phi in state}

    def restart(self) -> None:
        self._builder.store(Constant(Type.I64, 0), self._trips)

    def repeats(self) -> Operand:
        builder = self._builder
        trips = builder.load(Type.I64, self._trips)
        builder.store(builder.add(trips, 1), self._trips)
        is_due = builder.compare("eq", builder.binary("and", trips, builder.add(trips, -1)), 0)
        alike = [builder.compare("ne", trips, 0)]
        for phi, variable in self._kept.items():
            word = INTEGERS[phi.type.size]
            now, then = builder.bitcast(phi, word), builder.load(word, variable)
            alike.append(builder.compare("eq", now, then))
            builder.store(builder.select(is_due, now, then), variable)
        return builder.all(*alike)
