"""What the constants in a kernel would be, were its literals taken as they are spelt.

Clang folds `1.0f - 0.99999f` before there is any IR. So each constant expression is worked out here
twice from the syntax tree, as the compiler does and exactly, and is found in the IR by its value.
"""

import math
import operator
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from fpviz.compiler.frontend.languages import syntax_dump
from fpviz.compiler.frontend.syntax.editable import is_pattern
from fpviz.compiler.frontend.syntax.tree import Node, Syntax, from_bytes, read_syntax
from fpviz.compiler.frontend.syntax.types import Types
from fpviz.compiler.ir.core import FLOATS, Constant, Location, Type
from fpviz.compiler.ir.program import Program

_DECIMAL = re.compile(r"(?<![\w.])(?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[+-]?\d+)?", re.IGNORECASE)
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_WRAPPERS = ("ParenExpr", "ConstantExpr", "SubstNonTypeTemplateParmExpr", "ExprWithCleanups")
_TYPES = {type.label: type for type in FLOATS.values()}
_PI = Fraction("3.14159265358979323846264338327950288")
_LN2 = Fraction("0.693147180559945309417232121458176568")
_LN10 = Fraction("2.30258509299404568401799145468436421")
_SQRT2 = Fraction("1.41421356237309504880168872420969808")
_E = Fraction("2.71828182845904523536028747135266250")
_TWO_OVER_ROOT_PI = Fraction("1.12837916709551257389615890312154517")
# What M_PI_F and its kin stand for. The headers spell the floats, and not the numbers.
_NAMED = [_PI, _PI / 2, _PI / 4, 1 / _PI, 2 / _PI, _LN2, _LN10, 1 / _LN2, 1 / _LN10]
_NAMED += [_SQRT2, 1 / _SQRT2, _E, _TWO_OVER_ROOT_PI]
_LONGEST_TEXT = 40


@dataclass(frozen=True)
class Literal:
    """A constant expression. Its numbers are sizes, since the IR may hold it negated."""

    file: str
    line: int
    text: str
    type: Type | None  # None for an integer.
    value: float
    exact: Fraction
    folds: bool = True  # Clang goes on folding with it, as it does not with a variable's value.

    @property
    def lack(self) -> float:
        """What the value lacks. Nothing can make up for an overflow."""
        return float(self.exact - Fraction(self.value)) if math.isfinite(self.value) else 0.0


class Literals:
    def __init__(self, used: list[tuple[Literal, str, range]]) -> None:
        """Each comes with the file and the lines of an expression that uses it."""
        every = list(dict.fromkeys(literal for literal, _, _ in used))
        halves = _split_constants(every)
        self.inexact = [each for each in every if each.exact != each.value and each not in halves]
        self._numbers = {literal: number for number, literal in enumerate(self.inexact)}
        self._by_value: dict[tuple[Any, ...], dict[Fraction, Literal]] = defaultdict(dict)
        for literal, file, lines in used:
            # These turn up in the IR for many reasons, so they are matched only where used.
            is_common = literal.value in (0, math.inf)
            places = [(file, line) for line in lines] + ([] if is_common else [()])
            for place in places:
                self._by_value[literal.type, literal.value, place].setdefault(
                    literal.exact, literal
                )

    def remainder(self, constant: Constant, at: Location | None) -> tuple[int, float] | None:
        """Its place among the `inexact`, and what it lacks. None unless that is beyond doubt."""
        key = constant.type, abs(constant.real)
        while at and (*key, (at.file, at.line)) not in self._by_value:
            at = at.caller
        found = list(self._by_value.get((*key, (at.file, at.line) if at else ()), {}).values())
        remainders = [each.lack for each in found]
        if not found or max(remainders) - min(remainders) > abs(remainders[0]) / 4:
            return None
        if found[0] not in self._numbers:
            return None
        return self._numbers[found[0]], math.copysign(1, constant.real) * remainders[0]


def has_inexact_text(program: Program) -> bool:
    """A decimal that is no float, by a look at the text alone."""
    text = " ".join([*program.compilation.options, *(file.text for file in program.files)])
    numerals = (Decimal(numeral) for numeral in set(_DECIMAL.findall(text)))
    return any(Decimal(_rounded(float(each), Type.HALF)) != each for each in numerals)


def read_literals(clang: Path, program: Program) -> Literals:
    dump = syntax_dump(clang, replace(program.compilation, given_headers=program.headers))
    return Literals(list(_Reader(read_syntax(program, dump), program).uses()))


def _rounded(number: float, type: Type) -> float:
    with np.errstate(over="ignore"):
        return float(np.array(number, type.numpy))


def _split_constants(literals: list[Literal]) -> set[Literal]:
    """A constant that is split into a high and a low part is meant as those very floats."""
    halves = set()
    sizes = np.unique([each.value for each in literals if each.exact != each.value])
    for high in literals:
        if high.type is None or not high.value or not (lack := abs(high.lack)):
            continue
        digits = re.sub(r"e.*|\D", "", high.text.lower()).strip("0")
        is_long = len(digits) >= high.type.precision * 0.29
        # A text that spells the float itself says nothing of the low part's size.
        if is_long and f"{high.value:.{len(digits) - 1}e}".replace(".", "").startswith(digits):
            low, top = high.value * 2.0 ** -(high.type.precision + 8), high.value * 2.0**-10
        else:
            low, top = 0.75 * lack, 1.25 * lack
        # A tolerance such as 1e-7 is of that size too, but has no such digits.
        near = sizes[np.searchsorted(sizes, low) : np.searchsorted(sizes, top)][:100]
        if any(abs(float(f"{size:.2e}") / size - 1) > 1e-6 for size in near.tolist()):
            halves.add(high)
    return halves


