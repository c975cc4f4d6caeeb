"""The memory in which `checks/races.py` stamps accesses, and to which `drivers/spill.py` moves."""

import math
from collections.abc import Hashable

from fpviz.runtime.backends.protocol import Buffer, Queue, zeros
from fpviz.runtime.job import Entry, Job, Launch

STAMPS = ("stamps", "group stamps", "spill")


def group_bytes(launch: Launch, entry: Entry) -> dict[tuple[str, int], int]:
    """What the stamps of each piece of local memory take, for one work-group."""
    sizes = {}
    for binding in entry["bindings"]:
        role, index, scale = binding["role"], binding["argument"], binding["scale"]
        if role in ("group stamps", "spill"):
            sizes[role, index] = int(scale)
        elif role == "stamps" and launch["arguments"][index][0] == "local":
            sizes[role, index] = math.ceil(launch["arguments"][index][1] * scale)
    return sizes


def buffer_bytes(job: Job, launch: Launch, entry: Entry) -> dict[str, int]:
    """What the stamps of each buffer take."""
    sizes = {}
    for binding in (binding for binding in entry["bindings"] if binding["role"] == "stamps"):
        kind, name = launch["arguments"][binding["argument"]]
        if kind != "local":
            sizes[name] = math.ceil(job["sizes"][name] * binding["scale"])
    return sizes


class Stamps:
    """Launches come one after another, so each starts with none."""

    def __init__(self, job: Job, queue: Queue) -> None:
        self._job, self._queue = job, queue
        self._spare: list[Buffer] = []
        self.passed: dict[tuple[str, int], Buffer] = {}  # By role and argument.

    def prepare(self, launch: Launch, entry: Entry, groups: int) -> None:
        """For batches of up to so many groups. Arguments that are one buffer share their stamps."""
        owners: dict[tuple[str, int], Hashable] = {}
        sizes: dict[Hashable, int] = dict(buffer_bytes(self._job, launch, entry).items())
        for key, size in group_bytes(launch, entry).items():
            owners[key], sizes[key] = key, size * groups
        for binding in entry["bindings"]:
            if (key := (binding["role"], binding["argument"])) not in owners and key[0] == "stamps":
                owners[key] = launch["arguments"][key[1]][1]
        # Whole stamps, and never none. Memory that is used again need not be mapped again.
        made = {owner: self._blank(size + 16 - size % 16) for owner, size in sizes.items()}
        self._spare = list(made.values())
        self.passed = {key: made[owner] for key, owner in owners.items()}

    def _blank(self, size: int) -> Buffer:
        for index, spare in enumerate(self._spare):
            if spare.size == size:
                self._queue.clear(spare)
                return self._spare.pop(index)
        return zeros(self._queue, size)
