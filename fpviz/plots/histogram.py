"""How one site's errors are spread over its executions."""

from dataclasses import dataclass

import holoviews as hv
import pandas as pd
from matplotlib.ticker import MaxNLocator

from fpviz.plots.axis import Axis
from fpviz.plots.curves import BLUE, framed
from fpviz.plots.scale import Scale
from fpviz.results import wording
from fpviz.results.result import Inspection, Result


@dataclass(frozen=True, eq=False)
class SiteHistogram:
    result: Result
    site: int  # One whose inspection has a histogram.

    inches = (6.5, 2.4)

    @property
    def inspection(self) -> Inspection:
        return next(each for each in self.result.inspections if each.site == self.site)

    def plot(self) -> hv.Overlay:
        counts = self.inspection.histogram
        bars = hv.Rectangles([(bits, 0, bits + 0.9, count) for bits, count in enumerate(counts)])
        bars.opts(backend="bokeh", color=BLUE, line_width=0)
        bars.opts(backend="matplotlib", facecolor=BLUE, linewidth=0)
        top = 1.05 * max(*counts, 1)
        marks = MaxNLocator(4, integer=True).tick_values(0, top)
        y = Axis(0, top, [(float(mark), f"{mark:,.0f}") for mark in marks if mark <= top], [])
        x = Axis(0, len(counts), list(Scale.of_bits(len(counts) - 1).ticks), [])
        return framed([bars], x, y, ("Error, in bits", "Executions"))

    @property
    def title(self) -> str:
        label = wording.site_labels(self.result.sites)[self.site]
        return f"{self.result.provenance.name}: errors of {' '.join(label.split())}"

    @property
    def caption(self) -> str:
        [place] = wording.site_places(self.result.sites.isel(site=[self.site]))
        meaning = f"All the error so far, as log2(1 + error in ulps), of the {place}."
        return wording.joined(meaning, wording.histogram_terms(self.inspection))

    def table(self) -> pd.DataFrame:
        counts = self.inspection.histogram
        return pd.DataFrame({"from_bits": range(len(counts)), "executions": counts})
