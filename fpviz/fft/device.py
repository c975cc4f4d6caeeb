"""The candidates that run on a device. This is a worker's side, where the drivers are loaded."""

import mmap
from collections.abc import Callable
from functools import cache, lru_cache
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from fpviz.errors import DriverFailed, Error
from fpviz.fft.candidates import CANDIDATES, Array, Candidate
from fpviz.fft.lengths import radices
from fpviz.runtime import backends
from fpviz.runtime.backends.protocol import Buffer, Kernel, Queue
from fpviz.runtime.job import lone_source, model_of

# It transforms the rows in one of two buffers, and says which has the result.
Plan = Callable[[], Buffer]
_TRIAL_ROUNDINGS = 200


@cache
def _stockham_kernels(queue: Queue, precision: str) -> dict[int, Kernel]:
    sample = resources.files("fpviz.sample_kernels") / "fft"
    header, first = ((sample / name).read_text("utf-8") for name in ("complex.h", "fft.cl"))
    others = Path(__file__).with_name("small_radix.cl").read_text("utf-8")
    source = lone_source(first + others, f"-D{precision.upper()}")
    kernels = queue.build(source | {"headers": {"complex.h": header}, "include_folders": ["."]})
    return {int(name.removeprefix("stage") or 4): kernel for name, kernel in kernels.items()}


def _stockham(
    queue: Queue, candidate: Candidate, shape: tuple[int, int], buffers: list[Buffer]
) -> Plan:
    (rows, length), precision = shape, candidate.precision
    kernels, real = _stockham_kernels(queue, precision.name), np.finfo(precision.complex).dtype.type
    roots = queue.holding(_roots(length).astype(precision.complex))

    def run() -> Buffer:
        (source, target), span = buffers, 1
        for radix in radices(length) or ():
            scale = real(1 / candidate.gain(radix))
            kernels[radix].bind(enumerate([source, target, roots, np.int32(span), scale]))
            kernels[radix].launch((length // radix, rows), None)
            source, target, span = target, source, span * radix
        return source

    return run


@lru_cache(maxsize=1)
def _roots(length: int) -> Array:
    """In long double, since a double's angle alone is off by more than a rounding."""
    turn = 8 * np.arctan(np.longdouble(1)) / length
    roots: Array = np.exp(-1j * turn * np.arange(length))
    return roots


def _vkfft(queue: Queue, candidate: Candidate, shape: tuple[int, int], buffers: list[Any]) -> Plan:
    import pyopencl.array  # VkFFT takes a buffer in no other form.
    from pyvkfft.opencl import VkFFTApp

    handle, dtype = queue.handle("OpenCL"), candidate.precision.complex
    application = VkFFTApp(shape, dtype, handle, ndim=1, norm=0)
    array = pyopencl.array.Array(handle, shape, dtype, data=buffers[0])
    return lambda: application.fft(array).data


@cache
def _queue_of(model: str) -> Queue:
    for device in backends.devices():
        if model_of(device) == model:
            return backends.queue_for(device)
    raise Error("the calibrated device is absent, or has another driver")


@lru_cache(maxsize=16)
def _checked_plan(queue: Queue, name: str, shape: tuple[int, int]) -> Callable[[Array], None]:
    candidate = CANDIDATES[name]
    trial = np.random.default_rng(0).uniform(-1, 1, (*shape, 2))
    trial = trial.astype(candidate.precision.stored)
    buffers = [queue.allocate(trial.nbytes) for _ in "xy"]
    make = _stockham if candidate.library == "stockham" else _vkfft
    plan = make(queue, candidate, shape, buffers)

    def run(data: Array) -> None:
        queue.write(buffers[0], data)
        queue.read(plan(), data)

    # The calibration saw other shapes, and some builds of VkFFT come out wrong.
    expected = np.fft.fft(trial.astype(float).view(complex)[..., 0])
    run(trial)
    apart = trial.astype(float).view(complex)[..., 0] * candidate.gain(shape[1]) - expected
    tolerance = _TRIAL_ROUNDINGS * candidate.rounding
    if not np.linalg.norm(apart) <= tolerance * np.linalg.norm(expected):
        raise Error("it gave a wrong transform of a trial signal")
    return run


@cache
def _shared(path: str) -> mmap.mmap:
    with Path(path).open("r+b") as file:
        return mmap.mmap(file.fileno(), 0)


class Transformer:
    def transform(self, path: str, model: str, name: str, shape: tuple[int, int]) -> None:
        """In place, in the memory that the parent shares."""
        stored, count = CANDIDATES[name].precision.stored, 2 * shape[0] * shape[1]
        queue = _queue_of(model)
        try:
            _checked_plan(queue, name, shape)(np.frombuffer(_shared(path), stored, count))
        except (queue.failure, RuntimeError, ImportError, OSError) as error:
            kind = DriverFailed if isinstance(error, queue.failure) else Error
            raise kind(str(error).strip().partition("\n")[0]) from None
