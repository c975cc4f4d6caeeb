"""What `fpviz devices` prints."""

from collections.abc import Sequence

from rich.filesize import decimal
from rich.text import Text

from fpviz.reports.terminal import render
from fpviz.runtime.cluster.devices import ClusterDevice
from fpviz.runtime.job import Device
from fpviz.text import counted, inert


def device_list(devices: Sequence[Device]) -> str:
    blocks = []
    for device in devices:
        default = " (default)" if device is devices[0] else ""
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
