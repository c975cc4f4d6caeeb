"""Which accesses of a kernel could race, as far as its text can tell."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from fpviz.compiler.ir.core import ENTRY, Allocation, Function, Instruction, Location, Value
from fpviz.compiler.ir.flow import Dependents, dependents, graph
from fpviz.compiler.ir.signature import Space
from fpviz.compiler.passes.checks.ownership import Grid, are_owned
from fpviz.compiler.passes.checks.warps import is_warp_barrier
from fpviz.compiler.passes.idioms.atomics import tickets

Access = tuple[str, Allocation, Location]  # It stays the same through other passes.


def access_of(instruction: Instruction) -> Access:
    return instruction.op, instruction.memory, instruction.location


@dataclass(frozen=True)
class Sharing:
    watched: frozenset[Access]
    # Where atomics decide who goes on, as in a lock. What follows is taken to be in order.
    handovers: tuple[Location, ...]


def find_sharing(
    function: Function, aliases: Collection[frozenset[Allocation]], grids: Collection[Grid]
) -> Sharing:
    """`aliases` are the sets of arguments that may be one buffer."""
    written = function.written()
    written = written.union(*(same for same in aliases if same & written))
    shared = set(filter(_is_shared, written))
    accesses = [
        (label, i) for label, i in function.labelled() if i.is_access and i.memory in shared
    ]
    signals = _signals(function)
    handovers = _handovers(function, {signal.value for signal in signals})
    locks_locally = any(signal.memory.space is Space.LOCAL for signal in signals)
    edges = graph(function.blocks)
    ordered = set[int]().union(*(edges.descendants(label) - {label} for label in handovers))
    phases = _phases(function)
    writing: dict[Allocation, set[object]] = defaultdict(set)
    for _, access in accesses:
        if access.op != "load":
            writing[access.memory] |= phases[id(access)]

    def is_safe(label: int, access: Instruction) -> bool:
        if label in ordered and (locks_locally or access.memory.space is not Space.LOCAL):
            return True
        if access.op != "load":
            return False
        if access.memory.space is Space.LOCAL and not phases[id(access)] & writing[access.memory]:
            return True
        return "atomic" in access.flags or _prepares_an_atomic(function, access)

    unsafe: dict[Allocation, list[Instruction]] = defaultdict(list)
    for label, access in accesses:
        if not is_safe(label, access):
            unsafe[access.memory].append(access)
    watched = frozenset(
        access_of(access)
        for memory, these in unsafe.items()
        if any(memory in same for same in aliases) or not are_owned(function, these, grids)
        for access in these
    )
    # Atomics do not race with one another.
    plain = {memory for op, memory, _ in watched if op != "atomic"}
    plain = plain.union(*(same for same in aliases if same & plain))
    skipped = any(label in ordered and access.op != "atomic" for label, access in accesses)
    places = tuple(function.blocks[label][-1].location for label in handovers) if skipped else ()
    return Sharing(frozenset(access for access in watched if access[1] in plain), places)


def _is_shared(memory: Allocation) -> bool:
    """What fpviz adds for itself has no label."""
    return memory.space is not Space.PRIVATE and bool(memory.label)


def _phases(function: Function) -> dict[int, set[object]]:
    """For each access, by its `id`: the work-group's barriers that can be the last before it."""
    entering: dict[int, set[object]] = defaultdict(set, {ENTRY: {"start"}})
    found: dict[int, set[object]] = {}
    waiting = [ENTRY]
    while waiting:
        label = waiting.pop()
        latest = set(entering[label])
        for instruction in function.blocks[label]:
            if instruction.op == "barrier" and not is_warp_barrier(instruction):
                latest = {id(instruction)}
            elif instruction.is_access:
                found[id(instruction)] = latest
        for target in function.blocks[label][-1].labels:
            if not latest <= entering[target]:
                entering[target] |= latest
                waiting.append(target)
    return found


def _prepares_an_atomic(function: Function, load: Instruction) -> bool:
    """As the read before a compare-and-swap does, or a test of whether an atomic is needed."""
    atomics = [
        (n, i) for n, i in function.labelled() if i.op == "atomic" and i.memory == load.memory
    ]
    if not atomics:
        return False
    affected = _through_memory(function, {load.value}, (Space.PRIVATE,))
    return any(
        label in affected.blocks
        or (atomic.name == "cmpxchg" and atomic.operands[2] in affected.values)
        for label, atomic in atomics
    )


def _signals(function: Function) -> list[Instruction]:
    """The atomics whose results could tell a work-item that it is its turn."""
    loads = (i for i in function.instructions() if i.op == "load" and "atomic" in i.flags)
    return [
        access
        for access in (*tickets(function), *loads)
        if access.memory.space is Space.GLOBAL or access.name in ("cmpxchg", "xchg")
    ]


def _handovers(function: Function, signals: set[Value]) -> list[int]:
    """The blocks that branch on one."""
    # Without a fence or a wait, an atomic only hands out places, as in appending to a list.
    fences = any(instruction.op == "fence" for instruction in function.instructions())
    edges = graph(function.blocks)
    affected = _through_memory(function, signals, (Space.PRIVATE, Space.LOCAL)) if signals else None
    return [
        label
        for label, block in function.blocks.items()
        if affected and block[-1].op == "branch" and block[-1].operands[0] in affected.values
        if fences or label in edges.descendants(label)
    ]


def _through_memory(
    function: Function, values: set[Value], spaces: tuple[Space, ...]
) -> Dependents:
    """What these values may affect, also by way of memory in those spaces."""
    holding: set[Allocation] = set()

    def is_source(i: Instruction) -> bool:
        return i.result in values or (i.op == "load" and i.memory in holding)

    while True:
        found = dependents(function, is_source)
        reached = {
            store.memory
            for label, store in function.labelled()
            if store.op == "store" and store.memory.space in spaces
            if label in found.blocks or store.operands[2] in found.values
        }
        if reached <= holding:
            return found
        holding |= reached
