"""Faulty kernels, and those that cannot be analysed, get a message that names the line."""

import numpy as np
import pytest

import fpviz
from fpviz import workload
from tests.support.engine import line_of, refusal, shadowed

OVERRUNS = {
    "y[i] = x[i + 1];": "reads x[8], and the buffer 'x' has only 8 elements (work-item 7)",
    "y[i - 1] = 1.0f;": "writes y[-1], and the buffer 'y' has only 8 elements (work-item 0)",
    "y[i] = x[(long)one << 40];": f"reads x[{2**40}]",
    "y[i] = x[(uint)-one];": f"reads x[{2**32 - 1}]",
    "y[i] = vload4(0, x + 4 + one).w;": "reads x[8]",
    "y[i] = fixed[3 + one];": "reads fixed[4], and it has only 4 elements",
    "y[i] = given[one + 2];": "reads given[3], and the buffer 'given' has only 3 elements",
    "mine[one + 4] = 1.0f;": "writes mine[5], and it has only 5 elements",
    "tile[i + 5] = 1.0f;": "writes tile[12], and it has only 12 elements",
    "room[i + 3] = 1.0f;": "writes room[10], and its local() argument has only 10 elements",
    "y[i] = *(one ? (__global const float *)0 : x);": "reads through a null pointer",
    "y[i] = (one ? x : y)[8];": "reads x[8]",
    "atomic_inc(counts + 2 * one);": "counts[2], and the buffer 'counts' has only 2 elements",
    "y[i] = last(x);": "(in last called at kernel.cl:",
    "y[i] = x[(int)(x[0] * 9.0f)];": "reads x[9]",
}


@pytest.mark.one_device
def test_an_access_out_of_bounds_names_its_line_buffer_and_index(write_case, device):
    cases = "".join(f"case {k}: {text} break; // case {k}.\n" for k, text in enumerate(OVERRUNS))
    source = f"""
        __constant float fixed[4] = {{1, 2, 3, 4}};
        float last(__global const float *all) {{ return all[8]; }}
        __kernel void f(__global const float *x, __global float *y, __constant float *given,
                        __global int *counts, __local float *room, int one, int which) {{
          __local float tile[12];
          float mine[5] = {{0}};
          int i = get_global_id(0);
          switch (which) {{
          {cases}}}
          y[i] += mine[one] + tile[i] + room[i];
        }}
    """
    ones = np.ones(8, "f4")
    inputs = {"x": ones, "y": ones, "given": ones[:3], "counts": np.zeros(2, "i4"), "one": 1}
    case = write_case(source, 8, 8, workload='args = { room = "local(10)" }', which=0, **inputs)
    for which, (text, words) in enumerate(OVERRUNS.items()):
        error = refusal(case, device, params={"which": which})
        line = line_of(case, "float last" if "last(" in text else f"// case {which}.")
        assert (error.file, error.line) == ("kernel.cl", line), text
        assert str(error).startswith(f"kernel.cl:{line}:") and words in str(error)


@pytest.mark.one_device
def test_of_several_accesses_out_of_bounds_the_first_is_named(write_case, device):
    source = """
        __kernel void f(__global const float *x, __global float *y, int first, int second) {
          float a = x[first];
          float b = x[second];
          y[first + second] = a + b;
        }
    """
    case = write_case(source, 1, x=np.ones(8, "f4"), y=np.ones(8, "f4"), first=0, second=0)
    for first, second, line, words in [(9, 11, 2, "x[9]"), (1, 11, 3, "x[11]"), (5, 6, 4, "y[11]")]:
        error = refusal(case, device, params={"first": first, "second": second})
        assert error.line == line and words in str(error)


@pytest.mark.one_device
def test_addresses_out_of_bounds_that_are_not_used_are_no_fault(write_case, device):
    source = """
        float tell(float v, float *optional) { if (optional) *optional = v; return v; }
        __kernel void f(__global const float *x, __global float *y) {
          int i = get_global_id(0);
          __global const float *from_one = x - 1, *end = x + 4;
          float sum = i < 4 ? from_one[i + 1] : 0.0f;
          for (__global const float *p = x; p != end; p++) sum += *p;
          y[i] = tell(sum, 0) + (end - x) + vload3(0, x + 1).z;
        }
    """
    x = np.array([1, 2, 3, 4], "f4")
    result = shadowed(write_case(source, 6, x=x, y=np.zeros(6, "f4")), device)
    assert result.outputs["y"].value.values.tolist() == [19, 20, 21, 22, 18, 18]


