"""CUDA's values are NVIDIA's. The expected steps were read from NVRTC's instructions for sm_90."""

import ml_dtypes
import numpy as np
import pytest

import fpviz
from fpviz import workload
from tests.support.cuda import compiled, launch, values, write

THREADS = 256


def kernel(folder, bodies, options="", type="float", result=None, name="kernel.cu", **inputs):
    """Each body has the thread's element of each input, and its own `r` to set."""
    parameters = "".join(f"const {type} *{key}_, " for key in inputs)
    loads = "".join(f"{type} {key} = {key}_[i]; " for key in inputs)
    # The barrier keeps one body's loads and products from being the next one's.
    blocks = "\n".join(
        f"{{ {loads} auto &r = y[i * {len(bodies)} + {n}]; {body}; }} __syncthreads();"
        for n, body in enumerate(bodies)
    )
    source = f"""__global__ void f({parameters}{result or type} *y, int n) {{
        int i = threadIdx.x;\n{blocks} }}"""
    count = len(next(iter(inputs.values())))
    rest = f"y = {{ shape = [{count}, {len(bodies)}] }}\n[params]\nn = 1\n{launch(count)}"
    arrays = {f"{key}_": array for key, array in inputs.items()}
    return write(folder, source, rest, name, f'options = "{options}"', **arrays)


def columns(*arguments, device=None, **fields):
    return values(kernel(*arguments, **fields), device)["y"].T


def assert_steps(found, cases, dtype, inputs):
    """In a formula, `R` rounds. What is not rounded is exact enough in a double."""
    names = {key: array.astype("f8") for key, array in inputs.items()}
    names["R"] = lambda x: x.astype(dtype).astype("f8")
    for column, (body, formula) in zip(found, cases.items(), strict=True):
        np.testing.assert_array_equal(column, eval(f"R({formula})", names), body)


def test_floats_are_fused_as_nvcc_does(tmp_path, rng):
    cases = {
        "float p = a * b; r = p + c": "a * b + c",
        "float p = -(a * b); r = c + p": "c - a * b",
        "r = c * d + a * b": "a * b + R(c * d)",
        "r = c * d - a * b": "c * d - R(a * b)",
        "r = -(a * b) + c * d": "c * d - R(a * b)",
        "r = a * -3.0f + b * c": "b * c + R(a * -3)",
        "r = a / 4 + b * c": "a / 4 + R(b * c)",
        "r = b * c - 2 * a": "b * c - 2 * a",
        "r = a * b + 1.0": "a * b + 1",
        "float p = a * b; r = (p + c) * (p - d)": "R(a * b + c) * R(a * b - d)",
        "r = (a * b + c) * (b * a)": "R(R(a * b) + c) * R(a * b)",
        "r = a * b - b * a": "0 * a",
        "float p = a * b; r = p + p": "a * b + R(a * b)",
        "r = a * b + c; r *= d": "R(a * b + c) * d",
        "r = a * b; r += c": "a * b + c",
        "float p = a * b; r = c; for (int j = 0; j < n; j++) r += p": "R(a * b) + c",
        "r = 0; for (int j = 0; j < n; j++) r += a * b - c": "a * b - c",
        "float p = a * b; if (n) r = p + c": "a * b + c",
        "r = a * b - c / d": "R(a * b) - R(c / d)",
        "r = __fmul_rn(a, b) + c": "R(a * b) + c",
        "r = __fadd_rn(a * b, c)": "R(a * b) + c",
        "r = c; atomicAdd(&r, a * b)": "R(a * b) + c",
        "float k = 3; r = k * 0.7f + a": "R(3 * R(0 * a + 0.7)) + a",
    }
    inputs = dict(zip("abcd", rng.normal(size=(4, THREADS)).astype("f4"), strict=True))
    assert_steps(columns(tmp_path, cases, **inputs), cases, "f4", inputs)


@pytest.mark.parametrize(
    ("type", "dtype"),
    [("half", "f2"), pytest.param("nv_bfloat16", ml_dtypes.bfloat16, marks=pytest.mark.slow)],
)
def test_narrow_types_and_their_pairs_are_fused_as_ptxas_does(tmp_path, rng, type, dtype):
    pairs = f"{type}2 p(a, b), q(c, d)"
    cases = {
        "auto p = a * b; r = p + c": "a * b + c",
        "r = c * d + a * b": "c * d + R(a * b)",
        "r = __hsub(c, __hmul(a, b))": "c - a * b",
        "r = __hadd_rn(a * b, c)": "R(a * b) + c",
        "r = __hmul_rn(a, b) + c": "R(a * b) + c",
        f"{pairs}; r = (p * q + p).y": "b * d + b",
        f"{pairs}; r = __hadd2(__hmul2_rn(p, q), p).y": "R(b * d) + b",
        f"{pairs}; p *= q; r = p.x + p.y": "R(a * c) + R(b * d)",
    }
    numbers = rng.uniform(1, 2, (4, THREADS)).astype(dtype)
    inputs = dict(zip("abcd", numbers.astype("f2" if type == "half" else "f4"), strict=True))
    assert_steps(columns(tmp_path, cases, type=type, **inputs), cases, dtype, inputs)


