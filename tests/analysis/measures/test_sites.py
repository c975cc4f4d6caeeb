"""Where sites are, and which work-items their tiles hold."""

import math

import numpy as np
import pytest

from tests.support.engine import assert_reference, line_of, shadowed, sites_at

PLACES = """\
#include "twice.h"
#define BOTH(v) ((v) / 3.0f - (v))
float outer(float v) { return twice(v) / v; }
__kernel void f(__global const float *x, __global float *y, __global float4 *z) {
  int i = get_global_id(0) * 1 + 0;
  float a = x[i], b = -a;
  /* größe π 😀 */ y[i] = a / b;
\ty[i] -= exp(a);
  y[i] = y[i] * a + b;
  y[i] *= BOTH(a);
  b = twice(b) + outer(a);
  if (a > 1e9f) b = b / (2.0f * 3.0f);
  z[i] = z[i] * (float)i;
  y[i] += b;
}
"""


@pytest.mark.one_device
def test_sites_point_at_their_operators(write_case, tmp_path, device):
    (tmp_path / "twice.h").write_text("// é\nfloat twice(float v) { /* é */ return v + v; }\n")
    ones = np.ones(8, "f4")
    result = shadowed(write_case(PLACES, 8, x=ones, y=ones, z=np.ones((8, 4), "f4")), device)
    sites, sources = result.sites.to_dataframe(), result.provenance.sources
    assert list(sites.index) == list(range(len(sites)))
    found = [
        (s.line, s.op, sources[s.file].splitlines()[s.line - 1][s.column - 1 :][:6], s.executions)
        for s in sites.itertuples()
    ]
    assert found == [
        (3, "div", "/ v; }", 8),
        (7, "div", "/ b;", 8),
        (8, "sub", "-= exp", 8),
        (8, "exp", "exp(a)", 8),
        (9, "fma", "+ b;", 8),
        (10, "mul", "*= BOT", 8),
        (10, "div", "BOTH(a", 8),
        (10, "sub", "BOTH(a", 8),
        (11, "add", "+ oute", 8),
        (12, "compare", "> 1e9f", 8),
        (12, "div", "/ (2.0", 0),
        (13, "mul", "* (flo", 32),
        (13, "convert", "(float", 8),
        (14, "add", "+= b;", 8),
        (2, "add", "+ v; }", 8),
        (2, "add", "+ v; }", 8),
    ]
    assert sites.ordinal.tolist() == [0] * 7 + [1] + [0] * 8
    assert sites.file.tolist() == ["kernel.cl"] * 14 + ["twice.h"] * 2
    assert sites.calls[sites.calls != ""].tolist() == [
        "outer called at kernel.cl:11:18",
        "twice called at kernel.cl:3:31, in outer called at kernel.cl:11:18",
        "twice called at kernel.cl:11:7",
    ]
    assert np.isnan(result.tiles.error_bits_max[10]).all() and sites.error_bits_max[10] == 0


@pytest.mark.one_device
def test_a_kernel_may_have_no_sites(write_case, rng, device):
    source = "__kernel void f(__global const float *x, __global float *y) { y[0] = x[1]; }"
    x = rng.normal(size=2).astype("f4")
    result = shadowed(write_case(source, 1, x=x, y=np.zeros(1, "f4")), device)
    assert result.sites.sizes["site"] == 0 and result.error == 0
    assert result.outputs["y"].value.item() == x[1]


GRID = """
__kernel void f(__global const int *n, __global float *y, __global uint *ids) {
  size_t i = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0)
      + get_global_id(0);
  float v = 0.7f;
  for (int k = 0; k < n[i]; k++) v *= 1.1f;
  y[i] = v;
  for (uint d = 0; d < 4; d++) {
    uint8 asked = (uint8)(get_global_id(d), get_group_id(d), get_local_id(d), get_global_size(d),
                          get_num_groups(d), get_local_size(d), get_global_offset(d),
                          get_work_dim());
    vstore8(asked, 4 * i + d, ids);
  }
}
"""


