"""The numbers that a lesson can ask about and quote. Each is read from a result."""

import math
from typing import Literal

import numpy as np
import xarray as xr

from fpviz.results.result import Result
from fpviz.workload.expressions import Number

Measure = Literal["bits", "driver_bits", "nonfinite", "wrong"]
TITLES: dict[Measure, str] = {
    "bits": "Correct bits",
    "driver_bits": "Correct bits in the driver's build",
    "nonfinite": "NaNs and infinities",
    "wrong": "Wrong elements",
}
_OF_SITES = ("cancelled", "absorbed", "flips", "site_cancelled", "site_absorbed", "site_flips")
QUOTABLE = (*TITLES, "error", "precision", "elements", *_OF_SITES)


def measured(result: Result) -> dict[str, Number]:
    """Bits are the worst output's, and counts are over all outputs."""
    outputs = list(result.outputs.values())
    precision = min(int(output.attrs["precision"]) for output in outputs)
    driver = max(o.attrs.get("driver_error", o.attrs["relative_error"]) for o in outputs)
    return {
        "bits": _bits(result.error, precision),
        "driver_bits": _bits(result.error if result.faithful else driver, precision),
        "nonfinite": sum(int(output.attrs["nonfinite"]) for output in outputs),
        "wrong": sum(int(np.count_nonzero(output.error)) for output in outputs),
        "error": result.error,
        "precision": precision,
        "elements": sum(output.value.size for output in outputs),
        **_of_sites(result.sites),
        **{f"site_{name}": number for name, number in _of_sites(_faulty_site(result)).items()},
    }


def _of_sites(sites: xr.Dataset) -> dict[str, Number]:
    return {
        "cancelled": int(np.nan_to_num(sites.cancelled_bits_max).max(initial=0)),
        "absorbed": int(sites.absorbed.sum()),
        "flips": int(sites.flips.sum()),
    }


def _faulty_site(result: Result) -> xr.Dataset:
    """The one that the page's verdict is about, if there is one."""
    return result.sites.isel(site=[f.site for f in result.findings[:1] if f.site is not None])


def _bits(error: float, precision: int) -> int:
    """Rounded down, as in a finding."""
    if 0 < error < 1:
        return min(math.floor(-math.log2(error)), precision)
    return precision if error == 0 else 0


def spelt(number: Number) -> str:
    if float(number).is_integer() and abs(number) < 1e10:
        return f"{int(number):,}"
    return f"{number:.3g}"
