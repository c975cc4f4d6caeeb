"""When and where each output is wrong, and one element among its samples."""

import math
import re
from html import escape
from typing import Any

import numpy as np
import panel as pn

from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.viewing import OUTPUTS
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.dashboard.widgets import summary
from fpviz.apps.dashboard.widgets.cards import ACCENT, ChartCard
from fpviz.apps.dashboard.widgets.linked import keep_in_link
from fpviz.apps.dashboard.widgets.style import menu, shares, stack, styled
from fpviz.errors import Error
from fpviz.numerals import ungrouped, ungrouped_list
from fpviz.plots import ElementSamples, ErrorScatter, OutputMap
from fpviz.plots.error_scatter import most_telling
from fpviz.plots.output_map import MEASURES, precision_of
from fpviz.results import wording
from fpviz.results.result import Result
from fpviz.results.selection import SIZE, traced_inputs

_AGAINST = "against "  # The plots' menu holds these, and the names of measures.
_BRUSH = "Drag over elements to narrow the heat and the blame to them."


def element_of(text: str, shape: tuple[int, ...]) -> int:
    """An index as people type it, such as `1,024`, `3, 4` or `y[3][4]`. Raises ValueError."""
    numbers = re.sub(r"[][()]", " ", re.sub(r"^\s*[A-Za-z_][\w.]*(?=\[)", "", text)).strip()
    plain = ungrouped(numbers) if len(shape) == 1 else ungrouped_list(numbers)
    index = [int(number) for number in re.split(r"[\s,;]+", plain)]
    if len(index) != len(shape) or not all(0 <= at < n for at, n in zip(index, shape, strict=True)):
        raise ValueError(text)
    return int(np.ravel_multi_index(index, shape))


