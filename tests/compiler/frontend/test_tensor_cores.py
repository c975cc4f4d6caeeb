"""WMMA and `mma.sync` give each GPU's bits, and a product is a site like any other."""

import json
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import fpviz
from fpviz import workload
from fpviz.analysis import Settings
from fpviz.analysis.local import run_once
from fpviz.analysis.measures import blame
from fpviz.apps.cli import main
from fpviz.compiler.ir.gpus import own_gpu, parse_gpu
from tests.support.cuda import launch, reference, values, write
from tests.support.job_files import run_job
from tests.support.tensor_cores import dot, fragments, product

slow = pytest.mark.slow

WMMA = """
    #include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void f(const HELD *a, const HELD *b, SUM *c, int k) {
      fragment<matrix_a, M, N, K, FACTOR, col_major> left;
      fragment<matrix_b, M, N, K, FACTOR, col_major> right;
      fragment<accumulator, M, N, K, SUM> sum;
      a += blockIdx.x * M * k, b += blockIdx.x * N * k, c += blockIdx.x * M * N;
      load_matrix_sync(sum, c, N, mem_row_major);
      for (int i = 0; i < k; i += K) {
        load_matrix_sync(left, a + i * M, M);
        load_matrix_sync(right, b + i, k);
        mma_sync(sum, left, right, sum);
      }
      store_matrix_sync(c, sum, N, mem_row_major);
    }
"""
PRODUCT_LINE = 12


def wmma(folder, a, b, c, held="half", factor=None, step=16, block=32):
    """The arrays have a first axis for the blocks. `b` is transposed."""
    total = {"f2": "half", "f4": "float", "f8": "double", "i4": "int"}[c.dtype.str[1:]]
    macros = {"HELD": held, "FACTOR": factor or held, "SUM": total, "K": step}
    macros |= {"M": a.shape[1], "N": b.shape[1]}
    options = " ".join(f"'-D{name}={value}'" for name, value in macros.items())
    rest = launch(block, len(a), more=f"args = {{ k = {a.shape[2]} }}")
    a = np.ascontiguousarray(a.transpose(0, 2, 1))
    return write(folder, WMMA, rest, header=f'options = "{options}"', a=a, b=b, c=c)


def computed(case, gpu, dtype, name="c", device=None):
    return run_once(workload.load(case), Settings(device, gpu=gpu))[name].view(dtype)


def assert_same_bits(found, wanted):
    found, wanted = np.ravel(found), np.ravel(wanted)
    np.testing.assert_array_equal(found, wanted)
    numbers = ~np.isnan(wanted)
    np.testing.assert_array_equal(np.signbit(found[numbers]), np.signbit(wanted[numbers]))


def awkward(rng, shape, dtype, scales):
    """A block for each scale. The last has zeros, an infinity and a NaN too."""
    sizes = np.array(scales)[:, None, None] + rng.integers(-4, 4, (len(scales), *shape))
    numbers = np.ldexp(rng.normal(size=sizes.shape), sizes)
    numbers[-1][rng.random(shape) < 0.7] = 0
    numbers[-1, 0, 0], numbers[-1, 1, 1], numbers[-1, 2] = np.inf, np.nan, -0.0
    with np.errstate(over="ignore"):
        return numbers.astype(dtype)


@pytest.mark.parametrize(
    ("gpu", "shape", "total", "model"),
    [
        ("h100", (16, 16), "f4", (16, 25, "fp16", -133)),
        pytest.param("v100", (32, 8), "f4", (4, 23, "fp16", -131), marks=slow),
        pytest.param("a100", (8, 32), "f2", (8, 24, "fp16", -20, 11), marks=slow),
    ],
)
@pytest.mark.one_device
def test_halves_give_the_gpus_bits(tmp_path, rng, device, gpu, shape, total, model):
    a, b = (awkward(rng, (count, 16), "f2", [0, -14, 6, 0]) for count in shape)
    c = awkward(rng, shape, total, [0, -24, 12, 0])
    wanted = [product(*each, *model) for each in zip(a, b, c, strict=True)]
    assert_same_bits(computed(wmma(tmp_path, a, b, c), gpu, total, device=device), wanted)


