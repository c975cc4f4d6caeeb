"""Patches: what they say, that they compile to the types asked for, and that they apply."""

import random
from collections import Counter

import numpy as np
import pytest

from fpviz import Monitor
from fpviz.analysis import Settings
from fpviz.analysis.local import run_once
from fpviz.compiler.frontend.source_model.edits import rewrite
from fpviz.studies.tuning.candidates import Candidate, realise
from fpviz.studies.tuning.patches import Files, with_params
from tests.support.source_models import Model
from tests.support.tuning import AWKWARD, HEADER, applied


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    (folder / "helpers.h").write_text(HEADER, "utf-8-sig", newline="\r\n")
    return Model(folder, AWKWARD, "z = { shape = [64] }")


def test_nothing_turned_is_nothing_changed(awkward):
    assert rewrite(awkward.model, {}) == {}
    assert rewrite(awkward.model, {n: awkward.knobs[n].precision for n in awkward.free}) == {}


def test_all_float_reads_as_a_person_would_write_it(awkward):
    texts = rewrite(awkward.model, dict.fromkeys(awkward.free, "float"))
    for wanted in (
        "// Größe: a comment with double in it, 1.0 and all.",
        "#define SQUARE(x) ((x) * (x))",  # It serves integers too.
        "#define EPSILON (1e-3)",
        "typedef struct { float low, high; float2 both; int n; } Range;",
        "return (float2)(v.x * cos(angle), -v.y) + 0.125f * v;",
        "__global const double *x, __global double *y",
        "b = (float)AT(i + 1) - a;   /* π */ const double c = SQUARE(b + 1) + (float)EPSILON;",
        "float total = 0, weights[2] = {0.75f, M_PI_F},\n         shift = (float)k / 7;",
        "for (float t = 0.0f, step = 1.0f; t < 3.0f; t += step)",
        "z[i] = convert_double2(w / size + convert_float2((int2)(k, 1)));",
    ):
        assert wanted in texts["kernel.cl"]
    assert texts["helpers.h"].count("float damp(float x, const float *weights)") == 2


@pytest.mark.parametrize("seed", range(5))
def test_any_choice_compiles_to_its_types_and_computes_the_same(awkward, seed):
    generator = random.Random(seed)
    choice = {number: generator.choice(["float", "double"]) for number in awkward.free}
    variant = realise(Candidate(rewrite(awkward.model, choice)), awkward.workload, Monitor())
    named = ("div", "sqrt", "exp", "cos", "pow", "length", "fmax")
    wanted = Counter(
        (operation.op, choice[number])
        for number in awkward.free
        for operation in awkward.knobs[number].operations
        if operation.op in named
    )
    sites = variant.program.kernel("f").function.sites
    places = {(s.location.line, s.location.column, s.op, s.type.label) for s in sites}
    assert not wanted - Counter(place[2:] for place in places)
    ours, theirs = (run_once(each, Settings()) for each in (variant, awkward.workload))
    for name in "yz":
        np.testing.assert_allclose(ours[name].view("f8"), theirs[name].view("f8"), 1e-4, 1e-5)


def test_half_compiles_and_is_enabled_below_the_opening_comment(awkward):
    assert awkward.all("half").split("\n")[1] == "#pragma OPENCL EXTENSION cl_khr_fp16 : enable"


def test_what_cannot_change_says_why(tmp_path):
    model = Model(
        tmp_path,
        """
        #define LAPLACE(u, i) (u[i] + u[i])
        double shared(double both) { return 2.0 * both; }
        __kernel void other(__global double *y) { y[0] = shared(y[0]); }
        __kernel void f(__global const double *x, __global double *y, double scale) {
          int i = get_global_id(0);
          double punned[2] = {x[i], 1.0};
          union { double real; long bits; } cell = {x[i]};
          y[i] = shared(scale) + ((int *)punned)[0] + cell.bits + LAPLACE(x, i);
        }""",
    )
    reasons = {"both": "`other` uses it", "punned": "another type", "scale": "host passes"}
    for name, words in (reasons | {"real": "another type"}).items():
        assert words in model.knobs[model.named(name)].fixed
    assert "return 2.0 * both" in (text := model.all("float")) and "(u[i] + u[i])" in text


