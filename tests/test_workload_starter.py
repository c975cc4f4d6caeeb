"""Invented inputs run typical kernels in bounds, and make them do their work."""

import numpy as np
import pytest

import fpviz
from fpviz.workload import load, starter

KERNELS = {
    "elementwise": """
        __kernel void f(__global const float *x, __global float *y, float alpha, uint count) {
          int i = get_global_id(0);
          if (i < count) y[i] += alpha * acos(x[i]);
        }""",
    "rows": """
        __kernel void f(__global const float *x, __global float *y, int rows, int n) {
          int row = get_global_id(0);
          if (row >= rows) return;
          float sum = 0.0f;
          for (int j = 0; j < n; j++) sum += log(x[row * n + j]);
          y[row] = sum / n;
        }""",
    "stencil": """
        __kernel void f(__global const float *u, __global float *y, int width) {
          int at = (get_global_id(1) + 1) * (width + 2) + get_global_id(0) + 1;
          y[at] = u[at - 1] + u[at + 1] + u[at - width - 2] + u[at + width + 2];
        }""",
    "tiled": """
        #define TILE 8
        __kernel void f(__global const float *a, __global const float *b, __global float *y,
                        int m, int n, int k) {
          __local float left[TILE][TILE];
          int column = get_global_id(0), row = get_global_id(1);
          float sum = 0.0f;
          for (int t = 0; t < k / TILE; t++) {
            left[get_local_id(1)][get_local_id(0)] = a[row * k + t * TILE + get_local_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int j = 0; j < TILE; j++)
              sum += left[get_local_id(1)][j] * b[(t * TILE + j) * n + column];
            barrier(CLK_LOCAL_MEM_FENCE);
          }
          if (row < m) y[row * n + column] = sum;
        }""",
    "reduction": """
        __kernel __attribute__((reqd_work_group_size(32, 1, 1)))
        void f(__global const float *in, __global float *y, __local float *part) {
          int i = get_local_id(0);
          part[i] = in[get_global_id(0)];
          for (int reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (i < reach) part[i] += part[i + reach];
          }
          if (i == 0) y[get_group_id(0)] = part[0];
        }""",
    "sparse": """
        typedef struct { float3 at; int kind; } Point;
        typedef struct { float dt; int size; } Setup;
        __kernel void f(__global const int *rowPtr, __global const int *columns, float2 n,
                        __global const Point *points, __constant float *weights, Setup setup,
                        __global float *y, int offset) {
          int i = get_global_id(0) + offset;
          if (i >= setup.size) return;
          for (int j = rowPtr[i]; j < rowPtr[i + 1]; j++)
            y[i] += n.y * setup.dt * points[columns[j]].at.z * weights[points[j].kind];
        }""",
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_bare_kernel_does_its_work(tmp_path, name):
    (tmp_path / "k.cl").write_text(KERNELS[name])
    result = fpviz.analyze(tmp_path / "k.cl", samples=0)
    assert result.sites.executions.min() >= 256
    y = result.outputs["y"]
    assert np.isfinite(y.value).all() and np.count_nonzero(y.error) > 100


def test_a_saved_starter_loads_as_the_bare_kernel_does(tmp_path):
    source = tmp_path / 'a "b".cl'
    source.write_text(KERNELS["sparse"])
    defines = ["PAIR={1, 2}", "NAME='x'"]
    text = starter(source, defines=defines)
    (tmp_path / "w.toml").write_text(text)
    bare, saved = load(source, defines=defines), load(tmp_path / "w.toml")
    assert (bare.text, bare.launches) == (text, saved.launches)
    assert bare.program.compilation == saved.program.compilation
    assert bare.invented and saved.invented
    (tmp_path / "w.toml").write_text(text.partition("\n")[2])
    assert not load(tmp_path / "w.toml").invented


def test_buffers_grow_with_any_size_that_is_set(tmp_path):
    (tmp_path / "k.cl").write_text(KERNELS["rows"])
    workload = load(tmp_path / "k.cl", params={"rows": 1000})
    assert workload.launches[0].global_size == workload.buffers["y"].shape == (1000,)
    assert workload.buffers["x"].shape[0] >= 1000 * workload.params["n"]


def test_several_kernels_are_listed(tmp_path):
    (tmp_path / "k.cl").write_text(KERNELS["rows"] + KERNELS["stencil"].replace("f(", "g("))
    with pytest.raises(fpviz.Error, match=r"f, g.*--kernel"):
        load(tmp_path / "k.cl")
    assert load(tmp_path / "k.cl", kernel="g").launches[0].global_size == (64, 64)
