"""Races and reads of what was never written are named, and sound sharing is not."""

import numpy as np
import pytest

import fpviz
from tests.support.engine import caveats, line_of, slow_but

KERNEL = """
    __kernel void f(__global float *x, __global float *y, __global int *n, __local float *given) {
      __local float tile[64];
      __local int counts[4];
      int i = get_local_id(0), g = get_global_id(0);
      float v = x[g] * 3.0f;
      BODY
    }"""
WAIT = "barrier(CLK_LOCAL_MEM_FENCE);"
ADD = """volatile __global uint *cell = (volatile __global uint *)y; uint old;
    do old = *cell; while (atomic_cmpxchg(cell, old, as_uint(as_float(old) + v)) != old);"""
TREE = f"""tile[i] = v; {WAIT}
    for (int s = 32; s; s /= 2) {{
      if (i < s) tile[i] += tile[i + s];  // first second
      INNER }}
    if (!i) y[g] = tile[0];"""

# The lines that are to be named say "first" and "second".
RACES = {
    "no barrier": "tile[i] = v;  // second\n y[g] = tile[63 - i];  // first",
    "passed memory": "given[i] = v;  // second\n y[g] = given[i ^ 1];  // first",
    "no second barrier": f"""for (int k = 0; k < 3; k++) {{
        tile[i] = v + k;  // second
        {WAIT}
        y[g] += tile[63 - i]; }}  // first""",
    "after its own read": f"""tile[i] = v; {WAIT}
        y[g] = tile[i / 2 + 32];  // first
        if (i == 63) tile[i] += v;  // second
        {WAIT} y[g] += tile[i];""",
    "a tree": TREE.replace("INNER", ""),
    "a shared sum": "y[0] += v;  // first second",
    "neighbours write": "y[g / 2] = v;  // first second",
    "two groups write": "if (i == 5) y[0] = v;  // first second",
    "in place": "float left = x[max(g - 1, 0)];  // first\n x[g] = v + left;  // second",
    "across groups": f"y[g] = v;  // second\n {WAIT} x[g] = y[255 - g];  // first",
    "past its own": (
        "if (g < 99) y[2 * g] = v;  // second\n if (g < 99) x[g] = y[2 * g + 2];  // first"
    ),
    "two strides": "if (g < 99) y[2 * g] = v;  // second\n x[g] = y[g];  // first",
    "by local id": "y[i] = v;  // first second",
    "a narrowed id": "y[(uchar)(2 * g)] = v;  // first second",
    "cleared late": """if (g == 255) n[0] = 7;  // second
        atomic_add(n, (int)v);  // first""",
}
SOUND = {
    "a barrier": f"tile[i] = v; {WAIT} y[g] = tile[63 - i];",
    "a tree": TREE.replace("INNER", WAIT),
    "a flag": "if (v > 4.0f) n[0] = 1; y[g] = v * v;",
    "all write, then read": "tile[0] = x[0] * 2.0f; y[g] = tile[0] * v;",
    "rewritten unchanged": "x[g] = fmin(x[g], x[g] + x[0] * 0.5f - (g ? 2.0f : 0.0f));",
    "compare and swap": ADD,
    "a test first": "if ((int)v > n[0]) atomic_max(n, (int)v); y[g] = v * v;",
    "a histogram": f"""if (i < 4) counts[i] = 0; {WAIT} atomic_inc(&counts[(int)v % 4]); {WAIT}
        if (i < 4) atomic_add(&n[i], counts[i]);""",
    "appended": "if (v > 4.0f) y[atomic_inc(n)] = v * v;",
    "within a group": "y[g] = v; barrier(CLK_GLOBAL_MEM_FENCE); x[g] = y[g ^ 1] * 2.0f;",
    "the last group": f"""if (!i) {{ y[1 + get_group_id(0)] = v; mem_fence(CLK_GLOBAL_MEM_FENCE);
        counts[0] = atomic_inc(n) == 3; }} {WAIT}
        if (counts[0] && !i) y[0] = y[1] + y[2] + y[3] + y[4];""",
    "a halo that is not used": f"""if (i < 60) tile[i] = v; {WAIT}
        float twice = 2.0f * tile[i]; y[g] = i < 60 ? twice : v;""",
    "assigned in time": "float t; if (i < 9) t = v * v; y[g] = i < 9 ? t : v;",
}
UNSET = {
    "a tile": (f"if (i < 60) tile[i] = v; {WAIT}\n y[g] = tile[63 - i];  // first", "`tile`"),
    "a sum": (
        "float sum;\n for (int k = 0; k < i; k++) sum += v;  // first\n y[g] = i ? sum : v;",
        "`sum`",
    ),
    "one branch": ("float t; if (i < 9) t = v;\n y[g] = t * 2.0f;  // first", "`t`"),
    "an array": ("float a[8]; a[i % 4] = v;\n y[g] = v * a[i % 8];  // first", "`a`"),
    "a maximum": (f"if (i) given[i] = v; {WAIT}\n y[g] = fmax(v, given[0]);  // first", "`given`"),
    "counters": (
        f"atomic_inc(&counts[i % 4]);  // first\n {WAIT} y[g] = v * counts[0];",
        "`counts`",
    ),
    "an index": ("int k; if (i) k = i;\n y[g] = v * x[k];  // first", "`k`"),
}


