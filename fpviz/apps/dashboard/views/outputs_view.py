"""Where in each output the error lies, and one element among its samples."""

import re
from html import escape
from typing import Any

import numpy as np
import panel as pn

from fpviz.apps.dashboard.state.kernels import Kernels
from fpviz.apps.dashboard.state.viewing import OUTPUTS, Viewing
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.dashboard.widgets import summary
from fpviz.apps.dashboard.widgets.cards import ACCENT, ChartCard
from fpviz.apps.dashboard.widgets.linked import keep_in_link
from fpviz.apps.dashboard.widgets.style import menu, shares, stack, styled
from fpviz.plots import ElementSamples, OutputMap
from fpviz.plots.output_map import MEASURES, precision_of
from fpviz.results import wording


class OutputsView:
    def __init__(self, viewing: Viewing, kernels: Kernels) -> None:
        self._viewing = viewing
        self._map = ChartCard(viewing, "output-map", kernels)
        self._samples = ChartCard(viewing, "element", kernels)
        self._drawn: OutputMap | None = None
        self._picked: tuple[str, tuple[int, ...], int] | None = None  # Output, shape and element.
        self._name = menu("Output", self._show, "output-name", width=130)
        titles = {measure.title: name for name, measure in MEASURES.items()}
        self._measure = menu("Measure", self._show, "measure", options=titles, width=150)
        self._index = pn.widgets.TextInput(
            label="Index", **styled("unlabelled", "index", width=130)
        )
        self._index_shown = ""
        self._index.param.watch(self._type, "value")
        upper = shares(self._map.layout("", self._name, self._measure), 3)
        self.layout = stack(upper, shares(self._samples.layout("Element", self._index), 2))
        follow(self._show, {viewing: ["view", "result"]})
        keep_in_link(viewing, OUTPUTS, output=self._name, measure=self._measure, index=self._index)

    def _show(self, *_: object) -> None:
        viewing, result, old = self._viewing, self._viewing.result, self._drawn
        if viewing.view != OUTPUTS:
            return
        if result is None or not result.outputs:
            self._clear("The kernel has no outputs." if result else "")
            return
        if (names := list(result.outputs)) != self._name.options:
            errors = [result.outputs[name].attrs["relative_error"] for name in names]
            name = self._name.value if self._name.value in names else names[int(np.argmax(errors))]
            self._name.param.update(options=names, value=name)
            old = self._drawn
        chart = OutputMap(result, self._name.value, self._measure.value)
        if chart.absence:
            self._clear(chart.absence)
            return
        self._drawn = chart
        self._map.show(chart)
        if old and old.output is chart.output and old.measure == chart.measure:
            return
        plot = self._map.draw(chart, self._tap)
        for colour, width in (("white", 5), (ACCENT, 2.5)):
            ring = {"line_color": colour, "line_width": width, "level": "overlay"}
            self._map.add_marks(plot, size=14, fill_color=None, **ring)
        self._map.place(plot)
        self._map.note.object = summary.key(chart.caption, hatched="NaN or infinity")
        kept = self._picked and self._picked[:2] == (chart.name, chart.output.value.shape)
        self._show_element(chart, self._picked[2] if self._picked and kept else chart.worst)

    def _clear(self, absence: str) -> None:
        self._drawn = None
        self._map.show(None, absence)
        self._samples.show(None)

    def _tap(self, event: Any) -> None:
        if self._drawn and (element := self._drawn.element_at(event.x, event.y)) is not None:
            self._pick(self._drawn, element)

    def _type(self, event: Any) -> None:
        if (chart := self._drawn) and event.new != self._index_shown:
            index = [int(number) for number in re.findall(r"-?\d{1,12}", event.new)]
            try:
                self._pick(chart, int(np.ravel_multi_index(index, chart.output.value.shape)))
            except (ValueError, TypeError):
                shape = " × ".join(map(str, chart.output.value.shape))
                self._samples.show(None, f"There is no such element: {chart.name} is {shape}.")

    def _pick(self, chart: OutputMap, element: int) -> None:
        self._picked = chart.name, chart.output.value.shape, element
        self._show_element(chart, element)

    def _show_element(self, chart: OutputMap, element: int) -> None:
        self._map.move_marks([chart.centre_of(element)])
        index = np.unravel_index(element, chart.output.value.shape)
        self._index_shown = self._index.value = ", ".join(map(str, index))
        self._samples.present(samples := ElementSamples(chart.result, chart.name, element))
        precision = precision_of(chart.output)
        whole = np.issubdtype(chart.output.value.dtype, np.integer)
        value = samples.value if whole else wording.digits(samples.value, precision)
        reference = wording.reference_digits(samples.reference, precision)
        bits = samples.significant_bits
        spread = (
            "" if bits is None else f" Its samples agree on <b>{bits:.0f}</b> of {precision} bits."
        )
        self._samples.note.object = (
            f"<p><code>{escape(samples.label)}</code> is <b>{value}</b>, and its reference is "
            f"<b>{reference}</b>: an error of <b>{samples.error:.3g}</b>.{spread} "
            f"<span class=faint>{escape(samples.caption)}</span></p>"
        )