def test_a_divergent_barrier_is_named(write_case, device):
    source = """
        __kernel void f(__global float *y, int which) {
          int i = get_local_id(0);
          if (which == 0 && i < 3) barrier(CLK_LOCAL_MEM_FENCE);                // case 0
          if (which == 1) for (int k = 0; k < i; k++) barrier(CLK_LOCAL_MEM_FENCE); // case 1
          if (which == 2 && y[get_global_id(0)] > 14) return;
          if (which == 3 && get_group_id(0) == 1) return;
          if (i < 100) barrier(CLK_LOCAL_MEM_FENCE);                            // case 2
          y[get_global_id(0)] += 1.0f;
        }
    """
    case = write_case(source, 16, 8, y=np.arange(16, dtype="f4"), which=3)
    for which in range(3):
        error = refusal(case, device, params={"which": which})
        assert "barrier" in str(error)
        assert error.line in (line_of(case, f"case {which}"), line_of(case, "case 2"))
    values = shadowed(case, device).outputs["y"].value
    np.testing.assert_array_equal(values, np.arange(16) + (np.arange(16) < 8))


@pytest.mark.parametrize(
    ("before", "body", "words"),
    [
        ("", "y[0] = missing;", "undeclared identifier 'missing'"),
        ("", "y[0] = 1.0f", "expected ';'"),
        ("", '\n#include "absent.h" // here\n', "absent.h"),
        ("float elsewhere(float);", "y[0] = elsewhere(y[0]);", "'elsewhere' is declared but not"),
        ("float r(float v) { return v < 1 ? v : r(v / 2) + 1; }", "y[0] = r(y[0]);", "recursive"),
        ("", '__asm__ volatile("nop"); y[0] = 1;', "inline assembly"),
        ("", "*(__global float *)(ulong)y[1] = 1; y[0] = 1;", "made from an integer"),
    ],
)
def test_what_cannot_be_analysed_is_refused_by_name_and_line(write_case, before, body, words):
    marker = "" if "// here" in body else "// here"
    source = f"{before}\n__kernel void f(__global float *y) {{\n  {body} {marker}\n}}\n"
    case = write_case(source, 1, y=np.ones(2, "f4"))
    error = refusal(case)
    assert words in str(error) and f"kernel.cl:{error.line}:" in str(error)
    assert (error.file, error.line) == ("kernel.cl", line_of(case, "// here"))


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (
            "f(global int *y) { enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{}); }",
            "queue",
        ),
        ("f(global float *y, read_only pipe float p) { read_pipe(p, y); }", "pipe float"),
    ],
)
def test_enqueues_and_pipes_are_refused_by_name_and_line(write_case, kernel, words):
    case = write_case(f"// OpenCL 2.0\nkernel void {kernel}", 1, y=np.ones(1, "f4"))
    case.write_text('options = "-cl-std=CL2.0"\n' + case.read_text())
    error = refusal(case)
    assert words in str(error) and error.line == 2


def test_a_struct_of_only_pointers_needs_no_value(write_case):
    source = """
        typedef struct { global float *y; } View;
        kernel void f(View view) { view.y[0] += 1.0f; }
    """
    case = write_case(source, 1, y=np.ones(1, "f4"))
    case.write_text('options = "-cl-std=CL2.0"\n' + case.read_text())
    assert shadowed(case, None).outputs["y"].value == 2


def test_only_the_launched_kernel_need_be_analysable(write_case):
    source = """
        __kernel void other(__global float *y) { __asm__ volatile("nop"); }
        __kernel void f(__global float *y) { y[0] += 1.0f; }
    """
    assert shadowed(write_case(source, 1, y=np.ones(1, "f4")), None).outputs["y"].value == 2


