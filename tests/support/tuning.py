"""Kernels for tuning, a clock with no noise, and a way to apply patches."""

import subprocess

from fpviz.compiler.ir.core import Type
from fpviz.studies.tuning.candidates import Candidate
from fpviz.studies.tuning.points import Timing

HEADER = """\
#define HALF_OF(x) (0.5 * (x))
typedef double real;
real damp(real x, const real *weights);
real damp(real x, const real *weights) { return weights[0] * exp(-x * x) + weights[1]; }
"""

AWKWARD = """\
// Größe: a comment with double in it, 1.0 and all.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#include "helpers.h"
#define SQUARE(x) ((x) * (x))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define EPSILON (1e-3)
#define NUMBER double
#define ADD(sum, x) sum = sum + x
#define AT(i) x[(i) % 64]
typedef struct { double low, high; double2 both; int n; } Range;
__constant double TABLE[3] = {0.25, 1.5, 2.0 / 3.0};

double2 turn(double2 v, double angle) {
  return (double2)(v.x * cos(angle), -v.y) + 0.125 * v;
}
void widen(Range *range, double *by) { range->high += *by; *by *= 1.25; }

__kernel void f(__global const double *x, __global double *y, __global double2 *z, double scale) {
  __local double tile[16];
  int i = get_global_id(0), k = SQUARE(i % 3);
  const double a = x[i], b = AT(i + 1) - a,   /* π */ c = SQUARE(b + 1) + EPSILON;
  NUMBER total = 0, weights[2] = {0.75, M_PI},
         shift = (double)k / 7;
  tile[i % 16] = HALF_OF(a) * scale;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (double t = 0.0, step = 1.0; t < 3.0; t += step)
    ADD(total, damp(t * a, weights) * TABLE[(int)t]);
  Range range = {a, LARGER(a, c), (double2)(1.0), k};
  widen(&range, &shift);
  double2 v = turn(range.both * b, sqrt(c)), w = k ? v : v.yx;
  double whole, part = modf(2.5 + a / 4, &whole);
  real size = length(w) + pow(c, 2) + fmax(tile[(i + 1) % 16], 0.0) + part * whole;
  size += as_double(as_ulong(c) & ~1UL) + (isnan(size) ? 0.0 : -size / 2);
  z[i] = w / size + convert_double2((int2)(k, 1));
  y[i] = total + damp(b, weights) + range.high - range.low * shift + HALF_OF(size);
}
"""


def applied(patch, folder, tool=("patch", "-p1")):
    """Applies the patch in place with a real tool."""
    data = patch.encode(errors="surrogateescape")
    subprocess.run(tool, input=data, cwd=folder, check=True, capture_output=True)


def pretend_clock(monkeypatch):
    """A device on which each double operation takes 4 and each other one 1, with no noise.

    A work-group of 8 halves that. Tests of the search then depend on no timing.
    """

    def seconds(trial):
        sites = [site for function in trial.builds.functions.values() for site in function.sites]
        cost = 1 + sum(4 if s.type is Type.DOUBLE else 1 for s in sites if s.op != "convert")
        return (1e-4 * cost / (1 + (trial.job["launches"][0]["local_size"] == [8])),) * 7

    def time(bench, trials, *_):
        return [Timing(seconds(trial), seconds(bench._trial(Candidate()))) for trial in trials]

    def costs(wanted, *_):
        table = {item: 4.0 if item[1] == "double" else 1.0 for item in wanted}
        return table | {("convert", "float"): 0.5, ("convert", "half"): 0.5}

    monkeypatch.setattr("fpviz.studies.tuning.bench.Bench._time", time)
    monkeypatch.setattr("fpviz.studies.tuning.search.measure_costs", costs)


# The difference needs double, and nothing after it does.
FAR = """\
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
__kernel void f(__global const double *x, __global double *y) {
  int i = get_global_id(0);
  double d = x[i] - x[0];  // needs double
  double r = sqrt(d * d + 0.01);
  y[i] = 1.0 / r;
}
"""
FAR_WORKLOAD = """\
source = "kernel.cl"
[params]
group = 16  # work-items
n = 64
[buffers]
x = { shape = ["n"], fill = "uniform(1e6, 1e6 + 10)" }
y = { shape = ["n"] }
[[launch]]
global = ["n"]
local = ["group"]
"""


def far_case(folder, more=""):
    (folder / "kernel.cl").write_text(FAR)
    (folder / "case.toml").write_text(FAR_WORKLOAD + more)
    return folder / "case.toml"
