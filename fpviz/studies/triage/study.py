"""`triage`."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from fpviz.studies.definition import Offer, Study
from fpviz.studies.following import finish
from fpviz.studies.request import Request
from fpviz.studies.triage.course import ORDERS, PER_KERNEL, capture_of, stages
from fpviz.studies.triage.model import Triage
from fpviz.studies.triage.report import describe


def _hints(found: Triage, request: Request, options: Mapping[str, Any]) -> list[str]:
    numbers, target = found.kernels.worst_launch.values, str(capture_of(request))
    unique = (numbers == numbers[0]).sum() == 1
    launch = str(numbers[0] if unique else found.kernels.worst_folder.values[0])
    return [
        f"The first row's heatmap: {shlex.join(['fpviz', 'serve', target, '--launch', launch])}",
        f"All launches as one pipeline: {shlex.join(['fpviz', 'analyze', target])}",
    ]


TRIAGE = Study(
    Triage,
    stages,
    describe,
    Offer("Triage"),
    options={
        "--by": {"choices": ORDERS, "help": "the rows' order"},
        "--per-kernel": {
            "metavar": "N",
            "type": int,
            "help": "analyse this many of each kernel's launches, evenly spread; 0 is all "
            f"(default: {PER_KERNEL})",
        },
    },
    target="a capture, as a folder or a zip",
    budget="optional",
    hints=_hints,
)


def triage(
    capture: str | Path, device: str | None = None, *, per_kernel: int = PER_KERNEL, **options: Any
) -> xr.Dataset:
    """On "kernel", the largest error first: a capture's kernels, ranked by error and by time."""
    request = Request.of("Triage", capture, options | {"device": device}, TRIAGE.takes)
    return finish(stages(request, per_kernel)).kernels
