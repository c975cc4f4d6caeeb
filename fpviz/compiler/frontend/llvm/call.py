"""One call of a built-in, with its mangled name taken apart."""

import re
from dataclasses import dataclass

from fpviz.compiler.frontend.llvm.addresses import Pointer
from fpviz.compiler.frontend.llvm.reader import Node
from fpviz.compiler.frontend.llvm.values import Scope
from fpviz.compiler.ir.builder import SIGNED, Builder
from fpviz.compiler.ir.core import Operand, Type

# Qualifiers and a vector's width, and then the letter of the first parameter's scalar type.
_FIRST_SCALAR = re.compile(r"(?:P|V|K|r|U3AS\d|U7_Atomic|Dv\d+_)*(.)")


def demangle(symbol: str) -> tuple[str, bool]:
    """A built-in's name, and whether its first parameter is signed: LLVM's types don't say."""
    if not (mangled := re.match(r"_Z(\d+)(.*)", symbol)):
        return symbol, True
    length = int(mangled[1])
    first = _FIRST_SCALAR.match(mangled[2][length:])
    return mangled[2][:length], not first or first[1] not in "htjm"


@dataclass(frozen=True)
class Call:
    scope: Scope
    node: Node
    name: str
    signed: bool
    arguments: list[Node]

    @property
    def builder(self) -> Builder:
        return self.scope.builder

    @property
    def type(self) -> Type:
        return self.scope.lane_type(self.node.type)

    @property
    def sign_flags(self) -> frozenset[str]:
        return SIGNED if self.signed else frozenset()

    def lanes(self, index: int) -> list[Operand]:
        return self.scope.lanes(self.arguments[index])

    def scalar(self, index: int) -> Operand:
        return self.scope.scalar(self.arguments[index])

    def pointer(self, index: int) -> Pointer:
        return self.scope.pointer(self.arguments[index])

    def by_lane(self) -> list[tuple[Operand, ...]]:
        """The operands of each lane. A scalar among vectors goes to all of them."""
        values = [self.scope.lanes(a) for a in self.arguments if a.type.kind != "pointer"]
        width = max(map(len, values))
        return list(zip(*(lanes * (width // len(lanes)) for lanes in values), strict=True))

    def truth(self, conditions: list[Operand]) -> list[Operand]:
        """OpenCL's answer to a question: 1 for a scalar, and all ones in a vector."""
        if len(conditions) == 1:
            return [self.builder.resize(conditions[0], self.type)]
        return [self.scope.mask(condition, self.type) for condition in conditions]
