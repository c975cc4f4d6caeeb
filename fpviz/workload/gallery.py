"""The samples that ship with fpviz: each folder of `sample_kernels` that has a sample.toml."""

import numbers
import tomllib
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from fpviz.errors import Error
from fpviz.workload.document import parse
from fpviz.workload.expressions import Number
from fpviz.workload.files import read_text
from fpviz.workload.messages import Place
from fpviz.workload.params import resolve


@dataclass(frozen=True)
class Bounds:
    """The values that a visitor may give a parameter. An integer one moves in whole steps."""

    low: Number
    high: Number
    step: Number
    default: Number
    label: str = ""  # What the parameter means, for a slider.

    def check(self, value: object) -> None:
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise Error(f"{value!r} is not a number.")
        if value < self.low or not value <= self.high:
            raise Error(f"{value} is outside the range from {self.low} to {self.high}.")
        if isinstance(self.default, int) and (float(value) - self.low) % self.step:
            raise Error(f"{value} is not {self.low} plus a multiple of {self.step}.")


@dataclass(frozen=True)
class Sample:
    name: str
    title: str
    summary: str
    folder: Path
    workload: Path
    source: Path
    bounds: dict[str, Bounds]


def samples() -> dict[str, Sample]:
    """All samples by name, in the order in which to show them."""
    root = Path(str(resources.files("fpviz.sample_kernels")))
    found = [_read(path) for path in sorted(root.glob("*/sample.toml"))]
    return {sample.name: sample for _, sample in sorted(found, key=lambda pair: pair[0])}


def _read(path: Path) -> tuple[float, Sample]:
    folder = path.parent
    workload = folder / f"{folder.name}.toml"
    place = Place(workload.name, read_text(workload))
    document = parse(place)
    defaults = resolve(place, document.params, {})
    try:
        about = tomllib.loads(read_text(path))
        order = about.pop("order", float("inf"))
        tables = about.pop("bounds", {})
        bounds = {name: Bounds(default=defaults[name], **table) for name, table in tables.items()}
        source = folder / document.source[0]
        return order, Sample(
            folder.name, folder=folder, workload=workload, source=source, bounds=bounds, **about
        )
    except (tomllib.TOMLDecodeError, KeyError, TypeError) as error:
        raise Error(f"{path} does not describe a sample: {error!r}.", str(path)) from None
