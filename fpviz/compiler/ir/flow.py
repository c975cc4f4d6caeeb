"""Questions about control flow and dependence."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from fpviz.compiler.ir.core import ENTRY, Function, Instruction, Operand, Value
from fpviz.compiler.ir.graphs import Graph
from fpviz.compiler.ir.walks import reachable

EXIT = -1
IDENTITIES = ("get_local_id", "get_global_id")  # The queries that tell a group's items apart.


def graph_of(successors: Mapping[int, Sequence[int]]) -> Graph[int]:
    # Reversed, so that reverse postorder visits a branch's first target first, as the source does.
    return Graph.of({label: targets[::-1] for label, targets in successors.items()})


def graph(blocks: dict[int, list[Instruction]]) -> Graph[int]:
    return graph_of({label: block[-1].labels for label, block in blocks.items()})


def reverse_postorder(edges: Graph[int], entry: int = ENTRY) -> list[int]:
    return edges.postorder(entry)[::-1]


def back_edges(function: Function) -> set[tuple[int, int]]:
    """Edges of which every cycle has at least one."""
    rank = {label: index for index, label in enumerate(function.blocks)}
    return {edge for edge in graph(function.blocks).edges() if rank[edge[1]] <= rank[edge[0]]}


def blocks_in_loops(function: Function) -> set[int]:
    return graph(function.blocks).cyclic()


def loop_bodies(function: Function) -> dict[int, set[int]]:
    """By header."""
    before = graph(function.blocks).reversed()
    loops: dict[int, set[int]] = defaultdict(set)
    for latch, header in back_edges(function):
        between = before.descendants(latch, avoiding={header}) if latch != header else set()
        loops[header] |= {header, latch} | between
    return loops


def skipped_in_loops(function: Function, labels: set[int]) -> set[int]:
    """Those of the blocks that their innermost loop can go round without."""
    edges, loops = graph(function.blocks), loop_bodies(function)
    skipped = set()
    for label in labels:
        around = [(len(body), header) for header, body in loops.items() if label in body]
        if around and (header := min(around)[1]) != label:
            others = set(edges) - loops[header] | {label}
            if header in edges.descendants(header, avoiding=others):
                skipped.add(label)
    return skipped


def controlled_blocks(function: Function) -> dict[int, set[int]]:
    """For each block, those that run or not by the way that its branch goes."""
    before = graph(function.blocks).reversed()
    before.add(((EXIT, n) for n, b in function.blocks.items() if b[-1].op == "return"), [EXIT])
    endless = set(function.blocks) - before.descendants(EXIT)
    before.add((EXIT, label) for label in endless)
    controlled = defaultdict(set)
    for label, branches in before.dominance_frontiers(EXIT).items():
        for branch in branches:
            controlled[branch].add(label)
    return controlled


@dataclass(frozen=True)
class Dependents:
    values: set[Operand]
    blocks: set[int]


def dependents(function: Function, is_source: Callable[[Instruction], bool]) -> Dependents:
    """All that the chosen instructions may affect, through operands or by steering control."""
    controlled = controlled_blocks(function)
    users = defaultdict(list)
    for label, instruction in function.labelled():
        for operand in instruction.operands:
            users[operand].append((label, instruction))

    found = Dependents(set(), set())
    steering: set[int] = set()
    work = [(label, i) for label, i in function.labelled() if is_source(i)]
    while work:
        label, instruction = work.pop()
        if isinstance(instruction.result, Value) and instruction.result not in found.values:
            found.values.add(instruction.result)
            work += users[instruction.result]
        elif instruction.op in ("branch", "jump") and label not in steering:
            steering.add(label)
            for target in instruction.labels:
                work += [(target, i) for i in function.blocks[target] if i.op == "phi"]
            for target in controlled[label] - found.blocks:
                found.blocks.add(target)
                work += [(target, i) for i in function.blocks[target]]
    return found


def varying_values(function: Function) -> set[Operand]:
    """The values that are computed from more than literals and the source's tables."""
    users = function.users()
    work = [p.target for p in function.parameters if isinstance(p.target, Value)]
    for instruction in function.instructions():
        memory = instruction.allocation
        if instruction.result and (instruction.op == "query" or (memory and memory.data is None)):
            work.append(instruction.result)
    return set(reachable(work, lambda value: (i.result for i in users[value] if i.result)))
