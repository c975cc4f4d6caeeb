"""Turns the arguments that are bound to a kernel into what CUDA's launch takes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpviz.runtime.backends.cuda.context import Context, Memory, Span
from fpviz.runtime.job import Call

_ALIGNMENT = 128  # That of OpenCL's widest type.
_WIDENING = {"": 1, "bf16": 2, "e4m3": 4, "e5m2": 4}  # fpviz keeps each of these in a float.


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
        argument.size // _WIDENING[passing["format"]]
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
            if (format := passing["format"]) and isinstance(argument, bytes):
                argument = _codes(np.frombuffer(argument, "f4"), format).tobytes()
            elif format and isinstance(argument, Pointer):
                if argument.into not in narrowed:
                    narrowing = _narrowed(context, argument.into, format, changes)
                    narrowed[argument.into] = afterwards.enter_context(narrowing)
                argument = Pointer(narrowed[argument.into], argument.start // _WIDENING[format])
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


def _floats(codes: NDArray[Any], format: str) -> NDArray[np.float32]:
    """What these bits stand for."""
    if format == "bf16":
        return np.asarray(codes.astype("u4") << 16).view("f4")
    if format == "e5m2":
        return np.asarray(codes.astype("u2") << 8).view("f2").astype("f4")
    # As a half, whose exponent has another bias. It has no infinity, and one NaN of each sign.
    size, sign = codes.astype("u2") & 0x7F, (codes.astype("u2") & 0x80) << 8
    floats = (size << 7 | sign).view("f2").astype("f4") * np.float32(256)
    return np.where(size == 0x7F, np.float32("nan"), floats)


def _codes(floats: NDArray[np.float32], format: str) -> NDArray[Any]:
    """The reverse, for floats that the format has."""
    if format == "bf16":
        return np.asarray(floats.view("u4") >> 16, "u2")
    known = _floats(np.arange(256, dtype="u1"), format).view("u4")
    order = np.argsort(known)
    places = np.searchsorted(known[order], floats.view("u4")).clip(max=255)
    return np.where(np.isnan(floats), 0x7F, order[places]).astype("u1")


@contextmanager
def _narrowed(context: Context, wide: Span, format: str, changes: bool) -> Iterator[Span]:
    context.read(wide.address, floats := np.empty(wide.size // 4, "f4"))
    codes = _codes(floats, format)
    memory = Memory(context, codes.nbytes)
    context.write(memory.address, codes)
    yield memory.span
    if changes:
        context.read(memory.address, codes)
        context.write(wide.address, _floats(codes, format))
