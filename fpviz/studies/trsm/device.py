"""The worker's side: the sample's kernels and CLBlast, on the same buffers and by one clock."""

import ctypes
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from fpviz.errors import DriverFailed, Error
from fpviz.runtime.backends import queue_for
from fpviz.runtime.job import Build, Device, Job
from fpviz.runtime.timing import own_core, seconds_of

Timed = tuple[float, NDArray[Any] | None]

_ROW_MAJOR = 101
# CLBlast's code for each parameter of the sample, when that is 0 and when it is 1.
_CODES = {"right": (141, 142), "upper": (122, 121), "transposed": (111, 112), "unit": (131, 132)}


class Solvers:
    def load(self, device: Device, a: NDArray[Any], b: NDArray[Any]) -> None:
        self._device, self._queue, self._b = device, queue_for(device), b
        arrays = {"a": a, "b": b, "out": b}
        self._given = {name: self._queue.holding(array) for name, array in arrays.items()}

    def launch(self, build: Build, job: Job, fetch: bool) -> Timed:
        """The work arrays are allocated within the time, as CLBlast's are."""
        kernels, queue = self._queue.build(build), self._queue

        def solve() -> None:
            buffers = self._given | {
                name: queue.allocate(size)
                for name, size in job["sizes"].items()
                if name not in self._given
            }
            # Setting every argument again would take longer than a small kernel.
            held: dict[tuple[str, int], str] = {}
            for launch in job["launches"]:
                name, changed = launch["kernel"], []
                for index, (kind, content) in enumerate(launch["arguments"]):
                    if held.get((name, index)) != content:
                        held[name, index] = content
                        passed = buffers[content] if kind == "buffer" else bytes.fromhex(content)
                        changed.append((index, passed))
                kernels[name].bind(changed)
                kernels[name].launch(launch["global_size"], launch["local_size"])
            queue.finish()

        return self._timed(solve, fetch)

    def open_clblast(self, path: str) -> str:
        """Gives the name of the file that was loaded, which has the version."""
        try:
            self._library = ctypes.CDLL(path)
            self._routines = {4: self._library.CLBlastStrsm, 8: self._library.CLBlastDtrsm}
        except (OSError, AttributeError) as error:
            raise Error(f"Cannot use {path} as CLBlast: {error}.") from None
        names = (Path(each.path).name for each in psutil.Process().memory_maps())
        return next((name for name in names if "clblast" in name), path)

    def set_clblast(self, kernel: str, precision: int, values: Mapping[str, int]) -> None:
        count = len(values)
        status = self._library.CLBlastOverrideParameters(
            ctypes.c_void_p(self._queue.handle("OpenCL").device.int_ptr),
            kernel.encode(),
            precision,
            ctypes.c_size_t(count),
            (ctypes.c_char_p * count)(*(name.encode() for name in values)),
            (ctypes.c_size_t * count)(*values.values()),
        )
        _require(status)

    def clblast(self, case: Mapping[str, int], fetch: bool) -> Timed:
        size, (rows, columns) = ctypes.c_size_t, self._b.shape
        handles: list[Any] = [self._queue.handle("OpenCL"), self._given["a"], self._given["out"]]
        queue, a, out = (ctypes.c_void_p(handle.int_ptr) for handle in handles)
        arguments = (
            _ROW_MAJOR,
            *(codes[case.get(name, 0)] for name, codes in _CODES.items()),
            *(size(rows), size(columns), np.ctypeslib.as_ctypes_type(self._b.dtype)(1)),
            *(a, size(0), size(columns if case.get("right") else rows)),
            *(out, size(0), size(columns)),
            *(ctypes.byref(queue), None),
        )

        def solve() -> None:
            _require(self._routines[self._b.itemsize](*arguments))
            self._queue.finish()

        return self._timed(solve, fetch)

    def _timed(self, solve: Callable[[], None], fetch: bool) -> Timed:
        """CLBlast solves in place, so `out` starts as b."""
        try:
            self._queue.copy(self._given["out"], self._given["b"])
            self._queue.finish()
            with own_core():
                seconds = seconds_of(solve)
            if not fetch:
                return seconds, None
            self._queue.read(self._given["out"], x := np.empty_like(self._b))
        except self._queue.failure as error:
            raise DriverFailed(f"{self._device.key} could not run the solve: {error}") from None
        return seconds, x


def _require(status: int) -> None:
    if status:
        raise Error(f"CLBlast failed with status {status}.")
