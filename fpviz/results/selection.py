"""What an output's elements can be told apart by, and a choice of them by ranges."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fpviz.errors import Error

SIZE, ERROR = "size", "error"  # An input with one of these names is called `input NAME`.
SELECTION = "selection"  # The kind of caveat that says what heat and blame were narrowed to.
_RANGE = re.compile(r"\s*(.+?)\s*=([^:]+):([^:]+)")


def traced_inputs(output: xr.Dataset) -> list[str]:
    return output["input"].values.tolist() if "inputs" in output else []


def references(output: xr.Dataset) -> Any:
    """Rounded to doubles. An output has them outright where `value - error` would lose some."""
    if "reference" in output:
        return output["reference"].values
    with np.errstate(invalid="ignore"):
        return np.subtract(output["value"].values, output["error"].values, dtype="f8")


def quantity(output: xr.Dataset, name: str) -> Any:
    """For each element, in one row: an input, its reference's size, or its relative error.

    The error is infinite where the value is not finite, and NaN where it was not measured.
    """
    if name == SIZE:
        return np.abs(references(output)).ravel()
    if name == ERROR:
        value, error = output["value"].values.ravel(), output["error"].values.ravel()
        with np.errstate(all="ignore"):
            relative = np.where(error == 0, 0, np.abs(error) / quantity(output, SIZE))
        return np.where(np.isfinite(value), relative, np.inf)
    if name not in traced_inputs(output):
        known = ", ".join([*traced_inputs(output), SIZE, ERROR])
        why = f" {output.attrs['untraced']}" if "untraced" in output.attrs else ""
        raise Error(f"{name!r} is not among this output's quantities: {known}.{why}")
    return output["inputs"].sel(input=name).values.ravel().astype("f8")


@dataclass(frozen=True)
class Selection:
    """Written as `y:x=1e-6:1e-3,error=0.1:inf`. Both ends of a range belong to it."""

    output: str
    ranges: tuple[tuple[str, float, float], ...]

    @staticmethod
    def parse(text: str) -> "Selection":
        output, _, rest = str(text).partition(":")
        found = [_RANGE.fullmatch(part) for part in rest.split(",")]
        try:
            ranges = tuple((each[1], float(each[2]), float(each[3])) for each in found if each)
        except ValueError:
            ranges = ()
        if len(ranges) < len(found) or not all(low <= high for _, low, high in ranges):
            raise Error(
                f"Cannot select {text!r}. Write OUTPUT:QUANTITY=LOW:HIGH, as in y:x=1e-6:1e-3, "
                f"where the quantity is an input, {SIZE} or {ERROR}."
            )
        return Selection(output.strip(), ranges)

    def __str__(self) -> str:
        return f"{self.output}:" + ",".join(f"{n}={low!r}:{high!r}" for n, low, high in self.ranges)

    @property
    def words(self) -> str:
        return " and ".join(map(_range_in_words, self.ranges))

    def of(self, output: xr.Dataset) -> NDArray[np.bool_]:
        chosen = np.ones(output["value"].size, bool)
        for name, low, high in self.ranges:
            numbers = quantity(output, name)
            chosen &= (low <= numbers) & (numbers <= high)
        return chosen.reshape(output["value"].shape)


def _range_in_words(limits: tuple[str, float, float]) -> str:
    name, low, high = limits
    subject = {SIZE: "the size", ERROR: "the relative error"}.get(name, f"`{name}`")
    if low == high:
        return f"{subject} is {low:g}"
    if math.isinf(low) or math.isinf(high):
        return f"{subject} is " + (f"at most {high:g}" if math.isinf(low) else f"at least {low:g}")
    return f"{subject} is from {low:g} to {high:g}"
