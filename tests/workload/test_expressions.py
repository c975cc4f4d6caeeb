"""Expressions, parameters, compiler options and work-group sizes."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fpviz.compiler.ir.signature import Signature
from fpviz.errors import Error
from fpviz.workload import compiler_options
from fpviz.workload.expressions import count, evaluate
from fpviz.workload.files import Folder
from fpviz.workload.groups import local_size
from fpviz.workload.messages import Place
from fpviz.workload.params import resolve

repeatable = settings(max_examples=200, derandomize=True, deadline=None, database=None)
PLACE = Place("w.toml", "")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n + 2", 12),
        ("n / 4", 2.5),
        ("n // 4", 2),
        ("2 ** 63 + 1", 2**63 + 1),
        ("2 ** -2", 0.25),
        ("1 << n", 1024),
        ("round_up(n, 8)", 16),
        ("ceil(n / 4)", 3),
        ("max(n, 3, 40)", 40),
        ("1 / 0 if n < 0 else 5", 5),
        ("0 < n <= 10 and not n == 3", 1),
        ("lambda * 2", 1.0),
        ("\n cos(pi)\n + 1", 0.0),
    ],
)
def test_expressions(text, expected):
    value = evaluate(text, {"n": 10, "lambda": 0.5})
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("widht", "Did you mean 'width'"),
        ("2 ^ 10", r"\*\*"),
        ("1.5f", "suffixes"),
        ("width > 1 ? 2 : 3", "a if c else b"),
        ("1,5", "ambiguous"),
        ("1, x", "not allowed"),
        ("width.real", "not allowed"),
        ("open(width)", "no function 'open'"),
        ("[0] * 10", "not allowed"),
        ("1 # 2", "not a number"),
        ("9 ** 9 ** 9", "too large"),
        ("1 << 10 ** 10", "too large"),
        ("1e308 * 10", "too large"),
        ("1e999", "too large"),
        ("1 // 0", "divides by zero"),
        ("(-8) ** 0.5", "no real value"),
        ("log(0)", "no real value"),
        ("sqrt(1, 2)", r"sqrt\(x\)"),
        ("-" * 500 + "1", "nest"),
        ("1+" * 1000 + "1", "1,000 characters"),
    ],
)
def test_bad_expressions_are_explained(text, message):
    with pytest.raises(Error, match=message):
        evaluate(text, {"width": 4})


@repeatable
@given(st.lists(st.sampled_from([*"()+-*/%<&,.019ni ", "**", "<<", "1e9", "min", " if ", "nan"])))
def test_any_text_gives_a_number_or_a_message(pieces):
    for i in (3, np.arange(-2, 3)):
        try:
            value = evaluate("".join(pieces), {"n": 7, "i": i})
        except Error:
            continue
        assert isinstance(value, int | float) or value.dtype.kind in "if"


@repeatable
@given(
    st.integers(-(2**62), 2**62) | st.integers(-9, 9),
    st.integers(0, 70),
    st.sampled_from(["+", "-", "*", "//", "%", "**", "<<", ">>", "&"]),
)
def test_integer_arrays_are_exact_or_refused(a, b, symbol):
    try:
        [value] = evaluate(f"a {symbol} b", {"a": np.array([a]), "b": b})
    except Error:
        assert b == 0 or abs(a) * max(b, 2) >= 2**62 or symbol in ("**", "<<")
    else:
        assert int(value) == evaluate(f"a {symbol} b", {"a": a, "b": b})


def test_sizes_are_whole_and_positive():
    assert count("n / 2", {"n": 8}) == 4
    for text, message in (("n / 3", "whole number"), ("n - 8", "too small"), ("nan", "whole")):
        with pytest.raises(Error, match=message):
            count(text, {"n": 8})


def test_parameters_follow_the_overrides_above_them():
    defaults = {"n": 4, "scale": 1.0, "cells": "n * n"}
    params = resolve(PLACE, defaults, {"n": "1e2", "scale": np.int64(3)})
    assert repr(params) == repr({"n": 100, "scale": 3.0, "cells": 10000})
    assert resolve(PLACE, defaults, {"n": 2.5})["n"] == 2.5
    with pytest.raises(Error, match="Did you mean 'scale'"):
        resolve(PLACE, defaults, {"scael": 1})
    with pytest.raises(Error, match="Cannot set 'n'"):
        resolve(PLACE, defaults, {"n": "many"})
    with pytest.raises(Error, match="above it"):
        resolve(PLACE, {"a": "b", "b": 1}, {})


def test_options_are_filled_in_split_and_normalised(tmp_path):
    text = "-D N={n * 2} -I 'my headers' '-DF(x)=x + 1' -DV={{1,2}} -O3 -cl-mad-enable -U OLD"
    kept, dropped = compiler_options.from_workload([text], {"n": 2}, Folder(tmp_path, True))
    assert kept == ["-DN=4", "-Imy headers", "-DF(x)=x + 1", "-DV={1,2}", "-cl-mad-enable", "-UOLD"]
    assert dropped == ["-O3"]
    assert (
        compiler_options.from_workload(
            [compiler_options.to_text(kept)], {}, Folder(tmp_path, True)
        )[0]
        == kept
    )


@pytest.mark.parametrize(
    "text",
    [
        "-Xclang",
        "-include x.h",
        "@more",
        "-o x",
        "-cl-std=CLC++",
        "-D",
        "-D1",
        "'-DA",
        "-I..",
        "-I=",
    ],
)
def test_other_options_are_refused(tmp_path, text):
    with pytest.raises(Error):
        compiler_options.from_workload([text], {}, Folder(tmp_path, True))


def test_the_command_line_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = Folder(tmp_path / "elsewhere", False)
    merged = compiler_options.with_command_line(["-DN=1", "-DNN=2", "-Ia"], ["N=3"], ["b"], folder)
    assert merged == (f"-I{Path.cwd() / 'b'}", "-DNN=2", "-Ia", "-DN=3")


@pytest.mark.parametrize(
    ("whole", "expected"),
    [
        ((4096,), (64,)),
        ((4,), (4,)),
        ((1000,), (50,)),
        ((202,), (101,)),
        ((1009,), (1,)),
        ((512, 512), (16, 16)),
        ((100, 100), (20, 10)),
        ((32, 32, 32), (16, 16, 1)),
    ],
)
def test_chosen_work_groups(whole, expected):
    assert local_size(whole, None, Signature("k", ())) == expected


@repeatable
@given(st.lists(st.integers(1, 1200), min_size=1, max_size=3))
def test_a_chosen_work_group_divides_the_launch_and_fits_any_gpu(whole):
    chosen = local_size(tuple(whole), None, Signature("k", ()))
    assert math.prod(chosen) <= 256
    assert not any(a % b for a, b in zip(whole, chosen, strict=True))


def test_a_required_work_group_is_honoured():
    signature = Signature("k", (), required_local=(8, 4, 1))
    assert local_size((64, 64), None, signature) == (8, 4)
    for whole, local in (((64,), None), ((64, 64), (8, 8)), ((60, 64), None)):
        with pytest.raises(Error, match=r"\[8, 4"):
            local_size(whole, local, signature)
