"""Lets a launch be run a few work-groups at a time.

Statistics then need little memory, and no launch outlasts a display's watchdog. The device gets a
batch as one row of groups, and the kernel is told about the whole launch. Where it can, one real
group runs several in turn, and so writes its statistics once for all of them.

It also keeps Intel's runtime from vectorising along a dimension in which groups are one item wide,
which that does to a kernel that never asks for its local id, and then runs it 40 times as slowly.
"""

from dataclasses import dataclass

from fpviz.compiler.ir.builder import SIGNED, Builder
from fpviz.compiler.ir.core import ENTRY, Constant, Function, Instruction, Operand, Type
from fpviz.compiler.ir.signature import Space

_REAL = frozenset({"real"})  # Of a query about the batch itself.
_BEYOND = {"get_group_id": 0, "get_global_id": 0, "get_global_offset": 0, "get_local_id": 0}
_BEYOND |= {"get_global_size": 1, "get_num_groups": 1, "get_local_size": 1}
MOST_REPEATED = 32  # Operations. A GPU has no registers for the statistics of more.


def can_repeat(function: Function) -> bool:
    return (
        (function.compact or function.operations <= MOST_REPEATED)
        and not function.has_barrier
        and not any(allocation.space is Space.LOCAL for allocation in function.allocations())
    )


def _real(builder: Builder, query: str) -> Operand:
    return builder.emit("query", Type.I64, Constant(Type.I32, 0), name=query, flags=_REAL)


def real_group(builder: Builder) -> Operand:
    """The number of the real group within its batch."""
    return _real(builder, "get_group_id")


def slot(builder: Builder) -> Operand:
    """The number of the real work-item within its batch."""
    first = builder.mul(real_group(builder), builder.volume("get_local_size"))
    return builder.add(first, builder.local_id())


@dataclass(frozen=True)
class Batch:
    """One that `repeats` must have one `return`, in the block that writes the statistics."""

    dimensions: int  # The most that a launch has.
    narrow: bool  # Every id fits an int, which is what lets a driver vectorise accesses.
    repeats: bool

    def __call__(self, function: Function) -> Function:
        return _Batching(function, self).run()


class _Batching:
    def __init__(self, function: Function, settings: Batch) -> None:
        self.builder, self.settings = Builder(function), settings
        self.type = Type.I32 if settings.narrow else Type.I64
        self.answers: dict[str, list[Operand]] = {query: [] for query in _BEYOND}
        # Global ids as ints, in sums that a driver knows cannot wrap.
        self.narrowed: dict[Operand, Operand] = {}

    def _passed(self, role: str, dimension: int = 0) -> Operand:
        return self.builder.resize(self.builder.host_value(role, Type.I64, dimension), self.type)

    def run(self) -> Function:
        builder, blocks, repeats = self.builder, self.builder.original.blocks, self.settings.repeats
        first = builder.resize(real_group(builder), self.type)
        first = builder.mul(first, self._passed("repeats") if repeats else 1)
        first = builder.add(first, self._passed("first_group"))
        before, head, group = builder.new_label(), builder.new_label(), builder.new_value(self.type)
        for label, instruction in builder.walk():
            if instruction is blocks[ENTRY][0]:
                for step in (before, head):
                    builder.go_to(step)
                self._locate(group if repeats else first)
            if repeats and blocks[label][-1].op == "return" and instruction is blocks[label][0]:
                end = builder.add(first, self._passed("repeats"))
                stop = builder.builtin("min", end, self._passed("all_groups"))
                following, latch = builder.add(group, 1), builder.new_label()
                builder.go_to(latch)
                builder.jump_if(builder.compare("ult", following, stop), head)
                phi = Instruction("phi", group, (first, following), labels=(before, latch))
                builder.blocks[head].insert(0, phi)
            self._translate(instruction)
        return builder.finish()

    def _locate(self, group: Operand) -> None:
        builder, answers = self.builder, self.answers
        for dimension in range(self.settings.dimensions):
            count, index = self._passed("groups", dimension), group
            if dimension + 1 < self.settings.dimensions:
                index, group = (builder.binary(op, group, count) for op in ("rem", "div"))
            size, local = (builder.query(f"get_local_{n}", dimension) for n in ("size", "id"))
            index, count = builder.resize(index, Type.I64), builder.resize(count, Type.I64)
            offset = builder.host_value("offset", Type.I64, dimension)
            start = builder.add(builder.mul(index, size), offset)
            item, whole = builder.add(start, local), builder.mul(count, size)
            for query, answer in zip(
                _BEYOND, (index, item, offset, local, whole, count, size), strict=True
            ):
                answers[query].append(answer)
            if self.settings.narrow:
                parts = (builder.resize(part, Type.I32) for part in (start, local))
                self.narrowed[item] = builder.emit("add", Type.I32, *parts, flags=SIGNED)

    def _translate(self, instruction: Instruction) -> None:
        builder, operands = self.builder, instruction.operands
        if instruction.op == "query" and instruction.name in _BEYOND and instruction.flags != _REAL:
            answer: Operand = Constant(Type.I64, _BEYOND[instruction.name])
            for dimension, known in enumerate(self.answers[instruction.name]):
                if not isinstance(asked := operands[0], Constant):
                    answer = builder.select(builder.compare("eq", asked, dimension), known, answer)
                elif asked.bits == dimension:
                    answer = known
            builder.define(instruction.value, answer)
            if answer in self.narrowed:
                self.narrowed[instruction.value] = self.narrowed[answer]
        elif instruction.op == "trunc" and operands[0] in self.narrowed:
            narrowed = builder.resize(self.narrowed[operands[0]], instruction.value.type)
            builder.define(instruction.value, narrowed)
        else:
            builder.append(instruction)
            if instruction.op in ("add", "sub") and not self.narrowed.keys().isdisjoint(operands):
                halves = (self.narrowed.get(o) or builder.resize(o, Type.I32) for o in operands)
                self.narrowed[instruction.value] = builder.emit(instruction.op, Type.I32, *halves)
