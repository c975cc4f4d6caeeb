"""The few figures that both kinds of report derive from a result."""

import math

import numpy as np
import xarray as xr

from fpviz.analysis.result import Result


def over_budget(result: Result, budget: float | None) -> bool:
    return budget is not None and not result.error <= budget  # NaN is over, too.


def significant_bits(output: xr.Dataset) -> tuple[float, float]:
    """The least and the median over the elements; NaN where none was measured."""
    if "significant_bits" in output:
        bits = output["significant_bits"].values
        if (bits := bits[~np.isnan(bits)]).size:
            return float(bits.min()), float(np.median(bits))
    return math.nan, math.nan
