"""What `fpviz formats` and `fpviz devices` print."""

from collections.abc import Sequence

from rich.filesize import decimal
from rich.text import Text

from fpviz.compiler.ir.formats import FORMATS, Overflow
from fpviz.reports.terminal import grid, render
from fpviz.runtime.cluster.devices import ClusterDevice
from fpviz.runtime.job import CUDA, OPENCL, Device, choose_device
from fpviz.text import counted, inert

_OVERFLOW = {Overflow.INFINITY: "infinity", Overflow.NAN: "NaN", Overflow.SATURATE: "saturates"}
ROUNDINGS = (
    ("nearest", "ieee", "To nearest, ties to even"),
    ("up", "upward", "Toward +infinity"),
    ("down", "downward", "Toward -infinity"),
    ("zero", "toward-zero", "Toward zero"),
    ("stochastic[:BITS]", "average, sr", "Up or down by closeness, with BITS random bits (32)"),
    ("up-or-down", "random", "Up or down with equal chance"),
    ("ud", "", "To nearest, then one place up or down even if exact, as PRISM does"),
    ("rr[:BITS]", "", "Monte Carlo arithmetic on results, at a virtual precision of BITS"),
    ("pb[:BITS]", "", "The same on operands"),
    ("mca[:BITS]", "full", "The same on both"),
)


def format_list() -> str:
    headers = ("Format", "Overflow", "Significand bits", "Least", "Least normal", "Largest")
    rows = [
        (
            f.name,
            _OVERFLOW[f.overflow],
            str(f.precision),
            *(f"{size:.5g}" for size in (f.smallest, f.smallest_normal, f.largest)),
        )
        for f in FORMATS.values()
    ]
    more = (
        "ieee-eXmY has X exponent bits and Y stored fraction bits. Add -sat to any name to "
        "saturate in place of overflowing. Add -storage, as in bf16-storage, to keep only the "
        "buffers in that format, and compute as written.\n"
    )
    roundings = grid(("Rounding", "Also called", "Meaning"), ROUNDINGS)
    return render([grid(headers, rows, [False] * 2 + [True] * 4), Text(more), roundings])


def device_list(devices: Sequence[Device]) -> str:
    blocks = []
    for device in devices:
        takes = [
            each for each in (OPENCL, CUDA) if choose_device(tuple(devices), None, each) is device
        ]
        default = f" (default for {takes[0]})" if len(takes) == 1 else " (default)" if takes else ""
        blocks.append(
            Text.assemble((inert(device.key), "bold"), inert(f"{default}: {device.name}"))
        )
        details: tuple[str, ...] = (
            f"{device.platform}, driver {device.driver}",
            f"{device.kind.upper()}, {counted(device.compute_units, 'compute unit')}, "
            f"work-groups up to {device.max_work_group}; arithmetic in {', '.join(device.types)}",
            f"{decimal(device.memory)} of memory, {decimal(device.max_allocation)} in one buffer, "
            f"{decimal(device.local_memory)} local",
        )
        if isinstance(device, ClusterDevice):
            details += (f"On {counted(device.workers, 'worker')} of {device.scheduler}",)
        blocks += [Text(f"    {inert(line)}") for line in details]
    return render(blocks)
