"""Work-group and sub-group functions, emulated through local memory.

OpenCL leaves open the order in which they add. Here it is pairwise, as on most GPUs.
"""

import math
from dataclasses import dataclass
from functools import partial

from fpviz.compiler.frontend.llvm import addresses
from fpviz.compiler.frontend.llvm.call import Call
from fpviz.compiler.ir.control import count_up, when
from fpviz.compiler.ir.core import TRUE, Allocation, Constant, Operand, Type
from fpviz.compiler.ir.signature import LARGEST_COLLECTIVE_GROUP, Space


@dataclass(frozen=True)
class _Group:
    call: Call
    is_sub_group: bool
    width: Operand  # Of a full group. The last sub-group may be smaller.
    size: Operand
    first: Operand  # Its first work-item, within the work-group.
    lane: Operand

    @staticmethod
    def of(call: Call) -> "_Group":
        builder = call.builder
        item = builder.resize(builder.local_id(), Type.I32)
        items = builder.resize(builder.volume("get_local_size"), Type.I32)
        call.scope.uses_collectives = True
        if "sub_group" not in call.name:
            return _Group(call, False, items, items, Constant(Type.I32, 0), item)
        width = call.scope.sub_group_size or builder.host_value("sub_group_size", Type.I32)
        lane = builder.binary("rem", item, width)
        first = builder.binary("sub", item, lane)
        size = builder.builtin("min", width, builder.binary("sub", items, first))
        return _Group(call, True, width, size, first, lane)

    def meet(self, *flags: str) -> None:
        operands = [self.width] if self.is_sub_group else []
        self.call.builder.effect("barrier", *operands, flags=frozenset(flags))

    def _place(self, type: Type, lane: Operand) -> tuple[Allocation, Operand]:
        builder, boards = self.call.builder, self.call.scope.boards
        if type not in boards:
            size, scalars = LARGEST_COLLECTIVE_GROUP * type.size, frozenset({type})
            boards[type] = builder.allocate("board", Space.LOCAL, size, scalars=scalars)
        item = builder.resize(builder.add(self.first, lane), Type.I64)
        return boards[type], builder.mul(item, type.size)

    def post(self, value: Operand) -> None:
        self.call.builder.store(value, *self._place(value.type, self.lane))
        self.meet()

    def take(self, type: Type, source: Operand) -> Operand:
        """What the lane `source` posted, or this lane's own if there is no such lane."""
        builder = self.call.builder
        source = builder.select(builder.compare("ult", source, self.size), source, self.lane)
        theirs = builder.load(type, *self._place(type, source))
        self.meet()
        return theirs

    def fold(self, op: str, type: Type, scans: bool) -> None:
        """Makes what was posted into its inclusive scan, or only the last into the total.

        One lane does it all: PoCL's compile time doubles with each loop that has a barrier.
        """
        call, builder, one = self.call, self.call.builder, Constant(Type.I32, 1)
        site = call.scope.new_site(call.name, type) if type.is_float else None
        last = builder.add(self.size, -1)

        def combine(left: Operand, right: Operand) -> Operand:
            if op == "add":
                return builder.emit("fadd" if type.is_float else op, type, left, right, site=site)
            if type.is_float:
                return builder.math(f"f{op}", type, left, right, site=site)
            return builder.emit("builtin", type, left, right, name=op, flags=call.sign_flags)

        def step(run: Operand, lane: Operand) -> None:
            """Each lane of every second run takes in the total of the run before."""
            within = builder.add(run, -1)
            ends = builder.builtin("min", builder.binary("or", lane, within), last)
            needed = TRUE if scans else builder.compare("eq", lane, ends)
            second = builder.compare("ne", builder.binary("and", lane, run), 0)
            with when(builder, builder.binary("and", second, needed)):
                before = builder.add(builder.binary("or", lane, within), -1)
                before = builder.binary("sub", before, within)
                pair = (builder.load(type, *self._place(type, each)) for each in (before, lane))
                builder.store(combine(*pair), *self._place(type, lane))

        def level(number: Operand) -> None:
            run = builder.binary("shl", one, number)
            count_up(builder, one, self.size, one, partial(step, run))

        with when(builder, builder.compare("eq", self.lane, 0)):
            zeros = builder.emit("builtin", Type.I32, last, name="clz")
            levels = builder.binary("sub", Constant(Type.I32, 32), zeros)
            count_up(builder, Constant(Type.I32, 0), levels, one, level)
        self.meet()


