"""Which text can be edited to change a node, when macros and templates stand in between."""

import re
from collections import defaultdict
from typing import NamedTuple

from fpviz.compiler.frontend.syntax.tree import Node, Span, Syntax, Token
from fpviz.compiler.frontend.syntax.types import Types

# Wrappers that have no text of their own.
UNSEEN = ("ImplicitCastExpr", "ConstantExpr", "ExprWithCleanups", "MaterializeTemporaryExpr")
_BINDS_TIGHTLY = (
    *("CXXMemberCallExpr", "CXXStaticCastExpr"),
    *("DeclRefExpr", "FloatingLiteral", "CallExpr", "ArraySubscriptExpr", "MemberExpr"),
    *("ExtVectorElementExpr", "UnaryOperator", "CStyleCastExpr", "CXXFunctionalCastExpr"),
)
# What may stand before a type's name in a declaration or a cast.
_BEFORE_TYPE = re.compile(
    r"[\s(]*(?:static_cast\s*<|__\w+\s*\((?:[^()]|\([^()]*(?:\([^()]*\))?\))*\))?"
)
_WORD = re.compile(r"\s*(\w+)")


class Handle(NamedTuple):
    """Text that is one whole expression."""

    span: Span
    where: str  # "open" code, a macro's "argument", or a macro's "body".
    form: str  # "tight", "loose" or "bracketed": whether a cast needs parentheses.


