"""Pointer arguments that enter their buffers part of the way in."""

from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Function, Type


@dataclass(frozen=True)
class Starts:
    """The kernel gets the whole buffer, so that bounds and shadows stay the buffer's."""

    arguments: frozenset[int]

    def __call__(self, function: Function) -> Function:
        builder = Builder(function)
        moved = {function.parameters[index].target: index for index in self.arguments}
        for access in builder.only(lambda i: i.is_access and i.memory in moved):
            start = builder.host_value("start", Type.I64, moved[access.memory])
            offset, *rest = access.operands
            builder.append(replace(access, operands=(builder.add(offset, start), *rest)))
        return builder.finish()
