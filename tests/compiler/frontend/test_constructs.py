"""Corners of OpenCL C that random kernels do not reach. Each has a result that is known exactly."""

import numpy as np
import pytest

import fpviz
from tests.support.engine import sites_at

DECLARATIONS = """
typedef struct { char tag; float weight; double wide; float3 place; } Options;
typedef struct { int n; float v[2]; } Row;
enum { THREE = 3 };
__constant Row rows[2] = {{1, {2.0f, 3.0f}}, {4, {5.0f}}};
__constant float4 corners[2] = {(float4)(1.0f), (float4)(2.0f, 3.0f, 4.0f, 5.0f)};
__constant char word[] = "a\\"\\n\\xff";
static inline float partial(int n) { if (n) return 2.0f; }
__attribute__((overloadable)) float twice(float v) { return 2 * v; }
__attribute__((overloadable, noinline)) float twice(int v) { return 3 * v; }
__kernel void inner(__global float *y) { *y = 6.0f; }
"""
# `one` is 1 and `two` is 2.0f, but only at run time.
CONSTRUCTS = {
    "r = rows[one].v[0] + rows[one].v[one] + rows[one - 1].n;": 6,
    "r = corners[one].z + word[one] + word[THREE];": 37,
    "r = partial(one);": 2,
    "r = twice(two) + twice(one);": 7,
    "inner(out); r = *out;": 6,
    "float unset; if (one) unset = two; r = unset;": 2,
    "float4 v; v.y = two; r = (v * 2.0f).y;": 4,
    "bool flags[2] = {two, !two}; r = flags[one - 1] + 2 * flags[one];": 1,
    "float v = two; r = v++; r += ++v;": 6,
    "volatile float v = two; v *= v; r = v;": 4,
    "r = 1.0f / (1.0f / (two * -0.0f)) + (1.0f / (two * -0.0f) == -INFINITY);": 1,
    "r = (two * 0x1p-149f) * 0x1p100f * 0x1p49f + (two != NAN) + (two < MAXFLOAT);": 4,
    "switch ((long)one << 40) { case 1: r = 1; break; case 1L << 40: r = 2; }": 2,
    "switch ((char)(one * 200)) { case -56: r = 3; break; default: r = 4; }": 3,
    "int k = 0; if (one) goto in; for (; k < 3; k++) { r += 10; in: r += two; }": 26,
    "float16 v = (float16)((float8)(two), (float8)(3.0f)); r = v.odd.hi.s3 + v.s7;": 5,
    "r = as_uchar4(0x01020304 * one).y + as_ushort4((ulong)one << 48).w;": 4,
    "r = (((char4)(one) << (char4)(9)).x) + (one << (32 + one));": 4,
    "r = -7 * one / 2 + -7 * one % 2 + (uchar)(-one) / 2;": 123,
    "r = ((float2)(two, 0.0f) && (float2)(two)).x + (!(float2)(two, 0.0f)).y;": -2,
    "r = shuffle2((float2)(1, 2), (float2)(3, 4), (uint4)(one + 5)).w;": 3,
    "for (int k = 0; k < 2; k++) { float a[2] = {1, 5}; r += a[one]; a[one] = two / 3; }": 10,
    "Row a[2] = {{0}}; r = (char *)&a[one].v[one] - (char *)a + (&a[one] > a);": 21,
    "r = options.weight + options.wide + options.place.z + options.tag + lanes.w;": 15,
    "Options copy = options; copy.weight *= two; r = copy.weight + copy.place[one];": 7,
    "r = convert_uchar_sat(-two) + convert_int_rte(two + 0.5f);": 2,
    "r = (uint)(two * 0x1.8p30f) >> 28;": 12,
    "r = (ulong)(two * 0x1.8p62f) >> 60;": 12,
    "r = sizeof(Options) + vec_step(float3);": 36,
}


@pytest.mark.one_device
def test_constructs_mean_what_the_language_says(write_case, device):
    lines = "".join(
        f"  {{ float r = 0; __global float *out = y + {k}; {text} *out = r; }}\n"
        for k, text in enumerate(CONSTRUCTS)
    )
    source = f"""{DECLARATIONS}
        __kernel __attribute__((reqd_work_group_size(1, 1, 1)))
        void f(__global float *restrict y, int one, float two, Options options, float4 lanes) {{
        {lines}}}
    """
    arguments = """
        [launch.args]
        options = { tag = -1, weight = 2, wide = 3, place = [1, 3, 4] }
        lanes = [0, 0, 0, 7]
    """
    y = np.zeros(len(CONSTRUCTS), "f4")
    result = fpviz.analyze(
        write_case(source, 1, workload=arguments, y=y, one=1, two=2.0), device, 2
    )
    y = result.outputs["y"]
    assert dict(zip(CONSTRUCTS, y.value.values.tolist(), strict=True)) == CONSTRUCTS
    assert result.faithful and not y.error.any() and (y.samples == y.value).all()


@pytest.mark.slow
def test_contraction_follows_the_source(write_case, device):
    source = """
        __kernel void f(__global const float *x, __global float *y) {
          float a = x[0], b = x[1], c = x[2], product = a * a;
          y[0] = a * a - b;              // fused
          y[1] = product - b;            // apart
          y[2] = a * a - c * c;          // first product
          {
        #pragma OPENCL FP_CONTRACT OFF
            y[3] = a * a - b;            // forbidden
          }
        }
    """
    a = 1 + 2.0**-12
    case = write_case(source, 1, x=np.array([a, a * a, a], "f4"), y=np.zeros(4, "f4"))
    result = fpviz.analyze(case, device, samples=0)
    assert result.outputs["y"].value.values.tolist() == [2**-24, 0, 2**-24, 0]
    assert result.outputs["y"].error.values.tolist() == [0, -(2**-24), 2**-24, -(2**-24)]
    markers = ("fused", "apart", "first product", "forbidden")
    ops = [sites_at(result, case, marker).op.values.tolist() for marker in markers]
    assert ops == [["fma"], ["sub"], ["fma", "mul"], ["mul", "sub"]]
