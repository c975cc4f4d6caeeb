"""Blame, ranges and statistics by step, against the same experiments made in NumPy."""

import numpy as np
import pytest

import fpviz

STEP = """
    #pragma OPENCL FP_CONTRACT OFF
    __kernel void f(__global const float *u, __global float *v, __global float *w) {
      int i = get_global_id(0);
      float scaled = u[(i + 1) % 64] * 0.7f;
      v[i] = scaled + u[i];
      w[i] = v[i] / 3.0f;
    }
"""
FACTOR = float(np.float32(0.7))


def simulate(start, steps, site):
    """The values, and the reference with one site's residuals added."""
    value, reference = start, start.astype("f8")
    for _ in range(steps):
        wide = value.astype("f8")
        scaled = np.roll(value, -1) * np.float32(0.7)
        total = scaled + value
        residuals = [scaled - np.roll(wide, -1) * FACTOR, total - (scaled + wide)]
        residuals.append(total / np.float32(3) - total.astype("f8") / 3)
        extra = [residual * (number == site) for number, residual in enumerate(residuals)]
        value, reference = total, np.roll(reference, -1) * FACTOR + extra[0] + reference + extra[1]
    return [value, value / np.float32(3)], [reference, reference / 3 + extra[2]]


@pytest.mark.one_device
def test_blame_by_output_and_overall_across_steps(write_case, rng, device):
    u = rng.uniform(1, 2, 64).astype("f4")
    header = 'steps = 5\nswap = [["u", "v"]]\noutputs = ["u", "w"]'
    case = write_case(STEP, 64, header=header, u=u, v=0 * u, w=0 * u)
    result = fpviz.analyze(case, device, samples=0)
    values, references = map(np.array, simulate(u, 5, None))
    norms = np.linalg.norm(references, axis=1, keepdims=True)
    errors = (values - references) / norms
    changes = np.array([(simulate(u, 5, site)[1] - references) / norms for site in range(3)])
    shares = np.einsum("soi,oi->os", changes, errors) / (errors**2).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(result.blame.share, shares, atol=1e-6)
    overall = np.einsum("soi,oi->s", changes, errors) / (errors**2).sum()
    np.testing.assert_allclose(result.sites.blame, overall, atol=1e-6)
    np.testing.assert_allclose(result.blame.left_over, 0, atol=1e-6)

    assert result.steps.step.values.tolist() == [0, 1, 2, 3, 4]
    for step in range(5):
        value, reference = (each[0] for each in simulate(u, step + 1, None))
        ulps = np.abs(value - reference) / np.spacing(reference.astype("f4"))
        at = result.steps.isel(site=1, step=step)
        assert at.executions == 64
        assert float(at.error_bits_mean) == pytest.approx(np.log2(1 + ulps).mean(), abs=1e-4)
    products = result.sites.isel(site=0)
    assert float(products.magnitude_min) == pytest.approx(u.min() * FACTOR, rel=1e-6)
    assert float(result.sites.magnitude_max[1]) == pytest.approx(references[0].max(), rel=1e-6)


def test_what_flips_do_is_left_over(write_case):
    source = """
    __kernel void f(__global const float *x, __global float *y) {
      y[get_global_id(0)] = floor(x[get_global_id(0)] * 10.0f) / 3.0f;
    }"""
    x = (np.arange(256) / 10).astype("f4")
    result = fpviz.analyze(write_case(source, 256, x=x, y=0 * x), samples=0)
    assert np.abs(result.sites.blame).max() < 1e-3
    assert float(result.blame.left_over[0]) == pytest.approx(1, abs=1e-3)
    assert float(result.blame.flips[0]) == pytest.approx(1, abs=1e-3)


def test_no_error_no_blame(write_case):
    source = "__kernel void f(__global float *y) { y[0] = y[0] * 2.0f + 1.0f; }"
    result = fpviz.analyze(write_case(source, 1, y=np.ones(1, "f4")), samples=0)
    assert result.sites.blame.values.tolist() == [0] and not result.blame.left_over.any()


def test_without_a_tape_the_culprit_among_many_sites_is_found_alone(write_case, rng):
    lines = [f"  v = v * {1 + n / 1000}f;" for n in range(1, 140)]
    lines[77] = "  v = (v + 4096.0f) - 4096.0f;"
    source = "\n".join(
        ["__kernel void f(__global float *y) {", "  float v = y[get_global_id(0)];", *lines]
    )
    case = write_case(
        source + "\n  y[get_global_id(0)] = v;\n}", 64, y=rng.uniform(0.01, 0.02, 64).astype("f4")
    )
    result = fpviz.analyze(case, samples=0, float_float=True)
    worst = result.sites.isel(site=int(np.argmax(result.sites.blame.values)))
    assert (worst.line, worst.op) == (80, "add") and worst.blame == pytest.approx(1, abs=0.01)
    assert "blame by groups" in {caveat.kind for caveat in result.caveats}


@pytest.mark.one_device
def test_blame_of_an_atomic_sum(write_case, rng, device):
    source = """
    __kernel void f(__global const float *x, __global atomic_float *total) {
      atomic_fetch_add(total + get_global_id(0) % 8, x[get_global_id(0)] / 3.0f);
    }"""
    x = rng.uniform(0, 1, 8192).astype("f4")
    case = write_case(
        source, 8192, 64, header='options = "-cl-std=CL3.0"', x=x, total=np.zeros(8, "f4")
    )
    blame = fpviz.analyze(case, device, samples=0).sites.blame.values
    np.testing.assert_allclose(blame, [1, 0], atol=0.02)
