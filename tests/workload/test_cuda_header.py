"""fpviz_launch.h, built against a stand-in for CUDA's runtime that keeps memory on the host."""

import shutil
import subprocess

import numpy as np
import pytest

from fpviz.apps.cli import main
from tests.support.cuda import values

RUNTIME = """
    #pragma once
    #include <cstring>
    struct dim3 { unsigned x, y, z; dim3(unsigned x, unsigned y = 1) : x(x), y(y), z(1) {} };
    enum cudaError_t { cudaSuccess };
    enum { cudaMemcpyDefault };
    inline const char *cudaGetErrorString(cudaError_t) { return ""; }
    inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
    inline cudaError_t cudaMemcpy(void *to, const void *from, size_t size, int) {
      return memcpy(to, from, size), cudaSuccess;
    }
    template <class T> cudaError_t cudaMemcpyFromSymbol(void *to, const T &from, size_t size) {
      return cudaMemcpy(to, &from, size, 0);
    }
    #define __constant__
"""

PROGRAM = """
    #include "fpviz_launch.h"
    struct Pair { float gain; short shift; };
    __constant__ float taps[2];
    #ifdef __CUDACC__
    template <int N> __global__ void f(float *y, const float *x, float *none, float k, Pair p) {
      int t = threadIdx.x + 2 * threadIdx.y;
      if (!none) y[t] = x[t] * k * p.gain + taps[t % 2] + p.shift + N + EXTRA;
    }
    #endif
    int main() {
      float data[8] = {1, 2, 3, 4, 5, 6, 7, 8};
      taps[1] = 64;
      fpviz::Launch("saved \\"here\\"", "program.cu", "f<100>", 1, dim3(2, 2))
          .options("-DEXTRA=1000")
          .buffer("y", data + 4, 4).buffer("x", data, 6).buffer("none", (float *)0, 0)
          .value("k", 0.1f).value("p", Pair{2, -3}).constant("taps", taps).write();
    }
"""


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler for the host")
def test_a_program_saves_its_launch(tmp_path, capfd):
    assert main(["header"]) == 0
    (tmp_path / "fpviz_launch.h").write_text(capfd.readouterr().out)
    (tmp_path / "runtime").mkdir()
    (tmp_path / "runtime" / "cuda_runtime.h").write_text(RUNTIME)
    (tmp_path / "program.cu").write_text(PROGRAM)
    build = "c++ -std=c++17 -Wall -Werror -Iruntime -x c++ program.cu -o program".split()
    subprocess.run(build, cwd=tmp_path, check=True)
    subprocess.run(["./program"], cwd=tmp_path, check=True)
    x = np.arange(1, 5, dtype="f4")
    found = values(tmp_path / 'saved "here"' / "launch.toml")["x"]
    np.testing.assert_allclose(found, [*x, *(x * 0.2 + [0, 64, 0, 64] + 1097)], rtol=2e-7)
