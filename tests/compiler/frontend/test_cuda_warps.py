"""Warps, against a model in NumPy of what the CUDA and HIP manuals say."""

from contextlib import closing

import numpy as np
import pytest

from fpviz import workload
from fpviz.analysis import Settings, stages
from tests.support.cuda import launch, values, write
from tests.support.engine import assert_reference, caveats, refusal, shadowed, slow_but

LANE = np.arange(80) % 32  # Two warps and a half.


def test_shuffles_and_votes(tmp_path, rng):
    source = """
        __global__ void f(const int *x, int *y) {
          int t = threadIdx.y * blockDim.x + threadIdx.x, v = x[t], n = 80;
          y[t] = __shfl_sync(~0u, v, v, 8);
          y[n + t] = __shfl_up_sync(~0u, v, 3, 16);
          y[2 * n + t] = __shfl_down_sync(~0u, v, 5);
          y[3 * n + t] = __shfl_xor(v, 9, 8);
          y[4 * n + t] = __ballot_sync(~0u, v & 1);
          y[5 * n + t] = __all_sync(~0u, t < 40) + 2 * __any_sync(~0u, t == 70);
          y[6 * n + t] = __match_any_sync(~0u, v % 3);
          y[7 * n + t] = __reduce_add_sync(~0u, v) + __syncthreads_count(v & 1);
        }
    """
    x, t = rng.integers(1, 1000, 80, "i4"), np.arange(80)
    case = write(tmp_path, source, launch([20, 4]), x=x, y=np.zeros((8, 80), "i4"))
    same_warp, padded = t[:, None] // 32 == t // 32, np.pad(x, (0, 32))

    def mask(lanes):
        return ((same_warp & lanes) << LANE).sum(axis=1).astype("i4")

    expected = [
        x[t // 8 * 8 + x % 8],
        x[np.where(t % 16 < 3, t, t - 3)],
        padded[np.where(LANE + 5 > 31, t, t + 5)],  # A lane that does not exist gives zero.
        x[np.where(t & 8, t ^ 9, t)],  # Only earlier parts of the warp can be read.
        mask(x % 2 == 1),
        (t < 32) + 2 * (t >= 64),
        mask(x[:, None] % 3 == x % 3),
        (same_warp * x).sum(axis=1) + (x % 2).sum(),
    ]
    np.testing.assert_array_equal(values(case)["y"], expected)


def test_lanes_part_and_meet_again(tmp_path, device, rng):
    source = """
        __global__ void f(const int *x, unsigned *y) {
          int t = threadIdx.x;
          if (t % 32 == 7 || t >= 70) return;
          if (x[t] & 1) y[t] = __activemask(); else y[t] = __ballot(1);
          y[80 + t] = __activemask();
          for (int trip = 0;; trip++) {
            if (trip == x[t] % 4) break;
            if ((x[t] >> trip) & 4) y[160 + t] += __popc(__activemask());
          }
          __syncthreads();
          y[240 + t] = __activemask() + y[t % 2];
        }
    """
    x, t = rng.integers(0, 1000, 80, "i4"), np.arange(80)
    case = write(tmp_path, source, launch(80), x=x, y=np.zeros((4, 80), "u4"))
    alive = (LANE != 7) & (t < 70)
    peers = (t[:, None] // 32 == t // 32) & alive
    sides = ((peers & (x[:, None] % 2 == x % 2)) << LANE).sum(axis=1)
    inside = [(trip < x % 4) & (x >> trip & 4 > 0) for trip in range(4)]
    counts = sum(each * (peers & each).sum(axis=1) for each in inside)
    whole = (peers << LANE).sum(axis=1)
    expected = np.array([sides, whole, counts, whole + sides[t % 2]]) * alive % 2**32
    np.testing.assert_array_equal(values(case, device)["y"], expected)


def halving(x):
    while x.shape[-1] > 1:
        x = x[..., : x.shape[-1] // 2] + x[..., x.shape[-1] // 2 :]
    return x[..., 0]


def test_a_reduction_in_lock_step(tmp_path, device, rng):
    source = """
        __global__ void f(const float *x, float *y) {
          __shared__ alignas(float4) float s[128];
          int t = threadIdx.x;
          s[t] = x[blockIdx.x * 128 + t];
          __syncthreads();
          if (t < 64) s[t] += s[t + 64];
          __syncthreads();
          if (t >= 32) return;
          volatile float *v = s;
          v[t] += v[t + 32];
          v[t] += v[t + 16];
          for (int half = 8; half; half /= 2)
            if (t < half) v[t] += v[t + half];
          if (t == 31) y[blockIdx.x] = s[0];
        }
    """
    x = rng.uniform(0, 1, (3, 128)).astype("f4")
    result = shadowed(write(tmp_path, source, launch(128, 3), x=x, y=np.zeros(3, "f4")), device)
    np.testing.assert_array_equal(result.outputs["y"].value, halving(x))
    assert_reference(result.outputs["y"], halving(x.astype("f8")))
    assert "NVIDIA" in caveats(result, "translated")[0].message


def test_a_format_is_emulated_across_a_shuffle(tmp_path, rng):
    source = """
        __global__ void f(const float *x, float *y) {
          float v = x[threadIdx.x];
          y[threadIdx.x] = v + __shfl_xor_sync(~0u, v, 1);
        }
    """
    x = rng.uniform(1, 2, 32).astype("f4")
    loaded = workload.load(write(tmp_path, source, launch(32), x=x, y=np.zeros(32, "f4")))
    with closing(stages(loaded, Settings(samples=0, format="fp16"))) as results:
        found = next(results).outputs["y"].value
    halves = x.astype("f2")
    np.testing.assert_array_equal(found, halves + halves[np.arange(32) ^ 1])


def test_cooperative_groups(tmp_path, rng):
    source = """
        #include <cooperative_groups.h>
        #include <cooperative_groups/reduce.h>
        namespace cg = cooperative_groups;
        __device__ int rank_in(cg::thread_group group) { group.sync(); return group.thread_rank(); }
        __global__ void f(const int *x, int *y) {
          cg::thread_block block = cg::this_thread_block();
          auto tile = cg::tiled_partition<8>(block);
          int t = cg::this_grid().thread_rank(), v = x[t];
          y[t] = cg::reduce(tile, v, [](int a, int b) { return a + b; });
          y[128 + t] = cg::exclusive_scan(tile, v) + tile.ballot(v & 1);
          y[256 + t] = 100 * tile.meta_group_rank() + rank_in(tile) + 1000 * rank_in(block);
          if (v & 1) y[384 + t] = cg::reduce(cg::coalesced_threads(), v, cg::greater<int>());
        }
    """
    x, t = rng.integers(1, 1000, 128, "i4"), np.arange(128)
    case = write(tmp_path, source, launch(64, 2), x=x, y=np.zeros((4, 128), "i4"))
    tiles = x.reshape(-1, 8)
    expected = [
        tiles.sum(axis=1).repeat(8),
        tiles.cumsum(axis=1).ravel() - x + (tiles % 2 << np.arange(8)).sum(axis=1).repeat(8),
        100 * (t % 64 // 8) + t % 8 + 1000 * (t % 64),
        (x * (x % 2)).reshape(-1, 32).max(axis=1).repeat(32) * (x % 2),
    ]
    np.testing.assert_array_equal(values(case)["y"], expected)


HIP = """
    #include <hip/hip_runtime.h>
    template <class T> __global__ void f(const T *x, T *y) {
      T v = x[hipThreadIdx_x];
      for (int n = warpSize / 2; n; n /= 2) v += __shfl_xor(v, n);
      float2 pair = 2 * make_float2(v, 1);
      pair -= pair / 2;
      y[hipThreadIdx_x] = pair.x + pair.y * __popcll(__ballot(1));
    }
    void run(long *x, long *y) { hipLaunchKernelGGL(f, dim3(1), dim3(128), 0, 0, x, y); }
"""


@pytest.mark.parametrize("lanes", slow_but([32, 64], 64))
def test_hip_has_either_width(tmp_path, lanes):
    x, header = np.arange(128), "sub_group_size = 64" * (lanes == 64)
    case = write(tmp_path, HIP, launch(128), "kernel.hip", header, x=x, y=0 * x)
    expected = x.reshape(-1, lanes).sum(axis=1).repeat(lanes) + lanes
    np.testing.assert_array_equal(values(case)["y"], expected)


@pytest.mark.parametrize("meeting", ["__syncthreads()", "__shfl_sync(~0u, 1, 0)"])
def test_threads_that_wait_in_two_places_are_reported(tmp_path, meeting):
    source = f"""
        __global__ void f(float *y) {{
          if (threadIdx.x & 1) {meeting};
          else {meeting};
          y[threadIdx.x] = 1;
        }}
    """
    error = refusal(write(tmp_path, source, launch(32), y=np.zeros(32, "f4")))
    assert error.line in (2, 3) and "barrier" in str(error)