class _Reader:
    def __init__(self, syntax: Syntax, program: Program) -> None:
        self._syntax, self._types = syntax, Types(syntax, program.compilation, has_vectors=True)
        options = _DECIMAL.findall(" ".join(program.compilation.options))
        self._elsewhere = [*(Fraction(each) for each in options if _is_tame(each)), *_NAMED]
        self._variables: dict[str, Literal] = {}
        self._values: dict[Node, Literal] = {}

    def uses(self) -> Iterator[tuple[Literal, str, range]]:
        """The constant expressions that are part of no larger one."""
        waiting = [(self._syntax.root, False)]
        while waiting:
            node, seen = waiting.pop()
            if not seen:
                children = (child for child in reversed(node.children) if not is_pattern(child))
                waiting += [(node, True), *((child, False) for child in children)]
            elif found := self._evaluate(node):
                self._values[node] = found
            else:
                yield from self._used_by(node)

    def _used_by(self, node: Node) -> Iterator[tuple[Literal, str, range]]:
        for child in node.children:
            if (literal := self._values.get(child)) is None:
                continue
            if node.kind == "VarDecl":
                is_fixed = "const" in node.type and "volatile" not in node.type
                self._variables[node.id] = replace(literal, folds=literal.folds and is_fixed)
            # An operator may stand a line before its operand, or after it.
            (file, first), (_, last) = self._place(child), self._place(child, end=True)
            if literal.type and file:
                start = max(first - 1, self._place(node)[1])
                end = min(last + 1, self._place(node, end=True)[1])
                size = replace(literal, value=abs(literal.value), exact=abs(literal.exact))
                yield replace(size, folds=True), file, range(start, end + 1)

    def _place(self, node: Node, end: bool = False) -> tuple[str, int]:
        written = (node.end if end else node.begin).written
        return (written.file, self._syntax.line(written)) if written else ("", 0)

    def _made(self, node: Node, value: float, exact: Fraction) -> Literal | None:
        shape = self._types.shape(node.type.replace("_Float16", "half"))
        type = _TYPES[shape.type] if shape else None
        value = _rounded(value, type) if type else value
        if math.isnan(value) or abs(exact) > 1e308 or not (type or exact.denominator == 1):
            return None
        first, last = node.begin.written, node.end.written
        text = ""
        if first and last and first.file == last.file:
            text = self._syntax.texts[first.file][first.start : last.end][: 4 * _LONGEST_TEXT]
        text = " ".join(from_bytes(text).split())
        text = text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"
        return Literal(*self._place(node), text, type, value, exact)

    def _evaluate(self, node: Node) -> Literal | None:
        parts = [self._values.get(child) for child in node.children]
        if node.kind == "IntegerLiteral":
            return self._made(node, number := int(node.facts["value"]), Fraction(number))
        if node.kind == "FloatingLiteral":
            return self._literal(node)
        if node.kind == "DeclRefExpr":
            return self._variables.get(node.refers_to)
        if not parts or (last := parts[-1]) is None:
            return None
        cast = node.facts.get("castKind")
        if node.kind in _WRAPPERS or cast in ("NoOp", "LValueToRValue", "VectorSplat"):
            return last
        if not last.folds:
            return None
        if cast in ("FloatingCast", "IntegralToFloating", "IntegralCast"):
            made = self._made(node, last.value, last.exact)
            return made and replace(made, file=last.file, line=last.line, text=last.text)
        symbol = node.facts.get("opcode")
        if node.kind == "UnaryOperator" and symbol in ("+", "-"):
            sign = -1 if symbol == "-" else 1
            return replace(last, value=sign * last.value, exact=sign * last.exact)
        first = parts[0]
        if node.kind != "BinaryOperator" or symbol not in _OPERATORS or not (first and first.folds):
            return None
        if symbol == "/" and not (last.value and last.exact):
            return None
        apply = _OPERATORS[symbol]
        exact = apply(first.exact, last.exact)
        if first.type is None:
            return self._made(node, math.trunc(exact), Fraction(math.trunc(exact)))
        return self._made(node, apply(first.value, last.value), exact)

    def _literal(self, node: Node) -> Literal | None:
        value = float(node.facts["value"])
        made = self._made(node, value, Fraction(0)) if math.isfinite(value) else None
        if made is None or (type := made.type) is None:  # The latter is a long double.
            return None
        made = replace(made, exact=Fraction(made.value))
        if spelled := node.begin.spelled:
            text = self._syntax.texts[spelled.file][spelled.start : spelled.end]
            numeral = _DECIMAL.match(text.replace("'", ""))
            exact = Fraction(numeral[0]) if numeral and _is_tame(numeral[0]) else made.exact
            line = self._syntax.line(spelled)
            return replace(made, file=spelled.file, line=line, text=text, exact=exact)
        alike = (each for each in self._elsewhere if _rounded(float(each), type) == made.value)
        return replace(made, exact=next(alike, made.exact))


def _is_tame(numeral: str) -> bool:
    """As a fraction it takes little memory, and it is in a double's range."""
    return len(numeral) < 1000 and abs(Decimal(numeral).adjusted()) < 308
