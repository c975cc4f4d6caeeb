"""The colour scales, which the heatmap and the source share."""

import math
from dataclasses import dataclass

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import to_hex
from numpy.typing import ArrayLike, NDArray

from fpviz.analysis.metrics import METRICS, SIGNIFICAND_BITS
from fpviz.plots.wording import power_of_ten

NOT_MEASURED = "#cfd4db"
HATCH = "#b4bbc5"  # On white, where a site did not run.


def _palette(name: str, start: float, end: float) -> tuple[str, ...]:
    return tuple(to_hex(colour) for colour in colormaps[name](np.linspace(start, end, 256)))


# Both darken steadily, so they read in greyscale and with any colour blindness. Neither starts at
# white or grey, which mean that there is no number.
_BITS = _palette("magma", 1.0, 0.12)
_COUNTS = _palette("YlGnBu", 0.16, 1.0)


@dataclass(frozen=True)
class Scale:
    """Positions run from 0 to `top`. Counts span decades, so theirs are logarithmic."""

    unit: str
    label: str
    top: float
    ticks: tuple[tuple[float, str], ...]
    palette: tuple[str, ...]

    @classmethod
    def of(cls, sites: xr.Dataset, metric: str) -> "Scale":
        """Bits reach the widest format's significand whatever the data, so runs compare."""
        if METRICS[metric].unit == "bits":
            top = max((SIGNIFICAND_BITS[str(kind)] for kind in sites.type.values), default=24)
            step = 10 if top > 24 else 4
            marks = (*range(0, top - step // 2, step), top)
            ticks = tuple((float(mark), str(mark)) for mark in marks)
            return cls("bits", "bits", top, ticks, _BITS)
        decades = math.ceil(math.log10(sites[metric].values.max(initial=10)))
        powers = range(decades, -1, -math.ceil((decades + 1) / 7))
        ticks = ((0.0, "0"), *((power + 1.0, power_of_ten(power)) for power in reversed(powers)))
        return cls("count", "count (logarithmic)", decades + 1, ticks, _COUNTS)

    def position(self, values: ArrayLike) -> NDArray[np.float64]:
        numbers = np.asarray(values, np.float64)
        if self.unit == "count":
            # A whole decade parts 1 from 0: a single NaN or flip must not pass for none.
            numbers = np.log10(np.maximum(numbers, 0.1)) + 1
        return np.clip(numbers, 0, self.top)

    def colour(self, value: float) -> str:
        if math.isnan(value):
            return NOT_MEASURED
        index = int(self.position(value) / self.top * len(self.palette))
        return self.palette[min(index, len(self.palette) - 1)]
