"""The texts that moves give. Each must compile, and what is unsafe must be left alone."""

import pytest

from fpviz import Monitor
from fpviz.compiler.frontend.source_model.moves.packed_buffers import pack, spared_differences
from fpviz.compiler.frontend.source_model.moves.reciprocals import find_reciprocals
from fpviz.compiler.frontend.source_model.moves.rewrites import rewritten
from fpviz.compiler.frontend.source_model.moves.sums import compensate
from fpviz.compiler.ir.packing import Packing
from fpviz.studies.tuning.candidates import Candidate, realise
from tests.support.source_models import Model

SPLIT, FIXED = {"x": Packing()}, {"x": Packing(28)}


def everywhere(span):
    return True


def text_after(case, rewrites):
    texts = rewritten(case.model.syntax, rewrites)
    realise(Candidate(texts), case.workload, Monitor())
    return texts[case.name]


def test_reciprocals_are_shared_and_leave_loops(tmp_path):
    case = Model(
        tmp_path,
        """
        typedef struct { float mass; } Body;
        __kernel void f(__global const float *x, __global float *y) {
          int i = get_global_id(0), inverse_d = 0;
          float d = x[i], s = 0.0f;
          Body b = {x[1]};
          // Both terms.
          #pragma unroll
          for (int j = 0; j < 4; j++) s += x[j] / d;
          s /= (d * d);
          if (b.mass != 0.0f) { s = s / b.mass + 1.0f / b.mass; }
          y[i] = s / 3.0f + s / 4.0f;
        }""",
    )
    text = text_after(case, find_reciprocals(case.model, everywhere))
    assert text.endswith(
        "  const float inverse_d2 = 1.0f / d;\n"
        "  // Both terms.\n"
        "  #pragma unroll\n"
        "  for (int j = 0; j < 4; j++) s += x[j] * inverse_d2;\n"
        "  s *= (inverse_d2 * inverse_d2);\n"
        "  if (b.mass != 0.0f) { const float inverse_b_mass = 1.0f / b.mass; "
        "s = s * inverse_b_mass + inverse_b_mass; }\n"
        "  y[i] = s * (1.0f / 3.0f) + s / 4.0f;\n}"
    )
    assert not list(find_reciprocals(case.model, lambda span: False))


def test_a_divisor_that_may_change_has_no_reciprocal(tmp_path):
    case = Model(
        tmp_path,
        """
        #define OVER(a, b) (a / b)
        void bump(float *at) { *at += 1.0f; }
        float next(float v) { return v + 1.0f; }
        __kernel void f(__global const float *x, __global float *y) {
          int i = get_global_id(0);
          float a = x[0], b = x[1], c = x[2], d = x[3], e = x[4], s = 0.0f, *at = &b;
          double wide = x[5];
          s += s / a; a += 1.0f; s += s / a;
          s += s / b; bump(at); s += s / b;
          s += s / y[i]; y[i] = 2.0f; s += s / y[i];
          s += s / *at + s / *at + s / next(c) + s / next(c) + OVER(s, c) + OVER(s, c);
          for (int j = 0; j < 4; j++) s += x[j] / (j + 1.0f);
          s += s / d;
        #ifdef OTHER
          d = 2.0f;
        #endif
          s += s / d;
          s += e != 0.0f ? s / e + a / e : 0.0f;
          y[i] = s / wide + a / wide;
        }""",
    )
    assert not list(find_reciprocals(case.model, everywhere))


def test_sums_are_compensated_from_the_loop_that_only_adds(tmp_path):
    case = Model(
        tmp_path,
        """
        // Adds up.
        __kernel void f(__global const float *x, __global float *y) {
          float s, t = 0.0f, decays = 0.0f, used = 0.0f, once = 0.0f;
          for (int k = 0; k < 2; k++) {
            s = 0.0f;
            for (int j = 0; j < 64; j++)
              s -= x[j] - 1.0f;
            t = s * 2.0f + t;
            decays += x[k];
            decays *= 0.5f;
            y[get_global_id(0)] = (used += x[k]);
          }
          once += t;
          y[get_global_id(0)] += once + decays;
        }""",
    )
    text = text_after(case, compensate(case.model, everywhere))
    assert text.startswith("// Kahan's sum") and "}\n\n// Adds up.\n__kernel" in text
    assert (
        "  float t_excess = 0.0f;\n"
        "  for (int k = 0; k < 2; k++) {\n"
        "    s = 0.0f;\n"
        "    float s_excess = 0.0f;\n"
        "    for (int j = 0; j < 64; j++)\n"
        "      add_compensated(&s, &s_excess, -(x[j] - 1.0f));\n"
        "    add_compensated(&t, &t_excess, s * 2.0f);\n"
    ) in text
    assert text.count("add_compensated(&") == 2