@slow
def test_bfloats_underflow_and_overflow(tmp_path, rng):
    a, b = (awkward(rng, (16, 16), ml_dtypes.bfloat16, [0, -70, 62, 0]).astype("f4") for _ in "ab")
    c = awkward(rng, (16, 16), "f4", [0, -140, 120, 0])
    wanted = [product(*each, 8, 24, "bf16", -132) for each in zip(a, b, c, strict=True)]
    assert_same_bits(computed(wmma(tmp_path, a, b, c, "nv_bfloat16"), "a100", "f4"), wanted)


@slow
def test_doubles_and_integers_need_no_model(tmp_path, rng):
    a, b, c = (rng.integers(-99, 99, (1, 8, 8)).astype("f8") for _ in "abc")
    found = values(wmma(tmp_path, a, b, c, "double", step=4))["c"]
    np.testing.assert_array_equal(found[0], a[0] @ b[0].T + c[0])
    a, b, c = (rng.integers(-128, 128, (1, 16, 16), "i4") for _ in "abc")
    found = values(wmma(tmp_path, a.astype("i1"), b.astype("i1"), c, "signed char"))["c"]
    np.testing.assert_array_equal(found[0], a[0] @ b[0].T + c[0])


def test_floats_are_cut_to_tf32_and_that_takes_the_blame(tmp_path, rng, capsys):
    a, b, c = (rng.normal(size=(1, 16, 16)).astype("f4") for _ in "abc")
    case, saved = wmma(tmp_path, a, b, c, "float", "precision::tf32", 8), tmp_path / "saved.nc"
    assert main(["analyze", str(case), "--gpu", "H200", "--samples", "4", "-o", str(saved)]) == 0
    assert "gpu h100" in capsys.readouterr().out
    result = fpviz.load(saved)
    output, sites = result.outputs["c"], result.sites
    cut = [(x[0].view("u4") & 0xFFFFE000).view("f4") for x in (a, b)]
    assert_same_bits(output.value, product(*cut, c[0], 4, 25, "tf32"))
    exact = a[0].astype("f8") @ b[0].astype("f8").T + c[0]
    np.testing.assert_allclose(reference(output)[0], exact, atol=1e-13)
    assert list(zip(sites.op.values, sites.format.values, sites.line.values, strict=True)) == [
        ("convert", "tf32", PRODUCT_LINE),
        ("mma", "fp32", PRODUCT_LINE),
    ]
    assert sites.blame[0] == pytest.approx(1, abs=0.01)
    assert 8 < float(output.significant_bits.median()) < 13
    assert (result.verdict, result.provenance.gpu) == ("over", "h100")
    assert result.conditions()["Tensor cores"] == "the h100's"
    with pytest.raises(fpviz.Error, match=rf"cu:{PRODUCT_LINE}:.* v100 do not multiply tf32"):
        fpviz.analyze(case, gpu="v100")


@slow
def test_a_half_accumulator_stalls(tmp_path, capsys):
    a = np.full((1, 16, 1024), 0.125, "f2")
    case, saved = wmma(tmp_path, a, a, np.full((1, 16, 16), 1020, "f2")), tmp_path / "saved.nc"
    result = fpviz.analyze(case, gpu="a100", precisions=True, inspect=True)
    assert (result.outputs["c"].value == 1020).all() and result.verdict == "over"
    assert [(f.kind, f.line) for f in result.findings if f.kind == "absorption"] == [
        ("absorption", PRODUCT_LINE)
    ]
    assert next(each.error for each in result.variants if each.name == "float") < 1e-3
    result.save(saved)
    again = fpviz.rerun(saved)
    assert again.result.provenance.gpu == "a100" and not again.numbers
    main(["analyze", str(case), "--rounding", "up", "--samples", "0", "--json"])
    assert json.loads(capsys.readouterr().out)["provenance"]["gpu"] == "h100"


