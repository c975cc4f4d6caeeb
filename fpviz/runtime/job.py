"""Work for a device, as plain data that survives JSON."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NotRequired, TypedDict

from numpy.typing import NDArray

from fpviz.errors import Error

# The status buffer's 32-bit words, as `device/faults.cl` writes them. After these come
# marks, one for each check.
STATUS_CHECK, STATUS_OFFSET, STATUS_ITEM, STATUS_TRIPS, STATUS_WORK = 0, 1, 3, 6, 7
STATUS_UNUSUAL, STATUS_MARKS = 8, 9

OPENCL, CUDA = "OpenCL", "CUDA"  # The interfaces, each named for the source that it builds.

TILES = 256
THOROUGH = "thorough "  # Before a build's name: the same, with no shortcuts for ordinary numbers.
REMAINDERS = "remainders of "
MOST_FUEL = 2**32 - 512
MOST_REPEATS = 32  # Work-groups that one real group runs in turn.


class Launch(TypedDict):
    kernel: str
    global_size: list[int]
    local_size: list[int]
    offset: list[int]
    # Each is ["buffer", name], ["local", bytes] or ["value", hexadecimal bytes].
    arguments: list[list[Any]]
    starts: list[int]  # For each argument, the byte at which its pointer enters its buffer.
    period: int  # Statistics are kept apart for each run of time steps.
    number: NotRequired[int | None]  # In the capture that it comes from.


class Image(TypedDict):
    kind: str
    width: int
    height: int  # Or a one-dimensional array's layers.
    depth: int  # Or a two-dimensional array's layers.
    channels: int
    channel_data_type: int


class Field(TypedDict):
    """Floating-point numbers in a buffer, as a strided array."""

    path: NotRequired[str]  # Within an element.
    scalar: str
    precision: int
    offset: int
    shape: list[int]
    strides: list[int]


class Job(TypedDict):
    """What all the runs of one analysis share. Each run starts from the same inputs."""

    sizes: dict[str, int]
    written: list[str]
    launches: list[Launch]
    outputs: list[str]
    allocations: list[str]  # The outputs that may hold other data too, as a program's do.
    tile_sizes: dict[str, int]  # For each kernel, in work-items.
    images: dict[str, Image]  # The buffers that are passed as images.
    # The floats of each buffer that a kernel reads. Those of the `rounded` have a further input,
    # named with REMAINDERS in front: their data minus their contents.
    fields: NotRequired[dict[str, list[Field]]]
    rounded: NotRequired[list[str]]
    addresses: NotRequired[dict[str, int]]  # Of buffers into which stored pointers lead.


def group_count(launch: Launch) -> int:
    return math.prod(launch["global_size"]) // math.prod(launch["local_size"])


def group_of(launch: Launch, item: Sequence[int]) -> int:
    """The number of the work-group that has this global id. The first dimension varies fastest."""
    number = 0
    for axis, position in reversed(list(enumerate(item))):
        size, offset = launch["local_size"][axis], [*launch["offset"], 0, 0, 0][axis]
        number = number * (launch["global_size"][axis] // size) + (position - offset) // size
    return number


def given_number(job: Job, launch: Launch, role: str, argument: int) -> int:
    """For the roles `start`, `address` and those in `Image`."""
    start, (_, name) = launch["starts"][argument], launch["arguments"][argument]
    if role == "start":
        return start
    if role == "address":
        # Far above the numbers that a kernel gives to its own arrays.
        invented = (2**14 + list(job["sizes"]).index(name)) << 48
        return job.get("addresses", {}).get(name, invented) + start if start >= 0 else 0
    return int(job["images"][name][role])  # type: ignore[literal-required]


class Binding(TypedDict):
    """What to pass for one parameter.

    Of one of the launch's arguments: `argument`, `shadow`, `stamps`, `size`, `start`, `address`,
    the numbers in `Image` and, for the driver's own build, `pointer`, `image`, `written image` and
    `sampler`. Of a local array: `group stamps`, whose scale is their bytes for one group. So is
    that of `spill`, the local memory that has moved to global memory.
    Of a dimension: `groups` and `offset`. Of a batch: `first_group`, `all_groups` and `repeats`.
    Of the run: `status`, `scratch`, `plane_bytes`, `plane_words`, `row_items`, `row_words`, `key`,
    `fuel`, `zero`, `launch` and `sub_group_size`.
    Of a tape: `tape`, `room`, `first_record`, `counters` and `first_counter`.
    Of the task: `fill`, and its tables `formats`, `chosen`, `audit` and `cases`.
    """

    role: str
    argument: int
    scale: float


class Check(TypedDict):
    kind: str
    file: str
    line: int
    place: str
    calls: str
    label: str  # Of the memory, for a bounds check.
    element_size: int
    size: int | None  # None where the launch decides, through `argument`.
    argument: int | None
    is_local: bool
    writers: list[tuple[str, int]]  # For a read of what is unset: the lines that write there.


class Tally(TypedDict):
    field: str
    sites: list[int]
    measured: list[int]
    weight: int
    is_maximum: bool


class Literal(TypedDict):
    """A constant that is not the number that the source spells."""

    file: str
    line: int
    text: str
    type: str
    value: float
    exact: float
    error: float  # Taken before `exact` was rounded to a double.
    uses: list[tuple[str, int]]  # Files and lines.


class Entry(TypedDict):
    name: str
    bindings: list[Binding]
    checks: list[Check]
    tallies: list[Tally]


class Passing(TypedDict):
    """How one of a launch's arguments reaches a CUDA kernel's own source."""

    to: str  # "parameter", "field" of a struct, "variable", "shared" memory, or "nothing".
    address: str  # Of the variable, as an expression.
    within: list[int]  # For a field: the struct's argument, and the byte in it.
    format: str  # Where each of its floats stands for a narrower one.
    written: bool


class Call(TypedDict):
    address: str  # Of the kernel, as an expression.
    arguments: list[Passing]


class Source(TypedDict):
    """What a driver builds. It is OpenCL C, or CUDA if it has `calls`."""

    source: str
    options: list[str]
    extensions: list[str]
    headers: dict[str, str]  # By relative path, as are the folders in which to look for them.
    include_folders: list[str]
    calls: NotRequired[dict[str, Call]]  # By the entry's name.


def lone_source(text: str, *options: str) -> Source:
    return Source(source=text, options=[*options], extensions=[], headers={}, include_folders=[])


class Build(Source):
    entries: dict[str, Entry]
    reducer: str
    # If a CPU's thread may gather statistics in rows: the words side by side, and their reducer.
    rows: NotRequired[tuple[int, str]]
    tangled: NotRequired[bool]  # No driver will vectorise it.
    shadowed: list[str]
    granule: int  # Bytes of a buffer for each 64-bit word of its shadow.
    all_pairs: bool
    differences: bool
    float_float: bool
    literals: NotRequired[list[Literal]]  # Of the audit's build, which knows them by number.
    literals_unread: NotRequired[str]  # Why, if they could not be read.


def fitted(build: Build, group: Sequence[int]) -> Build:
    """For a GPU whose compiler, unless it is told the group's size, takes too many registers."""
    sizes = [f"-DFPVIZ_{axis}={n}" for axis, n in zip("XYZ", (*group, 1, 1), strict=False)]
    return build | {"options": [*build["options"], *sizes]}


