"""A report claims what was measured, and no more."""

import math
from dataclasses import replace

import numpy as np

from fpviz.plots import Ranges
from fpviz.reports import of_result, result_tables
from tests.support.made_up_results import made_up_result


def with_output(result, error=None, **facts):
    output = result.outputs["y"].assign_attrs(precision=24, **facts)
    output = output if error is None else output.assign(error=("i", np.full(3, error)))
    return replace(result, outputs={"y": output})


def row(result):
    return result_tables.outputs(result).records.iloc[0]


def test_bits_kept_are_within_the_format_and_only_where_measured():
    result = made_up_result()
    assert row(with_output(result, relative_error=2**-25.2))["Bits kept"] == 24
    assert "Bits kept" not in row(with_output(result, relative_error=0.0, verdict="unknown"))
    assert "Bits kept" not in row(with_output(result, error=1.0))  # The reference is zero.


def test_an_exact_kernel_that_the_driver_spoils_shows_the_drivers_error():
    result = with_output(made_up_result(faithful=False), relative_error=0.0, driver_error=1e-4)
    assert math.isclose(row(result)["Driver's error"], 1e-4)
    assert of_result.describe(result).headline.startswith("Over budget")


def test_emulated_numbers_are_not_called_faithful():
    result = made_up_result(faithful=True)
    assert of_result.faithfulness(result).tone == "good"
    emulated = replace(result, provenance=replace(result.provenance, format=("bf16",)))
    report = of_result.describe(emulated)
    assert of_result.faithfulness(emulated).tone != "good"
    assert "Faithful" not in str(report) and report.data()["faithful"] is None


def test_which_format_fits_is_said_in_every_medium():
    result = made_up_result(3, idle=[2])
    ends = {"magnitude_min": [1e-6, 1, np.nan], "magnitude_max": [1, 6e4, np.nan]}
    sites = result.sites.assign({name: ("site", values) for name, values in ends.items()})
    result = replace(result, sites=sites.assign(format=("site", ["fp32"] * 3)))
    report = of_result.describe(result, ranges=True)
    for text in (" ".join(str(report).split()), Ranges(result).caption):
        assert "fits the range of fp64, fp32, tf32 and bf16." in text
        assert "6e+04 at kernel.cl:2, is too large for e5m2, e4m3" in text
        assert "at kernel.cl:1, is subnormal in fp16, and is too small for e5m2" in text
        assert "1 site that never ran" in text and "Range is not precision" in text
    assert report.data()["ranges"]["fp16"] == "subnormal"
