"""Findings beyond the pitfalls: correct code gets none, and each fault gets its own.

Several computations share a kernel, which saves builds, and shows that causes are kept apart.
"""

import re

import numpy as np
import pytest

import fpviz
from tests.support.engine import CORRECTLY_ROUNDED, caveats

ITEMS = 64


@pytest.fixture
def analyse(write_case):
    """The body gets `i`, the given inputs, and an output for each name in capitals that it sets."""

    def run(body, before="", options=None, **inputs):
        inputs = {name: np.asarray(data, "f4") for name, data in inputs.items()}
        inputs |= {name: np.zeros(ITEMS, "f4") for name in re.findall(r"\b([A-Z]+)\[i\] =", body)}
        arguments = ", ".join(f"__global float *{name}" for name in inputs)
        source = f"{before}\n__kernel void f({arguments}) {{ int i = get_global_id(0);{body}}}"
        case = write_case(source, ITEMS, header=CORRECTLY_ROUNDED, **inputs)
        return fpviz.analyze(case, samples=0, **options or {})

    return run


def marked(result):
    """The lines that end in a comment that names a kind of finding."""
    lines = result.provenance.sources["kernel.cl"].splitlines()
    found = ((re.search(r"// (\w+)$", line), n) for n, line in enumerate(lines, 1))
    return sorted((kind[1], number) for kind, number in found if kind)


def told(result):
    return sorted((f.kind, f.line) for f in result.findings if f.kind != "driver")


def about(result, output):
    [finding] = [f for f in result.findings if f.output == output and f.kind != "driver"]
    return finding


def born(result, finding):
    """The source of its origins' lines."""
    lines = result.provenance.sources["kernel.cl"].splitlines()
    return {lines[line - 1].strip() for line in result.sites.line.values[list(finding.origins)]}


def test_correct_code_gets_no_finding_even_beside_a_fault(analyse, rng):
    body = """
        __global const float *row = x + 256 * i;
        float sum = 0, excess = 0, mean = 0, squares = 0, product = 0, top = -INFINITY, tree[256];
        for (int j = 0; j < 256; j++) {
          float term = row[j] - excess, next = sum + term;
          excess = (next - sum) - term, sum = next;
          float apart = row[j] - mean;
          mean += apart / (j + 1), squares += apart * (row[j] - mean);
          product += (row[j] - 10) * (x[j] - 10);
          top = fmax(top, 16 * row[j]), tree[j] = row[j];
        }
        KAHAN[i] = sum, WELFORD[i] = squares / 256, GEMM[i] = product, MAXIMUM[i] = top;
        float total = 0;
        for (int j = 0; j < 256; j++) total += exp(16 * row[j] - top);
        SOFTMAX[i] = 1 / total;
        for (int width = 128; width; width /= 2)
          for (int j = 0; j < width; j++) tree[j] += tree[j + width];
        PAIRWISE[i] = tree[0];
        float a = 1e3f * row[0], b = row[1], rounded = a + b, part = rounded - a;
        TWOSUM[i] = rounded, LOST[i] = (a - (rounded - part)) + (b - part);
        HYPOT[i] = hypot(1e30f * row[0], 1e30f * row[1]);
        EXACT[i] = row[0] - row[1];
        SIGMOID[i] = 1 / (1 + exp(200 * (row[0] - 10)));
        float small = 1e-6f * row[0], near = 1 + small;
        LOG[i] = near == 1 ? small : log(near) * small / (near - 1);
        WRONG[i] = near - 1;  // cancellation
    """
    result = analyse(body, x=rng.normal(10, 1, (ITEMS, 256)))
    assert told(result) == marked(result)
    [caveat] = caveats(result, "error term")
    assert "`LOST` holds the rounding error of `TWOSUM`" in caveat.message


def test_gemm_gets_no_finding():
    assert not fpviz.analyze("gemm", samples=0, params={"n": 64}).findings


def test_independent_faults_are_kept_apart_and_ranked(analyse, rng):
    body = """
        float u = 1 + 1e-5f * x[i];
        LOG[i] = log(u);  // amplification
        float tiny = 1e-22f * x[i];
        float square = tiny * tiny;  // underflow
        ROOT[i] = sqrt(square);
        float large = 1e20f * x[i];
        float huge = large * large;  // overflow
        RATIO[i] = large / sqrt(huge + 1);
        float sum = 0;
        for (int j = 0; j < 4000; j++) {
          sum += j < 3000 ? x[i] : 1e-12f;  // accumulation
        }
        TAIL[i] = sum;
        float series = 1, term = 1;
        for (int j = 1; j < 90; j++) {
          term *= -(10 + x[i]) / j;
          series += term;  // cancellation
        }
        SERIES[i] = series;
        float v = 0.4f * x[i];
        for (int j = 0; j < 30; j++) {
          v = 3.9f * v * (1 - v);  // rounding
        }
        CHAOS[i] = v;
        float phase = 1e3f * x[i];
        PHASE[i] = fmod(phase, 1.0f);  // amplification
    """
    result = analyse(body, x=rng.uniform(1, 2, ITEMS))
    assert told(result) == marked(result)
    for finding in (f for f in result.findings if f.kind != "driver"):
        error = result.outputs[finding.output].relative_error
        assert finding.harm == pytest.approx(error, rel=0.2)
    harms = [finding.harm for finding in result.findings]
    assert harms == sorted(harms, reverse=True)
    assert born(result, about(result, "LOG")) == {"float u = 1 + 1e-5f * x[i];"}
    assert "log1p" in about(result, "LOG").message
    assert "little by little" in about(result, "SERIES").message


