"""A patch leaves all that host code uses, and still narrows what only the kernel does."""

from fpviz.compiler.frontend.source_model.edits import rewrite
from tests.support.source_models import Model

SHARED = """\
typedef double real;
#define NUMBER double
#define HALF_OF(x) (0.5 * (x))
#define RECORD(name) struct name { double value; };
struct Inner { double a; };
struct Checkpoint { real time; NUMBER step; Inner inner; };
typedef struct { double unused; } ForOtherFiles;
RECORD(Made)
struct Settings { double gain; };
__constant__ Settings settings;
const double GRAVITY = 9.81;
double elapsed = 0.25;
__host__ __device__ double nested(double v) { return v * 0.1; }
__host__ __device__ real energy(real v) { return nested(v) * GRAVITY; }
"""
CUDA = """\
struct Own { double b; };
#define THIRD(x) ((x) / 3.0)
__host__ __device__ double either(double v) { return v + 0.7; }
__global__ void f(const float *x, float *y) {
  real v = x[threadIdx.x];
  Inner inner = {v * v};
  Own own = {THIRD(v + v)};
  Made made = {v};
  NUMBER sum = HALF_OF(inner.a + v) + energy(v) + own.b * GRAVITY + either(v) + made.value;
  y[threadIdx.x] = sum * settings.gain;
}
int main() { Checkpoint saved; Made m; return HALF_OF(energy(elapsed)); }
"""


def test_what_a_cuda_host_uses_stays(tmp_path):
    model = Model(tmp_path, SHARED + CUDA, "[constants]\nsettings = { gain = 2 }", "kernel.cu")
    text = model.all("float")
    assert text.startswith(SHARED)
    for narrowed in ("float v =", "float sum", "float b;", "/ 3.0f", "float either(float v)"):
        assert narrowed in text
    assert any("host code" in knob.fixed for knob in model.knobs)


def test_a_large_table_is_no_obstacle(tmp_path):
    numbers = ",\n".join(["0.1, 0.2"] * 10_000)
    source = f"""__constant double table[] = {{{numbers}}};
        __kernel void f(__global const float *x, __global float *y) {{
          double v = table[(int)x[0]];
          y[0] = v * 0.3;
        }}"""
    model = Model(tmp_path, source)
    assert len(model.model.uses) < 10 and "y[0] = v * 0.3f" in model.all("float")


HEADER = """\
typedef struct { double low; } Range;
#define SCALED(x) (0.1 * (x))
static inline double twice(double v) { return 2.5 * v; }
"""
OPENCL = """
    #include "shared.h"
    __kernel void f(__global const float *x, __global float *y) {
      double v = x[0];
      Range range = {SCALED(v + v)};
      y[0] = twice(range.low) * v;
    }
"""


def test_a_header_stays_once_the_host_is_seen_to_include_it(tmp_path):
    def changed(header):
        (tmp_path / "shared.h").write_text(header)
        model = Model(tmp_path, OPENCL)
        assert "float v = x[0]" in model.all("float")
        return set(rewrite(model.model, dict.fromkeys(model.free, "float")))

    assert changed(HEADER) == {"kernel.cl", "shared.h"}
    assert changed(f"#ifndef __OPENCL_VERSION__\n#include <math.h>\n#endif\n{HEADER}") == {
        "kernel.cl"
    }
    (tmp_path / "host.h").write_text('#include "shared.h"\n')
    (tmp_path / "main.c").write_text('#include "host.h"\nRange r; int main() { SCALED(twice(1)); }')
    assert changed(HEADER) == {"kernel.cl"}
