"""Questions about the place of an expression, and about what happens to a variable."""

import re
from collections.abc import Iterator

from fpviz.compiler.frontend.source_model.model import FUNCTION_KINDS, SourceModel
from fpviz.compiler.frontend.syntax.editable import UNSEEN, bare
from fpviz.compiler.frontend.syntax.tree import Node

LOOPS = ("ForStmt", "WhileStmt", "DoStmt")
MEMBERS = ("MemberExpr", "ExtVectorElementExpr")
_SEEN_BY_OTHERS = re.compile(r"&|\b(volatile|__local|__global|__constant)\b")


def ancestors(node: Node, below: Node | None = None) -> Iterator[Node]:
    while node.parent and node.parent is not below:
        yield (node := node.parent)


def outermost(node: Node) -> Node:
    """With the brackets and the implicit conversions around it."""
    while node.parent and node.parent.kind in ("ParenExpr", *UNSEEN):
        node = node.parent
    return node


def reader_of(node: Node) -> Node:
    parent = outermost(node).parent
    assert parent is not None
    return parent


def sign_of(node: Node) -> str:
    return str(node.facts.get("opcode", ""))


def is_statement(node: Node) -> bool:
    """Nothing uses this expression's value."""
    parent, node = reader_of(node), outermost(node)
    if parent.kind in ("ForStmt", "WhileStmt", "CaseStmt", "DefaultStmt"):
        return node is parent.children[-1]
    return parent.kind == "CompoundStmt" or (
        parent.kind == "IfStmt" and node is not parent.children[0]
    )


def _part(place: Node) -> Node:
    """With the fields, the lanes and the brackets that follow it."""
    while place.parent and place.parent.kind in ("ParenExpr", *MEMBERS):
        place = place.parent
    return place


def is_read(place: Node) -> bool:
    """Only its value is taken here, or that of a part of it."""
    parent = _part(place).parent
    how = parent and parent.facts.get("castKind")
    return how == "LValueToRValue" or bool(parent and how == "NoOp" and "const" in parent.type)


def _assigns(node: Node) -> bool:
    return node.kind == "CompoundAssignOperator" or sign_of(node) in ("=", "++", "--")


def mentions(scope: Node, variable: Node) -> Iterator[Node]:
    return (n for n in scope.walk() if n.kind == "DeclRefExpr" and n.refers_to == variable.id)


def changes_in(scope: Node, variable: Node) -> list[Node]:
    """Its declaration, and each mention that does more than read it."""
    declared = [variable] if scope in (variable, *ancestors(variable)) else []
    return declared + [each for each in mentions(scope, variable) if not is_read(each)]


def is_private(variable: Node, function: Node) -> bool:
    """It changes only where the function assigns to it by name."""
    owner = variable.parent
    if not (owner and owner.kind in ("DeclStmt", *FUNCTION_KINDS)):
        return False
    shared = any(child.kind == "CUDASharedAttr" for child in variable.children)
    if shared or "storageClass" in variable.facts or _SEEN_BY_OTHERS.search(variable.type):
        return False
    return all(is_read(m) or _assigns(reader_of(_part(m))) for m in mentions(function, variable))


def is_generic(model: SourceModel, variable: Node) -> bool:
    """Its type is a template's argument, which need not be float where others use the text."""
    word = model.spans.type_name(variable)
    return word is not None and model.syntax[word] in model.types.parameters


def callee_of(call: Node) -> str:
    callee = bare(call.children[0])
    return str(callee.facts.get("referencedDecl", callee).name)


def can_be_repeated(expression: Node) -> bool:
    """Evaluating it has no effect."""
    for node in expression.walk():
        calls = "Call" in node.kind and not re.fullmatch(
            r"get_(global|local|group|num)_\w+|min|max|clamp|mul24|mad24", callee_of(node)
        )
        if calls or _assigns(node) or "volatile" in node.type:
            return False
    return True