def test_a_fused_product_is_part_of_the_additions_site(tmp_path):
    source = """
        __global__ void f(float *y) {
          float p = y[0] * y[1];
          y[2] = p + y[3];
        }"""

    def sites(*options, **fields):
        function = compiled(tmp_path, source, *options, **fields).kernel("f").function
        return [(site.op, site.location.line) for site in function.sites]

    assert sites() == sites("-fmad=false", "--fmad=true") == [("fma", 3)]
    assert sites("-fmad=false") == sites(name="kernel.hip") == [("mul", 2), ("add", 3)]


def test_a_fused_read_of_an_unset_variable_is_still_found(tmp_path):
    case = kernel(tmp_path, ["float unset; r = a * a - unset"], a=np.ones(32, "f4"))
    result = fpviz.analyze(case, samples=0, blame=False)
    assert [finding.kind for finding in result.findings] == ["uninitialised"]


def test_options_choose_division_roots_functions_and_flushing(tmp_path):
    source = "__global__ void f(float *y) { *y = expf(sqrtf(*y / y[1])) * __fdiv_rn(*y, y[2]); }"

    def made(*options):
        function = compiled(tmp_path, source, *options).kernel("f").function
        flushes = any("ftz" in each.flags for each in function.instructions())
        return " ".join(site.op for site in function.sites), flushes

    assert made("-prec-div=false") == ("native_divide sqrt exp div mul", False)
    assert made("--prec-sqrt=false", "-ftz=true") == ("div native_sqrt exp div mul", True)
    assert made("--use_fast_math") == ("native_divide native_sqrt native_exp div mul", True)
    assert made("-ftz=false", "-prec-div=true", "-use_fast_math") == (
        "div native_sqrt native_exp div mul",
        False,
    )


def test_opencl_still_leaves_nvccs_options_out(write_case):
    source = "__kernel void f(__global float *y) { *y *= 3; }"
    case = write_case(source, 1, header='options = "--use_fast_math -ftz true"', y=np.ones(1, "f4"))
    assert workload.load(case).program.compilation.options == ()


def test_a_flush_reaches_operands_results_and_samples_and_is_found(tmp_path):
    bodies = ["r = a * a", "r = b * 1e30f", "r = b > 0", "r = b", "r = double(a) * a * 1e30"]
    a, b = np.full(32, 1e-20, "f4"), np.full(32, 1e-40, "f4")
    result = fpviz.analyze(kernel(tmp_path, bodies, "--ftz true", a=a, b=b), samples=2)
    y, kept = result.outputs["y"], np.float32(float(a[0]) ** 2 * 1e30)
    assert y.value.values[0].tolist() == [0, 0, 0, b[0], kept]
    assert not y.samples.values[..., :3].any()
    assert y.error.values[0, 1] == pytest.approx(-1e-10, rel=1e-4)
    assert result.verdict == "over"


def test_findings_name_the_option_that_does_harm(tmp_path):
    def told(body, a):
        case = kernel(tmp_path, [body], "--use_fast_math", a=np.full(32, a, "f4"))
        result = fpviz.analyze(case, samples=0)
        [finding] = result.findings
        assert result.verdict == "over"
        return f"{finding.kind}: {finding.message}"

    assert told("r = a * 1e30f", 1e-40).startswith("flush-to-zero")
    assert "base above zero" in told("r = powf(a, 2)", -1.5)


