"""A comparison's configurations, one to a row: the error of each, or its time."""

from dataclasses import dataclass

import holoviews as hv
import pandas as pd

from fpviz.plots.axis import Axis, decades, error_axis, time_axis
from fpviz.plots.curves import finish_paper, frame, rule
from fpviz.results import wording
from fpviz.studies.comparison.model import Comparison

_INK = "#0072b2"


def other_devices(comparison: Comparison) -> str:
    rows, usual = comparison.configurations, comparison.baseline.device
    names = [row.name for row in rows if row.device != usual]
    return f"On other devices than the baseline's, {usual}: {', '.join(names)}." * bool(names)


@dataclass(frozen=True, eq=False)
class Configurations:
    comparison: Comparison
    times: bool = False

    def plot(self) -> hv.Overlay:
        rows, layers = self.comparison.configurations, []
        if self.times:
            ends = [(min(row.seconds), max(row.seconds)) for row in rows]
            medians = [row.median_seconds for row in rows]
            x = time_axis(medians, min(low for low, _ in ends), max(high for _, high in ends))
            spans = [(decades(low), -at, decades(high), -at) for at, (low, high) in enumerate(ends)]
            layers.append(rule(hv.Segments(spans), _INK, 1.6))
        else:
            x = error_axis([row.error for row in rows], margin=0.06, gap=0.25)
            layers += [rule(hv.VLine(at), "#9aa3af", 1) for at in x.breaks]
        layers.append(rule(hv.VLine(x.positions[0]), "#1f2733", 1, "dashed"))
        dots = hv.Points([(place, -at) for at, place in enumerate(x.positions)])
        dots.opts(backend="bokeh", color=_INK, size=8).opts(backend="matplotlib", color=_INK, s=22)
        y = Axis(0.4 - len(rows), 0.6, [(-float(at), row.name) for at, row in enumerate(rows)], [])
        axes = frame(x, y, ("Device time (logarithmic)" if self.times else "Relative error", ""))
        overlay = hv.Overlay([*layers, dots]).opts(backend="bokeh", **axes)
        return overlay.opts(backend="matplotlib", hooks=[finish_paper], **axes)

    @property
    def inches(self) -> tuple[float, float]:
        return 6.5, 0.6 + 0.22 * len(self.comparison.configurations)

    @property
    def title(self) -> str:
        quantity = "time" if self.times else "error"
        return f"{self.comparison.provenance.name}: {quantity} under each configuration"

    @property
    def caption(self) -> str:
        rows = self.comparison.configurations
        rounds = min(len(row.seconds) for row in rows)
        timed = f"Median and range of {rounds} rounds; transfers are not counted."
        return wording.joined(
            timed if self.times else "The error of the worst output.",
            f"The dashed line is the baseline, {rows[0].name}.",
            other_devices(self.comparison),
        )

    def table(self) -> pd.DataFrame:
        """One record for each timed round."""
        return self.comparison.to_dataset().to_dataframe().reset_index()
