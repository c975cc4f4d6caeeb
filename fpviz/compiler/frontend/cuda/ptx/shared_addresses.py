"""Addresses in shared memory as the 32-bit numbers that PTX takes."""

from collections.abc import Callable

from fpviz.compiler.frontend.llvm.addresses import Pointer
from fpviz.compiler.frontend.llvm.reader import Node
from fpviz.compiler.frontend.llvm.values import Scope
from fpviz.compiler.ir.core import Allocation, Constant, Operand, Type
from fpviz.compiler.ir.signature import Space
from fpviz.compiler.ir.walks import reachable

_OFFSET_BITS = 22  # Far more than a block's memory, so that an overrun stays with its own array.


class SharedAddresses:
    """`converts` says whether a call makes such a number of a pointer."""

    def __init__(self, scope: Scope, nodes: list[Node], converts: Callable[[Node], bool]) -> None:
        self._scope, self._conversions = scope, list(filter(converts, nodes))

    def number(self, pointer: Pointer) -> Operand:
        builder = self._scope.builder
        start = builder.mul(builder.add(pointer.selector, 1), 1 << _OFFSET_BITS)
        return builder.add(start, builder.resize(pointer.offset, Type.I32))

    def pointer(self, number: Operand, user: Node) -> Pointer:
        scope = self._scope
        given = (o for call in self._sources(user) for o in call.operands[:-1])
        pointers = (o.operands[0] if o.opcode == "ptrtoint" else o for o in given)
        targets = {
            key: memory
            for pointer in pointers
            if pointer.type.kind == "pointer"
            for key, memory in scope.targets(pointer).items()
            if memory.space is Space.LOCAL
        }
        if not targets:
            raise scope.refuse("a shared address that `__cvta_generic_to_shared` did not make")
        return self.among(number, targets)

    def among(self, number: Operand, targets: dict[int, Allocation]) -> Pointer:
        builder = self._scope.builder
        selector: Operand = Constant(Type.I32, min(targets))
        rounded = builder.add(number, 1 << _OFFSET_BITS - 1)
        for key in sorted(targets)[1:]:
            is_meant = builder.compare("eq", builder.binary("lshr", rounded, _OFFSET_BITS), key + 1)
            selector = builder.select(is_meant, Constant(Type.I32, key), selector)
        start = builder.mul(builder.add(selector, 1), 1 << _OFFSET_BITS)
        offset = builder.resize(builder.binary("sub", number, start), Type.I64, signed=True)
        return Pointer(dict(sorted(targets.items())), selector, offset)

    def _sources(self, user: Node) -> list[Node]:
        """The conversions that its integers come from, or all if those came through memory."""

        def integers(node: Node) -> list[Node]:
            operands = node.operands if node.kind == "instruction" else []
            return [o for o in operands if o.type.kind in ("integer", "struct")]

        origins = set(reachable([user], integers))
        found = [call for call in self._conversions if call in origins]
        return found if found and all(n.opcode != "load" for n in origins) else self._conversions
