"""Invented inputs run typical kernels in bounds, and make them do their work."""

from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fpviz
from fpviz.analysis import Settings, stages
from fpviz.apps.cli import main
from fpviz.monitor import Monitor
from fpviz.reports.of_result import describe
from fpviz.workload import load, starter
from fpviz.workload.building import Builder
from fpviz.workload.expressions import evaluate
from fpviz.workload.files import Folder
from fpviz.workload.inference.formulas import formula
from tests.support.engine import slow_but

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
    "unguarded": """
        __kernel void f(__global const float *u, __global float *y, int width) {
          uint at = get_global_id(1) * width + get_global_id(0);
          y[at] = u[at - 1] + u[at + 1] + u[at - width] + u[at + width];
        }""",
    "switches": """
        __kernel void f(__global const float *x, __global float *y, int method, float limit) {
          int i = get_global_id(0);
          if (method == 77 && x[i] < limit - 50) y[i] = x[i] / 3;
        }""",
    "domain": """
        __kernel void f(__global const float *x, __global float *y) {
          y[get_global_id(0)] = acosh(x[get_global_id(0)]);
        }""",
    "endless at first": """
        __kernel void f(__global const float *x, __global float *y, int shift, int first) {
          int i = get_global_id(0);
          for (int j = 0; j < 8; j += shift) y[i] += x[j / first] * 0.3f;
        }""",
    "assumed group": """
        __kernel void f(__global const float *x, __global float *y, __local float *tile) {
          tile[get_local_id(0)] = x[get_global_id(0)];
          barrier(CLK_LOCAL_MEM_FENCE);
          y[get_global_id(0)] = tile[127 - get_local_id(0)] * 0.3f;
        }""",
    "group for each row": """
        __kernel void f(__global float *y, int rows, float lambda, int i) {
          y[get_group_id(0) * 32 + get_local_id(0)] += lambda * i / rows;
        }""",
    "image": """
        __kernel void f(read_only image2d_t picture, sampler_t sampler, write_only image2d_t y) {
          int2 at = (int2)(get_global_id(0), get_global_id(1));
          write_imagef(y, at, read_imagef(picture, sampler, convert_float2(at) * 0.7f) / 3);
        }""",
}
HOPELESS = {
    r"k.cl:2:.* reads before the start of x": "y[0] = x[-(1L << 40)] * 3;",
    r"k.cl:2:.* may be endless": "while (x[0] < 1e9f) { y[0] += 1; barrier(1); }",
    r"No floating-point operation ran": "if (get_work_dim() > 3) y[0] = x[0] * 3;",
}


def written(tmp_path, source):
    (tmp_path / "k.cl").write_text(source)
    return tmp_path / "k.cl"


def first_stage(source):
    with closing(stages(load(source), Settings(samples=0))) as results:
        return next(results)


@pytest.mark.parametrize("name", KERNELS)
def test_a_bare_kernel_does_its_work(tmp_path, name):
    result = first_stage(written(tmp_path, KERNELS[name]))
    assert result.sites.executions.min() >= 256
    assert {caveat.kind for caveat in result.caveats} <= {"invented inputs", "emulated"}
    y = result.outputs["y"].value.values
    assert np.isfinite(y).all() and y.flat[-1] != 0
    assert np.count_nonzero(result.outputs["y"].error) > y.size / 2


def test_every_device_and_every_run_infers_the_same(tmp_path, device):
    source = written(tmp_path, KERNELS["assumed group"])
    assert starter(source, device=device) == starter(source)


def test_scattered_writes_do_not_collide_and_a_certain_race_is_noted(tmp_path):
    head = "__kernel void f(__global const int *to, __global float *y) {"
    scatter = load(written(tmp_path, head + "y[to[get_global_id(0)]] += 0.1f; }"))
    indices = scatter.buffers["to"].contents()
    assert len(set(indices)) == len(indices) > 100 and not scatter.notes
    race = "__attribute__((reqd_work_group_size(8, 1, 1)))" + head + "y[0] += 0.1f; }"
    assert "'y' that another used" in load(written(tmp_path, race)).notes[0]


