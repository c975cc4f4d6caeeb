"""The double-double library against mpmath, exact arithmetic and the C library, on every device."""

import itertools
import math
import re
import subprocess
from fractions import Fraction

import numpy as np
import pytest
import scipy.special
from double_double_accuracy import FUNCTIONS, LARGEST, draw, errors, mp, references
from double_double_device import evaluate, library, program
from double_double_tables import spelled, tables

from fpviz import toolchain

INF, NAN = math.inf, math.nan
BOUNDS = {"exact": 0, "arithmetic": 1e-31, "power": 1e-28, "error function": 1e-28, "gamma": 1e-28}
USUAL_BOUND = 2e-31

SIZES = [0, 5e-324, 2.0**-1022, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 2.0**53, 1e300, LARGEST, INF]
SPECIAL = [NAN, *(sign * float(size) for size in SIZES for sign in (1, -1))]
INTEGERS = [0, 1, -1, 2, -2, 3, -3, 1074, -1075, 2**31 - 1, -(2**31)]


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
ON_DOUBLES = {
    name: (function, np.array(list(itertools.product(*grid)), dtype=float))
    for functions, grid in (
        (UNARY, [SPECIAL]),
        (BINARY, [SPECIAL] * 2),
        (WITH_INTEGER, [SPECIAL, INTEGERS]),
        ({"fma": fma}, [SPECIAL] * 3),
    )
    for name, function in functions.items()
}


def short_numbers(count):
    """Rows of doubles whose sums and products are doubles too."""
    rng = np.random.default_rng(1)
    return np.ldexp(rng.integers(1, 2**20, (200, count)), rng.integers(-5, 5, (200, 1))).tolist()


# Rows of operands and then the result, which must come out with no low part.
EXACT = {
    "add": [(a, b, a + b) for a, b in short_numbers(2)],
    "sub": [(a, b, a - b) for a, b in short_numbers(2)],
    "mul": [(a, b, a * b) for a, b in short_numbers(2)],
    "div": [(a * b, b, a) for a, b in short_numbers(2)],
    "fma": [(a, b, c, a * b + c) for a, b, c in short_numbers(3)]
    + [(1 + 2.0**-52, 1 - 2.0**-52, -1, -(2.0**-104)), (LARGEST, 2, -LARGEST, LARGEST)],
    "sqrt": [(a * a, a) for (a,) in short_numbers(1)] + [(5e-324, 2.0**-537)],
    "rsqrt": [(4, 0.5), (2.0**-1074, 2.0**537)],
    "cbrt": [(n**3, n) for n in range(-300, 300)] + [(5e-324, 2.0**-358)],
    "hypot": [(3 * a, 4 * a, 5 * a) for a in (1, 1001, 2.0**1000, 5e-324)] + [(0.1, 0, 0.1)],
    "exp": [(0, 1)],
    "exp2": [(n, 2.0**n) for n in range(-1074, 1024)],
    "exp10": [(n, 10**n) for n in range(23)],
    "log": [(1, 0)],
    "log2": [(2.0**n, n) for n in range(-1074, 1024)],
    "log10": [(10**n, n) for n in range(23)],
    "pow": [(-3, n, (-3) ** n) for n in range(34)]
    + [(0.1, 1, 0.1), (49, 0.5, 7), (25, 1.5, 125), (2, -1074, 5e-324), (16, 0.25, 2)],
    "pown": [(10, n, 10**n) for n in range(23)] + [(-2, 1023, -(2.0**1023)), (0.5, -3, 8)],
    "rootn": [(3**n, n, 3) for n in range(1, 34)] + [(-32, -5, -0.5), (2.0**1000, 100, 1024)],
    "cos": [(0, 1)],
    "sinpi": [(n / 2, [0, 1, 0, -1][n % 4]) for n in range(-9, 9)],
    "cospi": [(n / 2, [1, 0, -1, 0][n % 4]) for n in range(-9, 9)],
    "tanpi": [(0.25, 1), (0.75, -1), (-1.25, -1)],
    "asinpi": [(1, 0.5), (-1, -0.5)],
    "acospi": [(1, 0), (0, 0.5), (-1, 1)],
    "atanpi": [(1, 0.25), (-INF, -0.5)],
    "atan2pi": [(0.1, -0.1, 0.75), (-INF, INF, -0.25), (0, -1, 1)],
    "cosh": [(0, 1)],
    "acosh": [(1, 0)],
    "erfc": [(0, 1), (-INF, 2)],
    "tgamma": [(n + 1, math.factorial(n)) for n in range(23)],
    "lgamma": [(1, 0), (2, 0)],
}
# Double-double operands, and a result that their high parts alone would not give.
LOW_PART_DECIDES = {
    "add": ([(LARGEST, -(2.0**969)), (2.0**970, 0)], (LARGEST, 2.0**969)),
    "sub": ([(LARGEST, 2.0**969), (-(2.0**969), 0)], (INF, 0)),
    "asin": ([(1, 1e-40)], (NAN, 0)),
    "acosh": ([(1, -1e-40)], (NAN, 0)),
    "atanh": ([(1, 1e-40)], (NAN, 0)),
    "log1p": ([(-1, -1e-40)], (NAN, 0)),
    "pow": ([(-1, 0), (2.0**60, 1)], (-1, 0)),
    "powr": ([(1, -1e-40), (INF, 0)], (0, 0)),
    "sinpi": ([(1e300, -0.5)], (-1, 0)),
    "tgamma": ([(-(2.0**60), 0.5)], (0, 0)),
    "fmod": ([(3, -1e-40), (1, 0)], (1, -1e-40)),
}
WORDS = [0, 1, 2**32 - 1, 2**53 + 1, 2**63 - 1, 2**63, 2**63 + 1025, 2**64 - 1]
WORDS += np.random.default_rng(2).integers(0, 2**64, 200, dtype=np.uint64).tolist()