def test_an_error_in_a_header_or_a_joined_file_names_that_file(write_case, tmp_path):
    (tmp_path / "bad.h").write_text("\n\nfloat broken(void) { return nowhere; }\n")
    case = write_case(
        '#include "bad.h"\n__kernel void f(__global float *y) {}', 1, y=np.ones(1, "f4")
    )
    error = refusal(case)
    assert (error.file, error.line) == ("bad.h", 3)
    (tmp_path / "kernel.cl").write_text("__kernel void f(__global float *y) {}")
    case.write_text(case.read_text().replace('"kernel.cl"', '["kernel.cl", "bad.h"]'))
    error = refusal(case)
    assert (error.file, error.line) == ("bad.h", 3)


@pytest.mark.parametrize("way", ["relative", "absolute", "link", "macro"])
def test_a_confined_kernel_reads_no_header_outside_its_folder(tmp_path, way):
    inside, outside = tmp_path / "upload", tmp_path / "outside.h"
    inside.mkdir()
    outside.write_text("#define FACTOR 1234.5f\n")
    (inside / "link.h").symlink_to(outside)
    (inside / "own.h").write_text("#define FACTOR 2.0f\n")
    names = {"relative": '"../outside.h"', "absolute": f'"{outside}"', "link": '"link.h"'}
    kernel, body = inside / "kernel.cl", "__kernel void f(__global float *y) { y[0] *= FACTOR; }"
    kernel.write_text(f'#define NAME "../outside.h"\n#include {names.get(way, "NAME")}\n{body}')
    assert "1234.5" in workload.load(kernel).program.headers[0].text
    with pytest.raises(fpviz.Error) as caught:
        workload.load(kernel, confined=True)
    assert "1234.5" not in str(caught.value)
    kernel.write_text(f'#include "own.h"\n{body}')
    assert [header.name for header in workload.load(kernel, confined=True).program.headers] == [
        "own.h"
    ]


def test_what_will_not_fit_is_refused(write_case, device, monkeypatch):
    source = """
        __kernel void f(__global float *y, __local float *room) {
          room[0] = y[0] * 2.0f;
          y[0] = room[get_local_id(0)];
        }
    """
    launch = """
        y = { shape = ["n"] }
        [[launch]]
        kernel = "f"
        global = ["group"]
        local = ["group"]
        args = { room = "local(m)" }
    """
    case = write_case(source, workload=launch, n=1, m=1, group=1)
    assert "local memory" in str(refusal(case, device, params={"m": 2**28}))
    assert "group" in str(refusal(case, device, params={"group": 2**16, "m": 2**16}))
    assert "GiB" in str(refusal(case, device, params={"n": 2**38}))
    monkeypatch.setattr("fpviz.analysis.planning.memory_need.available_memory", lambda: 2**26)
    assert "GiB" in str(refusal(case, device, params={"n": 2**21}))


def test_a_large_private_array_works_or_is_refused_by_name(write_case, device):
    source = """
        __kernel void f(__global float *y, int n) {
          float big[20000];
          for (int k = 0; k < n; k++) big[k] = y[get_global_id(0)] * k;
          barrier(CLK_LOCAL_MEM_FENCE);
          y[get_global_id(0)] = big[n / 2];
        }
    """
    case = write_case(source, 64, 64, y=np.ones(64, "f4"), n=20000)
    try:
        assert (shadowed(case, device).outputs["y"].value == 10000).all()
    except fpviz.Error as error:
        assert "private" in str(error) or "smaller `local`" in str(error)


@pytest.mark.parametrize(
    "options",
    [
        {"samples": -1},
        {"samples": 2.5},
        {"seed": -1},
        {"timeout": 0},
        {"threads": 0},
        {"device": "abacus"},
    ],
    ids=str,
)
def test_bad_settings_are_refused(options):
    [(name, value)] = options.items()
    assert (value if name == "device" else name) in str(refusal("quadratic", **options))


@pytest.mark.parametrize("given", ["case.toml", "kernel.cl"])
def test_half_arithmetic_is_refused_where_the_device_has_none(write_case, given):
    source = """
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        half square(half x) {
          return x * x;
        }
        __kernel void f(__global const half *x, __global half *y) {
          half copied = x[get_global_id(0)];
          y[get_global_id(0)] = square(copied);
        }
    """
    case = write_case(source, 8, x=np.ones(8, "f2"), y=np.zeros(8, "f2"))
    error = refusal(case.with_name(given), "pocl")
    assert "no half arithmetic" in str(error) and error.line == line_of(case, "x * x")
