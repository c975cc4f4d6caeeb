"""What GPUs' drivers do otherwise than the CPUs' that are here."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fpviz import Error, workload
from fpviz.analysis import Settings, collect_job, write_job
from fpviz.analysis.planning.builds import Builds
from fpviz.compiler.toolchain import caches, drivers
from fpviz.monitor import Monitor
from fpviz.runtime import turns
from fpviz.runtime.job import CUDA, OPENCL, Device, choose_device
from tests.support.cuda import launch, write
from tests.support.engine import shadowed
from tests.support.job_files import run_job

NVIDIA = Device("nvidia-0", "A100", "NVIDIA", "1", "gpu", True, False, 1, 1, 49152, 1024, 108)


def test_a_gpu_is_reached_through_the_interface_that_builds_the_source():
    cuda = replace(NVIDIA, key="cuda-0", interface=CUDA)
    cpu = replace(NVIDIA, key="pocl", kind="cpu")
    assert choose_device((cuda, NVIDIA, cpu), None, OPENCL) is NVIDIA
    assert choose_device((NVIDIA, cuda, cpu), "gpu", CUDA) is cuda
    assert choose_device((cuda, cpu), None, OPENCL) is cuda
    assert choose_device((cuda, NVIDIA), "cuda-0", OPENCL) is cuda


def test_a_container_has_nvidias_library_but_no_entry_for_it(tmp_path, monkeypatch):
    (library := tmp_path / "libnvidia-opencl.so.1").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setattr(drivers, "SYSTEM_VENDORS", tmp_path / "vendors")
    assert drivers.merged([], [])["libnvidia-opencl"] == str(library)
    folder = drivers.with_unlisted({}, tmp_path)["OCL_ICD_VENDORS"]
    assert str(library) in drivers._in_folder(tmp_path / folder)
    (tmp_path / "vendors").mkdir()
    (tmp_path / "vendors" / "nvidia.icd").write_text(library.name)
    assert drivers.with_unlisted({}, tmp_path) == {}


def test_processes_that_each_see_one_gpu_do_not_wait_for_each_other(tmp_path, monkeypatch):
    monkeypatch.setattr(caches, "root", lambda: tmp_path)
    monkeypatch.setattr(turns, "_LONGEST_WAIT", 0)

    def is_free(device, visible):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        with turns.turn(device, Monitor(), alone=True) as granted:
            return granted

    first = replace(NVIDIA, place="pci-0-17-0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with turns.turn(first, Monitor(), alone=True), turns.turn(NVIDIA, Monitor(), alone=True):
        assert is_free(replace(first, place="pci-0-18-0"), "1") and is_free(NVIDIA, "1")
        assert not is_free(replace(first, key="cuda-1"), "1,0") and not is_free(NVIDIA, "0")


def rocm(**more):
    """As ROCm's runtime describes an MI100."""
    return SimpleNamespace(
        extensions="cl_khr_fp64 cl_khr_subgroups cl_amd_device_attribute_query",
        version="OpenCL 2.0 ",
        max_work_group_size=256,
        max_work_item_sizes=[1024, 1024, 1024],
        wavefront_width_amd=64,
        topology_amd=SimpleNamespace(bus=-61, device=0),
        **more,
    )


def test_amds_blocks_and_place():
    from fpviz.runtime.backends import opencl

    assert opencl._most_items(rocm()) == 1024
    assert opencl._place(rocm()) == "pci-0-c3-0"


def test_sub_groups_are_probed_in_a_language_that_the_device_has():
    from fpviz.runtime.backends import opencl

    asked = []

    class Queue(opencl._Queue):
        def __init__(self):
            self.device = rocm()

        def build(self, source):
            asked.append(source)
            raise Error("refused")

    assert Queue().sub_group_size((512, 2)) == 64
    assert asked[0]["options"] == ["-cl-std=CL2.0"]
    assert "reqd_work_group_size(512, 2, 1)" in asked[0]["source"]


TILED = """
    __kernel void f(__global const float *x, __global float *y, __local float *passed) {
      __local float own[256];
      int i = get_local_id(0);
      own[i] = x[get_global_id(0)] / 3;
      passed[i] = own[i] * own[i];
      barrier(CLK_LOCAL_MEM_FENCE);
      y[get_global_id(0)] = own[63 - i] - passed[(i + 1) % 64];
    }
"""


@pytest.mark.one_device
def test_shadows_that_do_not_fit_local_memory_move_and_change_nothing(
    write_case, rng, device, monkeypatch
):
    x = rng.normal(size=64 * 40).astype("f4")
    rest = f'[[launch]]\nglobal = [{x.size}]\nlocal = [64]\nargs = {{ passed = "local(256)" }}'
    case = write_case(TILED, workload=rest, x=x, y=0 * x)
    roomy = shadowed(case, device)
    monkeypatch.setattr(Device, "declared_local_memory", 2560)
    cramped = shadowed(case, device)
    assert cramped.outputs["y"].equals(roomy.outputs["y"]) and roomy.error > 0
    source = Builds(workload.load(case), Settings(local_memory=2560))["shadow"]["source"]
    assert "__local ulong" not in source and "__local float" in source


@pytest.mark.slow
def test_a_job_in_half_runs_where_there_is_no_half_arithmetic(tmp_path):
    source = "__global__ void f(__half *y) { y[threadIdx.x] *= y[threadIdx.x]; }"
    y = np.linspace(1, 2, 8, dtype="f2")
    loaded = workload.load(write(tmp_path, source, launch(8), y=y))
    write_job(loaded, Settings(samples=0, blame=False), path := tmp_path / "job.pyz")
    run = run_job(path, "--device", "pocl")
    assert run.returncode == 0, run.stderr
    np.testing.assert_array_equal(collect_job(path.with_suffix(".npz")).outputs["y"].value, y * y)


@pytest.mark.slow
def test_a_job_that_needs_halves_names_the_line(write_case, tmp_path):
    source = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        __kernel void f(__global half *y) { y[0] *= y[0]; }"""
    loaded = workload.load(write_case(source, 1, y=np.ones(1, "f2")))
    write_job(loaded, Settings(samples=0, blame=False), path := tmp_path / "job.pyz")
    run = run_job(path, "--device", "pocl")
    assert run.returncode == 2 and "kernel.cl:2" in run.stderr and "cl_khr_fp16" in run.stderr
