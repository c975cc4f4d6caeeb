"""One metric with a row for each site. Subclasses say what the columns are."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import holoviews as hv
import numpy as np
import xarray as xr
from bokeh.models import CustomJSHover, HoverTool
from numpy.typing import NDArray

from fpviz.plots.arrangement import Arrangement
from fpviz.plots.axis import Axis
from fpviz.plots.cells import UNMEASURED, Cells
from fpviz.plots.scale import Scale
from fpviz.results import wording
from fpviz.results.wording import SHOWN

MAX_ROWS = 80  # More would be under three pixels each, where a screen starts to drop rows.
MAX_LABELS = 16
_PAPER_LABELS = 32  # A printed figure has no hover, and can be taller.
MOST_RANKED = 12  # Unless a window asks for others. Each has a label even on a small screen.
_NOT_RUN = -2.0  # With UNMEASURED, below every size, so a maximum prefers any number.


@dataclass(frozen=True)
class Columns:
    title: str
    axis: Axis
    names: list[str]  # For the hover.


@dataclass(frozen=True)
class _Entry:
    sites: NDArray[np.intp]
    sizes: NDArray[np.float64]  # These three are by column.
    values: NDArray[np.float64]
    worst: NDArray[np.intp]


class SiteGrid(ABC):
    metric: str
    window: tuple[int, int] | None  # The first and the last site, line or function shown.
    arrangement = Arrangement()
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

    @property
    def sources(self) -> Mapping[str, str]:
        return {}

    @cached_property
    def _entries(self) -> list[_Entry]:
        """Sites, lines or functions, as the arrangement has them."""
        values, idle = self.numbers()
        sizes = np.where(idle, _NOT_RUN, np.where(np.isnan(values), UNMEASURED, np.abs(values)))
        everywhere, entries = np.arange(sizes.shape[1]), []
        for group in self.arrangement.groups(self.sites, self.metric, self.sources):
            worst = group[sizes[group].argmax(axis=0)]
            size, value = sizes[worst, everywhere], values[worst, everywhere]
            if self._adds_up:
                value = np.where(size < 0, value, np.nansum(values[group], axis=0))
                size = np.where(size < 0, size, np.abs(value))
            entries.append(_Entry(group, size, value, worst))
        if self.arrangement.ranked:
            entries.sort(key=lambda entry: (-entry.sizes.max(), -entry.sizes.clip(0).sum()))
        return entries

    @property
    def _adds_up(self) -> bool:
        return self.scale.unit == "share" and self.arrangement.by != "site"

    @property
    def count(self) -> int:
        """Of what the window counts in."""
        return len(self._entries)

    @cached_property
    def span(self) -> range:
        usual = min(self.count, MOST_RANKED) if self.arrangement.ranked else self.count
        first, last = self.window or (0, usual - 1)
        return range(self.count)[first : last + 1]

    @cached_property
    def shown(self) -> list[int]:
        return [site for at in self.span for site in self._entries[at].sites.tolist()]

    def window_with(self, site: int) -> tuple[int, int] | None:
        """This window, moved if it must be to hold the site."""
        if (at := self._entries_of_sites.get(site)) is None or at in self.span:
            return self.window
        length = len(self.span) or 1
        first = min(at - at % length, self.count - length)
        return first, first + length - 1

    @cached_property
    def _entries_of_sites(self) -> dict[int | None, int]:
        return {site: at for at, entry in enumerate(self._entries) for site in entry.sites.tolist()}

    @property
    def _per_row(self) -> int:
        return max(1, math.ceil(len(self.span) / int(MAX_ROWS * self.room)))

    @property
    def rows(self) -> int:
        return math.ceil(len(self.span) / self._per_row)

    @cached_property
    def _cells(self) -> tuple[NDArray[np.float64], NDArray[np.intp], NDArray[np.float64]]:
        """Each cell's size, site and value. Entries that share a row show their maximum."""
        entries = [self._entries[at] for at in self.span]
        entries += entries[-1:] * (-len(entries) % self._per_row)
        sizes, sites, values = (
            np.array([getattr(entry, name) for entry in entries]).reshape(
                self.rows, self._per_row, -1
            )
            for name in ("sizes", "worst", "values")
        )
        worst = sizes.argmax(axis=1)[:, None]
        sites, values = (np.take_along_axis(each, worst, 1)[:, 0] for each in (sites, values))
        sizes = sizes.max(axis=1)
        hottest = np.take_along_axis(sites, sizes.argmax(axis=1)[:, None], 1)
        return sizes, np.where(sizes == _NOT_RUN, hottest, sites), values

    def looks_like(self, other: "SiteGrid") -> bool:
        """Later stages of an analysis mostly leave the picture as it is."""
        return (
            (self.metric, self.scale, self.columns) == (other.metric, other.scale, other.columns)
            and (self.arrangement, self.shown) == (other.arrangement, other.shown)
            and wording.site_places(self.sites) == wording.site_places(other.sites)
            and all(map(np.array_equal, self._cells[:2], other._cells[:2]))
        )

    def site_at(self, x: float, y: float) -> int | None:
        sites = self._cells[1]
        inside = 0 <= -y < sites.shape[0] and 0 <= x < sites.shape[1]
        return int(sites[int(-y), int(x)]) if inside else None

    def row_of(self, site: int | None) -> int | None:
        at = self._entries_of_sites.get(site, -1)
        return self.span.index(at) // self._per_row if at in self.span else None

    def _row_labels(self, most: int) -> list[tuple[float, str]]:
        """Where labels don't all fit, the hottest rows get theirs first."""
        values, sites, _ = self._cells
        labels = self.arrangement.labels(self.sites)
        spacing = math.ceil(len(values) / most)
        chosen: list[int] = []
        for row in np.argsort(-values.max(axis=1), kind="stable"):
            if all(abs(row - other) >= spacing for other in chosen):
                chosen.append(int(row))
        # Functions in two files may have one name.
        names = wording.numbered(
            [labels[row[at]] for row, at in zip(sites, values.argmax(axis=1), strict=True)]
        )
        return [(-row - 0.5, names[row]) for row in sorted(chosen)]

    def positions(self, sizes: NDArray[np.float64], sites: NDArray[np.intp]) -> NDArray[np.float64]:
        """Where cells lie on the scale."""
        return self.scale.position(sizes)

    def plot(self) -> hv.Image:
        (sizes, sites, signed), columns = self._cells, self.columns
        positions = np.where(sizes < 0, UNMEASURED, self.positions(sizes, sites))
        positions[sizes == _NOT_RUN] = np.nan
        values = np.where(sizes == _NOT_RUN, np.inf, signed)
        labels = self._row_labels(int(MAX_LABELS * self.room))
        cells = Cells(positions, self.scale, columns.axis, labels, (columns.title, ""))
        if self.scale.unit == "share":  # Colour does not show the sign.
            texts = np.where(sizes >= 0.005, np.char.mod("%.0f%%", 100 * signed), "")
            cells = replace(cells, texts=texts)
        image = cells.image(self._hover(), {"value": values, "site": sites})
        return image.opts(backend="matplotlib", yticks=self._row_labels(_PAPER_LABELS))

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
        return 6.5, 0.9 + 0.135 * min(max(len(self.span), 10), _PAPER_LABELS)

    @property
    def label_key(self) -> str:
        if not self.span:
            return ""
        return wording.label_key(label for _, label in self._row_labels(_PAPER_LABELS))

    @property
    def omitted_sites(self) -> str:
        """For the data, which have the sites that are shown."""
        shown, every = len(self.shown), self.sites.sizes["site"]
        return f"These are the {shown:,} sites shown, of {every:,}." if shown < every else ""

    @property
    def reduction(self) -> str:
        by, matching = self.arrangement.by, self.arrangement.matching.strip()
        some = f"{self.span.start + 1:,} to {self.span.stop:,} of {self.count:,} {by}s"
        merged = f"{self._per_row} {by}s" if self._per_row > 1 else "its sites"
        is_maximum = self._per_row > 1 or (by != "site" and not self._adds_up)
        ranked, whole = self.arrangement.ranked, len(self.span) == self.count
        return wording.joined(
            f"Only sites that match “{matching}”." if matching else "",
            f"Hottest first: {some}." if ranked else "",
            "" if ranked or whole else f"Shown: {some}.",
            f"A {by} has the sum of its sites." if self._adds_up else "",
            f"Each row shows the maximum of {merged}." if is_maximum else "",
        )
