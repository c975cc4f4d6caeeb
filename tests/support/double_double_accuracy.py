"""Seeded arguments for each function of pairs, and its error against mpmath."""

import math
import sys
import zlib
from dataclasses import dataclass
from fractions import Fraction

import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.prec = 240


class Draws(np.random.Generator):
    """Random numbers for one function, and the precision of the operands to make of them."""

    def __init__(self, name, precision):
        super().__init__(np.random.PCG64(zlib.crc32(name.encode())))
        self.precision = precision


def exact(pair):
    return mp.fadd(pair[0], pair[1], exact=True)


def split(rng, value):
    hi = float(rng.precision.nearest(value))
    lo = float(rng.precision.nearest(value - hi))
    # A low part that was rounded up to half an ulp can make a tie.
    return (hi, lo) if rng.precision.nearest(hi + lo) == hi else (hi + 2 * lo, -lo)


def with_low_part(rng, value):
    limits = np.finfo(rng.precision.part)
    hi = float(rng.precision.nearest(min(value, float(limits.max))))
    ulp = math.ldexp(math.ulp(hi), 52 - limits.nmant)
    return hi, float(rng.precision.nearest(rng.uniform(-0.25, 0.25) * ulp))


# A range is a function from `Draws` to one operand.


def either(for_doubles, for_floats):
    return lambda rng: rng.precision.either(for_doubles, for_floats)(rng)


def between(low, high):
    return lambda rng: with_low_part(rng, rng.uniform(low, high))


def binades(low, high):
    return lambda rng: with_low_part(
        rng, math.ldexp(rng.uniform(1, 2), int(rng.integers(low, high)))
    )


def signed(positive):
    return lambda rng: tuple(rng.choice([-1.0, 1.0]) * np.array(positive(rng)))


def plain(operand):
    return lambda rng: (operand(rng)[0], 0.0)


def whole(low, high, unit=1):
    return lambda rng: split(rng, int(rng.integers(low, high + 1)) * mp.mpf(unit))


def near(centre, offset):
    return lambda rng: split(rng, exact(centre(rng)) + exact(offset(rng)))


def at(value):
    return lambda rng: (value, 0.0)


POSITIVE = either(binades(-1074, 1024), binades(-149, 128))
ANY = signed(POSITIVE)
MODERATE = signed(binades(-30, 30))
SMALL = signed(either(binades(-120, -1), binades(-60, -1)))
TINY = signed(either(binades(-1074, -900), binades(-149, -70)))
HUGE = signed(either(binades(1020, 1024), binades(124, 128)))
EDGE = signed(lambda rng: with_low_part(rng, math.inf))
HALF_ULP_OF_EDGE = signed(either(whole(1, 8, 2.0**969), whole(1, 8, 2.0**102)))
UNIT = signed(between(0, 1))
NEAR_ONE = near(at(1.0), SMALL)
UNDER_ONE = signed(near(at(-1.0), either(binades(-200, -1), binades(-70, -1))))
NEAR_TIES = near(signed(whole(0, 6, 0.5)), signed(either(binades(-120, -40), binades(-60, -15))))
WIDE_TIES = near(signed(plain(either(binades(50, 58), binades(21, 29)))), whole(-8, 8, 0.25))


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
    (plain(NEAR_ONE), plain(NEAR_ONE), plain(signed(NEAR_ONE))),
    (plain(ANY), plain(ANY), plain(ANY)),
    (plain(EDGE), plain(between(-2, 2)), plain(EDGE)),
    (binades(-9, 9), binades(-9, 9), binades(-9, 9)),
]
WHOLES = (MODERATE, ANY, NEAR_TIES, WIDE_TIES, whole(-9, 9, 0.5))
WHOLES += (signed(either(binades(50, 110), binades(21, 52))),)
LOGS = (POSITIVE, between(0, 4), NEAR_ONE, near(at(1.0), TINY))
RIGHT_ANGLES = (
    plain(whole(1, 100, mp.pi / 2)),
    plain(either(whole(1, 2**41, mp.pi / 2), whole(1, 2**16, mp.pi / 2))),
)
# Of all doubles, and of all floats, these are the closest to a multiple of pi / 2.
CLOSEST = signed(either(at(math.ldexp(6381956970095103, 797)), at(math.ldexp(16367173, 72))))
ANGLES = (between(-7, 7), ANY, signed(binades(0, 110)), EDGE, CLOSEST, *RIGHT_ANGLES)
TURNS = (between(-4, 4), SMALL, NEAR_TIES, signed(either(binades(0, 54), binades(0, 25))))
SINES = (UNIT, SMALL, UNDER_ONE, TINY)
POINTS = [(MODERATE, MODERATE), (UNIT, UNIT), (ANY, ANY), (TINY, TINY), (HUGE, HUGE)]
POWERS = [
    (between(0, 4), either(between(-500, 500), between(-70, 70))),
    (POSITIVE, between(-1, 1)),
    (between(0.7, 1.4), either(between(-2000, 2000), between(-300, 300))),
    (
        near(at(1.0), signed(either(binades(-60, -50), binades(-30, -20)))),
        signed(either(binades(45, 60), binades(15, 30))),
    ),
    (either(binades(-20, 20), binades(-4, 4)), whole(-140, 140, 0.5)),
    (POSITIVE, whole(-4, 4, 0.5)),
]
HYPERBOLIC = (between(-2, 2), between(-50, 50), either(between(-712, 712), between(-91, 91)))
HYPERBOLIC += (either(between(709, 711), between(88, 90)), SMALL, TINY)
ERRORS = (between(-1, 1), between(-10, 10), either(between(0, 28), between(0, 11)), SMALL, TINY)
GAMMAS = (between(0, 3), between(0, 25), either(between(0, 173), between(0, 37)), SMALL, TINY)
GAMMAS += (either(between(-190, -20), between(-45, -12)), near(whole(1, 2), SMALL))
GAMMAS += (near(whole(-30, -20), signed(either(binades(-200, -60), binades(-50, -20)))),)
REMAINDERS = [
    (ANY, plain(ANY)),
    (either(MODERATE, signed(binades(-9, 9))), binades(-9, 9)),
    (whole(-40, 40), whole(1, 6)),
]
REMAINDERS += [(EDGE, plain(HUGE)), (TINY, plain(TINY)), (NEAR_TIES, whole(1, 2, 0.5))]

