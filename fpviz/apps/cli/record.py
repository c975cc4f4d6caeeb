"""A result as one object of strict JSON."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from fpviz.apps.cli.summary import significant_bits
from fpviz.results.result import Result
from fpviz.results.verdict import WITHIN


def record(result: Result, gated: bool) -> dict[str, Any]:
    return {
        "verdict": result.verdict,
        "reason": result.reason,
        "error": result.error,
        "max_error": result.provenance.max_error,
        # A gate that reads only this must not pass what is unknown.
        "over_budget": result.verdict != WITHIN if gated else None,
        "faithful": result.faithful,
        "outputs": {name: _output(output) for name, output in result.outputs.items()},
        "findings": [dataclasses.asdict(finding) for finding in result.findings],
        "caveats": [dataclasses.asdict(caveat) for caveat in result.caveats],
        "sites": records(result.sites, "site"),
        "blame": _blame(result.blame),
        "steps": {str(name): result.steps[name].values for name in result.steps.variables},
        "seconds": result.seconds,
        "variants": [
            {
                "name": variant.name,
                "error": variant.error,
                "median_seconds": variant.median_seconds,
                "seconds": variant.seconds,
                "changed": variant.changed,
            }
            for variant in result.variants
        ],
        "provenance": dataclasses.asdict(result.provenance),
    }


def to_json(value: Mapping[str, Any]) -> str:
    return json.dumps(_strict(value), indent=2, allow_nan=False) + "\n"


def _output(output: xr.Dataset) -> dict[str, Any]:
    least, median = significant_bits(output)
    return {
        "type": output["value"].dtype.name,
        "shape": output["value"].shape,
        "sample_count": 0,
        **{str(name): value for name, value in output.attrs.items()},
        "significant_bits_min": least,
        "significant_bits_median": median,
    }


def _blame(blame: xr.Dataset) -> dict[str, Any] | None:
    return {row.pop("output"): row for row in records(blame, "output")} if blame else None


def records(dataset: xr.Dataset, *coordinates: str) -> list[dict[str, Any]]:
    """One for each place along the dataset's first dimension."""
    names = [*coordinates, *map(str, dataset.data_vars)]
    columns = [dataset[name].values.tolist() for name in names]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _strict(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        # An infinite error must not become null, which jq and JavaScript put under any budget.
        return None if math.isnan(value) else json.dumps(value)
    return value
