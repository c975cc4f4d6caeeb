"""Emulated formats and roundings, against ml_dtypes and exact fractions."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import fpviz
from fpviz.compiler.ir.formats import FORMATS, parse_format, parse_rounding
from fpviz.plots.captions import terms
from fpviz.studies.sweeps.axes import make_axes

DTYPES = {
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e5m2": ml_dtypes.float8_e5m2,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "ieee-e4m3": ml_dtypes.float8_e4m3,
    "ieee-e3m4": ml_dtypes.float8_e3m4,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
}
OPERATIONS = """
    __kernel void f(__global const real *a, __global const real *b, __global real4 *y) {
      real p = a[get_global_id(0)], q = b[get_global_id(0)];
      y[get_global_id(0)] = (real4)(p + q, p * q, p / q, fma(p, q, p));
    }
"""
QUICK = {"samples": 0, "blame": False}


def operations(write_case, a, b):
    source = OPERATIONS.replace("real", "float" if a.dtype == "f4" else "double")
    return write_case(source, len(a), a=a, b=b, y=np.zeros((len(a), 4), a.dtype))


def exact(a, b):
    pairs = [(Fraction(float(p)), Fraction(float(q))) for p, q in zip(a, b, strict=True)]
    return [[p + q, p * q, p / q, p * q + p] for p, q in pairs]


def neighbours(x, format):
    """Below and above, with no upper limit on the exponent."""
    exponent = x.numerator.bit_length() - x.denominator.bit_length()
    exponent -= abs(x) < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, format.smallest_exponent) - format.precision + 1)
    return math.floor(x / step) * step, math.ceil(x / step) * step, step


def rounded(x, format, mode):
    low, high, step = neighbours(x, format)
    picks = {"up": high, "down": low, "zero": low if x > 0 else high}
    result = picks.get(mode, round(x / step) * step)
    if abs(result) <= format.largest:
        return float(result)
    outward = mode == "nearest" or mode == ("up" if x > 0 else "down")
    return (math.inf if outward else format.largest) * (1 if x > 0 else -1)


@pytest.mark.one_device
def test_formats_round_inputs_and_results_as_ml_dtypes_does(write_case, rng, device):
    for name, dtype in DTYPES.items():
        limits, format = ml_dtypes.finfo(dtype), parse_format(name)
        assert (format.largest, format.smallest) == (float(limits.max), limits.smallest_subnormal)
        span = np.log2([format.smallest / 4, min(format.largest * 4, 3e38)])
        a, b = (rng.choice([-1, 1], (2, 512)) * 2 ** rng.uniform(*span, (2, 512))).astype("f4")
        b[::2] = rng.uniform(0.5, 2, 256)
        result = fpviz.analyze(operations(write_case, a, b), device, format=name, **QUICK)
        with np.errstate(all="ignore"):
            p, q = (x.astype(dtype).astype("f8") for x in (a, b))
            wide = np.stack([p + q, p * q, p / q], axis=1)
            # These formats have no NaN, and ml_dtypes makes one a zero.
            expected = np.where(
                np.isnan(wide), np.nan, wide.astype("f4").astype(dtype).astype("f4")
            )
        y = result.outputs["y"]
        np.testing.assert_array_equal(y.value[:, :3], expected, name)
        finite = np.isfinite(expected[:, 1])
        error = expected[:, 1] - a.astype("f8") * b
        np.testing.assert_allclose(y.error.values[finite, 1], error[finite], rtol=1e-12)
        assert set(result.sites.op.values) >= {"load", "store"} and result.faithful
        assert result.sites.error_bits_max.max() <= format.precision == y.attrs["precision"]


@pytest.mark.parametrize(("dtype", "name"), [("f4", "fp32"), ("f4", "tf32"), ("f8", "fp64")])
@pytest.mark.one_device
def test_directed_roundings_round_once(write_case, rng, device, dtype, name):
    format = FORMATS[name]
    reach = 70 if dtype == "f4" else 400
    a, b = rng.choice([-1, 1], (2, 256)) * 2 ** rng.uniform(-reach, reach, (2, 256))
    a[:32], b[:16] = 2.0 ** rng.integers(-5, 5, 32), 2.0**-60
    a, b = (np.array([rounded(Fraction(x), format, "nearest") for x in v], dtype) for v in (a, b))
    case = operations(write_case, a, b)
    for mode in ("nearest", "up", "down", "zero"):
        y = fpviz.analyze(case, device, format=name, rounding=mode, **QUICK).outputs["y"]
        expected = [[rounded(x, format, mode) for x in row] for row in exact(a, b)]
        np.testing.assert_array_equal(y.value, expected, mode)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_ud_moves_the_nearest_result_by_one_place_as_prism_does(write_case, dtype):
    limits = np.finfo(dtype)
    tiny, below_one = limits.smallest_subnormal, 1 - limits.epsneg
    pairs = [(1, 1), (1, -1), (0.1, 0.7), (-3, 0), (tiny, 0), (limits.smallest_normal, 0)]
    pairs += [(below_one, limits.epsneg * 0.75), (limits.max, 0), (limits.max, limits.max)]
    a, b = np.repeat(np.array(pairs, dtype), 64, axis=0).T.copy()
    y = fpviz.analyze(operations(write_case, a, b), rounding="ud", **QUICK).outputs["y"]
    with np.errstate(over="ignore"):
        nearest = a + b
    bits = dtype.replace("f", "i")
    moves = (y.value.values[:, 0].copy().view(bits) - nearest.view(bits)).reshape(-1, 64)
    assert [set(row) for row in moves.tolist()] == [
        {-1, 1} if 0 < abs(each) < np.inf else {0} for each in nearest[::64]
    ]


def test_saturation(write_case):
    a = np.array([300, -300, np.inf, 1], "f4")
    y = fpviz.analyze(operations(write_case, a, a), format="e4m3-sat", **QUICK).outputs["y"]
    np.testing.assert_array_equal(y.value[:, 0], [448, -448, 448, 2])


def sums(write_case, a, b, **settings):
    case = operations(write_case, np.full(4096, a, "f4"), np.full(4096, b, "f4"))
    y = fpviz.analyze(case, samples=4, blame=False, **settings).outputs["y"]
    return y.value.values[:, 0].astype("f8"), y.samples.values[..., 0].astype("f8")


@pytest.mark.parametrize(
    ("rounding", "chance"), [("stochastic", 7 / 16), ("stochastic:2", 1 / 4), ("random", 1 / 2)]
)
def test_random_roundings(write_case, rounding, chance):
    for drawn in sums(write_case, 1, 7 * 2.0**-14, format="fp16", rounding=rounding):
        assert set(np.unique(drawn)) == {1, 1 + 2.0**-10}
        assert abs((drawn > 1).mean() - chance) < 0.035
    assert (sums(write_case, 1, 0.5, format="fp16", rounding=rounding)[1] == 1.5).all()


def test_samples_of_a_deterministic_format_are_stochastic(write_case):
    value, samples = sums(write_case, 1, 2.0**-12, format="fp16")
    assert (value == 1).all() and abs((samples > 1).mean() - 0.25) < 0.02


@pytest.mark.slow
def test_monte_carlo_arithmetic(write_case):
    """Each noise is uniform over one unit in place t of its number."""
    unit = 2.0**-9
    for mode, units in (("rr", [2]), ("pb", [1, 1]), ("mca", [1, 1, 2])):
        _, samples = sums(write_case, 1.2, 1.7, rounding=f"{mode}:10")
        assert samples.mean() == pytest.approx(2.9, abs=1e-4)
        assert samples.std() == pytest.approx(unit * math.hypot(*units) / 12**0.5, rel=0.03)
    assert (sums(write_case, 1.25, 1.5, rounding="rr:10")[1] == 2.75).all()


LINES = """
    __kernel void f(__global const float *x, __global float *y) {
      float v = x[get_global_id(0)];
      float near = v + 1024.0f;
      float back = near - 1024.0f;
      y[get_global_id(0)] = back * 0.3f;
    }
