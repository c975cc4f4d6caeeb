"""Old code counts on a warp's lanes moving together, and says so only with `volatile`."""

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Constant, Function, Type
from fpviz.compiler.ir.signature import Space

# The flags of CUDA's barriers, for which threads that have returned are not waited.
LIVE_THREADS = frozenset({"global", "live"})


def in_lock_step(function: Function, lanes: int) -> Function:
    """The warp meets between any two accesses to such memory, unless both only read."""
    accesses = function.accesses()
    # With atomics it is a lock or a counter, and a lane that held a lock must not be made to wait.
    atomic = {i.memory for i in accesses if i.op == "atomic"}
    watched = {
        i.memory
        for i in accesses
        if "volatile" in i.flags
        and (i.memory.space is Space.LOCAL or (i.memory.space is Space.GLOBAL and not atomic))
    }
    watched &= function.written() - atomic
    if not watched:
        return function
    builder, block = Builder(function), None
    since: set[str] = set()  # What lanes may have done since they last met.
    for label, instruction in builder.walk():
        if label != block:
            block, since = label, {"load", "store"}
        if instruction.op == "barrier":
            since = set()
        elif instruction.is_access and instruction.memory in watched:
            if "store" in since or (since and instruction.op == "store"):
                builder.effect("barrier", Constant(Type.I32, lanes), flags=LIVE_THREADS)
                since = set()
            since.add(instruction.op)
        builder.append(instruction)
    return builder.finish()
