"""Arithmetic on parameters and indices, by a walk over the syntax tree with bounded cost.

Values are Python numbers, whose integers are exact, or NumPy arrays, whose integers never wrap.
"""

import ast
import functools
import inspect
import keyword
import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fpviz.errors import Error
from fpviz.numerals import ungrouped
from fpviz.workload.messages import suggest

Number = int | float
Quantity = int | float | str  # A number, or an expression that gives one.
Functions = Mapping[str, Callable[..., Any]]

MAX_LENGTH = 1000
_MAX_DEPTH = 100
_MAX_BITS = 1024  # No double is larger.

_CONSTANTS = {"pi": math.pi, "inf": math.inf, "nan": math.nan}
_OPERATORS: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
# Kernels have arguments named `lambda` and `in`, so Python's keywords must serve as names.
_KEYWORD = re.compile(
    rf"\b({'|'.join(sorted(set(keyword.kwlist) - {'if', 'else', 'and', 'or', 'not'}))})\b"
)
_ESCAPE = "_keyword_"


def _real(name: str) -> Callable[[Any], Any]:
    return lambda x: getattr(np if isinstance(x, np.ndarray) else math, name)(x)


def _extreme(of_numbers: Callable[..., Any], of_arrays: np.ufunc) -> Callable[..., Any]:
    def extreme(a: Any, *others: Any) -> Any:
        if any(isinstance(value, np.ndarray) for value in (a, *others)):
            return functools.reduce(of_arrays, others, a)
        return of_numbers((a, *others))

    return extreme


_REAL = ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "tanh", "floor", "ceil")
_FUNCTIONS: Functions = {
    **{name: _real(name) for name in _REAL},
    "abs": lambda x: abs(x),
    "min": _extreme(min, np.minimum),
    "max": _extreme(max, np.maximum),
    "round": lambda x: np.rint(x) if isinstance(x, np.ndarray) else round(x),
    "round_up": lambda x, multiple: _apply(ast.Mult, -_apply(ast.FloorDiv, -x, multiple), multiple),
}