def test_gathered_buffers_hold_any_index_that_a_seed_can_draw(tmp_path):
    gather = """__kernel void f(__global int *at, __global float *x, __global float *y) {
      if (get_global_id(0) < 4) y[get_global_id(0)] = x[3 * at[get_global_id(0)] + 2] / 3; }"""
    workload = load(written(tmp_path, gather))
    assert workload.buffers["x"].shape == (3 * workload.params["n"],)


@pytest.mark.parametrize("fault", slow_but(HOPELESS, next(iter(HOPELESS))))
@pytest.mark.slow
def test_a_failure_names_the_fault_and_still_gives_a_starter(tmp_path, fault):
    head = "__kernel void f(__global const float *x, __global float *y) {\n"
    source = written(tmp_path, head + HOPELESS[fault] + "}")
    with pytest.raises(fpviz.Error, match=f"(?s)No inputs were found.*{fault}.*fpviz starter"):
        load(source)
    if "endless" not in fault:
        (tmp_path / "w.toml").write_text(starter(source))
        assert "No inputs were found" in load(tmp_path / "w.toml").text


@given(st.lists(st.integers(-7, 7), max_size=3), st.integers(1, 7))
def test_a_polynomial_length_is_recovered(lower, leading):
    def length(side):
        return int(np.polyval([leading, *lower], side))

    text = str(formula(64, length(64), 128, length(128))).format(side="n")
    assert evaluate(text, {"n": 1000}) == length(1000)


@given(st.integers(1, 10**6), st.integers(1, 10**7))
def test_any_formula_is_exact_where_it_was_measured(length, other):
    assert evaluate(str(formula(64, length, 128, other)).format(side="n"), {"n": 64}) == length


def test_files_are_joined_and_a_starter_goes_anywhere_but_over_a_file(tmp_path, capsys):
    (tmp_path / "common.cl").write_text("float third(float x) { return x / 3; }")
    body = "y[get_global_id(0)] = third(y[get_global_id(0)]);"
    source = written(tmp_path, f"__kernel void f(__global float *y) {{ {body} }}")
    with pytest.raises(fpviz.Error, match=r"(?s)defines third.*name that file first"):
        load(source)
    (tmp_path / "elsewhere").mkdir()
    saved = tmp_path / "elsewhere" / "w.toml"
    command = ["starter", str(tmp_path / "common.cl"), "-o", str(saved), str(source)]
    assert main(command) == 0
    assert load(saved).launches == load([tmp_path / "common.cl", source]).launches
    saved.write_text("mine")
    assert main(command) == 2 and saved.read_text() == "mine"
    assert "Will not overwrite" in capsys.readouterr().err
    with pytest.raises(fpviz.Error, match="Only kernel files"):
        load([source, saved])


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
    assert workload.buffers["x"].shape == (1000 * workload.params["n"],)


@pytest.mark.slow
def test_a_parameter_that_is_set_can_do_what_the_search_could_not(tmp_path):
    source = """__kernel void f(__global float *y, int key, int max, float normal) {
      if (key * 3 == 3003) y[get_global_id(0) + key + max] = normal / 3; }"""
    with pytest.raises(fpviz.Error, match="No floating-point operation ran"):
        load(written(tmp_path, source))
    workload = load(tmp_path / "k.cl", params={"key": 1001, "max": 5})
    assert workload.buffers["y"].shape == (workload.launches[0].global_size[0] + 1006,)
    with pytest.raises(fpviz.Error, match="Did you mean 'key'"):
        load(tmp_path / "k.cl", params={"kay": 1})


def test_several_kernels_are_listed(tmp_path):
    (tmp_path / "k.cl").write_text(KERNELS["rows"] + KERNELS["stencil"].replace("f(", "g("))
    with pytest.raises(fpviz.Error, match=r"f, g.*--kernel"):
        load(tmp_path / "k.cl")
    assert load(tmp_path / "k.cl", kernel="g").launches[0].global_size == (64, 64)


