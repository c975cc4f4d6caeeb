"""Float divisions by one divisor, as multiplications by its reciprocal. Each rounds once more."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fpviz.compiler.frontend.source_model.model import SourceModel
from fpviz.compiler.frontend.source_model.moves.expressions import (
    LOOPS,
    MEMBERS,
    ancestors,
    callee_of,
    changes_in,
    is_generic,
    is_private,
    sign_of,
)
from fpviz.compiler.frontend.source_model.moves.kinds import RECIPROCAL, Move
from fpviz.compiler.frontend.source_model.moves.rewrites import (
    Edit,
    Ran,
    Rewrite,
    before_statement,
    has_directives,
    unused_name,
)
from fpviz.compiler.frontend.syntax.editable import UNSEEN, bare
from fpviz.compiler.frontend.syntax.tree import Node, Span

_LITERALS = ("FloatingLiteral", "IntegerLiteral")
_PLAIN = ("DeclRefExpr", "ParenExpr", "CStyleCastExpr", *_LITERALS, *MEMBERS, *UNSEEN)
_RESULTS = {"+": "sum", "-": "difference", "*": "product"}
_CHOOSES = ("IfStmt", "SwitchStmt", "ConditionalOperator")


class _Division(NamedTuple):
    node: Node
    sign: Span
    divisor: Span  # All that follows the sign.
    factor: Node  # The divisor, or what it is the square of.
    text: str  # The factor's.
    is_square: bool


class _Group(NamedTuple):
    divisions: list[_Division]
    statement: Span  # The reciprocal is declared before it.


def find_reciprocals(model: SourceModel, ran: Ran) -> Iterator[Rewrite]:
    for function in model.functions:
        yield from _Finder(model, function).rewrites(ran)


def _value_of(node: Node) -> float | None:
    node = bare(node)
    return float(node.facts["value"]) if node.kind in _LITERALS else None


def _takes_reciprocal(division: _Division) -> bool:
    return sign_of(division.node) == "/" and _value_of(division.node.children[0]) == 1


def _always_runs(node: Node, statement: Node) -> bool:
    above = ancestors(node, statement.parent)
    return not any(each.kind in _CHOOSES or sign_of(each) in ("&&", "||") for each in above)


def _inside(scope: Node, divisions: list[_Division]) -> list[_Division]:
    return [each for each in divisions if scope in (each.node, *ancestors(each.node))]


class _Finder:
    def __init__(self, model: SourceModel, function: Node) -> None:
        self._model, self._function, self._syntax = model, function, model.syntax
        self._names: set[str] = set()

    def rewrites(self, ran: Ran) -> Iterator[Rewrite]:
        alike = defaultdict(list)
        for node in self._function.walk():
            if (division := self._division(node)) and ran(division.sign):
                subject = re.sub(r"\s", "", division.text)
                alike[subject, self._variables(division.factor)].append(division)
        for (subject, variables), divisions in sorted(
            alike.items(), key=lambda item: item[1][0].sign
        ):
            divisions.sort(key=lambda each: each.sign)
            move = Move(RECIPROCAL, self._function.name, subject)
            if not variables:
                if edits := [edit for each in divisions for edit in self._by_constant(each)]:
                    yield Rewrite(move, divisions[0].sign, "float", edits)
            elif all(is_private(variable, self._function) for variable in variables):
                for group in self._groups(self._function, divisions, variables):
                    yield Rewrite(move, group.divisions[0].sign, "float", self._shared(group))

    def _variables(self, expression: Node) -> frozenset[Node]:
        named = (self._model.nodes.get(node.refers_to) for node in expression.walk())
        return frozenset(node for node in named if node and node.kind.endswith("VarDecl"))

    def _division(self, node: Node) -> _Division | None:
        if sign_of(node) not in ("/", "/="):
            return None
        model, (dividend, divisor) = self._model, node.children
        shapes = [model.types.shape(each.type) for each in (node, divisor)]
        if not all(shape and shape.type == "float" for shape in shapes):
            return None
        sign, span = model.spans.next_sign(dividend), model.spans.open(divisor)
        if not (sign and span and self._syntax[sign] == "/" and self._is_plain(divisor)):
            return None
        if any(is_generic(model, variable) for variable in self._variables(node)):
            return None
        if sign_of(product := bare(divisor)) == "*" and product.kind == "BinaryOperator":
            first, second = map(model.spans.open, product.children)
            if first and second and self._syntax[first] == self._syntax[second]:
                return _Division(node, sign, span, product.children[0], self._syntax[first], True)
        return _Division(node, sign, span, divisor, self._syntax[span], False)

    def _is_plain(self, divisor: Node) -> bool:
        """It has only variables and constants, and reads no memory through a pointer."""
        return all(map(self._is_plain_step, divisor.walk()))

    def _is_plain_step(self, node: Node) -> bool:
        declared = self._model.nodes
        match node.kind:
            case "CallExpr":
                is_own = bare(node.children[0]).refers_to in declared
                return not is_own and bool(self._model.dialect.function(callee_of(node)))
            case "BinaryOperator":
                return sign_of(node) in _RESULTS
            case "UnaryOperator":
                return sign_of(node) in ("+", "-")
            case "DeclRefExpr" if node.facts["referencedDecl"].kind != "FunctionDecl":
                return node.refers_to in declared and not re.search(r"[*\[]", node.type)
        return node.kind in _PLAIN and not node.facts.get("isArrow")

    def _groups(
        self, scope: Node, divisions: list[_Division], variables: frozenset[Node]
    ) -> Iterator[_Group]:
        """Each in the outermost block through which the divisor keeps its value."""
        if not divisions:
            return
        is_block = (
            scope.kind == "CompoundStmt" and scope.parent and scope.parent.kind != "SwitchStmt"
        )
        stretches: list[list[Node]] = [[]]
        for child in scope.children if is_block else ():
            own = _inside(child, divisions)
            if any(changes_in(child, variable) for variable in variables):
                stretches.append([])
            # A division that the source guards is not brought out from under its guard.
            elif own and (stretches[-1] or any(_always_runs(each.node, child) for each in own)):
                stretches[-1].append(child)
        for stretch in filter(None, stretches):
            found = [each for child in stretch for each in _inside(child, divisions)]
            if not ((start := self._model.spans.open(stretch[0])) and self._gains(found, scope)):
                continue
            if not has_directives(self._syntax, start._replace(end=found[-1].divisor.end)):
                yield _Group(found, start)
                divisions = [each for each in divisions if each not in found]
        for child in scope.children:
            yield from self._groups(child, _inside(child, divisions), variables)

    def _gains(self, divisions: list[_Division], block: Node) -> bool:
        looped = any(each.kind in LOOPS for each in ancestors(divisions[0].node, block))
        return (len(divisions) > 1 or looped) and not all(map(_takes_reciprocal, divisions))

    def _by_constant(self, division: _Division) -> list[Edit]:
        """A compiler does this itself for a power of two, where it is exact."""
        value = _value_of(division.factor)
        if value is not None and math.frexp(value)[0] in (0, 0.5):
            return []
        if not self._variables(division.node) or _takes_reciprocal(division):
            return []
        inverse = f"(1.0f / {self._syntax[division.divisor]})"
        return [(division.sign, "*"), (division.divisor, inverse)]

    def _shared(self, group: _Group) -> list[Edit]:
        first = group.divisions[0]
        name = unused_name(self._syntax, f"inverse_{self._word_for(first.factor)}", self._names)
        self._names.add(name)
        shape = self._model.types.shape(bare(first.factor).type)
        type = f"float{shape.lanes if shape and shape.lanes > 1 else ''}"
        declaration = f"const {type} {name} = 1.0f / {' '.join(first.text.split())};"
        edits = [before_statement(self._syntax, group.statement, declaration)]
        for each in group.divisions:
            inverse = f"({name} * {name})" if each.is_square else name
            whole = self._model.spans.open(each.node)
            if whole and _takes_reciprocal(each):
                edits.append((whole, inverse))
            else:
                edits += [(each.sign, "*"), (each.divisor, inverse)]
        return edits

    def _word_for(self, divisor: Node) -> str:
        node = bare(divisor)
        if node.kind in ("CStyleCastExpr", "UnaryOperator"):
            return self._word_for(node.children[0])
        if node.kind == "CallExpr":
            return callee_of(node)
        if node.kind == "BinaryOperator":
            return _RESULTS[sign_of(node)]
        span = self._model.spans.open(node)
        return "_".join(re.findall(r"\w+", self._syntax[span], re.ASCII)) if span else "divisor"