def unshadowed(
    source: str, options: list[str], entries: dict[str, Entry], extensions: list[str]
) -> Build:
    return {
        "source": source,
        "options": options,
        "extensions": extensions,
        "headers": {},
        "include_folders": [],
        "entries": entries,
        "reducer": "",
        "shadowed": [],
        "granule": 4,
        "all_pairs": False,
        "differences": False,
        "float_float": False,
    }


class Seeds(TypedDict):
    """References for the inputs to start with."""

    remainders: list[str]  # These buffers get their data as it was before it was rounded.
    move: float  # If not 0, each input moves by one rounding, or by up to this share if it is more.
    key: int
    alone: NotRequired[tuple[str, int]]  # Or this field of this buffer gets its own numbers.


class Trial(TypedDict):
    """The start of a run."""

    launches: int
    groups: int  # Of each launch, and a power of two. Or 0 for all.


class Sweep(TypedDict):
    """What to read from a tape. It is never planned, and so need not survive JSON."""

    sites: int
    seconds: float  # Beyond the timeout, which is for runs that may never end.
    # Each output's buffer, and for its elements the first word of their shadows, and their weights.
    outputs: list[tuple[str, NDArray[Any], NDArray[Any]]]


class Task(TypedDict):
    name: str
    build: str
    key: int  # Seeds its random draws.
    fetch: bool  # False for a run that is only timed.
    after: str | None  # A task that must have ended well, since this one is not checked as fully.
    tables: dict[str, dict[str, list[int]]]  # 32-bit words, by role and kernel.
    # Where a kernel has a table `selected`, only the work-items whose bits are set are measured.
    burst: NotRequired[bool]  # A brief kernel is repeated, and its least time counts.
    fill: NotRequired[int]  # The byte in memory and variables that nothing has written yet.
    groups: NotRequired[list[int]]  # Only these work-groups run, of a job's one launch.
    patience: NotRequired[float]  # It is given up once its batches have taken so many seconds.
    seeds: NotRequired[Seeds]
    sweep: NotRequired[Sweep]  # The outcome then has `sums`.
    trial: NotRequired[Trial]
    before: NotRequired[list[str]]  # Buffers whose first contents are to come back too.


