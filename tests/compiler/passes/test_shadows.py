"""References follow values wherever they are moved, and say so where they cannot."""

from fractions import Fraction

import numpy as np
import pytest

import fpviz
from tests.support.engine import (
    DTYPES,
    assert_reference,
    caveats,
    line_of,
    shadowed,
    slow_but,
    typed,
)

DECLARATIONS = """
typedef struct { char tag; real a; double wide; short n; float narrow; real3 b; } Mixed;
typedef struct { int count; Mixed inner[2]; } Nested;
typedef struct __attribute__((packed)) { int count; real a; } Packed;
typedef union { real number; WORD word; real2 pair; } Overlay;
typedef WORD __attribute__((may_alias)) Bits;
Mixed pass(Mixed m) { m.tag++; return m; }
void put(real *to, real v) { *to = v; }
"""
# Each moves `v` to `r`. `w` is another inexact value; `one` is 1, but only at run time.
ROUTES = {
    "private array": "real a[3] = {w, w, w}; a[one] = v; r = a[2 - one];",
    "two dimensions": "real a[2][3] = {{w}}; a[one][one + 1] = v; r = a[1][2 * one];",
    "local array": "tile[l] = v; SYNC; real o = tile[l ^ 1]; SYNC; tile[l] = o; SYNC; "
    "r = tile[l ^ 1];",
    "local argument": "room[7 - l] = v; SYNC; r = room[8 - l - one]; SYNC;",
    "global": "spare[i] = v; r = spare[i * one];",
    "struct": "Mixed m[2] = {{1, w}}; m[one].a = v; m[0] = m[1]; r = pass(m[one - 1]).a;",
    "nested": "Nested n = {0}, o; n.inner[one].b.z = v; o = n; r = o.inner[one].b.z;",
    "struct in local memory": "Mixed m = {1, v}; records[l] = m; m = records[l * one]; r = m.a;",
    "packed": "Packed p[2] = {{1, w}, {2, v}}; p[0] = p[one]; r = p[one - 1].a;",
    "union": "Overlay a, b; a.number = v; b.word = a.word; r = b.number;",
    "union in memory": "Overlay a[2] = {0}; a[one].pair = (real2)(v, w); a[0] = a[1]; "
    "r = a[1 - one].number;",
    "swizzle": "real4 a = (real4)(w, w, v, w); a.xw = a.zy; r = a.wzyx.hi.y;",
    "lane by index": "real4 a = (real4)(w); a[one] = v; r = a[2 - one];",
    "three lanes": "real3 a[2] = {(real3)(w), (real3)(w, w, v)}; r = a[one].z;",
    "vector ternary": "real2 a = (real2)(v, w); r = ((MASK2)(-one, 0) ? a : a.yx).y;",
    "select": "r = select(select(w, v, (WORD)one), w, (WORD)(one - 1));",
    "bitselect": "r = bitselect(w, v, as_real((WORD)-one));",
    "shuffle": "r = shuffle((real2)(w, v), (WORD2)(one, 0)).x;",
    "vload": "real a[5] = {0}; vstore3((real3)(w, v, w), 0, a + one); r = vload2(one, a).x;",
    "memcpy": "real a[2] = {w, v}, b[2]; __builtin_memcpy(b, a, sizeof a); r = b[one];",
    "as integer": "WORD a[2] = {0}; a[one] = as_WORD(v); r = as_real(a[1]);",
    "integer pointer": "real a[2] = {v, w}; ((Bits *)a)[one] = ((Bits *)a)[0]; r = a[1];",
    "integer vector": "r = as_real2(as_WORD2((real2)(v, w)).yx).y;",
    "integer choice": "r = as_real((WORD)(one ? as_WORD(v) : as_WORD(w)));",
    "pointer choice": "real a = w, b = w; put(one ? &a : &b, v); r = a;",
    "pointer swap": "real a = v, b = w, *p = &b, *q = &a; for (int k = 0; k < one; "
    "k++) { real *t = p; p = q; q = t; } r = *p;",
    "buffer choice": "(one ? spare : y)[i] = v; r = spare[i];",
    "pointer walk": "real a[3] = {w, w, v}; for (real *p = a; p < a + 2 + one; p++) r = *p;",
    "swap in a loop": "real a = w, b = v; for (int k = 0; k < 3 * one; k++) { real t = a; "
    "a = b; b = t; } r = a;",
    "switch": "switch (one) { case 0: r = w; break; case 1: r = v; case 2: break; "
    "default: r = w; }",
    "negation": "r = -copysign(fabs(v), -v);",
    "extremes": "r = fmin(fmax(v, (real)-9), (real)9);",
}


