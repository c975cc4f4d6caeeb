"""The CUDA back end, with NVIDIA's bindings and NVRTC, on a stand-in for the driver."""

import os
import subprocess
import sys
from contextlib import closing

import ml_dtypes
import numpy as np
import pytest

import fpviz
from fpviz import workload
from fpviz.analysis import Settings, collect_job, stages, write_job
from fpviz.analysis.local import run_once
from fpviz.analysis.planning.builds import Builds
from fpviz.analysis.planning.recipes import NATIVE
from fpviz.compiler import toolchain
from fpviz.monitor import Monitor
from fpviz.runtime import job
from fpviz.runtime.devices import pick_device
from fpviz.runtime.local import LocalSession
from fpviz.workload.jobs import job_of
from tests.support import ROOT, stand_in
from tests.support.cuda import launch, values, write
from tests.support.engine import caveats, shadowed, slow_but
from tests.support.job_files import run_job
from tests.support.stand_in import GPU

TASK = job.Task(name="run", build="run", key=0, fetch=True, after=None, tables={})


@pytest.fixture(scope="module", autouse=True)
def two_gpus():
    with stand_in.new_workers(**stand_in.variables(gpus=2)):
        yield


def native(case, device=GPU):
    """The build, and each output's bytes after it has run."""
    loaded, device = workload.load(case), pick_device(device)
    build = Builds(loaded, Settings().suited_to(device))[NATIVE]
    inputs = {name: b.contents().reshape(-1).view("u1") for name, b in loaded.buffers.items()}
    with closing(LocalSession(device, job_of(loaded), inputs, 60, None, Monitor())) as session:
        outcome = session.run(TASK, build, job.MOST_FUEL)
    assert outcome.ended_well, outcome.failure
    return build, {name: outcome.arrays[f"value/{held}"] for name, held in loaded.outputs.items()}


def test_gpus_are_listed_first_and_each_has_its_own_place():
    first, second, *others = fpviz.devices()
    assert (first.key, second.key, first.interface) == (GPU, "cuda-1", job.CUDA)
    assert (first.place, second.place) == ("pci-0-17-0", "pci-0-18-0")
    assert others and all(each.interface == job.OPENCL for each in others)


SMALL = {
    "gemm": {"n": 8, "tile": 4},
    "variance": {"rows": 8, "n": 16},
    "summation": {"sums": 8, "n": 16},
    "heat": {"n": 8, "steps": 3},
    "quadratic": {"n": 16},
}


def test_a_gpus_shadow_run_has_a_cpus_bits():
    def first_stage(device):
        loaded = workload.load("gemm", params=SMALL["gemm"])
        with closing(stages(loaded, Settings(device))) as results:
            return next(results)

    gpu, cpu = map(first_stage, (GPU, "cpu"))
    assert gpu.outputs["c"].equals(cpu.outputs["c"]) and gpu.error > 0
    assert gpu.sites.executions.equals(cpu.sites.executions)


@pytest.mark.parametrize("sample", slow_but(SMALL))
def test_a_gpu_measures_what_a_cpu_does(sample):
    gpu, cpu = (fpviz.analyze(sample, d, 2, params=SMALL[sample]) for d in (GPU, "cpu"))
    for name, output in gpu.outputs.items():
        assert output.equals(cpu.outputs[name])
    assert gpu.sites.executions.equals(cpu.sites.executions)
    np.testing.assert_allclose(gpu.sites.blame, cpu.sites.blame, atol=1e-6)
    np.testing.assert_allclose(gpu.sites.error_bits_mean, cpu.sites.error_bits_mean, atol=1e-4)
    told = [each.message for each in cpu.findings if each.kind != "driver"]
    assert [each.message for each in gpu.findings] == told
    assert gpu.faithful is None and "not in CUDA" in caveats(gpu, "translated")[0].message


@pytest.mark.slow
def test_a_large_kernel_is_blamed_as_on_a_cpu(write_case, rng):
    steps = "".join(f"v = v * {1 + n / 1000}f;\n" for n in range(1, 120))
    source = f"""__kernel void f(__global float *y) {{
        float v = y[get_global_id(0)]; {steps} y[get_global_id(0)] = v; }}"""
    case = write_case(source, 8, 4, y=rng.uniform(1, 2, 8).astype("f4"))
    gpu, cpu = (fpviz.analyze(case, device, samples=0) for device in (GPU, "cpu"))
    np.testing.assert_allclose(gpu.sites.blame, cpu.sites.blame, atol=1e-9)
    assert not caveats(gpu, "blame by groups")


