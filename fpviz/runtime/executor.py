"""Runs a job's launches on a device."""

import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.errors import DriverFailed, Error
from fpviz.runtime import job as layout
from fpviz.runtime.backends import queue_for
from fpviz.runtime.backends.protocol import Buffer, Event, Kernel, Mirror, zeros
from fpviz.runtime.batches import Batches, Pacer
from fpviz.runtime.job import (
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
from fpviz.runtime.tapes import Tape, swept
from fpviz.runtime.timing import Method, take_turns
from fpviz.runtime.totals import Totals

# A brief kernel first meets cold caches and sleeping threads, which only ever add to its time.
_BURST = Method(16, fewest=1, seconds=0.02, by_wall_clock=True)
_IMAGES = ("image", "written image")


class Executor:
    def __init__(self, device: Device, job: Job, inputs: Mapping[str, NDArray[np.uint8]]) -> None:
        self.device, self.job, self.inputs = device, job, inputs
        self.queue = queue_for(device)
        self.buffers: dict[str, Buffer] = {}
        self._shadows: dict[str, Buffer] = {}
        self.pacer = Pacer(device, self.queue)

    def run(self, task: Task, build: Build, fuel: int) -> Outcome:
        if not task.get("burst"):
            return self._run_once(task, build, fuel)
        outcomes: list[Outcome] = []

        def seconds(name: str, number: int) -> float | None:
            outcomes.append(outcome := self._run_once(task, build, fuel))
            return outcome.seconds if outcome.ended_well else None

        take_turns([task["name"]], seconds, _BURST)
        return min(outcomes, key=lambda outcome: (outcome.ended_well, outcome.seconds))

    def _run_once(self, task: Task, build: Build, fuel: int) -> Outcome:
        try:
            if "sweep" in task:
                return self._swept(task, build, fuel)
            return _Run(self, task, build, fuel).complete()
        except self.queue.failure as error:
            raise DriverFailed(f"{self.device.key} could not run the kernel: {error}") from None
        except Error as error:
            return Outcome(failure=str(error))

    def _swept(self, task: Task, build: Build, fuel: int) -> Outcome:
        counting, launches = Tape(self.queue, self.job), range(len(self.job["launches"]))
        if not (outcome := _Run(self, task, build, fuel).make(launches, counting)).ended_well:
            return outcome
        return swept(counting.counts(), _Run(self, task, build, fuel), task["sweep"])

    def read(self, buffer: Buffer, dtype: str) -> NDArray[Any]:
        array = np.empty(buffer.size // np.dtype(dtype).itemsize, dtype)
        self.queue.read(buffer, array)
        return array

    def shadow(self, name: str, size: int) -> Buffer:
        """Each run takes over the last one's, since new memory is slow when it is first used."""
        if name in self._shadows and self._shadows[name].size != size:
            del self._shadows[name]
        if name not in self._shadows:
            self._shadows[name] = self.queue.allocate(size)
        return self._shadows[name]

    def reset(self) -> None:
        for name, size in self.job["sizes"].items():
            if name not in self.buffers:
                self.buffers[name] = self.queue.allocate(size)
            elif name not in self.job["written"]:
                continue
            self.queue.write(self.buffers[name], self.inputs[name])


class _Run:
    def __init__(self, executor: Executor, task: Task, build: Build, fuel: int) -> None:
        executor.reset()
        self.buffers = executor.buffers
        self.tape: Tape | None = None
        self.executor, self.task, self.build = executor, task, build
        self.device, self.job, self.queue = executor.device, executor.job, executor.queue
        self.kernels = self.queue.build(build)
        self.started = time.monotonic()
        self.outcome, self.is_gpu = Outcome(), executor.device.kind == "gpu"
        self.events: list[Event] = []
        self.mirrors: dict[tuple[str, bool], Mirror] = {}  # By buffer, and whether it is an image.
        self.mirrored: dict[int, Mirror] = {}  # The arguments of this launch that go through one.
        self.shadows = {name: self._first_shadow(name) for name in build["shadowed"]}
        self.stamps = Stamps(self.job, self.queue)
        entries = build["entries"]
        self.outcome.tallies = {kernel: entry["tallies"] for kernel, entry in entries.items()}
        most_checks = max(len(entry["checks"]) for entry in entries.values())
        self.totals = Totals(self.device, self.queue, self.job, build)
        self.tables = {
            (role, kernel): self.queue.holding(np.array(words or [0], "u4"))
            for role, tables in task["tables"].items()
            for kernel, words in tables.items()
        }
        self.passed: dict[str, Any] = {
            "status": zeros(self.queue, 4 * (layout.STATUS_MARKS + most_checks)),
            "scratch": zeros(self.queue, 4),
            "fuel": np.uint32(fuel),
            "zero": np.uint64(0),
            "fill": np.uint64(0x0101010101010101 * task.get("fill", 0)),
        }

    def _first_shadow(self, name: str) -> Buffer:
        executor, seeds = self.executor, self.task.get("seeds")
        words = seeded_shadow(self.job, self.build, seeds, executor.inputs, name) if seeds else None
        shadow = executor.shadow(name, self._shadow_size(self.job["sizes"][name]))
        if words is None:
            self.queue.clear(shadow)
        else:
            self.queue.write(shadow, words)
        return shadow

    def make(self, numbers: range, tape: Tape | None = None) -> Outcome:
        """Makes these launches, unless one has ended badly."""
        launches, self.tape = self.job["launches"], tape
        for index in numbers:
            if not self.outcome.ended_well:
                break
            launch = launches[index]
            self.passed["launch"] = np.uint32(index)
            entry = self.build["entries"][launch["kernel"]]
            self.passed["key"] = np.uint64((self.task["key"] + index) % 2**64)
            self._launch(launch, entry)
            if any(binding["role"] == "status" for binding in entry["bindings"]):
                self._read_status(index, launch["kernel"])
            following = launches[index + 1]["period"] if index + 1 < numbers.stop else None
            if self.task["fetch"] and following != launch["period"]:
                self.totals.collect(launch["period"], self.outcome.arrays)
        return self.outcome

    def complete(self) -> Outcome:
        trial = self.task.get("trial")
        if not self.make(
            range(trial["launches"] if trial else len(self.job["launches"]))
        ).ended_well:
            return self.outcome
        self.queue.finish()
        self.outcome.seconds = self.queue.seconds(self.events)
        read, arrays = self.executor.read, self.outcome.arrays
        if self.task["fetch"]:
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

    def _shadow_size(self, size: int) -> int:
        return 8 * math.ceil(size / self.build["granule"])

    def _launch(self, launch: Launch, entry: Entry) -> None:
        kernel, local = self.kernels[entry["name"]], tuple(launch["local_size"])
        if self.is_gpu and math.prod(local) > kernel.most_items:
            kernel = self.queue.build(layout.fitted(self.build, local))[entry["name"]]
        roles = {binding["role"] for binding in entry["bindings"]}
        if "sub_group_size" in roles:
            width = self.queue.sub_group_size(local)
            self.passed["sub_group_size"] = np.uint32(width)
            self.outcome.sub_group_sizes = sorted({*self.outcome.sub_group_sizes, width})
        written = self._fill_mirrors(launch, entry)
        if "first_group" in roles:
            self._in_batches(kernel, launch, entry, "repeats" in roles)
        else:
            self._enqueue(kernel, launch, entry, launch["global_size"], launch["offset"])
        for mirror in written:
            mirror.write_back()

    def _fill_mirrors(self, launch: Launch, entry: Entry) -> set[Mirror]:
        """Of images, and of buffers that a pointer enters past their start. Gives those written."""
        arguments, starts = launch["arguments"], launch["starts"]
        entered = {arguments[index][1] for index, start in enumerate(starts) if start > 0}
        self.mirrored, written = {}, set()
        for binding in entry["bindings"] if entered or self.job["images"] else ():
            role, index = binding["role"], binding["argument"]
            points = role == "pointer" and starts[index] >= 0 and arguments[index][1] in entered
            if points or role in _IMAGES:
                self.mirrored[index] = mirror = self._mirror(arguments[index][1], not points)
                if role != "image":
                    written.add(mirror)
        for mirror in set(self.mirrored.values()):
            mirror.fill()
        return written

    def _mirror(self, name: str, is_image: bool) -> Mirror:
        if (name, is_image) not in self.mirrors:
            queue, buffer = self.queue, self.executor.buffers[name]
            if is_image:
                self.mirrors[name, True] = queue.image(buffer, self.job["images"][name])
            else:
                self.mirrors[name, False] = queue.pointers(buffer)
        return self.mirrors[name, is_image]

    def _enqueue(
        self, kernel: Kernel, launch: Launch, entry: Entry, size: list[int], offset: list[int]
    ) -> None:
        kernel.bind(enumerate(self._arguments(launch, entry)))
        self._check_limits(kernel, launch)
        try:
            self.events.append(kernel.launch(size, launch["local_size"], offset))
        except self.queue.failure:
            # Only now, since a driver may name a smaller size for a kernel than it will run.
            self._check_group(launch, kernel.most_items)
            raise

    def _in_batches(self, kernel: Kernel, launch: Launch, entry: Entry, may_repeat: bool) -> None:
        name, (width, *rest), planes = launch["kernel"], launch["local_size"], len(entry["tallies"])
        selected = self.tables.get(("selected", name))
        batches = Batches(
            self.device,
            launch,
            self.job["tile_sizes"][name],
            planes,
            may_repeat,
            sum(group_bytes(launch, entry).values()),
            self.totals.lanes if selected is None else 0,
            self.task["trial"]["groups"] if "trial" in self.task else 0,
        )
        self.stamps.prepare(launch, entry, batches.most_groups)
        if self.passed["scratch"].size < batches.scratch_bytes:
            self.passed["scratch"] = zeros(self.queue, batches.scratch_bytes)
        self.passed |= {
            "plane_bytes": np.uint64(batches.plane_bytes),
            "plane_words": np.uint32(batches.plane_bytes // 4),
            "row_items": np.uint32(batches.row_items),
            "row_words": np.uint32(batches.row_words),
            "all_groups": np.uint64(batches.all_groups),
            "repeats": np.uint64(batches.repeats),
        }

        patience = self.task.get("patience")

        def enqueue(first: int, count: int) -> Event:
            if patience and time.monotonic() > self.started + patience:
                raise Error("The run was given up.")
            tape, number = self.tape, int(self.passed["launch"])
            parts = tape.parts(number, first, count) if tape else [(first, count)]
            for start, groups in parts:
                self.passed["first_group"] = np.uint64(start * batches.repeats)
                self.passed |= tape.passed if tape else {}
                self._enqueue(kernel, launch, entry, [groups * width, *rest], [])
            event, scratch = self.events[-1], self.passed["scratch"]
            if planes:
                self.events.append(self.totals.add(name, scratch, selected, batches, first, count))
            return event

        if "groups" in self.task:
            for group in self.task["groups"]:
                enqueue(group, 1)
        else:
            key = self.task["build"], name, patience
            self.executor.pacer.run(key, batches, enqueue, warily=bool(patience))

    def _arguments(self, launch: Launch, entry: Entry) -> Iterator[object]:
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
            elif index in self.mirrored:
                yield self.mirrored[index].argument(launch["starts"][index])
            else:
                kind, content = launch["arguments"][index]
                yield self._argument(role, kind, content, scales.get(index, 1))

    def _argument(self, role: str, kind: str, content: Any, scale: float) -> object:
        if kind == "value":
            value = bytes.fromhex(content)
            if role == "sampler":
                return self.queue.sampler(int.from_bytes(value, "little"))
            return value
        size = self.job["sizes"][content] if kind == "buffer" else int(content * scale)
        if role == "size":
            return np.uint64(size)
        if kind == "local":
            return self.queue.local(self._shadow_size(size) if role == "shadow" else size)
        return (self.shadows if role == "shadow" else self.executor.buffers)[content]

    def _check_group(self, launch: Launch, most: int) -> None:
        if (items := math.prod(launch["local_size"])) > most:
            raise Error(
                f"{launch['kernel']} has work-groups of {items} items, and {self.device.key} can "
                f"run this build with {most} at most. Use a smaller `local`, or another device."
            )

    def _check_limits(self, kernel: Kernel, launch: Launch) -> None:
        """A driver's own word for these is a bare error code, or a crash."""
        self._check_group(launch, self.device.max_work_group)
        if (needed := kernel.local_memory()) > self.device.local_memory:
            raise Error(
                f"{launch['kernel']} needs {needed:,} bytes of local memory, counting any shadows, "
                f"and {self.device.key} has {self.device.local_memory:,}. Use smaller work-groups "
                "or tiles, or another device."
            )

    def _read_status(self, launch: int, kernel: str) -> None:
        status = self.executor.read(self.passed["status"], "u4")
        if not status.any():
            return
        outcome, offset, item = self.outcome, layout.STATUS_OFFSET, layout.STATUS_ITEM
        launched = self.job["launches"][launch]
        outcome.trips = max(outcome.trips, int(status[layout.STATUS_TRIPS]))
        outcome.unusual = bool(status[layout.STATUS_UNUSUAL])
        outcome.work += int(status[layout.STATUS_WORK]) * math.prod(launched["global_size"])
        marks = status[layout.STATUS_MARKS :]
        marked = {mark[0]: mark for mark in outcome.marks.get(kernel, [])}
        for check in np.flatnonzero(marks).tolist():
            marked.setdefault(check, [check, int(marks[check]), 0])[2] += int(marks[check])
        outcome.marks[kernel] = sorted(marked.values())
        if status[layout.STATUS_CHECK]:
            dimensions = len(launched["local_size"])
            outcome.fault = {
                "launch": launch,
                "check": int(status[layout.STATUS_CHECK]) - 1,
                "offset": int(status[offset : offset + 2].view("i8")[0]),
                "item": status[item : item + dimensions].tolist(),
            }
        self.queue.clear(self.passed["status"])
