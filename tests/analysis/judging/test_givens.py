"""Literals and data whose rounding does harm before the kernel computes anything."""

import numpy as np
import pytest

import fpviz
from tests.support.engine import line_of, slow_but, told, typed
from tests.support.verdict import formula


def analyse(case, device=None, **settings):
    return fpviz.analyze(case, device, samples=0, **settings)


# What stands before the kernel, its expression, its type, and the literal that is to be named.
HARMFUL = {
    "a float in double code": ("", "v * 0.1 + v * 0.7f + 0.3", "f8", "`0.7f`"),
    "folded": ("", "v * (1.0f - 0.99999f)", "f4", "`1.0f - 0.99999f`"),
    "a third": ("", "v * (1.0f / 3)", "f8", "`1.0f / 3`"),
    "a named constant": ("", "v * M_PI_F", "f8", "`M_PI_F`"),
    "a macro": ("#define BETA 0.99999f", "v * (1 - BETA)", "f4", "`1 - BETA`"),
    "a constant": ("__constant float beta = 0.99999f;", "v * (1 - beta)", "f4", "`0.99999f`"),
    "an argument": (
        "float rest(float b) { return 1 - b; }",
        "v * rest(0.99999f)",
        "f4",
        "`0.99999f`",
    ),
    "a table": ("__constant float w[] = {0.5f, 0.3f};", "v * w[i % 2]", "f8", "`0.3f`"),
    "negated": ("", "v * v - 0.3f", "f8", "`0.3f`"),
}
SPLIT = "fma(-64.0f, LOW, fma(-64.0f, HIGH, v / 1024 + 100.53125f))"
HARMLESS = {
    "exact": ("", "v * 0.5f + 0x1.99999ap-4f", "f8"),
    "in its own type": ("", "v * 0.1f + 2.0f / 3", "f4"),
    "split, as floats": ("#define HIGH 1.57079637f\n#define LOW -4.37113883e-8f", SPLIT, "f4"),
    "split, as spelt": ("#define HIGH 1.5707963267949f\n#define LOW -4.37113883e-8f", SPLIT, "f4"),
}


@pytest.mark.parametrize(
    "name", slow_but(HARMFUL, "a float in double code", "a constant", "a table")
)
def test_a_literal_is_named_where_its_rounding_does_harm(write_case, rng, name):
    head, expression, dtype, text = HARMFUL[name]
    result = analyse(formula(write_case, expression, rng.uniform(1, 2, 64).astype(dtype), head))
    [finding] = result.findings
    assert (result.verdict, finding.kind) == ("over", "literal") and text in finding.message
    assert result.error < result.outputs["y"].budget  # The error keeps its meaning.


@pytest.mark.parametrize("name", HARMLESS)
def test_a_literal_that_is_meant_as_it_is_stored_is_no_fault(write_case, rng, name):
    head, expression, dtype = HARMLESS[name]
    x = (rng.integers(64, 128, 64) / 64).astype(dtype)
    result = analyse(formula(write_case, expression, x, head))
    assert (result.verdict, result.findings) == ("within", ())


def test_a_literal_from_the_command_line_counts(write_case, rng):
    case = formula(
        write_case, "v * SCALE", rng.uniform(1, 2, 64), header='options = "-DSCALE=0.1f"'
    )
    assert told(analyse(case), case, "formula") == {"literal"}


def test_cudas_literals_count_too(rng):
    source = """template <class T> __device__ T third() { return T(1.0f / 3.0f); }
        __global__ void f(double *y) { y[threadIdx.x] *= third<double>(); }"""
    pipeline = fpviz.Pipeline(source, {"y": rng.uniform(1, 2, 32)})
    pipeline.launch("f", 32, 32)
    assert [(f.kind, f.line) for f in pipeline.analyze(samples=0).findings] == [("literal", 1)]


ADAM = """
    __kernel void f(__global real *w, __global const real *g, float given) {
      int i = get_global_id(0);
      real eps = EPS;  // spelt
      w[i] -= (real)0.01f * g[i] / (sqrt(g[i] * g[i]) + eps);  // used
    }"""


@pytest.mark.parametrize(
    ("type", "format", "eps", "marker"),
    [
        ("half", None, "1e-8f", "spelt"),
        pytest.param("float", "fp16", "1e-8f", "used", marks=pytest.mark.slow),
        ("float", "fp16", "given", "used"),
    ],
)
def test_an_eps_that_becomes_zero_is_told(write_case, rng, type, format, eps, marker):
    w, g = rng.uniform(1e-5, 1e-3, (2, 64)).astype("f2" if type == "half" else "f4")
    case = write_case(typed(ADAM.replace("EPS", eps), type, None), 64, w=w, g=g, given=1e-8)
    result = analyse(case, format=format)
    [finding] = (each for each in result.findings if each.kind == "literal")
    assert "1e-0" in finding.message.replace("1e-8", "1e-08") and "becomes 0" in finding.message
    assert (result.verdict, finding.line) == ("over", line_of(case, marker))


@pytest.mark.parametrize(("start", "verdict"), [(1.7e9, "over"), (0, "within")])
def test_data_that_its_buffer_rounds_is_named_where_that_does_harm(write_case, rng, start, verdict):
    source = """
        __kernel void f(__global const float *scale, __global const float *t, __global float *y) {
          int i = get_global_id(0);
          float factor = scale[i];
          y[i] = factor * (t[i + 1] - t[i]);  // reads
        }"""
    t = start + rng.uniform(20, 400, 65).cumsum()
    case = write_case(source, 64, scale=rng.uniform(1, 2, 64), t=t, y=np.zeros(64, "f4"))
    result = analyse(case)
    assert result.verdict == verdict and result.error < 1e-7
    expected = [("input", line_of(case, "reads"))] if verdict == "over" else []
    assert [(finding.kind, finding.line) for finding in result.findings] == expected
    assert all("`t`" in finding.message for finding in result.findings)
