"""Calls into NVIDIA's driver, and the lives of what it hands out."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from cuda.bindings import driver
from numpy.typing import NDArray

STREAM = 0  # On the default one, copies and launches keep their order.


class DriverError(Exception):
    pass


def checked(function: Callable[..., Any], *arguments: object) -> Any:
    """Each of the bindings gives a status, and then its results."""
    status, *results = function(*arguments)
    if status:
        meaning = driver.cuGetErrorString(status)[1] or b"no description"
        raise DriverError(f"{meaning.decode()} ({status.name} from {function.__name__})")
    return results[0] if len(results) == 1 else results


class Span(NamedTuple):
    """Bytes of the device's memory, which it does not keep alive."""

    address: int
    size: int


class Context:
    """One GPU's. A process may use several, so every call names its own."""

    def __init__(self, device: Any) -> None:
        self._handle = checked(driver.cuDevicePrimaryCtxRetain, device)

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        checked(driver.cuCtxSetCurrent, self._handle)
        return checked(function, *arguments)

    def release_with(self, owner: object, release: Callable[..., Any], handle: Any) -> None:
        weakref.finalize(owner, self._release, release, handle).atexit = False

    def _release(self, release: Callable[..., Any], handle: Any) -> None:
        """The collector may run this in the middle of a call, and after the context has failed."""
        driver.cuCtxPushCurrent(self._handle)
        if release is not driver.cuEventDestroy:  # Work that is under way may still use the rest.
            driver.cuStreamSynchronize(STREAM)
        release(handle)
        driver.cuCtxPopCurrent()

    def write(self, address: int, array: NDArray[Any]) -> None:
        data = np.ascontiguousarray(array)
        if data.nbytes:
            self.call(driver.cuMemcpyHtoD, address, data.ctypes.data, data.nbytes)

    def read(self, address: int, array: NDArray[Any]) -> None:
        assert array.flags.c_contiguous
        if array.nbytes:
            self.call(driver.cuMemcpyDtoH, array.ctypes.data, address, array.nbytes)

    def copy(self, target: Span, source: Span) -> None:
        size = min(target.size, source.size)
        self.call(driver.cuMemcpyDtoD, target.address, source.address, size)


class Memory:
    def __init__(self, context: Context, size: int) -> None:
        self.size, self.address = size, int(context.call(driver.cuMemAlloc, max(size, 1)))
        context.release_with(self, driver.cuMemFree, self.address)

    @property
    def span(self) -> Span:
        return Span(self.address, self.size)