@slow
def test_a_product_needs_the_whole_warp(tmp_path):
    zeros = np.zeros((1, 16, 16), "f2")
    with pytest.raises(fpviz.Error, match=rf"cu:{PRODUCT_LINE}:.* all 32 lanes"):
        values(wmma(tmp_path, zeros, zeros, zeros, block=16))


EIGHT_BITS = """
    #include <cuda_fp8.h>
    __global__ void f(const __nv_fp8x4_e4m3 *a, const __nv_fp8x4_e4m3 *b, float4 *c) {
      a += 4 * threadIdx.x, b += 2 * threadIdx.x;
      float4 &d = c[threadIdx.x];
      asm("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 {%0, %1, %2, %3},"
          "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w)
          : "r"(a[0].__x), "r"(a[1].__x), "r"(a[2].__x), "r"(a[3].__x),
            "r"(b[0].__x), "r"(b[1].__x));
    }
"""


@slow
def test_eight_bits_have_their_own_adder_on_ada_but_not_on_hopper(tmp_path, rng):
    a, b = (rng.normal(size=(n, 32)).astype(ml_dtypes.float8_e4m3fn).astype("f4") for n in (16, 8))
    c = rng.normal(size=(16, 8)).astype("f4")
    of_a, of_b, of_c = fragments(a, b, c)
    case = write(
        tmp_path, EIGHT_BITS, launch(32), a=of_a.reshape(-1, 4), b=of_b.reshape(-1, 4), c=of_c
    )
    result = fpviz.analyze(case, gpu="l40s")
    wanted = product(a, b, c, 16, 13, "e4m3", precision=14)
    assert_same_bits(result.outputs["c"].value, fragments(a, b, wanted)[2])
    assert 10 < float(result.outputs["c"].significant_bits.median()) < 15
    order = np.argsort(np.arange(32) // 2 % 2, kind="stable")
    wanted = np.float32([[dot(x[order], y[order], 0, 16, 25) for y in b] for x in a]) + c
    assert_same_bits(computed(case, "h100", "f4"), fragments(a, b, wanted)[2])


# y = round(x / 3) w, where what was rounded goes through shared memory and integer registers.
STAGED = """
    typedef HELD T;
    __global__ void f(const float *x, const T *w, float *y) {
      __shared__ T left[16][24], right[16][8];
      int lane = threadIdx.x;
      for (int n = lane; n < 256; n += 32) left[n / 16][n % 16] = x[n] / 3.0f;
      unsigned a[4], b[2], to = __cvta_generic_to_shared(right[lane % 16]);
      asm volatile("{ .reg .pred p; setp.lt.s32 p, %2, 16;"
                   "@p cp.async.cg.shared.global [%0], [%1], 16; }"
                   :: "r"(to), "l"(w + 8 * lane), "r"(lane));
      asm volatile("cp.async.wait_all;" ::: "memory");
      __syncthreads();
      unsigned from = __cvta_generic_to_shared(&left[lane % 16][lane / 16 * 8]), held[8];
      asm("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
          : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3]) : "r"(from));
      asm("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
          : "=r"(b[0]), "=r"(b[1]) : "r"(to));
      for (int n = 0; n < 4; n++) held[n] = a[n];
      float d[4] = {};
      asm("mma.sync.aligned.m16n8k16.row.col.f32." NAME "." NAME ".f32 {%0, %1, %2, %3},"
          "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
          : "r"(held[0]), "r"(held[1]), "r"(held[2]), "r"(held[3]), "r"(b[0]), "r"(b[1]));
      for (int n = 0; n < 4; n++) y[(lane / 4 + n / 2 * 8) * 8 + lane % 4 * 2 + n % 2] = d[n];
    }
"""


@pytest.mark.parametrize(
    ("held", "name", "dtype"),
    [("nv_bfloat16", "bf16", ml_dtypes.bfloat16), pytest.param("half", "f16", "f2", marks=slow)],
)
def test_shadows_follow_fragments_through_registers(tmp_path, rng, held, name, dtype):
    x, y = rng.normal(size=(16, 16)).astype("f4"), np.zeros((16, 8), "f4")
    w = rng.normal(size=(16, 8)).astype(dtype).astype("f4")
    source = STAGED.replace("HELD", held).replace("NAME", f'"{name}"')
    case = write(tmp_path, source, launch(32), x=x, w=w, y=y)
    result = fpviz.analyze(case, samples=0, blame=False)
    output, format = result.outputs["y"], name.replace("f16", "fp16").replace("bfp", "bf")
    assert_same_bits(output.value, product((x / 3).astype(dtype), w.T, y, 16, 25, format))
    np.testing.assert_allclose(reference(output), x.astype("f8") / 3 @ w, atol=1e-11)
    assert result.verdict == "over"


@slow
def test_a_tape_blames_products_as_reruns_do(monkeypatch):
    sample = Path(__file__).parents[3] / "sample_kernels/tensor_gemm/tensor_gemm.toml"
    shares = []
    for taped in (False, True):
        monkeypatch.setattr(blame, "suits_tape", lambda *_, taped=taped: taped)
        shares.append(fpviz.analyze(sample, samples=0, params={"n": 32}).sites.blame.values)
    np.testing.assert_allclose(shares[0], [0.5, 0.5, 0, 0], atol=0.05)
    np.testing.assert_allclose(*shares, atol=1e-4)


def test_a_gpu_goes_by_any_of_its_names():
    assert [parse_gpu(name).name for name in ("A100", "rtx 4090", "hopper")] == [
        "a100",
        "l40s",
        "h100",
    ]
    names = [
        "NVIDIA A100-SXM4-80GB",
        "Tesla T4",
        "NVIDIA RTX A6000",
        "NVIDIA RTX 2000 Ada Generation",
    ]
    assert [own_gpu(name, "NVIDIA CUDA") for name in names] == ["a100", "t4", "a100", "l40s"]
    assert own_gpu("AMD A10 APU", "AMD") is own_gpu("Tesla P100", "NVIDIA CUDA") is None
    with pytest.raises(fpviz.Error, match=r"no model of the GPU 'mi300'\. Choose from v100"):
        Settings(gpu="mi300")


@slow
def test_a_bare_kernel_gets_inputs(tmp_path):
    source = WMMA.replace("HELD", "half").replace("FACTOR", "half").replace("SUM", "float")
    (tmp_path / "bare.cu").write_text(re.sub(r"\b[MNK]\b", "16", source))
    result = fpviz.analyze(tmp_path / "bare.cu", samples=0, blame=False)
    assert result.verdict == "within" and result.sites.executions.values.all()


@slow
def test_a_job_file_keeps_its_gpu(tmp_path, rng):
    a, c = rng.normal(size=(1, 16, 16)).astype("f2"), np.zeros((1, 16, 16), "f4")
    job, outcome, saved = (str(tmp_path / name) for name in ("job.pyz", "job.npz", "saved.nc"))
    choices = ["--gpu", "v100", "--samples", "0", "--no-blame", "--write-job", job]
    assert main(["analyze", str(wmma(tmp_path, a, a, c)), *choices]) == 0
    assert run_job(Path(job)).returncode == 0
    assert main(["collect", outcome, "-o", saved]) == 0
    result = fpviz.load(saved)
    assert_same_bits(result.outputs["c"].value, product(a[0], a[0], c[0], 4, 23))
    assert result.provenance.gpu == "v100"
