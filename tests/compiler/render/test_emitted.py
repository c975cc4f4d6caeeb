"""Emitted code must suit devices that are not here: it has no races, and compiles for GPUs."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from fpviz import workload
from fpviz.analysis import Settings, collect_job, write_job
from fpviz.analysis.planning.builds import Builds
from fpviz.analysis.planning.plan import make_plan
from fpviz.analysis.planning.recipes import NATIVE
from fpviz.analysis.planning.tasks import all_tasks
from fpviz.compiler import toolchain
from fpviz.compiler.render.library import _FOLDER, _homes, device_file, helpers_for
from fpviz.runtime.job import CUDA, lone_source
from tests.support.cuda import launch, write
from tests.support.engine import slow_but
from tests.support.stand_in import require_nvrtc

# Oclgrind interprets, and so is slow.
SMALL = {
    "variance": {"rows": 4, "n": 4},
    "summation": {"sums": 4, "n": 4},
    "quadratic": {"n": 4},
    "nbody": {"n": 4},
    "short_range": {"n": 4},
    "trsm": {"n": 3, "m": 1, "block": 2, "tile": 2, "group": 1, "condition": 10},
    "gemm": {"n": 4, "tile": 2},
    "heat": {"n": 3, "steps": 2},
}
TARGETS = "nvptx64-nvidia-nvcl -Xclang -cl-ext=+cl_khr_fp16", "amdgcn-amd-amdhsa -mcpu=gfx90a"
SETTINGS = Settings(samples=1, precisions=True)


@pytest.fixture
def sample(request):
    return workload.load(request.param, params=SMALL.get(request.param))


@pytest.fixture
def under_oclgrind(tmp_path, monkeypatch):
    """Analyses a workload, and gives the result and all that Oclgrind complained of."""
    if not shutil.which("oclgrind"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Oclgrind is not installed.")
    monkeypatch.setattr("fpviz.analysis.planning.tasks.timings", lambda plan: iter(()))
    monkeypatch.setattr("fpviz.analysis.measures.precisions.timings", lambda plan: iter(()))

    def analyze(loaded, settings):
        job, outcome, log = (tmp_path / name for name in ("job.pyz", "outcome.npz", "log"))
        write_job(loaded, settings, job)
        # Its optimiser and its inliner make LLVM intrinsics that its interpreter does not know.
        as_written = "-cl-opt-disable -Dalways_inline=unused"
        checker = ["oclgrind", "--data-races", "--build-options", as_written, "--log", log]
        command = [*checker, sys.executable, job, "-o", outcome]
        run = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert run.returncode == 0, run.stderr
        return collect_job(outcome), log.read_text()

    return analyze


# Whole warps take minutes to interpret. The next test has a few lanes of one.
@pytest.mark.parametrize("sample", slow_but(SMALL, "gemm"), indirect=True)
def test_every_build_is_clean_under_oclgrind(sample, under_oclgrind):
    result, complaints = under_oclgrind(sample, SETTINGS)
    assert "Oclgrind" in result.provenance.device
    assert not complaints[:2000]
    lost = ("samples left out", "variant left out", "not compared")
    assert not [c for c in result.caveats if c.kind in lost and "half" not in c.message]
    assert result.sites.executions.any() and result.error < 1


def test_warps_are_clean_under_oclgrind(tmp_path, under_oclgrind):
    source = """__global__ void f(float *y) {
        if (threadIdx.x < 3) y[threadIdx.x] += __shfl_xor_sync(7, y[threadIdx.x], 1); }"""
    case = write(tmp_path, source, launch(4), y=np.arange(1, 5, dtype="f4"))
    result, complaints = under_oclgrind(workload.load(case), Settings(samples=0, blame=False))
    assert not complaints[:2000]
    assert result.outputs["y"].value.values.tolist() == [3, 3, 3, 4]


def test_oclgrind_would_notice_a_race(write_case, under_oclgrind):
    source = "__kernel void f(__global float *y) { y[0] += get_global_id(0); }"
    case = write_case(
        source, workload='y = { shape = [1] }\n[[launch]]\nkernel = "f"\nglobal = [4]'
    )
    assert "data race" in under_oclgrind(workload.load(case), Settings(samples=0))[1]


def assert_compiles_for_gpus(sources, folder):
    tools = toolchain.ensure()
    for name, source in sources.items():
        (folder / f"{name}.cl").write_text(source)
    for target in TARGETS:
        options = ["-target", *target.split(), "-cl-std=CL1.2", "-nogpulib", "-O1", "-S"]
        command = [tools.clang, *options, *folder.glob("*.cl")]
        run = subprocess.run(
            command, cwd=folder, env=tools.environment(), capture_output=True, text=True
        )
        assert run.returncode == 0, run.stderr[:2000]
        assert len([path.unlink() for path in folder.glob("*.s")]) == len(sources)


@pytest.mark.parametrize(
    "sample",
    slow_but(workload.samples(), "fft", "half_softmax", "warp_layer_norm_half"),
    indirect=True,
)
def test_every_sample_compiles_for_gpus(sample, tmp_path):
    assert_compiles_for_gpus({"shadow": Builds(sample, SETTINGS)["shadow"]["source"]}, tmp_path)


@pytest.mark.parametrize("sample", slow_but(workload.samples(), "warp_softmax"), indirect=True)
def test_every_build_compiles_for_gpus(sample, tmp_path):
    builds = Builds(sample, SETTINGS)
    tasks = all_tasks(make_plan(sample, SETTINGS, builds)).values()
    emitted = (task["build"] for task in tasks if not task["build"].startswith(NATIVE))
    sources = {name: builds[name]["source"] for name in emitted}
    sources["reducer"] = "#define WIDTH 128\n" + builds["shadow"]["reducer"]
    sources["fitted"] = (
        "#define FPVIZ_X 1024\n#define FPVIZ_Y 1\n#define FPVIZ_Z 1\n" + sources["shadow"]
    )
    assert_compiles_for_gpus(sources, tmp_path)


@pytest.fixture
def nvrtc():
    require_nvrtc()
    from fpviz.runtime.backends.cuda.compiling import compiled

    return compiled


@pytest.mark.parametrize("sample", slow_but(workload.samples(), "heat"), indirect=True)
def test_nvrtc_makes_machine_code_of_every_build(sample, nvrtc):
    settings = replace(SETTINGS, interface=CUDA)
    builds = Builds(sample, settings)
    names = {task["build"] for task in all_tasks(make_plan(sample, settings, builds)).values()}
    for build in {builds[name]["source"]: builds[name] for name in sorted(names)}.values():
        binary = nvrtc(build, "sm_90")
        assert binary.image.startswith(b"\x7fELF") and len(binary.symbols) >= len(build["entries"])


@pytest.mark.parametrize("target", slow_but(["sm_75", "sm_80", "sm_120"], "sm_120"))
@pytest.mark.parametrize("sample", ["gemm"], indirect=True)
def test_nvrtc_builds_for_each_generation_and_leaves_nothing_to_fuse(sample, nvrtc, target):
    build = Builds(sample, Settings(interface=CUDA))["shadowed sample"]
    for source in (build, lone_source(build["reducer"], "-DWIDTH=128")):
        assert nvrtc(source, target).image.startswith(b"\x7fELF")
    # ptxas may fuse a product and a sum only if they name no rounding.
    ptx = nvrtc(build, target.replace("sm", "compute")).image.decode()
    assert "add.rn.f32" in ptx and not re.search(r"\b(add|sub|mul)\.f\d", ptx)


@pytest.mark.parametrize("of_floats", [False, True])
def test_nvrtc_reads_every_helper(nvrtc, of_floats):
    names = [name for name in _homes(of_floats) if name.startswith("ff") == of_floats]
    text = helpers_for(" ".join(names)) + "\n__kernel void f() {}"
    assert nvrtc(lone_source(text), "compute_80").symbols == {"f": "f"}


def test_nvrtc_builds_every_kernel_that_runs_beside_the_persons(nvrtc):
    texts = [device_file(file.name) for file in _FOLDER.iterdir()]
    kernels = [text for text in texts if "__kernel" in text]
    assert kernels and all(nvrtc(lone_source(t, "-DWIDTH=1"), "sm_90").symbols for t in kernels)
