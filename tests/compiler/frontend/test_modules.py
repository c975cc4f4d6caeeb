"""SPIR-V and LLVM bitcode, made here from C++ for OpenCL and from LLVM's own text."""

from collections import deque
from dataclasses import replace

import numpy as np
import pytest

import fpviz
from fpviz import workload
from fpviz.analysis import Settings, stages
from fpviz.analysis.local import run_once
from fpviz.compiler.ir.core import NULL_START
from fpviz.workload.model import Buffer, Launch, Workload
from tests.support.engine import assert_reference, caveats
from tests.support.modules import bitcode, read, spirv

LIBRARY = "template <class T> T less(T a, T b) { return a - b; }\n"
SOURCE = """#include "include/sycl/library.hpp"
struct View { int n; __global const float *in; __global float *out; };
__kernel void lose(View view, float one) {
  View copy = view;
  size_t i = get_global_id(0);
  float up = copy.in[i] + one;
  if (i < copy.n) copy.out[i] = less(up, one);
}
"""
HEAD = 'target triple = "spir64"\ndeclare i64 @_Z13get_global_idj(i32)\n'


def launched(program, items, *arguments, starts=(), **arrays):
    [kernel] = program.kernels
    passed = zip(arguments, program.kernel(kernel).signature.arguments, strict=True)
    elements = {name: argument.element for name, argument in passed}
    buffers = {
        name: Buffer(elements[name], (a.nbytes // elements[name].size,), a.nbytes, a.copy)
        for name, a in arrays.items()
    }
    launch = Launch(kernel, (items,), (items,), arguments, (0,), starts=starts)
    return Workload("module", "", {}, program, buffers, (launch,), {"y": "y"}, invented=False)


def analysed(loaded, device=None):
    return deque(stages(loaded, Settings(device, samples=0, blame=False)), maxlen=1)[0]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "include/sycl").mkdir(parents=True)
    (folder / "include/sycl/library.hpp").write_text(LIBRARY)
    return folder


@pytest.fixture(scope="module")
def module(project):
    return spirv(project, "lose.clcpp", SOURCE, "-O2", "-gline-tables-only")


def test_pointers_in_a_struct_are_followed_and_sites_are_on_the_persons_lines(project, module):
    program = read(module, project, source_folders=(project,))
    arguments = program.kernel("lose").signature.arguments
    assert [a.within for a in arguments] == [None, None, (0, 8), (0, 16)]
    assert [(a.element.name, a.written) for a in arguments[2:]] == [("float", 0), ("float", 1)]
    x, view = np.linspace(1e-6, 1e-5, 8, dtype="f4"), np.int64([8, -1, -1]).tobytes()
    one = np.float32(1).tobytes()
    result = analysed(launched(program, 8, view, one, "x", "y", x=x, y=np.zeros_like(x)))
    assert_reference(result.outputs["y"], (x.astype("f8") + 1) - 1)
    assert list(zip(result.sites.op.values, result.sites.line.values, strict=True)) == [
        ("add", 6),
        ("sub", 7),
    ]
    assert result.provenance.sources == {"lose.clcpp": SOURCE}
    assert result.faithful is None and result.seconds["native"] > 0
    assert "SPIR-V" in caveats(result, "translated")[0].message


def test_a_missing_source_keeps_its_lines_and_says_where_to_look(project, module):
    program = read(module, project)
    assert "--source-dir" in program.kernel("lose").notes[0][1]
    assert program.headers[0].text.splitlines()[5:] == ["// add", "// sub"]


def test_a_module_cannot_name_a_file_that_is_no_source(tmp_path):
    (tmp_path / "secret").write_text("password")
    text = '#line 1 "secret"\n__kernel void f(__global float *y) { *y += 1; }'
    module = bitcode(tmp_path, "k.cl", text, "-g")
    assert "password" not in read(module, tmp_path, source_folders=(tmp_path,)).headers[0].text


def test_without_debug_information_sites_are_on_the_listing(project):
    program = read(spirv(project, "bare.clcpp", SOURCE, "-O2"), project)
    kernel, lines = program.kernel("lose"), program.headers[0].text.splitlines()
    shown = [lines[s.location.line - 1][s.location.column - 1 :] for s in kernel.function.sites]
    assert [text[:4] for text in shown] == ["fadd", "fsub"]
    assert "-g" in kernel.notes[0][1]


def test_sycls_names_for_arguments_are_taken_from_the_debug_information(tmp_path):
    text = """struct Inner { float scale; __global float *from; };
    struct Closure { __global float *to; Inner inner; };
    __kernel void f(__global float *_arg_y, Closure _arg_closure) {
      _arg_y[0] = _arg_closure.to[0] = _arg_closure.inner.from[0] * _arg_closure.inner.scale;
    }"""
    program = read(bitcode(tmp_path, "k.clcpp", text, "-O2", "-g"), tmp_path)
    names = [argument.name for argument in program.kernel("f").signature.arguments]
    assert names == ["y", "closure", "to", "from"]


def test_element_types_are_recovered_from_their_uses(tmp_path):
    text = """typedef struct { int id; double mass; } Body;
    __kernel void f(__global Body *a, __global float4 *b, __global int *c, __global half *d) {
      size_t i = get_global_id(0);
      b[i] *= (float)a[i].mass + c[a[i].id] + vload_half(i, d);
    }"""
    program = read(spirv(tmp_path, "k.cl", text, "-O2"), tmp_path)
    leaves = [a.element.leaves for a in program.kernel("f").signature.arguments]
    assert [[(leaf.scalar, leaf.offset) for leaf in each] for each in leaves] == [
        [("int32", 0), ("float64", 8)],
        [("float32", 0)],
        [("int32", 0)],
        [("float16", 0)],
    ]


@pytest.mark.parametrize("width", [4, 8])
def test_sub_groups_have_the_size_that_is_asked_for(tmp_path, width):
    text = """__kernel void f(__global float *y) {
      float x = y[get_global_id(0)];
      y[get_global_id(0)] = sub_group_reduce_add(x) + 1000 * intel_sub_group_shuffle_down(x, -x, 1);
    }"""
    module = spirv(tmp_path, "k.cl", text, "-O2", "-cl-std=CL2.0", "-include", "opencl-c.h")
    y = np.arange(16, dtype="f4")
    loaded = launched(read(module, tmp_path, sub_group_size=width), 16, "y", y=y)
    rows = y.reshape(-1, width)
    expected = rows.sum(axis=1, keepdims=True) + 1000 * np.hstack([rows[:, 1:], -rows[:, :1]])
    np.testing.assert_array_equal(run_once(loaded, Settings())["y"].view("f4"), expected.ravel())


INTRINSICS = {
    "call i32 @llvm.smin.i32(i32 %a, i32 %b)": -7,
    "call i32 @llvm.umin.i32(i32 %a, i32 %b)": 5,
    "call i32 @llvm.abs.i32(i32 %a, i1 false)": 7,
    "call i32 @llvm.usub.sat.i32(i32 %b, i32 %a)": 0,
    "call i32 @llvm.ctlz.i32(i32 %b, i1 false)": 29,
    "call i32 @llvm.fshl.i32(i32 %b, i32 %a, i32 4)": 0x5F,
    "call i32 @llvm.fshr.i32(i32 %b, i32 %b, i32 4)": 0x50000000,
    "call i32 @llvm.bswap.i32(i32 %b)": 0x05000000,
    "call i32 @llvm.bitreverse.i32(i32 %a)": -0x60000001,
    "extractvalue {i32, [2 x i32]} %both, 1, 1": -7,
    "extractvalue {i32, i1} %swap, 0": 5,
    "atomicrmw umax ptr addrspace(1) %second, i32 1 monotonic": -7,
    "fptosi float %rest to i32": -2,
    "zext i1 %negative to i32": 1,
}


def test_llvms_own_intrinsics_and_aggregates(tmp_path):
    steps = "".join(
        f"%r{n} = {text}\n%p{n} = getelementptr i32, ptr addrspace(1) %y, i64 {n + 2}\n"
        f"store i32 %r{n}, ptr addrspace(1) %p{n}\n"
        for n, text in enumerate(INTRINSICS)
    )
    text = f"""{HEAD}define spir_kernel void @_ZTSN5outer4NameE(ptr addrspace(1) %y) {{
    %a = load i32, ptr addrspace(1) %y
    %second = getelementptr i32, ptr addrspace(1) %y, i64 1
    %b = load i32, ptr addrspace(1) %second
    %swap = cmpxchg ptr addrspace(1) %second, i32 5, i32 %a monotonic monotonic
    %done = extractvalue {{i32, i1}} %swap, 1
    %one = insertvalue {{i32, [2 x i32]}} zeroinitializer, i32 %a, 1, 1
    %both = select i1 %done, {{i32, [2 x i32]}} %one, {{i32, [2 x i32]}} zeroinitializer
    %real = sitofp i32 %a to float
    %rest = frem float %real, 5.0
    %negative = call i1 @llvm.is.fpclass.f32(float %real, i32 8)
    {steps} ret void }}"""
    program = read(bitcode(tmp_path, "k.ll", text, "-Xclang", "-disable-llvm-passes"), tmp_path)
    assert program.kernel("_ZTSN5outer4NameE").signature.name == "outer::Name"
    y = np.int32([-7, 5, *[99] * len(INTRINSICS)])
    found = run_once(launched(program, 1, "y", y=y), Settings())["y"].view("i4")
    assert dict(zip(INTRINSICS, found[2:].tolist(), strict=True)) == INTRINSICS


@pytest.mark.parametrize("kind", ["spirv", "bitcode"])
def test_a_damaged_module_is_refused(project, module, kind):
    whole = module if kind == "spirv" else bitcode(project, "again.clcpp", SOURCE)
    for length in (3, 20, len(whole) // 8 * 4):
        with pytest.raises(fpviz.Error, match=r"SPIR-V|LLVM|no kernel"):
            read(whole[:length], project)


def test_pointers_into_one_buffer_compare_and_subtract_as_on_the_host(write_case, device):
    source = """
    __kernel void f(__global float *y, __global float *end, __global float *none) {
      for (__global float *p = y; p != end; p++) *p = p[-1] / 4 + (end - p) + (none ? *none : 0.1f);
    }"""
    zeros = np.zeros(8, "f4")
    loaded = workload.load(write_case(source, 1, y=zeros, end=zeros, none=zeros))
    launch = replace(loaded.launches[0], arguments=("y", "y", "none"), starts=(4, 20, NULL_START))
    result = analysed(replace(loaded, launches=(launch,)), device)
    expected = [0.0]
    for left in (4, 3, 2, 1):
        expected.append(expected[-1] / 4 + left + float(np.float32(0.1)))
    assert_reference(result.outputs["y"], [*expected, 0, 0, 0])
    assert result.faithful
