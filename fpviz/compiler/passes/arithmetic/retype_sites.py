"""Some of a kernel's operations in other precisions, for a program that has no source to patch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Function, Instruction, Type
from fpviz.compiler.ir.functions import ARITHMETIC, TWO_RESULTS, standard_name
from fpviz.compiler.passes.arithmetic.retype import in_full


def can_retype(instruction: Instruction) -> bool:
    if instruction.op == "math":
        return standard_name(instruction.name) not in {*TWO_RESULTS, "nextafter"}
    return instruction.op in (*ARITHMETIC, "fcmp")


@dataclass(frozen=True)
class RetypeSites:
    """Each site converts its operands and its result. Drivers drop conversions that cancel."""

    types: Mapping[tuple[str, int, int], Type]  # By file, line and column.

    def __call__(self, function: Function) -> Function:
        builder, chosen = Builder(function), {}
        for instruction in filter(can_retype, function.instructions()):
            at = instruction.location
            if instruction.site is not None and (at.file, at.line, at.column) in self.types:
                chosen[instruction.value] = self.types[at.file, at.line, at.column]
        for old in builder.only(lambda i: i.result in chosen):
            type = chosen[old.value]
            operands = tuple(
                builder.convert(o, type) if o.type.is_float else o for o in old.operands
            )
            new = replace(old, operands=operands)
            new = in_full(new) if old.op == "math" and type is not Type.FLOAT else new
            gives = type if old.value.type.is_float else old.value.type
            result = builder.copy_of(new, gives)
            builder.define(old.value, builder.convert(result, old.value.type))
            assert old.site is not None
            builder.sites[old.site] = replace(builder.sites[old.site], type=type)
        return builder.finish()
