"""Spells indices so that a driver can see that neighbouring work-items touch neighbouring memory.

Otherwise Intel's runtime gathers them one by one, and a tiled product is ten times as slow.
"""

from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import SIGNED
from fpviz.compiler.ir.core import Function, Instruction, Operand, Type


@dataclass(frozen=True)
class Indices:
    narrow: bool  # Every global id fits an int.

    def __call__(self, function: Function) -> Function:
        made = function.definitions()
        small = ("get_local_id", "get_global_id") if self.narrow else ("get_local_id",)

        def source(operand: Operand, op: str) -> Instruction | None:
            return made[operand] if operand in made and made[operand].op == op else None

        def query(operand: Operand) -> Instruction | None:
            """The one that this is the lower half of."""
            cut = source(operand, "trunc") if operand.type is Type.I32 else None
            return cut and source(cut.operands[0], "query")

        def is_global_id(scaled: Operand, local: Operand) -> bool:
            product = source(scaled, "mul")
            parts = [query(o) for o in (*(product.operands if product else ()), local)]
            names = sorted(part.name for part in parts if part)
            one_dimension = len({part.operands for part in parts if part}) == 1
            return one_dimension and names == ["get_group_id", "get_local_id", "get_local_size"]

        def respelled(instruction: Instruction) -> Instruction:
            operands = instruction.operands
            asked = query(operands[0]) if instruction.op in ("sext", "zext") else None
            if asked and asked.name in small:
                return replace(instruction, op="copy", operands=(asked.value,))
            is_sum = instruction.op == "add" and self.narrow
            if is_sum and (is_global_id(*operands) or is_global_id(*operands[::-1])):
                return replace(instruction, flags=SIGNED)
            return instruction

        return function.mapped(respelled)
