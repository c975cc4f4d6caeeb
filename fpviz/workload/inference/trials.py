"""Running a candidate workload in the survey build, and reading what happened."""

import math
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from fpviz.compiler.ir.core import Constant, Function, Instruction, Location, Type
from fpviz.compiler.ir.demands import UNMET
from fpviz.compiler.ir.flow import back_edges
from fpviz.compiler.ir.program import Kernel
from fpviz.compiler.ir.signature import Space
from fpviz.compiler.ir.verify import verify
from fpviz.compiler.passes.arithmetic.fast_intrinsics import FastIntrinsics
from fpviz.compiler.passes.arithmetic.halves import WithoutHalves
from fpviz.compiler.passes.arithmetic.narrow_bits import NarrowBits
from fpviz.compiler.passes.arithmetic.tensor_cores import ProductSteps
from fpviz.compiler.passes.checks.survey import BEFORE_START, CLAIM_WORDS, survey
from fpviz.compiler.passes.drivers.short_atomics import ShortAtomics
from fpviz.compiler.passes.idioms.starts import Starts
from fpviz.compiler.render.emit import emit
from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.runtime import job
from fpviz.runtime.devices import pick_device
from fpviz.runtime.session import open_session
from fpviz.workload.inference.clues import Clues
from fpviz.workload.jobs import job_of
from fpviz.workload.model import Workload

_TIMEOUT, _LONG_TIMEOUT = 20.0, 120.0
_LONG_RUN = 2**24  # Trips round loops.
# The most bytes that an argument may need. Devices promise no more constant or local memory.
_MOST_BYTES = {Space.GLOBAL: 2**23, Space.CONSTANT: 2**16, Space.LOCAL: 2**15}
_MOST_SHARED_BYTES = 163 * 2**10  # In CUDA, what a block of an A100 may ask for.
_STATUS = " status"  # No buffer of a workload can have such a name.


@dataclass
class Report:
    faults: list[Error] = field(default_factory=list)
    stopped: bool = False  # The run did not end, and shows nothing else.
    crashed: bool = False
    too_long: bool = False  # It was stopped for the length of its loops.
    lengths: dict[str, int] = field(default_factory=dict)  # The elements that arguments need.
    executions: list[int] = field(default_factory=list)  # Of each site.
    visited: frozenset[int] = frozenset()  # The blocks that ran.
    blocks: float = 0.0  # Their share.
    trips: list[float] = field(default_factory=list)  # Round each loop that ran, for each entry.
    work: int = 0  # Blocks run, and words moved.
    races: list[str] = field(default_factory=list)  # Buffers whose cells have several users.
    before: set[str] = field(default_factory=set)  # Buffers that are touched before their start.
    reads_unset: bool = False  # Local memory that nothing wrote.
    # Shares of the worst output: written, and of that, finite and non-zero.
    written: float = 1.0
    finite: float = 1.0
    nonzero: float = 1.0

    @property
    def sites_run(self) -> int:
        return sum(map(bool, self.executions))

    @property
    def usable(self) -> bool:
        return not self.faults and (self.sites_run > 0 or not self.executions)


def _with_endless_textures(function: Function) -> Function:
    """A fetch past a texture's end gives zero, which would hide how long it should be."""
    sizes = {parameter.target for parameter in function.parameters if parameter.role == "size"}
    endless = Constant(Type.I64, 2**63)
    return function.mapped(
        lambda i: replace(i, operands=tuple(endless if o in sizes else o for o in i.operands))
    )