@pytest.mark.slow
@pytest.mark.parametrize("sample", ["warp_softmax", "warp_layer_norm_half"])
def test_a_cuda_sample_is_faithful_to_nvrtcs_build(sample):
    result = fpviz.analyze(sample, GPU, 0, params={"rows": 4, "n": 64}, blame=False)
    assert result.faithful and not caveats(result, "translated")
    assert result.seconds["native"] > 0


PROGRAM = """
    #include <cuda_bf16.h>
    #include <helper_cuda.h>
    #include <iostream>
    #include "scale.cuh"

    using namespace std;
    struct Pair { const float *first; int count; };
    __constant__ float taps[2];
    __device__ int launches;

    namespace filters {
    template <int N>
    __global__ void f(Pair pair, const __nv_bfloat16 *b, __nv_bfloat16 gain, float *y,
                      __nv_bfloat16 *z) {
      extern __shared__ float tile[];
      uint32_t i = threadIdx.x;
      tile[i] = scaled(pair.first[i % pair.count]);
      __syncthreads();
      float other = __shfl_xor_sync(0xffffffff, tile[N - 1 - i], 1);
      y[i] = std::fmin(other * taps[i % 2], FLT_MAX) + launches;
      z[i] = fabsf(b[i] * gain) < std::numeric_limits<float>::max() ? b[i] * gain : gain;
      __syncthreads();
      if (i == 0) launches++;
    }
    }

    int main() { std::cout << "host code"; checkCudaErrors(cudaDeviceReset()); }
"""


def test_the_untouched_source_gets_every_kind_of_argument(tmp_path):
    (tmp_path / "scale.cuh").write_text(
        "#include <vector>\nstd::vector<int> all();\n"
        "__device__ float scaled(float x) { return x * FACTOR; }"
    )
    more = 'shared_bytes = 60000\nargs = { pair = { first = "x", count = 8 }, gain = 3 }'
    rest = "y = { shape = [32] }\nz = { shape = [32] }\n[constants]\ntaps = [1, 2]\n"
    rest += 2 * launch(32, kernel="filters::f<32>", more=more)
    x, b = np.arange(8, dtype="f4"), np.arange(32, dtype="f4") / 4
    case = write(tmp_path, PROGRAM, rest, header='options = "-DFACTOR=4"', x=x, b=b)
    build, found = native(case)
    assert "__shfl_xor_sync(0xffffffff, tile[N - 1 - i], 1)" in build["source"]
    assert "host code" not in build["source"]
    lanes = np.arange(32)
    expected = 4 * x[(31 - (lanes ^ 1)) % 8] * (1 + lanes % 2) + 1
    np.testing.assert_array_equal(found["y"].view("f4"), expected)
    np.testing.assert_array_equal(found["z"].view("f4"), 3 * b)


@pytest.mark.parametrize(("options", "fused"), [("", True), ("-fmad=false", False)])
def test_nvrtc_gets_the_options(tmp_path, rng, options, fused):
    a, b = rng.uniform(1, 2, (2, 8)).astype("f4")
    source = """__global__ void f(const float *a, const float *b, float *y) {
        y[threadIdx.x] += a[threadIdx.x] * b[threadIdx.x]; }"""
    case = write(tmp_path, source, launch(8), header=f'options = "{options}"', a=a, b=b, y=-a * b)
    residual = a.astype("f8") * b - a * b
    np.testing.assert_array_equal(native(case)[1]["y"].view("f4"), residual if fused else 0)


@pytest.mark.parametrize("format", ["e4m3", "e5m2"])
def test_floats_of_eight_bits_reach_the_untouched_source_as_bytes(format):
    from fpviz.runtime.backends.cuda.arguments import _codes, _floats

    codes = np.arange(256, dtype="u1")
    kind = getattr(ml_dtypes, f"float8_{format}{'fn' if format == 'e4m3' else ''}")
    np.testing.assert_array_equal(floats := _floats(codes, format), codes.view(kind).astype("f4"))
    np.testing.assert_array_equal(_codes(floats, format), np.where(floats == floats, codes, 0x7F))


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", "--use_fast_math", "-prec-div=false -ftz=true"])
def test_intrinsics_are_the_hardwares_own_and_so_faithful(tmp_path, rng, options):
    source = """__global__ void f(const float *x, float *y) {
        float a = x[threadIdx.x];
        y[threadIdx.x] = __sinf(a) / __powf(a, 1.5f) + tanhf(a) * __logf(a) / sqrtf(a); }"""
    x = rng.uniform(1, 9, 32).astype("f4")
    case = write(tmp_path, source, launch(32), header=f'options = "{options}"', x=x, y=0 * x)
    source = Builds(workload.load(case), Settings(interface=job.CUDA))["check"]["source"]
    assert "native_sin(" in source and "sinpi" not in source
    assert fpviz.analyze(case, GPU, 0, blame=False).faithful


