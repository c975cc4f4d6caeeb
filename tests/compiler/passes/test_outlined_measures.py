"""A large kernel's measures are in subroutines, and say what a small kernel's say."""

import numpy as np
from ml_dtypes import bfloat16

from tests.support import cuda
from tests.support.engine import shadowed

SOURCE = """
#include <cuda_bf16.h>
__global__ void f(const float *a, float *y) {{
  float x = a[threadIdx.x];
  __nv_bfloat16 narrow = __float2bfloat16(x);
  y[threadIdx.x] = __bfloat162float(narrow - __float2bfloat16(1.0f));
  y[32 + threadIdx.x] = x {padding};
}}"""


def test_a_bfloats_local_error_is_that_of_bfloats(tmp_path):
    a = np.linspace(1.001, 1.1, 32, dtype="f4")
    exact = a.astype("f8") - 1
    computed = (a.astype(bfloat16) - bfloat16(1)).astype("f8")
    ulps = np.abs(computed - exact) / 2 ** (np.floor(np.log2(exact)) - 7)
    for padding in ("", "+ x " * 101):
        source = SOURCE.format(padding=padding)
        case = cuda.write(tmp_path, source, cuda.launch(32), a=a, y=np.zeros(64, "f4"))
        sites = shadowed(case, None).sites
        worst = sites.local_bits_max.values[sites.op.values == "sub"]
        np.testing.assert_allclose(worst, [min(np.log2(1 + ulps.max()), 8)], atol=1e-5)
