"""How the axes of a sweep are written."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpviz.errors import Error
from fpviz.studies.sweeps.axes import MOST_POINTS, make_axes


@pytest.mark.parametrize(
    ("key", "written", "values"),
    [
        ("n", " 1, 2**10 ,max(3, 4),", (1, 1024, 4)),
        ("n", "3:5", (3, 4, 5)),
        ("n", "16:100:x2, 7", (16, 32, 64, 7)),
        ("n", "64:16:x0.5", (64, 32, 16)),
        ("n", "10:0:-4", (10, 6, 2)),
        ("n", np.array([2, 3]), (2, 3)),
        ("rate", "0.1:0.3:0.1", (0.1, 0.2, 0.3)),
        ("rate", "1e-3:0.1:x10", (0.001, 0.01, 0.1)),
        ("-DREAL", "float,1.0f,010,8", ("float", "1.0f", "010", 8)),
        ("format:12", "Native, half", ("native", "fp16")),
        ("rounding", "upward,sr:4", ("up", "stochastic:4")),
    ],
)
def test_values_are_exact_and_keep_their_kind(key, written, values):
    (axis,) = make_axes({key: written})
    assert repr(axis.values) == repr(values)


@given(st.integers(-999, 999), st.integers(1, 99), st.integers(0, 50))
def test_a_decimal_range_reaches_its_end(first, step, count):
    last = first + step * count
    (axis,) = make_axes({"a": f"{first / 100}:{last / 100}:{step / 100}"})
    assert list(axis.values) == [n / 100 for n in range(first, last + 1, step)]


@pytest.mark.parametrize(
    ("over", "words"),
    [
        ({}, "one or two axes"),
        ({"a": [1], "b": [1], "c": [1]}, "one or two axes"),
        ({"n": ""}, "from 1 to"),
        ({"n": 4}, "not a list"),
        ({"n": "1,1.0"}, "twice"),
        ({"n": "inf"}, "not a finite number"),
        ({"n": "5:1"}, "never gets"),
        ({"n": "1:5:x1"}, "never gets"),
        ({"n": "0:5:x2"}, "one sign"),
        ({"n": "1:1e300"}, f"1 to {MOST_POINTS} values"),
        ({"n": itertools.count()}, f"1 to {MOST_POINTS} values"),
        ({"a": "1:21", "b": "1:20"}, f"420 points, and the limit is {MOST_POINTS}"),
        ({"format": "fp8"}, "e4m3 or e5m2"),
        ({"macro:N": "1"}, "define:NAME"),
    ],
)
def test_bad_axes_are_refused_with_the_reason(over, words):
    with pytest.raises(Error, match=words):
        make_axes(over)
