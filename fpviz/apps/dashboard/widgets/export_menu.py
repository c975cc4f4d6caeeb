"""The Export button of a plot, and the menu that it opens."""

import asyncio
import base64
import logging
from collections.abc import Callable
from typing import Any

import param
from panel.custom import JSComponent

from fpviz.apps.dashboard.widgets.style import stylesheet
from fpviz.errors import Error
from fpviz.plots.captions import subjects
from fpviz.plots.gallery import file_name
from fpviz.plots.rendering import FORMATS, PICTURES, Exportable, export
from fpviz.reports.exports import files as contents
from fpviz.reports.exports.style import Style
from fpviz.reports.page import html_report
from fpviz.studies.any_kind import report


def download(chart: Exportable, item: str, preset: str, captioned: bool) -> tuple[str, bytes]:
    """The name and the contents of what an item of the menu gives."""
    # A zip has the caption as text and in LaTeX, so its pictures do not print it as well.
    style, (found, *_) = Style(PICTURES, preset), subjects(chart).values()
    stem = contents.usual_name(found)
    if item == "figure":
        return file_name(chart.title, "zip"), contents.zipped(contents.figure_files(chart, style))
    if item == "report":
        return f"{stem}-report.html", html_report(report(found)).encode()
    if item == "everything":
        files = [
            (f"{stem}.nc", contents.netcdf(found)),
            *contents.all_files(report(found), stem, style),
        ]
        return f"{stem}.zip", contents.zipped(files)
    return file_name(chart.title, item), export(chart, item, preset, captioned=captioned)


class ExportMenu(JSComponent):
    whole = param.Boolean()

    _esm = "export_menu.js"

    def reply(self, message: dict[str, str]) -> None:
        self._send_msg(message)  # Like `_esm`, Panel documents it for subclasses.


def export_menu(shown: Callable[[], Exportable | None], whole: bool = True) -> JSComponent:
    """`shown` gives the chart as it is on the screen. Unless `whole`, only it can be had."""
    menu = ExportMenu(whole=whole, stylesheets=[stylesheet("export_menu.css")], margin=0)  # type: ignore[no-untyped-call]
    busy = asyncio.Lock()

    async def answer(asked: Any) -> dict[str, str]:
        if (chart := shown()) is None:
            raise Error("There is nothing to export yet.")
        item = str(asked["item"])
        if not whole and item not in FORMATS:
            raise Error("Only the figure and its data can be exported here.")
        choices = str(asked["preset"]), bool(asked["captioned"])
        name, data = await asyncio.to_thread(download, chart, item, *choices)  # Other tabs go on.
        return {"name": name, "data": base64.b64encode(data).decode()}

    async def receive(event: Any) -> None:
        if busy.locked():  # The page waits for its answer, so only a script would ask again.
            return
        async with busy:
            try:
                reply = await answer(event.data)
            except Error as error:
                reply = {"problem": str(error)}
            except Exception:
                logging.getLogger(__name__).exception("The export failed.")
                reply = {"problem": "This is a bug in fpviz. The terminal has the details."}
        menu.reply(reply)

    menu.on_msg(receive)
    return menu
