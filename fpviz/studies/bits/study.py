"""`bits`."""

from typing import Any

import xarray as xr

from fpviz.studies.bits.course import stages
from fpviz.studies.bits.model import Needs
from fpviz.studies.bits.report import describe
from fpviz.studies.definition import Offer, Study
from fpviz.studies.following import finish
from fpviz.studies.request import Request
from fpviz.workload import Target

BITS = Study(Needs, stages, describe, Offer("Bits"), budget="required")


def bits_needed(
    target: Target, max_error: float, device: str | None = None, seed: int = 0, **options: Any
) -> xr.Dataset:
    """On "place": `file`, `line`, the fewest significand `bits` it needs, and its `precision`."""
    options |= {"max_error": max_error, "device": device, "seed": seed}
    return finish(stages(Request.of("bits_needed", target, options, BITS.takes))).places
