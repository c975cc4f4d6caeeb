"""Runs tensor-core kernels on inputs that real GPUs were given, and counts the results that differ.

    python analyses/tensor_cores.py MATLAB-tensor-core/model_validation

The recordings are those of Khattak and Mikaitis, in north-numerical-computing/MATLAB-tensor-core.
Each is one dot product and an accumulator, which a warp computes here as its first element.
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fpviz import workload
from fpviz.analysis import Settings
from fpviz.analysis.local import run_once
from fpviz.compiler.ir.products import PRODUCT, WARP_GROUP

WMMA = """
#include <mma.h>
using namespace nvcuda::wmma;
__global__ void f(const HELD *a, const HELD *b, const SUM *c, float *d) {
  __shared__ HELD left[16 * K], right[16 * K];
  for (int n = threadIdx.x; n < 16 * K; n += 32) {
    left[n] = a[blockIdx.x * K + n % K];
    right[n] = b[blockIdx.x * K + n % K];
  }
  __syncthreads();
  fragment<matrix_a, 16, 16, K, FACTOR, row_major> row;
  fragment<matrix_b, 16, 16, K, FACTOR, col_major> column;
  fragment<accumulator, 16, 16, K, SUM> sum;
  load_matrix_sync(row, left, K);
  load_matrix_sync(column, right, K);
  fill_fragment(sum, c[blockIdx.x]);
  mma_sync(sum, row, column, sum);
  if (threadIdx.x == 0) d[blockIdx.x] = sum.x[0];
}
"""
MMA = """
#include <cuda_fp8.h>
#define TEXT(x) #x
#define SPELT(x) TEXT(x)
__global__ void f(const HELD *a, const HELD *b, const SUM *c, float *d) {
  const unsigned *row = (const unsigned *)(a + blockIdx.x * K) + threadIdx.x % 4;
  const unsigned *column = (const unsigned *)(b + blockIdx.x * K) + threadIdx.x % 4;
  SUM sum[4] = {c[blockIdx.x], 0, 0, 0};
  unsigned *pairs = (unsigned *)sum;
  if constexpr (sizeof(SUM) == 4)
    asm("mma.sync.aligned.m16n8k32.row.col.f32." SPELT(FACTOR) "." SPELT(FACTOR) ".f32"
        " {%0, %1, %2, %3}, {%4, %4, %5, %5}, {%6, %7}, {%0, %1, %2, %3};"
        : "+r"(pairs[0]), "+r"(pairs[1]), "+r"(pairs[2]), "+r"(pairs[3])
        : "r"(row[0]), "r"(row[4]), "r"(column[0]), "r"(column[4]));
  else
    asm("mma.sync.aligned.m16n8k32.row.col.f16." SPELT(FACTOR) "." SPELT(FACTOR) ".f16"
        " {%0, %1}, {%2, %2, %3, %3}, {%4, %5}, {%0, %1};"
        : "+r"(pairs[0]), "+r"(pairs[1])
        : "r"(row[0]), "r"(row[4]), "r"(column[0]), "r"(column[4]));
  if (threadIdx.x == 0) d[blockIdx.x] = sum[0];
}
"""
# The source, the types in a fragment and in memory, and the length of a product.
FORMATS = {
    "fp16": (WMMA, "half", "half", 16),
    "bf16": (WMMA, "nv_bfloat16", "nv_bfloat16", 16),
    "tf32": (WMMA, "precision::tf32", "float", 8),
    "E4M3": (MMA, "e4m3", "__nv_fp8_e4m3", 32),
    "E5M2": (MMA, "e5m2", "__nv_fp8_e5m2", 32),
}


def read(path, base):
    rows = [[int(word, base) for word in line.split()] for line in path.read_text().splitlines()]
    return np.array(rows, "u4").view("f4")


def from_a_warp_group(loaded):
    """No CUDA that fpviz reads gives `wgmma`, so the products are marked as a front end would."""
    kernel = loaded.program.kernel("f")
    function = kernel.function.mapped(
        lambda i: replace(i, flags=i.flags | {WARP_GROUP}) if i.op == PRODUCT else i
    )
    kernels = {"f": replace(kernel, function=function)}
    return replace(loaded, program=replace(loaded.program, kernels=kernels))


def differences(recorded, scratch):
    folder, gpu, result = recorded.parent, *recorded.stem.split("_")[1:]
    source, factor, held, length = FORMATS[folder.name]
    arrays = {name: read(next(folder.glob(f"{name}_*")), 16) for name in "ab"}
    arrays = {name: np.pad(x, [(0, 0), (0, length - x.shape[1])]) for name, x in arrays.items()}
    arrays["c"] = read(next(folder.glob("c_*")), 2).astype("f2" if result == "fp16" else "f4")
    # These were recorded from `wgmma`, with no accumulator.
    is_warp_group = source is MMA and gpu.startswith("H") and result == "fp32"
    if is_warp_group:
        arrays["c"][:] = 0
    wanted = read(recorded, 2).ravel()
    for name, array in arrays.items():
        np.save(scratch / f"{name}.npy", array)
    (scratch / "f.cu").write_text(source)
    total = "half" if result == "fp16" else "float"
    lines = ['source = "f.cu"']
    lines += [f'options = "-DFACTOR={factor} -DHELD={held} -DK={length} -DSUM={total}"']
    lines += ["[buffers]", *(f'{name} = {{ file = "{name}.npy" }}' for name in arrays)]
    lines += [f"d = {{ shape = {len(wanted)} }}", "[[launch]]", f"grid = {len(wanted)}"]
    (scratch / "f.toml").write_text("\n".join([*lines, "block = 32"]))
    loaded = workload.load(scratch / "f.toml")
    found = run_once(from_a_warp_group(loaded) if is_warp_group else loaded, Settings(gpu=gpu))
    return np.count_nonzero(found["d"].view("u4") != wanted.view("u4")), len(wanted)


if __name__ == "__main__":
    counts = []
    with TemporaryDirectory() as scratch:
        for recorded in sorted(Path(sys.argv[1]).glob("*/*/d_*.txt")):
            counts.append(differences(recorded, Path(scratch)))
            name = recorded.relative_to(sys.argv[1])
            print("{}: {} of {} differ".format(name, *counts[-1]), flush=True)
    print("In all, {} of {} differ.".format(*np.sum(counts, axis=0)))
