"""Whether this machine has NVIDIA's driver and a GPU, which takes no bindings to find out."""

import ctypes
from contextlib import suppress
from functools import cache

_LIBRARIES = ("libcuda.so.1", "/usr/lib/wsl/lib/libcuda.so.1")


@cache
def driver_library() -> ctypes.CDLL | None:
    for name in _LIBRARIES:
        with suppress(OSError):
            return ctypes.CDLL(name)
    return None


def has_gpu() -> bool:
    """A driver that fails for another reason counts, so that its failure is told."""
    no_device, only_a_stub = 100, 34
    library = driver_library()
    return library is not None and library.cuInit(0) not in (no_device, only_a_stub)
