"""Signs that are changed as integers, and floats that masks choose, keep their references."""

import numpy as np
import pytest

from tests.support import cuda
from tests.support.engine import caveats, shadowed

N = 64
PRELUDE = """
    #pragma OPENCL FP_CONTRACT OFF
    #define SIGN 0x80000000u
    #define U(x) as_uint(x)
    #define F(x) as_float(x)
    typedef union { float f; uint u; uchar bytes[4]; } Word;
    typedef union { double d; struct { uint low, high; } words; } Wide;
    float by_union(float x) { Word w; w.f = x; w.bytes[3] &= 0x7f; return w.f; }
    float if_odd(float x, int i) { uint u = U(x); if (i & 1) u ^= SIGN; return F(u); }
    float by_array(float x, int i) { uint u[2] = {U(x), U(x)}; return F(u[i & 1] | SIGN); }
    float last(float x, float y, int n) {
      uint kept = U(x);
      for (int k = 0; k < n; k++) { uint m = -(k == 1); kept = (kept & ~m) | (U(y) & m); }
      return F(kept);
    }
    double by_words(double x) { Wide w; w.d = x; w.words.high &= ~SIGN; return w.d; }
"""
# Of the references a and b, the index i, and whether the value of a is below that of b.
IDIOMS = {
    "F(U(a) & 0x7fffffff)": "abs(a)",
    "F(U(a) | SIGN)": "-abs(a)",
    "F(U(a) ^ SIGN)": "-a",
    "F(U(a) + SIGN)": "-a",
    "F(U(a) << 1 >> 1)": "abs(a)",
    "F(U(a) ^ (U(a) & SIGN))": "abs(a)",
    "F((U(a) & ~SIGN) | (U(b) & SIGN))": "copysign(a, b)",
    "F(U(a) ^ (U(b) & SIGN))": "a * copysign(1, b)",
    "F(0x3f800000 | (U(b) & SIGN)) * a": "a * copysign(1, b)",
    "F(U(a) ^ (i << 31))": "where(i & 1, -a, a)",
    "F(U(a) & given)": "abs(a)",
    "bitselect(a, b, -0.0f)": "copysign(a, b)",
    "F((U(a) & -(a < b)) | (U(b) & ~-(a < b)))": "where(less, a, b)",
    "F(U(b) ^ ((U(a) ^ U(b)) & masks[i]))": "where(i & 1, a, b)",
    "F(U(a) & (i & 1) - 1)": "where(i & 1, 0, a)",
    "as_float4(as_uint4((float4)(a, b, a, b)) & ~SIGN).w": "abs(b)",
    "as_float2(as_ulong((float2)(a, b)) ^ 1UL << 63).y": "-b",
    "as_float2((as_int2((float2)a) & (float2)a < b) | ((float2)a >= b & as_int2((float2)b))).x": (
        "where(less, a, b)"
    ),
    "F(U(b) & ~SIGN | U(F(U(a) & SIGN)))": "copysign(b, a)",
    "F(max(U(a) & ~SIGN, 0u))": "abs(a)",
    "by_union(a)": "abs(a)",
    "if_odd(a, i)": "where(i & 1, -a, a)",
    "by_array(a, i)": "-abs(a)",
    "last(a, b, i & 3)": "where(i & 2, b, a)",
    "as_double(as_ulong((double)a) ^ 1UL << 63)": "-a",
    "by_words(a)": "abs(a)",
}


def cancelling(rng):
    """`(x + 1) - 1` of these is inexact, and 0 for a fifth of them."""
    return (rng.choice([-1, 1], N) * 10 ** rng.uniform(-9, -1, N)).astype("f4")


def assert_followed(result, idioms, x, z):
    names = vars(np) | {"a": (x.astype("f8") + 1) - 1, "b": (z.astype("f8") + 1) - 1}
    names |= {"i": np.arange(N), "less": (x + 1) - 1 < (z + 1) - 1}
    y = result.outputs["y"]
    for (idiom, exact), reference in zip(idioms.items(), (y.value - y.error).values, strict=True):
        np.testing.assert_allclose(reference, eval(exact, names), rtol=1e-12, err_msg=idiom)
    assert not caveats(result, "shadow restarted")


