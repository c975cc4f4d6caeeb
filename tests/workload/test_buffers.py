"""Fills and data files, for element types that are built without a compiler."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fpviz.errors import Error
from fpviz.workload import fills
from fpviz.workload.conversion import convert
from tests.support.elements import DOUBLE, FLOAT, INT, LONG, POINT, vector


@pytest.fixture
def contents(make):
    def contents(*elements, **keys):
        buffer, _ = make(*elements, **keys)
        array = buffer.contents()
        assert array.flags.c_contiguous and array.flags.writeable and array.nbytes == buffer.size
        assert array.tobytes() == buffer.contents().tobytes()
        return array

    return contents


@pytest.mark.parametrize(
    ("fill", "expected"),
    [
        (None, [[0, 0, 0], [0, 0, 0]]),
        (2.5, [[2.5] * 3] * 2),
        ("i * n", [[0, 5, 10], [15, 20, 25]]),
        ("10 * i0 + i1", [[0, 1, 2], [10, 11, 12]]),
        ("i0 == i1", [[1, 0, 0], [0, 1, 0]]),
        ("ramp(1, 2.25)", [[1, 1.25, 1.5], [1.75, 2, 2.25]]),
        ("2 ** -i1", [[1, 0.5, 0.25]] * 2),
        ("1 / i1 if i1 else inf", [[np.inf, 1, 0.5]] * 2),
    ],
)
def test_fills_of_the_index(contents, fill, expected):
    keys = {} if fill is None else {"fill": fill}
    assert_array_equal(contents(FLOAT, shape=[2, 3], **keys), expected)


def test_distributions(contents):
    def draw(fill, element=DOUBLE):
        return contents(element, shape=100_000, fill=fill)

    quantiles = [0, 0.25, 0.5, 0.75, 1]
    assert np.quantile(draw("uniform(2, 6)"), quantiles) == pytest.approx([2, 3, 4, 5, 6], abs=0.03)
    decades = np.log10(draw("loguniform(1e-2, 100)"))
    assert np.quantile(decades, quantiles) == pytest.approx([-2, -1, 0, 1, 2], abs=0.03)
    normal = draw("normal(300, 2)")
    assert (normal.mean(), normal.std()) == pytest.approx((300, 2), abs=0.03)
    assert draw("normal(0, 1) - normal(0, 1)").var() == pytest.approx(2, abs=0.05)
    assert set(draw("integers(-1, 3)", INT)) == {-1, 0, 1, 2}
    order = draw("permutation()", INT)
    assert_array_equal(np.sort(order), np.arange(100_000))
    assert abs(np.corrcoef(order, np.arange(100_000))[0, 1]) < 0.02


def test_a_stream_depends_only_on_the_seed_and_the_name(contents, monkeypatch):
    def draw(**keys):
        return contents(DOUBLE, **{"shape": 100, "fill": "normal(0, 1) * uniform(1, 2)", **keys})

    first = draw()
    assert not np.isin(first, [draw(name="y"), draw(seed=1)]).any()
    monkeypatch.setattr(fills, "_CHUNK", 7)
    assert_array_equal(draw(shape=200)[:100], first)


def test_vectors_and_structs_are_filled_by_lane_and_field(contents):
    assert_array_equal(contents(vector(3), shape=2, fill="i + lane"), [[0, 1, 2, 0], [1, 2, 3, 0]])
    assert_array_equal(contents(vector(2), shape=2, fill=["i", 7]), [[0, 7], [1, 7]])
    points = contents(POINT, shape=4, fill={"at": "uniform(1, 2)", "tag": "i"})
    assert len(np.unique(points["at"][:, :3])) == 12
    assert points["tag"].tolist() == [0, 1, 2, 3] and not points["mass"].any()


@pytest.mark.parametrize(
    ("element", "keys", "message"),
    [
        (INT, {"fill": "uniform(0, 9)"}, r"buffers\.x\.fill: .*integers\(low, high\)"),
        (LONG, {"fill": -(2**63) - 1}, "does not fit int64"),
        (INT, {"fill": 2**31}, "does not fit int32"),
        (FLOAT, {"fill": 1e39}, "overflows float32"),
        (FLOAT, {"fill": "1 / i"}, "infinite or NaN"),
        (FLOAT, {"fill": "unifrom(0, 1)"}, "Did you mean 'uniform'"),
        (FLOAT, {"fill": "normal"}, r"normal\(mean, deviation\)"),
        (FLOAT, {"fill": "uniform(1)"}, r"uniform\(low, high\)"),
        (FLOAT, {"fill": "loguniform(0, 1)"}, "0 < low"),
        (FLOAT, {"fill": [1, 2]}, "takes 1 value"),
        (POINT, {"fill": {"mas": 1}}, "Did you mean 'mass'"),
        (FLOAT, {"fill": 1, "file": "x.npy"}, "not both"),
        (FLOAT, {"dtype": "f8"}, "how to read a `file`"),
        (FLOAT, {"shape": [2**20, 2**20]}, "limit of 64 GiB"),
        (FLOAT, {"shape": None}, "`shape` or a `file`"),
        (FLOAT, {"array": np.zeros(5)}, r"file holds \[5\]"),
        (FLOAT, {"array": np.zeros((2, 3)), "shape": [3, 2]}, r"file holds \[2, 3\]"),
        (FLOAT, {"array": np.zeros(0)}, "empty"),
        (FLOAT, {"array": np.array(list("abcd"))}, "numbers are needed"),
        (FLOAT, {"array": np.array([None] * 4)}, "not a whole npy file"),
        (FLOAT, {"array": np.array([1, 2, 3, 1e300])}, "overflows float32"),
        (FLOAT, {"array": np.zeros(4), "columns": 1}, "does not apply"),
        (FLOAT, {"text": "1\n2\n", "file": "x.npy"}, "not a whole npy file"),
        (FLOAT, {"text": "1\n2\n", "file": "x.npz"}, "not a whole npz file"),
        (FLOAT, {"text": "1\n2\n", "file": "x.dat"}, "format ="),
        (FLOAT, {"text": "12345", "file": "x.bin"}, "5 bytes"),
        (INT, {"array": np.array([1, 2, 3, 4.5])}, "4.5 is not a whole number"),
        (INT, {"array": np.array([1, 2, 3, 2**40])}, "does not fit"),
        (POINT, {"array": np.zeros(4, [("at", "f4", 3)])}, "lacks the field 'tag'"),
        (vector(3), {"array": np.zeros(12), "shape": None}, "three or four"),
        (vector(4), {"array": np.zeros((4, 3))}, "takes 4 numbers"),
    ],
)
def test_mistakes_are_refused_at_load(make, element, keys, message):
    with pytest.raises(Error, match=message):
        make(element, **{"shape": 4, **keys})


def test_loading_takes_no_memory_for_the_contents(make, tmp_path):
    np.lib.format.open_memmap(tmp_path / "big.npy", "w+", "f4", (2**24,)).flush()
    tracemalloc.start()
    made = [make(FLOAT, file="big.npy"), make(INT, shape=2**30, fill="permutation()")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [buffer.size for buffer, _ in made] == [2**26, 2**32] and peak < 2**22


@pytest.mark.parametrize("order", ["<", ">"])
def test_the_same_format_is_passed_bit_for_bit(contents, order):
    bits = np.array([[1, 0x7FC00001, 0xFF800001], [0x80000000, 0x7F800001, 7]], f"{order}u4")
    stored = np.asfortranarray(bits.view(f"{order}f4"))
    assert_array_equal(contents(FLOAT, array=stored).view("u4"), bits)


def test_only_rounding_gets_a_note(make):
    for exact in (np.array([0.5, np.nan, np.inf]), np.arange(3), np.array([True])):
        assert make(FLOAT, array=exact)[1] == []
    buffer, [note] = make(FLOAT, array=np.array([0.5, 0.1, 1e-60]))
    assert "2 of 3 values were rounded from float64 to float32" in note
    assert_array_equal(buffer.contents(), np.array([0.5, 0.1, 0], "f4"))
    assert "2 of 3" in make(DOUBLE, array=np.array([2**53, 2**53 + 1, 2**63 - 1]))[1][0]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.integers(-(2**64), 2**64) | st.floats(), st.sampled_from(["i1", "u4", "i8", "u8"]))
def test_an_integer_conversion_is_exact_or_refused(value, dtype):
    limits = np.iinfo(dtype)
    if limits.min <= value <= limits.max and value == int(value):
        assert int(convert(value, dtype)) == value
    else:
        with pytest.raises(Error):
            convert(value, dtype)


def test_vectors_come_from_lanes_flat_or_complex_arrays(make, contents):
    rows = np.arange(12, dtype="f4").reshape(4, 3)
    padded = np.pad(rows, [(0, 0), (0, 1)])
    for keys in ({"array": rows}, {"array": padded}, {"array": rows.ravel(), "shape": 4}):
        assert_array_equal(contents(vector(3), **keys), padded)
    assert make(vector(4), array=padded.ravel())[0].shape == (4,)
    assert_array_equal(contents(vector(2), array=np.array([1 + 2j, 3], ">c8")), [[1, 2], [3, 0]])


def test_structs_come_by_field_name_or_by_position(contents):
    expected = np.zeros(2, POINT.dtype)
    expected[:] = [([1, 2, 3, 0], 4, 0.1), ([5, 6, 7, 0], 8, 0.2)]
    records = np.array(
        [(0.1, 4, [1, 2, 3]), (0.2, 8, [5, 6, 7])],
        [("mass", ">f8"), ("tag", "i8"), ("at", "f8", 3)],
    )
    for keys in (
        {"array": expected},
        {"array": records},
        {"array": np.array([[1, 2, 3, 4, 0.1], [5, 6, 7, 8, 0.2]])},
        {"text": "name,Mass,tag,at.x,at.y,at.z\na,0.1,4,1,2,3\nb,0.2,8,5,6,7\n"},
    ):
        assert contents(POINT, **keys).tobytes() == expected.tobytes()


def test_npz_and_raw_files(make, contents, tmp_path):
    np.savez_compressed(tmp_path / "all.npz", x=[1.0, 2.0], other=[3.0])
    assert contents(FLOAT, file="all.npz").tolist() == [1, 2]
    assert contents(FLOAT, file="all.npz", key="other").tolist() == [3]
    with pytest.raises(Error, match="Did you mean 'other'"):
        make(FLOAT, file="all.npz", key="others")
    (tmp_path / "x.BIN").write_bytes(np.arange(4, dtype="f4").tobytes())
    assert contents(vector(2), file="x.BIN").tolist() == [[0, 1], [2, 3]]
    assert contents(DOUBLE, file="x.BIN", dtype="float", shape=[2, 2]).tolist() == [[0, 1], [2, 3]]
    (tmp_path / "x.dat").write_bytes(b"head" + np.array([5, 6], ">f8").tobytes())
    assert contents(FLOAT, file="x.dat", format="raw", dtype=">f8", skip=4).tolist() == [5, 6]


def test_a_file_that_changes_after_loading_is_refused(make, tmp_path):
    buffer, _ = make(FLOAT, array=np.zeros(4, "f4"))
    np.save(tmp_path / "x.npy", np.zeros(5, "f4"))
    with pytest.raises(Error, match="changed"):
        buffer.contents()


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("1.5,2\n-3,400\n", {}),
        ("\ufeffa,b\r\n1.5,2\r\n\r\n-3,4E2\r\n,\r\n", {}),
        ("Run 7\n\na;b;\n1.5;2;\n-3;400;", {}),
        ("# a b\n  1.5   2\n  -3  400\n", {}),
        ('"a"\t"b"\n"1.5"\t"2"\n"-3"\t"400"\n', {}),
        ("1.5 , 2\n−3 , +400\n", {}),
        ("a;b\n1,5;2\n-3;400\n", {"decimal": ","}),
        ("id,B,a\nfirst,2,1.5\nsecond,400,-3\n", {"columns": ["a", "b"]}),
        (",a,b\n0,1.5,2\n1,-3,400\n", {"columns": [2, 3]}),
        ("2,2\n1.5,2\n-3,400\n", {"skip": 1}),
    ],
)
def test_tables_as_people_save_them(contents, text, keys):
    assert contents(FLOAT, text=text, **keys).tolist() == [[1.5, 2], [-3, 400]]


def test_a_table_keeps_wide_integers_and_the_sign_of_zero(contents):
    assert contents(LONG, text=f"id\n{2**62 + 1}\n2\n").tolist() == [2**62 + 1, 2]
    assert np.signbit(contents(FLOAT, text="-0\n0\n")).tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1,234;2\n", "'1,234' on line 2 .*decimal"),
        ("x\n1,5\n2,25\n", "decimal comma"),
        ("1,5\n2,25\n", "decimal comma"),
        ("x\n#DIV/0!\n2\n", "on line 2 is not a number"),
        ("x\nabout 1.5\n2\n", "line 2 has 2"),
        ('x\n""\n2\n', "Line 2 has an empty cell"),
        ("a,b\n1,\n2,\n", "Line 2 has an empty cell"),
        ("1,2\n3\n4,5\n", "Line 2 has 1 cell"),
        ("1,2\n3,\n", "Line 2 has an empty cell"),
        ("1.O\n2\n", "'1.O' on line 1"),
        ("NA\n2\n", "'NA' on line 1"),
        ("1\n#N/A\n2\n", "'#N/A' on line 2"),
        (",a\n0.5,1.5\n1.5,2.5\n", "row numbers"),
        ("1e400\n", "overflows"),
        ("a,b\n", "no numbers"),
        ("1\0,\x002\0", "UTF-16"),
    ],
)
def test_an_unclear_table_names_the_cause(make, text, message):
    with pytest.raises(Error, match=message):
        make(FLOAT, text=text)


def test_a_buffer_passed_as_several_types(make):
    buffer, [note] = make(vector(4), FLOAT, shape=8)
    assert buffer.size == 32 and "counts float" in note
    with pytest.raises(Error, match='type = "int"'):
        make(INT, FLOAT, shape=8)
    assert make(INT, FLOAT, shape=8, type="float")[0].element == FLOAT
    with pytest.raises(Error, match="formats differ"):
        make(DOUBLE, FLOAT, shape=8, type="float")
