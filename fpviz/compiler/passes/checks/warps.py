"""Who goes on after each round, in a block of CUDA threads.

Nobody waits for a thread that has returned. In each warp, the lanes that have stopped earliest in
the program go on alone, so lanes that parted meet again as soon as they can, as on a GPU. A
barrier of the block opens when no warp has anything else to do.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.control import count_up, when
from fpviz.compiler.ir.core import Allocation, Constant, Function, Instruction, Operand, Type
from fpviz.compiler.ir.flow import back_edges, graph, loop_bodies, skipped_in_loops
from fpviz.compiler.ir.graphs import Graph
from fpviz.compiler.ir.signature import LARGEST_COLLECTIVE_GROUP, Space

# Where an item stopped is twice its barrier's number, plus 1 at an exchange, plus this if the
# barrier is only a warp's or a sub-group's. It is zero at the end.
SUB_GROUP = 1 << 30
_NEVER = Constant(Type.I32, 2**32 - 2)
_NARROWEST = 32


class Verdict(NamedTuple):
    fault: Operand  # The number of the barrier at fault, or zero.
    finished: Operand
    sits_out: Operand


def is_warp_barrier(instruction: Instruction) -> bool:
    return instruction.op == "barrier" and bool(instruction.operands)


def meeting_at_latches(function: Function) -> Function:
    """Keeps lanes from getting a trip ahead of those that stop in the loop when they do not."""
    stops = {n: i for n, block in function.blocks.items() for i in block if is_warp_barrier(i)}
    loops = {n: body for n, body in loop_bodies(function).items() if body & stops.keys()}
    optional = skipped_in_loops(function, set(stops))
    builder, latches = Builder(function), {}
    for header, body in loops.items():
        if body & optional or len(body & loops.keys()) > 1:
            latches[header] = builder.new_label()
            builder.enter(latches[header])
            builder.append(replace(stops[min(body & stops.keys())], allocation=None))
            builder.jump(header)
    returning = back_edges(function)
    for label, instruction in builder.walk():
        targets = (latches.get(n, n) if (label, n) in returning else n for n in instruction.labels)
        builder.append(replace(instruction, labels=tuple(targets)))
    return builder.finish()


def in_program_order(function: Function) -> list[int]:
    """Each block comes after all that lead to it, and a loop's exits after all of its body."""
    returning = back_edges(function)
    onward = (edge for edge in graph(function.blocks).edges() if edge not in returning)
    edges = Graph(onward, function.blocks)
    for header, body in loop_bodies(function).items():
        exits = {target for label in body for target in edges[label]} - body
        edges.add((n, to) for n, head in returning if head == header for to in exits)
    # A jump into a loop leaves a cycle.
    return [label for labels in edges.in_order() for label in sorted(labels)]


def vote(
    builder: Builder, mine: Operand, width: Operand | None, came: Allocation | None
) -> Verdict:
    """`came` gets the lanes that go on together, and those that wait at another exchange."""
    width = width or Constant(Type.I32, _NARROWEST)
    stops = builder.allocate("stops", Space.LOCAL, 4 * LARGEST_COLLECTIVE_GROUP)
    ranges, masks = (
        builder.allocate(name, Space.LOCAL, size * LARGEST_COLLECTIVE_GROUP // _NARROWEST)
        for name, size in (("ranges", 8), ("masks", 16))
    )
    item = builder.resize(builder.local_id(), Type.I32)
    items = builder.resize(builder.volume("get_local_size"), Type.I32)
    zero, one = Constant(Type.I32, 0), Constant(Type.I32, 1)

    def at(index: Operand, size: int, start: int = 0) -> Operand:
        return builder.add(builder.mul(builder.resize(index, Type.I64), size), start)

    def fold(
        start: Operand, count: Operand, step: Callable[[Operand, Operand], Operand]
    ) -> Operand:
        total = builder.variable("total", start.type)
        builder.store(start, total)

        def once(index: Operand) -> None:
            builder.store(step(builder.load(start.type, total), index), total)

        count_up(builder, zero, count, one, once)
        return builder.load(start.type, total)

    def extreme(name: str, count: Operand, key: Callable[[Operand], Operand]) -> Operand:
        def step(best: Operand, index: Operand) -> Operand:
            return builder.builtin(name, best, key(index))

        return fold(_NEVER if name == "min" else zero, count, step)

    # In this order, warps' barriers come first, and then the block's.
    done = builder.compare("eq", mine, 0)
    rank = builder.select(done, _NEVER, builder.binary("xor", mine, SUB_GROUP))
    builder.store(rank, stops, at(item, 4))
    builder.effect("barrier", flags=frozenset({"global"}))
    warp = builder.binary("div", item, width)
    with when(builder, builder.compare("eq", builder.binary("rem", item, width), 0)):
        size = builder.builtin("min", width, builder.binary("sub", items, item))

        def stop_of(lane: Operand) -> Operand:
            return builder.load(Type.I32, stops, at(builder.add(item, lane), 4))

        def unless_done(lane: Operand) -> Operand:
            stop = stop_of(lane)
            return builder.select(builder.compare("eq", stop, _NEVER), zero, stop)

        def lanes(test: Callable[[Operand], Operand]) -> Operand:
            def step(mask: Operand, lane: Operand) -> Operand:
                bit = builder.resize(test(stop_of(lane)), Type.I64)
                return builder.binary("or", mask, builder.binary("shl", bit, at(lane, 1)))

            return fold(Constant(Type.I64, 0), size, step)

        earliest = extreme("min", size, stop_of)
        builder.store(earliest, ranges, at(warp, 8))
        builder.store(extreme("max", size, unless_done), ranges, at(warp, 8, 4))
        if came:
            here = lanes(lambda stop: builder.compare("eq", stop, earliest))
            exchanging = lanes(lambda stop: builder.resize(stop, Type.BOOL))
            builder.store(here, masks, at(warp, 16))
            others = builder.binary("and", exchanging, builder.binary("xor", here, -1))
            builder.store(others, masks, at(warp, 16, 8))
    builder.effect("barrier")
    warps = builder.add(builder.binary("div", builder.add(items, -1), width), 1)
    first = extreme("min", warps, lambda n: builder.load(Type.I32, ranges, at(n, 8)))
    last = extreme("max", warps, lambda n: builder.load(Type.I32, ranges, at(n, 8, 4)))
    for start in (0, 8) if came else ():
        builder.store(builder.load(Type.I64, masks, at(warp, 16, start)), came, start)  # type: ignore[arg-type]
    opens = builder.compare("uge", first, SUB_GROUP)
    split = builder.binary("and", opens, builder.compare("ugt", last, first))
    number = builder.binary("lshr", builder.binary("xor", first, SUB_GROUP), 1)
    leads = builder.compare("eq", rank, builder.load(Type.I32, ranges, at(warp, 8)))
    may = builder.binary("or", opens, builder.compare("ult", rank, SUB_GROUP))
    goes = builder.all(leads, may, builder.invert(done))
    return Verdict(
        builder.select(split, number, zero),
        builder.compare("eq", first, _NEVER),
        builder.invert(goes),
    )
