"""The Python script that draws a figure again."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from fpviz.errors import Error
from fpviz.plots.captions import subjects
from fpviz.plots.rendering import Exportable
from fpviz.reports.exports.style import Style
from fpviz.results.result import Result, Variant

_SCRIPT = '''\
"""Draws the figure again from the saved result. It needs fpviz, but no device and no toolchain."""

from pathlib import Path

import fpviz
{imports}


def adjust(figure):
    """Change the Matplotlib figure here, before it is saved."""


here = Path(__file__).parent
{loads}
chart = {chart}
for name in {names}:
    picture = export(chart, name[-3:], {preset}, captioned={captioned}, adjust=adjust)
    (here / name).write_bytes(picture)
'''


def redraw_script(chart: Exportable, name: str, saved: Mapping[str, str], style: Style) -> str:
    """`saved` has the file of each of the chart's subjects. All text goes in as literals."""
    writer, kind = _Writer(chart), type(chart)
    first, *others = dataclasses.fields(chart)  # type: ignore[arg-type]
    arguments = [first.name, *writer.keywords(chart, others)]
    kinds = [kind, *(each for each in writer.kinds if each.__name__ in "".join(arguments))]
    imports = {f"from {each.__module__} import {each.__name__}" for each in kinds}
    return _SCRIPT.format(
        imports="\n".join(sorted({"from fpviz.plots import export", *imports})),
        loads="\n".join(f"{each} = fpviz.load(here / {file!a})" for each, file in saved.items()),
        chart=f"{kind.__name__}({', '.join(arguments)})",
        names=ascii([f"{name}.{format}" for format in style.formats]),
        preset=ascii(style.preset),
        captioned=style.captioned,
    )


class _Writer:
    def __init__(self, chart: Exportable) -> None:
        self.kinds: set[type] = set()
        self._known: dict[int, str] = {}  # What the script already has a name for.
        for name, found in subjects(chart).items():
            self._known[id(found)] = name
            variants: tuple[Variant, ...] = found.variants if isinstance(found, Result) else ()
            self._known |= {id(each): f"{name}.variants[{at}]" for at, each in enumerate(variants)}

    def keywords(self, made: Any, fields: Iterable[dataclasses.Field[Any]]) -> Iterator[str]:
        """Those that differ from their defaults."""
        for field in (field for field in fields if field.init):
            factory, text = field.default_factory, self.literal(getattr(made, field.name))
            default = field.default if factory is dataclasses.MISSING else factory()
            if default is dataclasses.MISSING or text != self.literal(default):
                yield f"{field.name}={text}"

    def literal(self, value: Any) -> str:
        if id(value) in self._known:
            return self._known[id(value)]
        if isinstance(value, np.generic | np.ndarray):
            value = value.tolist()
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        if isinstance(value, str | int | float | range | None):
            return ascii(value)
        if isinstance(value, list | tuple):
            items = ", ".join(map(self.literal, value))
            comma = "," if len(value) == 1 else ""
            return f"[{items}]" if isinstance(value, list) else f"({items}{comma})"
        if isinstance(value, dict):
            pairs = (f"{self.literal(key)}: {self.literal(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, xr.Dataset):
            self.kinds.add(xr.Dataset)
            return f"Dataset.from_dict({self.literal(value.to_dict())})"
        if dataclasses.is_dataclass(value):
            kind, fields = type(value), dataclasses.fields(value)
            self.kinds.add(kind)
            return f"{kind.__name__}({', '.join(self.keywords(value, fields))})"
        raise Error(f"A script cannot draw this figure, as it holds a {type(value).__name__}.")