"""


@pytest.mark.slow
def test_a_format_for_one_line_one_site_or_one_buffer(write_case, rng):
    x = rng.uniform(1, 2, 256).astype("f4")
    case = write_case(LINES, 256, x=x, y=0 * x)
    back, factor = (x + np.float32(1024)) - np.float32(1024), np.float32(0.3)

    def half(numbers):
        return np.asarray(numbers).astype("f2").astype("f4")

    expected = {
        "3": (half(half(x) + 1024) - 1024) * factor,
        "kernel.cl:5:30": half(half(back) * half(factor)),
        "y": half(back * factor),
        "x": ((half(x) + np.float32(1024)) - np.float32(1024)) * factor,
    }
    for where, values in expected.items():
        result = fpviz.analyze(case, format={where: "fp16"}, samples=0)
        np.testing.assert_array_equal(result.outputs["y"].value, values, where)
        narrowed = result.sites.format == "fp16"
        assert narrowed.sum() == 1
        assert float(result.sites.blame[narrowed].sum()) == pytest.approx(1, abs=0.05)
    with pytest.raises(fpviz.Error, match=r"'1' has no floating-point operation.*x, y"):
        fpviz.analyze(case, format={1: "fp16"})
    with pytest.raises(fpviz.Error, match=r"kernel.cl:2:.*cannot hold every fp64"):
        fpviz.analyze(case, format="fp64")


@pytest.mark.slow
def test_the_bits_that_each_line_needs(write_case, rng):
    x = rng.uniform(1, 2, 256).astype("f4")
    case = write_case(LINES, 256, x=x, y=0 * x)
    needs = fpviz.bits_needed(case, 1e-3)
    assert needs.line.values.tolist() == [2, 3, 4, 5]
    for line, bits in zip(needs.line.values, needs.bits.values, strict=True):
        enough, too_few = (
            fpviz.analyze(case, format={line: f"ieee-e8m{b - 1}"}, **QUICK).error
            for b in (bits, bits - 1)
        )
        assert enough <= 1e-3 < too_few
    assert needs.bits[1] - needs.bits[0] in (10, 11)


def test_names():
    assert parse_format(" FP8-E4M3 ") == FORMATS["e4m3"] != parse_format("ieee-e4m3")
    assert parse_format("e6m9").precision == 10
    assert parse_rounding("Toward_Zero").name == "zero"
    assert parse_rounding("average:3").name == "stochastic:3"
    for parse, text in [(parse_format, "fp8"), (parse_format, "e12m3"), (parse_rounding, "up:3")]:
        with pytest.raises(fpviz.Error):
            parse(text)


STORED = """
    __kernel void f(__global const float *a, __global const float *b, __global float *y) {
      int i = get_global_id(0);
      float sum = 0;
      for (int j = 0; j < 16; j++) sum += a[16 * i + j];
      y[i] = sum - b[i];
    }
