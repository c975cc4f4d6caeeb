"""The devices on this machine or on a cluster, and turns at using them."""

import fcntl
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from fpviz.compiler.toolchain import caches
from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.runtime import pool
from fpviz.runtime.job import Device as Device
from fpviz.runtime.job import choose_device

_GATE_SECONDS, _LONGEST_WAIT = 1.0, 60.0
_abandoned: set[str] = set()  # Locks that were waited for in vain, and have been held ever since.
_known: dict[int | None, tuple[Device, ...]] = {}


def model_of(device: Device) -> str:
    """Devices that agree in this are taken to give the same bits."""
    return f"{device.key}: {device.name}; {device.platform} {device.driver}"


@dataclass
class Clock:
    place: str = ""  # Where the first timed run was made, and so where all must be.


@dataclass(frozen=True)
class ClusterDevice(Device):
    scheduler: str
    workers: int  # How many had it when it was listed.
    model: str

    @cached_property
    def clock(self) -> Clock:
        return Clock()


class OnCluster(str):
    """A query that brings its scheduler along to wherever a device is picked. "" is the default."""

    scheduler: str
    chosen: ClusterDevice | None = None

    @classmethod
    def of(cls, query: str | None, scheduler: str) -> "OnCluster":
        if isinstance(query, OnCluster) and query.scheduler == scheduler:
            return query
        new = cls(query or "")
        new.scheduler = scheduler
        return new


def width_of(device: Device) -> int:
    """How many runs it can make at once."""
    return device.workers if isinstance(device, ClusterDevice) else 1


def label_of(device: Device) -> str:
    """For a menu. People know their own machine's devices, and may not know a cluster's."""
    if not isinstance(device, ClusterDevice):
        return device.key
    return f"{device.key} on {device.workers} worker{'s' * (device.workers > 1)}: {device.name}"


def query_for(device: Device) -> str:
    """Picks this very device and its clock again, whichever workers come and go meanwhile."""
    if not isinstance(device, ClusterDevice):
        return device.key
    query = OnCluster.of(device.key, device.scheduler)
    query.chosen = device
    return query


def list_devices(
    monitor: Monitor | None = None, threads: int | None = None, scheduler: str | None = None
) -> tuple[Device, ...]:
    """The default comes first: a GPU with double precision, then Intel's CPU runtime, then PoCL."""
    monitor = monitor or Monitor()
    if scheduler is not None:
        from fpviz.runtime.cluster.devices import cluster_devices

        return cluster_devices(scheduler, monitor, threads)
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
    if not isinstance(query, OnCluster):
        return choose_device(list_devices(monitor, threads), query)
    return query.chosen or choose_device(
        list_devices(monitor, threads, query.scheduler), query or None
    )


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


@contextmanager
def turn(device: Device, monitor: Monitor, alone: bool) -> Iterator[bool]:
    """Timed runs are `alone`: none of this user's other fpviz work is on the device meanwhile.

    Gives False if it gave up waiting, as it must when the other process has been suspended. It
    then waits no more until it has had a turn, or each of a search's many runs would wait as long.
    """
    stem = f"{caches.root()}/{socket.gethostname()}-{'cpu' if device.kind == 'cpu' else device.key}"
    mode = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
    with Path(f"{stem}.lock").open("a+") as lock, Path(f"{stem}.gate").open("a+") as gate:
        # Whoever waits shuts the gate, so that newcomers cannot keep it waiting for ever. It opens
        # the gate now and then, so that one endless kernel does not hold everybody up.
        deadline = time.monotonic() + _LONGEST_WAIT * (stem not in _abandoned)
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