Request = tuple[Task, Build, int]  # All that one run takes. The number is its fuel.


class Fault(TypedDict):
    launch: int
    check: int  # An index into the entry's checks.
    offset: int
    item: list[int]


@dataclass
class Outcome:
    seconds: float = 0.0  # By the device's own clock, without transfers.
    failure: str = ""  # Why the run could not be made or did not end.
    fault: Fault | None = None  # What a check found.
    unusual: bool = False  # It met a number that only the thorough build can handle.
    trips: int = 0
    work: int = 0  # Executions of sites, if every work-item ran as many as the busiest.
    sub_group_sizes: list[int] = field(default_factory=list)
    # For each kernel, the checks that were marked, each with its first mark and their sum.
    marks: dict[str, list[list[int]]] = field(default_factory=dict)
    tallies: dict[str, list[Tally]] = field(default_factory=dict)  # What its statistics are of.
    # "value/", "shadow/", "before/" and "changed/BUFFER"; "totals/", "periods/" and "cases/KERNEL".
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def ended_well(self) -> bool:
        return not self.failure and self.fault is None and not self.unusual

    @property
    def fuel(self) -> int:
        """How many trips round its loops a perturbed work-item gets, if this was the first run."""
        return min(100 * self.trips + 100_000, MOST_FUEL)


@dataclass(frozen=True)
class Device:
    key: str
    name: str
    platform: str
    driver: str
    kind: str
    fp64: bool
    fp16: bool
    memory: int
    max_allocation: int
    local_memory: int
    max_work_group: int
    compute_units: int
    _: KW_ONLY
    interface: str = OPENCL
    place: str = ""  # The same for one GPU in every process and interface, if a driver tells it.

    @property
    def types(self) -> list[str]:
        """The floating-point types that it computes in, from the narrowest."""
        has = {"half": self.fp16, "float": True, "double": self.fp64}
        return [type for type in has if has[type]]

    @property
    def declared_local_memory(self) -> int:
        """CUDA gives more than this only to what a launch passes."""
        return min(self.local_memory, 48 * 2**10) if self.interface == CUDA else self.local_memory

    def repeats(self, groups: int, group_size: int, tile_size: int) -> int:
        """How many work-groups a real one runs. They share a tile, and a GPU stays full."""
        most = groups * group_size >> 19 if self.kind == "gpu" else MOST_REPEATS
        whole, odd = divmod(tile_size, group_size)
        return 1 if odd else math.gcd(whole, MOST_REPEATS, 1 << max(most.bit_length() - 1, 0))

    def scratch_items(self, planes: int, group_size: int) -> int:
        """How many work-items a batch has: few enough that a CPU keeps their planes in cache."""
        budget = 2**28 if self.kind == "gpu" else 2**20 * self.compute_units
        return max(budget // (4 * planes * group_size), 2 * self.compute_units) * group_size


def model_of(device: Device) -> str:
    """Devices that agree in this are taken to give the same bits."""
    return f"{device.key}: {device.name}; {device.platform} {device.driver}"


def preference(device: Device) -> tuple[bool, bool, bool]:
    """PoCL comes last because it does not vectorise, so that precision hardly changes its speed."""
    return not device.fp64, device.kind != "gpu", device.key.startswith("pocl")


def choose_device(
    devices: tuple[Device, ...], query: str | None, interface: str | None = None
) -> Device:
    """Of devices that are as good, one with this `interface` comes first."""
    if not devices:
        raise Error("No device was found. `fpviz setup` fetches drivers for the CPU.")
    devices = tuple(
        sorted(devices, key=lambda each: (preference(each), each.interface != interface))
    )
    if query is None:
        return devices[0]
    wanted = query.casefold()
    if named := [d for d in devices if d.key == wanted] or [d for d in devices if d.kind == wanted]:
        return named[0]
    # Two drivers of one processor share its name, so keys are tried first.
    matches = [d for d in devices if wanted in d.key] or [
        d for d in devices if wanted in f"{d.name} {d.platform}".casefold()
    ]
    if len(matches) == 1:
        return matches[0]
    listed = "; ".join(f"{device.key} ({device.name})" for device in matches or devices)
    problem = "Several devices match" if matches else "No device matches"
    raise Error(f"{problem} {query!r}. Choose from: {listed}.")
