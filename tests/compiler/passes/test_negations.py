"""Negated values that outlive a barrier, which Intel's CPU runtime would share among work-items."""

import numpy as np
import pytest

import fpviz
from tests.support.engine import shadowed, slow_but, typed

SOURCE = """
    __constant real signs[2] = {-1, 1};
    __kernel void f(__global const real *x, __global real *y, int n) {
      __local real tile[4];
      int item = get_local_id(0);
      real own = x[get_global_id(0)], sums[8] = {0};
      for (int first = 0; first < n; first += 4) {
        tile[item] = x[first + item];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < 4; j++) {
          sums[0] += tile[j] - own;
          sums[1] -= own * tile[j];
          sums[2] += fmin(own * -1, tile[j]);
          sums[3] += fmin((own + 1) / -1, tile[j]);
          sums[4] += fmin(-0.0f - (own + 2), tile[j]);
          sums[5] += fmin((own + 3) * signs[j % 2], tile[j]);
          sums[6] += tile[j] - item;
          sums[7] += tile[j] / own + own * own;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
      }
      for (int k = 0; k < 8; k++) y[get_global_id(0) * 8 + k] = sums[k];
    }
"""


@pytest.mark.parametrize(
    "case", slow_but([("double", 0), ("double", 2), ("float", 2)], ("double", 0))
)
@pytest.mark.one_device
def test_each_work_item_keeps_its_own(write_case, rng, device, case):
    type, samples = case
    x = rng.uniform(1, 2, 8).astype(type[0])
    path = write_case(typed(SOURCE, type, device), 8, 4, x=x, y=np.zeros((8, 8), x.dtype), n=8)
    result = (
        fpviz.analyze(path, device, samples=samples, blame=False)
        if samples
        else shadowed(path, device)
    )
    tile, own = np.meshgrid(x.astype("f8"), x.astype("f8"))
    terms = [tile - own, -own * tile, -own, -own - 1, -own - 2]
    terms += [np.minimum((own + 3) * np.tile([-1, 1], 4), tile), tile - np.arange(8)[:, None] % 4]
    expected = np.sum([*terms, tile / own + own * own], axis=2).T
    y, tolerance = result.outputs["y"], 300 * np.finfo(x.dtype).eps
    for found in (y.value, y.value - y.error, *y.get("samples", ())):
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