def test_a_typedef_changes_once_if_all_its_uses_do(tmp_path):
    model = Model(
        tmp_path,
        """
        typedef double real;
        __kernel void f(__global const double *x, __global double *y) {
          real a = x[get_global_id(0)];
          real b = a * a;
          y[get_global_id(0)] = b;
        }""",
    )
    assert "typedef float real;" in model.all("float") and "float a" not in model.all("float")
    one = model.text({model.named("b"): "float"})
    assert "typedef double real;" in one and "float b = a * a;" in one


def test_promotion_keeps_the_values_of_literals(tmp_path):
    model = Model(
        tmp_path,
        """
        __kernel void f(__global const float *x, __global float *y) {
          int i = get_global_id(0);
          float a = 0.5f * x[i] + 0.1f * x[0], b = native_exp(a) / (float)i;
          y[i] = x[i] * x[1] - (1.0f / 3.0f) * b + sqrt(x[2]) * (float)0.1;
        }""",
    )
    text = model.all("double")
    assert text.startswith("#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n")
    assert "double a = 0.5 * x[i] + 0.1f * (double)x[0], b = exp(a) / (double)i;" in text
    assert "(double)x[i] * x[1] - (1.0f / 3.0f) * b + sqrt((double)x[2]) * (float)0.1;" in text
    quick = {n: "native" for n in model.free if model.knobs[n].has_quick_form}
    assert "native_sqrt(x[2])" in model.text(quick)


SAVED = {
    "plain": b"a\ndouble b;\nc\n",
    "CRLF": b"a\r\ndouble b;\r\nc\r\n",
    "a mark, and a change on the first line": b"\xef\xbb\xbfdouble b;\r\nc\r\n",
    "mixed line ends": b"a\r\ndouble b;\nc\r\n",
    "CR alone": b"a\rdouble b;\rc\r",
    "Latin-1": b"// \xe9\ndouble b; // Gr\xf6\xdfe \xb5\nc\n",
    "no last line end": b"a\x0c\ndouble b;",
}


@pytest.mark.parametrize("tool", [("patch", "-p1"), ("git", "apply")])
@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_a_patch_applies_to_the_file_as_saved(tmp_path, saved, tool):
    (tmp_path / "work").mkdir()
    (path := tmp_path / "my kernel.h").write_bytes(saved)
    name, text = "../my kernel.h", path.read_text("utf-8-sig", errors="replace")
    files = Files(tmp_path / "work", {name: text})
    assert files.whole(name, {}) == path.read_text("utf-8", errors="replace")
    changed = {name: text.replace("double", "float")}
    applied(files.patch(changed), files.root(changed), tool)
    assert path.read_bytes() == saved.replace(b"double", b"float")


def test_parameters_change_in_their_own_table_only():
    text = "tile = 1\n[params]\ntile = 16  # rows\ntiles = 2\n[tune]\ntile = [8, 16]\n"
    assert with_params(text, {"tile": 8}) == text.replace("tile = 16 ", "tile = 8 ")


TEMPLATES = """
    template <typename T> __device__ T blend(T a, T b) { T gap = b - a; return a + T(0.25) * gap; }
    __device__ void add(double &sum, const double term) { sum += term; }
    template <typename T, int N> __global__ void f(const T *x, T *y) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      T sum = 0, near[2] = {x[i], x[0]};
      double total = 0.0;
      for (int j = 0; j < N; j++) {
        T d = x[j] - x[i];
        sum += exp(-d * d) / static_cast<T>(j + 1) + blend(d, near[j % 2]);
        add(total, sqrtf(d * d + 1.0));
      }
      y[i] = sum + total;
    }
    int main() { double host = 1.0 / 3.0; f<double, 8><<<4, 16>>>(&host, &host); }
"""


def test_cuda_templates_stay_templates(tmp_path):
    model = Model(tmp_path, TEMPLATES, name="kernel.cu", kernel="f<double, 8>")
    text = model.all("float")
    for wanted in (
        "T blend(T a, T b) { T gap = b - a; return a + T(0.25) * gap; }",
        "void add(float &sum, const float term)",
        "void f(const T *x, T *y)",
        "float sum = 0, near[2] = {(float)x[i], (float)x[0]};",
        "sum += expf(-d * d) / static_cast<float>(j + 1) + blend(d, near[j % 2]);",
        "sqrtf(d * d + 1.0f)",
        "double host = 1.0 / 3.0;",
    ):
        assert wanted in text
    assert "sqrt(d * d + 1.0)" in model.all("double")
    assert "blend((double)d, near[j % 2])" in model.text({model.named("d"): "float"})