@pytest.mark.slow
def test_compare_varies_nvrtcs_options_and_crosses_interfaces(tmp_path, rng):
    source = """__global__ void f(const float *x, float *y) {
        y[threadIdx.x] += x[threadIdx.x] * x[threadIdx.x]; }"""
    x = rng.uniform(1, 2, 8).astype("f4")
    case = write(tmp_path, source, launch(8), x=x, y=-x * x)
    found = fpviz.compare(case, GPU, only=["contraction-off", "pocl"])
    differing = {each.name: each.differing for each in found.configurations}
    assert differing == {"as written": 0, "contraction-off": 8, "pocl": 0}


LIBRARIES = """
    #include <cub/cub.cuh>
    #include <cuda_fp8.h>
    __global__ void f(const __nv_fp8_e4m3 *x, __nv_fp8_e5m2 *z, float *y) {
      typedef cub::BlockReduce<float, 64> Reduce;
      __shared__ typename Reduce::TempStorage room;
      float own = float(x[threadIdx.x]), sum = Reduce(room).Sum(own / 3);
      z[threadIdx.x] = __nv_fp8_e5m2(own);
      if (threadIdx.x == 0) y[0] = sum;
    }
"""


@pytest.mark.slow
def test_nvidias_own_cub_and_fp8_headers_give_the_translations_bits(tmp_path, rng):
    x = rng.normal(size=64).astype("f4")
    case = write(tmp_path, LIBRARIES, launch(64), x=x, z=0 * x, y=np.zeros(1, "f4"))
    result = fpviz.analyze(case, GPU, 0, blame=False)
    assert result.faithful, result.caveats


@pytest.mark.slow
def test_a_kernel_with_a_texture_runs_as_translated(tmp_path):
    source = """__global__ void f(cudaTextureObject_t x, float *y) {
        y[threadIdx.x] = tex1Dfetch<float>(x, threadIdx.x) / 3; }"""
    x = np.arange(4, dtype="f4")
    result = shadowed(write(tmp_path, source, launch(4), x=x, y=0 * x), GPU)
    np.testing.assert_array_equal(result.outputs["y"].value, x / 3)
    assert "textures" in caveats(result, "translated")[0].message


def test_a_strangers_source_is_not_given_to_nvrtc(tmp_path):
    source = """
        #ifdef __CUDACC_RTC__
        #include "../outside.h"
        #endif
        __global__ void f(float *y) { y[0] = 1; }
    """
    loaded = workload.load(write(tmp_path, source, launch(1), y=np.zeros(1, "f4")), confined=True)
    builds = Builds(loaded, Settings(interface=job.CUDA))
    assert "outside.h" not in builds[NATIVE]["source"] and "folder" in builds.translated


def test_launches_with_an_offset_or_too_high_for_a_grid(write_case):
    source = """__kernel void f(__global long *y) {
        size_t row = get_global_id(1) - get_global_offset(1);
        y[2 * row + get_group_id(0)] = get_global_id(1) * get_num_groups(0) + get_global_id(0)
                                       + get_work_dim() * get_global_size(1); }"""
    rows = 70_000
    rest = f"[[launch]]\nglobal = [2, {rows}]\nlocal = [1, 1]\noffset = [0, 5]"
    case = write_case(source, workload=rest, y=np.zeros(2 * rows, "i8"))
    expected = np.arange(2 * rows) + 10 + 2 * rows
    np.testing.assert_array_equal(native(case, "cuda-1")[1]["y"].view("i8"), expected)


