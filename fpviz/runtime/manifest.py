"""A job as a file holds it. It is written before its device is known, and so has variants."""

from collections.abc import Callable
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from fpviz.errors import Error
from fpviz.runtime.archive import read_array
from fpviz.runtime.job import THOROUGH, Build, Device, Outcome, Task

Manifest = dict[str, Any]


def variant_name(interface: str, has_halves: bool) -> str:
    return interface if has_halves else f"{interface} without halves"


def changes(base: Manifest, variant: Manifest) -> Manifest:
    """What `suited_to` needs to make the one of the other."""
    changed = {key: part for key, part in variant.items() if part != base[key]}
    builds = variant["builds"].items()
    return changed | {"builds": {n: each for n, each in builds if each != base["builds"].get(n)}}


def suited_to(device: Device, manifest: Manifest) -> Manifest:
    variant: Manifest = manifest["variants"].get(variant_name(device.interface, device.fp16), {})
    if "refusal" in variant:
        raise Error(variant["refusal"])
    builds = manifest["builds"] | variant.get("builds", {})
    return manifest | variant | {"builds": builds, "variants": {}}


def read_inputs(archive: ZipFile, manifest: Manifest, folder: str) -> dict[str, NDArray[np.uint8]]:
    names = enumerate(manifest["inputs"])
    return {name: read_array(archive, f"{folder}/{index}") for index, name in names}


def outcome_of(
    run: Callable[[Task, Build, int], Outcome], manifest: Manifest, task: Task, fuel: int
) -> Outcome:
    outcome = run(task, manifest["builds"][task["build"]], fuel)
    if outcome.unusual:
        thorough = THOROUGH + task["build"]
        outcome = run(task | {"build": thorough}, manifest["builds"][thorough], fuel)
    return outcome
