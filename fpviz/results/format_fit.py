"""Each site's range of magnitudes against the range of each format."""

import xarray as xr

from fpviz.compiler.ir.formats import FORMATS, Format, parse_format
from fpviz.results.result import Result

FITS, SUBNORMAL, UNDER, OVER = "fits", "subnormal", "under", "over"


def ranged_sites(result: Result) -> xr.Dataset:
    """Those that had a finite result other than zero."""
    if "magnitude_max" not in result.sites:
        return result.sites.isel(site=[])
    return result.sites.isel(site=result.sites["magnitude_max"].notnull().values)


def compared_formats(sites: xr.Dataset) -> list[Format]:
    """The named ones and the sites' own, widest range first."""
    own = map(parse_format, set(sites["format"].values.tolist()))
    by_range = {(f.smallest, f.largest): f for f in (*own, *FORMATS.values())}
    return sorted(by_range.values(), key=lambda f: (f.smallest / f.largest, f.smallest))


def fit(smallest: float, largest: float, format: Format) -> str:
    """Under: some result is below the least subnormal. Over: some is above the largest number."""
    faults = {
        UNDER: smallest < format.smallest,
        SUBNORMAL: format.smallest <= smallest < format.smallest_normal,
        OVER: largest > format.largest,
    }
    return ", ".join(fault for fault, found in faults.items() if found) or FITS
