"""Structured control flow on top of a builder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import TRUE, Allocation, Constant, Instruction, Operand, Type, Value
from fpviz.compiler.ir.signature import Space


@contextmanager
def when(builder: Builder, condition: Operand) -> Iterator[None]:
    inside, after = builder.new_label(), builder.new_label()
    builder.branch(condition, inside, after)
    builder.enter(inside)
    yield
    builder.go_to(after)


def computed_if(
    builder: Builder, condition: Operand, compute: Callable[[], Operand], otherwise: Operand
) -> Value:
    """A select that does not compute what it does not take."""
    builder.go_to(before := builder.new_label())  # Of its own, as in `_loop`.
    with when(builder, condition):
        computed, last = compute(), builder.label
    result = builder.new_value(otherwise.type)
    builder.append(Instruction("phi", result, (otherwise, computed), labels=(before, last)))
    return result


def _loop(builder: Builder, start: Operand, body: Callable[[Value, int], Operand]) -> Value:
    """`body` gets the carried value and the label to leave by, and returns the next value."""
    before, head, after = (builder.new_label() for _ in range(3))
    # The loop comes from a block of its own, since `Builder.ends` redirects original ones.
    for label in (before, head):
        builder.go_to(label)
    carried = builder.new_value(start.type)
    following, last = body(carried, after), builder.label
    builder.go_to(head)
    builder.append(Instruction("phi", carried, (start, following), labels=(before, last)))
    builder.enter(after)
    return carried


def count_up(
    builder: Builder, start: Operand, stop: Operand, step: Operand, body: Callable[[Operand], None]
) -> None:
    """A loop over unsigned indices."""

    def once(index: Value, after: int) -> Operand:
        builder.jump_if(builder.compare("uge", index, stop), after)
        body(index)
        return builder.add(index, step)

    _loop(builder, start, once)


def fill(builder: Builder, memory: Allocation, value: Operand) -> None:
    """The items of a group share the work of filling local memory, so a barrier must follow."""
    start: Operand = Constant(Type.I64, 0)
    step: Operand = Constant(Type.I64, value.type.size)
    if memory.space is Space.LOCAL:
        start = builder.mul(builder.local_id(), step)
        step = builder.mul(builder.volume("get_local_size"), step)
    stop = builder.binary("and", builder.size_of(memory), -value.type.size)

    def put(offset: Operand) -> None:  # It has no location, being none of the source's stores.
        builder.append(Instruction("store", None, (offset, TRUE, value), allocation=memory))

    count_up(builder, start, stop, step, put)


def retry(
    builder: Builder,
    first: Operand,
    change: Callable[[Operand], Operand],
    swap: Callable[[Operand, Operand], Operand],
    guard: Operand = TRUE,
) -> Operand:
    """Change an integer atomically, by compare-and-`swap`. Returns what it was before."""

    def attempt(expected: Value, after: int) -> Operand:
        found = swap(expected, change(expected))
        done = builder.select(guard, builder.compare("eq", found, expected), TRUE)
        builder.jump_if(done, after)
        return found

    return _loop(builder, first, attempt)
