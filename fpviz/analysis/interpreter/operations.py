"""What each operation of the IR does to Python's integers and to MPFR's numbers."""

import operator
from collections.abc import Callable
from typing import Any

import gmpy2
import numpy as np

from fpviz.compiler.ir.core import Instruction, Type
from fpviz.errors import Error

Operation = Callable[..., Any]


class Bits(int):
    """A float's bits, which keep its number for as long as they are only copied."""

    number: Any


def bits_of(number: Any, type: Type) -> int:
    with np.errstate(over="ignore"):
        bits = np.array(float(number), type.numpy)
    if float(bits) == number or gmpy2.is_nan(number):
        return int(bits.view(f"u{type.size}"))
    kept = Bits(bits.view(f"u{type.size}"))
    kept.number = number
    return kept


def number_of(bits: int, type: Type) -> Any:
    if isinstance(bits, Bits):
        return bits.number
    return gmpy2.mpfr(float(np.array(bits, f"u{type.size}").view(type.numpy)))


def _of_half_turns(function: Operation) -> Operation:
    return lambda x: function(gmpy2.fmod(x, 2) * gmpy2.const_pi())


def _in_half_turns(function: Operation) -> Operation:
    return lambda *operands: function(*operands) / gmpy2.const_pi()


def _extreme(first: Operation, second: Operation) -> Operation:
    """For `maxmag` and `minmag`."""
    return lambda x, y: x if first(abs(x), abs(y)) else y if first(abs(y), abs(x)) else second(x, y)


_SAME_NAMES = """sqrt cbrt hypot exp exp2 exp10 expm1 log log2 log10 log1p sin cos tan asin acos
    atan atan2 sinh cosh tanh asinh acosh atanh erf erfc degrees radians fmod remainder
    rint""".split()
_MATH: dict[str, Operation] = {
    **{name: getattr(gmpy2, name) for name in _SAME_NAMES},
    **{f"{n}pi": _of_half_turns(getattr(gmpy2, n)) for n in ("sin", "cos", "tan")},
    **{f"{n}pi": _in_half_turns(getattr(gmpy2, n)) for n in ("asin", "acos", "atan", "atan2")},
    **{name: getattr(gmpy2, f"rint_{name}") for name in ("floor", "ceil", "trunc", "round")},
    **dict.fromkeys(("pow", "pown"), operator.pow),
    "powr": lambda x, y: x**y if x >= 0 else gmpy2.nan(),
    "rootn": lambda x, n: gmpy2.rootn(x, abs(n)) ** (1 if n > 0 else -1),
    "rsqrt": gmpy2.rec_sqrt,
    "tgamma": gmpy2.gamma,
    "lgamma": lambda x: gmpy2.lgamma(x)[0],
    "ldexp": lambda x, n: x * gmpy2.exp2(n),
    "fdim": lambda x, y: gmpy2.mpfr(0) if x <= y else x - y,
    "fabs": abs,
    "copysign": gmpy2.copy_sign,
    "fmin": gmpy2.minnum,
    "fmax": gmpy2.maxnum,
    "maxmag": _extreme(operator.gt, gmpy2.maxnum),
    "minmag": _extreme(operator.lt, gmpy2.minnum),
    "ilogb": lambda x: (gmpy2.get_exp(x) - 1) % 2**32,
    "logb": lambda x: (
        gmpy2.mpfr(gmpy2.get_exp(x) - 1) if gmpy2.is_regular(x) else gmpy2.log(abs(x))
    ),
    "isnan": gmpy2.is_nan,
    "isinf": gmpy2.is_infinite,
    "isfinite": gmpy2.is_finite,
    "signbit": gmpy2.is_signed,
}
_ARITHMETIC: dict[str, Operation] = {
    "fadd": operator.add,
    "fsub": operator.sub,
    "fmul": operator.mul,
    "fdiv": operator.truediv,
    "fneg": operator.neg,
    "fma": gmpy2.fma,
}


def _quotient(a: int, b: int) -> int:
    """As C's, toward zero. What a division by zero gives is not defined."""
    size = abs(a) // abs(b) if b else 0
    return size if (a < 0) == (b < 0) else -size


