"""The devices on this machine, and turns at using them."""

import fcntl
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.runtime import pool
from fpviz.runtime.job import Device, choose_device
from fpviz.toolchain import caches

__all__ = ["Device", "list_devices", "pick_device", "turn"]

_known: dict[int | None, tuple[Device, ...]] = {}


def list_devices(monitor: Monitor | None = None, threads: int | None = None) -> tuple[Device, ...]:
    """The default comes first: a GPU with double precision, then Intel's CPU runtime, then PoCL."""
    monitor = monitor or Monitor()
    if threads not in _known:
        try:
            with pool.borrowed("runner", monitor, threads) as worker:
                _known[threads] = worker.call(
                    "devices", timeout=pool.START_TIMEOUT, monitor=monitor
                )
        except (pool.Crashed, pool.TimedOut) as problem:
            raise Error(f"The OpenCL drivers failed to start: {problem}") from None
    return _known[threads]


def pick_device(
    query: str | None, monitor: Monitor | None = None, threads: int | None = None
) -> Device:
    return choose_device(list_devices(monitor, threads), query)


@contextmanager
def turn(device: Device, monitor: Monitor, alone: bool) -> Iterator[None]:
    """Timed runs are `alone`: none of this user's other fpviz work is on the device meanwhile."""
    hardware = "cpu" if device.kind == "cpu" else device.key
    with (caches.root() / f"{socket.gethostname()}-{hardware}.lock").open("a+") as file:
        while True:
            try:
                fcntl.flock(file, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                monitor.progress("Waiting for the device")
                monitor.raise_if_cancelled()
                time.sleep(0.02)
        yield
