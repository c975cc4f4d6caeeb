"""All that must be known of a workload to turn its runs into a result, with no compiler at hand."""

import hashlib
import math
import platform
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray

from fpviz.analysis.builds import NATIVE, Builds
from fpviz.analysis.result import Caveat, Provenance
from fpviz.analysis.settings import Settings
from fpviz.errors import Error
from fpviz.ir.core import Location, Site
from fpviz.ir.functions import Behaviour, behaviour
from fpviz.ir.signature import LARGEST_COLLECTIVE_GROUP, Leaf
from fpviz.runtime.job import TILES, Job, Task
from fpviz.workload.jobs import job_of
from fpviz.workload.model import Workload

AS_WRITTEN = "as written"
ROUNDS = 15
REPEATS = 3  # Further runs of the driver's build, to see whether it agrees with itself.


@dataclass(frozen=True)
class SiteRecord:
    kernel: str
    index: int  # Among its kernel's sites.
    file: str
    line: int
    column: int
    ordinal: int
    calls: str
    op: str
    type: str


@dataclass(frozen=True)
class Output:
    """A buffer, or one field of a buffer of structs."""

    name: str
    buffer: str
    shape: tuple[int, ...]
    element_size: int
    leaf: Leaf

    @property
    def count(self) -> int:
        return math.prod(self.shape + self.leaf.shape)


@dataclass(frozen=True)
class Plan:
    settings: Settings
    job: Job
    sites: tuple[SiteRecord, ...]
    outputs: tuple[Output, ...]
    provenance: Provenance
    caveats: tuple[Caveat, ...]
    decides: bool  # It has a site that can flip.
    has_atomics: bool

    def variants(self) -> dict[str, str]:
        """Each variant's name, and that of its builds. One of them is the kernel as written."""
        if not self.settings.precisions or not self.sites:
            return {}
        types = {site.type for site in self.sites}
        names = ("double", "float", "half")[self.settings.float_float :]
        named = {name: AS_WRITTEN if types == {name} else name for name in names}
        return named if len(types) == 1 else {AS_WRITTEN: AS_WRITTEN} | named

    @property
    def needs_wide_reference(self) -> bool:
        """The usual one is no wider than the all-double variant."""
        return "double" in self.variants() and any(site.type != "double" for site in self.sites)

    def timed_builds(self) -> list[str]:
        plain = [f"plain {build}" for build in self.variants().values()]
        return [NATIVE, *plain, "shadow", *["sample"] * bool(self.settings.samples)]

    def tasks(self) -> dict[str, Task]:
        """Every run that the analysis may ask for, in an order in which they can be made."""
        seed = np.random.SeedSequence(self.settings.seed, spawn_key=(0,))
        keys = seed.generate_state(self.settings.samples + 1, np.uint64).tolist()
        tasks: dict[str, Task] = {}

        def add(name: str, after: str | None, build: str = "", key: int = 0) -> None:
            fetch = not name.startswith(("time", "check"))
            tasks[name] = Task(name=name, build=build or name, key=key, fetch=fetch, after=after)

        add("check", None)
        add("shadow", "check")
        if self.decides:
            add("free", "shadow")
        add(NATIVE, "shadow")
        for number in range(REPEATS):
            add(f"native again {number}", NATIVE, NATIVE)
        if self.settings.samples:
            add("shadowed sample", "shadow", key=keys[0])
        for number, key in enumerate(keys[1:]):
            add(f"sample {number}", "shadow", "sample", key)
        if self.needs_wide_reference:
            add("wide", "shadow")
        for build in self.variants().values():
            if build != AS_WRITTEN:
                add(f"shadow {build}", "shadow")
            add(f"plain {build}", "shadow" if build == AS_WRITTEN else f"shadow {build}")
        for number, build in self.timings():
            first = "sample 0" if build == "sample" else build
            add(f"time {number} {build}", first, build, tasks[first]["key"])
        return tasks

    def timings(self) -> Iterator[tuple[int, str]]:
        """Rounds in which the order turns, so that no build always follows the same one."""
        builds = self.timed_builds()
        compared = [build for build in builds if build.startswith((NATIVE, "plain"))]
        yield from ((0, build) for build in builds if build not in compared)
        # Round 0 of the compared builds is their warm-up.
        for number in range(1 + (ROUNDS if self.settings.precisions else 3)):
            turn = number % len(compared)
            yield from ((number, build) for build in compared[turn:] + compared[:turn])

    def with_inputs(self, inputs: dict[str, NDArray[np.uint8]]) -> "Plan":
        hashes = {name: hashlib.sha256(data.data).hexdigest() for name, data in inputs.items()}
        return replace(self, provenance=replace(self.provenance, input_hashes=hashes))