"""


@pytest.mark.parametrize("name", ["bf16", "e4m3", "e5m2"])
def test_a_storage_format_rounds_buffers_and_computes_in_float(write_case, name):
    a, b = np.split(np.random.default_rng(0).uniform(0.1, 1, 17 * 64).astype("f4"), [16 * 64])
    case = write_case(STORED, 64, a=a, b=b, y=np.zeros(64, "f4"))
    result = fpviz.analyze(case, format=f"{name}-storage", **QUICK)

    def stored(values):
        return values.astype(DTYPES[name]).astype("f4")

    sums = stored(a).reshape(64, 16).cumsum(axis=1, dtype="f4")[:, -1]
    output, precision = result.outputs["y"], ml_dtypes.finfo(DTYPES[name]).nmant + 1
    np.testing.assert_array_equal(output.value, stored(sums - stored(b)))
    assert output.attrs["budget"] == pytest.approx(2 ** (-0.72 * precision))
    assert f"The storage is emulated ({name}-storage)" in terms(result)


def test_a_storage_format_has_one_name_and_must_round_something(write_case):
    [axis] = make_axes({"format": "BFloat16_storage, e4m3-storage-sat, bf16"})
    assert axis.values == ("bf16-storage", "e4m3-sat-storage", "bf16")
    a = np.ones(16, "f4")
    with pytest.raises(fpviz.Error, match="would change nothing"):
        source = STORED.replace("float sum = 0;", "float sum = i;")
        fpviz.analyze(write_case(source, 1, a=a, b=a, y=a), format={3: "bf16-storage"}, **QUICK)
