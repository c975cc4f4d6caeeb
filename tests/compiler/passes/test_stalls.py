"""Loops that rounding keeps from ending, and large private arrays."""

import numpy as np
import pytest

import fpviz
from tests.support.engine import line_of

KERNEL = """
__kernel void f(__global const float *x, __global float *y) {
  float s = 0, v = x[get_global_id(0)];
  BODY
  y[get_global_id(0)] = s;
}"""
ENDLESS = {
    "stalled": "for (float t = 16777000; t < 2e7f; t += 1) s += v;  // loop",
    "cycling": "for (s = v; s != 0; ) s = 1e9f - (1e9f + 128 * s > 1e9f ? 1.1e9f : 9e8f);  // loop",
    "nested": """for (int j = 0; j < 30; j++)
        for (float t = 1 << j; t < 4 + (2 << j); t += (1 << j) < 1e8 ? 1 << j : 1)  // loop
          s += v;""",
}
ENDING = {
    "entered again": "for (int j = 0; j < 9; j++) for (float t = 0; t < 0.5f; t += 1) s += v;",
    "counted": "int n = 0; for (float t = 1e9f; t < 2e9f && n < 99; t += 1) n++; s = n * v;",
    "in memory": """float a[2] = {0, 0};
        for (float t = 1e9f; t < 2e9f && a[v > 9] < 99; t += 1) a[v > 8] += 1;
        s = a[0];""",
}


def case_of(write_case, body):
    x = np.linspace(1, 2, 128, dtype="f4")
    return write_case(KERNEL.replace("BODY", body), 128, 64, x=x, y=np.zeros_like(x))


@pytest.mark.parametrize("name", ENDLESS)
def test_a_loop_that_can_never_end_is_named(write_case, device, name):
    case = case_of(write_case, ENDLESS[name])
    with pytest.raises(fpviz.Error, match="this loop can never end") as raised:
        fpviz.analyze(case, device, timeout=20)
    assert raised.value.line == line_of(case, "// loop")


@pytest.mark.parametrize("name", ENDING)
def test_a_loop_that_only_looks_stalled_runs(write_case, name):
    result = fpviz.analyze(case_of(write_case, ENDING[name]), samples=0, blame=False)
    assert result.outputs["y"].value[0] == (9 if name == "entered again" else 99)


@pytest.mark.parametrize("wait", ["", "barrier(CLK_LOCAL_MEM_FENCE);"])
def test_a_large_private_array_runs_in_whole_groups(write_case, device, wait):
    body = f"""float a[16384];
        for (int j = 0; j < 16384; j++) a[j] = v * j;
        {wait}
        s = a[127 * get_global_id(0)];"""
    y = fpviz.analyze(case_of(write_case, body), device, samples=0, blame=False).outputs["y"]
    x, j = np.linspace(1, 2, 128, dtype="f4"), 127 * np.arange(128, dtype="f4")
    assert (y.value == x * j).all()
    assert (y.error == y.value - x.astype("f8") * j).all()
