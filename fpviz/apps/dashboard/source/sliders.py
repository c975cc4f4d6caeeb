"""The workload's parameters, each a slider and a field. Letting go of a slider runs the kernel."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import param
from panel.custom import JSComponent

from fpviz.apps.dashboard.state.draft import Parameter
from fpviz.apps.dashboard.state.kernels import Kernels
from fpviz.apps.dashboard.state.watching import follow, guarded
from fpviz.apps.dashboard.widgets.style import styled
from fpviz.workload.shipped import Bounds

_MOST_STOPS = 100
_MOST_SHOWN = 8  # Of more, the first few show, so that the editor keeps its room.


class Sliders(JSComponent):
    items: Any = param.List()
    most = param.Integer(_MOST_SHOWN)
    disabled = param.Boolean()

    _esm = "sliders.js"


def stops(default: Parameter, bounds: Bounds | None) -> list[Parameter]:
    """The values on a slider. Without bounds, sizes halve and double, and so still divide."""
    if isinstance(default, str):  # An expression.
        return []
    if bounds:
        wide = 0 < bounds.low <= bounds.high / _MOST_STOPS
        values = _decades(bounds.low, bounds.high) if wide else _evenly(bounds)
        if isinstance(default, int):
            steps = (round((value - bounds.low) / bounds.step) for value in values)
            values = [int(bounds.low + count * bounds.step) for count in steps]
        inside = (v for v in (*values, bounds.low, default) if bounds.low <= v <= bounds.high)
        return sorted(set(inside))
    if isinstance(default, int):
        halves = (default >> shift for shift in range(9) if default % (1 << shift) == 0)
        few = range(1, 17) if 0 <= default <= 16 else ()
        return sorted({*halves, *few, 2 * default, 4 * default, 8 * default})
    if not 1e-300 < abs(default) < 1e300:
        return sorted({default, *np.linspace(-1, 1, 21).round(1).tolist()})
    sizes = _decades(abs(default) / 1000, abs(default) * 1000)
    return sorted({default, *(math.copysign(size, default) for size in sizes)})


def _evenly(bounds: Bounds) -> list[float]:
    count = int((bounds.high - bounds.low) / bounds.step + 1e-9)
    steps = (*range(0, count, math.ceil(count / _MOST_STOPS) or 1), count)
    return [float(f"{bounds.low + step * bounds.step:.12g}") for step in steps]


def _decades(low: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    values = (float(f"{digit}e{power}") for power in powers for digit in (1, 2, 3, 5, 7))
    return [*(value for value in values if low <= value < high), high]


def sliders(kernels: Kernels, run: Callable[[], None]) -> Sliders:
    options = styled("sliders", sheet="sliders.css", sizing_mode="stretch_width")
    made = Sliders(**options)  # type: ignore[no-untyped-call]

    def receive(event: Any) -> None:
        match event.data:
            case {"name": str(name), "text": str(text), "run": bool(released)}:
                kernels.set_parameter(name, text)
                if released:
                    run()

    def show() -> None:
        draft = kernels.draft
        bounds = draft.sample.bounds if draft.sample else {}
        items = [
            {
                "name": name,
                "about": bounds[name].label if name in bounds else "",
                "text": str(draft.overrides.get(name, default)),
                "stops": [str(stop) for stop in stops(default, bounds.get(name))],
            }
            for name, default in draft.defaults.items()
            if kernels.trusted or name in bounds
        ]
        if len(items) > _MOST_SHOWN:  # Expressions come last, as they follow from the rest.
            items.sort(key=lambda item: (item["name"] not in bounds, not item["stops"]))
        made.param.update(items=items, disabled=draft.saved, visible=bool(items))

    made.on_msg(guarded(receive))
    follow(show, {kernels: ["draft"]})
    return made
