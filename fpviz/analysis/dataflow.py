"""What the source alone says about sites: where their results go, and which are needlessly wide."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import networkx as nx

from fpviz.ir.core import Constant, Function, Instruction, Type, Value

_ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "fma", "fneg", "math", "fcmp", "convert", "select")


def downstream(
    functions: Mapping[str, Function],
    bindings: Iterable[tuple[str, int, str]],
    bits: Mapping[Hashable, int],
) -> dict[tuple[str, int], int]:
    """For each site, the `bits` of all the sites and buffers that its result may flow into.

    A site is a kernel's name and an index, and a buffer is a name. Only a site in a loop, or in a
    sequence of steps, flows into itself.
    """
    flow: Any = nx.DiGraph()
    for kernel, position, buffer in bindings:
        parameter = kernel, functions[kernel].parameters[position].target
        flow.add_edges_from([(parameter, buffer), (buffer, parameter)])
    marks: dict[Hashable, int] = defaultdict(int, {b: m for b, m in bits.items() if b in flow})
    results = defaultdict(list)
    for kernel, function in functions.items():
        for instruction in function.instructions():
            sources: list[Any] = [o for o in instruction.operands if isinstance(o, Value)]
            targets: list[Any] = [instruction.result] if instruction.result else []
            if instruction.is_access:
                sources += [instruction.memory] * (instruction.op != "store")
                targets += [instruction.memory] * (instruction.op != "load")
            flow.add_edges_from(((kernel, s), (kernel, t)) for s in sources for t in targets)
            if instruction.site is not None:
                flow.add_node((kernel, instruction.result))
                marks[kernel, instruction.result] |= bits[kernel, instruction.site]
                results[kernel, instruction.site].append((kernel, instruction.result))
    merged = nx.condensation(flow)
    reached: dict[int, int] = {}
    for node in reversed(list(nx.topological_sort(merged))):
        reached[node] = 0
        for mask in [
            *(marks[m] for m in merged.nodes[node]["members"]),
            *(reached[n] for n in merged[node]),
        ]:
            reached[node] |= mask
    found: dict[tuple[str, int], int] = defaultdict(int)
    for site, values in results.items():
        for user in (user for value in values for user in flow[value]):
            found[site] |= reached[merged.graph["mapping"][user]]
    return found


def promotions(function: Function, sources: Mapping[str, str]) -> set[int]:
    """Sites that compute in double, on floats, only because a literal beside them is a double."""
    expressions: Any = nx.Graph()
    instructions = list(function.instructions())
    for number, instruction in enumerate(instructions):
        for operand in (*instruction.operands, instruction.result):
            if isinstance(operand, Value) and operand.type is Type.DOUBLE:
                expressions.add_edge(number, operand)
    passed = {parameter.target for parameter in function.parameters}
    found = set()
    for group in nx.connected_components(expressions):
        members = [instructions[number] for number in group if isinstance(number, int)]
        widens = any(i.op == "convert" and i.operands[0].type is Type.FLOAT for i in members)
        computes = all(i.op in _ARITHMETIC for i in members) and passed.isdisjoint(group)
        if widens and computes and not _asks_for_double(members, sources):
            found |= {i.site for i in members if i.site is not None and _has_double_literal(i)}
    return found


def _has_double_literal(instruction: Instruction) -> bool:
    literals = [
        o for o in instruction.operands if isinstance(o, Constant) and o.type is Type.DOUBLE
    ]
    if instruction.op == "fcmp":  # Compilers compare in float where that is the same.
        return any(
            Constant.of(Type.FLOAT, min(abs(o.real), 1e38)).real != abs(o.real) for o in literals
        )
    return bool(literals)


def _asks_for_double(members: list[Instruction], sources: Mapping[str, str]) -> bool:
    """A cast, or a variable that carries the double from one statement to the next."""
    places = {(i.location.file, i.location.function) for i in members}
    numbers = [i.location.line for i in members]
    lines = sources.get(members[0].location.file, "").split("\n")[min(numbers) - 1 : max(numbers)]
    lines = [re.sub("//.*", "", line) for line in lines]
    return len(places) > 1 or ";" in "".join(lines[:-1]) or "double" in "".join(lines)
