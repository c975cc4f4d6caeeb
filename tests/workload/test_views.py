"""Floats in raw buffers, formats of packed ones, and the integers that are judged beside them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

import fpviz
from fpviz import workload
from fpviz.compiler.ir.spans import Span
from tests.support import cuda
from tests.support.engine import assert_reference, caveats, shadowed

N = 16


def kernel(body, type="char", more=""):
    """`v` is a computed float, and `AT(type, byte)` a place in `raw`."""
    return f"""
        #pragma OPENCL FP_CONTRACT OFF
        #define AT(type, byte) *(__global type *)((__global char *)raw + (byte))
        __kernel void f(__global const float *x, __global {type} *raw, int n{more}) {{
          int i = get_global_id(0);
          float v = x[i] * x[i];
          {body};
        }}
    """


@pytest.fixture
def raw_case(write_case, rng):
    def write(body, type="char", table="shape = 256", items=N):
        x, rest = (
            rng.uniform(1, 2, items).astype("f4"),
            f"raw = {{ {table} }}\n[[launch]]\nglobal = {items}",
        )
        return write_case(kernel(body, type), workload=rest, x=x, n=N), x

    return write


def float_places(buffer):
    """The type of the float that starts at each byte."""
    places = {}
    for leaf in (leaf for leaf in buffer.element.leaves if leaf.is_float):
        rows = np.arange(buffer.size // buffer.element.size) * buffer.element.size + leaf.offset
        for index in np.ndindex(leaf.shape):
            places |= dict.fromkeys((rows + np.dot(index, leaf.strides)).astype(int), leaf.size)
    return places


def every(size, *ranges):
    return {byte: size for each in ranges for byte in range(*each)}


@pytest.mark.parametrize(
    ("body", "type", "expected"),
    [
        ("AT(float, n * 4 * (i / 8) + 4 * (i % 8)) = v", "void", every(4, (0, 256, 4))),
        ("raw[i] = as_uint(v) ^ 0x80000000u", "uint", every(4, (0, 1024, 4))),
        ("raw[i] = as_int4((double2)(v, 0))", "int4", every(8, (0, 4096, 16))),
        (
            "uint h; vstore_half2((float2)v, 0, (half *)&h); raw[i] = h",
            "uint",
            every(2, (0, 1024, 2)),
        ),
        ("raw[i] = (int2)(i, as_int(v))", "int2", every(4, (4, 2048, 8))),
        ("AT(int, 16 * i) = i; AT(double, 16 * i + 8) = v", "char", every(8, (8, 256, 16))),
        (
            "if (i < n) { AT(int, 4 * i) = i; AT(float, 4 * (n + i)) = v; }",
            "char",
            every(4, (64, 128, 4)),
        ),
        ("AT(float, 16 + 4 * atomic_inc(&AT(int, 0))) = v", "char", every(4, (16, 256, 4))),
        (
            """if (i > 3) return; AT(int, 64 * i) = i;
               for (int k = 1; k < n; k++) AT(float, 64 * i + 4 * k) = v""",
            "char",
            every(4, *((row + 4, row + 64, 4) for row in range(0, 256, 64))),
        ),
        ("raw[i] = v", "int", {}),
        ("raw[i] = as_uint(v) >> 16 & 0xff", "uint", {}),
        ("raw[i] = as_uint(v) ^ (as_int(v) >> 31 | 0x80000000u)", "uint", {}),
    ],
)
def test_a_view_is_inferred_from_the_stores(raw_case, body, type, expected):
    loaded = workload.load(raw_case(body, type, items=32 if "i < n" in body else N)[0])
    assert float_places(loaded.buffers["raw"]) == expected
    assert any("inferred" in note for note in loaded.notes) == bool(expected)


@pytest.mark.parametrize(
    "body",
    [
        "if (x[i] > 1.5f) AT(float, 4 * i) = v; else AT(int, 4 * i) = i",
        "AT(ushort, 2 * i) = as_uint(v) >> 16",
    ],
)
def test_floats_that_cannot_be_placed_are_refused_until_they_are_stated(raw_case, body):
    with pytest.raises(fpviz.Error, match=r"kernel\.cl:6:.*'raw'.*view = ") as caught:
        workload.load(raw_case(body)[0])
    assert caught.value.line == 6
    stated = workload.load(raw_case(body, table='shape = 256, view = "ushort"')[0])
    assert stated.buffers["raw"].shape == (128,)


@pytest.mark.parametrize(
    ("view", "message"),
    [
        ('"flaot"', "Did you mean 'float'"),
        ('"double"', "another type"),
        ("3", "no type"),
        ("{}", "needs 1 to"),
        ('{ a = "int[4]", b = "float at 8" }', "inside the one before"),
        ('"float[2 ** 40]"', "at most 2 GiB"),
    ],
)
def test_a_wrong_view_names_its_fault(raw_case, view, message):
    with pytest.raises(fpviz.Error, match=message):
        workload.load(raw_case("AT(float, 4 * i) = v", table=f"shape = 256, view = {view}")[0])


@pytest.mark.one_device
def test_regions_are_judged_whether_inferred_or_stated(raw_case, device):
    body = """AT(int, 4 * i) = i; AT(float, 64 + 4 * i) = v; AT(int, 128 + 4 * i) = 8 * v;
              __builtin_memcpy(raw + 192 + n * (i / 4) + 4 * (i % 4), &v, 4)"""
    view = '{ ids = "int[n]", a = "float[n]", bins = "int[n]", "b[4]" = { v = "float[4]" } }'
    for table, names in (
        ("shape = 257", ["raw.float_at_64", "raw.int_at_128", "raw.float_at_192"]),
        (f"shape = 256, view = {view}", ["raw.a", "raw.bins", "raw.b.v"]),
    ):
        case, x = raw_case(body, table=table)
        result = shadowed(case, device)
        assert list(result.outputs) == names and not caveats(result, "shadow restarted")
        for name in names[::2]:
            assert_array_equal(result.outputs[name].value.values.ravel(), x * x)
            assert_reference(result.outputs[name], x.astype("f8") ** 2)


READER = """
    __kernel void f(__global const char *raw, __global uint *y) {
      int i = get_global_id(0);
      y[i] = as_uint(3.0f * *(__global const float *)(raw + 4 * i));
    }