def test_misaligned_fields_and_local_arguments(write_case):
    source = """
        typedef struct __attribute__((packed)) { char tag; float x; double wide; } Packed;
        __kernel void f(__global Packed *p, __local char *tags, __local double *room) {
          int i = get_local_id(0);
          tags[i] = p[i].tag;
          room[i] = p[i].x;
          barrier(CLK_LOCAL_MEM_FENCE);
          p[i].wide = room[2 - i] + tags[2 - i];
        }
    """
    p = np.array(
        [(-1, 1.5, 0), (2, 2.5, 0), (3, 4, 0)], [("tag", "i1"), ("x", "f4"), ("wide", "f8")]
    )
    rest = '[[launch]]\nglobal = [3]\nlocal = [3]\nargs = { tags = "local(3)", room = "local(3)" }'
    assert values(write_case(source, workload=rest, p=p), GPU)["p"]["wide"].tolist() == [
        7,
        4.5,
        0.5,
    ]


def test_a_worker_whose_context_has_died_is_not_used_again():
    source = "__kernel void f(__global int *y, long at) { y[at] = 7; }"
    bindings = [job.Binding(role="argument", argument=n, scale=1) for n in range(2)]
    entry = job.Entry(name="f", bindings=bindings, checks=[], tallies=[])
    build = job.unshadowed(source, [], {"f": entry}, [])

    def run(at):
        arguments = [["buffer", "y"], ["value", np.int64(at).tobytes().hex()]]
        sizes = {"global_size": [1], "local_size": [1], "offset": [0], "starts": [0, 0]}
        launches = [job.Launch(kernel="f", arguments=arguments, period=0, **sizes)]
        work = {"sizes": {"y": 4}, "written": ["y"], "launches": launches, "outputs": ["y"]}
        work |= {"allocations": [], "tile_sizes": {}, "images": {}}
        session = LocalSession(
            pick_device(GPU), work, {"y": np.zeros(4, "u1")}, 60, None, Monitor()
        )
        with closing(session):
            return session.run(TASK, build, 0)

    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in run(2**40).failure
    assert run(0).arrays["value/y"].view("i4") == 7


INTEGERS = """abs(a) abs_diff(a,b) add_sat(a,b) sub_sat(a,b) hadd(a,b) rhadd(a,b) clz(a) popcount(a)
    rotate(a,b) mul_hi(a,b) mad_hi(a,b,c) mad_sat(a,b,c) min(a,b) clamp(a,min(b,c),max(b,c)) a<<b
    a>>b convert_char_sat(a) convert_ushort_sat(a) convert_int_sat(a) convert_ulong_sat(a)
    as_int(convert_float_rtz(a)) as_int(convert_float_rtp(a)) as_long(convert_double_rtn(a))"""


def side_by_side(write_case, type, expressions, result, x):
    """What the GPU and PoCL give for each expression of `a`, `b` and `c`, which are rows of `x`."""
    lines = "".join(f"y[{n} * N + i] = {each};\n" for n, each in enumerate(expressions))
    source = f"""#define N {x.shape[1]}
        __kernel void f(__global const {type} *x, __global {result} *y) {{
          int i = get_global_id(0), k; {type} a = x[i], b = x[N + i], c = x[2 * N + i], d;
          {lines} }}"""
    y = np.zeros((len(expressions), x.shape[1]), {"long": "i8", "double": "f8"}[result])
    exact = 'options = "-cl-fp32-correctly-rounded-divide-sqrt"'
    loaded = workload.load(write_case(source, x.shape[1], header=exact, x=x, y=y))
    found = (run_once(loaded, Settings(each))["y"] for each in (GPU, "pocl"))
    return zip(expressions, *(each.view(y.dtype).reshape(y.shape) for each in found), strict=True)


