"""The rule by which an output is within its budget, over it, or unknown."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest

import fpviz
from fpviz import workload
from fpviz.analysis import Settings, collect_job, write_job
from fpviz.apps.cli import main
from tests.support.engine import caveats, line_of, told
from tests.support.verdict import formula, log_uniform


def analyse(case, device=None, **settings):
    return fpviz.analyze(case, device, samples=0, **settings)


def clean(result):
    return (result.verdict, result.findings) == ("within", ())


@pytest.mark.one_device
def test_wrong_small_elements_are_found_and_blamed_by_themselves(write_case, rng, device):
    x = log_uniform(rng, 1e-6, 3)
    source = """
        __kernel void f(__global const float *x, __global float *y) {
          float v = x[get_global_id(0)];
          float c = cos(v);  // born
          float large = v > 1.0f ? exp(v) * 3.7f : 0.0f;
          y[get_global_id(0)] = (1.0f - c) + large;  // cancels
        }"""
    case = write_case(source, 256, x=x, y=0 * x)
    result = analyse(case, device)
    y = result.outputs["y"]
    assert y.relative_error < y.budget and result.verdict == y.verdict == "over"
    exact = 2 * np.sin(x.astype("f8") / 2) ** 2
    assert y.wrong.values[x < 1e-2].mean() > 0.9 and not y.wrong.values[x > 0.5].any()
    assert (np.abs(y.value.values / exact - 1)[y.wrong.values] > 100 * 2.0**-24).all()
    assert result.sites.line[result.sites.blame.values.argmax()] == line_of(case, "born")
    assert told(result, case, "cancels") == {"cancellation"}
    low, high = x[y.wrong.values].min(), x[y.wrong.values].max()
    assert f"`x`, at the same index, is from {low:.3g} to {high:.3g}" in result.findings[0].message
    assert clean(analyse(case, device, norm_only=True))


def test_an_over_names_a_line_without_blame_too(write_case, rng):
    case = formula(write_case, "log(1.0f + v)", log_uniform(rng, 1e-10, 1e3))
    result = analyse(case, blame=False)
    assert result.verdict == "over" and told(result, case, "formula") == {"rounding"}
    assert "inferred" in result.findings[0].message


def test_the_budget_is_inclusive(write_case, rng):
    case = formula(write_case, "v * v", log_uniform(rng, 1, 2))
    error = analyse(case, blame=False).error
    assert analyse(case, max_error=error, blame=False).verdict == "within"
    result = analyse(case, max_error=math.nextafter(error, 0), blame=False)
    assert result.verdict == "over" and len(set(result.reason.split()[6::5])) == 2


DIFFERENCES = {
    "floats": ("float", "x[i + 1] * 0.3f - x[i] * 0.7f + x[i + 2] * 0.4f"),
    "pixels": ("uchar", "x[i + 1] * 0.3f - x[i] * 0.7f + x[i + 2] * 0.4f"),
    "a table": ("float", "cos(i * (M_PI_F / 16))"),
}


@pytest.mark.parametrize("kind", DIFFERENCES)
def test_elements_that_happen_to_be_near_zero_are_no_fault(write_case, rng, kind):
    type, expression = DIFFERENCES[kind]
    x = np.repeat(rng.integers(1, 255, 44), 3)[:130].astype("f4" if type == "float" else "u1")
    source = f"""__kernel void f(__global const {type} *x, __global float *y) {{
        int i = get_global_id(0); y[i] = {expression}; }}"""
    result = analyse(write_case(source, 128, x=x, y=np.zeros(128, "f4")))
    y = result.outputs["y"]
    assert (np.abs(y.error) > 100 * 2.0**-24 * np.abs(y.value - y.error)).mean() > 0.01
    assert clean(result)


@pytest.mark.parametrize(("format", "budget"), [("bf16", 0.018), ("fp16", 0.0041)])
def test_a_narrow_format_has_a_budget_that_a_long_sum_misses(write_case, rng, format, budget):
    source = """__kernel void f(__global const float *x, __global float *y, int n) {
        float sum = 0;
        for (int k = 0; k < n; k++) sum += x[get_global_id(0)];
        y[get_global_id(0)] = sum; }"""
    x = rng.uniform(0.5, 1, 64).astype("f4")
    for terms, verdict in ((3, "within"), (400, "over")):
        result = analyse(write_case(source, 64, x=x, y=0 * x, n=terms), format=format, blame=False)
        assert result.verdict == verdict
        assert result.outputs["y"].budget == pytest.approx(budget, rel=0.03)


IN_PLACE = """
    __kernel void f(__global float *w, __global const float *g, float rate) {
      int i = get_global_id(0);
      w[i] -= rate * g[i];  // lost
    }"""


@pytest.mark.parametrize(
    ("rate", "format"), [(1e-9, None), pytest.param(1e-4, "bf16", marks=pytest.mark.slow)]
)
def test_updates_that_never_land_are_over(write_case, rng, rate, format):
    w, g = rng.uniform(1, 2, (2, 64)).astype("f4")
    case = write_case(IN_PLACE, 64, w=w, g=g, rate=rate)
    result = analyse(case, format=format)
    assert result.error < result.outputs["w"].budget and result.verdict == "over"
    assert told(result, case, "lost") == {"absorption"} and result.outputs["w"].wrong.all()
    assert clean(analyse(write_case(IN_PLACE, 64, w=w, g=g, rate=0.1), format=format))


def test_normalising_what_is_normalised_loses_no_update(write_case, rng):
    v = rng.normal(size=(256, 4))
    v = (v / np.linalg.norm(v, axis=1, keepdims=True)).astype("f4")
    source = """__kernel void f(__global float4 *v) {
        float4 u = v[get_global_id(0)]; v[get_global_id(0)] = u / sqrt(dot(u, u)); }"""
    result = analyse(write_case(source, 256, v=v))
    assert (result.outputs["v"].value.values == v).mean() > 0.5 and clean(result)


@pytest.mark.parametrize(("ties", "verdict"), [(8, "within"), (200, "over")])
def test_integers_are_judged_but_a_few_may_round_the_other_way(write_case, rng, ties, verdict):
    source = """
        __kernel void f(__global const float *x, __global float *y, __global uchar *pixel) {
          int i = get_global_id(0);
          y[i] = 2.0f * x[i];
          pixel[i] = (uchar)(x[i] + 100.0f);  // rounds
        }"""
    x = rng.integers(0, 100, 1024) + np.float32(0.5)
    x[:ties] = 1 - 2.0**-20  # The sum rounds up to 101.
    case = write_case(
        source, 1024, x=x.astype("f4"), y=np.zeros(1024, "f4"), pixel=np.zeros(1024, "u1")
    )
    result = analyse(case)
    assert np.count_nonzero(result.outputs["pixel"].error) == ties
    assert (result.outputs["y"].verdict, result.verdict) == ("within", verdict)
    assert told(result, case, "rounds") == ({"flip"} if verdict == "over" else set())


@pytest.mark.parametrize(("factor", "verdict"), [(2**16, "within"), (3 * 2**16, "over")])
def test_a_packed_channel_may_round_the_other_way(write_case, factor, verdict):
    source = f"""__kernel void f(__global const float *x, __global uint *y) {{
        y[get_global_id(0)] = {factor} * (uint)(x[get_global_id(0)] + 16.0f); }}"""
    x = np.where(np.arange(1024) < 4, 1 - 2.0**-22, 0.5).astype("f4")
    assert analyse(write_case(source, 1024, x=x, y=np.zeros(1024, "u4"))).verdict == verdict


def test_an_error_term_in_a_lane_is_judged_with_its_partner(write_case, rng):
    source = """#pragma OPENCL FP_CONTRACT OFF
        __kernel void f(__global const float2 *x, __global float2 *y) {
          float2 v = x[get_global_id(0)];
          float sum = v.x + v.y, part = sum - v.x;
          y[get_global_id(0)] = (float2)(sum, (v.x - (sum - part)) + (v.y - part));
        }"""
    x = rng.normal(size=(128, 2)).astype("f4")
    result = analyse(write_case(source, 128, x=x, y=0 * x))
    assert clean(result) and caveats(result, "error term")


@pytest.mark.parametrize(
    ("expression", "fill"),
    [("v > 5.0f ? v * v : 0.0f", 1), ("v * v", np.nan), ("fmax(v * v, 1.0f)", np.nan), ("v", 1)],
)
def test_a_run_that_measured_nothing_is_unknown(write_case, expression, fill):
    result = analyse(formula(write_case, expression, np.full(8, fill, "f4")))
    assert result.verdict == "unknown" and caveats(result, "nothing measured")


def test_a_restart_that_reaches_an_output_makes_it_unknown(write_case, rng):
    source = """
        __kernel void f(__global const float *x, __global float *y, __global float *z) {
          int i = get_global_id(0);
          y[i] = as_float(0x5f3759df - (as_int(x[i] * x[i]) >> 1));  // restarts
          z[i] = x[i] * x[i];
        }"""
    x = log_uniform(rng, 1, 2)
    case = write_case(source, 256, x=x, y=0 * x, z=0 * x)
    result = analyse(case)
    assert [result.outputs[name].verdict for name in "yz"] == ["unknown", "within"]
    assert [c.line for c in caveats(result, "shadow restarted")] == [line_of(case, "restarts")]


def test_a_coarse_function_of_the_device_is_named_as_the_devices(write_case, rng):
    x = rng.uniform(-10, 10, 256).astype("f4")
    result = analyse(formula(write_case, "half_exp(v)", x))
    is_coarse = np.abs(result.outputs["y"].value / np.exp(x.astype("f8")) - 1).max() > 2e-5
    assert [f.kind for f in result.findings] == (["approximation"] if is_coarse else [])
    assert all("the device's own" in finding.message for finding in result.findings)


@pytest.mark.one_device
def test_cudas_fast_intrinsics_do_not_take_the_stand_ins_error(rng, device):
    source = """__global__ void f(const float *x, float *y) {
        float v = x[threadIdx.x];
        y[threadIdx.x] = __expf(v) + __logf(v) + __sinf(v) + __powf(v, 3); }"""
    x = rng.uniform(1, 10, 64).astype("f4")
    pipeline = fpviz.Pipeline(source, {"x": x, "y": 0 * x}, device=device)
    pipeline.launch("f", 64, 64)
    assert clean(pipeline.analyze(samples=0))


def test_a_gate_exits_with_the_verdict(write_case, rng, capsys):
    def status(expression, x, *options):
        case = formula(write_case, expression, x)
        code = main(["analyze", str(case), "--samples", "0", "--no-blame", "--json", *options])
        return code, json.loads(capsys.readouterr().out)["verdict"]

    x = log_uniform(rng, 1e-6, 3)
    assert status("1.0f - cos(v)", x) == (0, "over")
    assert status("1.0f - cos(v)", x, "--check") == (1, "over")
    assert status("1.0f - cos(v)", x, "--max-error", "1e-5") == (1, "over")
    assert status("1.0f - cos(v)", x, "--max-error", "1e-5", "--norm-only") == (0, "within")
    assert status("1.0f - cos(v)", x * np.nan, "--check") == (3, "unknown")


def test_sweeps_stress_and_bits_use_the_same_rule(write_case, rng):
    x = np.concatenate([log_uniform(rng, 1e-4, 1e-3, 16), log_uniform(rng, 1, 3, 112)])
    case = formula(write_case, "1.0f - cos(v)", x)
    sweep = fpviz.sweep(case, {"define:UNUSED": [0]})
    assert sweep.points.verdict.item() == "over" and sweep.points.error.item() < 1e-6
    with pytest.raises(fpviz.Error, match="`y` is wrong in 16"):
        fpviz.bits_needed(case, 1e-4)
    # Here the small elements need more bits than the norm does.
    case = formula(write_case, "(v + 1.0f) - 1.0f", x)
    whole, by_norm = (fpviz.bits_needed(case, 1e-3, norm_only=only) for only in (False, True))
    assert whole.bits.max() > by_norm.bits.max() + 5


@pytest.mark.slow
def test_a_job_gives_the_same_verdict_or_admits_that_it_cannot(write_case, rng, tmp_path):
    def collected(case, **given):
        write_job(workload.load(case), Settings(samples=0), tmp_path / "job.pyz")
        command = [sys.executable, "job.pyz", "-o", "outcome.npz"]
        subprocess.run(
            command, cwd=tmp_path, check=True, env=fpviz.compiler.toolchain.ensure().environment()
        )
        return collect_job(tmp_path / "outcome.npz", **given)

    case = formula(write_case, "1.0f - cos(v)", log_uniform(rng, 1e-6, 3))
    assert told(collected(case), case, "formula") == {"cancellation"}
    assert collect_job(tmp_path / "outcome.npz", norm_only=True).verdict == "within"
    result = collected(formula(write_case, "1.0f - cos(v)", log_uniform(rng, 1e-12, 1e-10)))
    assert result.verdict == "unknown" and np.isnan(result.outputs["y"].error).all()


def test_fast_math_is_held_against_every_output_that_it_harms(write_case, rng, device):
    source = """__kernel void f(__global const float *x, __global float *y, __global float *z) {
        int i = get_global_id(0);
        y[i] = x[i] * 1e-20f * 0x1p-70f * 0x1p80f;
        z[i] = x[i] * 3e-20f * 0x1p-70f * 0x1p80f; }"""
    x = rng.uniform(1, 2, 64).astype("f4")
    header = 'options = "-cl-denorms-are-zero"'
    case = write_case(source, 64, header=header, x=x, y=0 * x, z=0 * x)
    result = fpviz.analyze(case, device, samples=0, max_error=0.01)
    assert result.error < 0.01
    assert [output.verdict for output in result.outputs.values()] == ["over", "over"]
