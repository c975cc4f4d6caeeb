"""A reference that has lost its own bits is replaced by a wider one, or said to be in doubt."""

import importlib.util

import mpmath as mp
import numpy as np
import pytest

import fpviz
from tests.support import ROOT
from tests.support.engine import caveats, slow_but, told
from tests.support.verdict import exactly, formula, log_uniform

WIDER, ARBITRARY = "wider reference", "arbitrary precision"


def analyse(case, device=None, **settings):
    return fpviz.analyze(case, device, samples=0, **settings)


def assert_true_error(output, exact):
    np.testing.assert_allclose(output.error, output.value - exact, rtol=1e-3)


LOSSES = {
    "cosine": ("(1 - cos(v)) / (v * v)", lambda v: (1 - mp.cos(v)) / v**2, 1e-9, "f4", WIDER),
    "absorbed": ("log(1 + exp(-v))", lambda v: mp.log1p(mp.exp(-v)), 40, "f4", WIDER),
    "beyond pairs": ("(exp(v) - 1) / v", lambda v: mp.expm1(v) / v, 1e-36, "f4", WIDER),
    "mirrored": ("sqrt(1 + v) - sqrt(1 - v)", lambda v: v, 1e-20, "f4", WIDER),
    "saturated": ("1 - tanh(v)", lambda v: 1 - mp.tanh(v), 100, "f8", ARBITRARY),
    "double": ("(1 - cos(v)) / (v * v)", lambda v: (1 - mp.cos(v)) / v**2, 1e-40, "f8", ARBITRARY),
    "underflow": ("1 + sqrt(v * v) / v", lambda v: 2, 1e-200, "f8", ARBITRARY),
    "overflow": ("v / sqrt(v * v + 1)", lambda v: 1, 1e160, "f8", ARBITRARY),
}


@pytest.mark.one_device
@pytest.mark.parametrize("name", slow_but(LOSSES, "cosine", "double", "underflow", "overflow"))
def test_a_loss_that_the_reference_shares_is_measured(write_case, rng, device, name):
    expression, function, size, dtype, way = LOSSES[name]
    x = log_uniform(rng, size, 1.5 * size, 32, dtype)
    case = formula(write_case, expression, x)
    result = analyse(case, device)
    assert_true_error(result.outputs["y"], exactly(function, x))
    assert result.verdict == "over" and caveats(result, way)
    kinds = told(result, case, "formula")
    assert kinds == {name} if name.endswith("flow") else kinds and "rounding" not in kinds


def test_a_device_without_doubles_goes_straight_to_arbitrary_precision(write_case, rng):
    x = log_uniform(rng, 1e-12, 1e-11, 32)
    result = analyse(formula(write_case, LOSSES["cosine"][0], x), float_float=True, blame=False)
    assert_true_error(result.outputs["y"], 0.5)
    assert result.verdict == "over" and caveats(result, ARBITRARY)


@pytest.mark.parametrize("largest", [1e-9, 1e-7], ids=["always", "only sometimes"])
def test_a_decision_that_the_reference_gets_wrong_too_is_found(write_case, rng, largest):
    x = log_uniform(rng, 1e-10, largest, 64)
    case = formula(write_case, "1 - cos(v) > 0 ? v + 1 : v + 2", x)
    result = analyse(case)
    assert_true_error(result.outputs["y"], 1 + x.astype("f8"))
    assert told(result, case, "formula") == {"flip"}


ORDINARY = [
    ("1 / (1 + exp(900 * v))", "f4"),
    ("1 / (1 + exp(900 * v)) + v", "f8"),
    ("exp(v) - exp(v) + (v + v) - 2 * v", "f4"),
    ("v / 3 * 7 - 7 * (v / 3)", "f8"),
    ("acos(v / sqrt(v * v))", "f4"),
]


@pytest.mark.parametrize(("expression", "dtype"), ORDINARY)
def test_true_zeros_and_harmless_overflows_raise_no_doubt(write_case, rng, expression, dtype):
    result = analyse(
        formula(write_case, expression, log_uniform(rng, 1e-3, 2, 64, dtype)), blame=False
    )
    assert not caveats(result, WIDER) and not caveats(result, ARBITRARY)
    assert result.verdict != "unknown"


def test_arbitrary_precision_runs_groups_atomics_and_several_launches(rng):
    source = """
        __kernel void lift(__global double *x) {
          x[get_global_id(0)] = exp(x[get_global_id(0)] + 0.5) / exp(0.5);
        }
        __kernel void gather(__global const double *x, __global double *y, __local double *tile) {
          int i = get_local_id(0);
          double kept[2] = {x[get_global_id(0)], -1.0};
          tile[i] = kept[i % 1] + kept[1];
          for (int width = 4; width; width /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (i < width) tile[i] += tile[i + width];
          }
          if (i == 0) atomic_fetch_add((volatile __global atomic_double *)y, tile[0]);
        }"""
    x = log_uniform(rng, 1e-60, 1e-59, 32, "f8")
    pipeline = fpviz.Pipeline(source, {"x": x, "y": np.zeros(1)}, options="-cl-std=CL3.0")
    pipeline.launch("lift", 32)
    pipeline.launch("gather", 32, 8, tile="local(8)")
    result = pipeline.analyze(samples=0, outputs=["y"])
    assert result.outputs["y"].value == 0 and result.verdict == "over"
    assert_true_error(result.outputs["y"], x.sum())


def test_a_sample_speaks_for_a_large_output_and_is_labelled(write_case, rng):
    x = np.where(rng.random(200_000) < 0.05, 1e-40, 1.0) * rng.uniform(1, 2, 200_000)
    result = analyse(formula(write_case, "exp(v + 0.5) / exp(0.5) - 1", x), blame=False)
    y, tiny = result.outputs["y"], x < 1
    known = np.isfinite(y.error.values)
    assert known[~tiny].all() and 100 < known[tiny].sum() < tiny.sum()
    np.testing.assert_allclose(y.error[known & tiny], -x[known & tiny])
    assert result.verdict == "over" and "about 5% of its elements, by a sample" in result.reason


def test_doubt_that_nothing_can_settle_is_unknown_and_shows_no_error(write_case, rng):
    case = formula(
        write_case, "nextafter(1 - cos(v), 1.0) / (v * v)", log_uniform(rng, 1e-40, 1e-39, 8, "f8")
    )
    result = analyse(case)
    assert result.verdict == "unknown" and np.isnan(result.outputs["y"].error).all()
    assert any(
        "`nextafter`, on line 6" in c.message for c in caveats(result, "unreliable reference")
    )


@pytest.mark.one_device
@pytest.mark.parametrize("seed", slow_but(range(40), 0, 1, 3))
def test_generated_formulas_get_true_errors_and_fair_verdicts(device, seed):
    path = ROOT / "analyses" / "formulas.py"
    specification = importlib.util.spec_from_file_location("formulas", path)
    specification.loader.exec_module(formulas := importlib.util.module_from_spec(specification))
    _, result, faults = formulas.judge(formulas.generate(seed), device)
    assert not faults and result.verdict != "unknown"
