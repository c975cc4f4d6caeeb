"""At sites the reference follows the value's decisions; at outputs it takes its own."""

import numpy as np
import pytest

from tests.support.cuda import launch, write
from tests.support.engine import (
    DTYPES,
    caveats,
    line_of,
    precision,
    shadowed,
    sites_at,
    slow_but,
    typed,
)

# Each expression of `v`, and the same in NumPy.
DECISIONS = {
    "v < 3 ? v : 10": lambda v: np.where(v < 3, v, 10),
    "v == 3": lambda v: v == 3,
    "isgreaterequal(v, (real)3)": lambda v: v >= 3,
    "(int)v": np.trunc,
    "(ulong)v": np.trunc,
    "convert_char_sat_rtp(v)": np.ceil,
    "convert_long_rtn(-v)": lambda v: np.floor(-v),
    "floor(v)": np.floor,
    "ceil(v)": np.ceil,
    "trunc(-v)": lambda v: np.trunc(-v),
    "rint(v + (real)0.5)": lambda v: np.rint(v + 0.5),
    "round(v + (real)0.5)": lambda v: np.floor(v + 1),
    "step((real)3, v)": lambda v: v >= 3,
    "sign(v - 3)": lambda v: np.sign(v - 3),
    "signbit(v - 3)": lambda v: v < 3,
    "ilogb(v - 1)": lambda v: np.floor(np.log2(v - 1)),
    "logb(v - 1)": lambda v: np.floor(np.log2(v - 1)),
    "fract(v, &whole)": lambda v: v - np.floor(v),
    "modf(-v, &whole)": lambda v: np.trunc(v) - v,
    "fmod(v, (real)1.5)": lambda v: np.fmod(v, 1.5),
    "remainder(v, (real)2)": lambda v: v - 2 * np.rint(v / 2),
    "frexp(v - 1, &power)": lambda v: np.frexp(v - 1)[0],
}


@pytest.mark.parametrize("type", ["float", "double"])
@pytest.mark.one_device
def test_flips_are_counted_and_outputs_get_a_free_run(write_case, device, type):
    dtype = DTYPES[type]
    lines = "".join(
        f"  y[{len(DECISIONS)} * i + {k}] = {text};  // decision {k}.\n"
        for k, text in enumerate(DECISIONS)
    )
    source = f"""
        __kernel void f(__global const real *x, __global real *y, real large) {{
          int i = get_global_id(0), power;
          real v = (x[i] + large) - large, whole;
        {lines}}}
    """
    # The sum keeps eighths, so the first two become 3 and the rest stay on their side of it.
    x = np.array([3 - 2**-6, 3 + 2**-6, 3.27, 2.74, 3], dtype)
    large = 2.0 ** (precision(dtype) - 4)
    y = np.zeros((5, len(DECISIONS)), dtype)
    case = write_case(typed(source, type, device), 5, x=x, y=y, large=large)
    result, v = shadowed(case, device), np.array([3, 3, 3.25, 2.75, 3])
    for k, (text, function) in enumerate(DECISIONS.items()):
        value, reference = (function(each).astype("f8") for each in (v, x.astype("f8")))
        np.testing.assert_array_equal(result.outputs["y"].value[:, k], value, text)
        np.testing.assert_array_equal(result.outputs["y"].error[:, k], value - reference, text)
        flips = result.tiles.flips.sel(site=sites_at(result, case, f"decision {k}.").site)
        np.testing.assert_array_equal(flips.sum("site"), abs(value - reference) > 0.4, text)


@pytest.mark.one_device
def test_after_a_flip_sites_are_measured_on_the_values_path(write_case, device):
    source = """
        __kernel void f(__global const float *x, __global float *y) {
          float v = (x[0] + 0x1p20f) - 0x1p20f, whole;
          if (v >= 3.0f)
            y[0] = x[0] * 2.0f;              // taken
          else
            y[0] = x[0] * 4.0f;              // passed over
          y[1] = floor(v) * 2.0f;            // floor
          y[2] = fmod(v, 1.5f) + 2.0f;       // fmod
          y[3] = fract(v, &whole) + 2.0f;    // fract
        }
    """
    case = write_case(source, 1, x=np.array([3 - 2**-6], "f4"), y=np.zeros(4, "f4"))
    result = shadowed(case, device)
    assert sites_at(result, case, "passed over").executions.item() == 0
    assert sites_at(result, case, "taken").error_bits_max.item() == 0
    assert sites_at(result, case, "// floor").error_bits_max.max() == 0
    for marker in ("// fmod", "// fract"):  # 2 against 2 - 2⁻⁶, whose ulp is 2⁻²³.
        addition = sites_at(result, case, marker).isel(site=1)
        assert addition.error_bits_max == pytest.approx(np.log2(1 + 2**17))
    assert result.outputs["y"].error[0] == -2 * (3 - 2**-6)