@pytest.fixture
def analysed(write_case, rng, device):
    def analyse(body):
        x = rng.uniform(1, 2, 256).astype("f4")
        launch = 'args = { given = "local(64)" }'
        source, n = KERNEL.replace("BODY", body), np.zeros(4, "i4")
        case = write_case(source, 256, 64, workload=launch, x=x, y=0 * x, n=n)
        return case, fpviz.analyze(case, device, samples=0, blame=False)

    return analyse


@pytest.mark.one_device
@pytest.mark.parametrize(
    "name", slow_but(RACES, "no second barrier", "neighbours write", "in place", "cleared late")
)
def test_a_race_is_named_with_both_its_lines(analysed, name):
    case, result = analysed(RACES[name])
    [finding] = result.findings
    assert (result.verdict, finding.kind) == ("unknown", "race")
    assert finding.line == line_of(case, "first")
    assert f"on line {line_of(case, 'second')}," in finding.message


@pytest.mark.one_device
@pytest.mark.parametrize(
    "name",
    slow_but(
        SOUND,
        "a tree",
        "all write, then read",
        "compare and swap",
        "appended",
        "the last group",
        "a halo that is not used",
    ),
)
def test_sound_sharing_is_within(analysed, name):
    _, result = analysed(SOUND[name])
    assert (result.verdict, list(result.findings)) == ("within", [])


@pytest.mark.one_device
@pytest.mark.parametrize("name", slow_but(UNSET, "a tile", "one branch", "a maximum"))
def test_a_read_of_what_was_never_written_is_named(analysed, name):
    body, variable = UNSET[name]
    case, result = analysed(body)
    finding = result.findings[0]
    assert (result.verdict, finding.kind) == ("unknown", "uninitialised")
    assert finding.line == line_of(case, "first") and variable in finding.message


def test_a_race_that_reaches_no_output_is_only_a_caveat(write_case, rng):
    source = """__kernel void f(__global float *y, __global float *spare) {
        spare[0] = y[get_global_id(0)] *= 3.0f; }"""
    y = rng.uniform(1, 2, 64).astype("f4")
    result = fpviz.analyze(
        write_case(source, 64, header='outputs = ["y"]', y=y, spare=y), samples=0
    )
    assert result.verdict == "within" and caveats(result, "race")


def test_two_arguments_that_are_one_buffer_can_race(rng):
    source = """__kernel void f(__global const float *from, __global float *to) {
        int i = get_global_id(0); to[i] = 0.5f * from[i ^ 1]; }"""
    x = rng.uniform(1, 2, 64).astype("f4")
    for target, verdict in (("other", "within"), ("x", "unknown")):
        pipeline = fpviz.Pipeline(source, {"x": x, "other": x})
        pipeline.launch("f", 64, **{"from": "x", "to": target})
        assert pipeline.analyze(samples=0, blame=False).verdict == verdict


WARP = """__global__ void f(const float *x, float *y) {
      __shared__ QUALIFIER float s[64];
      int i = threadIdx.x;
      s[i] = x[i];
      __syncthreads();
      if (i < 32) for (int k = 32; k; k /= 2) { if (i < k) s[i] += s[i + k]; WAIT; }
      if (i == 0) y[0] = s[0];
    }"""


@pytest.mark.parametrize(
    ("qualifier", "wait", "verdict"),
    [("volatile", "", "within"), ("", "__syncwarp()", "within"), ("", "", "unknown")],
)
def test_a_warp_is_in_order_only_where_it_says_so(rng, qualifier, wait, verdict):
    source = WARP.replace("QUALIFIER", qualifier).replace("WAIT", wait)
    pipeline = fpviz.Pipeline(
        source, {"x": rng.uniform(1, 2, 64).astype("f4"), "y": np.zeros(1, "f4")}
    )
    pipeline.launch("f", 64, 64)
    assert pipeline.analyze(samples=0, blame=False).verdict == verdict
