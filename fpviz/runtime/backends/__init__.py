"""The interfaces through which devices are reached. Only a worker or a job file loads one.

To add a back end, write a module that is a `protocol.Backend`, and name it in `BACKENDS`.
"""

from functools import cache
from importlib import import_module

from fpviz.errors import Error
from fpviz.runtime.backends.protocol import Backend, Queue
from fpviz.runtime.job import Device, preference

BACKENDS = [
    "fpviz.runtime.backends.opencl",
]
_queues: dict[str, Queue] = {}


@cache
def _owners() -> dict[Device, Backend]:
    """A machine need not have the bindings of every back end."""
    owners: dict[Device, Backend] = {}
    missing = []
    for name in BACKENDS:
        try:
            backend: Backend = import_module(name)
        except ImportError as error:
            missing.append(str(error))
        else:
            owners |= dict.fromkeys(backend.devices(), backend)
    if len(missing) == len(BACKENDS):
        raise Error(f"No device can be reached: {'; '.join(missing)}.")
    return owners


def devices() -> tuple[Device, ...]:
    return tuple(sorted(_owners(), key=preference))


def queue_for(device: Device) -> Queue:
    """Each device has one, for as long as the process lives."""
    if device.key not in _queues:
        [(found, backend)] = (pair for pair in _owners().items() if pair[0].key == device.key)
        _queues[device.key] = backend.open_queue(found)
    return _queues[device.key]


def settle() -> None:
    for queue in _queues.values():
        queue.settle()
