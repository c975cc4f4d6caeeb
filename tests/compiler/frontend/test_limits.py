"""What would expand without bound is refused, and what is merely large is not."""

import numpy as np
import pytest

import fpviz
from fpviz.compiler.frontend import limits
from fpviz.compiler.ir.program import Compilation, SourceFile
from fpviz.runtime.compiling import compile_program

LANGUAGES = {
    "k.cl": {
        "KERNEL": "__kernel void f(__global float *y)",
        "CONSTANT": "__constant",
        "HELPER": "",
    },
    "k.cu": {
        "KERNEL": "__global__ void f(float *y)",
        "CONSTANT": "__constant__",
        "HELPER": "__device__",
    },
}


def doubled(first, step, times):
    return "\n".join([first, *(step.format(n, n - 1) for n in range(1, times + 1))])


def macros(times):
    first = f"#define M0 y[0] *= 1.5{'0' * 100}f;"
    return doubled(first, "#define M{0} M{1} M{1}", times) + f"\nKERNEL {{ M{times} }}"


def helpers(times):
    step = "HELPER float h{0}(float v) {{ return h{1}(h{1}(v)); }}"
    first = "HELPER float h0(float v) { return v * 1.5f; }"
    return doubled(first, step, times) + f"\nKERNEL {{ y[0] = h{times}(y[0]); }}"


@pytest.fixture(params=LANGUAGES)
def kernel_of(request, tmp_path):
    def compiled(text):
        for word, spelling in LANGUAGES[request.param].items():
            text = text.replace(word, spelling)
        return compile_program(
            Compilation((SourceFile(request.param, text),), (), tmp_path)
        ).kernel("f")

    return compiled


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (macros(25), "32 MiB of text"),
        (helpers(25), "400,000 instructions"),
        (
            "CONSTANT float t[1000000000] = {1, 2};\nKERNEL { y[0] = t[(int)y[0]]; }",
            "'t', as a buf",
        ),
        ("CONSTANT float t[] = {[0 ... 999999999] = 1};\nKERNEL { y[0] = t[0]; }", "of memory"),
    ],
    ids=["macros", "helpers", "constant", "range"],
)
def test_what_expands_too_far_is_refused(kernel_of, text, reason):
    with pytest.raises(fpviz.Error, match=f"too large to analyse.*{reason}"):
        kernel_of(text)


def test_too_many_operations_are_refused(tmp_path):
    text = f"__kernel void f(__global float16 *y) {{ float16 v = *y; *y = v{' * v' * 1001}; }}"
    with pytest.raises(fpviz.Error, match=r"k\.cl:1:1: .*16,016 floating-point operations"):
        compile_program(Compilation((SourceFile("k.cl", text),), (), tmp_path)).kernel("f")


def test_a_large_kernel_with_a_large_table_is_read(kernel_of):
    table = np.arange(20_000, dtype="f4") - 0.5
    rows = ",\n".join(", ".join(f"{x}f" for x in row) for row in table.reshape(-1, 8))
    text = f"const CONSTANT float t[1 << 20] = {{{rows}}};\n{helpers(11)}"
    kernel = kernel_of(text.replace("(y[0])", "(t[(int)y[0]])"))
    held = [a.data for a in kernel.function.allocations() if a.data]
    held += [a.variable.initial for a in kernel.signature.arguments if a.variable]
    assert held == [table.tobytes().ljust(4 << 20, b"\0")]
    assert sum(site.op == "mul" for site in kernel.function.sites) == 2048


def test_cutting_a_table_moves_nothing_else():
    text = "float t[][2] = {" + "{1.5e-3f, -0x1p+2},\n " * 500 + "{7, 8}}; int after;"
    cut = limits.without_tables(text, keep_positions=True)
    assert cut.split() == "float t[][2] = { {7, 8}}; int after;".split()
    assert (cut.count("\n"), cut.split("\n")[-1]) == (500, text.split("\n")[-1])
