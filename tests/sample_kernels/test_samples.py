"""The samples: their errors against NumPy in double, their summaries, and their bounds."""

import itertools
import math

import numpy as np
import pytest

import fpviz
from fpviz.analysis import Settings, stages
from fpviz.workload import Bounds, all_samples, load, samples
from tests.support.engine import slow_but


def variance(x, **_):
    return {"var": x.var(axis=1)}


def summation(start, terms, **_):
    return dict.fromkeys(["naive", "kahan"], start + math.fsum(terms))


def quadratic(a, b, c, **_):
    return dict.fromkeys(["textbook", "stable"], -2 * c / (b + np.sqrt(b * b - 4 * a * c)))


def nbody(bodies, softening, **_):
    apart = bodies[None, :, :3] - bodies[:, None, :3]
    pull = bodies[:, 3] * ((apart**2).sum(axis=2) + softening**2) ** -1.5
    return dict(zip(["ax", "ay", "az"], np.einsum("ij,ijk->ki", pull, apart), strict=True))


def gemm(a, b, **_):
    return {"c": a @ b}


def heat(u, rate, steps, **_):
    for _ in range(int(steps)):
        edged = np.pad(u, 1, mode="edge")
        around = edged[:-2, 1:-1] + edged[2:, 1:-1] + edged[1:-1, :-2] + edged[1:-1, 2:]
        u = u + rate * (around - 4 * u)
    return {"u": u}


EXACT = {each.__name__: each for each in (variance, summation, quadratic, nbody, gemm, heat)}


def check_summary(name, lost, sites):
    """`lost` gives the bits that each element of each output has lost."""
    if name == "variance":
        assert np.median(lost["var"][:100]) < 4 and np.median(lost["var"][-100:]) > 20
    elif name == "summation":
        assert sites.absorbed[0] > 128 * 2048 and lost["naive"][-128:].min() > 6
        assert lost["kahan"].max() <= 1 and sites.error_bits_max.max() == 24
    elif name == "quadratic":
        doubling = len(lost["textbook"]) // 10
        by_doubling = lost["textbook"][: 10 * doubling].reshape(10, -1).mean(axis=1)
        assert np.diff(by_doubling)[1:] == pytest.approx(2, abs=0.2)
        assert by_doubling[-1] > 19 and lost["stable"].max() < 2.5
    elif name == "nbody":
        assert lost["ax"][462:562].mean() > lost["ax"][:100].mean() + 3
    elif name == "gemm":
        assert lost["c"][:20].mean() < 1 and lost["c"][:100].max() < 3
        assert lost["c"][-20:].max() > 10
    elif name == "heat":
        assert sites.error_bits_max.max() == 24 and lost["u"].max() < 4


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.one_device
def test_errors_and_summaries(name, device):
    workload = load(name)
    inputs = {key: buffer.contents().astype("f8") for key, buffer in workload.buffers.items()}
    params = {key: float(np.float32(value)) for key, value in workload.params.items()}
    result = fpviz.analyze(name, device=device, samples=0)
    expected = EXACT[name](**inputs, **params)
    assert result.outputs.keys() == expected.keys()
    lost = {}
    for key, exact in expected.items():
        error = result.outputs[key].value.values - exact
        np.testing.assert_allclose(
            result.outputs[key].error, error, rtol=0, atol=1e-5 * np.abs(error).max()
        )
        lost[key] = np.log2(1 + np.abs(error) / np.spacing(np.abs(exact).astype("f4")))
    check_summary(name, lost, result.sites)


@pytest.mark.parametrize("name", all_samples())
def test_a_sample_fits_its_pane(name):
    sample = all_samples()[name]
    lines = sample.source.read_text().splitlines()
    assert len(lines) <= (60 if "to tune" in sample.title else 30) and max(map(len, lines)) < 72
    assert sample.title and sample.summary.endswith(".") and "\n" not in sample.summary
    for bounds in sample.bounds.values():
        for value in (bounds.low, bounds.default, bounds.high):
            bounds.check(value)


@pytest.mark.parametrize("name", slow_but(samples(), "variance", "gemm"))
def test_the_corners_of_the_bounds_run(name):
    """The program is built once."""
    bounds, programs = samples()[name].bounds, {}
    for corner in itertools.product(*((each.low, each.high) for each in bounds.values())):
        workload = load(name, params=dict(zip(bounds, corner, strict=True)), programs=programs)
        result = next(stages(workload, Settings(samples=0, blame=False)))
        assert all(np.isfinite(output.value).all() for output in result.outputs.values())
        assert result.sites.executions.sum() < 1e8


@pytest.mark.parametrize("value", [0, 40, 80, 32.5, math.nan, "32", None, True, 10**400])
def test_bounds_refuse_other_values(value):
    bounds = Bounds(16, 64, 16, 32)
    bounds.check(48.0)
    with pytest.raises(fpviz.Error):
        bounds.check(value)
