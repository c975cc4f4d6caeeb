"""The candidates that run on a device. This is a worker's side, where the drivers are loaded."""

import mmap
from collections.abc import Callable
from functools import cache, lru_cache
from importlib import resources
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyopencl as cl
import pyopencl.array

from fpviz.errors import Error
from fpviz.fft.candidates import CANDIDATES, Array, Candidate
from fpviz.fft.lengths import radices
from fpviz.runtime.backends import opencl
from fpviz.runtime.devices import model_of
from fpviz.runtime.job import Build, Device

# It transforms the rows in one of two buffers, and says which has the result.
Plan = Callable[[], Any]
_TRIAL_ROUNDINGS = 200


@cache
def _stockham_kernels(device: Device, precision: str) -> dict[int, Any]:
    sample = resources.files("fpviz.sample_kernels") / "fft"
    header, first = ((sample / name).read_text("utf-8") for name in ("complex.h", "fft.cl"))
    others = Path(__file__).with_name("small_radix.cl").read_text("utf-8")
    build = {
        "source": first + others,
        "options": [f"-D{precision.upper()}"],
        "headers": {"complex.h": header},
        "include_folders": ["."],
        "extensions": [],
    }
    kernels = opencl.kernels_of(device, cast(Build, build))
    return {int(name.removeprefix("stage") or 4): kernel for name, kernel in kernels.items()}


def _stockham(
    device: Device, candidate: Candidate, shape: tuple[int, int], buffers: list[Any]
) -> Plan:
    queue, (rows, length), precision = opencl.queue_for(device.key), shape, candidate.precision
    kernels, real = (
        _stockham_kernels(device, precision.name),
        np.finfo(precision.complex).dtype.type,
    )
    roots = cl.Buffer(
        queue.context,
        cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR,
        hostbuf=_roots(length).astype(precision.complex),
    )

    def run() -> Any:
        (source, target), span = buffers, 1
        for radix in radices(length) or ():
            scale = real(1 / candidate.gain(radix))
            kernels[radix].set_args(source, target, roots, np.int32(span), scale)
            cl.enqueue_nd_range_kernel(queue, kernels[radix], (length // radix, rows), None)
            source, target, span = target, source, span * radix
        return source

    return run


@lru_cache(maxsize=1)
def _roots(length: int) -> Array:
    """In long double, since a double's angle alone is off by more than a rounding."""
    turn = 8 * np.arctan(np.longdouble(1)) / length
    roots: Array = np.exp(-1j * turn * np.arange(length))
    return roots


def _vkfft(
    device: Device, candidate: Candidate, shape: tuple[int, int], buffers: list[Any]
) -> Plan:
    from pyvkfft.opencl import VkFFTApp

    queue, dtype = opencl.queue_for(device.key), candidate.precision.complex
    application = VkFFTApp(shape, dtype, queue, ndim=1, norm=0)
    array = pyopencl.array.Array(queue, shape, dtype, data=buffers[0])
    return lambda: application.fft(array).data


@lru_cache(maxsize=16)
def _checked_plan(model: str, name: str, shape: tuple[int, int]) -> Callable[[Array], None]:
    device = next((each for each in opencl.devices() if model_of(each) == model), None)
    if device is None:
        raise Error("the calibrated device is absent, or has another driver")
    candidate, queue = CANDIDATES[name], opencl.queue_for(device.key)
    trial = np.random.default_rng(0).uniform(-1, 1, (*shape, 2))
    trial = trial.astype(candidate.precision.stored)
    buffers = [cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, trial.nbytes) for _ in "xy"]
    make = _stockham if candidate.library == "stockham" else _vkfft
    plan = make(device, candidate, shape, buffers)

    def run(data: Array) -> None:
        cl.enqueue_copy(queue, buffers[0], data, is_blocking=False)
        cl.enqueue_copy(queue, data, plan())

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
        try:
            _checked_plan(model, name, shape)(np.frombuffer(_shared(path), stored, count))
        except (cl.Error, RuntimeError, ImportError, OSError) as error:
            raise Error(str(error).strip().partition("\n")[0]) from None