@pytest.mark.one_device
def test_opencl_idioms_keep_the_reference(write_case, device, rng):
    stores = "\n".join(f"y[{N * n} + i] = {idiom};" for n, idiom in enumerate(IDIOMS))
    source = f"""{PRELUDE}
        __kernel void f(__global float *x, __global float *z, __global uint *masks,
                        __global float *y, uint given) {{
          int i = get_global_id(0);
          float a = (x[i] + 1.0f) - 1.0f, b = (z[i] + 1.0f) - 1.0f;
          {stores}
        }}
    """
    x, z, y = cancelling(rng), cancelling(rng), np.zeros((len(IDIOMS), N), "f4")
    masks = (-(np.arange(N) & 1)).astype("u4")
    case = write_case(source, N, x=x, z=z, y=y, masks=masks, given=0x7FFFFFFF)
    assert_followed(shadowed(case, device), IDIOMS, x, z)


@pytest.mark.one_device
def test_cuda_idioms_keep_the_reference(tmp_path, device, rng):
    idioms = {
        "__uint_as_float(__float_as_uint(a) & 0x7fffffffu)": "abs(a)",
        "__hiloint2double(__double2hiint(a) ^ 0x80000000, __double2loint(a))": "-a",
        "by_words(a, i)": "where(i & 1, -a, a)",
        "__half2float(__ushort_as_half(__half_as_ushort(__float2half(a)) & 0x7fff))": "abs(a)",
        "__high2float(by_pair(a, b))": "-b",
        "__bfloat162float(__ushort_as_bfloat16(__bfloat16_as_ushort(a) ^ 0x8000))": "-a",
    }
    x, z = cancelling(rng), cancelling(rng)
    x = np.where(abs(x) < 1e-6, x * 1e4, x)  # A sign that passes a branch alone is the value's.
    stores = "\n".join(f"y[{N * n} + i] = {idiom};" for n, idiom in enumerate(idioms))
    source = f"""
        #include <cuda_fp16.h>
        #include <cuda_bf16.h>
        __device__ double by_words(double x, int i) {{
          int high = __double2hiint(x), low = __double2loint(x);
          if (i & 1) high ^= 0x80000000;
          return __hiloint2double(high, low);
        }}
        __device__ __half2 by_pair(float a, float b) {{
          __half2 pair = __floats2half2_rn(a, b);
          *reinterpret_cast<unsigned *>(&pair) ^= 0x80008000u;
          return pair;
        }}
        __global__ void f(const float *x, const float *z, float *y) {{
          int i = threadIdx.x;
          float a = (x[i] + 1.0f) - 1.0f, b = (z[i] + 1.0f) - 1.0f;
          {stores}
        }}
    """
    y = np.zeros((len(idioms), N), "f4")
    case = cuda.write(tmp_path, source, cuda.launch(N), x=x, z=z, y=y)
    assert_followed(shadowed(case, device), idioms, x, z)


@pytest.mark.one_device
def test_other_edits_restart_and_a_masked_magic_number_rounds(write_case, device, rng):
    source = f"""{PRELUDE}
        __kernel void f(__global float *x, __global float *y, __global float *whole, uint given) {{
          int i = get_global_id(0);
          float a = x[i] * 1000.1f, magic = F(0x4b000000 | (U(a) & SIGN));
          y[i] = F(U(a) & given);
          whole[i] = (a + magic) - magic;
        }}
    """
    x, y = rng.uniform(-1, 1, N).astype("f4"), np.zeros(N, "f4")
    result = shadowed(write_case(source, N, x=x, y=y, whole=y, given=0x7FFFF001), device)
    products = x * np.float32(1000.1)
    np.testing.assert_array_equal(
        result.outputs["y"].value, (products.view("u4") & 0x7FFFF001).view("f4")
    )
    assert len(caveats(result, "shadow restarted")) == 1
    np.testing.assert_array_equal(result.outputs["whole"].value, np.rint(products))
    assert not result.outputs["whole"].error.any()
