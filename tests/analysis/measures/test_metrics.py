"""Every per-site metric, recomputed from its definition in exact arithmetic.

A launch of at most 256 work-items has one in each tile, so each execution is checked by itself.
"""

import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest

import fpviz
from tests.support.engine import (
    CORRECTLY_ROUNDED,
    DTYPES,
    assert_reference,
    caveats,
    exponent,
    finite,
    precision,
    rounded,
    shadowed,
    sites_at,
    square_root,
    typed,
    ulp,
)

ARITHMETIC = """
__kernel void f(__global const real *x, __global real *y) {
  int i = get_global_id(0);
  real a = x[3 * i], b = x[3 * i + 1], c = x[3 * i + 2];
  real u = a * b;
  y[7 * i] = u;
  y[7 * i + 1] = u + c;
  y[7 * i + 2] = c - u;
  y[7 * i + 3] = u * c;
  y[7 * i + 4] = c / u;
  y[7 * i + 5] = fma(u, b, c);
  y[7 * i + 6] = a * b + c;
}
"""
OPERATIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "fma": lambda a, b, c: a * b + c,
    "sqrt": square_root,
}


def exactly(op, operands):
    """A fraction, or the float that IEEE 754 gives for a zero, an infinity or a NaN."""
    ordinary = all(map(finite, operands)) and not (op == "div" and operands[1] == 0)
    if ordinary and (result := OPERATIONS[op](*map(Fraction, operands))):
        return result
    if ordinary and op in ("add", "sub", "fma") and operands[-1]:
        return 0.0
    # Only signs matter now, and a product of finite numbers must not overflow.
    signs = [(1 if n > 0 else -1) if finite(n) and n else n for n in operands]
    with np.errstate(all="ignore"):
        return float(OPERATIONS[op](*map(np.float64, signs)))


def bits(value, reference, dtype):
    if not finite(reference):
        return 0
    if not finite(value):
        return precision(dtype)
    ulps = abs(Fraction(value) - Fraction(reference)) / ulp(reference, dtype)
    return math.log2(min(1 + ulps, 2 ** precision(dtype)))


def reference_of(op, operands, dtype):
    result = exactly(op, operands)
    nearest = rounded(result, np.float64)
    return result if dtype is np.float64 and finite(nearest) and nearest else nearest


def execute(op, operands, dtype):
    """Takes and gives (value, reference), and gives this execution's metrics too."""
    values, references = zip(*operands, strict=True)
    value, reference = rounded(exactly(op, values), dtype), reference_of(op, references, dtype)
    best = [rounded(each, dtype) for each in references]
    alone = bits(rounded(exactly(op, best), dtype), reference, dtype)
    error, sound = bits(value, reference, dtype), all(map(finite, values))
    metrics = {
        "executions": 1,
        "flips": 0,
        "error_bits_max": error,
        "error_bits_mean": error if finite(value) and finite(reference) else math.nan,
        "local_bits_max": alone if all(map(finite, best)) else 0,
        "nonfinite_born": sound and not finite(value),
        "absorbed": 0,
        "cancelled_bits_max": 0,
    }
    if op in ("add", "sub", "fma") and sound and finite(value):
        left = math.prod(map(Fraction, values[:-1]))
        right = -values[-1] if op == "sub" else values[-1]
        if left and right:
            metrics["absorbed"] = value in (rounded(left, dtype), right)
            larger = max(exponent(left), exponent(right))
            lost = larger - exponent(value) if value else precision(dtype)
            metrics["cancelled_bits_max"] = max(lost, 0)
    return (value, reference), metrics


def awkward_rows(dtype, rng):
    info = np.finfo(dtype)
    eps, tiny, least, most = map(float, (info.eps, info.tiny, info.smallest_subnormal, info.max))
    rows = [
        (1 + eps, 1 - eps, -1),  # The reference lies just under a power of two.
        (1 + eps, 1 - eps, 1),
        (1 + eps, 1 + eps, -1 - 2 * eps),
        (2, 0.5, eps / 2),
        (2, 0.5, -eps / 4),
        (1, eps / 4, 1),
        (tiny, 0.3, least),
        (tiny, 1.5, -tiny),
        (least, 0.5, least),
        (tiny, tiny, 1),
        (most, 2, -most),
        (most, 1, most),
        (most, 0.75, -most),
        (most, 0.3, 1),
    ]
    rows += itertools.product(
        [0.0, -3, math.inf, math.nan], [-0.0, 1.7, math.inf], [0.0, 3, -math.inf]
    )
    a, b = rng.uniform(0.5, 2, (2, 100)).astype(dtype).astype("f8")
    nearness = rng.choice([-1, 1], 100) * (1 + 2.0 ** -rng.uniform(0, precision(dtype) + 2, 100))
    rows += zip(a, b, a * b * nearness, strict=True)
    spread = rng.normal(size=(256 - len(rows), 3))
    rows += (spread * 2.0 ** rng.integers(-info.nmant, info.nmant, spread.shape)).tolist()
    return np.array(rows, dtype)


