"""The comparison with the driver's own build, and the kernel at other precisions."""

from fractions import Fraction

import numpy as np
import pytest

import fpviz
from fpviz.runtime.devices import pick_device
from tests.support.engine import DTYPES, caveats, typed

POLYNOMIAL = """
__kernel void f(__global const real *x, __global real *y) {
  real v = x[get_global_id(0)], sum = 0, kept[4];
  for (int k = 0; k < 4; k++) kept[k] = v * (real)0.3;
  for (int k = 0; k < 4; k++) {
    sum *= v;
    sum += kept[k];
  }
  y[get_global_id(0)] = sum;
}
"""


def polynomial(v, coefficient):
    total = v * 0
    for _ in range(4):
        total = total * v + v * coefficient
    return total


def relative_error(values, exact):
    errors = [float(Fraction(v) - e) for v, e in zip(values.tolist(), exact, strict=True)]
    return np.linalg.norm(errors) / np.linalg.norm(np.array(exact, "f8"))


@pytest.mark.parametrize("type", ["float", "double"])
@pytest.mark.one_device
def test_variants_have_the_errors_that_numpy_gives(write_case, rng, device, type):
    x = rng.uniform(0.5, 2, 64).astype(DTYPES[type])
    source = typed(POLYNOMIAL, type, device)
    result = fpviz.analyze(write_case(source, 64, x=x, y=x), device, samples=0, precisions=True)
    coefficient = DTYPES[type](0.3)
    exact = [polynomial(Fraction(v), Fraction(float(coefficient))) for v in x.tolist()]
    has_half = pick_device(device).fp16
    assert [v.name for v in result.variants] == ["double", "float", "half"][: 2 + has_half]
    assert has_half or caveats(result, "variant left out")
    for variant in result.variants:
        dtype = DTYPES[variant.name]
        values = polynomial(x.astype(dtype), dtype(coefficient)).astype(x.dtype)
        assert variant.error == pytest.approx(relative_error(values, exact), rel=1e-6), variant.name
        assert variant.changed == (() if variant.name == type else (0, 1, 2))
        assert set(variant.sites.type.values) == {variant.name}
        np.testing.assert_array_equal(variant.sites.executions, result.sites.executions)
        assert 0.3 < variant.sites.error_bits_max[2] < 4
        assert len(variant.seconds) >= 3 and min(variant.seconds) > 0
    assert result.seconds.keys() == {"native", "shadow"}


@pytest.mark.one_device
def test_a_mixed_kernel_is_a_variant_of_its_own(write_case, device):
    source = """
        __kernel void f(__global const float *x, __global double *y) {
          float small = x[0] * x[1];
          y[0] = small * 1e30 * 1e30;
        }
    """
    x = np.array([1.1, 1.3], "f4")
    result = fpviz.analyze(write_case(source, 1, x=x, y=np.zeros(1)), device, 0, precisions=True)
    variants = {variant.name: variant for variant in result.variants}
    exact = [Fraction(float(x[0])) * Fraction(float(x[1])) * Fraction(1e30) ** 2]
    for name, small in (("as written", float(x[0] * x[1])), ("double", float(x[0]) * float(x[1]))):
        expected = relative_error(np.array([small * 1e30 * 1e30]), exact)
        assert expected > 0 and variants[name].error == pytest.approx(expected, rel=1e-6)
    assert variants["float"].error == np.inf
    assert set(result.sites.type.values[list(variants["float"].changed)]) == {"double"}


@pytest.mark.one_device
def test_a_difference_from_the_driver_is_a_finding(write_case, device):
    source = "__kernel void f(__global float *y) { y[0] = (y[0] + y[1]) - y[1]; }"
    y, header = np.array([1, 2**30], "f4"), 'options = "-cl-fast-relaxed-math"'
    result = fpviz.analyze(write_case(source, 1, header=header, y=y), device, samples=0)
    [finding] = (each for each in result.findings if each.kind == "driver")
    assert result.faithful is False
    assert "1 of 2 elements of `y`" in finding.message and "fast-relaxed" in finding.message
    assert result.outputs["y"].value[0] == 0 and result.outputs["y"].error[0] == -1


@pytest.mark.parametrize("local", [1, 4, 16])
@pytest.mark.one_device
def test_sums_stay_in_source_order_whatever_the_driver_does(write_case, rng, device, local):
    source = """
        __kernel void f(__global const float *x, __global float *y) {
          float sum = 0, product = 1;
          for (int k = 0; k < 4096; k++) sum += x[k];
          for (int k = 0; k < 4096; k++) product *= x[k];
          vstore2((float2)(sum, product), get_global_id(0), y);
        }
    """
    x = rng.uniform(0.99, 1.01, 4096).astype("f4")
    result = fpviz.analyze(write_case(source, 16, local, x=x, y=np.zeros((16, 2), "f4")), device, 0)
    assert (result.outputs["y"].value.values == [np.cumsum(x)[-1], np.cumprod(x)[-1]]).all()
    told = [finding.message for finding in result.findings if finding.kind == "driver"]
    assert result.faithful == (not told)
    assert all("optimiser is the cause" in text and "reorders" in text for text in told)
