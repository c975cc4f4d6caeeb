"""The path that devices without double precision take, forced on devices that have it."""

import subprocess

import numpy as np
import pytest

import fpviz
from fpviz import workload
from fpviz.analysis import Settings
from fpviz.analysis.planning.builds import Builds
from fpviz.compiler import toolchain
from fpviz.runtime.job import Device, preference

SOURCE = """
    __kernel void f(__global const float *x, __global float *y, __global half *h,
                    __local float *shared) {
      int i = get_global_id(0), l = get_local_id(0);
      float sum = 0.0f;
      for (int j = 1; j <= 20; j++) sum += exp(x[i] / j) - 1.0f;
      shared[l] = sum * sqrt(x[i]);
      barrier(CLK_LOCAL_MEM_FENCE);
      y[i] = shared[l ^ 1] - shared[l] + (int)(x[i] * 10.0f) + floor(x[i] * 3.0f);
      vstore_half(sum, i, h);
    }
"""
LAUNCH = '[[launch]]\nkernel = "f"\nglobal = [64]\nlocal = [16]\nargs = { shared = "local(16)" }'


@pytest.fixture
def case(write_case):
    x = (np.arange(1, 65) / 10).astype("f4")
    return write_case(SOURCE, workload=LAUNCH, x=x, y=0 * x, h=np.zeros(64, "f2"))


@pytest.mark.one_device
def test_it_agrees_with_the_double_reference(case, device):
    wide = fpviz.analyze(case, device, samples=0)
    pair = fpviz.analyze(case, device, samples=8, float_float=True, precisions=True)
    assert wide.sites.flips.sum() > 0
    for name in ("y", "h"):
        np.testing.assert_array_equal(pair.outputs[name].value, wide.outputs[name].value)
        np.testing.assert_allclose(pair.outputs[name].error, wide.outputs[name].error, atol=1e-9)
    for metric in ("executions", "flips", "absorbed", "cancelled_bits_max"):
        np.testing.assert_array_equal(pair.sites[metric], wide.sites[metric])
    for metric in ("error_bits_max", "error_bits_mean", "local_bits_max"):
        np.testing.assert_allclose(pair.sites[metric], wide.sites[metric], atol=1e-2)
    samples = pair.outputs["h"].samples.values.astype("f8")
    assert 0 < (np.ptp(samples, axis=0) / samples[0]).max() <= 2.0**-10
    assert "float-float reference" in {caveat.kind for caveat in pair.caveats}
    assert "double" not in {variant.name for variant in pair.variants}


def test_its_code_has_no_double_in_it(case):
    builds, tools = Builds(workload.load(case), Settings(float_float=True)), toolchain.ensure()
    options = ["-x", "cl", "--target=spir64", "-fsyntax-only", "-Werror", "-Xclang"]
    options += ["-cl-ext=-cl_khr_fp64,-__opencl_c_fp64", "-"]
    for name in ("shadowed sample", "free"):
        assert "cl_khr_fp64" not in builds[name]["extensions"]
        source = builds[name]["source"].encode()
        subprocess.run([tools.clang, *options], input=source, env=tools.environment(), check=True)


def test_a_kernel_that_uses_doubles_is_refused(write_case):
    source = "__kernel void f(__global float *y) {\n y[0] = y[0] * 0.1; }"
    with pytest.raises(fpviz.Error, match=r"kernel.cl:2:.*double"):
        fpviz.analyze(write_case(source, 1, y=np.ones(1, "f4")), float_float=True)


def test_a_device_without_doubles_is_not_the_default():
    gpu = Device("intel-0", "", "", "", "gpu", False, True, 0, 0, 0, 0, 0)
    cpu = Device("pocl", "", "", "", "cpu", True, False, 0, 0, 0, 0, 0)
    assert min([gpu, cpu], key=preference) is cpu
