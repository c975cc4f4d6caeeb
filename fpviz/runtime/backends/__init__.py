"""The interfaces through which devices are reached. Only a worker or a job file loads one.

To add a back end, write a module that is a `protocol.Backend`, and name it in `BACKENDS`.
"""

from functools import cache
from importlib import import_module

from fpviz.errors import Error
from fpviz.runtime.backends import nvidia, soundness
from fpviz.runtime.backends.protocol import Backend, Queue
from fpviz.runtime.job import Device, preference

_CUDA = "fpviz.runtime.backends.cuda.driver"
BACKENDS = [
    _CUDA,
    "fpviz.runtime.backends.opencl",
]
_queues: dict[str, Queue] = {}
_sound: set[str] = set()
_obstacles: dict[str, str] = {}  # Why a back end cannot be used.


@cache
def _owners() -> dict[Device, Backend]:
    """A machine need not have the bindings of every back end."""
    owners: dict[Device, Backend] = {}
    _obstacles.clear()
    for name in BACKENDS:
        if name == _CUDA and nvidia.driver_library() is None:  # Its bindings take time to load.
            _obstacles[name] = "NVIDIA's driver is not installed"
            continue
        try:
            backend: Backend = import_module(name)
            owners |= dict.fromkeys(backend.devices(), backend)
        except (ImportError, Error) as error:
            _obstacles[name] = str(error).removesuffix(".")
    if len(_obstacles) == len(BACKENDS):
        raise Error(f"No device can be reached: {'; '.join(_obstacles.values())}.")
    return owners


def unreached() -> str:
    """A sentence, if an NVIDIA GPU is here and no back end lists it."""
    if any("NVIDIA" in device.platform for device in _owners()) or not nvidia.has_gpu():
        return ""
    return (
        "This machine has an NVIDIA GPU that fpviz cannot reach. No OpenCL driver lists it, as is "
        "usual in WSL 2 and in some containers. The CUDA back end, which the extra `fpviz[cuda]` "
        f"installs, says: {_obstacles.get(_CUDA, 'there is no GPU')}."
    )


def devices() -> tuple[Device, ...]:
    return tuple(sorted(_owners(), key=preference))


def queue_for(device: Device) -> Queue:
    """Refuses a device that would give wrong numbers."""
    queue = _opened(device)
    if device.key not in _sound:
        soundness.require(device, queue)
        _sound.add(device.key)
    return queue


def trials(device: Device) -> dict[str, bool]:
    return soundness.trials(device, _opened(device))


def _opened(device: Device) -> Queue:
    """Each device has one, for as long as the process lives."""
    if device.key not in _queues:
        [(found, backend)] = (pair for pair in _owners().items() if pair[0].key == device.key)
        _queues[device.key] = backend.open_queue(found)
    return _queues[device.key]


def failures() -> tuple[type[Exception], ...]:
    """What the drivers that are in use raise."""
    return tuple(queue.failure for queue in _queues.values())


def settle() -> None:
    for queue in _queues.values():
        queue.settle()
