"""Structs and arrays as values. Like vectors they are flat lists of scalars, pointers included."""

import ctypes
from collections.abc import Iterator

from fpviz.compiler.frontend.llvm.reader import LlvmType, Node
from fpviz.compiler.frontend.llvm.values import Scope


def _indices(node: Node) -> list[int]:
    return list((ctypes.c_uint * node.get("GetNumIndices")).from_address(node.get("GetIndices")))


def _span(type: LlvmType, indices: list[int]) -> slice:
    """Where a member lies among its aggregate's scalars."""
    start = 0
    for index in indices:
        start += sum(len(type.member(earlier)[1].scalars()) for earlier in range(index))
        type = type.member(index)[1]
    return slice(start, start + len(type.scalars()))


def _inserted(aggregate: Node, indices: list[int]) -> Node | None:
    """The value that is known to have been put there."""
    while indices and aggregate.opcode in ("insertvalue", "extractvalue"):
        place = _indices(aggregate)
        if aggregate.opcode == "extractvalue":
            aggregate, indices = aggregate.operands[0], place + indices
        elif place == indices[: len(place)]:
            aggregate, indices = aggregate.operands[1], indices[len(place) :]
        else:
            aggregate = aggregate.operands[0]
    return None if indices else aggregate


def fold_extractions(instructions: list[Node]) -> Iterator[Node]:
    """Lets pointers pass through the structs that functions return. Yields those that escape."""
    for node in instructions:
        is_scalar = node.opcode == "extractvalue" and not node.type.is_aggregate
        if is_scalar and (source := _inserted(node.operands[0], _indices(node))):
            node.get("ReplaceAllUsesWith", source.handle)
    for node in instructions:
        if node.opcode == "insertvalue" and node.operands[1].type.kind == "pointer":
            yield node.operands[1]


def lower_member(scope: Scope, node: Node) -> None:
    if not node.users():
        return
    whole = list(scope.lanes(node.operands[0]))
    span = _span(node.operands[0].type, _indices(node))
    if node.opcode == "insertvalue":
        whole[span] = scope.lanes(node.operands[1])
        scope.values[node] = whole
    elif node.type.kind == "pointer":
        scope.revive(node, whole[span][0])
    else:
        scope.values[node] = whole[span]
