"""Runs a job's launches on a device. It needs only NumPy and pyopencl, and travels in job files."""

import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from fpviz.errors import Error
from fpviz.runtime import job as layout
from fpviz.runtime.backends.opencl import kernels_of, queue_for, reducer_of, sub_group_size
from fpviz.runtime.batches import Batches, Pacer
from fpviz.runtime.image_objects import SharedCopy, Texture, sampler
from fpviz.runtime.job import (
    TILES,
    Build,
    Device,
    Entry,
    Image,
    Job,
    Launch,
    Outcome,
    Task,
    given_number,
)
from fpviz.runtime.seeds import seeded_shadow
from fpviz.runtime.stamps import STAMPS, Stamps, group_bytes

# A brief kernel first meets cold caches and sleeping threads, which only ever add to its time.
_BURST_RUNS, _BURST_SECONDS = 16, 0.02


class Executor:
    def __init__(self, device: Device, job: Job, inputs: Mapping[str, NDArray[np.uint8]]) -> None:
        self.device, self.job, self.inputs = device, job, inputs
        self.queue = queue_for(device.key)
        self.buffers: dict[str, Any] = {}
        self.pacer = Pacer(device)

    def run(self, task: Task, build: Build, fuel: int) -> Outcome:
        deadline, outcomes = time.monotonic() + _BURST_SECONDS, list[Outcome]()
        for _ in range(_BURST_RUNS if task.get("burst") else 1):
            outcomes.append(outcome := self._run_once(task, build, fuel))
            if not outcome.ended_well:
                return outcome
            if time.monotonic() > deadline:
                break
        return min(outcomes, key=lambda outcome: outcome.seconds)

    def _run_once(self, task: Task, build: Build, fuel: int) -> Outcome:
        try:
            self._reset()
            return _Run(self, task, build, fuel).complete()
        except cl.Error as error:
            return Outcome(failure=f"{self.device.key} could not run the kernel: {error}")
        except Error as error:
            return Outcome(failure=str(error))

    def zeros(self, size: int) -> Any:
        buffer = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, size)
        self.clear(buffer)
        return buffer

    def clear(self, buffer: Any) -> None:
        cl.enqueue_fill_buffer(self.queue, buffer, np.zeros(1, "u4"), 0, buffer.size)

    def holding(self, array: NDArray[Any]) -> Any:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(self.queue.context, flags, hostbuf=array)

    def read(self, buffer: Any, dtype: str) -> NDArray[Any]:
        array = np.empty(buffer.size // np.dtype(dtype).itemsize, dtype)
        cl.enqueue_copy(self.queue, array, buffer)
        return array

    def _reset(self) -> None:
        for name, size in self.job["sizes"].items():
            if name not in self.buffers:
                self.buffers[name] = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, size)
            elif name not in self.job["written"]:
                continue
            cl.enqueue_copy(self.queue, self.buffers[name], self.inputs[name])