def trace(row, dtype):
    a, b, c = ((number, number) for number in row)
    first = execute("mul", [a, b], dtype)
    u = first[0]
    rest = {"add": [u, c], "sub": [c, u], "mul": [u, c], "div": [c, u], "fma": [u, b, c]}
    steps = [*rest.items(), ("fma", [a, b, c])]
    return [first, *(execute(op, operands, dtype) for op, operands in steps)]


@pytest.mark.parametrize("type", DTYPES)
@pytest.mark.one_device
def test_the_metrics_of_each_execution_are_as_defined(write_case, rng, device, form, type):
    dtype = DTYPES[type]
    x = awkward_rows(dtype, rng)
    source = typed(ARITHMETIC, type, device)
    case = write_case(source, 256, header=CORRECTLY_ROUNDED, x=x, y=np.zeros((256, 7), dtype))
    result = shadowed(case, device)
    traces = [trace(row, dtype) for row in x.tolist()]
    assert result.sites.op.values.tolist() == ["mul", "add", "sub", "mul", "div", "fma", "fma"]
    assert set(result.sites.type.values) == {type}
    values = np.array([[value for (value, _), _ in steps] for steps in traces], dtype)
    np.testing.assert_array_equal(result.outputs["y"].value, values)

    # A double-double this small has no low part, and fpviz says so.
    reliable = np.array([type != "double" or not 0 < abs(row[0]) < 1e-290 for row in x])
    reliable = np.repeat(reliable[:, None], 7, axis=1)
    reliable[:, 4] &= (type != "double") | (np.abs(x[:, 0].astype("f8")) < 1e290)  # The quotient.
    assert reliable.all() or caveats(result, "unreliable reference")
    for name in traces[0][0][1]:
        expected = np.array([[metrics[name] for _, metrics in steps] for steps in traces], "f8")
        measured = result.tiles[name].values.T
        wrong = ~np.isclose(measured, expected, rtol=0, atol=2e-4, equal_nan=True)
        if "error" in name or "local" in name:
            wrong &= reliable
        assert not [(name, x[i], k, measured[i, k], expected[i, k]) for i, k in np.argwhere(wrong)]
        fold = {"max": np.max, "mean": np.nanmean}.get(name.split("_")[-1], np.sum)
        np.testing.assert_allclose(result.sites[name], fold(measured, axis=0), atol=1e-5)

    errors = result.outputs["y"].error.values
    for i, k in np.argwhere(np.isfinite(values) & reliable):
        (value, reference), _ = traces[i][k]
        if finite(reference):
            expected = float(Fraction(value) - Fraction(reference))
            slack = 2.0**-100 * max(abs(value), abs(traces[i][0][0][0]) * (k in (1, 2, 5, 6)))
            assert errors[i, k] == pytest.approx(expected, rel=1e-15, abs=slack), (x[i], k)


def test_conversions_round_and_widening_adds_nothing(write_case, rng, device):
    x = np.array([*rng.normal(size=59), 1e-40, 1e-50, 1e39, 1 - 2.0**-30, 0.5])
    n = np.array([*rng.integers(-(2**31), 2**31, 62), 2**24 + 1, 2**24], "i4")
    source = """
        __kernel void f(__global const double *x, __global const int *n, __global double *y) {
          int i = get_global_id(0);
          float narrowed = x[i];                       // narrows
          y[4 * i] = narrowed;                         // widens
          float whole = n[i];                          // signed
          float large = (uint)n[i];                    // no sign
          float down = convert_float_rtn(n[i]);        // directed
          y[4 * i + 1] = whole, y[4 * i + 2] = large, y[4 * i + 3] = down;
        }
    """
    case = write_case(source, 64, x=x, n=n, y=np.zeros((64, 4)))
    result = shadowed(case, device)
    exact = np.stack([x, n, n.astype("u4"), n], axis=1)
    with np.errstate(over="ignore"):
        values = exact.astype("f4")
    values[:, 3] = np.where(values[:, 3] > n, np.nextafter(values[:, 3], -np.inf), values[:, 3])
    np.testing.assert_array_equal(result.outputs["y"].value, values)
    assert_reference(result.outputs["y"], exact)
    for k, marker in enumerate(["narrows", "// signed", "no sign", "directed"]):
        [site] = sites_at(result, case, marker).site.values
        assert (result.sites.op[site], result.sites.type[site]) == ("convert", "float")
        pairs = zip(values[:, k].tolist(), exact[:, k].tolist(), strict=True)
        expected = [bits(value, reference, np.float32) for value, reference in pairs]
        for name in ("error_bits_max", "local_bits_max"):
            np.testing.assert_allclose(result.tiles[name][site], expected, atol=1e-5)
    assert sites_at(result, case, "narrows").nonfinite_born.item() == 1
    assert result.sites.nonfinite_born.sum() == 1