@pytest.mark.one_device
def test_fast_intrinsics_keep_their_documented_bounds_on_any_device(tmp_path, rng, device):
    a = np.append(rng.uniform(-np.pi, np.pi, 1020), [3.1415925, -3.14159, 1e-3, 0]).astype("f4")
    b = rng.uniform(0.5, 2, 1024).astype("f4")
    calls = "__sinf(a) __cosf(a) __logf(b) __log2f(b) __tanhf(a) __expf(9*a) __fdividef(a,b)"
    found = columns(tmp_path, [f"r = {call}" for call in calls.split()], a=a, b=b, device=device)
    x, y, large = a.astype("f8"), b.astype("f8"), (9 * a).astype("f8")
    exact = np.array(
        [np.sin(x), np.cos(x), np.log(y), np.log2(y), np.tanh(x), np.exp(large), x / y]
    )
    ulps = np.spacing(np.abs(exact).astype("f4"))
    bounds = [2**-21.41, 2**-21.19, 2**-21.41, 2**-22, 2**-11 * np.abs(exact[4])]
    bounds += [(2.5 + np.floor(np.abs(1.173 * large))) * ulps[5], 2 * ulps[6]]
    for call, error, bound in zip(calls.split(), np.abs(found - exact), bounds, strict=True):
        assert (error <= bound).all(), call
    np.testing.assert_array_equal(found[6], a * (1 / b))


def test_the_special_cases_of_fast_intrinsics(tmp_path):
    cases = {
        "__fdividef(a, 1e38f)": 0,
        "__fdividef(a * INFINITY, 1e38f)": np.nan,
        "__fdividef(a * 1e-30f, 0x1p-140f)": np.float32(2e-30) * 2.0**70 * np.float64(2.0**70),
        "a * 0x1p100f / 0x1.8p127f": np.float32(2.0**-26) / np.float32(1.5),
        "__powf(-a, 2)": np.nan,
        "__powf(a - 2, 0)": np.nan,
        "__expf(-a * INFINITY)": 0,
        "__logf(a - 2)": -np.inf,
        "__sinf(a * 1e-9f)": 0,
        "__sinf(a * 1e9f)": 0,
        "__tanhf(a * NAN)": np.nan,
    }
    bodies = [f"r = {call}" for call in cases]
    found = columns(tmp_path, bodies, "-prec-div=false", a=np.full(1, 2, "f4"))
    np.testing.assert_array_equal(found[:, 0], list(cases.values()))


@pytest.mark.one_device
def test_what_c_leaves_undefined_is_as_in_ptx(tmp_path, device):
    cases = {
        "(int)(a * 1e20f)": 2**31 - 1,
        "(unsigned)-a": 0,
        "(int)(a * NAN)": 0,
        "(int)(a * double(NAN))": -(2**31),
        "(long long)(a * NAN)": -(2**63),
        "(unsigned char)(a * 300)": 44,
        "(unsigned char)-a": 0,
        "(short)(a * 1e20f)": -1,
        "5u << 32 * n": 0,
        "5u << 3 * n": 40,
        "~0u >> 33 * n": 0,
        "-8 >> 33 * n": -1,
        "5ull << 64 * n": 0,
        "sizeof(pow(a, n))": 8,
    }
    bodies = [f"r = {each}" for each in cases]
    found = columns(tmp_path, bodies, result="long long", a=np.ones(1, "f4"), device=device)
    assert dict(zip(cases, found[:, 0].tolist(), strict=True)) == cases


@pytest.mark.one_device
def test_only_global_memorys_atomic_sum_of_floats_flushes(tmp_path, device):
    shared = "__shared__ float s; s = 0; atomicAdd(&s, a); __threadfence(); r = s"
    a = np.full(1, 1e-40, "f4")
    found = columns(tmp_path, ["atomicAdd(&r, a)", shared, "r += a"], a=a, device=device)
    assert found[:, 0].tolist() == [0, a[0], a[0]]


@pytest.mark.slow
def test_compare_varies_nvccs_options(tmp_path, rng):
    a, b = rng.uniform(1, 2, (2, 64)).astype("f4")
    case = kernel(tmp_path, ["float p = a * b;\nfloat q = p + a;\nr = q / b"], a=a, b=b)
    comparison = fpviz.compare(case, only=["contraction-off", "approximate-division"])
    assert comparison["approximate-division"].change == "-prec-div=false"
    assert [each.parting.line for each in comparison.configurations[1:]] == [4, 5]
    with pytest.raises(fpviz.Error, match="'approximate-roots' would change nothing"):
        fpviz.compare(case, only="approximate-roots")


def test_a_bare_kernel_may_use_intrinsics_that_opencl_lacks(tmp_path):
    (path := tmp_path / "bare.cu").write_text(
        "__global__ void f(float *y) { y[threadIdx.x] = __powf(2.5f, __tanhf(y[threadIdx.x])); }"
    )
    sites = fpviz.analyze(path, samples=0, blame=False).sites
    assert set(sites.op.values) == {"native_pow", "native_tanh"} and sites.executions.all()
