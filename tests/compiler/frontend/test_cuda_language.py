"""CUDA's types and functions, against NumPy, exact fractions and ml_dtypes."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from scipy import ndimage

import fpviz
from fpviz.workload.narrow_floats import to_format
from tests.support.cuda import launch, values, write
from tests.support.engine import assert_reference, caveats, rounded, shadowed


@pytest.mark.one_device
def test_a_kernel_in_both_languages_gives_the_same_bits(tmp_path, write_case, device, rng):
    body = "{ float v = x[I]; y[I] = (v * v + 0.3f) / sqrt(v) + exp(v) * pow(v, 1.5f) + v / 3; }"
    x = rng.uniform(0.1, 4, 256).astype("f4")
    opencl = "#define I get_global_id(0)\n__kernel void f(__global float *x, __global float *y)"
    first = shadowed(write_case(opencl + body, 256, x=x, y=0 * x), device)
    cuda = "#define I blockIdx.x * blockDim.x + threadIdx.x\n__global__ void f(float *x, float *y)"
    second = shadowed(write(tmp_path, cuda + body, launch(64, 4), x=x, y=0 * x), device)
    assert first.outputs["y"].equals(second.outputs["y"])
    for column in ("op", "executions", "error_bits_max"):
        np.testing.assert_array_equal(first.sites[column], second.sites[column])


def directed(exact, dtype, mode):
    near = dtype(rounded(exact, dtype))
    up = mode == "ru" or (mode == "rz" and exact < 0)
    wrong = mode != "rn" and (
        Fraction(float(near)) < exact if up else Fraction(float(near)) > exact
    )
    return np.nextafter(near, dtype(np.inf if up else -np.inf)) if wrong else near


@pytest.mark.parametrize(
    ("type", "dtype"),
    [("float", np.float32), pytest.param("double", np.float64, marks=pytest.mark.slow)],
)
def test_directed_arithmetic(tmp_path, rng, type, dtype):
    modes, t = ("rn", "rz", "ru", "rd"), type[0]
    calls = [f"__{t}add_{{}}(a, b)", f"__{t}mul_{{}}(a, b)", f"__{t}div_{{}}(a, b)"]
    calls.append(f"__fma{'f' * (t == 'f')}_{{}}(a, b, a)")
    stores = "".join(f"*y++ = {call.format(mode)};" for call in calls for mode in modes)
    source = f"""__global__ void f(const {type}2 *x, {type} *y) {{
        {type} a = x[threadIdx.x].x, b = x[threadIdx.x].y; y += 16 * threadIdx.x; {stores} }}"""
    x = (rng.normal(0, 1, (64, 2)) * 2.0 ** rng.integers(-40, 40, (64, 2))).astype(dtype)
    found = values(write(tmp_path, source, launch(64), x=x, y=np.zeros((64, 16), dtype)))["y"]
    pairs = [map(Fraction, pair) for pair in x.tolist()]
    exact = [(a + b, a * b, a / b, a * b + a) for a, b in pairs]
    expected = [[directed(e, dtype, mode) for e in row for mode in modes] for row in exact]
    np.testing.assert_array_equal(found, expected)


def test_math_and_intrinsics_have_true_references(tmp_path, rng):
    cases = {
        "__expf(v)": np.exp,
        "__fdividef(1.0f, v)": np.reciprocal,
        "rsqrtf(v)": lambda v: v**-0.5,
        "std::log1p(v)": np.log1p,
        "pow(v, 3)": lambda v: v**3,
        "__powf(v, 0.25f)": lambda v: v**0.25,
        "__saturatef(v - 1)": lambda v: np.clip(v - 1, 0, 1),
        "(sincosf(v, &s, &c), s - c)": lambda v: np.sin(v) - np.cos(v),
        "min(v, 1) + max(v, 1.5f)": lambda v: np.minimum(v, 1) + np.maximum(v, 1.5),
        "__fadd_rn(__fmul_rn(v, v), v)": lambda v: v * v + v,
        "__float2int_ru(v) + float(unsigned(-v))": np.ceil,
        "norm3df(v, v, v)": lambda v: v * 3**0.5,
    }
    stores = "".join(f"y[{32 * n} + threadIdx.x] = {text};\n" for n, text in enumerate(cases))
    source = f"__global__ void f(float *x, float *y) {{ float s, c, v = x[threadIdx.x];\n{stores}}}"
    x = rng.uniform(0.1, 3, 32).astype("f4")
    result = shadowed(write(tmp_path, source, launch(32), x=x, y=np.zeros((12, 32), "f4")), None)
    y, expected = result.outputs["y"], [exact(x.astype("f8")) for exact in cases.values()]
    np.testing.assert_allclose(y.value - y.error, expected, rtol=1e-13)
    np.testing.assert_array_equal(y.value[9], x * x + x)
    assert result.sites.op[result.sites.line == 2].values.tolist() == ["native_exp"]


def test_halves_and_their_pairs(tmp_path, device, rng):
    source = """
        #include <cuda_fp16.h>
        __global__ void f(const __half2 *x, half2 *y, half scale) {
          __half2 a = x[threadIdx.x], b = __shfl_xor_sync(~0u, a, 1);
          y[threadIdx.x] = __hmul2(a + __lowhigh2highlow(b), __half2half2(scale));
        }
    """
    x = rng.uniform(1, 2, (32, 2)).astype("f2")
    case = write(tmp_path, source, launch(32, more="args = { scale = 0.75 }"), x=x, y=0 * x)
    y, other = shadowed(case, device).outputs["y"], x[np.arange(32) ^ 1, ::-1]
    np.testing.assert_array_equal(y.value, (x + other) * np.float16(0.75))
    assert_reference(y, (x.astype("f8") + other) * 0.75)


def test_bfloat16(tmp_path, rng):
    source = """
        #include <cuda_bf16.h>
        struct alignas(8) Four { __nv_bfloat16 part[4]; };
        __global__ void f(const __nv_bfloat16 *x, __nv_bfloat16 *y, float *z, nv_bfloat16 k) {
          extern __shared__ __nv_bfloat162 tile[];
          Four in, out;
          int t = threadIdx.x;
          *reinterpret_cast<int2 *>(&in) = reinterpret_cast<const int2 *>(x)[t];
          tile[t] = __hmul2({in.part[0], in.part[1]}, {k, in.part[2]});
          __syncthreads();
          out.part[0] = tile[31 - t].x + in.part[3];
          out.part[1] = __shfl_sync(~0u, tile[t], 31 - t).y;
          out.part[2] = __float2bfloat16(__bfloat162float(in.part[0]) * 0.3f);
          out.part[3] = __float2bfloat16_ru(1.00001f * t);
          reinterpret_cast<int2 *>(y)[t] = *reinterpret_cast<int2 *>(&out);
          z[t] = __bfloat16_as_ushort(in.part[1]);
        }
    """
    raw, narrow = rng.uniform(1, 2, (32, 4)).astype("f4"), ml_dtypes.bfloat16
    more = "shared_bytes = 128\nargs = { k = 0.3 }"
    case = write(tmp_path, source, launch(32, more=more), x=raw, y=0 * raw, z=raw[:, 0])
    result = fpviz.analyze(case, samples=3, blame=False)
    x, k, y = raw.astype(narrow), narrow(0.3), result.outputs["y"]

    def model(x, k, wide):
        return [(x[:, 0] * k)[::-1] + x[:, 3], (x[:, 1] * x[:, 2])[::-1], wide * np.float32(0.3)]

    expected = np.array([each.astype(narrow) for each in model(x, k, x[:, 0].astype("f4"))])
    np.testing.assert_array_equal(y.value.T[:3], expected.astype("f4"))
    exact = model(x.astype("f8"), float(k), x[:, 0].astype("f8"))
    np.testing.assert_array_equal((y.value - y.error).T[:3], exact)
    assert (y.value[1:, 3] > np.arange(1, 32)).all() and not caveats(result, "shadow restarted")
    np.testing.assert_array_equal(result.outputs["z"].value, x[:, 1].view("u2"))
    samples = y.samples.values
    assert (samples == samples.astype(narrow).astype("f4")).all() and np.ptp(samples, axis=0).any()
    product = result.sites.isel(site=(result.sites.line == 8).values)
    assert set(product.format.values) == {"bf16"} and 0.3 < product.error_bits_max.max() < 0.6


def test_variables_shared_memory_and_atomics(tmp_path, rng):
    source = """
        struct Shape { float gain; int shift; const float *table; };
        struct Span { const float3 *points; int count; };
        __constant__ Shape shape;
        __constant__ float taps[8], offsets[2][2] = {{1, 2}, {3, 4}};
        namespace sums { __device__ double total; }
        __device__ unsigned tickets;
        __global__ void f(Span span, float *y) {
          extern __shared__ char bytes[];
          extern __shared__ float floats[];
          int t = threadIdx.x;
          floats[t] = span.points[t % span.count].z * taps[t % 8] + offsets[1][t % 2];
          __syncthreads();
          y[t] = reinterpret_cast<float *>(bytes)[t ^ shape.shift] * shape.gain + shape.table[t];
          atomicAdd(&sums::total, t);
          atomicInc(&tickets, 9);
        }
    """
    rest = """
        [constants]
        shape = { gain = 2, shift = "1 + 2" }
        taps = [1, 2, 4, 8]
        total = 0.5
    """
    more = "shared_bytes = 128\nargs = { span = { points = 'p', count = 5 } }"
    p, table, t = rng.integers(0, 9, 15).astype("f4"), np.arange(32, dtype="f4"), np.arange(32)
    rest = rest.replace("        ", "") + launch(32, more=more)
    header = 'outputs = ["y", "sums::total", "tickets"]'
    found = values(write(tmp_path, source, rest, header=header, p=p, shape_table=table, y=table))
    floats = p[2::3][t % 5] * np.array([1, 2, 4, 8, 0, 0, 0, 0])[t % 8] + 3 + t % 2
    np.testing.assert_array_equal(found["y"], 2 * floats[t ^ 3] + table)
    assert (found["sums::total"], found["tickets"]) == (t.sum() + 0.5, 32 % 10)


def test_textures(tmp_path, rng):
    source = """
        texture<float4, 1, cudaReadModeElementType> line;
        texture<float, 2> coarse;
        template <class Texture> __device__ float at(Texture image, float x) {
          return tex2D(image, x, 2.5f);
        }
        __global__ void f(cudaTextureObject_t smooth, cudaSurfaceObject_t canvas, float4 *y) {
          int t = threadIdx.x;
          float x = 0.4f * t - 2;
          y[t] = make_float4(tex1Dfetch(line, t - 2).w, at(coarse, x),
                             tex2D<float>(smooth, x / 8, 0.3f), 0);
          surf2Dwrite(x, canvas, t % 8 * 4, t / 8);
        }
    """
    rest = '[textures]\nsmooth = { filter = "linear", address = "wrap", normalized = true }\n'
    line, image = rng.uniform(0, 1, (20, 4)).astype("f4"), rng.uniform(0, 1, (4, 8)).astype("f4")
    arrays = {"line": line, "coarse": image, "smooth": image, "canvas": 0 * image}
    found = values(write(tmp_path, source, rest + launch(32), y=np.zeros((32, 4), "f4"), **arrays))
    x = found["canvas"].ravel()
    np.testing.assert_allclose(x, 0.4 * np.arange(32) - 2, atol=1e-6)
    np.testing.assert_array_equal(found["y"][:, 0], np.pad(line[:, 3], (2, 10)))
    np.testing.assert_array_equal(
        found["y"][:, 1], image[2, np.clip(np.floor(x), 0, 7).astype(int)]
    )
    places = [np.full(32, 0.3 * 4 - 0.5), x - 0.5]
    smooth = ndimage.map_coordinates(image, places, order=1, mode="grid-wrap")
    np.testing.assert_allclose(found["y"][:, 2], smooth, atol=1e-5)


@pytest.mark.slow
def test_division_and_roots_are_correctly_rounded(tmp_path, device, rng):
    source = """__global__ void f(float2 *y) {
        float2 &v = y[blockIdx.x * 256 + threadIdx.x]; v = {v.x / v.y, sqrtf(v.y)}; }"""
    y = rng.uniform(0.1, 10, (2**14, 2)).astype("f4")
    found = values(write(tmp_path, source, launch(256, 64), y=y), device)["y"]
    np.testing.assert_array_equal(found.T, [y[:, 0] / y[:, 1], np.sqrt(y[:, 1])])


def test_the_host_rounds_to_bfloat16_as_ml_dtypes_does(rng):
    bits = rng.integers(0, 2**32, 2**16, "u4")
    floats = np.concatenate([bits, bits & 0xFFFF8000, bits | 0x7F7F0000]).view("f4")
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(
            to_format(floats, "bf16"), floats.astype(ml_dtypes.bfloat16).astype("f4")
        )
