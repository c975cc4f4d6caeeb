"""Which memory, and which integers, of a whole workload can hold a computed float's bits.

An input that is only copied is its own reference, and needs no shadow.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from fpviz.compiler.ir.core import Allocation, Function, Instruction, Operand, Type, Value
from fpviz.compiler.ir.functions import behaviour
from fpviz.compiler.ir.graphs import Graph

_FLOATS, _EDITS = "floats", "edits"
# Atomics report for themselves.
_COPIES = ("phi", "select", "copy", "bitcast", "pack", "unpack", "load", "store", "atomic")


@dataclass(frozen=True)
class Carriers:
    """Of one kernel."""

    holding: frozenset[Operand | Allocation]  # These need shadows.
    edited: frozenset[Operand | Allocation]  # These may hold such bits after integer arithmetic.


def _flows(instruction: Instruction) -> Iterable[tuple[Hashable, Hashable]]:
    result, operands = instruction.result, instruction.operands
    if instruction.is_access:
        operands = operands[2:]
    elif instruction.op == "select":
        operands = operands[1:]
    targets: list[Hashable] = [instruction.memory] if instruction.op in ("store", "atomic") else []
    if result and result.type is not Type.BOOL:
        targets.append(result)
        if instruction.is_access:
            yield instruction.memory, result
    if instruction.site is not None or behaviour(instruction) or instruction.op == "amend":
        if result and result.type.is_float:
            yield _FLOATS, result
        return
    for operand in operands:
        if isinstance(operand, Value):
            yield from ((operand, target) for target in targets)


def find_carriers(
    functions: Mapping[str, Function],
    bindings: Iterable[tuple[str, int, str]],
    seeded: Iterable[str] = (),
) -> tuple[dict[str, Carriers], set[str]]:
    """Each kernel's carriers, and the buffers that need shadows.

    A binding is a kernel, an argument's position and a buffer that some launch passes there. The
    `seeded` buffers start with references of their own.
    """
    flow: Graph[Any] = Graph(nodes=[_FLOATS, _EDITS])
    for name, function in functions.items():
        for instruction in function.instructions():
            flow.add(
                (source if source == _FLOATS else (name, source), (name, target))
                for source, target in _flows(instruction)
            )
    for name, position, buffer in bindings:
        flow.join([(name, functions[name].parameters[position].target), (None, buffer)])
    flow.add((_FLOATS, (None, buffer)) for buffer in seeded)
    holding = flow.descendants(_FLOATS)
    for name, function in functions.items():
        for instruction in function.instructions():
            if instruction.op in _COPIES:
                continue
            for source, target in _flows(instruction):
                if (name, source) in holding:
                    flow.add([(_EDITS, (name, target))])
    # Once edited bits are a float again, it has a reference of its own.
    floats = {
        (name, v) for name, f in functions.items() for v in f.definitions() if v.type.is_float
    }
    edited = flow.descendants(_EDITS, avoiding=floats)
    holding -= floats

    def of(kernel: str | None, nodes: set[Any]) -> frozenset[Any]:
        return frozenset(item for owner, item in nodes if owner == kernel)

    carriers = {name: Carriers(of(name, holding), of(name, edited)) for name in functions}
    return carriers, set(of(None, holding))