@pytest.mark.parametrize("type", slow_but(DTYPES, "float"))
@pytest.mark.one_device
def test_every_route_keeps_the_reference(write_case, rng, device, type):
    dtype = DTYPES[type]
    mask = {"half": "short", "float": "int", "double": "long"}[type]
    moves = "".join(
        f"  {{ real r = 0; {route} y[{len(ROUTES)} * i + {k}] = r; }}\n"
        for k, route in enumerate(ROUTES.values())
    )
    source = f"""{DECLARATIONS}
        #define SYNC barrier(CLK_LOCAL_MEM_FENCE)
        __kernel void f(__global const real *x, __global real *spare, __global real *y,
                        __local real *room, int one) {{
          __local real tile[8];
          __local Mixed records[8];
          int i = get_global_id(0), l = get_local_id(0);
          real v = x[i] * x[i + 16], w = x[i] * x[i];
        {moves}}}
    """
    source = typed(source.replace("WORD", f"u{mask}").replace("MASK", mask), type, device)
    x = rng.uniform(1, 2, 32).astype(dtype)
    buffers = {"x": x, "spare": np.zeros(16, dtype), "y": np.zeros((16, len(ROUTES)), dtype)}
    case = write_case(source, 16, 8, workload='args = { room = "local(8)" }', one=1, **buffers)
    result = fpviz.analyze(case, device, samples=0)
    v = x[:16] * x[16:]
    factors = zip(v.tolist(), x[:16].tolist(), x[16:].tolist(), strict=True)
    error = [float(Fraction(product) - Fraction(a) * Fraction(b)) for product, a, b in factors]
    y = result.outputs["y"]
    assert [name for k, name in enumerate(ROUTES) if (y.value[:, k] != v).any()] == []
    assert [name for k, name in enumerate(ROUTES) if (y.error[:, k] != error).any()] == []
    # Intel's runtime cannot link its own shuffle of halves.
    assert result.faithful or (type == "half" and caveats(result, "not compared"))
    assert not caveats(result, "shadow restarted")


def test_struct_buffers_keep_references_between_launches(write_case, rng, device):
    source = """
        typedef struct { char tag; float a; double b; int count; float3 c; } Body;
        __kernel void f(__global const float *x, __global Body *first) {
          int i = get_global_id(0);
          Body body = {1, x[i] * 0.1f, x[i] * 0.3f, i, (float3)(1.1f, 1.2f, 1.3f) * x[i]};
          first[i] = body;
        }
        __kernel void g(__global const Body *first, __global Body *second) {
          second[7 - get_global_id(0)] = first[get_global_id(0)];
        }
    """
    workload = """
        first = { shape = [8] }
        second = { shape = [8] }
        [[launch]]
        kernel = "f"
        global = [8]
        [[launch]]
        kernel = "g"
        global = [8]
    """
    x = rng.uniform(1, 2, 8).astype("f4")
    outputs = shadowed(write_case(source, workload=workload, x=x), device).outputs
    exact = x[::-1, None].astype("f8") * np.array([0.1, 0.3, 1.1, 1.2, 1.3], "f4")
    for name, expected in (("a", exact[:, 0]), ("b", exact[:, 1]), ("c", exact[:, 2:])):
        np.testing.assert_array_equal(outputs[f"second.{name}"].value, expected.astype("f4"))
        assert_reference(outputs[f"second.{name}"], expected)


def test_a_float_at_an_odd_address_keeps_its_reference_or_says_so(write_case, rng, device):
    source = """
        typedef struct __attribute__((packed)) { char tag; float a; } Odd;
        __kernel void f(__global const float *x, __global float *y, int one) {
          Odd odd[2] = {{0}};
          odd[one].a = x[0] * 0.1f;     // odd address
          y[0] = odd[2 - one].a;
        }
    """
    x = rng.uniform(1, 2, 1).astype("f4")
    result = shadowed(write_case(source, 1, x=x, y=np.zeros(1, "f4"), one=1), device)
    assert result.outputs["y"].value.item() == x[0] * np.float32(0.1)
    assert result.outputs["y"].error.item() != 0 or caveats(result, "shadow restarted")


@pytest.mark.one_device
def test_overwriting_a_float_drops_its_reference(write_case, rng, device):
    source = """
        __kernel void f(__global const float *x, __global float *y, int one) {
          for (int k = 0; k < 6; k++) y[k] = x[k] * 0.1f;
          y[0] = x[0];
          y[1] = 2.5f;
          ((__global uint *)y)[2] = 0x40000000 * one;
          ((__global uchar *)y)[13] = one;
          __builtin_memset(y + 4, 0, 4);
        }
    """
    x = rng.uniform(1, 2, 6).astype("f4")
    y = shadowed(write_case(source, 1, x=x, y=np.zeros(6, "f4"), one=1), device).outputs["y"]
    assert y.value.values[[0, 1, 2, 4]].tolist() == [x[0], 2.5, 2, 0]
    assert (y.error != 0).values.tolist() == [False] * 5 + [True]


