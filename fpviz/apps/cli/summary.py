"""The few figures that both kinds of report derive from a result."""

import math

import numpy as np
import xarray as xr


def bits_kept(output: xr.Dataset) -> str:
    """Of the precision of the output's format, and not of the type that holds it."""
    error, precision = output.attrs["relative_error"], output.attrs.get("precision")
    if not precision or output["value"].dtype.kind != "f" or output.attrs.get("nonfinite"):
        return ""
    kept = min(max(-math.log2(error), 0), precision) if error else precision
    return "" if math.isnan(error) else f"{kept:z.1f} of {precision}"


def significant_bits(output: xr.Dataset) -> tuple[float, float]:
    """The least and the median over the elements; NaN where none was measured."""
    if "significant_bits" in output:
        bits = output["significant_bits"].values
        if (bits := bits[~np.isnan(bits)]).size:
            return float(bits.min()), float(np.median(bits))
    return math.nan, math.nan
