"""A tile that is refilled now and then: a shape of loop that drivers have trouble with."""

import numpy as np

import fpviz

SOURCE = """
    __kernel void f(__global const float *x, __global float *y, int n) {
      __local float tile[32];
      int item = get_local_id(1) * 16 + get_local_id(0), filled = 0;
      float sum = 0.0f;
      for (int k = 0; k < n; k++) {
        if (k >= filled) {
          barrier(CLK_LOCAL_MEM_FENCE);
          if (filled + item < n) tile[item] = x[filled + item];
          filled += 32;
          barrier(CLK_LOCAL_MEM_FENCE);
        }
        float term = tile[32 - filled + k] * item;
        if (term >= 0.0f && term < 20.0f) {
          int low = floor(term), high = ceil(term);
          sum += low == high ? x[low] : x[low] * (high - term) + x[high] * (term - low);
        }
      }
      y[get_global_id(1) * 32 + get_global_id(0)] = sum;
    }
"""


def test_a_barrier_under_a_condition_in_a_loop(write_case, rng, device):
    x = rng.uniform(0, 1, 80).astype("f4")
    case = write_case(SOURCE, [32, 2], [16, 2], x=x, y=np.zeros((2, 2, 16), "f4"), n=80)
    result = fpviz.analyze(case, device, samples=2, precisions=True)
    terms = x.astype("f8") * np.arange(32).reshape(2, 1, 16, 1)
    expected = np.broadcast_to(
        np.where(terms < 20, np.interp(terms, range(80), x), 0).sum(-1), (2, 2, 16)
    )
    y = result.outputs["y"]
    np.testing.assert_allclose(y.value - y.error, expected, rtol=1e-13)
    np.testing.assert_allclose(y.samples, [expected] * 2, rtol=1e-5)
    assert all(v.error < 1e-5 for v in result.variants if v.name != "half")
