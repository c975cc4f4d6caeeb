"""A worker process's main program: it answers its parent's requests until the parent is gone."""

import gc
import os
import signal
import sys
import threading
import traceback
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from typing import Any

from fpviz.compiler import toolchain
from fpviz.errors import DriverFailed, Error
from fpviz.runtime import backends
from fpviz.runtime.channel import receive, send
from fpviz.runtime.executor import Executor
from fpviz.runtime.job import Build, Device
from fpviz.runtime.timing import own_core


class Compiler:
    """Apart from the drivers, each of which brings an LLVM of its own."""

    def __init__(self) -> None:
        from fpviz.compiler.frontend.languages import compile_any, get_ready

        self.compile = compile_any
        self.warm_up = lambda: get_ready(toolchain.discover())


class Runner:
    devices = staticmethod(backends.devices)
    unreached = staticmethod(backends.unreached)
    trials = staticmethod(backends.trials)
    _executor: Executor | None = None

    def warm_up(self) -> None:
        """Opening a GPU takes some of its memory, and so waits until it is chosen."""
        for device in backends.devices()[:1]:
            if device.kind == "cpu":
                backends.queue_for(device)

    def build(self, device: Device, build: Build) -> None:
        backends.queue_for(device).build(build)

    def load(self, *arguments: Any) -> None:
        self._executor = Executor(*arguments)

    def run(self, *arguments: Any) -> Any:
        assert self._executor is not None
        return self._executor.run(*arguments)

    def time(self, *arguments: Any) -> Any:
        with own_core():
            return self.run(*arguments)

    def unload(self) -> None:
        self._executor = None


def _die_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)  # Nothing is ever written, so this returns when the parent's end closes.
    os.killpg(0, signal.SIGKILL)


def main(kind: str, channel: str, lifeline: str) -> None:
    threading.Thread(target=_die_with_parent, args=(int(lifeline),), daemon=True).start()
    connection = Connection(int(channel))
    gc.disable()  # Imports make no garbage, and looking for some takes a tenth of their time.
    # A layer above this one names its own service, as "module:Class".
    services = {"compiler": Compiler, "runner": Runner, "builder": Runner}
    service = (services.get(kind) or resolve_name(kind))()
    gc.freeze()
    gc.enable()
    while True:
        method, arguments = receive(connection)
        try:
            answer = getattr(service, method)(*arguments)
            backends.settle()  # First, since the parent may end this process once it is answered.
            send(connection, (True, answer))
        except Error as error:
            send(connection, (False, error))
        except backends.failures() as error:
            send(connection, (False, DriverFailed(f"The device's driver failed: {error}")))
        except Exception:
            send(connection, (False, RuntimeError(f"In a worker:\n{traceback.format_exc()}")))


if __name__ == "__main__":
    main(*sys.argv[1:])
