"""The devices on this machine or on a cluster."""

from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.runtime.cluster.devices import ClusterDevice as ClusterDevice
from fpviz.runtime.job import Device as Device
from fpviz.runtime.job import choose_device
from fpviz.runtime.local import local_devices, unreached_gpu
from fpviz.text import counted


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
    return f"{device.key} on {counted(device.workers, 'worker')}: {device.name}"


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
    if scheduler is None:
        return local_devices(monitor, threads)
    from fpviz.runtime.cluster.connection import connect  # It needs Dask.

    monitor.progress("Asking the workers for their devices")
    return connect(scheduler).devices(monitor, threads)


def pick_device(
    query: str | None,
    monitor: Monitor | None = None,
    threads: int | None = None,
    interface: str | None = None,
) -> Device:
    """A GPU that two interfaces reach is taken through this one, unless the query names one."""
    if not isinstance(query, OnCluster):
        devices = list_devices(monitor, threads)
        try:
            return choose_device(devices, query, interface)
        except Error as error:
            raise Error(f"{error} {unreached_gpu(monitor or Monitor(), threads)}".strip()) from None
    return query.chosen or choose_device(
        list_devices(monitor, threads, query.scheduler), query or None, interface
    )