"""


def test_inputs_come_as_bytes_or_as_floats(write_case, tmp_path, rng):
    data = rng.uniform(1, 2, N)
    floats, y = data.astype("f4"), np.zeros(N, "u4")
    for array in (floats.view("i1"), floats, data):
        buffer = workload.load(write_case(READER, N, raw=array, y=y)).buffers["raw"]
        assert (buffer.contents().tobytes(), buffer.shape) == (floats.tobytes(), (N,))
    assert_array_equal(buffer.remainders(), data - floats)
    whole = workload.load(write_case(READER, N, raw=np.arange(N, dtype="f8"), y=y)).buffers["raw"]
    assert_array_equal(whole.contents(), range(N))
    assert whole.size == 4 * N
    for keys, expected in (
        ("fill = 1", b"\1" * 8),
        ("fill = 1.5", np.float32([1.5, 1.5])),
        ('fill = 1, view = "float"', np.float32([1, 1])),
    ):
        case = write_case(
            READER, workload=f"raw = {{ shape = 8, {keys} }}\n[[launch]]\nglobal = 2", y=y
        )
        assert workload.load(case).buffers["raw"].contents().tobytes() == bytes(expected)


def test_a_starter_fills_a_raw_input_with_floats(tmp_path):
    (tmp_path / "kernel.cl").write_text(READER)
    loaded = workload.load(tmp_path / "kernel.cl")
    floats = np.frombuffer(loaded.buffers["raw"].contents(), "f4")
    assert 'view = "float"' in loaded.text and ((floats >= 0.1) & (floats <= 1)).all()


def test_a_pipeline_has_views_and_gives_back_what_it_got(rng):
    data = rng.uniform(1, 2, N)
    pipeline = fpviz.Pipeline(READER, {"raw": data, "y": np.zeros(N, "u4")})
    pipeline.launch("f", N)
    assert_array_equal(pipeline.read("y"), (3 * data.astype("f4")).view("u4"))
    result = pipeline.analyze(samples=0, blame=False)
    assert_reference(result.outputs["y"], 3 * data.astype("f4").astype("f8"))
    records = np.zeros(N // 2, [("id", "i4"), ("v", "f4")])
    pipeline = fpviz.Pipeline(READER, {"raw": records, "y": np.zeros(N, "u4")}, views={"y": "int"})
    pipeline.launch("f", N)
    buffers = pipeline._recording.workload().buffers
    assert [buffers[name].element.dtype for name in ("raw", "y")] == [records.dtype, "i4"]


@pytest.mark.one_device
def test_a_format_reaches_floats_however_they_are_packed(tmp_path, device, rng):
    source = """
        #include <cuda_fp16.h>
        struct Item { float v; int id; };
        __global__ void f(const float *x, const double *d, const __half *h, const Item *items,
                          float *y, double *wide, Item *copies, float *sums, void *raw) {
          int i = threadIdx.x;
          int4 bits = __ldcs(reinterpret_cast<const int4 *>(x) + i / 4);
          float floats[4];
          memcpy(floats, &bits, sizeof bits);
          y[i] = floats[i % 4];
          int2 words = reinterpret_cast<const int2 *>(d)[i];
          y[16 + i] = __hiloint2double(words.y, words.x);
          __shared__ __align__(16) __half tile[16];
          if (i < 2) reinterpret_cast<float4 *>(tile)[i] = reinterpret_cast<const float4 *>(h)[i];
          __syncthreads();
          y[32 + i] = __half2float(tile[i]);
          double third = y[i] / 3.0;
          ((int2 *)wide)[i] = make_int2(__double2loint(third), __double2hiint(third));
          copies[i] = items[i];
          atomicAdd(sums + i, y[i]);
          static_cast<int *>(raw)[i] = __float_as_int(y[i] * y[i]);
        }
    """

    def narrow(numbers):
        return numbers.astype(bfloat16).astype(numbers.dtype)

    x, d = rng.uniform(1, 2, (2, N))
    x, h, items = x.astype("f4"), x.astype("f2"), np.zeros(N, [("v", "f4"), ("id", "i4")])
    items["v"], items["id"] = x, range(N)
    arrays = {"x": x, "d": d, "h": h, "items": items, "copies": np.zeros_like(items), "sums": x}
    arrays |= {"y": np.zeros((3, N), "f4"), "wide": 0 * d, "raw": np.zeros(4 * N, "u1")}
    case = cuda.write(tmp_path, source, cuda.launch(N), **arrays)
    formats = dict.fromkeys(["x", "d", "items", "wide", "sums", "raw"], "bf16") | {"h": "ieee-e5m7"}
    result = shadowed(case, device, format=formats)
    values = {name: output.value.values for name, output in result.outputs.items()}
    assert_array_equal(values["y"], [narrow(x), narrow(d), narrow(h.astype("f4"))])
    assert_reference(result.outputs["y"], [x, d, h])
    assert_array_equal(values["wide"], narrow(narrow(x).astype("f8") / 3))
    assert_array_equal(values["copies.v"], narrow(x))
    assert_array_equal(values["sums"], 2 * narrow(x))
    assert_reference(result.outputs["sums"], 2 * x)
    assert_array_equal(values["raw"], narrow(narrow(x) ** 2))
    assert not caveats(result, "shadow restarted")


def test_a_format_that_would_be_skipped_is_refused(write_case):
    source = kernel("raw[i] = ((__global char *)x)[i] * v", "float")
    case = write_case(source, N, x=np.ones(N, "f4"), raw=np.ones(N, "f4"), n=N)
    with pytest.raises(fpviz.Error, match=r"kernel\.cl:6:.*'x' cannot be given a format"):
        fpviz.analyze(case, format={"x": "bf16"})


@pytest.mark.one_device
def test_integers_are_outputs_if_floats_can_affect_them(write_case, device):
    source = """
        typedef struct { float v; int id, bin; } Cell;
        __kernel void f(__global float *x, __global Cell *cells, __global int *steps,
                        __global int *counts, __global int *ids, __global int *later) {
          int i = get_global_id(0), k = 0;
          for (float v = x[i]; v < 9.0f; v *= 1.5f) k++;
          steps[i] = k;
          atomic_inc(counts + (int)x[i]);
          ids[i] = cells[i].id;
          cells[i].id += 1;
          cells[i].bin = x[i] > 1.5f;
        }
        __kernel void g(__global Cell *cells, __global int *later) { later[0] = cells[0].bin; }
    """
    arrays = dict.fromkeys(["steps", "counts", "ids", "later"], np.zeros(N, "i4"))
    rest = '[[launch]]\nkernel = "g"\nglobal = 1'
    case = write_case(source, N, workload=rest, x=np.ones(N, "f4"), cells=np.ones((N, 3)), **arrays)
    assert list(shadowed(case, device).outputs) == [
        "cells.v",
        "cells.bin",
        "steps",
        "counts",
        "later",
    ]


AXES = st.lists(st.tuples(st.integers(0, 12), st.integers(-2, 0), st.integers(0, 3)), max_size=3)


@given(st.integers(-9, 9), AXES, st.integers(-9, 9), AXES)
def test_a_span_loses_no_member(first, first_axes, second, second_axes):
    def members(anchor, axes):
        found = {anchor}
        for step, low, high in axes:
            found = {each + step * k for each in found for k in range(low, high + 1)}
        return found

    one, other = Span.of(first, first_axes), Span.of(second, second_axes)
    pairs = [(a, b) for a in members(first, first_axes) for b in members(second, second_axes)]
    for span, numbers in (
        (one - other, {a - b for a, b in pairs}),
        (one * other, {a * b for a, b in pairs}),
        (one | other, {n for pair in pairs for n in pair}),
    ):
        assert all(span.meets(number, number) for number in numbers)
