"""Whole runs of Rodinia's CUDA programs against their OpenCL twins, and the cost of a launch.

Each time is the least of three runs, after one that fills fpviz's cache. That first run is listed
too. A twin builds its kernels in every run, as its driver keeps nothing.
"""

import re
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import rodinia
from running import Failure, run

_CHIP = "$DATA/temp_512 $DATA/power_512 output.out"
_POINTS = "10 20 64 8192 8192 1000 none output.txt 1"
_MORE_POINTS = "10 20 256 65536 65536 1000 none output.txt 1"
_RUNS = {
    "backprop": ("./backprop 1048560", "./backprop.out -n 1048560"),
    "bfs": ("./bfs.out $DATA/graph", "./bfs.out $DATA/graph"),
    "gaussian": ("./gaussian -s 512", "./gaussian.out -s 512"),
    "gaussian, larger": ("./gaussian -s 1024", "./gaussian.out -s 1024"),
    "hotspot": (f"./hotspot 512 2 200 {_CHIP}", f"./hotspot.out 512 2 200 {_CHIP}"),
    "lavaMD": ("./lavaMD -boxes1d 6", "./lavaMD.out -boxes1d 6"),
    "lavaMD, larger": ("./lavaMD -boxes1d 10", "./lavaMD.out -boxes1d 10"),
    "lud": ("cuda/lud_cuda -s 1024", "./lud.out -s 1024"),
    "nw": ("./needle 2048 10", "./nw.out 2048 10 ./nw.cl"),
    "pathfinder": ("./pathfinder 100000 100 20", "./pathfinder.out -c 100000 -r 100 -h 20"),
    "streamcluster": (f"./sc_gpu {_POINTS}", f"./streamcluster.out {_POINTS}"),
    "streamcluster, larger": (f"./sc_gpu {_MORE_POINTS}", f"./streamcluster.out {_MORE_POINTS}"),
}
_LAUNCHES = """
#include <algorithm>
#include <chrono>
#include <vector>
__global__ void step(const float *u, float *v, int n) { if (threadIdx.x < n) v[threadIdx.x] = *u; }
int main() {
  float *u, *v;
  cudaMalloc(&u, 1 << 26), cudaMalloc(&v, 1 << 26);
  std::vector<double> times;
  for (int n = 0; n < 10000; n++, std::swap(u, v)) {
    auto start = std::chrono::steady_clock::now();
    step<<<1, 32>>>(u, v, n);
    std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    times.push_back(taken.count());
  }
  std::sort(times.begin(), times.end());
  printf("%.0f µs, and %.0f µs for nine in ten", 1e6 * times[5000], 1e6 * times[9000]);
}
"""


def prepare(folder: Path, work: Path) -> dict[str, Callable[[], str]]:
    rodinia.prepare(folder, work)
    # Some twins are in an older C++ than the compiler's default.
    older = work / "rodinia_3.0/older/g++"
    older.parent.mkdir(exist_ok=True)
    older.write_text(f'#!/bin/sh\nexec {shutil.which("g++")} -std=gnu++14 "$@"\n')
    older.chmod(0o755)
    whole = {name: partial(_compare, name, work / "rodinia_3.0") for name in _RUNS}
    return {"A launch": partial(_launch, work)} | whole


def _launch(work: Path) -> str:
    (work / "launches.cu").write_text(_LAUNCHES)
    said = run("nvcc -O2 launches.cu -o launches && ./launches", work, "fails to run")
    if int(re.findall(r"\d+", said)[0]) >= 200:
        raise Failure("too slow", said)
    return said


def _seconds(command: str, folder: Path, variables: dict[str, str]) -> list[float]:
    run(
        "make clean > /dev/null 2>&1; PATH=$DATA/../older:$PATH make",
        folder,
        "fails to build",
        **variables,
    )
    times = []
    for _ in range(4):
        start = time.perf_counter()
        run(command, folder, "fails to run", **variables)
        times.append(time.perf_counter() - start)
    return times


def _compare(name: str, copy: Path) -> str:
    given, (own, twin) = rodinia.variables(copy), _RUNS[name]
    name = name.removesuffix(", larger")
    first, *later = _seconds(own, copy / "cuda" / name, given)
    twins = min(
        _seconds(f"{twin} -p 0 -d 0", copy / "opencl" / name, given | rodinia.opencl_variables())
    )
    ratio = min(later) / twins
    said = f"{min(later):.2f} s against {twins:.2f} s, or {ratio:.1f} times; {first:.2f} s at first"
    if ratio > 2:
        raise Failure("too slow", said)
    return said