def test_a_helper_is_blamed_only_for_the_call_that_does_harm(analyse, rng):
    before = "float gap(float v) {\n  return sqrt(v + 1) - sqrt(v);  // cancellation\n}"
    body = "\nNEAR[i] = gap(x[i]);\nFAR[i] = gap(1e5f + x[i]);\n"
    result = analyse(body, before, x=rng.uniform(0, 1, ITEMS))
    finding = about(result, "FAR")
    assert told(result) == marked(result) and "gap called at kernel.cl:6:" in finding.message
    assert all("kernel.cl:6:" in calls for calls in result.sites.calls.values[[*finding.origins]])


@pytest.mark.parametrize("float_float", [False, True])
def test_a_nan_is_followed_to_where_it_was_made(analyse, float_float):
    body = """
        float root = sqrt(x[i]);
        float guarded = isnan(root) ? 0 : root;
        INHERITED[i] = holes[i] + guarded;
        float logarithm = log(x[i] + 0.5f);  // nan
        BORN[i] = guarded - logarithm;
        float masked = x[i] > 0 ? -INFINITY : x[i];
        MASKED[i] = exp(masked - masked);  // nan
        float small = exp(x[i] - 150);
        VANISHED[i] = small / (small + small);  // nan
        DIVIDED[i] = 3 / floor(x[i]);  // overflow
    """
    holes, x = np.where(np.arange(ITEMS) % 9, 1, np.nan), np.linspace(-1, 1, ITEMS)
    result = analyse(body, options={"float_float": float_float}, x=x, holes=holes)
    assert told(result) == marked(result)
    divided = about(result, "DIVIDED")
    assert "divides by zero" in divided.message and divided.case.operands == (3, 0)
    if not float_float:  # That reference underflows too.
        assert born(result, about(result, "VANISHED")) == {"float small = exp(x[i] - 150);"}


def test_only_accidental_doubles_are_promotions(analyse, rng):
    body = """
        A[i] = sin(0.1 * x[i]);  // promotion
        float doubled = M_PI * x[i];  // promotion
        float ramp = 0.1 * i;  // promotion
        B[i] = x[i] > 0.1 ? doubled : ramp;  // promotion
        C[i] = x[i] > 0.5 ? x[i] : 0;
        G[i] = 0.25 * x[i];
        D[i] = (double)x[i] * 0.1;
        E[i] = (wide)x[i] * 0.1;
        wide sum = 0;
        for (int j = 0; j < 4; j++) sum += 0.1 * x[j];
        F[i] = sum;
    """
    result = analyse(body, "typedef double wide;", {"blame": False}, x=rng.uniform(0, 1, ITEMS))
    assert told(result) == marked(result)


def test_only_the_busiest_promotions_are_told(analyse):
    body = (
        "float v = x[i];\n" + "v *= 0.1;\n" * 7 + "for (int j = 0; j < 3; j++) v += 0.1;\nY[i] = v;"
    )
    result = analyse(body, options={"blame": False}, x=np.ones(ITEMS))
    assert len(result.findings) == 5 and "addition" in result.findings[0].message
    assert "on 3 more lines" in result.findings[-1].message


def test_saturation_is_an_overflow_with_a_case(analyse):
    options = {"format": "e2m1", "max_error": 0.3}
    result = analyse("Y[i] = x[i] * x[i];", options=options, x=np.resize([1, 2, 3, 4], ITEMS))
    finding = about(result, "Y")
    assert finding.kind == "overflow" and "saturates at 6" in finding.message
    assert (finding.case.operands, finding.case.value, finding.case.reference) == ((4, 4), 6, 16)


def test_a_literal_keeps_its_reference_and_its_place_in_a_case_without_doubles(analyse, rng):
    body = "CHOSEN[i] = x[i] > 0.005f ? 1.5f : x[i]; Y[i] = 1 - cos(x[i]);"
    result = analyse(body, options={"float_float": True}, x=rng.uniform(0, 0.01, ITEMS))
    assert result.outputs["CHOSEN"].relative_error == 0
    assert about(result, "Y").case.operands[0] == 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_overflow_is_not_blamed_for_the_elements_that_stay_finite():
    result = fpviz.analyze("variance", samples=0, format="fp16", params={"rows": 256})
    assert all(f.spoils for f in result.findings if f.kind == "overflow")
    [case] = [f.case for f in result.findings if f.kind == "cancellation"]
    assert case.value == case.operands[0] - case.operands[1] < np.inf


def test_a_tight_budget_does_not_make_harmless_cancellation_a_cause():
    result = fpviz.analyze("heat", samples=0, max_error=1e-9, params={"steps": 8})
    assert result.findings and "cancellation" not in {f.kind for f in result.findings}