GATED = """
    __kernel void f(__global const float *x, __global const int *k, __global float *y, int mode) {
      int i = get_global_id(0);
      float v = x[i];
      if (mode > 300 && mode < 310) {
        if (v < -20) y[i] = v * 2.1f;
        else if (fabs(v) < 1e-6f) y[i] = v + 1;
        else if (v > 5000 && k[i] == -77) y[i] = log(v);
        else y[i] = v / 3;
      }
    }"""


def test_inputs_are_found_for_branches_that_usual_ones_miss(tmp_path):
    result = first_stage(written(tmp_path, GATED))
    assert result.share_run == 1 and result.sites.executions.min() >= 16
    assert np.isfinite(result.outputs["y"].value).all()


def test_a_result_says_how_much_of_the_kernel_ran(tmp_path, capsys):
    source = """__kernel void f(__global float *y) {
      int i = get_global_id(0);
      y[i] = get_work_dim() < 4 ? y[i] * 3 : sqrt(y[i]) / 3;
    }"""
    saved = tmp_path / "result.nc"
    main(["analyze", str(written(tmp_path, source)), "--samples", "0", "-o", str(saved)])
    assert "1 of 3 sites ran (33%)" in " ".join(capsys.readouterr().out.split())
    result = fpviz.load(saved)
    assert (result.sites_run, result.conditions()["Sites that ran"]) == (1, "1 of 3")
    assert describe(result).record()["share_run"] == 1 / 3


@pytest.mark.slow
def test_a_fixed_and_huge_problem_is_cut_to_its_first_block(tmp_path):
    (tmp_path / "k.cu").write_text("""__global__ void f(const float *x, float *y) {
      for (int row = blockIdx.x; row < 100000; row += gridDim.x)
        for (int n = 0; n < 20000; n++) y[64 * row + threadIdx.x] += x[n];
    }""")
    (tmp_path / "w.toml").write_text(starter(tmp_path / "k.cu"))
    x = load(tmp_path / "w.toml").buffers["x"].contents()
    y = load(tmp_path / "w.toml").buffers["y"].contents()
    result = first_stage(tmp_path / "w.toml")
    expected = np.add.accumulate(np.vstack([y, np.tile(x[:, None], len(y))]))[-1]
    np.testing.assert_array_equal(result.outputs["y"].value, expected)
    assert len(y) == 64 and any("--whole-grid" in each.message for each in result.caveats)


@pytest.mark.parametrize("call", ["sub_group_reduce_add(y[0])", "work_group_broadcast(y[0], 0)"])
def test_a_later_standard_is_named_and_a_bare_file_gets_it(tmp_path, call):
    source = written(tmp_path, f"__kernel void f(__global float *y) {{ y[1] = 3 * {call}; }}")
    (tmp_path / "w.toml").write_text('source = "k.cl"\n[[launch]]\nglobal = 1')
    with pytest.raises(fpviz.Error, match=r'(?s)k.cl:1:.*options = "-cl-std=CL[23].0"') as caught:
        load(tmp_path / "w.toml")
    assert "-D" not in str(caught.value)
    program, _ = Builder(Folder(tmp_path, False), Monitor()).bare([source], None)
    assert program.compilation.options[0] in str(caught.value)


@pytest.mark.slow
def test_a_pointer_that_is_read_before_its_start_enters_its_buffer(tmp_path):
    (tmp_path / "k.cu").write_text("""__global__ void f(const float *x, float *y) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      y[i] = x[i] - x[i - 1];
    }""")
    x = load(tmp_path / "k.cu").buffers["x"].contents()
    np.testing.assert_array_equal(first_stage(tmp_path / "k.cu").outputs["y"].value, np.diff(x))


@pytest.mark.slow
def test_a_group_is_chosen_that_sets_every_index_which_it_reads(tmp_path):
    source = """__kernel void f(__global const float *x, __global float *y, __local int *places) {
      places[get_local_id(0)] = get_local_id(0);
      barrier(CLK_LOCAL_MEM_FENCE);
      y[get_global_id(0)] = 3 * x[get_global_id(0) + places[127]];
    }"""
    assert load(written(tmp_path, source)).launches[0].local_size[0] >= 128