INTEGER_OPERATIONS: dict[str, Operation] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor")},
    **dict.fromkeys(("zext", "sext", "trunc"), int),
    "and": operator.and_,
    "or": operator.or_,
    "div": _quotient,
    "rem": lambda a, b: a - b * _quotient(a, b),
    "shl": lambda a, b: a << (b & 63),
    "lshr": lambda a, b: a >> (b & 63),
    "ashr": lambda a, b: a >> (b & 63),
    "min": min,
    "max": max,
    "clamp": lambda a, low, high: min(max(a, low), high),
    "abs": abs,
    "abs_diff": lambda a, b: abs(a - b),
    "mul24": operator.mul,
    "mad24": lambda a, b, c: a * b + c,
}


def beyond(instruction: Instruction, construct: str) -> Error:
    at = instruction.location
    return Error(f"{construct}, on line {at.line}, cannot be run there", at.file, at.line)


def signed(bits: int, type: Type) -> int:
    return bits - (bits >> (type.bits - 1) << type.bits)


def operation_of(instruction: Instruction) -> Operation:
    """For what touches no memory. One that is beyond it raises `Error` only if it is run."""
    op, name, type = instruction.op, instruction.name, instruction.value.type
    types = [operand.type for operand in instruction.operands]
    if op == "select":
        return lambda condition, chosen, other: chosen if condition else other
    if op == "copy" or (op == "convert" and type.is_float and types[0].is_float):
        return lambda value: value
    if op == "bitcast":
        return lambda x: number_of(x, type) if type.is_float else bits_of(x, types[0])
    if op == "convert":
        return _conversion(types[0], type, "signed" in instruction.flags)
    if op in ("icmp", "fcmp"):
        return _comparison(name, types[0])
    if op in _ARITHMETIC:
        return _ARITHMETIC[op]
    if op == "math" and name in ("pown", "rootn", "ldexp"):
        return lambda x, n: _MATH[name](x, signed(n, types[1]))
    if op == "math" and name in _MATH and not instruction.part:
        return _MATH[name]
    if name == "fpviz_whole_low":  # A whole number is exact here without its help.
        return lambda *_: 0
    if op != "math" and (name or op) in INTEGER_OPERATIONS:
        return _on_integers(instruction, types[0])

    def refuse(*_: Any) -> None:
        raise beyond(instruction, f"`{name or op}`")

    return refuse


def _on_integers(instruction: Instruction, type: Type) -> Operation:
    function = INTEGER_OPERATIONS[instruction.name or instruction.op]
    mask = 2**instruction.value.type.bits - 1
    # The sign matters to no other operation.
    has_sign = instruction.op in ("ashr", "sext") or (
        "signed" in instruction.flags and instruction.op in ("div", "rem", "builtin")
    )

    def compute(*operands: int) -> int:
        if any(isinstance(operand, Bits) for operand in operands):
            raise beyond(instruction, "arithmetic on a float's bits")
        if has_sign:
            operands = tuple(signed(operand, type) for operand in operands)
        return int(function(*operands) & mask)

    return compute


def _conversion(source: Type, target: Type, has_sign: bool) -> Operation:
    if target.is_float:
        return lambda bits: gmpy2.mpfr(signed(bits, source) if has_sign else int(bits))
    low = -(2 ** (target.bits - 1)) if has_sign else 0
    high = low + 2**target.bits - 1
    return lambda x: 0 if gmpy2.is_nan(x) else int(min(max(x, low), high)) % 2**target.bits


def _comparison(predicate: str, type: Type) -> Operation:
    if predicate in ("ord", "uno"):
        return lambda x, y: gmpy2.is_unordered(x, y) == (predicate == "uno")
    relation = getattr(operator, predicate[-2:])
    if type.is_float:
        return lambda x, y: predicate[0] == "u" if gmpy2.is_unordered(x, y) else relation(x, y)
    if predicate[0] == "s":
        return lambda a, b: relation(signed(a, type), signed(b, type))
    return relation  # type: ignore[no-any-return]
