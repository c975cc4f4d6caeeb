"""Turns the arguments that are bound to a kernel into what CUDA's launch takes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from fpviz.runtime.backends.cuda.context import Context, Memory, Span
from fpviz.runtime.job import Call

_ALIGNMENT = 128  # That of OpenCL's widest type.


class Local(NamedTuple):
    size: int


class Pointer(NamedTuple):
    into: Span
    start: int = 0


Argument = Pointer | Local | bytes | None


class Parameters(NamedTuple):
    values: list[bytes]
    shared_bytes: int


def _bytes_of(argument: Pointer | bytes | None) -> bytes:
    if isinstance(argument, bytes):
        return argument
    return (argument.into.address + argument.start if argument else 0).to_bytes(8, "little")


def of_dialect(arguments: Sequence[Argument]) -> Parameters:
    """Local memory is passed as its start within the block's shared memory."""
    values, shared = [], 0
    for argument in arguments:
        if isinstance(argument, Local):
            shared += -shared % _ALIGNMENT
            values.append(shared.to_bytes(4, "little"))
            shared += argument.size
        else:
            values.append(_bytes_of(argument))
    return Parameters(values, shared)


def shared_bytes(call: Call, arguments: Sequence[Argument]) -> int:
    pairs = zip(call["arguments"], arguments, strict=True)
    return sum(
        argument.size // (2 if passing["bfloats"] else 1)
        for passing, argument in pairs
        if passing["to"] == "shared" and isinstance(argument, Local)
    )


@contextmanager
def of_untouched(
    call: Call, arguments: Sequence[Argument], context: Context, variable: Callable[[str], Span]
) -> Iterator[Parameters]:
    """Goes around a launch of a CUDA kernel's own source. Afterwards the buffers have the data."""
    pairs = list(zip(call["arguments"], arguments, strict=True))
    written = {a.into for passing, a in pairs if passing["written"] and isinstance(a, Pointer)}
    values: dict[int, bytearray] = {}
    narrowed: dict[Span, Span] = {}
    with ExitStack() as afterwards:
        for index, (passing, argument) in enumerate(pairs):
            if isinstance(argument, Local):
                continue
            changes = isinstance(argument, Pointer) and argument.into in written
            if passing["bfloats"] and isinstance(argument, bytes):
                argument = np.frombuffer(argument, "u2")[1::2].tobytes()
            elif passing["bfloats"] and isinstance(argument, Pointer):
                if argument.into not in narrowed:
                    narrowing = _as_bfloats(context, argument.into, changes)
                    narrowed[argument.into] = afterwards.enter_context(narrowing)
                argument = Pointer(narrowed[argument.into], argument.start // 2)
            if passing["to"] == "parameter":
                values[index] = bytearray(_bytes_of(argument))
            elif passing["to"] == "field":
                holder, offset = passing["within"]
                values[holder][offset : offset + 8] = _bytes_of(argument)
            elif isinstance(argument, Pointer):
                context.copy(home := variable(passing["address"]), argument.into)
                if changes:
                    afterwards.callback(context.copy, argument.into, home)
        yield Parameters(list(map(bytes, values.values())), shared_bytes(call, arguments))


@contextmanager
def _as_bfloats(context: Context, floats: Span, changes: bool) -> Iterator[Span]:
    """fpviz keeps each bfloat16 as the upper half of a float."""
    context.read(floats.address, wide := np.empty(floats.size // 2, "u2"))
    memory, narrow = Memory(context, floats.size // 2), wide[1::2].copy()
    context.write(memory.address, narrow)
    yield memory.span
    if changes:
        context.read(memory.address, narrow)
        context.write(floats.address, narrow.astype("u4") << 16)