class _Run:
    def __init__(self, executor: Executor, task: Task, build: Build, fuel: int) -> None:
        self.executor, self.task, self.build = executor, task, build
        self.device, self.job, self.queue = executor.device, executor.job, executor.queue
        self.kernels = kernels_of(self.device, build)
        self.outcome, self.is_gpu = Outcome(), executor.device.kind == "gpu"
        self.events: list[Any] = []
        self.images: dict[str, Texture] = {}
        self.shared: dict[str, SharedCopy] = {}
        self.shadows = {name: self._first_shadow(name) for name in build["shadowed"]}
        self.stamps = Stamps(self.job, executor.zeros, executor.clear)
        entries = build["entries"]
        self.outcome.tallies = {kernel: entry["tallies"] for kernel, entry in entries.items()}
        most_checks = max(len(entry["checks"]) for entry in entries.values())
        self.totals = {
            kernel: executor.zeros(8 * TILES * len(entry["tallies"]))
            for kernel, entry in entries.items()
            if entry["tallies"]
        }
        self.maxima = {
            kernel: np.array([tally["is_maximum"] for tally in entries[kernel]["tallies"]])
            for kernel in self.totals
        }
        self.device_maxima = {kernel: executor.holding(m) for kernel, m in self.maxima.items()}
        periods = self.job["launches"][-1]["period"] + 1
        for kernel, maxima in self.maxima.items() if task["fetch"] else ():
            self.outcome.arrays[f"totals/{kernel}"] = np.zeros((len(maxima), TILES), "u8")
            self.outcome.arrays[f"periods/{kernel}"] = np.zeros((len(maxima), periods), "u8")
        self.tables = {
            (role, kernel): executor.holding(np.array(words or [0], "u4"))
            for role, tables in task["tables"].items()
            for kernel, words in tables.items()
        }
        self.passed: dict[str, Any] = {
            "status": executor.zeros(4 * (layout.STATUS_MARKS + most_checks)),
            "scratch": executor.zeros(4),
            "fuel": np.uint32(fuel),
            "zero": np.uint64(0),
            "fill": np.uint64(0x0101010101010101 * task.get("fill", 0)),
        }

    def _first_shadow(self, name: str) -> Any:
        executor, seeds = self.executor, self.task.get("seeds")
        words = seeded_shadow(self.job, self.build, seeds, executor.inputs, name) if seeds else None
        if words is None:
            return executor.zeros(self._shadow_size(self.job["sizes"][name]))
        return executor.holding(words)

    def complete(self) -> Outcome:
        launches = self.job["launches"]
        for index, launch in enumerate(launches):
            self.passed["launch"] = np.uint32(index)
            entry = self.build["entries"][launch["kernel"]]
            self.passed["key"] = np.uint64((self.task["key"] + index) % 2**64)
            self._launch(launch, entry)
            if any(binding["role"] == "status" for binding in entry["bindings"]):
                self._read_status(index, launch["kernel"])
            if not self.outcome.ended_well:
                return self.outcome
            following = launches[index + 1]["period"] if index + 1 < len(launches) else None
            if self.task["fetch"] and following != launch["period"]:
                self._collect_totals(launch["period"])
        self.queue.finish()
        self.outcome.seconds = 1e-9 * sum(e.profile.end - e.profile.start for e in self.events)
        if self.task["fetch"]:
            read, arrays = self.executor.read, self.outcome.arrays
            for name in self.job["outputs"]:
                arrays[f"value/{name}"] = read(self.executor.buffers[name], "u1")
                if name in self.job["allocations"]:
                    arrays[f"changed/{name}"] = arrays[f"value/{name}"] ^ self.executor.inputs[name]
                if name in self.shadows:
                    arrays[f"shadow/{name}"] = read(self.shadows[name], "u8")
            for name in self.task.get("before", ()):
                arrays[f"before/{name}"] = self.executor.inputs[name]
            for kernel in self.task["tables"].get("cases", ()):
                arrays[f"cases/{kernel}"] = read(self.tables["cases", kernel], "u4")
        return self.outcome

    def _collect_totals(self, period: int) -> None:
        for kernel, buffer in self.totals.items():
            new, maxima = self.executor.read(buffer, "u8").reshape(-1, TILES), self.maxima[kernel]
            self.executor.clear(buffer)
            totals, periods = (self.outcome.arrays[f"{n}/{kernel}"] for n in ("totals", "periods"))
            totals[:] = np.where(maxima[:, None], np.maximum(totals, new), totals + new)
            periods[:, period] = np.where(maxima, new.max(axis=1), new.sum(axis=1))

    def _shadow_size(self, size: int) -> int:
        return 8 * math.ceil(size / self.build["granule"])

    def _launch(self, launch: Launch, entry: Entry) -> None:
        kernel, local = self.kernels[entry["name"]], tuple(launch["local_size"])
        if self.is_gpu and math.prod(local) > self._widest(kernel):
            sizes = [f"-DFPVIZ_{axis}={n}" for axis, n in zip("XYZ", (*local, 1, 1), strict=False)]
            fitted = self.build | {"options": [*self.build["options"], *sizes]}
            kernel = kernels_of(self.device, fitted)[entry["name"]]
        roles = {binding["role"] for binding in entry["bindings"]}
        if "sub_group_size" in roles:
            width = sub_group_size(self.device.key, local)
            self.passed["sub_group_size"] = np.uint32(width)
            self.outcome.sub_group_sizes = sorted({*self.outcome.sub_group_sizes, width})
        self._copy_images(launch, entry, inward=True)
        self.shared = {
            (name := launch["arguments"][n][1]): SharedCopy(self.queue, self.executor.buffers[name])
            for n, start in enumerate(launch["starts"])
            if start > 0 and "pointer" in roles
        }
        if "first_group" in roles:
            self._in_batches(kernel, launch, entry, "repeats" in roles)
        else:
            self._enqueue(kernel, launch, entry, launch["global_size"], launch["offset"])
        self._copy_images(launch, entry, inward=False)
        for copy in self.shared.values():
            copy.write_back()

    def _enqueue(
        self, kernel: Any, launch: Launch, entry: Entry, size: list[int], offset: list[int] | None
    ) -> None:
        arguments = list(self._arguments(launch, entry))  # Keeps samplers alive.
        kernel.set_args(*arguments)
        self._check_limits(kernel, launch)
        shape = tuple(size), tuple(launch["local_size"]), tuple(offset) if offset else None
        self.events.append(cl.enqueue_nd_range_kernel(self.queue, kernel, *shape))

    def _in_batches(self, kernel: Any, launch: Launch, entry: Entry, may_repeat: bool) -> None:
        name, (width, *rest), planes = launch["kernel"], launch["local_size"], len(entry["tallies"])
        tile_size = self.job["tile_sizes"][name]
        shares = group_bytes(launch, entry)
        batches = Batches(self.device, launch, tile_size, planes, may_repeat, sum(shares.values()))
        self.stamps.prepare(launch, entry, batches.most_groups)
        if self.passed["scratch"].size < planes * batches.plane_bytes:
            self.passed["scratch"] = self.executor.zeros(planes * batches.plane_bytes)
        self.passed |= {
            "plane_bytes": np.uint64(batches.plane_bytes),
            "all_groups": np.uint64(batches.all_groups),
            "repeats": np.uint64(batches.repeats),
        }

        def enqueue(first: int, count: int) -> Any:
            self.passed["first_group"] = np.uint64(first * batches.repeats)
            self._enqueue(kernel, launch, entry, [count * width, *rest], None)
            event, items = self.events[-1], batches.group_size
            if planes:
                self._reduce(
                    name, planes, first * items, count * items, tile_size // batches.repeats
                )
            return event

        self.executor.pacer.run((self.task["build"], name), batches, enqueue)

    def _copy_images(self, launch: Launch, entry: Entry, inward: bool) -> None:
        """Between launches an image's texels live in its buffer."""
        for binding in entry["bindings"]:
            if binding["role"] == "written image" or (inward and binding["role"] == "image"):
                name = launch["arguments"][binding["argument"]][1]
                if name not in self.images:
                    self.images[name] = Texture(
                        self.queue, self.job["images"][name], self.executor.buffers[name]
                    )
                self.images[name].copy(inward)

    def _arguments(self, launch: Launch, entry: Entry) -> Iterator[Any]:
        scales = {b["argument"]: b["scale"] for b in entry["bindings"] if b["role"] == "argument"}
        for binding in entry["bindings"]:
            role, index = binding["role"], binding["argument"]
            if role in self.passed:
                yield self.passed[role]
            elif role in STAMPS:
                yield self.stamps.passed[role, index]
            elif role == "offset":
                yield np.uint64([*launch["offset"], 0, 0][index])
            elif role in self.task["tables"]:
                yield self.tables[role, launch["kernel"]]
            elif role == "groups":
                whole, part = ([*launch[n], 1, 1][index] for n in ("global_size", "local_size"))
                yield np.uint64(whole // part)
            elif role in ("start", "address"):
                yield np.int64(given_number(self.job, launch, role, index))
            elif role in Image.__annotations__:
                yield np.int32(given_number(self.job, launch, role, index))
            elif role == "pointer" and launch["starts"][index] < 0:
                yield None
            elif role == "pointer" and launch["arguments"][index][1] in self.shared:
                yield self.shared[launch["arguments"][index][1]].at(launch["starts"][index])
            else:
                kind, content = launch["arguments"][index]
                yield self._argument(role, kind, content, scales.get(index, 1))

    def _argument(self, role: str, kind: str, content: Any, scale: float) -> Any:
        if kind == "value":
            value = bytes.fromhex(content)
            return (
                sampler(self.queue, int.from_bytes(value, "little")) if role == "sampler" else value
            )
        if role in ("image", "written image"):
            return self.images[content].image
        size = self.job["sizes"][content] if kind == "buffer" else int(content * scale)
        if role == "size":
            return np.uint64(size)
        if kind == "local":
            return cl.LocalMemory(self._shadow_size(size) if role == "shadow" else size)
        return (self.shadows if role == "shadow" else self.executor.buffers)[content]

    def _widest(self, kernel: Any) -> int:
        return int(
            kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self.queue.device)
        )

    def _check_limits(self, kernel: Any, launch: Launch) -> None:
        """A driver's own word for these is a bare error code, or a crash."""
        facts, handle = cl.kernel_work_group_info, self.queue.device
        # A GPU's driver may name a smaller size for a kernel than it will run.
        most = self.device.max_work_group if self.is_gpu else self._widest(kernel)
        items = math.prod(launch["local_size"])
        if items > most:
            raise Error(
                f"{launch['kernel']} has work-groups of {items} items, and {self.device.key} can "
                f"run this build with {most} at most. Use a smaller `local`, or another device."
            )
        needed = kernel.get_work_group_info(facts.LOCAL_MEM_SIZE, handle)
        if needed > self.device.local_memory:
            raise Error(
                f"{launch['kernel']} needs {needed:,} bytes of local memory, counting any shadows, "
                f"and {self.device.key} has {self.device.local_memory:,}. Use smaller work-groups "
                "or tiles, or another device."
            )

    def _reduce(self, kernel: str, planes: int, first: int, count: int, tile_size: int) -> None:
        reducer, width = reducer_of(self.device, self.build)
        tiles = (first + count - 1) // tile_size - first // tile_size + 1
        numbers = (self.passed["plane_bytes"] // 4, first, count, tile_size, TILES)
        memory = self.passed["scratch"], self.totals[kernel], self.device_maxima[kernel]
        reducer.set_args(*memory, *map(np.uint64, numbers))
        size = (tiles * width, planes)
        self.events.append(cl.enqueue_nd_range_kernel(self.queue, reducer, size, (width, 1)))

    def _read_status(self, launch: int, kernel: str) -> None:
        status = self.executor.read(self.passed["status"], "u4")
        if not status.any():
            return
        outcome, offset, item = self.outcome, layout.STATUS_OFFSET, layout.STATUS_ITEM
        outcome.trips = max(outcome.trips, int(status[layout.STATUS_TRIPS]))
        outcome.unusual = bool(status[layout.STATUS_UNUSUAL])
        outcome.work += int(status[layout.STATUS_WORK])
        marks = status[layout.STATUS_MARKS :]
        marked = {check: int(marks[check]) for check in np.flatnonzero(marks).tolist()}
        marked |= {mark[0]: mark[1] for mark in outcome.marks.get(kernel, [])}
        outcome.marks[kernel] = [list(mark) for mark in sorted(marked.items())]
        if status[layout.STATUS_CHECK]:
            outcome.fault = {
                "launch": launch,
                "check": int(status[layout.STATUS_CHECK]) - 1,
                "offset": int(status[offset : offset + 2].view("i8")[0]),
                "item": status[
                    item : item + len(self.job["launches"][launch]["local_size"])
                ].tolist(),
            }
        self.executor.clear(self.passed["status"])
