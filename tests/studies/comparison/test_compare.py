"""`fpviz.compare`: its errors against NumPy, and the execution at which two builds part."""

import json

import numpy as np
import pytest
import xarray as xr

import fpviz
from fpviz.analysis import Settings
from fpviz.studies.comparison.course import compare
from fpviz.workload import load
from tests.support.engine import line_of

F = np.float32


def relative(values, exact):
    return np.linalg.norm(values - exact) / np.linalg.norm(exact)


@pytest.fixture(scope="module")
def kahan():
    return fpviz.compare("fast_kahan", against="strict", params={"n": 1024})


@pytest.mark.slow
def test_every_configuration_that_changes_something_is_timed(kahan):
    names = [each.name for each in kahan.configurations]
    others = [device.key for device in fpviz.devices()[1:]]
    assert names == ["strict", "as written", "contraction-off", "flush-to-zero", *others]
    rounds = {len(each.seconds) for each in kahan.configurations}
    assert len(rounds) == 1 and rounds.pop() >= 3 and not kahan.caveats
    assert all(min(each.seconds) > 0 for each in kahan.configurations)
    assert (kahan.baseline.differing, kahan.baseline.parting, kahan.baseline.error) == (0, None, 0)


def test_fast_math_parts_at_the_compensation(kahan):
    fast = kahan["as written"]
    if not fast.differing:
        pytest.skip("this driver does not use what the option permits")
    parting, lines = fast.parting, kahan.provenance.sources["fast_kahan.cl"].splitlines()
    assert "excess = (" in lines[parting.line - 1] and f"line {parting.line}" in fast.verdict
    if not parting.inferred:
        terms = load("fast_kahan").buffers["terms"].contents()
        plain = np.cumsum(np.tile(terms, (1024, 1)), axis=0)[-1]
        assert fast.error == pytest.approx(relative(plain, 1024.0 * terms.astype("f8")), rel=1e-9)
        assert parting.baseline == F(parting.operands[0]) - F(parting.operands[1])
        assert parting.value == terms[parting.work_item] != parting.baseline


def test_it_is_plain_data(kahan, tmp_path):
    kahan.save(tmp_path / "kahan.nc")
    assert fpviz.Comparison.load(tmp_path / "kahan.nc") == kahan
    with xr.open_dataset(tmp_path / "kahan.nc", group="configurations", engine="h5netcdf") as data:
        np.testing.assert_array_equal(data.seconds[1], kahan.configurations[1].seconds)
    record = json.loads(json.dumps(kahan.to_dict(), allow_nan=False))
    assert record["configurations"][1]["verdict"] == kahan.configurations[1].verdict


@pytest.mark.one_device
def test_the_first_of_millions_of_executions_is_found(write_case, device):
    """It is late in its launch, work-item and loop, and a lower work-item inherits it."""
    source = """
        __kernel void f(__global const float *a, __global float *y, int step) {
          __local float shared[32];
          int x = get_global_id(0), row = get_global_id(1), own = get_local_id(0);
          bool chosen = step == 2 && x == 37 && row == 70;
          barrier(CLK_LOCAL_MEM_FENCE);
          float v = 0;
          for (int j = 0; j < (chosen ? 3000 : 2); j++) {
            float p = a[chosen && j >= 2047];
            v = p * p - a[2];  // parts
          }
          shared[own] = v;
          barrier(CLK_LOCAL_MEM_FENCE);
          y[32 * (row - 1) + own] += 3 * shared[31 - own];
        }
    """
    launch = """
        [[launch]]
        global = [32, 80]
        local = [32, 1]
        offset = [8, 1]
        args = { step = "step" }
    """
    a = np.array([1, 1.1, 1], "f4")
    case = write_case(source, header="steps = 4", workload=launch, a=a, y=np.zeros(2560, "f4"))
    unfused = fpviz.compare(case, device, only=["contraction-off"])["contraction-off"]
    parting = unfused.parting
    assert (parting.line, parting.op) == (line_of(case, "parts"), "fma")
    assert (parting.launch, parting.work_item, unfused.differing) == (2, (37, 70), 1)
    assert parting.operands == (a[1], a[1], -1) and not (parting.inferred or parting.inherited)
    assert parting.baseline == F(float(a[1]) ** 2 - 1) and parting.value == a[1] * a[1] - F(1)


def test_pragmas_macros_and_doubles(write_case, rng):
    source = """
        #pragma OPENCL FP_CONTRACT OFF
        #define WAVE(v) cos(v)
        __kernel void f(__global const float *x, __global double *y) {
          int i = get_global_id(0);
          double wide = exp((double)x[i]);
          float narrow = exp(x[i]) + exp(-x[i]) + WAVE(x[i]);  // calls
          y[i] = wide * narrow + 0.1;                          // fuses
        }
    """
    case = write_case(source, 256, x=rng.uniform(1, 9, 256).astype("f4"), y=np.zeros(256))
    comparison = fpviz.compare(case, only=["contraction-on", "native-functions"])
    fused, native = comparison.configurations[1:]
    assert (fused.parting.line, fused.parting.type) == (line_of(case, "fuses"), "double")
    a, b, c = fused.parting.operands
    assert fused.parting.baseline == a * b + c != fused.parting.value
    assert native.change == "native_exp"
    assert [(c.kind, c.line) for c in comparison.caveats] == [
        ("not native", line_of(case, "calls"))
    ]
    if native.differing:
        assert (native.parting.line, native.parting.op) == (line_of(case, "calls"), "exp")
        assert native.parting.value == pytest.approx(np.exp(native.parting.operands[0]), rel=1e-3)


def test_a_rewrite_that_tracing_hides_is_inferred(write_case, rng):
    source = """
        __kernel void f(__global const float *x, __global float *y) {
          int i = get_global_id(0);
          float a = fabs(x[i]);
          float b = a * 1.1f * 1.3f * 1.7f;  // rewritten
          y[i] = fmax(b, 0.5f);
        }
    """
    case = write_case(source, 64, x=rng.uniform(1, 2, 64).astype("f4"), y=np.zeros(64, "f4"))
    fast = fpviz.compare(case, only=["fast-math"])["fast-math"]
    if not fast.differing:
        pytest.skip("this driver does not use what the option permits")
    assert fast.parting.line == line_of(case, "rewritten")
    assert fast.parting.inferred == ("inferred" in fast.verdict)


def test_a_configuration_that_overruns_is_left_out(write_case):
    source = """
        __kernel void f(__global const float *x, __global float *y) {
          float rest = x[0] * x[0] - x[1] * x[1];
          y[rest == 0 ? 1 << 30 : 0] = rest;  // overruns
        }
    """
    case = write_case(source, 1, x=np.full(2, 1.1, "f4"), y=np.zeros(1, "f4"))
    comparison = fpviz.compare(case, only=["contraction-off"])
    caveat = comparison.caveats[-1]
    assert len(comparison.configurations) == 1
    assert (caveat.kind, caveat.line) == ("configuration left out", line_of(case, "overruns"))


def test_wrong_requests_are_refused():
    with pytest.raises(fpviz.Error, match=r"'fast' is no configuration.*fast-math"):
        fpviz.compare("fused_products", against="fast")
    with pytest.raises(fpviz.Error, match="would change nothing"):
        fpviz.compare("fused_products", only=["native-functions"])
    with pytest.raises(fpviz.Error, match="no format"):
        compare(load("fused_products"), Settings(format="bf16"))
