"""The plot of error against an input, on made-up outputs."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

from fpviz.plots import ErrorScatter, export
from fpviz.plots.error_scatter import most_telling
from fpviz.plots.log_scale import LogScale
from tests.support.made_up_results import made_up_result


def scatter_of(x, relative):
    variables = {
        "value": ("element", 1 + relative),
        "error": ("element", relative),
        "inputs": (("input", "element"), [np.ones_like(x), x]),
    }
    attributes = {"limit": 1e-5, "budget": 1e-6, "verdict": "over", "relative_error": 1.0}
    output = xr.Dataset(variables, {"input": ["w", "x"]}, attributes)
    return ErrorScatter(replace(made_up_result(), outputs={"y": output}), "y", "x")


@pytest.mark.parametrize(
    "numbers",
    [
        [1e-300, 1, 1e300],
        [-5, -1e-9, 0, 3, np.inf, -np.inf],
        [0.99999, 1.00001],
        [7, 7],
        [0],
        [5e-324, 1.7e308],
    ],
)
def test_a_scale_keeps_the_order_and_can_be_read_back(numbers):
    numbers = np.sort(np.array(numbers, "f8"))
    scale = LogScale.of(numbers)
    positions, axis = scale.positions(numbers), scale.axis()
    assert (np.sign(np.diff(positions)) == (numbers[1:] > numbers[:-1])).all()
    assert [scale.number(at) for at in positions] == pytest.approx(numbers, rel=1e-9)
    assert axis.ticks
    assert all(axis.low < at < axis.high for at in (*positions, *dict(axis.ticks)))


def test_many_elements_are_thinned_without_losing_the_worst(rng):
    x = rng.choice([-1, 1], 200_000) * 10 ** rng.uniform(-6, 2, 200_000)
    chart = scatter_of(x, errors := 1e-9 / np.abs(x) * rng.uniform(size=x.size))
    table = chart.table()
    assert len(table) < x.size / 4
    assert table["stands_for"].sum() == x.size
    assert table["stands_for"][table["wrong"]].sum() == (errors >= 1e-5).sum()
    assert chart.worst == errors.argmax() == chart.element_at(*chart.centre_of(chart.worst))
    assert (table["input"] == x[table["element"]]).all()
    assert most_telling(chart.output) == "x"


def test_a_box_selects_the_elements_that_are_drawn_in_it():
    x = np.array([-10, -0.1, 0, 0.1, 1, 10, np.nan])
    chart = scatter_of(x, np.array([1e-3, 1e-7, 0, 1e-3, np.nan, 1e-3, 0]))
    (left, _), (right, top) = chart.centre_of(1), chart.centre_of(4)
    across = (right + 0.01, left - 0.01)
    everything = chart.selection(across, (-1, top + 1))
    assert np.flatnonzero(everything.of(chart.output)).tolist() == [1, 2, 3, 4]
    assert "error" not in str(everything)
    high = chart.selection(across, (chart.centre_of(3)[1] - 0.01, top + 1))
    assert np.flatnonzero(high.of(chart.output)).tolist() == [3, 4]
    assert chart.caption.endswith("no such input: 1.")
    assert export(chart, "pdf", "one-column").startswith(b"%PDF")
