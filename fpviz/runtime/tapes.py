"""The host's side of a run that writes a tape. `compiler/passes/shadows/tape.py` is the kernel's.

The run is made twice, and the first time only counts each work-group's records. The groups of a
lone launch do not depend on each other, so they are written and swept a few at a time. Several
launches must fit on one tape.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.errors import Error
from fpviz.runtime.backends.protocol import Buffer, Queue, zeros
from fpviz.runtime.job import MOST_RECORDS, Build, Device, Job, Sweep, lone_source

_RECORD_BYTES = 48
_FEW_RECORDS = 2**18  # They stay in a CPU's cache.


class Tape:
    """This one has no room, and counts."""

    def __init__(self, queue: Queue, job: Job) -> None:
        self._queue = queue
        groups = (
            math.prod(n["global_size"]) // math.prod(n["local_size"]) for n in job["launches"]
        )
        self._first_counters = list(accumulate(groups, initial=0))
        self.passed: dict[str, Any] = {
            "counters": zeros(queue, 4 * self._first_counters[-1]),
            "tape": zeros(queue, _RECORD_BYTES),
            "first_record": np.uint32(0),
            "room": np.uint64(0),
        }

    def counts(self) -> NDArray[np.uint32]:
        self._queue.read(self.passed["counters"], found := np.empty(self._first_counters[-1], "u4"))
        return found

    def parts(
        self, launch: int, first: int, count: int, shadows: Mapping[str, Buffer]
    ) -> Iterator[tuple[int, int]]:
        """Cuts a batch of groups up. Each part is to be launched before the next is asked for."""
        self.passed["first_counter"] = np.uint64(self._first_counters[launch])
        yield first, count


class SweptTape(Tape):
    def __init__(
        self,
        device: Device,
        queue: Queue,
        job: Job,
        build: Build,
        sweep: Sweep,
        counts: NDArray[np.uint32],
    ) -> None:
        super().__init__(queue, job)
        self._starts = np.concatenate([[0], np.cumsum(counts, dtype="i8")])
        self._is_lone, total = len(job["launches"]) == 1, int(self._starts[-1])
        least = int(counts.max()) if self._is_lone else total
        if least > MOST_RECORDS:
            raise Error("The tape would be too long.")
        # Each sweep looks at every element, which must not cost more than the records do.
        elements = max(len(weights) for _, _, weights in sweep["outputs"])
        self._room = max(least, min(max(_FEW_RECORDS, elements), total), 1)
        self.passed |= {
            "counters": queue.holding(self._starts.astype("u4")),
            "tape": zeros(queue, _RECORD_BYTES * self._room),
            "room": np.uint64(self._room),
        }
        self._adjoints, self._sites = zeros(queue, 8 * self._room), sweep["sites"]
        self._sweepers = 4 * device.compute_units if self._is_lone else 1
        self._kernels = queue.build(lone_source(build["reducer"]))
        self._outputs = [
            (buffer, queue.holding(words), queue.holding(weights), self._new_sums())
            for buffer, words, weights in sweep["outputs"]
        ]

    def _new_sums(self) -> Buffer:
        return zeros(self._queue, 8 * self._sweepers * self._sites)

    def parts(
        self, launch: int, first: int, count: int, shadows: Mapping[str, Buffer]
    ) -> Iterator[tuple[int, int]]:
        starts, end = self._starts, first + count
        if not self._is_lone:
            yield from super().parts(launch, first, count, shadows)
            if self._first_counters[launch] + end == self._first_counters[-1]:
                self._sweep(starts, shadows)
            return
        while first < end:
            stop = min(int(np.searchsorted(starts, starts[first] + self._room, "right")) - 1, end)
            self.passed["first_record"] = np.uint32(starts[first])
            yield from super().parts(launch, first, stop - first, shadows)
            self._sweep(starts[first : stop + 1], shadows)
            first = stop

    def _sweep(self, starts: NDArray[np.int64], shadows: Mapping[str, Buffer]) -> None:
        """Of the groups whose records lie between these numbers."""
        cuts = np.linspace(0, len(starts) - 1, self._sweepers + 1).astype(int)
        bounds = self._queue.holding((starts[cuts] - starts[0]).astype("u4"))
        first, count = np.uint32(starts[0]), np.uint32(starts[-1] - starts[0])
        seed, sweep = self._kernels["fpviz_seed"], self._kernels["fpviz_sweep"]
        for buffer, words, weights, sums in self._outputs:
            elements = np.uint64(weights.size // 8)
            seed.bind(
                enumerate([self._adjoints, shadows[buffer], words, weights, elements, first, count])
            )
            seed.launch((1,), (1,))
            memory = self._adjoints, self.passed["tape"], bounds, sums
            sweep.bind(enumerate([*memory, np.uint32(self._sites), first]))
            sweep.launch((self._sweepers,), (1,))
        self._queue.finish()  # Before `bounds` is freed.

    def sums(self) -> NDArray[np.float64]:
        """By output and site."""
        found = np.empty((len(self._outputs), self._sweepers, self._sites))
        for (*_, sums), rows in zip(self._outputs, found, strict=True):
            self._queue.read(sums, rows)
        total: NDArray[np.float64] = found.sum(axis=1)
        return total
