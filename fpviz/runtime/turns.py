"""Turns at using this machine's devices, among all of a user's fpviz processes."""

import fcntl
import hashlib
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from fpviz.compiler.toolchain import caches
from fpviz.monitor import Monitor
from fpviz.runtime.job import Device

_GATE_SECONDS, _LONGEST_WAIT = 1.0, 60.0
_abandoned: set[str] = set()  # Locks that were waited for in vain, and have been held ever since.


def _take(file: IO[str], mode: int, monitor: Monitor, deadline: float) -> bool:
    while True:
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            monitor.progress("Waiting for the device")
            monitor.raise_if_cancelled()
            time.sleep(0.02)
        else:
            return True


def _hardware(device: Device) -> str:
    """A key will not do: each process that sees only its own GPU calls that one the first."""
    if device.kind == "cpu":
        return "cpu"
    return device.place or f"{device.key}-{hashlib.sha256(visible_gpus().encode()).hexdigest()[:8]}"


def visible_gpus() -> str:
    """The variables that hide some from this process."""
    endings = ("VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK")
    return repr(sorted(pair for pair in os.environ.items() if pair[0].endswith(endings)))


@contextmanager
def turn(device: Device, monitor: Monitor, alone: bool) -> Iterator[bool]:
    """Timed runs are `alone`: none of this user's other fpviz work is on the device meanwhile.

    Gives False if it gave up waiting, as it must when the other process has been suspended. It
    then waits no more until it has had a turn, or each of a search's many runs would wait as long.
    """
    stem = f"{caches.root()}/{socket.gethostname()}-{_hardware(device)}"
    mode = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
    with Path(f"{stem}.lock").open("a+") as lock, Path(f"{stem}.gate").open("a+") as gate:
        # Whoever waits shuts the gate, so that newcomers cannot keep it waiting for ever. It opens
        # the gate now and then, so that one endless kernel does not hold everybody up.
        deadline = time.monotonic() + (0 if stem in _abandoned else _LONGEST_WAIT)
        while True:
            taken = _take(gate, mode, monitor, deadline) and _take(
                lock, mode, monitor, min(deadline, time.monotonic() + _GATE_SECONDS)
            )
            fcntl.flock(gate, fcntl.LOCK_UN)
            if taken or time.monotonic() >= deadline:
                break
            time.sleep(_GATE_SECONDS / 4)
        (_abandoned.discard if taken else _abandoned.add)(stem)
        yield taken
