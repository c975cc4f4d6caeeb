"""Each site's range of magnitudes, under the ranges of the formats."""

import math
from dataclasses import dataclass
from functools import cached_property

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from fpviz.compiler.ir.formats import FORMATS, Format
from fpviz.plots.axis import Axis
from fpviz.plots.chart import noted
from fpviz.plots.curves import framed
from fpviz.results import wording
from fpviz.results.format_fit import compared_formats, fit, fit_in_words, ranged_sites
from fpviz.results.result import Result

MOST_ROWS = 16
_SITE, _NORMAL, _SUBNORMAL = "#08519c", "#98a1ad", "#d7dbe1"  # Apart in greyscale too.
_DRAWN = ("fp32", "bf16", "fp16", "e5m2", "e4m3", "e3m2", "e2m1")  # Besides the sites' own.


@dataclass(frozen=True, eq=False)
class Ranges:
    result: Result
    needs: xr.Dataset | None = None  # From `bits_needed`.

    @cached_property
    def sites(self) -> xr.Dataset:
        return ranged_sites(self.result)

    @cached_property
    def _formats(self) -> list[Format]:
        wanted = {*_DRAWN, *self.sites["format"].values.tolist()}
        return [format for format in compared_formats(self.sites) if format.name in wanted]

    @cached_property
    def _records(self) -> pd.DataFrame:
        names = "file line column calls op format magnitude_min magnitude_max".split()
        records = self.sites[names].to_dataframe().reset_index()
        if self.needs is not None:
            needs = self.needs[["file", "line", "bits"]].rename(bits="line_needs_bits")
            records = records.merge(needs.to_dataframe(), "left", on=["file", "line"])
        return records

    @cached_property
    def _rows(self) -> pd.DataFrame:
        """Sites; or if they are too many, lines; or the lines that reach furthest."""
        labels = wording.site_labels(self.result.sites)  # As the heatmap has them.
        rows = self._records.assign(label=[labels[site] for site in self._records["site"]])
        if len(rows) > MOST_ROWS:
            merged = dict.fromkeys(rows, "first") | {"magnitude_min": "min", "magnitude_max": "max"}
            rows["label"] = wording.line_labels(self.sites)
            rows = rows.groupby(["file", "line"], sort=False).agg(merged).reset_index(drop=True)
        largest = rows.nlargest(MOST_ROWS // 2, "magnitude_max")
        smallest = rows.drop(largest.index).nsmallest(MOST_ROWS // 2, "magnitude_min")
        return pd.concat([largest, smallest]).sort_index()

    def site_at(self, x: float, y: float) -> int | None:
        row = round(-y) - len(self._formats) - 1
        return int(self._rows["site"].iloc[row]) if 0 <= row < len(self._rows) else None

    def _magnitude_axis(self) -> Axis:
        half = FORMATS["fp16"]
        low = math.floor(math.log10(min(self._rows["magnitude_min"].min(), half.smallest))) - 1
        high = math.ceil(math.log10(max(self._rows["magnitude_max"].max(), half.largest))) + 1
        step = math.ceil((high - low) / 9)
        powers = (power for power in range(low, high + 1) if power % step == 0)
        return Axis(low, high, [(power, wording.power_of_ten(power)) for power in powers], [])

    def plot(self) -> hv.Overlay:
        x, bars, ticks = self._magnitude_axis(), [], []

        def bar(y: int, low: float, high: float, colour: str, about: str) -> None:
            left, right = np.clip(np.log10([low, high]), x.low, x.high)
            thin = max(x.span / 200 - (right - left), 0) / 2  # A single value must show.
            text = f"{about}: {low:.3g} to {high:.3g}"
            bars.append((left - thin, y - 0.3, right + thin, y + 0.3, colour, text))

        for row, format in enumerate(self._formats):
            normal = format.smallest_normal
            bar(-row, format.smallest, normal, _SUBNORMAL, f"{format.name}, subnormal")
            bar(-row, normal, format.largest, _NORMAL, format.name)
            ticks.append((-float(row), format.name))
        for row, site in enumerate(self._rows.itertuples(), len(self._formats) + 1):
            bar(-row, site.magnitude_min, site.magnitude_max, _SITE, site.label)
            bits = getattr(site, "line_needs_bits", math.nan)
            needs = "" if math.isnan(bits) else f" · {bits:.0f} bit{'s' if bits != 1 else ''}"
            ticks.append((-float(row), site.label + needs))
        drawn = hv.Rectangles(bars, vdims=["colour", "about"])
        drawn.opts(backend="bokeh", color="colour", line_width=0, hover_tooltips=[("", "@about")])
        drawn.opts(backend="matplotlib", facecolor="colour", linewidth=0)
        y = Axis(ticks[-1][0] - 0.7, 0.7, ticks, [])
        return framed([drawn], x, y, ("Magnitude (logarithmic)", ""))

    @property
    def inches(self) -> tuple[float, float]:
        return 6.5, 0.8 + 0.16 * (len(self._formats) + len(self._rows))

    @property
    def title(self) -> str:
        return f"{self.result.provenance.name}: ranges against formats"

    @property
    def method(self) -> str:
        lines = len(self._records.drop_duplicates(["file", "line"]))
        return wording.joined(
            "Above: each format's range, lighter where it is subnormal. Below: that of the "
            "reference's results, zeros apart.",
            f"Of {lines} lines, those that reach furthest are shown." if lines > MOST_ROWS else "",
            ""
            if self.needs is None
            else "Bits are the fewest that the line needs, narrowed alone, for an error of at most "
            f"{self.needs.attrs['max_error']:g}.",
        )

    @property
    def caption(self) -> str:
        return wording.joined(self.method, *fit_in_words(self.result))

    def table(self) -> pd.DataFrame:
        """One record for each site, with how it fits each format."""
        ends = self._records[["magnitude_min", "magnitude_max"]].values
        fits = {
            f.name: [fit(low, high, f) for low, high in ends] for f in compared_formats(self.sites)
        }
        partial = len(self._records) < self.result.sites.sizes["site"]
        note = "Sites with no finite result other than zero are left out." if partial else ""
        return noted(self._records.assign(**fits), note)