@pytest.mark.parametrize(
    "edit",
    [
        "y[0] = as_float(0x5f3759df - (as_int(v) >> 1));",
        "y[0] = v; ((__global uchar *)y)[0] ^= 1;",
        "for (int k = 0; k < 4; k++) ((__global uchar *)y)[k] = ((uchar *)&v)[k];",
        "y[0] = v; ((__global uint *)y)[0] &= 0xffff0000;",
    ],
)
@pytest.mark.one_device
def test_edited_bits_restart_the_reference_with_a_caveat(write_case, device, edit):
    source = f"""
        __kernel void f(__global const float *x, __global float *y) {{
          float v = x[0] * 0.1f;
          {edit}    // edits
          if (x[0] < 0) y[1] = as_float(as_int(v) + 1);
        }}
    """
    case = write_case(source, 1, x=np.array([1.7], "f4"), y=np.zeros(2, "f4"))
    result = shadowed(case, device)
    assert result.outputs["y"].value[0] != 0 and result.outputs["y"].error[0] == 0
    assert [c.line for c in caveats(result, "shadow restarted")] == [line_of(case, "edits")]


@pytest.mark.one_device
def test_half_storage_rounds_and_keeps_the_reference(write_case, rng, device):
    source = """
        __kernel void f(__global const float *x, __global half *stored, __global float *y) {
          int i = get_global_id(0);
          vstore_half(x[i] * 0.1f, 2 * i, stored);
          vstore_half_rtz(x[i] * 0.1f, 2 * i + 1, stored);
          vstore2(vload_half2(i, stored), i, y);
        }
    """
    x = np.append(rng.uniform(1, 2, 15), 1e-5).astype("f4")
    case = write_case(source, 16, x=x, stored=np.zeros((16, 2), "f2"), y=np.zeros((16, 2), "f4"))
    result, product = fpviz.analyze(case, device, samples=0), x * np.float32(0.1)
    nearest = product.astype("f2")
    down = np.where(nearest > product, np.nextafter(nearest, np.float16(0)), nearest)
    for output in result.outputs.values():
        np.testing.assert_array_equal(output.value, np.stack([nearest, down], axis=1))
        assert_reference(output, np.repeat(x.astype("f8") * np.float32(0.1), 2))
    assert result.faithful


def test_one_buffer_behind_two_arguments_has_one_shadow(write_case, rng, device):
    source = """
        __kernel void f(__global const float *from, __global float4 *to) {
          int i = get_global_id(0);
          to[i].y = from[4 * i] * 0.1f;
          to[i].z = from[4 * i + 1] * 0.3f;
        }
    """
    y = rng.uniform(1, 2, (8, 4)).astype("f4")
    case = write_case(source, 8, workload='args = { from = "y", to = "y" }', y=y)
    expected = y.astype("f8")
    expected[:, 1] = expected[:, 0] * np.float32(0.1)
    expected[:, 2] = expected[:, 1] * np.float32(0.3)
    assert_reference(shadowed(case, device).outputs["y"], expected)


@pytest.mark.parametrize("steps", [4, 5])
@pytest.mark.one_device
def test_steps_and_swaps_carry_the_reference(write_case, rng, device, steps):
    source = """
        __kernel void f(__constant float *u, __global float *v, float rate) {
          int i = get_global_id(0);
          float sum = u[(i + 15) % 16] + u[(i + 1) % 16];
          v[i] = sum * rate;
        }
    """
    start = rng.uniform(1, 2, 16).astype("f4")
    header = f'steps = {steps}\nswap = [["u", "v"]]\noutputs = ["u", "v"]'
    workload = 'args = { rate = "0.4 + step / 100" }'
    case = write_case(source, 16, header=header, workload=workload, u=start, v=np.zeros(16, "f4"))
    result, history = fpviz.analyze(case, device, samples=0), [(start, start.astype("f8"))]
    for step in range(steps):
        rate = np.float32(0.4 + step / 100)
        history.append([(np.roll(u, 1) + np.roll(u, -1)) * rate for u in history[-1]])
    for name, (value, reference) in zip("vu", history[-2:], strict=True):
        np.testing.assert_array_equal(result.outputs[name].value, value)
        assert_reference(result.outputs[name], reference)
    assert result.faithful
