"""What the source alone says about sites: where their results go, and which are needlessly wide."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import reduce
from operator import or_
from typing import Any

from fpviz.compiler.ir.core import Constant, Function, Instruction, Operand, Type, Value
from fpviz.compiler.ir.functions import behaviour
from fpviz.compiler.ir.graphs import Graph
from fpviz.compiler.ir.products import PRODUCT

Bindings = Iterable[tuple[str, int, str]]  # A kernel, an argument's position, and its buffer.

_ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "fma", "fneg", "math", "fcmp", "convert", "select")
# The word itself, or a cast to a name that may stand for it.
_DOUBLE = re.compile(
    r"(\b|convert_)double\d*\b|([^\w\s]|return)\s*\(\s*(?!(float|u?int|u?long)\b)[A-Za-z_]\w*\s*\)\s*[\w(]"
)


def buffer_graph(functions: Mapping[str, Function], bindings: Bindings) -> Graph[Any]:
    """A graph of data flow that as yet only joins each buffer to the parameters that take it."""
    flow: Graph[Any] = Graph()
    for kernel, position, buffer in bindings:
        flow.join([(kernel, functions[kernel].parameters[position].target), buffer])
    return flow


def _flow(
    functions: Mapping[str, Function],
    bindings: Bindings,
    passed_on: Callable[[Instruction], Iterable[Operand]],
) -> Graph[Any]:
    flow = buffer_graph(functions, bindings)
    for kernel, function in functions.items():
        for instruction in function.instructions():
            sources: list[Any] = [o for o in passed_on(instruction) if isinstance(o, Value)]
            targets: list[Any] = [instruction.result] if instruction.result else []
            if instruction.is_access and instruction.op != "store":
                sources.append(instruction.memory)
            if instruction.is_access and instruction.op != "load":
                targets.append(instruction.memory)
            flow.add(((kernel, s), (kernel, t)) for s in sources for t in targets)
    return flow


def _terms(instruction: Instruction) -> tuple[Operand, ...]:
    """The operands that reach the result whole, and with their sign."""
    if instruction.op == "fsub":
        return instruction.operands[:1]
    if instruction.is_addition:
        return instruction.operands[2:] or instruction.operands
    if instruction.op == PRODUCT:
        return instruction.operands[-1:]
    moves = instruction.op == "convert" or behaviour(instruction) is None
    return instruction.operands if moves else ()


def running_sums(
    functions: Mapping[str, Function], bindings: Bindings
) -> set[tuple[str, int | None]]:
    """Additions whose result comes back to them as a term."""
    looping = _flow(functions, bindings, _terms).cyclic()
    return {
        (kernel, i.site)
        for kernel, function in functions.items()
        for i in function.instructions()
        if (i.is_addition or i.op == PRODUCT) and (kernel, i.result) in looping
    }


def downstream(
    functions: Mapping[str, Function],
    bindings: Bindings,
    bits: Mapping[Hashable, int],
    direct: bool = False,
) -> dict[tuple[str, int], int]:
    """For each site, the `bits` of all the sites and buffers that its result may flow into.

    A site is a kernel's name and an index, and a buffer is a name. Only a site in a loop, or in a
    sequence of steps, flows into itself. If `direct`, the flow ends at the first site it meets.
    """
    flow = _flow(functions, bindings, lambda instruction: instruction.operands)
    marks: dict[Hashable, int] = defaultdict(int, {b: m for b, m in bits.items() if b in flow})
    results = defaultdict(list)
    for kernel, function in functions.items():
        for instruction in function.instructions():
            if instruction.site is not None:
                flow.add(nodes=[(kernel, instruction.result)])
                marks[kernel, instruction.result] |= bits[kernel, instruction.site]
                results[kernel, instruction.site].append((kernel, instruction.result))
    users = {value: list(flow[value]) for values in results.values() for value in values}
    if direct:
        flow = Graph((edge for edge in flow.edges() if edge[0] not in users), flow)
    for part in flow.in_order()[::-1]:
        later = (node for member in part for node in (member, *flow[member]))
        marks |= dict.fromkeys(part, reduce(or_, (marks[node] for node in later)))
    found: dict[tuple[str, int], int] = defaultdict(int)
    for site, values in results.items():
        for user in (user for value in values for user in users[value]):
            found[site] |= marks[user]
    return found


def promotions(function: Function, sources: Mapping[str, str]) -> set[int]:
    """Sites that compute in double, on floats, only because a literal beside them is a double."""
    expressions: Graph[Any] = Graph()
    instructions = list(function.instructions())
    for number, instruction in enumerate(instructions):
        for operand in (*instruction.operands, instruction.result):
            if isinstance(operand, Value) and operand.type is Type.DOUBLE:
                expressions.add([(number, operand)])
    passed = {parameter.target for parameter in function.parameters}
    found = set()
    for group in expressions.islands():
        members = [instructions[number] for number in group if isinstance(number, int)]
        conversions = [(i.operands[0].type, i.value.type) for i in members if i.op == "convert"]
        on_floats = any(Type.FLOAT in types for types in conversions)
        computes = all(i.op in _ARITHMETIC for i in members) and passed.isdisjoint(group)
        if on_floats and computes and not (_shrinks(members) or _asks_for_double(members, sources)):
            found |= {i.site for i in members if i.site is not None and _has_double_literal(i)}
    return found


def _shrinks(members: list[Instruction]) -> bool:
    """Compilers do one operation from float to float in float, if its literal fits."""
    operations = [i for i in members if i.op != "convert"]
    types = {o.type for i in members if i.op == "convert" for o in (i.value, *i.operands)}
    if len(operations) != 1 or types != {Type.FLOAT, Type.DOUBLE}:
        return False
    [operation] = operations
    literals = [operand for operand in operation.operands if isinstance(operand, Constant)]
    return operation.op in ("fadd", "fsub", "fmul", "fdiv") and all(map(_fits, literals))


def _fits(literal: Constant) -> bool:
    return Constant.of(Type.FLOAT, min(abs(literal.real), 1e38)).real == abs(literal.real)


def _has_double_literal(instruction: Instruction) -> bool:
    literals = [
        o for o in instruction.operands if isinstance(o, Constant) and o.type is Type.DOUBLE
    ]
    if instruction.op == "fcmp":  # Compilers compare in float where that is the same.
        return not all(map(_fits, literals))
    return bool(literals)


def _asks_for_double(members: list[Instruction], sources: Mapping[str, str]) -> bool:
    """A cast, or a variable that carries the double from one statement to the next."""
    places = {(i.location.file, i.location.function) for i in members}
    numbers = [i.location.line for i in members]
    lines = sources.get(members[0].location.file, "").split("\n")[min(numbers) - 1 : max(numbers)]
    lines = [re.sub("//.*", "", line) for line in lines]
    return len(places) > 1 or ";" in "".join(lines[:-1]) or any(map(_DOUBLE.search, lines))
