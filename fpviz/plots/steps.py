"""How error grows from time step to time step."""

import math
from dataclasses import dataclass
from functools import cached_property

import holoviews as hv
import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from fpviz.plots.axis import Axis
from fpviz.plots.curves import Curves, Series
from fpviz.plots.heatmap import Heatmap
from fpviz.results import wording
from fpviz.results.result import Result

_METRIC = "error_bits_mean"
_EACH = 3  # Sites shown for ending highest, and as many again for growing most.


def has_steps(result: Result) -> bool:
    return result.steps.sizes.get("step", 0) > 1 and result.steps.sizes["site"] > 0


def _linear(high: float, positions: list[float]) -> Axis:
    marks = MaxNLocator(6, integer=True).tick_values(0, high)
    ticks = [(float(mark), f"{mark:,.0f}") for mark in marks if 0 <= mark <= high]
    return Axis(-0.04 * high, 1.04 * high, ticks, positions)


@dataclass(frozen=True, eq=False)
class StepGrowth:
    result: Result

    inches = (5.2, 2.9)

    @cached_property
    def _chosen(self) -> list[int]:
        bits = pd.DataFrame(self.result.steps[_METRIC].transpose("site", "step").values)
        last = bits.ffill(axis=1).iloc[:, -1].dropna()
        highest = last.nlargest(_EACH).index
        growth = (bits.max(axis=1) - bits.bfill(axis=1).iloc[:, 0]).dropna().drop(highest)
        return sorted([*highest, *growth.nlargest(_EACH).index])

    def plot(self) -> hv.Overlay:
        steps = self.result.steps["step"].values.tolist()
        bits = self.result.steps[_METRIC].transpose("site", "step").values
        labels = wording.site_labels(self.result.sites)
        series = [
            Series(
                labels[site],
                bits[site],
                [
                    f"{labels[site]}, step {n}: {b:.2f} bits"
                    for n, b in zip(steps, bits[site], strict=True)
                ],
            )
            for site in self._chosen
        ]
        top = math.ceil(np.nanmax(bits[self._chosen], initial=1))
        titles = ("Time step", "Mean error, in bits")
        return Curves(_linear(steps[-1], steps), _linear(top, []), titles, series).plot()

    @property
    def title(self) -> str:
        return f"{self.result.provenance.name}: growth of error over the steps"

    @property
    def caption(self) -> str:
        choice = "Shown are the sites that end highest and those that grow most."
        some = len(self._chosen) < self.result.sites.sizes["site"]
        labels = wording.site_labels(self.result.sites)
        key = wording.label_key(labels[site] for site in self._chosen)
        return wording.joined(choice if some else "", wording.SHOWN[_METRIC].meaning, key)

    def table(self) -> pd.DataFrame:
        """Of every site; `drawn` marks those in the picture."""
        records = Heatmap(self.result, _METRIC, by_step=True).table()
        return records.assign(drawn=records["site"].isin(self._chosen))
