"""Double-double and float-float against mpmath, fractions and the C library, on every device."""

import itertools
import math
import re
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
import scipy.special

from fpviz.compiler.render.library import helpers_for
from tests.support.double_double_accuracy import FUNCTIONS, draw, errors, mp, references
from tests.support.double_double_device import (
    DOUBLE_DOUBLE,
    FLOAT_FLOAT,
    PRECISIONS,
    as_pairs,
    compile_for,
    evaluate,
    program,
)
from tests.support.double_double_tables import spelled, tables
from tests.support.engine import slow_but

INF, NAN = math.inf, math.nan
# For double-double and for float-float.
BOUNDS = {
    "exact": (0, 0),
    "arithmetic": (1e-31, 2**-45),
    "power": (1e-28, 2**-39),
    "error function": (1e-28, 2**-39),
    "gamma": (1e-28, 2**-39),
}
USUAL_BOUNDS = (2e-31, 2**-44)


def extremes(precision):
    """A part's significant bits, and its smallest and largest sizes."""
    limits = np.finfo(precision.part)
    return limits.nmant + 1, float(limits.smallest_subnormal), float(limits.max)


def fma(a, b, c):
    if not (math.isfinite(a) and math.isfinite(b)) or a == 0 or b == 0:
        return a * b + c
    if not math.isfinite(c):
        return c
    result = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(result)
    except OverflowError:
        return INF if result > 0 else -INF


def powr(x, y):
    undefined = (y == 0 and x in (0, INF)) or (x == 1 and math.isinf(y))
    return NAN if undefined or not x >= 0 or math.isnan(y) else np.power(abs(x), y)


def rootn(x, n):
    if n == 0 or (x < 0 and n % 2 == 0):
        return NAN
    size = float(mp.mpf(abs(x)) ** (1 / mp.mpf(n))) if 0 < abs(x) < INF else abs(x) ** np.sign(n)
    return math.copysign(size, x) if n % 2 else size


def sinpi(x):
    return float(mp.sinpi(x)) or math.copysign(0, x) if math.isfinite(x) else NAN


def cospi(x):
    return float(mp.cospi(x)) if math.isfinite(x) else NAN


def tanpi(x):
    if x % 1 == 0:
        return math.copysign(0, x if x % 2 == 0 else -x)
    if x % 1 == 0.5:
        return INF if math.floor(x) % 2 == 0 else -INF
    return sinpi(x) / cospi(x)


def fmin(x, y):
    return y if y < x or math.isnan(x) else x


def fmax(x, y):
    return y if x < y or math.isnan(x) else x


def remainder(x, y):
    return NAN if math.isinf(x) or y == 0 else math.remainder(x, y)


def lgamma(x):
    if abs(x) == INF or (x <= 0 and x % 1 == 0):
        return INF
    return float(mp.loggamma(x).real)


def tgamma(x):
    if x == 0:
        return 1 / x
    return NAN if x == -INF or (x < 0 and x % 1 == 0) else scipy.special.gamma(x)


# What each function gives for doubles. The C library's special cases are also OpenCL's; the
# functions that C lacks follow section 7.5.1 of the OpenCL 1.2 specification.
SAME_IN_NUMPY = "sqrt fabs floor ceil trunc rint exp exp2 expm1 log log2 log10 log1p cbrt sin cos"
SAME_IN_NUMPY += " tan sinh cosh tanh asin acos atan asinh acosh atanh degrees radians"
UNARY = {name: getattr(np, name) for name in SAME_IN_NUMPY.split()} | {
    "neg": np.negative,
    "round": lambda x: np.copysign(np.floor(abs(x)) + (abs(x) % 1 >= 0.5), x),
    "logb": lambda x: math.frexp(x)[1] - 1 if 0 < abs(x) < INF else np.log2(abs(x)),
    "exp10": lambda x: 10**x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sinpi": sinpi,
    "cospi": cospi,
    "tanpi": tanpi,
    "asinpi": lambda x: np.asin(x) / np.pi,
    "acospi": lambda x: np.acos(x) / np.pi,
    "atanpi": lambda x: np.atan(x) / np.pi,
    "erf": math.erf,
    "erfc": math.erfc,
    "lgamma": lgamma,
    "tgamma": tgamma,
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "less": np.less,
    "less_equal": np.less_equal,
    "equal": np.equal,
    "copysign": np.copysign,
    "fmin": fmin,
    "fmax": fmax,
    "minmag": lambda x, y: x if abs(x) < abs(y) else y if abs(y) < abs(x) else fmin(x, y),
    "maxmag": lambda x, y: x if abs(x) > abs(y) else y if abs(y) > abs(x) else fmax(x, y),
    "fdim": lambda x, y: 0.0 if x <= y else x - y,
    "fmod": np.fmod,
    "remainder": remainder,
    "pow": lambda x, y: x**y,
    "powr": powr,
    "hypot": np.hypot,
    "atan2": np.atan2,
    "atan2pi": lambda y, x: np.atan2(y, x) / np.pi,
}
WITH_INTEGER = {"ldexp": lambda x, n: np.ldexp(x, int(n)), "pown": BINARY["pow"], "rootn": rootn}
ON_PARTS = UNARY | BINARY | WITH_INTEGER | {"fma": fma}


