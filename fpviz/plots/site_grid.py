"""One metric with a row for each site. Subclasses say what the columns are."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import holoviews as hv
import numpy as np
import xarray as xr
from bokeh.models import CustomJSHover, HoverTool
from numpy.typing import NDArray

from fpviz.plots import wording
from fpviz.plots.axis import Axis
from fpviz.plots.cells import UNMEASURED, Cells
from fpviz.plots.scale import Scale
from fpviz.plots.wording import SHOWN

MAX_ROWS = 80  # More would be under three pixels each, where a screen starts to drop rows.
MAX_LABELS = 20
_NOT_RUN = -2.0  # With UNMEASURED, below every size, so a maximum prefers any number.


@dataclass(frozen=True)
class Columns:
    title: str
    axis: Axis
    names: list[str]  # For the hover.


class SiteGrid(ABC):
    metric: str
    window: tuple[int, int] | None  # The first and the last site shown.
    room = 1.0  # The share of the usual height that it is drawn in.

    @property
    @abstractmethod
    def sites(self) -> xr.Dataset: ...

    @property
    @abstractmethod
    def columns(self) -> Columns: ...

    @abstractmethod
    def numbers(self) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The metric by site and column, and where the site did not run."""

    @cached_property
    def scale(self) -> Scale:
        return Scale.of(self.sites, self.metric)

    @cached_property
    def shown(self) -> range:
        first, last = self.window or (0, self.sites.sizes["site"] - 1)
        return range(first, last + 1)

    @property
    def sites_per_row(self) -> int:
        return math.ceil(len(self.shown) / int(MAX_ROWS * self.room))

    @property
    def rows(self) -> int:
        return math.ceil(len(self.shown) / self.sites_per_row)

    @cached_property
    def _cells(self) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Each cell's size and site. Sites that share a row show their maximum."""
        values, idle = (array[self.shown] for array in self.numbers())
        sizes = np.where(idle, _NOT_RUN, np.where(np.isnan(values), UNMEASURED, np.abs(values)))
        height = self.sites_per_row
        sizes = np.pad(sizes, ((0, -len(sizes) % height), (0, 0)), constant_values=-np.inf)
        rows = sizes.reshape(-1, height, sizes.shape[1])
        starts = np.array(self.shown[::height])[:, None]
        return rows.max(axis=1), starts + rows.argmax(axis=1)

    def looks_like(self, other: "SiteGrid") -> bool:
        """Later stages of an analysis mostly leave the picture as it is."""
        return (
            (self.metric, self.scale, self.columns) == (other.metric, other.scale, other.columns)
            and wording.site_places(self.sites) == wording.site_places(other.sites)
            and all(map(np.array_equal, self._cells, other._cells))
        )

    def site_at(self, x: float, y: float) -> int | None:
        sites = self._cells[1]
        inside = 0 <= -y < sites.shape[0] and 0 <= x < sites.shape[1]
        return int(sites[int(-y), int(x)]) if inside else None

    def row_of(self, site: int | None) -> int | None:
        if site is None or site not in self.shown:
            return None
        return self.shown.index(site) // self.sites_per_row

    def _row_labels(self) -> list[tuple[float, str]]:
        """Where labels don't all fit, the hottest rows get theirs first."""
        values, sites = self._cells
        labels = wording.site_labels(self.sites)
        spacing = math.ceil(len(values) / int(MAX_LABELS * self.room))
        chosen: list[int] = []
        for row in np.argsort(-values.max(axis=1), kind="stable"):
            if all(abs(row - other) >= spacing for other in chosen):
                chosen.append(int(row))
        return [(-row - 0.5, labels[sites[row, values[row].argmax()]]) for row in sorted(chosen)]

    def plot(self) -> hv.Image:
        (sizes, sites), columns = self._cells, self.columns
        positions = np.where(sizes < 0, UNMEASURED, self.scale.position(sizes))
        positions[sizes == _NOT_RUN] = np.nan
        signed = np.take_along_axis(self.numbers()[0], sites, axis=0)
        values = np.where(sizes == _NOT_RUN, np.inf, signed)
        cells = Cells(positions, self.scale, columns.axis, self._row_labels(), (columns.title, ""))
        if self.scale.unit == "share":  # Colour does not show the sign.
            texts = np.where(sizes >= 0.005, np.char.mod("%.0f%%", 100 * signed), "")
            cells = replace(cells, texts=texts)
        return cells.image(self._hover(), {"value": values, "site": sites})

    def _hover(self) -> HoverTool:
        site = CustomJSHover(
            args={"places": wording.site_places(self.sites), "names": self.columns.names},
            code='return format == "place" ? places[value] : names[Math.floor(special_vars.x)]',
        )
        value = CustomJSHover(
            args={"unit": self.scale.unit},
            code="""
                if (value == Infinity) return "did not run"
                if (Number.isNaN(value)) return "not measured"
                if (unit == "share") return `${(100 * value).toFixed(1)}%`
                return unit == "bits" ? `${value.toFixed(2)} bits` : value.toLocaleString("en")
            """,
        )
        return HoverTool(
            tooltips=[
                ("Site", "@site{place}"),
                ("At", "@site{column}"),
                (SHOWN[self.metric].title, "@value{number}"),
            ],
            formatters={"@site": site, "@value": value},
        )

    @property
    def inches(self) -> tuple[float, float]:
        return 6.5, 0.9 + 0.17 * min(max(len(self.shown), 8), MAX_LABELS)

    @property
    def reduction(self) -> str:
        if self.sites_per_row == 1:
            return ""
        return f"Each row shows the maximum of {self.sites_per_row} sites."
