"""The floating-point built-ins that the IR knows, and how each behaves numerically."""

from enum import Enum, auto

from fpviz.compiler.ir.core import Instruction


class Behaviour(Enum):
    ROUNDS = auto()  # Its exact result is, in general, not representable.
    EXACT = auto()  # It never rounds, and the reference simply applies it to its own operands.
    DECIDES = auto()  # It picks one of a few results; the reference follows the value's pick.
    REDUCES = auto()  # It decides on a multiple or a scale, and returns what is left.


def _all(behaviour: Behaviour, names: str) -> dict[str, Behaviour]:
    return dict.fromkeys(names.split(), behaviour)


FUNCTIONS = {
    **_all(
        Behaviour.ROUNDS,
        """sqrt rsqrt cbrt hypot exp exp2 exp10 expm1 log log2 log10 log1p pow powr pown rootn
        sin cos tan sincos sinpi cospi tanpi asin acos atan atan2 asinpi acospi atanpi atan2pi
        sinh cosh tanh asinh acosh atanh erf erfc tgamma lgamma ldexp fdim mad divide recip
        degrees radians mix smoothstep lgamma_r dot cross length distance normalize""",
    ),
    **_all(Behaviour.EXACT, "fabs copysign fmin fmax min max maxmag minmag clamp nextafter"),
    **_all(
        Behaviour.DECIDES,
        "floor ceil trunc round rint sign step logb ilogb isnan isinf isfinite isnormal signbit",
    ),
    **_all(Behaviour.REDUCES, "fract modf fmod remainder remquo frexp"),
}

# These take whole vectors, and the number says how many. Their operands are all the lanes.
GEOMETRIC = {"dot": 2, "cross": 2, "length": 1, "distance": 2, "normalize": 1}

# These give a second result, part 1, through a pointer.
WHOLE_SECOND_RESULT = frozenset({"frexp", "remquo", "lgamma_r"})
TWO_RESULTS = WHOLE_SECOND_RESULT | {"sincos", "fract", "modf"}

ARITHMETIC = {"fadd": "add", "fsub": "sub", "fmul": "mul", "fdiv": "div", "fma": "fma"}

ROUNDING_MODES = frozenset({"rte", "rtz", "rtp", "rtn"})

TO_WHOLE = "to_whole"  # The flag of an addition that is there to round to a whole number.
FLUSHES = "ftz"  # That of an operation that takes subnormal floats as zero, and gives none.
FULL_RANGE = "full"  # That of a `native_divide` that also takes divisors beyond 2¹²⁶.


def standard_name(name: str) -> str:
    """The function of which `native_exp`, say, is a quick approximation."""
    return name.removeprefix("native_").removeprefix("half_").removeprefix("fast_")


def behaviour(instruction: Instruction) -> Behaviour | None:
    """None for what only moves or handles bits."""
    if TO_WHOLE in instruction.flags:
        return Behaviour.DECIDES
    if instruction.op in ARITHMETIC or instruction.op == "mma":
        return Behaviour.ROUNDS
    if instruction.op == "fneg":
        return Behaviour.EXACT
    if instruction.op == "fcmp":
        return Behaviour.DECIDES
    if instruction.op == "convert":
        source, target = instruction.operands[0].type, instruction.value.type
        if not target.is_float:
            return Behaviour.DECIDES
        widens = source.is_float and source.size <= target.size and not instruction.held_format
        return Behaviour.EXACT if widens else Behaviour.ROUNDS
    if instruction.op == "math":
        if instruction.part and instruction.name in TWO_RESULTS - {"sincos"}:
            return Behaviour.DECIDES
        return FUNCTIONS[standard_name(instruction.name)]
    return None
