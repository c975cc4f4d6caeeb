"""Stochastic rounding, the samples that it spoils, and the significant bits that it shows."""

import math
from fractions import Fraction

import numpy as np
import pytest
import significantdigits

import fpviz
from tests.support.engine import (
    DTYPES,
    caveats,
    line_of,
    precision,
    rounded,
    slow_but,
    square_root,
    typed,
    ulp,
)

OPERATIONS = {
    "a + b": lambda a, b, c: a + b,
    "a - c": lambda a, b, c: a - c,
    "a * b": lambda a, b, c: a * b,
    "a / b": lambda a, b, c: a / b,
    "sqrt(fabs(a))": lambda a, b, c: square_root(abs(a)),
    "fma(a, b, c)": lambda a, b, c: a * b + c,
    "(real)(0x4000000000000301L >> (whole + 2))": lambda a, b, c: Fraction(0x4000000000000301),
}
COPIES, SAMPLES = 1024, 4


def operands(dtype, rng):
    info = np.finfo(dtype)
    eps, tiny, least, most = map(float, (info.eps, info.tiny, info.smallest_subnormal, info.max))
    rows = {
        "exact": (4, 2, 1),
        "about a power of two": (1, eps / 4, eps / 8),
        "negative": (-1, eps / 16, eps / 4),
        "subnormal result": (3 * least, 0.3, least),
        "under the least subnormal": (-least, 0.25, 0),
        "about the least normal": (tiny, 1 - eps / 2, least),
        "small": (tiny * 37.3, 1.3, tiny * 1.7),
        "largest": (most, 1, most * eps / 8),
        "just over the largest": (most, most * eps / 8, -most * eps / 8 * 3),
    }
    rows |= {f"random {k}": row for k, row in enumerate(rng.normal(size=(6, 3)))}
    return list(rows), np.array(list(rows.values()), dtype)


def neighbours(exact, dtype):
    """Beyond the largest number lies infinity, as if it were the next power of two."""
    spacing = ulp(exact, dtype)
    below = math.floor(exact / spacing) * spacing
    return rounded(below, dtype), rounded(below + spacing, dtype), float((exact - below) / spacing)


@pytest.mark.parametrize("type", slow_but(DTYPES, "float"))
@pytest.mark.one_device
def test_each_operation_picks_a_neighbour_by_closeness(write_case, rng, device, type):
    dtype, count = DTYPES[type], len(OPERATIONS)
    names, x = operands(dtype, rng)
    lines = "".join(f"  y[{count} * i + {k}] = {text};\n" for k, text in enumerate(OPERATIONS))
    source = f"""
        __kernel void f(__global const real *x, __global real *y, int whole) {{
          int i = get_global_id(0), row = i / {COPIES};
          real a = x[3 * row], b = x[3 * row + 1], c = x[3 * row + 2];
        {lines}}}
    """
    y = np.zeros((len(x), COPIES, count), dtype)
    case = write_case(typed(source, type, device), len(x) * COPIES, x=x, y=y, whole=-2)
    samples = fpviz.analyze(case, device, samples=SAMPLES).outputs["y"].samples
    assert samples.dtype == dtype and samples.shape == (SAMPLES, *y.shape)
    wrong = []
    for row, name in enumerate(names):
        for k, (text, function) in enumerate(OPERATIONS.items()):
            below, above, chance = neighbours(function(*map(Fraction, x[row].tolist())), dtype)
            drawn = samples.values[:, row, :, k].astype("f8")
            share = 0 if below == above else np.mean(drawn == above)
            chance *= below != above
            slack = 5 * math.sqrt(chance * (1 - chance) / drawn.size) + (chance > 0) / drawn.size
            if not np.isin(drawn, [below, above]).all() or abs(share - chance) > slack:
                wrong.append(f"{text}, {name}: {share:.3f} for {chance:.3f}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("type", slow_but(["float", "double"], "double"))
@pytest.mark.one_device
def test_draws_are_independent_and_repeat_for_a_seed(write_case, device, type):
    source = """
        __kernel void f(__global const real *x, __global real *y, int launch) {
          int i = ((launch * 8 + get_global_id(2)) * 16 + get_global_id(1)) * 16 + get_global_id(0);
          for (int trip = 0; trip < 2; trip++) {
            vstore2((real2)(x[0]) + x[1], 4 * i + 2 * trip, y);
            vstore2((real2)(x[0]) + x[1], 4 * i + 2 * trip + 1, y);
          }
        }
    """
    x = np.array([1, np.finfo(DTYPES[type]).eps / 2], DTYPES[type])
    y = np.zeros((2, 8, 16, 16, 2, 2, 2), x.dtype)
    launch = {"header": "steps = 2", "workload": 'args = { launch = "step" }'}
    case = write_case(typed(source, type, device), [16, 16, 8], [4, 4, 2], **launch, x=x, y=y)
    first, again, other = (
        np.sign(fpviz.analyze(case, device, 3, seed).outputs["y"].samples.values - 1) * 2 - 1
        for seed in (7, 7, 8)
    )
    assert np.array_equal(first, again)
    limit = 5 / math.sqrt(first.size / 2)
    assert abs(first.mean()) < limit
    # Samples, launches, three dimensions, trips, operations and lanes, and each pair of them.
    for axes in {(one, another) for one in range(8) for another in range(one, 8)}:
        shifts = {axes[1]: -1, axes[0]: 1}
        assert abs((first * np.roll(first, [*shifts.values()], [*shifts])).mean()) < limit, axes
    for shift in range(3):
        assert abs((first * np.roll(other, shift, 0)).mean()) < limit


@pytest.mark.one_device
def test_a_sites_stochastic_error_is_its_mean_over_a_sample(write_case, device):
    source = """
        __kernel void f(__global const float *x, __global float *y) {
          y[get_global_id(0)] = x[0] + x[1];
          y[get_global_id(0)] += convert_float_rtz(0x1000001 + (int)get_global_id(1));
        }
    """
    case = write_case(source, 2**14, x=np.array([1, 2**-25], "f4"), y=np.zeros(2**14, "f4"))
    result = fpviz.analyze(case, device, samples=1)
    expected = 0.75 * math.log2(1.25) + 0.25 * math.log2(1.75)
    assert result.sites.error_bits_mean[0] == pytest.approx(math.log2(1.25), abs=1e-5)
    assert result.sites.stochastic_bits_mean[0] == pytest.approx(expected, abs=0.01)
    assert np.isnan(result.outputs["y"].significant_bits).all()  # One sample has no spread.


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        ("y[i + 99 * moved] = 1.0f;", "writes y["),
        ("y[i] = table[i + 99 * moved];", "reads table["),
        ("for (float t = 0; moved; t += 1.0f) y[i] = t;", "loop"),
        ("if (!moved || i) barrier(CLK_LOCAL_MEM_FENCE);", "barrier"),
    ],
)
@pytest.mark.one_device
def test_a_sample_that_goes_astray_is_left_out_with_its_line(write_case, device, harm, words):
    source = f"""
        __kernel void f(__global const float *x, __global float *y) {{
          int i = get_global_id(0), moved = i == 0 && x[0] + x[1] > x[0];
          float table[4] = {{x[0], x[1]}};
          {harm}   // harm
          y[i] = x[0] + moved;
        }}
    """
    case = write_case(source, 4, 4, x=np.array([1, 0.4 * 2**-23], "f4"), y=np.zeros(4, "f4"))
    result = fpviz.analyze(case, device, samples=20)
    y, notes = result.outputs["y"], caveats(result, "samples left out")
    assert result.faithful and 3 < y.sample_count < 19
    assert y.samples.shape == (y.sample_count, 4) and (y.samples == 1).all()
    assert f"{20 - y.sample_count} of 20" in notes[-1].message
    assert all(note.line == line_of(case, "harm") and words in note.message for note in notes)