@functools.lru_cache(maxsize=4096)
def _parse(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise Error(f"An expression may have at most {MAX_LENGTH:,} characters.")
    text, hint = ungrouped(text), ""
    if re.search(r"[\d.][fFuUlL]\b", text):
        hint = " Write numbers without C's suffixes."
    elif re.search(r"\?|&&|\|\||!(?!=)", text):
        hint = " Write conditions as `a if c else b`, with `and`, `or` and `not`."
    try:
        if re.search(r"""[#'"\\]|\d(if|else|and|or|not|in|is|for)""", text):
            raise SyntaxError  # Python would drop a comment, or warn on stderr.
        return ast.parse(_KEYWORD.sub(rf"{_ESCAPE}\1", " ".join(text.split())), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise Error(f"{text!r} is not a number or an expression.{hint}") from None


def _name(node: ast.Name) -> str:
    return node.id.removeprefix(_ESCAPE)


def names_in(text: str) -> set[str]:
    return {_name(node) for node in ast.walk(_parse(text)) if isinstance(node, ast.Name)}


def _apply(kind: type[ast.AST], left: Any, right: Any) -> Any:
    function = _OPERATORS[kind]
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        return _apply_to_arrays(kind, left, right)
    if kind in (ast.Pow, ast.LShift) and isinstance(left, int) and isinstance(right, int):
        bits = right * (left.bit_length() - 1) if kind is ast.Pow else right
        if left and bits > _MAX_BITS:
            raise OverflowError
    result = function(left, right)
    if isinstance(result, complex):
        raise ValueError
    if math.isinf(result) and math.isfinite(left) and math.isfinite(right):
        raise OverflowError
    return result + 0 if isinstance(result, bool) else result


def _apply_to_arrays(kind: type[ast.AST], left: Any, right: Any) -> Any:
    function = _OPERATORS[kind]
    if not all(np.asarray(side).dtype.kind == "i" for side in (left, right)):
        result = function(left, right)
    elif kind is ast.Pow and np.any(right < 0):
        result = function(np.asarray(left, np.float64), right)
    else:
        if kind in (ast.FloorDiv, ast.Mod) and np.any(right == 0):
            raise ZeroDivisionError
        if kind in (ast.LShift, ast.RShift) and np.any(right < 0):
            raise ValueError
        if kind in (ast.Add, ast.Sub, ast.Mult, ast.Pow, ast.LShift):
            wide = np.asarray(left, np.float64)
            size = wide * np.exp2(right) if kind is ast.LShift else function(wide, right)
            if np.any(np.abs(size) >= 2.0**63):
                raise OverflowError
        result = function(left, right)
    if result.dtype.kind == "O":
        raise OverflowError
    return result.astype(np.int64) if result.dtype.kind == "b" else result


@dataclass(frozen=True)
class _Walk:
    names: Mapping[str, Any]
    functions: Functions

    def value(self, node: ast.expr, depth: int = 0) -> Any:
        if depth > _MAX_DEPTH:
            raise Error(f"An expression may nest at most {_MAX_DEPTH} operations.")
        value = functools.partial(self.value, depth=depth + 1)
        match node:
            case ast.Constant(int() | float() as number):
                if math.isinf(number):
                    raise OverflowError
                return number
            case ast.Name():
                return self._look_up(_name(node))
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.UnaryOp(ast.UAdd(), operand):
                return value(operand)
            case ast.UnaryOp(ast.Not(), operand):
                return _apply(ast.Eq, value(operand), 0)
            case ast.BinOp(op=ast.BitXor()):
                raise Error("Write powers with **, not ^.")
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _apply(type(op), value(left), value(right))
            case ast.Compare(left, ops, rights):
                sides = [value(side) for side in (left, *rights)]
                return math.prod(map(_apply, map(type, ops), sides, sides[1:]))
            case ast.BoolOp(op, operands):
                truths = [_apply(ast.NotEq, value(operand), 0) for operand in operands]
                join = operator.and_ if isinstance(op, ast.And) else operator.or_
                return functools.reduce(join, truths)
            case ast.IfExp(test, body, orelse):
                if isinstance(condition := value(test), np.ndarray):
                    return np.where(condition, value(body), value(orelse))
                return value(body if condition else orelse)
            case ast.Call(ast.Name() as function, arguments, []):
                return self._call(_name(function), [value(each) for each in arguments])
        raise Error(
            f"{ast.unparse(node).replace(_ESCAPE, '')!r} is not allowed in an expression. Use "
            "numbers, parameters, arithmetic, and functions with arguments by position."
        )

    def _look_up(self, name: str) -> Any:
        if name in self.names:
            return self.names[name]
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        if name in self.functions:
            raise Error(f"{name} is a function: write {self._usage(name)}.")
        raise Error(f"There is no parameter {name!r}.{suggest(name, self.names, 'Known here')}")

    def _call(self, name: str, arguments: list[Any]) -> Any:
        if name not in self.functions:
            raise Error(f"There is no function {name!r} here.{suggest(name, self.functions)}")
        try:
            return self.functions[name](*arguments)
        except TypeError:
            raise Error(f"Write {self._usage(name)}.") from None

    def _usage(self, name: str) -> str:
        return f"{name}({', '.join(inspect.signature(self.functions[name]).parameters)})"


def evaluate(
    quantity: Quantity, names: Mapping[str, Any], functions: Functions | None = None
) -> Any:
    if not isinstance(quantity, str):
        return quantity
    try:
        with np.errstate(all="ignore"):
            return _Walk(names, {**(functions or {}), **_FUNCTIONS}).value(_parse(quantity))
    except ZeroDivisionError:
        raise Error(f"{quantity!r} divides by zero.") from None
    except OverflowError:
        raise Error(f"{quantity!r} gives a number that is too large.") from None
    except ValueError:
        raise Error(f"{quantity!r} has no real value.") from None
    except TypeError:
        raise Error(f"{quantity!r} applies a bit operation to a fraction.") from None


def count(quantity: Quantity, names: Mapping[str, Any], least: int = 1) -> int:
    """Evaluate something that must be a whole number, such as a size."""
    value = evaluate(quantity, names)
    shown = f"{quantity!r} is {value}, which" if isinstance(quantity, str) else str(value)
    if isinstance(value, float) and not value.is_integer():
        raise Error(f"{shown} is not a whole number. Divide with // or use ceil().")
    if value < least:
        raise Error(f"{shown} is too small: the least is {least}.")
    return int(value)
