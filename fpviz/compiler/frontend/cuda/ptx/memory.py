"""PTX's loads, stores and asynchronous copies. A copy is complete as soon as it is issued."""

from fpviz.compiler.frontend.cuda.lock_step import LIVE_THREADS
from fpviz.compiler.frontend.cuda.ptx.registers import Registers, Unknown, allow, kinds_of
from fpviz.compiler.frontend.cuda.ptx.text import Statement, members
from fpviz.compiler.frontend.llvm import addresses
from fpviz.compiler.frontend.llvm.addresses import Pointer
from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.control import count_up, when
from fpviz.compiler.ir.core import Constant, Operand, Type

_HINTS = "global shared const nc ca cg cs lu cv wb wt L1 L2 weak v2 v4 v8".split()
_ORDERS = ("relaxed", "acquire", "release")


def access(registers: Registers, statement: Statement) -> None:
    allow(statement, "volatile", "cta", "gpu", "sys", *_HINTS, *_ORDERS)
    builder, [kind], loads = registers.builder, kinds_of(statement), statement.name == "ld"
    names, place = statement.operands[:2] if loads else statement.operands[1::-1]
    start = registers.address(place, bool(statement.among("shared")))
    flags = frozenset({"volatile"} if statement.among("volatile", *_ORDERS) else ())
    flags |= {"atomic"} if statement.among(*_ORDERS) else set()
    if statement.among("release"):
        fence(registers, statement)
    for index, name in enumerate(members(names)):
        at = start.plus(builder, index * kind.size)
        if loads:
            registers.put(name, kind, [addresses.load(builder, kind.type, at, flags=flags)])
        else:
            addresses.store(builder, registers.get(name, kind.type), at, flags=flags)
    if statement.among("acquire"):
        fence(registers, statement)


def fence(registers: Registers, statement: Statement) -> None:
    reach = () if statement.among("cta") else ("device",)
    registers.builder.effect("fence", flags=frozenset({"global", *reach}))


def barrier(registers: Registers, statement: Statement) -> None:
    """One that counts its threads may be for only some of the block."""
    if not set(statement.modifiers) <= {"sync", "cta", "aligned"} or len(statement.operands) != 1:
        raise Unknown
    registers.builder.effect("barrier", flags=LIVE_THREADS)


def copy(registers: Registers, statement: Statement) -> None:
    if statement.modifiers[1:] in (["commit_group"], ["wait_group"], ["wait_all"]):
        return
    if not set(statement.modifiers) <= {"async", *_HINTS}:
        raise Unknown
    builder, (target, source, size, *rest) = registers.builder, statement.operands
    rest = rest[:-1] if "cache_hint" in statement.opcode else rest
    whole = taken = registers.get(size, Type.I64)
    if not isinstance(whole, Constant):
        raise Unknown
    if rest and getattr(registers.held.get(rest[0]), "type", None) is Type.BOOL:
        taken = builder.select(registers.get(rest[0], Type.BOOL), Constant(Type.I64, 0), whole)
    elif rest:
        taken = registers.get(rest[0], Type.I64)
    ends = registers.address(target, is_shared=True), registers.address(source, is_shared=False)
    _copy_and_pad(builder, *ends, taken, whole)


def _copy_and_pad(
    builder: Builder, target: Pointer, source: Pointer, taken: Operand, whole: Constant
) -> None:
    """Whole words are moved as such, and what is left in pairs of bytes, and then a byte."""

    def move(type: Type, offset: Operand | int) -> None:
        ends = [end.plus(builder, offset, type.size) for end in (source, target)]
        addresses.store(builder, addresses.load(builder, type, ends[0]), ends[1])

    if taken == whole:
        for offset in range(0, whole.bits, 4):
            move(Type.I32, offset)
        return
    for offset in range(0, whole.bits, 4):
        addresses.store(builder, Constant(Type.I32, 0), target.plus(builder, offset))
    words, pairs = (builder.binary("and", taken, -size) for size in (4, 2))
    zero, four = Constant(Type.I64, 0), Constant(Type.I64, 4)
    count_up(builder, zero, words, four, lambda offset: move(Type.I32, offset))
    sizes = [type.size for memory in source.targets.values() for type in memory.scalars]
    for type, start, stop in ((Type.I16, words, pairs), (Type.I8, pairs, taken)):
        if min(sizes, default=1) <= type.size:  # No element is copied in part.
            with when(builder, builder.compare("ne", start, stop)):
                move(type, start)