FUNCTIONS = {
    "add": Function("arithmetic", mp.fadd, SUMS),
    "sub": Function("arithmetic", mp.fsub, SUMS),
    "mul": Function("arithmetic", mp.fmul, PRODUCTS),
    "div": Function("arithmetic", mp.fdiv, PRODUCTS),
    "fma": Function("arithmetic", rational(lambda a, b, c: a * b + c), FUSED),
    "sqrt": unary(
        "arithmetic",
        mp.sqrt,
        POSITIVE,
        NEAR_ONE,
        either(at(sys.float_info.max), at(2.0**128 - 2.0**104)),
    ),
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
    "ldexp": Function(
        "exact",
        lambda x, n: mp.ldexp(x, int(n)),
        [(ANY, either(whole(-2100, 2100), whole(-280, 280)))],
    ),
    "ilogb": unary("exact", ilogb, ANY, signed(NEAR_ONE)),
    "logb": unary("exact", ilogb, ANY, signed(NEAR_ONE)),
    "fmod": Function("remainder", rational(lambda x, y: x - int(x / y) * y), REMAINDERS),
    "remainder": Function("remainder", rational(lambda x, y: x - round(x / y) * y), REMAINDERS),
    "exp": unary(
        "exponential", mp.exp, between(-2, 2), either(between(-750, 712), between(-106, 90)), SMALL
    ),
    "exp2": unary(
        "exponential",
        lambda x: 2**x,
        between(-2, 2),
        either(between(-1080, 1026), between(-152, 130)),
        SMALL,
    ),
    "exp10": unary(
        "exponential",
        lambda x: 10**x,
        between(-2, 2),
        either(between(-326, 310), between(-47, 40)),
        SMALL,
    ),
    "expm1": unary(
        "exponential",
        mp.expm1,
        between(-1, 1),
        either(between(-90, 712), between(-40, 90)),
        SMALL,
        TINY,
    ),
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
        either(binades(1, 1024), binades(1, 128)),
        near(at(1.0), either(binades(-200, 1), binades(-70, 1))),
    ),
    "atanh": unary("hyperbolic", with_more_digits(mp.atanh), *SINES),
    "erf": unary("error function", mp.erf, *ERRORS),
    "erfc": unary("error function", mp.erfc, *ERRORS),
    "tgamma": unary("gamma", mp.gamma, *GAMMAS, between(-20, 0)),
    "lgamma": unary(
        "gamma",
        log_gamma,
        *GAMMAS,
        between(-2, 0),
        POSITIVE,
        either(binades(1012, 1016), binades(119, 123)),
    ),
}


def draw(name, count, precision):
    """`count` rows of operands from each of the function's ranges."""
    rng = Draws(name, precision)
    ranges = FUNCTIONS[name].ranges
    # Interleaved, so that the lanes of one vector take different branches.
    return np.array([[each(rng) for each in row] for _ in range(count) for row in ranges])


def references(name, rows):
    return [FUNCTIONS[name].reference(*map(exact, row)) for row in rows.tolist()]


def errors(results, expected, precision):
    limits = np.finfo(precision.part)
    overflow = 2**limits.maxexp - 2 ** (limits.maxexp - limits.nmant - 2)
    # A low part cannot be finer than the smallest number, so a few of those are not counted.
    allowance = 8 * 2.0**-126 if precision.lax else 2 * float(limits.smallest_subnormal)

    def relative_error(result, reference):
        if abs(reference) >= overflow:
            return 0.0 if result == [math.copysign(math.inf, mp.sign(reference)), 0.0] else math.inf
        if not all(map(math.isfinite, result)):
            return math.inf
        excess = abs(mp.fadd(*result) - +reference) - allowance
        if excess <= 0:
            return 0.0
        return float(excess / abs(reference)) if reference else math.inf

    pairs = zip(results.tolist(), expected, strict=True)
    return np.array([relative_error(*pair) for pair in pairs])
