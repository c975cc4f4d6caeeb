"""Folds the statistics that each batch leaves in scratch memory into totals for each tile."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.runtime.backends.protocol import Buffer, Event, Kernel, Queue, zeros
from fpviz.runtime.batches import Batches
from fpviz.runtime.job import TILES, Build, Device, Job, lone_source


class Totals:
    """Of one run. On the device, each kernel has a row of totals for each tile."""

    def __init__(self, device: Device, queue: Queue, job: Job, build: Build) -> None:
        self._queue, self._planes_source = queue, build["reducer"]
        self._width = 1 if device.kind == "cpu" else min(128, device.max_work_group)
        self._periods = job["launches"][-1]["period"] + 1
        self.lanes, self._rows_source = build.get("rows", (0, ""))
        self._maxima = {
            kernel: np.array([tally["is_maximum"] for tally in entry["tallies"]])
            for kernel, entry in build["entries"].items()
            if entry["tallies"]
        }
        self._totals = {k: zeros(queue, 8 * TILES * m.size) for k, m in self._maxima.items()}
        self._device_maxima = {k: queue.holding(m) for k, m in self._maxima.items()}
        self._reducers: dict[tuple[str, ...], Kernel] = {}

    def _reducer(self, *source: str) -> Kernel:
        if source not in self._reducers:
            self._reducers[source] = self._queue.build(lone_source(*source))["fpviz_reduce"]
        return self._reducers[source]

    def add(
        self,
        kernel: str,
        scratch: Buffer,
        selected: Buffer | None,
        batches: Batches,
        first_group: int,
        groups: int,
    ) -> Event:
        rows, planes = batches.group_size // batches.row_items, self._maxima[kernel].size
        first, count, tile = (
            first_group * rows,
            groups * rows,
            batches.tile_size // batches.row_items,
        )
        tiles = (first + count - 1) // tile - first // tile + 1
        memory = scratch, self._totals[kernel], self._device_maxima[kernel]
        if batches.lanes:
            reducer = self._reducer(self._rows_source, f"-DWIDTH={batches.lanes}")
            reducer.bind(enumerate([*memory, *map(np.uint64, (planes, first, count, tile))]))
            return reducer.launch((tiles,), (1,))
        options = [f"-DWIDTH={self._width}", *([] if selected is None else ["-DSELECTED"])]
        reducer = self._reducer(self._planes_source, *options)
        numbers = batches.plane_bytes // 4, first, count, tile
        reducer.bind(enumerate([*memory, selected, *map(np.uint64, numbers)]))
        return reducer.launch((tiles * self._width, planes), (self._width, 1))

    def collect(self, period: int, arrays: dict[str, NDArray[Any]]) -> None:
        """Moves what the device has so far into an outcome's arrays, which go by plane."""
        for kernel, maxima in self._maxima.items():
            self._queue.read(self._totals[kernel], by_tile := np.empty((TILES, maxima.size), "u8"))
            self._queue.clear(self._totals[kernel])
            new = by_tile.T
            if (totals := arrays.setdefault(f"totals/{kernel}", new)) is new:
                arrays[f"periods/{kernel}"] = np.zeros((maxima.size, self._periods), "u8")
            else:
                totals[:] = np.where(maxima[:, None], np.maximum(totals, new), totals + new)
            whole = np.where(maxima, new.max(axis=1), new.sum(axis=1))
            arrays[f"periods/{kernel}"][:, period] = whole
