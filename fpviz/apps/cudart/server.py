"""Answers one program's CUDA calls. `client.c` starts it by way of `__main__.py`.

It is a process of its own, since the drivers need other libraries than the program has loaded.
"""

import ctypes
import mmap
import os
import select
import socket
import struct
import threading
import traceback
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from fpviz.apps.cudart import device_calls, memory_calls, texture_calls  # noqa: F401 - They enter their answers.
from fpviz.apps.cudart.binding import Launch
from fpviz.apps.cudart.channel import ARENA, CHANNEL, FAILED, Channel
from fpviz.apps.cudart.interface import Status, c_type, functions, require
from fpviz.apps.cudart.properties import allow_for
from fpviz.apps.cudart.runtime import ANSWERS, Reference, Runtime
from fpviz.errors import Error
from fpviz.runtime import backends

_ENTRY = struct.Struct("<3Q")
_CONFIGURATION = struct.Struct("<Q3I4x3I4xQQ")
_REGISTERED = ("unit", "kernel", "variable", "texture", "managed")
_AFTER_A_FAILURE = ("cudaDeviceReset", "cudaThreadExit", "cudaGetDeviceCount", "cudaGetDevice")


@cache
def _layout(name: str) -> list[tuple[Any, Any, str]]:
    """For each parameter its C type, the type that it points to, and its name."""
    return [
        (c_type(each.type, each.stars), each.stars and c_type(each.type, each.stars - 1), each.name)
        for each in functions()[name]
    ]


def _arguments(runtime: Runtime, name: str, data: bytes) -> Iterator[Any]:
    at = 0
    for type, pointee, label in _layout(name):
        value: Any = type.from_buffer_copy(data, at)
        at += ctypes.sizeof(type) + -ctypes.sizeof(type) % 8
        if pointee:
            value = Reference(value.value)
            value.type = pointee
        elif not isinstance(value, ctypes.Structure):
            value = value.value
        require(label != "stream" or value in runtime.streams, "InvalidResourceHandle")
        require(label not in ("device", "peer") or value == 0, "InvalidDevice")
        yield value


def _answer(runtime: Runtime, name: str, data: bytes) -> None:
    runtime.print_messages()
    if name in _REGISTERED:
        owner, host, size = _ENTRY.unpack_from(data)
        runtime.registry.register(name, owner, host, size, data[_ENTRY.size :].rstrip(b"\0"))
        if name == "unit":
            allow_for(runtime.registry.units[owner], runtime.properties)
    elif name == "parameters":
        stub, address = struct.unpack("<2Q", data)
        sizes = [place.stop - place.start for place in runtime.registry.kernel(stub).parameters]
        runtime.channel.write(address, struct.pack(f"<{len(sizes) + 1}I", len(sizes), *sizes))
    elif runtime.failure and name not in _AFTER_A_FAILURE:
        raise runtime.failure
    elif name == "launch":
        stub, *sizes, shared_bytes, stream = _CONFIGURATION.unpack_from(data)
        require(stream in runtime.streams, "InvalidResourceHandle")
        kernel, rest = runtime.registry.kernel(stub), data[_CONFIGURATION.size :]
        parameters = [rest[place] for place in kernel.parameters]
        runtime.launch(Launch(kernel, tuple(sizes[:3]), tuple(sizes[3:]), shared_bytes, parameters))
    elif name != "finish":
        ANSWERS[name](runtime, *_arguments(runtime, name, data))


def _serve(channel: Channel, base: int) -> None:
    runtime = Runtime(channel, mmap.mmap(ARENA, 0), base)
    while True:
        name, data = channel.request()
        try:
            _answer(runtime, name, data)
        except Status as status:
            channel.answer(status.code)
        except Error:
            runtime.print_messages()
            raise
        else:
            channel.answer(0)


def _end_with_program() -> None:
    """Even in the middle of a kernel that never ends."""
    watch = select.poll()
    watch.register(CHANNEL, select.POLLRDHUP)
    watch.poll()
    os.closerange(1, 3)  # Whoever reads the program's output waits for these.
    with suppress(OSError):
        backends.settle()
    os._exit(0)


def main(base: str) -> None:
    channel = Channel(socket.socket(fileno=CHANNEL))
    for descriptor in (CHANNEL, ARENA):
        os.set_inheritable(descriptor, False)
    (watcher := threading.Thread(target=_end_with_program)).start()
    try:
        _serve(channel, int(base))
    except (EOFError, ConnectionError):
        problem = ""
    except Error as error:
        problem = str(error)
    except backends.failures() as error:
        problem = f"The device's driver failed: {error}"
    except Exception as error:
        where = (
            traceback.format_exc()
            if os.environ.get("FPVIZ_DEBUG")
            else "FPVIZ_DEBUG=1 shows where."
        )
        problem = f"internal error: {error!r}. {where}"
    with suppress(OSError):
        if problem:
            channel.say(problem)
            channel.end_program(FAILED)
    watcher.join()