def without_low_parts(rows):
    return np.stack([rows, np.zeros_like(rows)], axis=-1)


@pytest.fixture(scope="module")
def arguments():
    halves = np.array([[divmod(word, 2**32)] for word in WORDS], dtype=float)
    return {
        **{(name, "drawn"): draw(name, 100) for name in FUNCTIONS},
        **{(name, "special"): without_low_parts(rows) for name, (_, rows) in ON_DOUBLES.items()},
        **{
            (name, "exact"): without_low_parts(np.array(rows, dtype=float)[:, :-1])
            for name, rows in EXACT.items()
        },
        **{(name, "low"): np.array([row], float) for name, (row, _) in LOW_PART_DECIDES.items()},
        ("from_long", "words"): halves,
        ("from_ulong", "words"): halves,
        ("add", "lopsided"): without_low_parts(np.array([[LARGEST, -5e-324], [5e-324, LARGEST]])),
    }


@pytest.fixture(scope="module")
def results(arguments):
    """Gives every device's name and results for one function and one set of arguments."""
    devices = evaluate(arguments)
    return lambda *key: [(device, values[key]) for device, values in devices.items()]


def assert_normalised(values):
    hi, lo = values.T
    np.testing.assert_array_equal(hi + lo, hi)
    np.testing.assert_array_equal(lo[~np.isfinite(hi)], 0)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_drawn_arguments_agree_with_mpmath(arguments, results, name):
    rows = arguments[name, "drawn"]
    expected = references(name, rows)
    for device, values in results(name, "drawn"):
        assert_normalised(values)
        error = errors(values, expected)
        bound = BOUNDS.get(FUNCTIONS[name].family, USUAL_BOUND)
        assert error.max() <= bound, (device, rows[error.argmax()].tolist())


@pytest.mark.parametrize("name", ON_DOUBLES)
def test_special_values_follow_opencl(results, name):
    function, rows = ON_DOUBLES[name]
    with np.errstate(all="ignore"):
        expected = np.array([function(*row) for row in rows], dtype=float)
    # Only the functions that IEEE 754 does not round correctly get some room.
    family = FUNCTIONS[name].family
    strict = family in ("exact", "remainder") or name in ("add", "sub", "mul", "div", "fdim")
    for device, values in results(name, "special"):
        assert_normalised(values)
        hi, lo = values.T
        # A low part that was rounded to half an ulp leaves both neighbours equally near.
        with np.errstate(all="ignore"):
            hi = np.where((lo != 0) & (expected - hi == 2 * lo), expected, hi)
        right = np.isclose(hi, expected, *((0, 0) if strict else (1e-15, 5e-324)), equal_nan=True)
        right &= np.isnan(expected) | (np.signbit(hi) == np.signbit(expected))
        assert right.all(), (device, np.column_stack([rows, hi, expected])[~right].tolist())


@pytest.mark.parametrize("name", EXACT)
def test_exact_results_have_no_low_part(results, name):
    expected = [[float(row[-1]), 0.0] for row in EXACT[name]]
    for device, values in results(name, "exact"):
        assert values.tolist() == expected, device


@pytest.mark.parametrize("name", LOW_PART_DECIDES)
def test_the_low_part_counts_at_the_edges(results, name):
    for device, values in results(name, "low"):
        np.testing.assert_array_equal(values[0], LOW_PART_DECIDES[name][1], err_msg=device)


@pytest.mark.parametrize(("name", "offset"), [("from_ulong", 0), ("from_long", 2**63)])
def test_long_integers_convert_exactly(results, name, offset):
    integers = [(word + offset) % 2**64 - offset for word in WORDS]
    expected = [[float(n), float(n - int(float(n)))] for n in integers]
    for device, values in results(name, "words"):
        assert values.tolist() == expected, device


def test_the_smallest_double_survives_addition_to_the_largest(results):
    for device, values in results("add", "lopsided"):
        assert values.tolist() == [[LARGEST, -5e-324], [LARGEST, 5e-324]], device


def test_constants_are_those_that_mpmath_gives():
    text = re.sub(r"\s", "", library())
    made = tables()
    assert set(re.findall(r"(dd_\w+)\[\]=", text)) <= set(made)
    for name, rows in made.items():
        found = re.search(rf"{name}(?:\[\]=\{{|\(void\)\{{returndd_make\()(.*?)[}})];", text)
        assert found[1] == re.sub(r"\s", "", spelled(rows)), name


@pytest.mark.parametrize("target", ["nvptx64-nvidia-nvcl", "amdgcn-amd-amdhsa"])
def test_the_library_compiles_for_gpus_without_a_warning(target, tmp_path):
    tools = toolchain.ensure()
    command = [tools.clang, "--no-default-config", f"--target={target}", "-nogpulib", "-S", "-O1"]
    command += ["-cl-std=CL1.2", "-Wall", "-Werror", "-Wno-bitwise-instead-of-logical"]
    command += ["-x", "cl", "-", "-o", tmp_path / "library.s"]
    run = subprocess.run(
        command,
        input=program([*FUNCTIONS, "from_long"]),
        env=tools.environment(),
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert "evaluate" in (tmp_path / "library.s").read_text()
