"""Which sites a heatmap shows, in what groups, and in what order."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from fpviz.results import wording

GROUPINGS = ("site", "line", "function")
_ABOVE = re.compile(r">\s*(\d+\.?\d*)(%?)")


@dataclass(frozen=True)
class Arrangement:
    by: str = "site"
    ranked: bool = False  # The hottest come first.
    # Words that a site's place, operation, function or line of text must all hold. ">8" or ">5%"
    # keeps the sites whose metric is above that.
    matching: str = ""

    def labels(self, sites: xr.Dataset) -> list[str]:
        """For each site, the name of its group."""
        if self.by == "function":
            return [name[:28] for name in functions(sites)]
        return wording.site_labels(sites) if self.by == "site" else wording.line_labels(sites)

    def groups(
        self, sites: xr.Dataset, metric: str, sources: Mapping[str, str]
    ) -> list[NDArray[np.intp]]:
        """In the order of the source."""
        kept = np.flatnonzero(self._matches(sites, metric, sources))
        if self.by == "site":
            return list(kept[:, None])
        keys = functions(sites) if self.by == "function" else sites.line.values
        places = pd.DataFrame({"file": sites.file.values, "key": keys}).iloc[kept]
        return [group.index.to_numpy() for _, group in places.groupby(["file", "key"], sort=False)]

    def _matches(
        self, sites: xr.Dataset, metric: str, sources: Mapping[str, str]
    ) -> NDArray[np.bool_]:
        kept = np.ones(sites.sizes["site"], bool)
        for number, percent in _ABOVE.findall(self.matching):
            kept &= np.abs(sites[metric].values) > float(number) / (100 if percent else 1)
        if words := _ABOVE.sub(" ", self.matching).lower().split():
            code = wording.site_code(sites, sources)
            parts = zip(wording.site_places(sites), sites.kernel.values, code, strict=True)
            kept &= [all(word in " ".join(each).lower() for word in words) for each in parts]
        return kept


def functions(sites: xr.Dataset) -> list[str]:
    """The one in which each site is written."""
    pairs = zip(sites.calls.values.tolist(), sites.kernel.values.tolist(), strict=True)
    return [calls.partition(" called at ")[0] or kernel for calls, kernel in pairs]
