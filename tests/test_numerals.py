"""Commas in numbers, wherever one can be typed."""

import pytest

from fpviz.analysis import Settings
from fpviz.apps.dashboard.state.arithmetic import Arithmetic
from fpviz.apps.dashboard.state.kernels import parameter_of
from fpviz.errors import Error
from fpviz.numerals import parse_number
from fpviz.studies.sweeps.axes import make_axes
from fpviz.workload.expressions import evaluate

READERS = [
    parse_number,
    lambda text: evaluate(parameter_of(text), {}),
    lambda text: evaluate(text, {}),
    lambda text: Arithmetic(budget=text).applied_to(Settings()).max_error,
]


@pytest.mark.parametrize("read", READERS)
def test_commas_part_thousands_and_nothing_else(read):
    assert [*map(read, ["1,024", " 1,048,576 ", "1,000.5", "1e-6"])] == [1024, 2**20, 1000.5, 1e-6]
    for text in ("1,5", "0,001", "1,5e-6", "1.000,5", "1024,000", "1,0245"):
        with pytest.raises(Error, match="ambiguous, as a comma"):
            read(text)


def test_a_call_keeps_its_commas():
    assert evaluate("min(3,100)", {}) == 3


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,024", (1024,)),
        ("512, 4,096, 16,384", (512, 4096, 16384)),
        ("1,024:4,096:x2", (1024, 2048, 4096)),
        ("128,256,512", (128, 256, 512)),
        ("1,5", (1, 5)),
        ("1,0.5,0", (1, 0.5, 0)),
        ("1, min(2,300)", (1, 2)),
    ],
)
def test_in_a_sweeps_list_commas_part_values_too(text, values):
    assert make_axes({"n": text})[0].values == values


def test_a_list_that_reads_two_ways_is_refused():
    with pytest.raises(Error, match="either 16384 or 16, 384"):
        make_axes({"n": "512, 16,384"})