def query(call: Call) -> list[Operand]:
    builder, group = call.builder, _Group.of(call)
    if "num_sub_groups" in call.name:
        last = builder.add(builder.resize(builder.volume("get_local_size"), Type.I32), -1)
        return [builder.add(builder.binary("div", last, group.width), 1)]
    answers = {
        "get_sub_group_size": group.size,
        "get_max_sub_group_size": group.width,
        "get_sub_group_local_id": group.lane,
        "get_sub_group_id": builder.binary("div", group.first, group.width),
    }
    return [answers[call.name]]


def barrier(call: Call) -> list[Operand]:
    _Group.of(call).meet("global")
    return []


def shuffle(call: Call) -> list[Operand]:
    builder, group = call.builder, _Group.of(call)
    *lower, source = (
        builder.resize(call.scalar(n), Type.I32) for n in range(1, len(call.arguments))
    )
    for dimension, index in reversed(list(enumerate(lower))):
        extent = builder.resize(builder.query("get_local_size", dimension), Type.I32)
        source = builder.add(builder.mul(source, extent), index)
    if op := {"xor": "xor", "up": "sub", "down": "add"}.get(call.name.rsplit("_", 1)[1]):
        source = builder.binary(op, group.lane, source)
    results = []
    for lane in call.lanes(0):
        group.post(lane)
        results.append(group.take(lane.type, source))
    return results


def shuffle_across(call: Call) -> list[Operand]:
    """Intel's form: past the sub-group's end, the lanes of a second value follow."""
    builder, group, results = call.builder, _Group.of(call), []
    if call.name.endswith("down"):
        source = builder.add(group.lane, call.scalar(2))
    else:
        in_second = builder.add(group.lane, group.width)
        source = builder.binary("sub", in_second, call.scalar(2))
    for pair in zip(call.lanes(0), call.lanes(1), strict=True):
        taken = []
        for value in pair:
            group.post(value)
            taken.append(group.take(value.type, builder.binary("rem", source, group.width)))
        results.append(builder.select(builder.compare("ult", source, group.width), *taken))
    return results


def block_access(call: Call) -> list[Operand]:
    """Each lane has every sub-group's width of elements, from its own on."""
    builder, group = call.builder, _Group.of(call)
    if call.arguments[0].type.kind != "pointer":
        raise call.scope.refuse(f"{call.name} of an image")

    def place(number: int, type: Type) -> addresses.Pointer:
        index = builder.add(builder.mul(group.width, number), group.lane)
        return call.pointer(0).at(builder, index, type.size)

    if "read" in call.name:
        numbers = range(call.node.type.count)
        return [addresses.load(builder, call.type, place(n, call.type)) for n in numbers]
    for number, lane in enumerate(call.lanes(1)):
        addresses.store(builder, lane, place(number, lane.type))
    return []


def reduction(call: Call) -> list[Operand]:
    builder, group, value = call.builder, _Group.of(call), call.scalar(0)
    op = call.name.rsplit("_", 1)[1]
    if op in ("any", "all"):
        op = "max" if op == "any" else "min"
        value = builder.resize(builder.compare("ne", value, 0), Type.I32)
    elif op == "add" and value.type.is_float:
        call.scope.note(f"{call.name} is emulated, and adds pairwise. A driver may use any order.")
    group.post(value)
    group.fold(op, value.type, scans="scan" in call.name)
    if "inclusive" in call.name:
        return [group.take(value.type, group.lane)]
    if "exclusive" not in call.name:
        return [group.take(value.type, builder.add(group.size, -1))]
    before = group.take(value.type, builder.add(group.lane, -1))
    if value.type.is_float:
        identities = {"add": 0.0, "min": math.inf, "max": -math.inf}
    else:
        lowest = -(1 << value.type.bits - 1) if call.signed else 0
        identities = {"add": 0, "min": lowest - 1, "max": lowest}
    identity = Constant.of(value.type, identities[op])
    return [builder.select(builder.compare("eq", group.lane, 0), identity, before)]
