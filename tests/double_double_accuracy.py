"""Seeded arguments for each double-double function, and its error against mpmath.

Run this with a number of arguments to draw from each range, to print every family's worst error.
"""

import math
import sys
import zlib
from dataclasses import dataclass
from fractions import Fraction

import mpmath
import numpy as np
from double_double_device import evaluate

mp = mpmath.mp.clone()
mp.prec = 240
LARGEST = sys.float_info.max
OVERFLOW = 2**1024 - 2**970
# A low part cannot be finer than the smallest subnormal, so a few of those are not counted.
UNDERFLOW_ALLOWANCE = mp.ldexp(2, -1074)


def exact(pair):
    return mp.fadd(pair[0], pair[1], exact=True)


def split(value):
    hi = float(value)
    return hi, float(value - hi)


def with_low_part(rng, hi):
    return hi, float(rng.uniform(-0.25, 0.25)) * math.ulp(hi)


# A range is a function from a random generator to one operand.


def between(low, high):
    return lambda rng: with_low_part(rng, rng.uniform(low, high))


def binades(low, high):
    return lambda rng: with_low_part(
        rng, math.ldexp(rng.uniform(1, 2), int(rng.integers(low, high)))
    )


def signed(positive):
    return lambda rng: tuple(rng.choice([-1.0, 1.0]) * np.array(positive(rng)))


def doubles(operand):
    return lambda rng: (operand(rng)[0], 0.0)


def whole(low, high, unit=1):
    return lambda rng: split(int(rng.integers(low, high + 1)) * mp.mpf(unit))


def near(centre, offset):
    return lambda rng: split(exact(centre(rng)) + exact(offset(rng)))


def at(value):
    return lambda rng: (value, 0.0)


POSITIVE = binades(-1074, 1024)
ANY = signed(POSITIVE)
MODERATE = signed(binades(-30, 30))
SMALL = signed(binades(-120, -1))
TINY = signed(binades(-1074, -900))
HUGE = signed(binades(1020, 1024))
EDGE = signed(lambda rng: with_low_part(rng, LARGEST))
HALF_ULP_OF_EDGE = signed(whole(1, 8, 2.0**969))
UNIT = signed(between(0, 1))
NEAR_ONE = near(at(1.0), SMALL)
UNDER_ONE = signed(near(at(-1.0), binades(-200, -1)))
NEAR_TIES = near(signed(whole(0, 6, 0.5)), signed(binades(-120, -40)))
WIDE_TIES = near(signed(doubles(binades(50, 58))), whole(-8, 8, 0.25))


@dataclass(frozen=True)
class Function:
    family: str
    reference: object
    # Each entry has one range for every operand.
    ranges: list


def unary(family, reference, *ranges):
    return Function(family, reference, [(operand,) for operand in ranges])


def rational(function):
    """Applies `function` in exact arithmetic."""

    def reference(*operands):
        fractions = (int(mp.ldexp(x, 1074)) * Fraction(1, 2**1074) for x in operands)
        result = Fraction(function(*fractions))
        return mp.mpf(result.numerator) / result.denominator

    return reference


def root(x, n):
    return mp.sign(x) * abs(x) ** (1 / n)


def log_gamma(x):
    return mp.loggamma(x).real


def ilogb(x):
    return mp.mpf(mp.frexp(x)[1] - 1)


def in_half_turns(function):
    return lambda *operands: function(*operands) / mp.pi


def with_more_digits(function):
    return mp.extraprec(1200)(function)


