"""Data as other tools save it, and what is rounded off it on the way into a buffer."""

import gzip
import io
import pickle
import tracemalloc
from fractions import Fraction

import h5py
import numpy as np
import pandas as pd
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

from fpviz.compiler.ir.signature import Element
from fpviz.errors import Error
from fpviz.workload.narrow_floats import with_formats
from tests.support.elements import DOUBLE, FLOAT, INT, POINT, scalar, vector

HALF = scalar("half", "float16")
BFLOAT = Element("__nv_bfloat16", FLOAT.dtype, FLOAT.leaves, "bf16")
TABLE = np.array([[1.5, 2.0, -0.25], [3.0, 4.5, 6.0]])


def lines(values, form="{}"):
    return "".join(form.format(value) + "\n" for value in values)


@pytest.mark.parametrize("source", ["f8", ">f8", "i8", "u8", "i4", "longdouble"])
@pytest.mark.parametrize("element", [FLOAT, DOUBLE, BFLOAT], ids=lambda element: element.name)
def test_contents_and_remainders_add_up_to_the_data(make, rng, source, element):
    if source in ("i8", "u8", "i4"):
        data = rng.integers(np.iinfo(source).min, np.iinfo(source).max, (3, 5), source)
        data[0, 0] = np.iinfo(source).max
    else:
        data = (rng.normal(size=(3, 5)).astype(source) / 3).astype(source)
    buffer = with_formats({"x": make(element, array=np.asfortranarray(data))[0]})[0]["x"]
    exact = [Fraction(*value.as_integer_ratio()) for value in data.ravel().tolist()]
    lost = [float(x - Fraction(float(y))) for x, y in zip(exact, buffer.contents().flat)]  # noqa: B905
    assert (buffer.remainders().tolist() if buffer.remainders else [0] * 15) == lost
    assert (buffer.remainders is not None) == any(lost)


def test_remainders_go_leaf_by_leaf_and_leave_out_padding(make, rng):
    rows = rng.normal(size=(6, 4))
    lost = rows - rows.astype("f4")
    assert_array_equal(make(vector(3), array=rows)[0].remainders(), lost[:, :3].ravel())
    assert_array_equal(make(vector(2), array=rows.view("c16"))[0].remainders(), lost.ravel())
    points = np.insert(rows, 3, range(6), axis=1)
    for keys in ({"array": points}, {"text": pd.DataFrame(points).to_csv()}):
        assert_array_equal(make(POINT, **keys)[0].remainders(), [*lost[:, :3].flat, *[0] * 6])


def test_nothing_is_lost_from_fills_exact_values_or_specials(make):
    assert make(FLOAT, shape=4, fill="uniform(0, 1)")[0].remainders is None
    assert make(HALF, array=np.array([0.5, np.inf, np.nan]))[0].remainders is None
    assert make(BFLOAT, array=np.float32([0.1]).astype(bfloat16).astype("f4"))[0].remainders is None
    assert make(FLOAT, array=np.array([np.inf, 1e-60]))[0].remainders().tolist() == [0, 1e-60]


@pytest.mark.parametrize("form", ["{!s}", "{:.9g}", "{:.18e}", "{:.12g}", "{:.50f}"])
def test_text_that_spells_floats_is_those_floats(make, rng, form):
    floats = rng.integers(0, 0x7F000000, 3000, "u4").view("f4")
    floats = np.concatenate([np.float32(2.0 ** np.arange(-100, 128)), floats[floats > 1e-30]])
    buffer, notes = make(FLOAT, text=lines(floats, form))
    assert (buffer.remainders, notes) == (None, [])
    assert_array_equal(buffer.contents(), floats)
    floats = rng.uniform(1, 2, 50).astype("f4")
    as_text, as_array = make(HALF, text=lines(floats, form))[0], make(HALF, array=floats)[0]
    assert_array_equal(as_text.remainders(), as_array.remainders())