@pytest.mark.parametrize("type", slow_but("char uchar short ushort int uint long ulong".split()))
def test_integer_built_ins_agree_with_a_cpus(write_case, rng, type):
    dtype = np.dtype(type.replace("char", "byte").replace("int", "intc"))
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    edges = np.array([least, least + 1, 0, 1, 3, most // 2, most - 1, most], dtype)
    x = np.reshape(np.meshgrid(edges, edges, edges), (3, -1))
    x = np.hstack([x, rng.integers(least, most, (3, 128), dtype)])
    for expression, ours, theirs in side_by_side(write_case, type, INTEGERS.split(), "long", x):
        np.testing.assert_array_equal(ours, theirs, expression)


OF_ONE = """sqrt rsqrt cbrt exp exp2 exp10 expm1 log log2 log10 log1p sin cos tan sinpi cospi tanpi
    asin acos atan asinpi acospi atanpi sinh cosh tanh asinh acosh atanh erf erfc tgamma degrees
    radians fabs floor ceil trunc round rint sign logb isnan isinf isfinite isnormal signbit length
    convert_char_sat convert_uint_sat_rtp convert_long_sat_rte convert_ulong_sat
    convert_float_rtz"""
OF_TWO = "hypot pow powr atan2 atan2pi fdim fmin fmax maxmag minmag nextafter fmod remainder step"
OTHERS = """pown(a,-3) rootn(a,5) rootn(a,-2) ldexp(a,7) fma(a,b,c) fract(a,&d) (fract(a,&d),d)
    modf(a,&d) frexp(a,&k) (frexp(a,&k),isfinite(a)?k:0) sincos(a,&d) (sincos(a,&d),d)
    remquo(a,b,&k) (remquo(a,b,&k),isfinite(a)&&b==b&&b!=0?k%8:0) length((real3)(a,c,2))
    normalize((real2)(a,3)).x"""


@pytest.mark.parametrize("type", slow_but(["float", "double"]))
def test_math_built_ins_agree_with_a_cpus(write_case, rng, type):
    edges = [0.0, -0.0, 1, -1, 0.25, -2.75, 7, np.inf, -np.inf, np.nan]
    x = np.hstack(
        [np.reshape(np.meshgrid(edges, edges, [1.5]), (3, -1)), rng.normal(0, 3, (3, 60))]
    )
    x = x.astype({"float": "f4", "double": "f8"}[type])
    calls = [f"{n}(a)" for n in OF_ONE.split()] + [f"{n}(a,b)" for n in OF_TWO.split()]
    calls += OTHERS.replace("real", type).split()
    wrong = [
        expression
        for expression, ours, theirs in side_by_side(write_case, type, calls, "double", x)
        if not np.isclose(ours, theirs, 32 * np.finfo(x.dtype).eps, 0, equal_nan=True).all()
    ]
    assert not wrong


@pytest.mark.slow
def test_a_job_runs_with_only_numpy_and_the_bindings(tmp_path):
    loaded = workload.load("warp_layer_norm_half", params={"rows": 4, "n": 32})
    write_job(loaded, Settings(samples=0, blame=False), path := tmp_path / "job.pyz")
    run = run_job(path, bindings=["cuda"])
    assert run.returncode == 0, run.stderr
    result = collect_job(path.with_suffix(".npz"))
    assert "Stand-in" in result.provenance.device and result.faithful


@pytest.mark.slow
def test_the_gpu_passes_the_check(monkeypatch):
    monkeypatch.setitem(sys.modules[fpviz.check_device.__module__]._SCALES, "gpu", 1)
    checkup = fpviz.check_device(GPU)
    assert checkup.passed, str(checkup)
    assert [each.name for each in checkup.samples if not each.seconds] == ["tensor cores"]
    assert "against the hardware" in str(checkup)


def command(*words, **claims):
    environment = toolchain.ensure().environment() | stand_in.variables(**claims)
    environment |= {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    words = [sys.executable, "-m", "fpviz", *words]
    return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=300)


@pytest.mark.slow
def test_a_gpu_that_cannot_be_reached_is_named_and_none_is_not():
    old = command("devices", version=11040)
    assert "cuda-0" not in old.stdout and "cannot reach" in old.stderr
    assert "driver is for CUDA 11" in " ".join(old.stderr.split())
    assert "cannot reach" in command("analyze", "heat", "--device", GPU, version=11040).stderr
    assert "cannot reach" not in command("devices", gpus=0).stderr


@pytest.mark.slow
def test_a_result_says_that_a_gpu_was_passed_over():
    run = command("analyze", "quadratic", "--samples", "0", "--no-blame", version=11040)
    assert "GPU not reached" in run.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("capability", "told"), [(90, "CUDA_ERROR_NO_BINARY_FOR_GPU"), (35, "capability 3.5")]
)
def test_a_known_gpu_gets_machine_code_and_an_old_one_a_remedy(capability, told):
    """The stand-in takes no machine code, so that it refuses some shows that it was given some."""
    run = command("analyze", "quadratic", "--device", GPU, capability=capability)
    assert run.returncode == 2 and told in run.stderr and "Traceback" not in run.stderr