@pytest.mark.one_device
def test_an_index_from_an_earlier_launch_is_still_checked(write_case, device):
    source = """
        __kernel void g(__global const float *x, __global int *index) {
          index[0] = 99 * (x[0] + x[1] > x[0]);
        }
        __kernel void f(__global const int *index, __global float *y) {
          y[index[0]] = 7 / (99 - index[0]);   // harm
        }
    """
    launches = "".join(f'[[launch]]\nkernel = "{name}"\nglobal = [1]\n' for name in "gf")
    x, index = np.array([1, 0.4 * 2**-23], "f4"), np.zeros(1, "i4")
    case = write_case(source, workload=launches, x=x, index=index, y=np.zeros(1, "f4"))
    result = fpviz.analyze(case, device, samples=20)
    assert 3 < result.outputs["y"].sample_count < 19
    assert {note.line for note in caveats(result, "samples left out")} == {line_of(case, "harm")}


@pytest.mark.parametrize("type", ["float", "double"])
@pytest.mark.one_device
def test_significant_bits_match_the_published_method(write_case, rng, device, monkeypatch, type):
    source = """
        __kernel void f(__global const real *x, __global real *y) {
          int i = get_global_id(0);
          real large = ldexp(x[0], i % 20);
          y[i] = i ? (x[i] / 3 + large) / 7 - large / 7 : 5;
        }
    """
    x = rng.uniform(-2, 2, 200).astype(DTYPES[type])
    case = write_case(typed(source, type, device), 200, x=x, y=np.zeros_like(x))
    y = fpviz.analyze(case, device).outputs["y"]
    assert y.sample_count == 29 and y.significant_bits[0] == precision(x.dtype)
    samples = y.samples.values.astype(np.longdouble)[:, 1:]
    mean = samples.mean(axis=0)
    np.testing.assert_allclose(y.sample_mean[1:], mean.astype("f8"), rtol=1e-15)
    theirs = significantdigits.significant_digits(
        samples, reference=mean, method=significantdigits.Method.General
    )
    varied = np.ptp(samples, axis=0) > 0
    np.testing.assert_array_equal(
        y.significant_bits[1:][varied], np.clip(theirs, 0, precision(x.dtype))[varied]
    )

    monkeypatch.setattr("fpviz.analysis.planning.memory_need.SAMPLE_BYTES", 100)
    lean = fpviz.analyze(case, device)
    assert lean.outputs["y"].identical(y.drop_vars("samples")) and caveats(lean, "samples not kept")
    assert fpviz.analyze(case, device, keep_samples=True).outputs["y"].identical(y)