@pytest.mark.parametrize(
    ("element", "cells"),
    [
        (FLOAT, ["0.5"] * 30_000 + ["1700000123"]),
        (FLOAT, ["1700001000"]),
        (FLOAT, ["1000.100000"]),
        (FLOAT, [str(2**62 + 1)]),
        (HALF, ["1000.1"]),
        (DOUBLE, ["1700000000.123456789"]),
    ],
    ids=lambda given: given[-1] if isinstance(given, list) else given.name,
)
def test_text_with_more_digits_than_its_float_loses_them(make, element, cells):
    buffer, _ = make(element, text=lines(cells))
    lost = Fraction(cells[-1]) - Fraction(float(buffer.contents()[-1]))
    assert buffer.remainders()[-1] == pytest.approx(float(lost), rel=1e-3)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (pd.DataFrame(TABLE).to_csv(), {}),
        (pd.DataFrame(TABLE).to_csv(sep="\t"), {"columns": [2, 3, 4]}),
        (pd.DataFrame(TABLE).to_csv(sep=" "), {}),
        (pd.DataFrame(TABLE, ["a", "b"], list("xyz")).to_csv(), {}),
        (pd.DataFrame(TABLE).to_csv(index=False), {"shape": [2, 3]}),
        (pd.DataFrame(TABLE).to_csv(index=False), {"skip": 1}),
        ('"V1" "V2" "V3"\n"1" 1.5 2 -0.25\n"7" 3 4.5 6\n', {}),
        ("a b c\n1 1.5 2 -0.25\n2 3 4.5 6\n", {"columns": ["a", "b", "c"]}),
        (",0,1,2,\n0,1.5,2,-0.25,\n1,3,4.5,6,\n", {}),
        (",a,,b,c\n,1.5,,2,-0.25\n,3,,4.5,6\n", {}),
        ('"1" 1.5 2 -0.25\n"2" 3 4.5 6\n', {}),
        ('"","V1","V2","V3"\n"1",1.5,2,-0.25\n"2",3,4.5,6\n', {}),
        ('"";"V1";"V2";"V3"\n"1";1,5;2;-0,25\n"2";3;4,5;6\n', {"decimal": ","}),
    ],
)
def test_pandas_and_r_label_no_data(make, text, keys):
    assert_array_equal(make(FLOAT, text=text, **keys)[0].contents(), TABLE)


def test_a_first_row_that_may_be_a_header_is_never_guessed_in_silence(make):
    for text in ("0\n1.5\n2.5\n", "0,1\n0.5,0.25\n", "a b\n1 0.5 2\n2 1.5 3\n"):
        with pytest.raises(Error, match=r"x\.csv.*skip = 1"):
            make(FLOAT, text=text)
    for keys in ({"skip": 0}, {"shape": 3}):
        assert make(FLOAT, text="0\n1.5\n2.5\n", **keys)[0].contents().tolist() == [0, 1.5, 2.5]
    assert make(FLOAT, text="0\n0.5\n1\n")[0].contents().tolist() == [0, 0.5, 1]
    offsets, [note] = make(INT, text="0\n3\n7\n")
    assert offsets.contents().tolist() == [0, 3, 7] and "skip = 1" in note


def saved(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def hdf5(stream):
    with h5py.File(stream, "w") as file:
        file["x"] = TABLE


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_numpys_files_are_known_under_any_name(make, tmp_path, save):
    for name in ("x.bin", "x.txt", "x"):
        (tmp_path / name).write_bytes(saved(lambda stream: save(stream, TABLE)))
        assert_array_equal(make(FLOAT, file=name)[0].contents(), TABLE)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (saved(hdf5), "HDF5"),
        (gzip.compress(TABLE.tobytes()), "gzip"),
        (pickle.dumps(TABLE), "pickle"),
        (b"x,y\n1.5,2\n3,4.5\n", "text"),
        (b"\x30\0\0\0" + TABLE.tobytes() + b"\x30\0\0\0", "Fortran"),
        (saved(lambda stream: np.save(stream, TABLE)), "npy"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_other_files_are_not_taken_for_raw_numbers(make, tmp_path, data, cause):
    (tmp_path / "x.dat").write_bytes(data := data + bytes(-len(data) % 4))
    with pytest.raises(Error, match=rf"x\.dat.*{cause}.*skip = 0"):
        make(FLOAT, file="x.dat", format="raw")
    assert make(FLOAT, file="x.dat", format="raw", skip=0)[0].contents().tobytes() == data


def test_printable_floats_are_still_raw(make, tmp_path):
    np.full(64, 0.7, "f4").tofile(tmp_path / "x.bin")
    assert_array_equal(make(FLOAT, file="x.bin")[0].contents(), np.float32(0.7))


def test_a_long_table_takes_little_memory_and_names_a_late_fault(make, tmp_path, rng):
    table = rng.normal(size=(40_000, 3))
    text = pd.DataFrame(table).to_csv().replace("\n20000,", "\n# a,b,c,d\n,,,\n20000,")
    (tmp_path / "x.csv").write_text(text)
    tracemalloc.start()
    buffer, _ = make(DOUBLE, file="x.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(buffer.contents(), table)
    assert peak < 2 * len(text)
    for row, cause in (
        ("1,2,3", "has 3 cell"),
        ("1,2,x,4", "not a number"),
        ("1,2,3,1e999", "over"),
    ):
        with pytest.raises(Error, match=f"ine 40004 .*{cause}"):
            make(DOUBLE, text=text + row)
