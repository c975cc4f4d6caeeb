"""Float atomics have exact shadows, in whatever order they take effect."""

import math
from fractions import Fraction

import numpy as np
import pytest

import fpviz

ITEMS, BINS = 4096, 4

UNION = """
    void add_to(volatile SPACE float *cell, float amount) {
      union { uint bits; float value; } seen, next;
      do {
        seen.value = *cell;
        next.value = seen.value + amount;
      } while (atomic_cmpxchg((volatile SPACE uint *)cell, seen.bits, next.bits) != seen.bits);
    }
"""
CARRIED = """
    void add_to(volatile SPACE float *cell, float amount) {
      float found = *cell, assumed;
      do {
        assumed = found;
        float next = (double)amount + assumed;
        found = as_float(atomic_cmpxchg((volatile SPACE int *)cell, as_int(assumed), as_int(next)));
      } while (found != assumed);
    }
"""
EXCHANGE = """
    void add_to(volatile SPACE float *cell, float amount) {
      while ((amount = atomic_xchg(cell, atomic_xchg(cell, 0.0f) + amount)) != 0.0f) {}
    }
"""
C11 = """
    void add_to(SPACE float *cell, float amount) {
      volatile SPACE atomic_float *atom = (volatile SPACE atomic_float *)cell;
      float seen = atomic_load(atom);
      while (!atomic_compare_exchange_weak(atom, &seen, seen + amount)) {}
    }
"""
NATIVE = """
    void add_to(SPACE float *cell, float amount) {
      atomic_fetch_add_explicit((volatile SPACE atomic_float *)cell, amount, memory_order_relaxed);
    }
"""
STANDARD = 'options = "-cl-std=CL3.0"'


def exact_errors(values, terms):
    totals = [sum(terms[index::BINS]) for index in range(BINS)]
    return [float(Fraction(float(v)) - total) for v, total in zip(values, totals, strict=True)]


@pytest.mark.parametrize("helper", [UNION, CARRIED, EXCHANGE, C11, NATIVE], ids=range(5))
@pytest.mark.one_device
def test_a_sum_in_any_order_has_its_exact_error(write_case, rng, device, helper):
    x = rng.uniform(0, 1, ITEMS).astype("f4")
    source = f"""{helper.replace("SPACE", "__global")}
    __kernel void f(__global const float *x, __global float *bins) {{
      add_to(bins + get_global_id(0) % {BINS}, x[get_global_id(0)] / 3.0f);
    }}"""
    case = write_case(source, ITEMS, 64, header=STANDARD, x=x, bins=np.zeros(BINS, "f4"))
    result = fpviz.analyze(case, device, samples=0)
    bins = result.outputs["bins"]
    expected = exact_errors(bins.value.values, [Fraction(float(term)) / 3 for term in x])
    np.testing.assert_allclose(bins.error, expected, rtol=0, atol=1e-11)
    assert not result.findings and not result.sites.flips.any()
    assert {caveat.kind for caveat in result.caveats} <= {"variation", "atomic order"}
    assert bins.attrs["variation"] < 1e-5
    if helper is not EXCHANGE:
        additions = result.sites.where(result.sites.op.isin(["add", "fma"]), drop=True)
        assert additions.executions.values.tolist() == [ITEMS]


@pytest.mark.one_device
def test_sums_through_local_memory_and_variants(write_case, rng, device):
    x = rng.uniform(0, 1, ITEMS).astype("f4")
    source = f"""{UNION.replace("SPACE", "__global")}
    {UNION.replace("SPACE", "__local").replace("add_to", "add_here")}
    __kernel void f(__global const float *x, __global float *bins) {{
      __local float part[{BINS}];
      int i = get_local_id(0);
      if (i < {BINS}) part[i] = 0.0f;
      barrier(CLK_LOCAL_MEM_FENCE);
      add_here(part + i % {BINS}, x[get_global_id(0)]);
      barrier(CLK_LOCAL_MEM_FENCE);
      if (i < {BINS}) add_to(bins + i, part[i]);
    }}"""
    case = write_case(source, ITEMS, 64, x=x, bins=np.zeros(BINS, "f4"))
    result = fpviz.analyze(case, device, samples=2, precisions=True)
    bins = result.outputs["bins"]
    expected = exact_errors(bins.value.values, [Fraction(float(term)) for term in x])
    np.testing.assert_allclose(bins.error, expected, rtol=0, atol=1e-11)
    np.testing.assert_allclose(bins.samples, [bins.value] * 2, rtol=1e-5)
    assert all(0 < v.error < 1e-5 for v in result.variants if v.name != "half")
    assert len(result.variants) >= 2


def test_a_double_sum(write_case, rng, device):
    x = rng.uniform(0, 1, ITEMS)
    helper = UNION.replace("float", "double").replace("uint", "ulong").replace("atomic_", "atom_")
    source = f"""#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
    {helper.replace("SPACE", "__global")}
    __kernel void f(__global const double *x, __global double *bins) {{
      add_to(bins + get_global_id(0) % {BINS}, x[get_global_id(0)] / 3.0);
    }}"""
    case = write_case(source, ITEMS, 64, x=x, bins=np.zeros(BINS))
    bins = fpviz.analyze(case, device, samples=0).outputs["bins"]
    expected = exact_errors(bins.value.values, [Fraction(term) / 3 for term in x])
    np.testing.assert_allclose(bins.error, expected, rtol=0, atol=1e-25)


def test_extremes_are_those_of_the_references(write_case, rng, device):
    x = rng.uniform(1, 2, ITEMS).astype("f4")
    source = """
    __kernel void f(__global const float *x, __global float *ends) {
      float third = x[get_global_id(0)] / 3.0f;
      atomic_max((volatile __global int *)ends, as_int(third));
      atomic_fetch_min((volatile __global atomic_float *)ends + 1, third);
    }"""
    case = write_case(source, ITEMS, 64, header=STANDARD, x=x, ends=np.array([0, math.inf], "f4"))
    result = fpviz.analyze(case, device, samples=0)
    exact = np.array([x.max(), x.min()], "f8") / 3
    ends = result.outputs["ends"]
    np.testing.assert_allclose(ends.error, ends.value - exact, rtol=0, atol=1e-16)
    assert np.abs(ends.error).max() > 0 and not result.caveats


def test_an_update_that_depends_on_the_order_says_that_it_restarts(write_case, rng):
    source = f"""{UNION.replace("SPACE", "__global").replace("+ amount", "* 0.5f * amount")}
    __kernel void f(__global const float *x, __global float *y) {{ add_to(y, x[0] / 3.0f); }}"""
    case = write_case(source, 16, x=np.full(1, 5.9, "f4"), y=np.ones(1, "f4"))
    assert "shadow restarted" in {c.kind for c in fpviz.analyze(case, samples=0).caveats}