SUMS = [(MODERATE, MODERATE), (ANY, ANY), (HUGE, HUGE), (TINY, TINY), (EDGE, HALF_ULP_OF_EDGE)]
SUMS += [(signed(NEAR_ONE), NEAR_ONE)]
PRODUCTS = [(MODERATE, MODERATE), (ANY, ANY), (EDGE, NEAR_ONE), (TINY, TINY), (HUGE, HUGE)]
PAIRS = [(MODERATE, MODERATE), (signed(NEAR_ONE), signed(NEAR_ONE))]
FUSED = [
    (doubles(NEAR_ONE), doubles(NEAR_ONE), doubles(signed(NEAR_ONE))),
    (doubles(ANY), doubles(ANY), doubles(ANY)),
    (doubles(EDGE), doubles(between(-2, 2)), doubles(EDGE)),
    (binades(-9, 9), binades(-9, 9), binades(-9, 9)),
]
WHOLES = (MODERATE, ANY, NEAR_TIES, WIDE_TIES, whole(-9, 9, 0.5), signed(binades(50, 110)))
LOGS = (POSITIVE, between(0, 4), NEAR_ONE, near(at(1.0), TINY))
RIGHT_ANGLES = (doubles(whole(1, 100, mp.pi / 2)), doubles(whole(1, 2**41, mp.pi / 2)))
# Of all doubles, this one is the closest to a multiple of pi / 2.
CLOSEST = signed(at(math.ldexp(6381956970095103, 797)))
ANGLES = (between(-7, 7), ANY, signed(binades(0, 110)), EDGE, CLOSEST, *RIGHT_ANGLES)
TURNS = (between(-4, 4), SMALL, NEAR_TIES, signed(binades(0, 54)))
SINES = (UNIT, SMALL, UNDER_ONE, TINY)
POINTS = [(MODERATE, MODERATE), (UNIT, UNIT), (ANY, ANY), (TINY, TINY), (HUGE, HUGE)]
POWERS = [
    (between(0, 4), between(-500, 500)),
    (POSITIVE, between(-1, 1)),
    (between(0.7, 1.4), between(-2000, 2000)),
    (near(at(1.0), signed(binades(-60, -50))), signed(binades(45, 60))),
    (binades(-20, 20), whole(-140, 140, 0.5)),
    (POSITIVE, whole(-4, 4, 0.5)),
]
HYPERBOLIC = (between(-2, 2), between(-50, 50), between(-712, 712), between(709, 711), SMALL, TINY)
ERRORS = (between(-1, 1), between(-10, 10), between(0, 28), SMALL, TINY)
GAMMAS = (between(0, 3), between(0, 25), between(0, 173), SMALL, TINY, between(-190, -20))
GAMMAS += (near(whole(1, 2), SMALL), near(whole(-30, -20), signed(binades(-200, -60))))
REMAINDERS = [(ANY, doubles(ANY)), (MODERATE, binades(-9, 9)), (whole(-40, 40), whole(1, 6))]
REMAINDERS += [(EDGE, doubles(HUGE)), (TINY, doubles(TINY)), (NEAR_TIES, whole(1, 2, 0.5))]

