"""OpenCL's built-ins that move data: vector loads and stores, and copies."""

import re

from fpviz.compiler.frontend.llvm import addresses
from fpviz.compiler.frontend.llvm.addresses import NULL, Pointer
from fpviz.compiler.frontend.llvm.call import Call
from fpviz.compiler.ir.control import count_up
from fpviz.compiler.ir.core import Constant, Operand, Type

_SCALARS = {"c": Type.I8, "h": Type.I8, "s": Type.I16, "t": Type.I16, "i": Type.I32, "j": Type.I32}
_SCALARS |= {"l": Type.I64, "m": Type.I64, "Dh": Type.HALF, "f": Type.FLOAT, "d": Type.DOUBLE}


def _lane_places(call: Call, count: int, type: Type) -> list[Pointer]:
    stride = 4 if count == 3 and "a_half" in call.name else count
    start = call.pointer(-1).at(call.builder, call.scalar(-2), stride * type.size)
    return [start.plus(call.builder, lane * type.size) for lane in range(count)]


def vector_load(call: Call) -> list[Operand]:
    builder, stored = call.builder, Type.HALF if "half" in call.name else call.type
    places = _lane_places(call, call.node.type.count, stored)
    lanes = [addresses.load(builder, stored, place) for place in places]
    if stored is call.type:
        return lanes
    site = call.scope.new_site("convert", call.type)
    return [builder.emit("convert", call.type, lane, site=site) for lane in lanes]


def vector_store(call: Call) -> list[Operand]:
    builder, lanes = call.builder, call.lanes(0)
    if "half" in call.name:
        site = call.scope.new_site("convert", Type.HALF)
        flags = frozenset(re.findall("rt[zpn]", call.name))
        lanes = [builder.emit("convert", Type.HALF, x, flags=flags, site=site) for x in lanes]
    for lane, place in zip(lanes, _lane_places(call, len(lanes), lanes[0].type), strict=True):
        addresses.store(builder, lane, place)
    return []


def group_copy(call: Call) -> list[Operand]:
    """The work-items share the elements out and copy at once; waiting is then a barrier."""
    builder = call.builder
    mangled = re.search(r"copyPU3AS(\d)(?:Dv(\d+)_)?(Dh|.)", call.node.callee.name)
    assert mangled is not None
    lane, count = _SCALARS[mangled[3]], int(mangled[2] or 1)
    size = lane.size * (4 if count == 3 else count)
    stride = call.scalar(3) if "strided" in call.name else Constant(Type.I64, 1)
    gathers = mangled[1] == "3"

    def move(index: Operand) -> None:
        spread = builder.mul(index, stride)
        target = call.pointer(0).at(builder, index if gathers else spread, size)
        source = call.pointer(1).at(builder, spread if gathers else index, size)
        for offset in range(0, size, lane.size):
            value = addresses.load(builder, lane, source.plus(builder, offset))
            addresses.store(builder, value, target.plus(builder, offset))

    first = builder.local_id()
    count_up(builder, first, call.scalar(2), builder.volume("get_local_size"), move)
    return []


def wait(call: Call) -> list[Operand]:
    call.builder.effect("barrier", flags=frozenset({"global"}))
    return []


def narrow_pointer(call: Call) -> list[Operand]:
    """`to_global` and its kin give null for a pointer into another space."""
    builder, pointer = call.builder, call.pointer(0)
    spaces = {key: a for key, a in pointer.targets.items() if call.name.endswith(a.space.value)}
    selector, offset = NULL.selector, NULL.offset
    for allocation, guard in pointer.choices(builder):
        if allocation in spaces.values():
            selector = builder.select(guard, pointer.selector, selector)
            offset = builder.select(guard, pointer.offset, offset)
    call.scope.pointers[call.node] = Pointer(spaces or pointer.targets, selector, offset)
    return []


def _copy(call: Call, target: Pointer, source: Pointer) -> None:
    alignment = min(call.node.argument_alignment(0), call.node.argument_alignment(1))
    addresses.copy(call.builder, target, source, call.scalar(2), alignment)


def memcpy(call: Call) -> list[Operand]:
    _copy(call, call.scope.pointer(call.arguments[0], like=call.pointer(1)), call.pointer(1))
    return []


def memmove(call: Call) -> list[Operand]:
    if not isinstance(length := call.scalar(2), Constant):
        raise call.scope.refuse("memmove of a length that is not constant")
    between = call.scope.temporary(length.bits, like=call.pointer(1))
    _copy(call, between, call.pointer(1))
    _copy(call, call.pointer(0), between)
    return []


def memset(call: Call) -> list[Operand]:
    alignment = call.node.argument_alignment(0)
    addresses.fill(call.builder, call.pointer(0), call.scalar(1), call.scalar(2), alignment)
    return []
