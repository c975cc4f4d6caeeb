"""Which sites a heatmap shows, in what groups, and in what order."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from fpviz.errors import Error
from fpviz.numerals import parse_number
from fpviz.results import wording

GROUPINGS = ("site", "line", "function")
_NUMBER = r"\.?\d(?:[\d.,]*\d)?\.?(?:e[-+]?\d+)?"
_ABOVE = re.compile(rf">\s*({_NUMBER})\s*(%?)")
# "line 12", "lines 8-10" and "file.cl:12", as the rows' labels have it.
_LINES = re.compile(
    rf"(?:\blines?\s*|(?<![\d\s]):)({_NUMBER})(?:\s*(?:-|–|to)\s*({_NUMBER}))?(?![\w:])"
)


@dataclass(frozen=True)
class Arrangement:
    by: str = "site"
    ranked: bool = False  # The hottest come first.
    # Words that a site's place, operation, function or line of text must all hold. ">8" or ">5%"
    # keeps the sites whose metric is above that, and "line 12" or "lines 8-10" those there.
    matching: str = ""

    @property
    def refusal(self) -> str:
        """Why the filter cannot be read, or "". No site matches such a one."""
        try:
            self._terms()
        except Error as error:
            return str(error)
        return ""

    def _terms(self) -> tuple[list[float], list[tuple[float, float]], list[str]]:
        """The thresholds, the spans of lines, and the words."""
        text = self.matching.lower()
        above = [parse_number(n) / (100 if percent else 1) for n, percent in _ABOVE.findall(text)]
        text = _ABOVE.sub(" ", text)
        spans = [(parse_number(a), parse_number(b or a)) for a, b in _LINES.findall(text)]
        return above, spans, _LINES.sub(" ", text).split()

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
        if self.refusal:
            return np.zeros(sites.sizes["site"], bool)
        kept, (above, spans, words) = np.ones(sites.sizes["site"], bool), self._terms()
        for threshold in above:
            kept &= np.abs(sites[metric].values) > threshold
        if spans:
            lines = sites.line.values
            kept &= np.any([(first <= lines) & (lines <= last) for first, last in spans], axis=0)
        if words:
            code = wording.site_code(sites, sources)
            parts = zip(wording.site_places(sites), sites.kernel.values, code, strict=True)
            kept &= [all(word in " ".join(each).lower() for word in words) for each in parts]
        return kept


def functions(sites: xr.Dataset) -> list[str]:
    """The one in which each site is written."""
    pairs = zip(sites.calls.values.tolist(), sites.kernel.values.tolist(), strict=True)
    return [calls.partition(" called at ")[0] or kernel for calls, kernel in pairs]