FUNCTIONS = {
    "add": Function("arithmetic", mp.fadd, SUMS),
    "sub": Function("arithmetic", mp.fsub, SUMS),
    "mul": Function("arithmetic", mp.fmul, PRODUCTS),
    "div": Function("arithmetic", mp.fdiv, PRODUCTS),
    "fma": Function("arithmetic", rational(lambda a, b, c: a * b + c), FUSED),
    "sqrt": unary("arithmetic", mp.sqrt, POSITIVE, NEAR_ONE, at(LARGEST)),
    "fdim": Function("arithmetic", lambda a, b: max(a - b, mp.zero), SUMS),
    "degrees": unary("arithmetic", mp.degrees, ANY),
    "radians": unary("arithmetic", mp.radians, ANY),
    "neg": unary("exact", lambda x: mp.fneg(x, exact=True), ANY),
    "fabs": unary("exact", abs, ANY),
    "copysign": Function("exact", lambda a, b: abs(a) * mp.sign(b), PAIRS),
    "fmin": Function("exact", min, PAIRS),
    "fmax": Function("exact", max, PAIRS),
    "minmag": Function("exact", lambda *x: min(x, key=lambda v: (abs(v), v)), PAIRS),
    "maxmag": Function("exact", lambda *x: max(x, key=lambda v: (abs(v), v)), PAIRS),
    "less": Function("exact", lambda a, b: mp.mpf(a < b), PAIRS),
    "less_equal": Function("exact", lambda a, b: mp.mpf(a <= b), PAIRS),
    "equal": Function("exact", lambda a, b: mp.mpf(a == b), PAIRS),
    "floor": unary("exact", rational(math.floor), *WHOLES),
    "ceil": unary("exact", rational(math.ceil), *WHOLES),
    "trunc": unary("exact", rational(math.trunc), *WHOLES),
    "rint": unary("exact", rational(round), *WHOLES),
    "round": unary("exact", rational(lambda x: int(2 * x) - int(x)), *WHOLES),
    "ldexp": Function("exact", lambda x, n: mp.ldexp(x, int(n)), [(ANY, whole(-2100, 2100))]),
    "ilogb": unary("exact", ilogb, ANY, signed(NEAR_ONE)),
    "logb": unary("exact", ilogb, ANY, signed(NEAR_ONE)),
    "fmod": Function("remainder", rational(lambda x, y: x - int(x / y) * y), REMAINDERS),
    "remainder": Function("remainder", rational(lambda x, y: x - round(x / y) * y), REMAINDERS),
    "exp": unary("exponential", mp.exp, between(-2, 2), between(-750, 712), SMALL),
    "exp2": unary("exponential", lambda x: 2**x, between(-2, 2), between(-1080, 1026), SMALL),
    "exp10": unary("exponential", lambda x: 10**x, between(-2, 2), between(-326, 310), SMALL),
    "expm1": unary("exponential", mp.expm1, between(-1, 1), between(-90, 712), SMALL, TINY),
    "log": unary("logarithm", with_more_digits(mp.log), *LOGS),
    "log2": unary("logarithm", with_more_digits(lambda x: mp.log(x, 2)), *LOGS),
    "log10": unary("logarithm", with_more_digits(mp.log10), *LOGS),
    "log1p": unary("logarithm", with_more_digits(mp.log1p), POSITIVE, *SINES),
    "pow": Function("power", mp.power, [*POWERS, (between(-4, 0), whole(-300, 300))]),
    "powr": Function("power", mp.power, POWERS),
    "pown": Function(
        "power",
        mp.power,
        [(MODERATE, whole(-70, 70)), (signed(NEAR_ONE), whole(-(2**31), 2**31 - 1))],
    ),
    "rootn": Function(
        "power",
        root,
        [(POSITIVE, whole(1, 70)), (POSITIVE, whole(-3000, -1)), (ANY, signed(at(5.0)))],
    ),
    "cbrt": unary("power", lambda x: root(x, mp.mpf(3)), ANY),
    "rsqrt": unary("power", lambda x: 1 / mp.sqrt(x), POSITIVE),
    "hypot": Function("power", mp.hypot, POINTS),
    "sin": unary("trigonometric", mp.sin, *ANGLES),
    "cos": unary("trigonometric", mp.cos, *ANGLES),
    "tan": unary("trigonometric", mp.tan, *ANGLES),
    "sinpi": unary("trigonometric", mp.sinpi, *TURNS, ANY),
    "cospi": unary("trigonometric", mp.cospi, *TURNS, ANY),
    "tanpi": unary("trigonometric", lambda x: mp.sinpi(x) / mp.cospi(x), *TURNS),
    "asin": unary("inverse trigonometric", mp.asin, *SINES),
    "acos": unary("inverse trigonometric", with_more_digits(mp.acos), *SINES),
    "atan": unary("inverse trigonometric", mp.atan, between(-3, 3), ANY),
    "atan2": Function("inverse trigonometric", mp.atan2, POINTS),
    "asinpi": unary("inverse trigonometric", in_half_turns(mp.asin), *SINES),
    "acospi": unary("inverse trigonometric", in_half_turns(with_more_digits(mp.acos)), *SINES),
    "atanpi": unary("inverse trigonometric", in_half_turns(mp.atan), between(-3, 3), ANY),
    "atan2pi": Function("inverse trigonometric", in_half_turns(mp.atan2), POINTS),
    "sinh": unary("hyperbolic", mp.sinh, *HYPERBOLIC),
    "cosh": unary("hyperbolic", mp.cosh, *HYPERBOLIC),
    "tanh": unary("hyperbolic", mp.tanh, *HYPERBOLIC),
    "asinh": unary("hyperbolic", mp.asinh, between(-3, 3), ANY, signed(binades(-70, 70))),
    "acosh": unary(
        "hyperbolic",
        with_more_digits(mp.acosh),
        binades(1, 70),
        binades(1, 1024),
        near(at(1.0), binades(-200, 1)),
    ),
    "atanh": unary("hyperbolic", with_more_digits(mp.atanh), *SINES),
    "erf": unary("error function", mp.erf, *ERRORS),
    "erfc": unary("error function", mp.erfc, *ERRORS),
    "tgamma": unary("gamma", mp.gamma, *GAMMAS, between(-20, 0)),
    "lgamma": unary("gamma", log_gamma, *GAMMAS, between(-2, 0), POSITIVE, binades(1012, 1016)),
}


def draw(name, count):
    """`count` rows of operands from each of the function's ranges."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    ranges = FUNCTIONS[name].ranges
    # Interleaved, so that the lanes of one vector take different branches.
    return np.array([[each(rng) for each in row] for _ in range(count) for row in ranges])


def references(name, rows):
    return [FUNCTIONS[name].reference(*map(exact, row)) for row in rows.tolist()]


def relative_error(result, reference):
    if abs(reference) >= OVERFLOW:
        return 0.0 if result == [math.copysign(math.inf, mp.sign(reference)), 0.0] else math.inf
    if not all(map(math.isfinite, result)):
        return math.inf
    excess = abs(mp.fadd(*result) - +reference) - UNDERFLOW_ALLOWANCE
    if excess <= 0:
        return 0.0
    return float(excess / abs(reference)) if reference else math.inf


def errors(results, expected):
    return np.array(
        [relative_error(*pair) for pair in zip(results.tolist(), expected, strict=True)]
    )


def main(count):
    arguments = {(name, "drawn"): draw(name, count) for name in FUNCTIONS}
    devices = evaluate(arguments)
    worst = {}
    for (name, label), rows in arguments.items():
        expected = references(name, rows)
        error = max(errors(results[name, label], expected).max() for results in devices.values())
        family = FUNCTIONS[name].family
        worst[family] = max(worst.get(family, (0.0, "")), (error, name))
    print(*devices, sep="\n")
    for family, (error, name) in worst.items():
        print(f"{family:24}{error:.1e}  {name if error else ''}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
