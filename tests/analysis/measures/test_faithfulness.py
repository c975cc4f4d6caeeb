"""Why a result differs from the driver's own, and from itself in another order."""

import numpy as np
import pytest

import fpviz
from tests.support.cuda import launch, write

QUICK = {"samples": 0, "blame": False, "threads": 1}


def test_fusion_is_named_as_the_cause(write_case, rng):
    source = """
        #pragma clang fp contract(fast)
        __kernel void f(__global const float *x, __global float *y) {
          int i = get_global_id(0);
          float p = x[i] * x[i];
          y[i] = p + x[i];
        }"""
    x = rng.uniform(1, 2, 256).astype("f4")
    result = fpviz.analyze(write_case(source, 256, x=x, y=0 * x), **QUICK)
    [finding] = result.findings
    assert not result.faithful and "Fusion is the cause" in finding.message


@pytest.mark.parametrize(("block", "grid"), [([8, 8, 4], [1]), ([1], [16, 16])])
def test_the_order_of_atomics_shows_on_one_thread(tmp_path, rng, block, grid):
    source = """__global__ void f(const float *x, float *y, int *visits) {
        int i = (threadIdx.z * 8 + threadIdx.y) * 8 + threadIdx.x + blockIdx.y * 16 + blockIdx.x;
        atomicAdd(y, x[i]), atomicAdd(visits + i, int(x[i] * 100)); }"""
    x, visits = rng.normal(size=256).astype("f4"), np.zeros(256, "i4")
    header = 'outputs = ["y", "visits"]'
    case = write(tmp_path, source, launch(block, grid), header=header, x=x, y=x[:1], visits=visits)
    result = fpviz.analyze(case, **QUICK)
    assert 0 < result.outputs["y"].variation < 1e-4
    assert result.outputs["visits"].variation == 0
    assert any("order in which atomics" in caveat.message for caveat in result.caveats)


def test_a_warps_lanes_keep_their_places_in_any_order(tmp_path):
    source = """__global__ void f(const float *x, float *y) {
        float v = x[threadIdx.x];
        if (threadIdx.x % 32 < 16) v += __shfl_xor_sync(0xFFFF, v, 5);
        atomicAdd(y + threadIdx.x % 32, v); }"""
    x = np.arange(112, dtype="f4")
    result = fpviz.analyze(write(tmp_path, source, launch(112), x=x, y=0 * x), **QUICK)
    assert result.outputs["y"].variation == 0
