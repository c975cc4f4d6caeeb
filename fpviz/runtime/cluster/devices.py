"""A cluster's devices. Each stands for all the workers that have the same model and driver."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property

from fpviz.runtime.job import Device, model_of, preference

_LIMITS = ("memory", "max_allocation", "local_memory", "max_work_group", "compute_units")


@dataclass
class Clock:
    place: str = ""  # Where the first timed run was made, and so where all must be.


@dataclass(frozen=True)
class ClusterDevice(Device):
    scheduler: str
    workers: int  # How many had it when it was listed.
    model: str

    @cached_property
    def clock(self) -> Clock:
        return Clock()


def merge(found: Iterable[Device], scheduler: str) -> tuple[ClusterDevice, ...]:
    alike: dict[str, list[Device]] = defaultdict(list)
    for device in found:
        alike[model_of(device)].append(device)
    keys = Counter(devices[0].key for devices in alike.values())
    merged = []
    for model, devices in sorted(alike.items()):
        facts = asdict(devices[0]) | {n: min(getattr(d, n) for d in devices) for n in _LIMITS}
        if keys[facts["key"]] > 1:
            facts["key"] += f"-{hashlib.sha256(model.encode()).hexdigest()[:4]}"
        merged.append(
            ClusterDevice(**facts, scheduler=scheduler, workers=len(devices), model=model)
        )
    return tuple(sorted(merged, key=lambda device: (preference(device), -device.workers)))
