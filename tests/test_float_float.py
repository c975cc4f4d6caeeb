"""What instrumentation needs of float-floats, against exact fractions, on every device."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from double_double_accuracy import ANY, EDGE, MODERATE, TINY, Draws, binades, near, plain, signed
from double_double_device import (
    FLOAT_FLOAT,
    LAX_FLOAT_FLOAT,
    as_pairs,
    compile_for,
    evaluate,
    program,
)

from fpviz.codegen.library import helpers_for

INF, NAN = math.inf, math.nan
FORMATS = {"float": (24, -126), "half": (11, -14)}  # Precision and smallest exponent.
RNG = Draws("instrumentation", FLOAT_FLOAT)


def power_of_two(rng):
    return 2.0 ** int(rng.integers(-30, 30)), 0.0


def exact(pair):
    return Fraction(pair[0]) + Fraction(pair[1])


def exponent(x):
    guess = math.frexp(x)[1] - 1
    return guess - (abs(x) < Fraction(2) ** guess)


def ulp(x, digits, smallest_exponent):
    binade = max(exponent(x), smallest_exponent) if x else smallest_exponent
    return Fraction(2) ** (binade - digits + 1)


def as_float(x):
    return float(FLOAT_FLOAT.nearest(x))


def close_to(pair):
    """A float that shares some of the pair's leading bits."""
    share = float(RNG.uniform(-1, 0)) * 2.0 ** int(RNG.integers(-27, 1))
    return as_float(pair[0] * (1 + share)), 0.0


NEAR_POWERS = signed(near(power_of_two, signed(binades(-70, -55))))
RANGES = (ANY, MODERATE, plain(MODERATE), TINY, EDGE, NEAR_POWERS, signed(binades(-27, -12)))
FINITE = [each(RNG) for each in RANGES for _ in range(150)] + [(0.0, 0.0), (-0.0, 0.0)]
NONFINITE = [(INF, 0), (-INF, 0), (NAN, 0)]
WHOLE = [(sign * 2.0**n, lo) for sign in (1, -1) for n in (31, 62, 63, 64, 99) for lo in (-1, 0, 1)]
WHOLE += [np.trunc(signed(binades(-2, 66))(RNG)).tolist() for _ in range(500)]
ERRORS = [(close_to(pair), pair) for pair in FINITE] + [((pair[0], 0.0), pair) for pair in FINITE]
ERRORS += list(zip(FINITE, RNG.permutation(FINITE).tolist(), strict=True))
SUMS = [(left, (-right[0], 0.0), (as_float(left[0] - right[0]), 0.0)) for right, left in ERRORS]
DRAWS = [0, 2**32 - 1, *RNG.integers(0, 2**32, 4).tolist()]
ROUNDINGS = list(itertools.product(FINITE, DRAWS))
DIRECTIONS = {
    "to_float_rtz": math.trunc,
    "to_float_rtp": math.ceil,
    "to_float_rtn": math.floor,
    "to_odd": lambda x: math.floor(x) | (x != math.floor(x)),
}


def with_integers(rows, *integers):
    return np.array([[*row, *((n, 0) for n in integers)] for row in rows], np.float32)


def with_draws(cases, format):
    rows = with_integers([(pair, (0, 0)) for pair, _ in cases], *FORMATS[format])
    rows[:, 1] = as_pairs([draw for _, draw in cases], FLOAT_FLOAT)
    return rows


def arguments():
    made = {(name, "finite"): np.array(FINITE)[:, None] for name in DIRECTIONS}
    made |= {(name, "nonfinite"): np.array(NONFINITE)[:, None] for name in DIRECTIONS}
    for name in ("to_long", "to_ulong"):
        made[name, "whole"] = np.array(WHOLE + NONFINITE)[:, None]
    one = (1, 0)
    for format, shape in FORMATS.items():
        unsound = f"nonfinite {format}"
        made["fpviz_growth", format] = with_integers(ERRORS, *shape)
        rows = [(x, one) for x in NONFINITE] + list(itertools.product([one, *NONFINITE], NONFINITE))
        made["fpviz_growth", unsound] = with_integers(rows, *shape)
        made["fpviz_cancelled", format] = with_integers(SUMS, shape[0])
        rows = [row for x in NONFINITE for row in itertools.permutations([x, one, (2**-9, 0)])]
        made["fpviz_cancelled", unsound] = with_integers(rows, shape[0])
        made["fpviz_round", format] = with_draws(ROUNDINGS, format)
        made["fpviz_round", unsound] = with_draws([(x, 2**31) for x in NONFINITE], format)
    return made


