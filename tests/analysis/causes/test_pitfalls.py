"""The pitfalls: each one's cause is named, its case is true, and its twin has no finding."""

import math
from functools import cache

import numpy as np
import pytest

import fpviz
from fpviz.workload import all_samples, load, pitfalls, samples
from tests.support.engine import slow_but

F = np.float32

# The first finding's kind, and text on its line and on its origins' lines.
CAUSES = {
    "stalled_sum": ("absorption", "total += ", ["total += "]),
    "layer_norm": ("nan", "sqrt(", ["sum += ", "squares += ", "float variance"]),
    "unit_angle": ("nan", "acos(", ["float2 u", "float2 v", "float cosine"]),
    "half_softmax": ("overflow", "exp(", ["exp("]),
    "fused_products": ("contraction", "imaginary[i]", ["imaginary[i]"]),
    "fast_kahan": ("fast-math", "excess = (", ["excess = ("]),
    "far_particles": ("cancellation", "float stretch", ["position[i] = "]),
    "bin_edges": ("flip", "(int)", ["float place"]),
    "flushed_product": ("flush-to-zero", "float product", ["float product"]),
    "double_literal": ("promotion", "0.9 *", []),
}
FOLLOWERS = {"layer_norm": ["cancellation"], "unit_angle": ["amplification"]}
UP_TO_THE_DRIVER = ("fast_kahan", "flushed_product")
# Each device gets these. The others are the default device's alone, to save time.
EVERYWHERE = (*UP_TO_THE_DRIVER, "fused_products", "bin_edges")


@cache
def analysed(name, device):
    return fpviz.analyze(name, device, samples=0)


def line_of(name, text):
    lines = all_samples()[name].source.read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if text in line.partition("//")[0]]
    return number


def check_pair(name, device):
    result, (kind, shows, born) = analysed(name, device), CAUSES[name]
    assert not analysed(pitfalls()[name].twin.name, device).findings
    if name in UP_TO_THE_DRIVER and result.faithful:
        assert not result.findings
        pytest.skip(f"{device} does not use what the option permits")
    first, *rest = result.findings
    assert (first.kind, first.file, first.line) == (kind, f"{name}.cl", line_of(name, shows))
    assert set(result.sites.line.values[list(first.origins)]) == {line_of(name, b) for b in born}
    assert [finding.kind for finding in rest] == FOLLOWERS.get(name, [])
    assert f"ine {first.line}" in first.message


def test_the_shelves_are_apart():
    assert pitfalls().keys() >= CAUSES.keys() and not pitfalls().keys() & samples().keys()
    assert all(pitfall.twin.name in all_samples() for pitfall in pitfalls().values())


@pytest.mark.parametrize(
    "name",
    slow_but([name for name in CAUSES if name not in EVERYWHERE], "layer_norm", "unit_angle"),
)
def test_the_cause_is_named_and_the_twin_is_quiet(name):
    check_pair(name, fpviz.devices()[0].key)


@pytest.mark.parametrize("name", EVERYWHERE)
@pytest.mark.one_device
@pytest.mark.slow
def test_so_it_is_on_every_device(name, device):
    check_pair(name, device)


def fused(a, b, c):
    return F(float(a) * float(b) + float(c))


# Each gives the operands, value and reference of every execution of the site in one work-item.


def stalled_sum(i, _, totals, weights):
    total, exact = totals[i], float(totals[i])
    for weight in weights:
        exact += float(weight)
        yield (total, weight), total + weight, exact
        total += weight


def layer_norm(i, _, x, y):
    mean, squares = (np.cumsum(terms)[-1] / F(x.shape[1]) for terms in (x[i], x[i] * x[i]))
    operand = squares - mean * mean + F(1e-5)
    assert operand < 0
    yield (operand,), math.nan, math.sqrt(x[i].astype("f8").var() + 1e-5)


def unit_angle(i, _, a, b, radians):
    u, v = (w / np.sqrt(fused(w[0], w[0], w[1] * w[1])) for w in (a[i], b[i]))
    turn = complex(*a[i]) / complex(*b[i])
    yield (fused(u[0], v[0], u[1] * v[1]),), math.nan, abs(np.angle(turn))


def half_softmax(i, _, scores, shares):
    for score in scores[i].tolist():
        yield (pytest.approx(math.exp(score), rel=1e-6),), math.inf, math.exp(score)


def fused_products(i, _, signal, imaginary):
    real, imaginary = signal[i]
    yield (imaginary, real, -(real * imaginary)), fused(imaginary, real, -(real * imaginary)), 0


def fast_kahan(i, _, terms, sums):
    total = excess = F(0)
    for _ in range(16384):
        term = terms[i] - excess
        added, total = (total + term) - total, total + term
        excess = added - term
        yield (added, term), excess, 0


def far_particles(i, launch, position, velocity, energy):
    def state(type, multiply_add):
        p, v, dt = position[i].astype(type), velocity[i].astype(type), type(F(0.05))
        for _ in range(launch):
            stretch = (p[1] - p[0]) - 1
            v = [multiply_add(dt, sign * stretch, w) for sign, w in zip((1, -1), v, strict=True)]
            p = [multiply_add(dt, w, q) for w, q in zip(v, p, strict=True)]
        return p

    (x, y), exact = state(F, fused), state(float, lambda a, b, c: a * b + c)
    yield (y, x), y - x, exact[1] - exact[0]


def bin_edges(i, _, x, counts):
    place = x[i] / F(360) * F(120)
    yield (place,), int(place), int(x[i]) // 3


def flushed_product(i, _, p, q, means):
    yield (p[i], q[i]), p[i] * q[i], float(p[i]) * float(q[i])


@pytest.mark.parametrize("name", list(CAUSES)[:-1])
def test_the_case_is_true(name):
    result = analysed(name, fpviz.devices()[0].key)
    if name in UP_TO_THE_DRIVER and result.faithful:
        pytest.skip("the driver does not use what the option permits")
    case = result.findings[0].case
    buffers = {key: buffer.contents() for key, buffer in load(name).buffers.items()}
    executions = globals()[name](*case.work_item, case.launch, **buffers)
    found = [(v, r) for operands, v, r in executions if tuple(operands) == case.operands]
    value, reference = found[0]
    np.testing.assert_equal(case.value, float(value))
    assert case.reference == pytest.approx(reference, rel=1e-5, abs=0)
    assert case.value != case.reference
