"""Each site's range of magnitudes against the range of each format."""

from collections import defaultdict
from collections.abc import Iterator

import xarray as xr

from fpviz.compiler.ir.formats import FORMATS, Format, parse_format
from fpviz.results.result import Result
from fpviz.results.selection import SELECTION
from fpviz.text import counted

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


def overall_fits(sites: xr.Dataset) -> dict[str, str]:
    """How the results of all these ranged sites fit each format."""
    if not sites.sizes["site"]:
        return {}
    ends = float(sites["magnitude_min"].min()), float(sites["magnitude_max"].max())
    return {format.name: fit(*ends, format) for format in compared_formats(sites)}


def fit_in_words(result: Result) -> list[str]:
    """Which formats have the range, where the others lack it, and what that leaves open."""
    sites = ranged_sites(result)
    if not sites.sizes["site"]:
        return ["No site had a finite result other than zero."]
    # A selection narrows the ranges too, and the other elements may not fit.
    scope = "For the selected elements" if result.has_caveat(SELECTION) else "On these inputs"
    return [*_by_range(sites, scope), *_limits(result)]


def _by_range(sites: xr.Dataset, scope: str) -> Iterator[str]:
    names = defaultdict(list)
    for name, faults in overall_fits(sites).items():
        for fault in faults.split(", "):
            names[fault].append(name)

    def reach(end: str, site: int) -> str:
        file, line = sites["file"].values[site], sites["line"].values[site]
        return f"{sites[end].values[site]:.3g} at {file}:{line}"

    least = reach("magnitude_min", int(sites["magnitude_min"].values.argmin()))
    most = reach("magnitude_max", int(sites["magnitude_max"].values.argmax()))
    if names[FITS]:
        yield f"{scope}, every result fits the range of {_listed(names[FITS])}."
    else:
        yield f"{scope}, no format has every result in its normal range."
    if names[OVER]:
        yield f"The largest, {most}, is too large for {_listed(names[OVER])}."
    small = {"is subnormal in": names[SUBNORMAL], "is too small for": names[UNDER]}
    if said := [f"{words} {_listed(formats)}" for words, formats in small.items() if formats]:
        yield f"The smallest, {least}, {', and '.join(said)}."


def _limits(result: Result) -> Iterator[str]:
    every = result.sites
    if idle := int((every["executions"] == 0).sum()):
        yield f"This leaves out {counted(idle, 'site')} that never ran."
    if any(output.attrs.get("nonfinite") for output in result.outputs.values()):
        yield "An output is not finite, and only finite results are counted."
    unseen = "constants" if (every["op"] == "load").any() else "inputs and constants"
    yield (
        f"Range is not precision, and {unseen} are not counted: emulate a format to measure its "
        "error."
    )


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