@pytest.mark.parametrize("type", ["float", "double"])
@pytest.mark.one_device
def test_a_loop_folds_its_executions(write_case, rng, device, form, type):
    dtype, lengths = DTYPES[type], np.arange(32, dtype="i4") % 11 * 4
    x = (rng.normal(size=(32, 40)) * 2.0 ** rng.integers(-40, 40, (32, 40))).astype(dtype)
    source = """
        __kernel void f(__global const real *x, __global const int *n, __global real *y) {
          int i = get_global_id(0);
          real sum = 0;
          for (int k = 0; k < n[i]; k++) sum += x[40 * i + k];
          y[i] = sum;
        }
    """
    case = write_case(typed(source, type, device), 32, x=x, n=lengths, y=np.zeros(32, dtype))
    result, everything = shadowed(case, device), []
    folds = {"error_bits_mean": np.mean, "executions": np.sum, "absorbed": np.sum}
    folds |= dict.fromkeys(["error_bits_max", "local_bits_max", "cancelled_bits_max"], np.max)
    for i, length in enumerate(lengths):
        total, history = (0.0, 0.0), []
        for term in x[i, :length].tolist():
            total, metrics = execute("add", [total, (term, term)], dtype)
            history.append(metrics)
        everything += history
        assert result.outputs["y"].value[i] == total[0]
        for name, fold in folds.items():
            nothing = 0 if fold is np.sum else math.nan
            expected = fold([metrics[name] for metrics in history]) if history else nothing
            assert result.tiles[name][0, i] == pytest.approx(expected, abs=1e-4, nan_ok=True)
    for name, fold in folds.items():
        expected = fold([metrics[name] for metrics in everything])
        assert result.sites[name].item() == pytest.approx(expected, abs=1e-4)


def test_the_sums_behind_a_mean_do_not_wrap(write_case, device, form):
    source = """
        __kernel void f(__global const float *x, __global float *y) {
          float lost = (x[0] + x[1]) - x[0];
          for (int k = 0; k < 300000; k++) y[get_global_id(0)] = lost * x[1];   // all wrong
        }
    """
    case = write_case(source, 2, x=np.array([2**25, 1], "f4"), y=np.zeros(2, "f4"))
    site = sites_at(shadowed(case, device), case, "all wrong")
    assert site.executions.item() == 600_000
    assert site.error_bits_mean.item() == pytest.approx(math.log2(1 + 2**23), abs=1e-5)


def test_the_budget_takes_the_worst_output_and_leaves_given_nans_out(write_case, rng, device):
    x = rng.uniform(1, 2, 16).astype("f4")
    x[3] = np.nan
    source = """
        __kernel void f(__global const float *x, __global float *good, __global float *bad,
                        __global float *zero) {
          int i = get_global_id(0);
          good[i] = x[i] * 0.1f;
          bad[i] = (x[i] + 1000.0f) - 1000.0f;
          zero[i] = bad[i] - x[i];
        }
    """
    case = write_case(source, 16, x=x, **dict.fromkeys(["good", "bad", "zero"], np.zeros(16, "f4")))
    result, kept = shadowed(case, device), np.delete(x, 3)
    absolute = np.linalg.norm(((kept + 1000) - 1000).astype("f8") - kept)
    relative = absolute / np.linalg.norm(kept.astype("f8"))
    assert result.outputs["bad"].relative_error == pytest.approx(relative, rel=1e-12)
    assert result.outputs["zero"].relative_error == pytest.approx(absolute, rel=1e-12)
    assert result.error == pytest.approx(absolute, rel=1e-12)
    assert result.outputs["good"].nonfinite == 1
    assert not result.findings and not result.sites.nonfinite_born.any()


def test_a_nan_or_infinity_that_reaches_an_output_is_over_any_budget(write_case, device):
    source = """
        __kernel void f(__global const float *x, __global float *y) {
          int i = get_global_id(0);
          y[2 * i] = sqrt(x[i]);          // undefined
          y[2 * i + 1] = x[i] * x[i];     // too large
        }
    """
    case = write_case(source, 4, x=np.array([-1, -2, 1e30, 4], "f4"), y=np.zeros(8, "f4"))
    result = shadowed(case, device)
    assert {(finding.kind, finding.line) for finding in result.findings} == {
        ("nan", 3),
        ("overflow", 4),
    }
    assert result.sites.nonfinite_born.values.tolist() == [2, 1]
    assert result.error == math.inf and result.outputs["y"].nonfinite == 3


@pytest.mark.one_device
def test_a_reference_that_alone_is_not_finite_is_called_unreliable(write_case, device):
    source = """
        __kernel void f(__global const float *x, __global float *y) {
          float noise = ((x[0] + x[1]) - x[0]) - x[1];
          y[0] = 1.0f / noise;
          y[1] = x[1] + x[1];
        }
    """
    case = write_case(source, 1, x=np.array([2**25, 1], "f4"), y=np.zeros(2, "f4"))
    result = shadowed(case, device)
    assert result.outputs["y"].value.values.tolist() == [-1, 2]
    assert result.outputs["y"].unreliable == 1
    result = fpviz.analyze(case, device, samples=0)
    assert result.verdict == "unknown" and caveats(result, "unreliable reference")
