"""A result against a pinned one, line by line."""

import math
from dataclasses import dataclass
from functools import cached_property

import holoviews as hv
import pandas as pd

from fpviz.plots.axis import Axis
from fpviz.plots.curves import BLUE, ORANGE, framed
from fpviz.plots.scale import Scale
from fpviz.results import wording
from fpviz.results.matching import bits_by_line, caution
from fpviz.results.result import Result

_MOST_ROWS = 16
_BASELINE, _BETTER, _WORSE, _SAME = "#79828f", BLUE, ORANGE, "#5d6775"


@dataclass(frozen=True, eq=False)
class BaselineChange:
    result: Result
    baseline: Result

    @cached_property
    def _lines(self) -> pd.DataFrame:
        return bits_by_line(self.baseline, self.result)

    @cached_property
    def _rows(self) -> pd.DataFrame:
        """If they are too many, those that changed most, and then those that keep least."""
        lines = self._lines
        change = (lines["bits"] - lines["baseline_bits"]).abs().round(1).fillna(0)
        least = lines[["bits", "baseline_bits"]].min(axis=1)
        order = pd.DataFrame({"a": -change, "b": least}).sort_values(["a", "b"], kind="stable")
        return lines.loc[order.index[:_MOST_ROWS]].sort_index()

    @property
    def absence(self) -> str:
        return "Neither kernel ran a floating-point operation." if self._lines.empty else ""

    def site_at(self, x: float, y: float) -> int | None:
        site = self._rows["site"].iloc[round(-y)] if 0 <= round(-y) < len(self._rows) else math.nan
        return None if math.isnan(site) else int(site)

    def plot(self) -> hv.Overlay:
        rows = self._rows.assign(y=[-float(at) for at in range(len(self._rows))])
        gain, several = rows["bits"] - rows["baseline_bits"], rows["file"].nunique() > 1
        rows["colour"] = [_BETTER if g > 0.05 else _WORSE if g < -0.05 else _SAME for g in gain]
        labels = [
            (f"{row.file[-18:]}:{row.line}" if several else f"line {row.line}")
            + (" (gone)" if math.isnan(row.bits) else "")
            + (" (new)" if math.isnan(row.baseline_bits) else "")
            for row in rows.itertuples()
        ]
        moves = hv.Segments(
            [(r.baseline_bits, r.y, r.bits, r.y, r.colour) for r in rows.dropna().itertuples()],
            vdims="colour",
        )
        moves.opts(backend="bokeh", color="colour", line_width=2)
        moves.opts(backend="matplotlib", color="colour", linewidth=1.2)
        before = hv.Points(rows.dropna(subset="baseline_bits"), ["baseline_bits", "y"], [])
        hover = [("Baseline", "@baseline_bits{0.0} bits")]
        ring = {"fill_color": "white", "line_color": _BASELINE, "line_width": 1.5}
        before.opts(backend="bokeh", size=12, hover_tooltips=hover, **ring)
        before.opts(backend="matplotlib", s=40, facecolors="white", edgecolors=_BASELINE)
        now = hv.Points(rows.dropna(subset="bits"), ["bits", "y"], ["colour"])
        hover = [("Now", "@bits{0.0} bits")]
        now.opts(backend="bokeh", size=7, color="colour", hover_tooltips=hover)
        now.opts(backend="matplotlib", s=14, color="colour")
        top = int(rows["precision"].max())
        x = Axis(-0.03 * top, 1.03 * top, list(Scale.of_bits(top).ticks), [])
        y = Axis(0.4 - len(rows), 0.6, list(zip(rows["y"], labels, strict=True)), [])
        layers = [layer for layer in (moves, before, now) if len(layer)]
        return framed(layers, x, y, ("Bits kept, on average", ""))

    @property
    def inches(self) -> tuple[float, float]:
        return 6.5, 0.9 + 0.18 * max(len(self._rows), 4)

    @property
    def title(self) -> str:
        return f"{self.result.provenance.name}: against the baseline"

    @property
    def caption(self) -> str:
        some = f"Of {len(self._lines):,} lines, those that changed most are shown."
        return wording.joined(
            "Ring: the baseline. Dot: now. A line counts as its worst site, which keeps its "
            "format's precision less its mean error.",
            some if len(self._lines) > _MOST_ROWS else "",
            caution(self.baseline, self.result),
        )

    def table(self) -> pd.DataFrame:
        return self._lines.drop(columns="site")