def read_inputs(workload: Workload) -> dict[str, NDArray[np.uint8]]:
    return {name: b.contents().reshape(-1).view(np.uint8) for name, b in workload.buffers.items()}


def make_plan(workload: Workload, settings: Settings, builds: Builds) -> Plan:
    """Takes little time or memory, whatever the buffers' sizes."""
    program = workload.program
    files = {file.name: file.text for file in (*program.compilation.sources, *program.headers)}
    provenance = Provenance(
        name=workload.name,
        sources=files,
        options=program.compilation.options,
        workload=workload.text,
        params=workload.params,
        input_hashes={},
        seed=settings.seed,
        samples=settings.samples,
        versions={"python": platform.python_version(), "clang": program.compiler}
        | {name: version(name) for name in ("fpviz", "numpy")},
        device="",
        driver="",
    )
    deciding = (Behaviour.DECIDES, Behaviour.REDUCES)
    functions = builds.functions.values()
    return Plan(
        settings,
        _job(workload, builds),
        _sites(builds, list(files)),
        tuple(_outputs(workload)),
        provenance,
        tuple(_caveats(workload, settings, builds)),
        decides=any(behaviour(i) in deciding for f in functions for i in f.instructions()),
        has_atomics=any(i.op == "atomic" for f in functions for i in f.instructions()),
    )


def _job(workload: Workload, builds: Builds) -> Job:
    tile_sizes = dict.fromkeys(builds.functions, 1)
    for launch in workload.launches:
        collective = workload.program.kernel(launch.kernel).signature.uses_collectives
        if collective and math.prod(launch.local_size) > LARGEST_COLLECTIVE_GROUP:
            raise Error(
                f"{launch.kernel} uses work-group or sub-group functions, which fpviz emulates for "
                f"work-groups of up to {LARGEST_COLLECTIVE_GROUP} items. Use a smaller `local`."
            )
        size = -(-math.prod(launch.global_size) // TILES)
        tile_sizes[launch.kernel] = max(tile_sizes[launch.kernel], size)
    return job_of(workload) | {"written": sorted(builds.written), "tile_sizes": tile_sizes}


def _sites(builds: Builds, files: list[str]) -> tuple[SiteRecord, ...]:
    ranks = {name: rank for rank, name in enumerate(files)}

    def position(location: Location | None) -> tuple[int, ...]:
        if location is None:
            return ()
        here = ranks.get(location.file, len(ranks)), location.line, location.column
        return here + position(location.caller)

    def record(kernel: str, index: int, site: Site) -> SiteRecord:
        at = site.location
        return SiteRecord(
            kernel,
            index,
            at.file,
            at.line,
            at.column,
            site.ordinal,
            at.calls,
            site.op,
            site.type.label,
        )

    found = [
        (kernel, index, site)
        for kernel, function in builds.functions.items()
        for index, site in enumerate(function.sites)
    ]
    found.sort(key=lambda entry: (position(entry[2].location), entry[2].ordinal))
    return tuple(record(*entry) for entry in found)


def _outputs(workload: Workload) -> Iterator[Output]:
    for name, held_by in workload.outputs.items():
        buffer = workload.buffers[held_by]
        for leaf in buffer.element.leaves:
            if np.dtype(leaf.scalar).kind == "f" or not buffer.element.holds_floats:
                full_name = f"{name}.{leaf.path}" if leaf.path else name
                yield Output(full_name, held_by, buffer.shape, buffer.element.size, leaf)


def _caveats(workload: Workload, settings: Settings, builds: Builds) -> Iterator[Caveat]:
    if settings.float_float:
        yield Caveat(
            "float-float reference",
            "With no double precision, the reference is a pair of floats. It has about 45 bits, "
            "and overflows and underflows where a float does.",
        )
    if workload.invented:
        yield Caveat(
            "invented inputs",
            "The inputs are invented. Errors depend on the data, so give the kernel real ones in a "
            "workload before relying on these numbers.",
        )
    yield from (Caveat("inputs", note) for note in workload.notes)
    for name in builds.functions:
        if any(argument.image for argument in workload.program.kernel(name).signature.arguments):
            yield Caveat(
                "emulated",
                "Images are emulated with buffers of 32-bit channels, and filtered in float as the "
                "specification says. Texture hardware filters more coarsely, at its own speed.",
            )
        for at, message in workload.program.kernel(name).notes:
            yield Caveat("departure", f"{at}: {message}", at.file, at.line)