class Trials:
    def __init__(
        self,
        kernel: Kernel,
        device: str | None,
        threads: int | None,
        monitor: Monitor,
        entered: Collection[str] = (),
    ) -> None:
        """The pointers that are `entered` may start part of the way into their buffers."""
        self.kernel, self.clues, self.entered = kernel, Clues(kernel), entered
        self._threads, self._monitor = threads, monitor
        self._device = pick_device(device, monitor, threads)
        function = _with_endless_textures(kernel.function)
        moved = [n for n, each in enumerate(kernel.signature.arguments) if each.name in entered]
        self._survey = survey(Starts(frozenset(moved))(function) if moved else function)
        self._build = self._make_build()
        self._fixed_sizes = {a.name: BEFORE_START for a in kernel.signature.arguments if a.per_item}
        for each in kernel.signature.arguments:
            if each.variable:
                self._fixed_sizes[each.name] = math.prod(each.variable.shape) * each.element.size
        blocks = kernel.function.blocks
        # Optimising takes longer than a few small trials, so it waits until they have cost as much.
        self._lengths = np.array([len(block) for block in blocks.values()])
        self._unoptimised_steps = 2**24 + 2**15 * int(self._lengths.sum())
        if function.has_barrier:  # Unoptimised, each item's values are all saved at every barrier.
            self._unoptimised_steps //= 4
        self._slots = {label: slot for slot, label in enumerate(blocks)}
        sites = {i.site: label for label, block in blocks.items() for i in block}
        self._site_slots = [self._slots[label] for site, label in sites.items() if site is not None]
        self._loops = {header: latch for latch, header in sorted(back_edges(kernel.function))}

    def _make_build(self) -> job.Build:
        function = ShortAtomics()(NarrowBits()(ProductSteps()(self._survey.function)))
        if self.kernel.signature.warp_size:  # OpenCL lacks some of CUDA's intrinsics.
            function = FastIntrinsics(self._device.fp64)(function)
        if not self._device.fp16:
            function = WithoutHalves()(function)
        verify(function)
        emitted = emit([function])
        # As an ordinary buffer, the status comes back whole even after a fault.
        last = len(self.kernel.signature.arguments) + len(self._survey.cells)
        bindings = [
            job.Binding(role="argument", argument=last, scale=1)
            if parameter.role == "status"
            else job.Binding(role=parameter.role, argument=parameter.argument, scale=1)
            for parameter in function.parameters
        ]
        entry = job.Entry(name=emitted.entries[0], bindings=bindings, checks=[], tallies=[])
        return job.unshadowed(
            emitted.source, ["-cl-opt-disable"], {function.name: entry}, list(emitted.extensions)
        )

    def expect_many(self) -> None:
        """Of trials. The last few of a search are the largest, but too few to pay for a build."""
        if self._unoptimised_steps < 0:
            self._build["options"] = []

    def run(
        self, workload: Workload, contents: Mapping[str, NDArray[np.uint8]], fuel: int, room: int
    ) -> Report:
        """`fuel` is the trips that all loops may make, and `room` scales the limit on buffers."""
        described, inputs = job_of(workload), dict(contents)
        added = {
            f" {name}": 4 * CLAIM_WORDS * (inputs[name].size // cell + 1)
            for name, cell in self._cells(workload).items()
        }
        added[_STATUS] = 4 * (job.STATUS_MARKS + len(self._slots) + len(self._survey.probes) + 1)
        inputs |= {name: np.zeros(size, np.uint8) for name, size in added.items()}
        described["sizes"] |= added
        described["outputs"] += added
        described["launches"][0]["arguments"] += [["buffer", name] for name in added]
        seconds = _TIMEOUT
        if fuel > _LONG_RUN:
            seconds, self._build["options"] = _LONG_TIMEOUT, []
        session = open_session(
            self._device, described, inputs, seconds, self._threads, self._monitor
        )
        with closing(session):
            task = job.Task(name="trial", build="survey", key=0, fetch=True, after=None, tables={})
            outcome = session.run(task, self._build, fuel)
        if outcome.failure:
            crashed = "crashed" in outcome.failure or "stopped" in outcome.failure
            return Report([Error(outcome.failure)], stopped=True, crashed=crashed)
        arrays = {name.removeprefix("value/"): array for name, array in outcome.arrays.items()}
        status = arrays[_STATUS].view("u4")
        report = self._read_status(status.tolist(), fuel, room)
        report.work += sum(array.size for array in inputs.values()) // 4
        self._unoptimised_steps -= self._lengths @ status[job.STATUS_MARKS :][: len(self._slots)]
        self._read_outputs(report, workload, arrays)
        return report

    def _cells(self, workload: Workload) -> dict[str, int]:
        """By the names of the buffers."""
        targets = (parameter.target for parameter in self.kernel.function.parameters)
        passed = dict(zip(targets, workload.launches[0].arguments, strict=False))
        return {str(passed[memory]): cell for memory, cell in self._survey.cells.items()}

    def _read_status(self, status: list[int], fuel: int, room: int) -> Report:
        start = job.STATUS_MARKS + len(self._slots)
        counts, report = status[job.STATUS_MARKS : start], Report()
        for probe, end in zip(self._survey.probes, status[start:-1], strict=True):
            if end and (problem := self._read_probe(probe, end, report, room)):
                report.faults.append(probe.location.error(f"this {problem}."))
        if status[job.STATUS_TRIPS] > fuel:
            busiest = max(self._loops, key=lambda header: counts[self._slots[header]])
            loop = self._place(busiest)
            report.faults = [loop.error("this loop ran too long, and may be endless.")]
            report.stopped, report.too_long, report.work = True, True, 4 * fuel
            return report
        if status[job.STATUS_CHECK]:
            check = self._survey.function.checks[status[job.STATUS_CHECK] - 1]
            problem = UNMET.get(check.kind, "not all of a group reach this barrier")
            report.faults.append(check.location.error(f"{problem}."))
        report.reads_unset = bool(status[-1])
        report.executions = [counts[slot] for slot in self._site_slots]
        report.visited = frozenset(label for label, slot in self._slots.items() if counts[slot])
        report.blocks, report.work = np.count_nonzero(counts) / len(counts), sum(counts)
        for header, latch in self._loops.items():
            visits, returns = counts[self._slots[header]], counts[self._slots[latch]]
            if visits:
                report.trips.append(returns / max(visits - returns, 1))
        return report

    def _place(self, label: int) -> Location:
        places = (i.location for i in self.kernel.function.blocks[label][::-1] if i.location.line)
        return next(places, self.kernel.location)

    def _read_probe(self, probe: Instruction, end: int, report: Report, room: int) -> str | None:
        if not probe.is_access:
            return "divides an integer by zero"
        memory, verb = probe.memory, "reads" if probe.op == "load" else "writes"
        label = memory.label or (memory.name if memory.size is None else "an array")
        if any(a.image and a.name == label for a in self.kernel.signature.arguments):
            return f"{verb} outside the image {label}" if end == BEFORE_START else None
        if end == BEFORE_START:
            if memory.space is Space.GLOBAL and label.isidentifier():
                report.before.add(label)
            return f"{verb} before the start of {label}"
        size = self._fixed_sizes.get(label) if memory.size is None else memory.size
        if size is not None:
            return f"{verb} past the end of {label}" if end > size else None
        most = _MOST_BYTES[memory.space] * (min(room, 16) if memory.space is Space.GLOBAL else 1)
        if memory.space is Space.LOCAL and self.kernel.signature.warp_size:
            most = _MOST_SHARED_BYTES
        if end > most:
            return f"{verb} too far into {label}"
        name, length = self.clues.names[memory], -(-end // memory.element_size)
        report.lengths[name] = max(report.lengths.get(name, 1), length)
        return None

    def _read_outputs(
        self, report: Report, workload: Workload, arrays: Mapping[str, NDArray[np.uint8]]
    ) -> None:
        for name, cell in self._cells(workload).items():
            highest, lowest, wrote = arrays[f" {name}"].view("u4").reshape(-1, CLAIM_WORDS).T
            cells = np.flatnonzero(wrote)
            if name not in self.clues.atomic and (highest[cells] != ~lowest[cells]).any():
                report.races.append(name)
            element = workload.buffers[name].element
            if name not in workload.outputs or not cells.size:
                continue
            rows = np.unique(cells * cell // element.size)
            report.written = min(report.written, rows.size / (int(rows[-1]) + 1))
            fields = [leaf.view(arrays[name], element.size)[rows] for leaf in element.leaves]
            values = np.concatenate([each.ravel() for each in fields])
            report.finite = min(report.finite, float(np.isfinite(values).mean()))
            report.nonzero = min(report.nonzero, float((values != 0).mean()))
