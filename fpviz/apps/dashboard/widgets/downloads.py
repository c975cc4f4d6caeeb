"""The buttons that download a chart, the listing or a result."""

import asyncio
import io
from collections.abc import Callable
from typing import Any

import panel as pn

from fpviz.apps.dashboard.state.viewing import Viewing
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.dashboard.widgets.export_menu import export_menu
from fpviz.apps.dashboard.widgets.style import styled
from fpviz.plots.listing import Listing
from fpviz.plots.rendering import Exportable
from fpviz.reports.exports.files import netcdf


def download(label: str, make: Callable[[], bytes], **options: Any) -> pn.widgets.FileDownload:
    """`make` runs in a thread, so other tabs go on. A button makes one file at a time."""
    one_at_a_time = asyncio.Lock()

    async def contents() -> io.BytesIO:
        async with one_at_a_time:
            return io.BytesIO(await asyncio.to_thread(make))

    return pn.widgets.FileDownload(callback=contents, label=label, filename="fpviz", **options)


def save_button(label: str, noun: str, get: Callable[[], Any]) -> pn.widgets.FileDownload:
    """`get` gives what has a method `save`, or None."""
    button = download(label, lambda: netcdf(found) if (found := get()) else b"", **styled("quiet"))
    button.filename = f"{noun}.nc"
    return button


def chart_buttons(viewing: Viewing, shown: Callable[[], Exportable | None]) -> pn.Row:
    """For the heading of a chart's card. `shown` gives the chart as it is on the screen."""
    return pn.Row(export_menu(shown, viewing.trusted), **styled("exports"))


def listing_buttons(viewing: Viewing) -> pn.Row:
    """For the source's card. `viewing.heatmap` has the metric and the variant that colour it."""

    def listing() -> Listing | None:
        shown = viewing.heatmap
        if shown is None or shown.absence:
            return None
        return Listing(shown.result, shown.metric, shown.variant)

    buttons = chart_buttons(viewing, listing)
    follow(lambda: buttons.param.update(visible=viewing.result is not None), {viewing: ["result"]})
    return buttons
