"""The heatmap: one metric, by site and tile of work-items."""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import CustomJSHover, HoverTool, PlainText
from matplotlib.patches import Patch
from numpy.typing import NDArray

from fpviz.analysis.metrics import METRICS
from fpviz.analysis.result import Result, Variant
from fpviz.plots import wording
from fpviz.plots.scale import HATCH, NOT_MEASURED, Scale

MAX_ROWS = 80  # More would be under three pixels each, where a screen starts to drop rows.
MAX_LABELS = 20
_NOT_RUN, _NOT_MEASURED = -2.0, -1.0  # Below every metric, so a maximum prefers any number.

# HoloViews looks for the data's range, which is empty when no site ran. The scale is fixed anyway.
warnings.filterwarnings("ignore", "All-NaN slice", module="holoviews")


@dataclass(frozen=True, eq=False)
class Heatmap:
    """Sites run down from y = 0, one unit a row; tiles run right from x = 0, one unit each."""

    result: Result
    metric: str = "error_bits_max"
    variant: Variant | None = None
    window: tuple[int, int] | None = None  # The first and the last site shown.

    @property
    def sites(self) -> xr.Dataset:
        return (self.variant or self.result).sites

    @property
    def tiles(self) -> xr.Dataset:
        return (self.variant or self.result).tiles

    @cached_property
    def scale(self) -> Scale:
        return Scale.of(self.sites, self.metric)

    @property
    def absence(self) -> str:
        """Why there is nothing to draw, or ""."""
        if not self.sites.sizes.get("site"):
            return "This kernel has no floating-point operations."
        if self.metric not in self.tiles:
            return f"“{METRICS[self.metric].title}” is measured only for the kernel as written."
        return ""

    @cached_property
    def _shown(self) -> range:
        first, last = self.window or (0, self.sites.sizes["site"] - 1)
        return range(first, last + 1)

    @property
    def sites_per_row(self) -> int:
        return math.ceil(len(self._shown) / MAX_ROWS)

    @property
    def rows(self) -> int:
        return math.ceil(len(self._shown) / self.sites_per_row)

    @cached_property
    def _cells(self) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Each cell's value and site. Sites that share a row show their maximum."""
        shown = self.tiles.isel(site=self._shown).transpose("site", "tile")
        values = shown[self.metric].values.astype(np.float64)
        values[np.isnan(values)] = _NOT_MEASURED
        values[shown.executions.values == 0] = _NOT_RUN
        height = self.sites_per_row
        values = np.pad(values, ((0, -len(values) % height), (0, 0)), constant_values=-np.inf)
        rows = values.reshape(-1, height, values.shape[1])
        starts = np.array(self._shown[::height])[:, None]
        return rows.max(axis=1), starts + rows.argmax(axis=1)

    def looks_like(self, other: "Heatmap") -> bool:
        """Later stages of an analysis mostly leave the picture as it is."""
        about = ["file", "line", "column", "calls", "op", "type", "tile_size"]
        return (
            (self.metric, self.scale) == (other.metric, other.scale)
            and self.sites[about].equals(other.sites[about])
            and all(map(np.array_equal, self._cells, other._cells))
        )

    def site_at(self, x: float, y: float) -> int | None:
        sites = self._cells[1]
        inside = 0 <= -y < sites.shape[0] and 0 <= x < sites.shape[1]
        return int(sites[int(-y), int(x)]) if inside else None

    def row_of(self, site: int | None) -> int | None:
        if site is None or site not in self._shown:
            return None
        return self._shown.index(site) // self.sites_per_row

    def _row_labels(self) -> list[tuple[float, str]]:
        """Where labels don't all fit, the hottest rows get theirs first."""
        values, sites = self._cells
        labels = wording.site_labels(self.sites)
        spacing = math.ceil(len(values) / MAX_LABELS)
        chosen: list[int] = []
        for row in np.argsort(-values.max(axis=1), kind="stable"):
            if all(abs(row - other) >= spacing for other in chosen):
                chosen.append(int(row))
        return [(-row - 0.5, labels[sites[row, values[row].argmax()]]) for row in sorted(chosen)]

    def plot(self) -> hv.Image:
        values, sites = self._cells
        rows, columns = values.shape
        positions = np.where(values < 0, _NOT_MEASURED, self.scale.position(values))
        positions[values == _NOT_RUN] = np.nan  # The hatched background shows through.
        image = hv.Image(
            np.dstack([positions, values, sites]),
            bounds=(0, -rows, columns, 0),
            vdims=["position", "value", "site"],
        )
        sizes = set(self.sites.tile_size.values)
        each = f" ({sizes.pop():,} each)" if len(sizes) == 1 else ""
        step = 2 ** max(0, math.ceil(math.log2(columns / 8)))
        common = {
            "xlabel": f"Tile of work-items{each}",
            "ylabel": "",
            "xticks": [(tile + 0.5, str(tile)) for tile in range(0, columns, step)],
            "yticks": self._row_labels(),
            "cmap": list(self.scale.palette),
            "clim": (0, self.scale.top),
            "clipping_colors": {"NaN": "transparent", "min": NOT_MEASURED},
        }
        bar = {"colorbar": True, "clabel": self.scale.label, "cticks": list(self.scale.ticks)}
        image.opts(
            backend="bokeh", tools=[self._hover()], hooks=[self._finish_screen], **bar, **common
        )
        return image.opts(
            backend="matplotlib", interpolation="none", hooks=[self._finish_paper], **common
        )

    def _hover(self) -> HoverTool:
        site = CustomJSHover(
            args={
                "places": wording.site_places(self.sites),
                "sizes": self.sites.tile_size.values.tolist(),
            },
            code="""
                if (format == "place") return places[value]
                const tile = Math.floor(special_vars.x)
                return `${tile}, from work-item ${(tile * sizes[value]).toLocaleString("en")}`
            """,
        )
        value = CustomJSHover(
            args={"bits": self.scale.unit == "bits"},
            code=f"""
                if (value == {_NOT_RUN}) return "did not run"
                if (value == {_NOT_MEASURED}) return "not measured"
                return bits ? `${{value.toFixed(2)}} bits` : value.toLocaleString("en")
            """,
        )
        return HoverTool(
            tooltips=[
                ("Site", "@site{place}"),
                ("Tile", "@site{tile}"),
                (METRICS[self.metric].title, "@value{number}"),
            ],
            formatters={"@site": site, "@value": value},
        )

    def _separators(self) -> range:
        return range(1, self.rows if self.rows <= 2 * MAX_LABELS else 0)

    def _finish_screen(self, plot: Any, _: hv.Image) -> None:
        figure = plot.state
        plot.handles["glyph_renderer"].level = "glyph"
        hatch = {"hatch_pattern": "/", "hatch_color": HATCH, "hatch_scale": 7}
        figure.hstrip(y0=[-self.rows], y1=[0], color=None, level="image", **hatch)
        figure.hspan(y=[-row for row in self._separators()], line_color="white")
        # Bokeh would typeset a file's name that holds "$$".
        labels = figure.yaxis.major_label_overrides
        figure.yaxis.major_label_overrides = {y: PlainText(text) for y, text in labels.items()}

    def _finish_paper(self, plot: Any, _: hv.Image) -> None:
        axes = plot.handles["axis"]
        axes.set_aspect("auto")
        axes.tick_params(axis="y", length=0)
        axes.spines[:].set_visible(False)  # They would cover a thin cell at the edge.
        # HoloViews places its own bar before the aspect is known.
        beside = axes.inset_axes((1.02, 0, 0.025, 1))
        bar = axes.figure.colorbar(plot.handles["artist"], beside, label=self.scale.label)
        bar.set_ticks(list(dict(self.scale.ticks)), labels=list(dict(self.scale.ticks).values()))
        for row in self._separators():
            axes.axhline(-row, color="white", linewidth=0.5, zorder=2)
        keys = []
        if (self._cells[0] == _NOT_RUN).any():
            axes.patch.set(hatch="/////", edgecolor=HATCH)
            keys.append(
                Patch(facecolor="white", edgecolor=HATCH, hatch="/////", label="did not run")
            )
        if (self._cells[0] == _NOT_MEASURED).any():
            keys.append(Patch(facecolor=NOT_MEASURED, label="not measured"))
        if keys:
            place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
            axes.legend(handles=keys, ncols=2, frameon=False, **place)

    @property
    def inches(self) -> tuple[float, float]:
        return 6.5, 0.9 + 0.17 * min(max(len(self._shown), 8), MAX_LABELS)

    @property
    def title(self) -> str:
        variant = f" ({self.variant.name})" if self.variant else ""
        return f"{self.result.provenance.name}{variant}: {METRICS[self.metric].title.lower()}"

    @property
    def reduction(self) -> str:
        if self.sites_per_row == 1:
            return ""
        return f"Each row shows the maximum of {self.sites_per_row} sites."

    @property
    def caption(self) -> str:
        device = f"Device: {self.result.provenance.device}."
        sentences = (METRICS[self.metric].meaning, self.reduction, device)
        return " ".join(filter(None, (*sentences, *wording.warnings(self.result))))

    def table(self) -> pd.DataFrame:
        """One record for each site shown and tile, before any rows are merged."""
        about = self.sites[["file", "line", "column", "ordinal", "calls", "kernel", "op", "type"]]
        first = self.tiles.tile * self.sites.tile_size
        columns = about.assign(first_work_item=first, executions=self.tiles.executions)
        columns[self.metric] = self.tiles[self.metric]
        return columns.isel(site=self._shown).to_dataframe(["site", "tile"]).reset_index()