class OutputsView:
    def __init__(self, tab: Tab) -> None:
        self._tab, self._viewing = tab, tab.viewing
        self._card = ChartCard(tab.viewing, "output-map", tab.kernels)
        self._samples = ChartCard(tab.viewing, "element", tab.kernels)
        self._drawn: OutputMap | ErrorScatter | None = None
        self._picked: tuple[str, tuple[int, ...], int] | None = None  # Output, shape and element.
        self._suggested: str | None = None  # The plot that is shown until the person picks one.
        self._name = menu("Output", self._show, "output-name", width=130)
        self._plot = menu("Plot", self._show, "measure", width=190)
        self._index = pn.widgets.TextInput(
            label="Index", **styled("unlabelled", "index", width=130)
        )
        self._index_shown, self._offering = "", False
        self._index.param.watch(self._type, "value")
        upper = shares(self._card.layout("", self._name, self._plot), 3)
        self.layout = stack(upper, shares(self._samples.layout("Element", self._index), 2))
        follow(self._show, {tab.viewing: ["view", "result"]})
        keep_in_link(tab.viewing, OUTPUTS, output=self._name, plot=self._plot, index=self._index)

    def _show(self, *_: object) -> None:
        result, old = self._viewing.result, self._drawn
        if self._viewing.view != OUTPUTS or self._offering:
            return
        if result is None or not result.outputs:
            self._clear("The kernel has no outputs." if result else "")
            return
        chart = self._chart(result)
        if chart.absence:
            self._clear(chart.absence)
            return
        self._drawn = chart
        self._card.show(chart)
        if old and old.output is chart.output and old.title == chart.title:
            return
        plot = self._card.draw(chart, self._tap)
        for colour, width in (("white", 5), (ACCENT, 2.5)):
            ring = {"line_color": colour, "line_width": width, "level": "overlay"}
            self._card.add_marks(plot, size=14, fill_color=None, **ring)
        if isinstance(chart, ErrorScatter):
            self._card.add_brush(plot, self._brush)
            self._card.explain(f"{_BRUSH} {chart.caption}")
        else:
            self._card.note.object = summary.key(chart.caption, spoilt=True)
        self._card.place(plot)
        kept = self._picked and self._picked[:2] == (chart.name, chart.output.value.shape)
        self._show_element(chart, self._picked[2] if self._picked and kept else chart.worst)

    def _chart(self, result: Result) -> OutputMap | ErrorScatter:
        self._offering = True
        try:
            self._offer(result)
        finally:
            self._offering = False
        name, plot = self._name.value, self._plot.value
        if plot in MEASURES:
            return OutputMap(result, name, plot)
        return ErrorScatter(result, name, plot.removeprefix(_AGAINST))

    def _offer(self, result: Result) -> None:
        if (names := list(result.outputs)) != self._name.options:
            errors = [result.outputs[name].attrs["relative_error"] for name in names]
            name = self._name.value if self._name.value in names else names[int(np.argmax(errors))]
            self._name.param.update(options=names, value=name)
        output = result.outputs[self._name.value]
        plots = {f"Error against {n}": _AGAINST + n for n in (*traced_inputs(output), SIZE)}
        plots |= {f"Map: {measure.title.lower()}": name for name, measure in MEASURES.items()}
        if plots != self._plot.options:
            plot = self._plot.value
            if plot == self._suggested or plot not in plots.values():
                plot = self._suggested = _AGAINST + most_telling(output)
            self._plot.param.update(options=plots, value=plot)

    def _clear(self, absence: str) -> None:
        self._drawn = None
        self._card.show(None, absence)
        self._samples.show(None)

    def _tap(self, event: Any) -> None:
        if self._drawn and (element := self._drawn.element_at(event.x, event.y)) is not None:
            self._pick(self._drawn, element)

    def _brush(self, x: tuple[float, float], y: tuple[float, float]) -> None:
        if isinstance(chart := self._drawn, ErrorScatter):
            selection = chart.selection(x, y)
            count = int(selection.of(chart.output).sum())
            obstacle = self._tab.select_elements(selection) if count else ""
            said = f"In {count:,} of {chart.output.value.size:,} elements, {selection.words}."
            self._card.explain(wording.joined(said, obstacle, chart.caption))

    def _type(self, event: Any) -> None:
        if (chart := self._drawn) and event.new != self._index_shown:
            shape = chart.output.value.shape
            try:
                element = element_of(event.new, shape)
            except (ValueError, Error):
                self._index_shown, last = event.new, ", ".join(f"{n - 1:,}" for n in shape)
                first = ", ".join("0" * len(shape))
                absence = f"There is no such element: {chart.name} runs from [{first}] to [{last}]."
                self._samples.show(None, absence)
            else:
                self._pick(chart, element)

    def _pick(self, chart: OutputMap | ErrorScatter, element: int) -> None:
        self._picked = chart.name, chart.output.value.shape, element
        self._show_element(chart, element)

    def _show_element(self, chart: OutputMap | ErrorScatter, element: int) -> None:
        self._card.move_marks([chart.centre_of(element)])
        index = np.unravel_index(element, chart.output.value.shape)
        self._index_shown = self._index.value = ", ".join(map(str, index))
        assert self._viewing.result is not None
        samples = ElementSamples(self._viewing.result, chart.name, element)
        self._samples.present(samples)
        self._samples.note.object = _sentence(samples, precision_of(chart.output))


def _sentence(samples: ElementSamples, precision: int) -> str:
    whole = isinstance(samples.value, np.integer)
    value = samples.value if whole else wording.digits(samples.value, precision)
    reference = f"is <b>{wording.reference_digits(samples.reference, precision)}</b>"
    if not samples.knows_reference:
        reference = "was not saved"
    error = f": an error of <b>{samples.error:.3g}</b>" if math.isfinite(samples.error) else ""
    spread = ""
    if (bits := samples.significant_bits) is not None:
        spread = f" Its samples agree on <b>{min(bits, precision):.0f}</b> of {precision} bits."
    return (
        f"<p><code>{escape(samples.label)}</code> is <b>{value}</b>, and its reference {reference}"
        f"{error}.{spread} <span class=faint>{escape(samples.caption)}</span></p>"
    )