def special_rows(name, precision):
    digits, least, largest = extremes(precision)
    sizes = [0, least, least * 2 ** (digits - 1), 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 2**digits]
    sizes += [precision.either(1e300, 1e35), largest, INF]
    special = precision.nearest([NAN, *(sign * float(size) for size in sizes for sign in (1, -1))])
    integers = [0, 1, -1, 2, -2, 3, -3, *precision.either((1074, -1075), (149, -150))]
    grid = [special] * (1 if name in UNARY else 2 if name in BINARY else 3)
    if name in WITH_INTEGER:
        grid = [special, [*integers, 2**31 - 1, -(2**31)]]
    return np.array(list(itertools.product(*grid)), dtype=float)


def exact_cases(precision):
    """Rows of operands and then the result, which must come out with no low part."""
    digits, least, largest = extremes(precision)
    low, high = precision.either((-1074, 1024), (-149, 128))
    # How many powers of ten and of three, and how many factorials, fit in one part.
    tens, threes, factorials = precision.either((23, 34, 23), (11, 16, 14))
    tenth, epsilon = float(precision.nearest(0.1)), 2.0 ** (1 - digits)

    def short_numbers(count):
        rng = np.random.default_rng(1)
        whole = rng.integers(1, 2 ** precision.either(20, 9), (200, count))
        return np.ldexp(whole, rng.integers(-5, 5, (200, 1))).tolist()

    cases = {
        "add": [(a, b, a + b) for a, b in short_numbers(2)],
        "sub": [(a, b, a - b) for a, b in short_numbers(2)],
        "mul": [(a, b, a * b) for a, b in short_numbers(2)],
        "div": [(a * b, b, a) for a, b in short_numbers(2)],
        "fma": [(a, b, c, a * b + c) for a, b, c in short_numbers(3)]
        + [(1 + epsilon, 1 - epsilon, -1, -(epsilon**2)), (largest, 2, -largest, largest)],
        "sqrt": [(a * a, a) for (a,) in short_numbers(1)]
        + [(4.0 ** -(-low // 2), 2.0 ** -(-low // 2))],
        "rsqrt": [(4, 0.5), (4.0 ** -(-low // 2), 2.0 ** (-low // 2))],
        "cbrt": [(n**3, n) for n in range(-255, 256)]
        + [(8.0 ** -(-low // 3), 2.0 ** -(-low // 3))],
        "hypot": [(3 * a, 4 * a, 5 * a) for a in (1, 1001, 2.0 ** (high - 24), least)]
        + [(tenth, 0, tenth)],
        "exp": [(0, 1)],
        "exp2": [(n, 2.0**n) for n in range(low, high)],
        "exp10": [(n, 10**n) for n in range(tens)],
        "log": [(1, 0)],
        "log2": [(2.0**n, n) for n in range(low, high)],
        "log10": [(10**n, n) for n in range(tens)],
        "pow": [(-3, n, (-3) ** n) for n in range(threes)]
        + [(tenth, 1, tenth), (49, 0.5, 7), (25, 1.5, 125), (2, low, least), (16, 0.25, 2)],
        "pown": [(10, n, 10**n) for n in range(tens)]
        + [(-2, high - 1, -(2.0 ** (high - 1))), (0.5, -3, 8)],
        "rootn": [(3**n, n, 3) for n in range(1, threes)]
        + [(-32, -5, -0.5), (2.0 ** (high // 100 * 100), 100, 2 ** (high // 100))],
        "cos": [(0, 1)],
        "sinpi": [(n / 2, [0, 1, 0, -1][n % 4]) for n in range(-9, 9)],
        "cospi": [(n / 2, [1, 0, -1, 0][n % 4]) for n in range(-9, 9)],
        "tanpi": [(0.25, 1), (0.75, -1), (-1.25, -1)],
        "asinpi": [(1, 0.5), (-1, -0.5)],
        "acospi": [(1, 0), (0, 0.5), (-1, 1)],
        "atanpi": [(1, 0.25), (-INF, -0.5)],
        "atan2pi": [(tenth, -tenth, 0.75), (-INF, INF, -0.25), (0, -1, 1)],
        "cosh": [(0, 1)],
        "acosh": [(1, 0)],
        "erfc": [(0, 1), (-INF, 2)],
        "tgamma": [(n + 1, math.factorial(n)) for n in range(factorials)],
        "lgamma": [(1, 0), (2, 0)],
    }
    arrays = {name: np.array(rows, dtype=float) for name, rows in cases.items()}
    return {name: rows[precision.kept(rows)] for name, rows in arrays.items()}


def low_part_cases(precision):
    """Operands, and a result that their high parts alone would not give."""
    digits, _, largest = extremes(precision)
    quarter_ulp, speck = precision.either((2.0**969, 2.0**-133), (2.0**102, 2.0**-70))
    big = 2.0 ** (digits + 7)
    return {
        "add": ([(largest, -quarter_ulp), (2 * quarter_ulp, 0)], (largest, quarter_ulp)),
        "sub": ([(largest, quarter_ulp), (-quarter_ulp, 0)], (INF, 0)),
        "asin": ([(1, speck)], (NAN, 0)),
        "acosh": ([(1, -speck)], (NAN, 0)),
        "atanh": ([(1, speck)], (NAN, 0)),
        "log1p": ([(-1, -speck)], (NAN, 0)),
        "pow": ([(-1, 0), (big, 1)], (-1, 0)),
        "powr": ([(1, -speck), (INF, 0)], (0, 0)),
        "sinpi": ([(quarter_ulp, -0.5)], (-1, 0)),
        "tgamma": ([(-big, 0.5)], (0, 0)),
        "fmod": ([(3, -speck), (1, 0)], (1, -speck)),
    }


WORDS = [0, 1, 2**32 - 1, 2**53 + 1, 2**63 - 1, 2**63, 2**63 + 1025, 2**64 - 1]
WORDS += [2**62 + 3 * 2**38 - 1]  # Its low float rounds up to a tie.
WORDS += np.random.default_rng(2).integers(0, 2**64, 200, dtype=np.uint64).tolist()
WORDS += [word >> 17 for word in WORDS]
INTEGERS = [(word + 2**31) % 2**32 - 2**31 for word in WORDS] + [2**31 - 1, -(2**31)]


def in_pairs(values, precision):
    hi = precision.nearest(values)
    with np.errstate(invalid="ignore"):
        return np.stack([hi, np.where(np.isfinite(hi), values - hi, 0)], axis=-1)


def lopsided(precision):
    _, least, largest = extremes(precision)
    least *= 2**23 if precision.lax else 1
    return np.array([[largest, -least], [largest, least]])


@cache
def drawn(name, part):
    """Operands and their true results, which both float-float builds share."""
    precision = DOUBLE_DOUBLE if part is np.float64 else FLOAT_FLOAT
    rows = draw(name, precision.either(100, 30), precision)
    return rows, np.array(references(name, rows))


@pytest.fixture(
    scope="module",
    params=slow_but(PRECISIONS, DOUBLE_DOUBLE, FLOAT_FLOAT),
    ids=lambda precision: precision.name,
)
def precision(request):
    return request.param


@pytest.fixture(scope="module")
def results(precision):
    """Gives every device's name and results for one function and one set of arguments."""
    values = {(name, "special"): special_rows(name, precision) for name in ON_PARTS}
    values |= {(name, "exact"): rows[:, :-1] for name, rows in exact_cases(precision).items()}
    values["add", "lopsided"] = lopsided(precision)
    values["from_int", "words"] = np.array(INTEGERS, float)[:, None]
    arguments = {key: in_pairs(rows, precision) for key, rows in values.items()}
    arguments |= {(name, "drawn"): drawn(name, precision.part)[0] for name in FUNCTIONS}
    for name, (row, _) in low_part_cases(precision).items():
        arguments[name, "low"] = np.array([row], float)
    for name in ("from_long", "from_ulong"):
        arguments[name, "words"] = as_pairs(WORDS, precision)[:, None]
    devices = evaluate(arguments, precision)
    return lambda *key: [(device, values[key]) for device, values in devices.items()]


def assert_normalised(values):
    hi, lo = values.T
    np.testing.assert_array_equal(hi + lo, hi)
    np.testing.assert_array_equal(lo[~np.isfinite(hi)], 0)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_drawn_arguments_agree_with_mpmath(precision, results, name):
    rows, expected = drawn(name, precision.part)
    kept = precision.kept(rows)
    bound = precision.either(*BOUNDS.get(FUNCTIONS[name].family, USUAL_BOUNDS))
    for device, values in results(name, "drawn"):
        assert_normalised(values[kept])
        error = errors(values[kept], expected[kept], precision)
        assert error.max() <= bound, (device, rows[kept][error.argmax()].tolist())


@pytest.mark.parametrize("name", ON_PARTS)
def test_special_values_follow_opencl(precision, results, name):
    rows = special_rows(name, precision)
    with np.errstate(all="ignore"):
        expected = precision.nearest([ON_PARTS[name](*row) for row in rows])
    table = np.column_stack([rows, expected])
    kept = precision.kept(table)
    table, expected = table[kept], expected[kept]
    # Only the functions that IEEE 754 does not round correctly get some room.
    family = FUNCTIONS[name].family
    strict = family in ("exact", "remainder") or name in ("add", "sub", "mul", "div", "fdim")
    room = (0, 0) if strict else precision.either((1e-15, 5e-324), (2**-23, 2**-149))
    if precision.lax and family != "exact":
        room = (room[0], 2**-126)  # A correction that is smaller than this is flushed.
    for device, values in results(name, "special"):
        assert_normalised(values[kept])
        hi, lo = values[kept].astype(float).T
        # A low part that was rounded to half an ulp leaves both neighbours equally near.
        with np.errstate(all="ignore"):
            hi = np.where((lo != 0) & (expected - hi == 2 * lo), expected, hi)
        right = np.isclose(hi, expected, *room, equal_nan=True)
        right &= np.isnan(expected) | (np.signbit(hi) == np.signbit(expected))
        assert right.all(), (device, np.column_stack([table, hi])[~right].tolist())


@pytest.mark.parametrize("name", exact_cases(DOUBLE_DOUBLE))
def test_exact_results_have_no_low_part(precision, results, name):
    expected = [[row[-1], 0.0] for row in exact_cases(precision)[name].tolist()]
    for device, values in results(name, "exact"):
        assert values.tolist() == expected, device


@pytest.mark.parametrize("name", low_part_cases(DOUBLE_DOUBLE))
def test_the_low_part_counts_at_the_edges(precision, results, name):
    for device, values in results(name, "low"):
        np.testing.assert_array_equal(values[0], low_part_cases(precision)[name][1], err_msg=device)


@pytest.mark.parametrize(
    ("name", "integers"),
    [
        ("from_ulong", WORDS),
        ("from_long", [(word + 2**63) % 2**64 - 2**63 for word in WORDS]),
        ("from_int", INTEGERS),
    ],
)
def test_integers_convert_exactly_where_they_fit(precision, results, name, integers):
    digits = extremes(precision)[0]
    for device, values in results(name, "words"):
        assert_normalised(values)
        for n, (hi, lo) in zip(integers, values.tolist(), strict=True):
            assert hi == mp.fadd(n, 0, prec=digits), (device, n)
            assert abs(n - int(hi) - int(lo)) <= abs(n) >> (2 * digits), (device, n)


def test_the_smallest_number_survives_addition_to_the_largest(precision, results):
    for device, values in results("add", "lopsided"):
        assert values.tolist() == lopsided(precision).tolist(), device


def test_constants_are_those_that_mpmath_gives():
    text = re.sub(r"\s", "", helpers_for(" ".join(f"dd_{name}" for name in FUNCTIONS)))
    made = tables()
    assert set(re.findall(r"(dd_\w+)\[\]=", text)) <= set(made)
    for name, rows in made.items():
        found = re.search(rf"{name}(?:\[\]=\{{|\(void\)\{{returndd_make\()(.*?)[}})];", text)
        assert found[1] == re.sub(r"\s", "", spelled(rows)), name


@pytest.mark.parametrize("target", ["nvptx64-nvidia-nvcl", "amdgcn-amd-amdhsa"])
@pytest.mark.parametrize("built", [DOUBLE_DOUBLE, FLOAT_FLOAT], ids=lambda each: each.name)
def test_the_library_compiles_for_gpus_without_a_warning(built, target):
    assembly = compile_for(target, program([*FUNCTIONS, "from_long"], built), built)
    assert "evaluate" in assembly
