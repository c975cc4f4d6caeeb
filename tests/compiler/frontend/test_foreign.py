"""Other languages are named for what they are, and ours are never taken for them."""

import struct

import pytest

from fpviz import workload
from fpviz.compiler.frontend import foreign
from fpviz.errors import Error
from tests.support import ROOT

OPENCL = "__kernel void f(__global float *y) { y[get_global_id(0)] *= 2; }\n"
SOURCES = [
    ("Python", ".py", "import numpy as np\ny = 1 - np.cos(np.ones(4))  # it's small\n"),
    ("Python", ".py", f'import pyopencl as cl\ncl.Program(context, """\n{OPENCL}""")\n'),
    ("Python", ".py", "    @triton.jit\n    def add(x, n: tl.constexpr):\n        i = tl.load(\n"),
    ("GLSL", ".comp", "#version 450\nlayout(local_size_x = 64) in;\nvoid main() {}\n"),
    ("GLSL", ".frag", "void main() { gl_FragColor = vec4(1.0); }\n"),
    ("WGSL", ".wgsl", "@compute @workgroup_size(64)\nfn main() { y[0] = 1.0; }\n"),
    ("Metal", ".metal", "kernel void f(device float *y [[buffer(0)]]) { y[0] = 1; }\n"),
    ("HLSL", ".hlsl", "[numthreads(64, 1, 1)]\nvoid main() {}\n"),
    ("SPIR-V for Vulkan", ".spvasm", "OpCapability Shader\nOpMemoryModel Logical GLSL450\n"),
]


def module(capability, order="<"):
    return struct.pack(f"{order}7I", 0x07230203, 0x10000, 0, 1, 0, 2 << 16 | 17, capability)


def refusal(path, contents):
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    with pytest.raises(Error) as raised:
        workload.load(path)
    return str(raised.value)


@pytest.mark.parametrize(("language", "suffix", "text"), SOURCES)
def test_text_is_recognised_under_any_name(language, suffix, text):
    for name in (f"k{suffix}", "k.cl", "k.cu", "k"):
        assert str(foreign.refusal(name, text)).startswith(f"{name} is {language}")


@pytest.mark.parametrize("name", ["k.comp", "k.cl", "k.cu", "k.spv"])
def test_loading_gives_none_of_cs_errors(tmp_path, name):
    said = refusal(tmp_path / name, SOURCES[3][2])
    assert said.startswith(f"{name} is GLSL") and "fpviz reads OpenCL C" in said
    assert "error" not in said


@pytest.mark.parametrize(("name", "order"), [("k.spv", "<"), ("k.spv", ">"), ("k.cl", "<")])
def test_a_vulkan_module_is_recognised(tmp_path, name, order):
    assert "is SPIR-V for Vulkan" in refusal(tmp_path / name, module(1, order))


def test_an_opencl_module_under_another_name_is_to_be_renamed(tmp_path):
    assert "ends in .spv" in refusal(tmp_path / "k.cl", module(6))


def test_a_faulty_kernel_keeps_its_error_whatever_else_it_holds(tmp_path):
    shared = "/*\nimport numpy\n*/\n#ifdef __METAL_VERSION__\n#include <metal_stdlib>\n#endif\n"
    assert "'z'" in refusal(tmp_path / "k.metal", shared + OPENCL.replace("2", "z"))


def test_no_kernel_of_ours_looks_foreign():
    paths = [p for p in (ROOT / "sample_kernels").rglob("*") if p.suffix in (".cl", ".cu", ".h")]
    assert len(paths) > 20
    assert [path for path in paths if foreign.refusal(path.name, path.read_text())] == []