@pytest.fixture(scope="module", params=[FLOAT_FLOAT, LAX_FLOAT_FLOAT], ids=lambda each: each.name)
def precision(request):
    return request.param


@pytest.fixture(scope="module")
def results(precision):
    devices = evaluate(arguments(), precision)
    return lambda *key: [(device, values[key]) for device, values in devices.items()]


@pytest.mark.parametrize("name", DIRECTIONS)
def test_directed_conversions_round_the_whole_pair(precision, results, name):
    steps = [ulp(exact(pair), *FORMATS["float"]) for pair in FINITE]
    expected = [
        math.copysign(as_float(DIRECTIONS[name](exact(pair) / step) * step), pair[0])
        for pair, step in zip(FINITE, steps, strict=True)
    ]
    kept = precision.kept(np.array(FINITE))
    for device, values in results(name, "finite"):
        assert values[kept, 0].tobytes() == np.float32(expected)[kept].tobytes(), device
    for device, values in results(name, "nonfinite"):
        np.testing.assert_array_equal(values, NONFINITE, err_msg=device)


@pytest.mark.parametrize(("name", "type"), [("to_long", np.int64), ("to_ulong", np.uint64)])
def test_whole_numbers_saturate_and_nan_gives_zero(results, name, type):
    low, high = np.iinfo(type).min, np.iinfo(type).max
    expected = [min(max(exact(pair), low), high) for pair in WHOLE] + [high, low, 0]
    for device, values in results(name, "whole"):
        assert values.view(type)[:, 0].tolist() == expected, device


@pytest.mark.parametrize("format", FORMATS)
def test_growth_is_one_more_than_the_error_in_ulps(precision, results, format):
    cap = 2 ** FORMATS[format][0]
    ulps = [abs(exact(x) - exact(y)) / ulp(exact(y), *FORMATS[format]) for x, y in ERRORS]
    expected = np.array([min(1 + error, cap) for error in ulps], float)
    kept = precision.kept(np.array(ERRORS))
    for device, values in results("fpviz_growth", format):
        np.testing.assert_allclose(values[kept, 0], expected[kept], rtol=2**-22, err_msg=device)
    for device, values in results("fpviz_growth", f"nonfinite {format}"):
        assert values[:, 0].tolist() == [cap] * 3 + [1] * 12, device


@pytest.mark.parametrize("format", FORMATS)
def test_cancelled_bits_are_a_difference_of_exponents(precision, results, format):
    def cancelled(left, right, total):
        if math.isinf(total[0]) or not (left[0] and right[0]):
            return 0
        larger = max(abs(exact(left)), abs(exact(right)))
        return max(exponent(larger) - exponent(total[0]), 0) if total[0] else FORMATS[format][0]

    expected, kept = np.array([cancelled(*row) for row in SUMS]), precision.kept(np.array(SUMS))
    for device, values in results("fpviz_cancelled", format):
        np.testing.assert_array_equal(values.view(np.int64)[kept, 0], expected[kept], device)
    for device, values in results("fpviz_cancelled", f"nonfinite {format}"):
        assert not values.view(np.int64).any(), device


@pytest.mark.parametrize("format", FORMATS)
def test_a_draw_picks_a_neighbour_in_proportion_to_closeness(precision, results, format):
    def allowed(pair, draw):
        """One result, or two where the draw is within one count of the boundary."""
        step = ulp(exact(pair), *FORMATS[format])
        counts = abs(exact(pair)) / step * 2**32
        ulps = {(whole(counts) + draw) >> 32 for whole in (math.floor, math.ceil)}
        return [math.copysign(as_float(n * step), pair[0]).hex() for n in ulps]

    kept = np.flatnonzero(precision.kept(np.array([pair for pair, _ in ROUNDINGS])))
    expected = {row: allowed(*ROUNDINGS[row]) for row in kept}
    for device, values in results("fpviz_round", format):
        assert not values[:, 1].any(), device
        for row, choices in expected.items():
            assert float(values[row, 0]).hex() in choices, (device, ROUNDINGS[row])
    for device, values in results("fpviz_round", f"nonfinite {format}"):
        np.testing.assert_array_equal(values, NONFINITE, err_msg=device)


def test_the_helpers_compile_without_doubles():
    names = sorted({name for name, _ in arguments()})
    source = program(names, FLOAT_FLOAT) + helpers_for("fpviz_bits fpviz_draw fpviz_from_half")
    assert "evaluate" in compile_for("amdgcn-amd-amdhsa", source, FLOAT_FLOAT)
