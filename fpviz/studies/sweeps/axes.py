"""What a sweep varies, and how people write it."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from numbers import Integral, Real
from typing import cast

from fpviz.analysis.planning.emulation import parse_emulation
from fpviz.compiler.ir.formats import parse_rounding
from fpviz.errors import Error
from fpviz.results.grid import Axis, Kind, Value
from fpviz.workload.expressions import Number, evaluate

MOST_POINTS = 400
NATIVE = "native"  # As a format or a rounding: nothing is emulated, so the point has a time.

Over = Mapping[str, str | Iterable[Value]]


def make_axes(over: Over) -> tuple[Axis, ...]:
    """Keys are NAME, define:NAME, format, format:WHERE or rounding; see `docs/how-to/sweeps.md`."""
    if not isinstance(over, Mapping) or not 1 <= len(over) <= 2:
        raise Error("A sweep takes one or two axes, each a name and its values.")
    axes = tuple(_axis(str(key).strip(), values) for key, values in over.items())
    if len({axis.dimension for axis in axes}) < len(axes):
        raise Error(f"Both axes are named {axes[0].dimension}.")
    if (count := math.prod(len(axis.values) for axis in axes)) > MOST_POINTS:
        raise Error(f"This sweep has {count:,} points, and the limit is {MOST_POINTS}.")
    return axes


def _axis(key: str, given: str | Iterable[Value]) -> Axis:
    kind, name = _meaning(key)
    try:
        if isinstance(given, str):
            given = _written(given, ranges=kind in ("param", "define"))
        elif not isinstance(given, Iterable):
            raise Error(f"{given!r} is not a list of values.")
        values = [_value(kind, each) for each in itertools.islice(given, MOST_POINTS + 1)]
        if not 0 < len(values) <= MOST_POINTS:
            raise Error(f"Give from 1 to {MOST_POINTS} values.")
        if twice := [value for at, value in enumerate(values) if value in values[:at]]:
            raise Error(f"{twice[0]} is given twice.")
    except Error as error:
        raise Error(f"Cannot sweep {key!r}: {error}") from None
    return Axis(kind, name, tuple(values))


def _meaning(key: str) -> tuple[Kind, str]:
    prefix, colon, name = re.sub("^-D", "define:", key).partition(":")
    if prefix == "format" or (prefix == "rounding" and not colon):
        return cast(Kind, prefix), name
    if not colon and key:
        return "param", key
    if prefix in ("param", "define") and name.isidentifier():
        return cast(Kind, prefix), name
    raise Error(f"Cannot sweep {key!r}: write NAME, define:NAME, format, format:WHERE or rounding.")


def _value(kind: Kind, given: object) -> Value:
    if kind in ("format", "rounding"):
        if str(given).strip().lower() == NATIVE:
            return NATIVE
        return (parse_emulation if kind == "format" else parse_rounding)(str(given)).name
    if kind == "define" and isinstance(given, str):
        # The spelling is the macro's meaning: 1, 1.0 and 1.0f have three types.
        return int(given) if re.fullmatch("0|-?[1-9][0-9]{0,17}", given) else given
    return _number(given)


def _number(given: object) -> Number:
    number = evaluate(given, {}) if isinstance(given, str) else given
    if isinstance(number, Integral) and abs(int(number)) < 2**63:
        return int(number)
    if isinstance(number, Real) and math.isfinite(number):
        return float(number)
    raise Error(f"{given!r} is not a finite number.")


def _written(text: str, ranges: bool) -> Iterator[Value]:
    # A comma inside parentheses belongs to a call, such as min(a, b).
    for item in filter(None, map(str.strip, re.split(r",(?![^()]*\))", text))):
        yield from _range(item) if ranges and ":" in item else [item]


def _range(text: str) -> Iterator[Number]:
    """FIRST:LAST, FIRST:LAST:STEP or FIRST:LAST:xFACTOR, in exact decimal steps."""
    parts = [part.strip() for part in text.split(":")]
    if len(parts) > 3:
        raise Error(f"{text!r} is not FIRST:LAST:STEP or FIRST:LAST:xFACTOR.")
    stride = parts[2] if len(parts) == 3 else "1"
    geometric = stride.startswith(("x", "X", "*"))
    numbers = [_number(part) for part in (*parts[:2], stride[geometric:])]
    value, last, step = (Fraction(repr(number)) for number in numbers)
    if geometric and not (value * last > 0 and step > 0):
        raise Error(f"In {text!r}, the ends must have one sign, and the factor must be positive.")
    first_move = value * (step - 1) if geometric else step
    if not first_move or first_move * (last - value) < 0:
        raise Error(f"{text!r} never gets from {parts[0]} to {parts[1]}.")
    whole = isinstance(numbers[0], int)
    while (last - value) * first_move >= 0:
        yield int(value) if whole and value.denominator == 1 else float(value)
        value = value * step if geometric else value + step