@pytest.mark.parametrize(
    ("items", "local"),
    [
        ([1001], [7]),
        ([48 * 2777], [48]),
        pytest.param([412, 303], [4, 3], marks=pytest.mark.slow),
        pytest.param([64 * 1500, 2], [64, 1], marks=pytest.mark.slow),
        ([30, 62, 70], [5, 2, 7]),
    ],
    ids=str,
)
@pytest.mark.one_device
def test_tiles_count_work_items_group_by_group(write_case, rng, device, form, items, local):
    """All but the first are too large for one batch, which the kernel must not be able to tell."""
    count, sizes, group = math.prod(items), *((*each, 1, 1, 1)[:4] for each in (items, local))
    n = rng.integers(0, 4, count).astype("i4")
    buffers = {"n": n, "y": np.zeros(count, "f4"), "ids": np.zeros((count, 4, 8), "u4")}
    case = write_case(GRID, items, local, header='outputs = ["y", "ids"]', **buffers)
    result = shadowed(case, device)

    position = np.stack(np.unravel_index(np.arange(count), sizes, order="F"), axis=1)
    groups = np.floor_divide(sizes, group)
    answers = position, position // group, position % group, sizes, groups, group, 0, len(items)
    expected, asked = np.stack(np.broadcast_arrays(*answers), axis=-1), result.outputs["ids"].value
    np.testing.assert_array_equal(asked[:, :3], expected[:, :3])
    powers = np.cumprod(np.array([0.7, 1.1, 1.1, 1.1], "f4"), dtype="f8")
    assert_reference(result.outputs["y"], powers[n])

    rank = np.ravel_multi_index((position // group).T, groups, order="F") * math.prod(group)
    rank += np.ravel_multi_index((position % group).T, group, order="F")
    per_tile = np.bincount(rank // result.sites.tile_size.item(), n)
    assert 128 <= len(per_tile) <= 256
    np.testing.assert_array_equal(result.tiles.executions[0], per_tile)


@pytest.mark.one_device
def test_launches_add_up_by_kernel(write_case, device):
    source = """
        float half_of(float v) { return v * 0.5f; }   // shared
        __kernel void f(__global float *y) { y[get_global_id(0)] = half_of(y[get_global_id(0)]); }
        __kernel void g(__global float *y) { y[get_global_id(0)] = half_of(y[get_global_id(0)]); }
        __kernel void unused(__global float *y) { y[0] *= 2.0f; }
    """
    launches = [("f", 1024), ("g", 8), ("f", 6)]
    workload = "".join(f'[[launch]]\nkernel = "{k}"\nglobal = [{n}]\n' for k, n in launches)
    case = write_case(source, header="steps = 3", workload=workload, y=np.ones(1024, "f4"))
    result = shadowed(case, device)
    sites = sites_at(result, case, "shared")
    assert sites.kernel.values.tolist() == ["f", "g"]
    assert line_of(case, "unused") not in result.sites.line
    assert sites.tile_size.values.tolist() == [4, 1]
    assert result.tiles.executions[0].values.tolist() == [24, 18] + [12] * 254
    assert result.tiles.executions[1].values.tolist() == [3] * 8 + [0] * 248


@pytest.mark.one_device
def test_work_items_that_branch_apart_keep_their_own_counts(write_case, device, form):
    """Intel's vectoriser can take what differs only by the branch taken for the same in all."""
    source = """
        __kernel void f(__global const int *n, __global const float *x, __global float *y) {
          int i = get_global_id(0), m = n[i], count = 0;
          float v = y[i];
          for (int k = 0; k < 2; k++) {
            uint t = (uint)m % 5;
            if (t == 0) {
              v *= x[(uint)m % 32];                      // first
              count++;
            } else {
              if (t & 1) v += x[(uint)(m + 1) % 32];     // nested
              v /= x[(uint)(m + 2) % 32];                // second
              m = (int)(v * 77);
            }
          }
          y[i] = v, y[32 + i] = count;
        }
    """
    n, x = np.arange(32, dtype="i4") * 7 % 5, np.linspace(1, 2, 32, dtype="f4")
    case = write_case(source, 32, 16, n=n, x=x, y=np.ones((2, 32), "f4"))
    result = shadowed(case, device)
    later = ((1 + n % 2 * x[n + 1]) / x[n + 2] * 77).astype("i4")
    t = np.stack([n, np.where(n, later, n)]) % 5
    np.testing.assert_array_equal(result.outputs["y"].value[1], (t == 0).sum(axis=0))
    for marker, taken in (("first", t == 0), ("nested", t % 2), ("second", t != 0)):
        [site] = sites_at(result, case, marker).site.values
        np.testing.assert_array_equal(result.tiles.executions[site], taken.sum(axis=0))
