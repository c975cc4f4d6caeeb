"""A comparison's configurations, one to a row: the error of each, or its time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from fpviz.plots.axis import Axis, decades, error_axis, time_axis
from fpviz.plots.curves import BLUE, GREY, INK, framed, rule
from fpviz.results import wording
from fpviz.results.saved import Provenance


class Compared(Protocol):
    @property
    def provenance(self) -> Provenance: ...

    @property
    def other_devices(self) -> str: ...

    @property
    def changes(self) -> str: ...

    def to_dataset(self) -> xr.Dataset:
        """`error` on "configuration", of which the baseline is the first; `seconds` by round."""


@dataclass(frozen=True, eq=False)
class Configurations:
    comparison: Compared
    times: bool = False

    @cached_property
    def _rows(self) -> xr.Dataset:
        return self.comparison.to_dataset()

    @property
    def _names(self) -> list[str]:
        return list(map(str, self._rows["configuration"].values))

    def plot(self) -> hv.Overlay:
        names, seconds, layers = self._names, self._rows["seconds"].values, []
        if self.times:
            ends = [(min(rounds), max(rounds)) for rounds in seconds]
            medians = np.median(seconds, axis=1).tolist()
            x = time_axis(medians, min(low for low, _ in ends), max(high for _, high in ends))
            spans = [(decades(low), -at, decades(high), -at) for at, (low, high) in enumerate(ends)]
            layers.append(rule(hv.Segments(spans), BLUE, 1.6))
        else:
            x = error_axis(self._rows["error"].values.tolist(), margin=0.06, gap=0.25)
            layers += [rule(hv.VLine(at), GREY, 1) for at in x.breaks]
        layers.append(rule(hv.VLine(x.positions[0]), INK, 1, "dashed"))
        dots = hv.Points([(place, -at) for at, place in enumerate(x.positions)])
        dots.opts(backend="bokeh", color=BLUE, size=8).opts(backend="matplotlib", color=BLUE, s=22)
        y = Axis(0.4 - len(names), 0.6, [(-float(at), name) for at, name in enumerate(names)], [])
        return framed(
            [*layers, dots],
            x,
            y,
            ("Device time (logarithmic)" if self.times else "Relative error", ""),
        )

    @property
    def inches(self) -> tuple[float, float]:
        return 6.5, 0.6 + 0.22 * len(self._names)

    @property
    def title(self) -> str:
        quantity = "time" if self.times else "error"
        return f"{self.comparison.provenance.name}: {quantity} under each configuration"

    @property
    def caption(self) -> str:
        rounds = self._rows.sizes["round"]
        timed = f"Median and range of {rounds} rounds; transfers are not counted."
        return wording.joined(
            timed if self.times else "The error of the worst output.",
            f"The dashed line is the baseline, {self._names[0]}.",
            self.comparison.changes,
            self.comparison.other_devices,
        )

    def table(self) -> pd.DataFrame:
        """One record for each timed round."""
        return self._rows.to_dataframe().reset_index()
