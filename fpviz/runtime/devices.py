"""The devices on this machine, and turns at using them."""

import fcntl
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.runtime import pool
from fpviz.runtime.job import Device, choose_device
from fpviz.toolchain import caches

__all__ = ["Device", "list_devices", "pick_device", "turn"]

_GATE_SECONDS, _LONGEST_WAIT = 1.0, 60.0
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


def _take(file: IO[str], mode: int, monitor: Monitor, patience: float) -> bool:
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            monitor.progress("Waiting for the device")
            monitor.raise_if_cancelled()
            time.sleep(0.02)
        else:
            return True
    return False


@contextmanager
def turn(device: Device, monitor: Monitor, alone: bool) -> Iterator[bool]:
    """Timed runs are `alone`: none of this user's other fpviz work is on the device meanwhile.

    Gives False if it gave up waiting, as it must when the other process has been suspended.
    """
    stem = f"{caches.root()}/{socket.gethostname()}-{'cpu' if device.kind == 'cpu' else device.key}"
    mode = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
    with Path(f"{stem}.lock").open("a+") as lock, Path(f"{stem}.gate").open("a+") as gate:
        # Whoever waits shuts the gate, so that newcomers cannot keep it waiting for ever. It opens
        # the gate now and then, so that one endless kernel does not hold everybody up.
        deadline, taken = time.monotonic() + _LONGEST_WAIT, False
        while not taken and time.monotonic() < deadline:
            if _take(gate, mode, monitor, _LONGEST_WAIT):
                taken = _take(lock, mode, monitor, _GATE_SECONDS)
                fcntl.flock(gate, fcntl.LOCK_UN)
            time.sleep(0 if taken else _GATE_SECONDS / 4)
        yield taken