class Spans:
    def __init__(self, syntax: Syntax, types: Types) -> None:
        self._syntax, self._types = syntax, types
        self._tokens: list[Token] = []
        self._ends: dict[Node, tuple[int, int]] = {}
        self._number(syntax.root)
        self._sharers: dict[Span, list[Node]] = defaultdict(list)
        for node in self._ends:
            if "valueCategory" in node.facts and node.kind not in UNSEEN:
                for span in {self.open(node), self._inside(node)}:
                    if span and "dependent" not in node.type:
                        self._sharers[span].append(node)

    def _number(self, root: Node) -> None:
        """Lists the tokens at which nodes begin and end, in the order of the expanded text."""
        tokens, firsts, descending = self._tokens, {}, True
        waiting = [(root, True)]
        while waiting:
            node, entering = waiting.pop()
            token = node.begin if entering else node.end
            if tokens[-1:] != [token] or (entering and not descending):
                tokens.append(token)
            descending = entering
            if entering:
                firsts[node] = len(tokens) - 1
                waiting += [(node, False), *((child, True) for child in instances(node)[::-1])]
            else:
                self._ends[node] = firsts[node], len(tokens) - 1

    def _is_edge(self, index: int, step: int) -> bool:
        """No more of this token's macro, if it has one, lies in that direction."""
        used = self._tokens[index].used
        return used is None or all(t.used != used for t in self._tokens[index + step :][:1])

    def after(self, node: Node) -> int | None:
        """The offset just past the node in open code, or None if a macro goes on there."""
        written = node.end.written
        if not written or node not in self._ends or not self._is_edge(self._ends[node][1], 1):
            return None
        code, depth = self._syntax.code[written.file], 0
        if not (node.end.used and re.compile(r"\s*\(").match(code, written.end)):
            return written.end
        for bracket in re.compile(r"[()]").finditer(code, written.end):
            if not (depth := depth + (1 if bracket[0] == "(" else -1)):
                return bracket.end()
        return None

    def next_sign(self, node: Node) -> Span | None:
        """The first character that follows the node in open code."""
        if (end := self.after(node)) is None or node.end.written is None:
            return None
        file = node.end.written.file
        found = re.compile(r"\S").search(self._syntax.code[file], end)
        return Span(file, *found.span()) if found else None

    def open(self, node: Node) -> Span | None:
        """The node's text, if it is made of plain tokens and whole uses of macros."""
        first, last, end = node.begin.written, node.end.written, self.after(node)
        if not (first and last and end) or first.file != last.file:
            return None
        return (
            Span(first.file, first.start, end) if self._is_edge(self._ends[node][0], -1) else None
        )

    def _inside(self, node: Node) -> Span | None:
        """Its text in one argument of a macro, or in one macro's body."""
        first, last = node.begin, node.end
        if not (first.used and first.spelled and last.spelled and node in self._ends):
            return None
        if (first.used, first.argument) != (last.used, last.argument):
            return None
        span = Span(first.spelled.file, first.spelled.start, last.spelled.end)
        if first.spelled.file != last.spelled.file or span.start >= span.end:
            return None
        text = self._syntax[span]
        while (shorter := re.sub(r"\([^()]*\)", " ", text)) != text:
            text = shorter
        if not first.argument:
            return None if re.search("[(),\n]", text) or "\n" in self._syntax[span] else span
        low, high = self._ends[node]
        places = [token.spelled for token in self._tokens[low : high + 1] if token.argument]
        repeats = len(set(places)) < high + 1 - low
        return None if repeats or re.search("[(),]", text) else span

    def handle(self, node: Node, in_body: bool) -> Handle | None:
        """Where a cast of this value can go. A macro's body is the last resort."""
        layers = [node]
        while layers[-1].kind in ("ParenExpr", *UNSEEN):
            layers.append(layers[-1].children[0])
        layers = [layer for layer in layers if layer.kind not in UNSEEN]
        found = [(self.open(layer), "open", layer) for layer in layers]
        found += [(self._inside(each), "argument", each) for each in layers if each.begin.argument]
        found += [(self._inside(layer), "body", layer) for layer in layers[::-1] if in_body]
        for span, where, layer in found:
            if span and self._only_read(span):
                if layer.kind == "ParenExpr" and self._syntax[span].startswith("("):
                    return Handle(span, where, "bracketed")
                tight = layer.kind in ("ParenExpr", *_BINDS_TIGHTLY)
                return Handle(span, where, "tight" if tight else "loose")
        return None

    def _only_read(self, span: Span) -> bool:
        """Wherever this text ends up, it is a value of one floating-point type."""
        sharers = self._sharers[span]
        shapes = {self._types.shape(node.type) for node in sharers}
        return len(shapes) == 1 and None not in shapes and all(map(_is_value, sharers))

    def name(self, node: Node) -> Handle | None:
        """The text of a node that is a single word."""
        if span := self.open(node):
            return Handle(span, "open", "tight")
        span = self._inside(node)
        return Handle(span, "body", "tight") if span and not self._is_whole_macro(span) else None

    def _is_whole_macro(self, span: Span) -> bool:
        return bool(re.compile(r"[ \t]*(\n|$)").match(self._syntax.code[span.file], span.end))

    def type_name(self, node: Node) -> Span | None:
        """The word that gives a declaration or a cast its floating-point type."""
        begin, following = node.begin, node.label if node.kind.endswith("Decl") else node.end
        within = begin.used is not None and begin.used == following.used
        start = begin.spelled if within else begin.written
        if start is None or (within and begin.argument and node.kind.endswith("Decl")):
            return None
        code, at = self._syntax.code[start.file], start.start
        while word := _WORD.match(code, _BEFORE_TYPE.match(code, at).end()):  # type: ignore[union-attr]
            span = Span(start.file, *word.span(1))
            if self._types.names_a_float(word[1]):
                return None if within and self._is_whole_macro(span) else span
            if (at := word.end()) >= (following.written or start).start and not within:
                break
        return None


def bare(node: Node) -> Node:
    """Without the brackets and the implicit conversions around it."""
    while node.kind in ("ParenExpr", *UNSEEN):
        node = node.children[0]
    return node


def is_pattern(node: Node) -> bool:
    """A template as written. Its instances have the same text, and real types."""
    parent = node.parent
    if parent is None or not parent.kind.endswith("TemplateDecl"):
        return False
    return node.kind in ("FunctionDecl", "CXXMethodDecl", "CXXRecordDecl") and not any(
        child.kind == "TemplateArgument" for child in node.children
    )


def instances(node: Node) -> list[Node]:
    """Its children that are in the person's files, with a template's instances in its place."""
    return [child for child in node.children if child.begin.written and not is_pattern(child)]


def _is_value(node: Node) -> bool:
    while node.parent and node.parent.kind == "ParenExpr":
        node = node.parent
    read = node.parent is not None and node.parent.facts.get("castKind") == "LValueToRValue"
    return read or node.facts.get("valueCategory") == "prvalue"