def test_packing_follows_pointers_and_copies(tmp_path):
    case = Model(
        tmp_path,
        """
        #define AT(i) (x[(i) % 64])
        #define REAL double
        float gap(__global const double *p) { return p[1] - *p; }
        __kernel void f(__global const double *x, __global double *y) {
          __local REAL tile[16];
          int i = get_global_id(0);
          double own = x[i], twice = 2.0 * x[0], plain = x[2];
          tile[i % 16] = AT(i + 1);
          barrier(CLK_LOCAL_MEM_FENCE);
          float d = 2.0f * (float)(tile[0] - own), e = (float)own + gap(&x[i / 2]);
          y[i] = d * e - x[3] + twice * plain;
        }""",
    )
    assert spared_differences(case.model, SPLIT) == 2
    split = text_after(case, pack(case.model, SPLIT))
    for part in (
        "typedef struct { float high, low; } split_double;\n\nfloat gap(__global const split",
        "return (p[1].high - (*p).high) + (p[1].low - (*p).low);",
        "__local split_double tile[16];",
        "split_double own = x[i]; double twice = 2.0 * ((double)x[0].high + x[0].low), plain = (",
        "2.0f * ((tile[0].high - own.high) + (tile[0].low - own.low)), e = own.high + gap(",
        "d * e - ((double)x[3].high + x[3].low) +",
    ):
        assert part in split
    fixed = text_after(case, pack(case.model, FIXED))
    assert "steps = lrint(x * 0x1p28), for |x| < 4." in fixed
    assert "((tile[0].steps - own.steps) * 0x1p-28f), e = (own.steps * 0x1p-28f) +" in fixed


@pytest.mark.parametrize(
    "statement",
    [
        "x[i] = 1.0;",
        "y[i] = x[i++ % 64];",
        "y[i] = vload2(0, x).y;",
        "y[i] = x[(int)x[0]];",
        "y[i] = sizeof(x[0]);",
        "y[i] = TWICE(x[i]);",
        "y[i] = *(i ? x : y);",
    ],
)
def test_a_buffer_with_a_use_that_cannot_follow_is_not_packed(tmp_path, statement):
    case = Model(
        tmp_path,
        f"""
        #define TWICE(v) (2.0 * v)
        __kernel void f(__global double *x, __global double *y) {{
          int i = get_global_id(0);
          y[i] = (float)(x[i] - x[0]);
          {statement}
        }}""",
    )
    assert not pack(case.model, SPLIT)


def test_the_moves_are_spelt_for_cuda(tmp_path):
    case = Model(
        tmp_path,
        """
        template <class T> __device__ T mean(const T *v, T n) {
          T s = 0;
          for (int j = 0; j < 4; j++) s += v[j] / n;
          return s;
        }
        extern "C" __global__ void f(const double *__restrict__ x, float *y) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          const double own = x[i];
          float s = 0.0f, width = y[i] + 1.0f, few[4] = {1, 2, 3, 4};
          for (int j = 0; j < 64; j++) s += static_cast<float>(x[j] - own) / width;
          y[i] = s + mean(few, width);
        }""",
        name="kernel.cu",
    )
    model = case.model
    assert "s += ((x[j].high - own.high) + (x[j].low - own.low)) / width" in text_after(
        case, pack(model, SPLIT)
    )
    shared = text_after(case, find_reciprocals(model, everywhere))
    assert "* inverse_width;" in shared and "s += v[j] / n;" in shared
    summed = text_after(case, compensate(model, everywhere))
    assert "__device__ inline void add_compensated(" in summed and "s += v[j] / n;" in summed
