"""The colour scales, which the heatmap and the source share."""

import math
from dataclasses import dataclass

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import to_hex
from numpy.typing import ArrayLike, NDArray

from fpviz.compiler.ir.formats import parse_format
from fpviz.results.wording import SHOWN, power_of_ten

NOT_MEASURED = "#cfd4db"
HATCH = "#b4bbc5"  # On white, where a site did not run.


def _palette(name: str, start: float, end: float) -> tuple[str, ...]:
    return tuple(to_hex(colour) for colour in colormaps[name](np.linspace(start, end, 256)))


# Both darken steadily, so they read in greyscale and with any colour blindness. Neither starts at
# white or grey, which mean that there is no number.
_BITS = _palette("magma", 1.0, 0.12)
_COUNTS = _palette("YlGnBu", 0.16, 1.0)


def _widest(sites: xr.Dataset) -> int:
    if "precision" in sites:  # A sweep's, which varies from point to point.
        return int(np.nanmax(sites["precision"].values, initial=1))
    names = set(sites.get("format", sites["type"]).values.tolist())
    return max((parse_format(name).precision for name in names), default=24)


@dataclass(frozen=True)
class Scale:
    """Positions run from 0 to `top`. Counts span decades, so theirs are logarithmic."""

    unit: str
    label: str
    top: float
    ticks: tuple[tuple[float, str], ...]
    palette: tuple[str, ...]
    first_decade: int = -1  # At position 0, if it is logarithmic.

    @classmethod
    def of(cls, sites: xr.Dataset, metric: str) -> "Scale":
        """Bits reach the widest format's significand whatever the data, so runs compare."""
        if SHOWN[metric].unit == "share":
            quarters = tuple((part / 4, f"{part / 4:.0%}") for part in range(5))
            return cls("share", "Share of the error", 1.0, quarters, _BITS)
        if SHOWN[metric].unit == "bits":
            return cls.of_bits(_widest(sites), f"{SHOWN[metric].title} (bits)")
        decades = math.ceil(math.log10(np.nanmax(sites[metric].values, initial=10)))
        powers = range(decades, -1, -math.ceil((decades + 1) / 7))
        ticks = ((0.0, "0"), *((power + 1.0, power_of_ten(power)) for power in reversed(powers)))
        return cls("count", f"{SHOWN[metric].title} (count)", decades + 1, ticks, _COUNTS)

    @classmethod
    def of_bits(cls, top: int, label: str = "bits") -> "Scale":
        step = 10 if top > 24 else 4 if top > 11 else 2 if top > 4 else 1
        marks = (*range(0, top - step // 2, step), top)
        return cls("bits", label, top, tuple((float(mark), str(mark)) for mark in marks), _BITS)

    @classmethod
    def of_errors(cls, errors: NDArray[np.float64], label: str = "relative error") -> "Scale":
        """An error of zero has the lowest colour."""
        sized = np.log10(errors[(errors > 0) & np.isfinite(errors)])
        low = math.floor(sized.min(initial=-1))
        top = max(math.ceil(sized.max(initial=low)) - low, 1)
        marks = range(0, top + 1, math.ceil(top / 6))
        ticks = tuple((float(mark), "≤ " * (not mark) + power_of_ten(low + mark)) for mark in marks)
        return cls("error", label, top, ticks, _BITS, low)

    def position(self, values: ArrayLike) -> NDArray[np.float64]:
        numbers = np.abs(np.asarray(values, np.float64))
        if self.unit in ("count", "error"):
            # A whole decade parts 1 from 0: a single NaN or flip must not pass for none.
            with np.errstate(divide="ignore"):
                numbers = np.log10(numbers) - self.first_decade
        return np.clip(numbers, 0, self.top)

    def colour(self, value: float, dark: bool = False) -> str:
        """On a dark page the palette runs backwards, so that heat still stands out."""
        if math.isnan(value):
            return NOT_MEASURED
        index = int(self.position(value) / self.top * len(self.palette))
        index = min(index, len(self.palette) - 1)
        return self.palette[~index if dark else index]