def test_a_free_run_takes_its_own_trips_and_addresses(write_case, device):
    source = """
        __kernel void f(__global const float *x, __global float *y, __global int *trips) {
          int n = 0;
          for (float t = 0.0f; t < x[0]; t += x[1]) n++;
          y[n - 990] = 1.0f;
          trips[0] = n;
        }
    """
    x, counts = np.array([100, 0.1], "f4"), []
    for dtype in ("f4", "f8"):
        counts.append(int(np.argmax(np.cumsum(np.full(2000, x[1]), dtype=dtype) >= 100)) + 1)
    assert counts[0] != counts[1]
    buffers = {"x": x, "y": np.zeros(20, "f4"), "trips": np.zeros(1, "i4")}
    result = shadowed(write_case(source, 1, header='outputs = ["y", "trips"]', **buffers), device)
    value, reference = np.eye(20)[np.subtract(counts, 990)]
    np.testing.assert_array_equal(result.outputs["y"].error, value - reference)
    assert result.outputs["trips"].error.item() == counts[0] - counts[1]


@pytest.mark.parametrize(
    "harm", ["y[(int)(3.0f - v > 0) * 99] = v;", "while (v != 3.0f) y[0] += v;"]
)
@pytest.mark.one_device
def test_a_free_run_that_fails_leaves_the_errors_unknown(write_case, device, harm):
    source = f"""
        __kernel void f(__global const float *x, __global float *y) {{
          float v = (x[0] + 0x1p20f) - 0x1p20f;
          {harm}   // harm
        }}
    """
    case = write_case(source, 1, x=np.array([3 - 2**-6], "f4"), y=np.zeros(1, "f4"))
    result = shadowed(case, device)
    assert np.isnan(result.outputs["y"].error.item()) and result.error == np.inf
    assert line_of(case, "harm") in [c.line for c in caveats(result, "unreliable reference")]


@pytest.mark.one_device
@pytest.mark.parametrize("type", slow_but(["float", "double"], "float"))
def test_a_magic_number_rounds_on_purpose(write_case, device, type):
    dtype, integer = DTYPES[type], {"float": "int", "double": "long"}[type]
    source = f"""
        __kernel void f(__global const real *x, __global real *y, real large) {{
          int i = get_global_id(0);
          const real unit = 1L << {precision(dtype) - 1}, magic = unit + unit / 2;
          real v = (x[i] + large) - large, signed_unit = copysign(unit, v);
          volatile real kept = v + magic;
          y += 6 * i;
          y[0] = (v + magic) - magic;                                // plain
          y[1] = (v - magic) + magic;
          y[2] = (v + signed_unit) - signed_unit;
          y[3] = -(magic + 126 - fma(v, (real)1, magic + 126));
          y[4] = kept - magic;
          y[5] = as_{integer}(v + magic) - as_{integer}(magic);
        }}
    """
    # The sum keeps eighths, so the last becomes a tie, and goes to 2 in place of 3.
    x = np.array([0.25, -0.75, 7.375, -1000.5, 2.5 + 2**-6], dtype)
    y, large = np.zeros((5, 6), dtype), 1.5 * 2.0 ** (precision(dtype) - 4)
    case = write_case(typed(source, type, device), 5, x=x, y=y, large=large)
    result = shadowed(case, device)
    np.testing.assert_array_equal(result.outputs["y"].value.T, [[0, -1, 7, -1000, 2]] * 6)
    np.testing.assert_array_equal(result.outputs["y"].error.T, [[0, 0, 0, 0, -1]] * 6)
    assert sites_at(result, case, "plain").flips.values.tolist() == [1, 0]
    assert [caveat.line for caveat in caveats(result, "magic number")] == [5, 7, 8, 9, 10, 12]


@pytest.mark.one_device
def test_other_large_constants_lose_the_fraction_by_mistake(write_case, device):
    source = """
        __kernel void f(__global const float *x, __global float *y) {
          y[0] = (x[0] + 1e7f) - 1e7f;
          y[1] = x[0] + 0x1.8p23f;
          y[2] = (x[0] + 0x1p23f) + 0x1p23f;
          y[3] = (x[0] + 0x1p24f) - 0x1p24f;
        }
    """
    case = write_case(source, 1, x=np.float32([0.25]), y=np.zeros(4, "f4"))
    result = shadowed(case, device)
    np.testing.assert_array_equal(result.outputs["y"].error, -0.25)
    assert not caveats(result, "magic number")


def test_a_magic_number_keeps_its_direction_in_cuda(tmp_path):
    source = """__global__ void f(const float *x, float *y) {
        y[threadIdx.x] = __fadd_rd(x[threadIdx.x], 12582912.0f) - 12582912.0f; }"""
    x = np.float32([0.75, -0.25, 7.5, -3])
    output = shadowed(write(tmp_path, source, launch(4), x=x, y=0 * x), None).outputs["y"]
    np.testing.assert_array_equal(output.value, np.floor(x))
    np.testing.assert_array_equal(output.error, 0)
