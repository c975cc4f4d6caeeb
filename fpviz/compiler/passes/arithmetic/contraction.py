"""The kernel as `#pragma OPENCL FP_CONTRACT OFF` would have it."""

from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Function


@dataclass(frozen=True)
class Uncontract:
    """A call of `fma` stays fused. The product of any other belongs to its addition's site."""

    def __call__(self, function: Function) -> Function:
        builder = Builder(function)
        for _, instruction in builder.walk():
            if "contracted" in instruction.flags:
                *factors, addend = instruction.operands
                product = builder.emit("fmul", addend.type, *factors, site=instruction.site, part=1)
                instruction = replace(
                    instruction, op="fadd", operands=(product, addend), flags=frozenset()
                )
            builder.append(instruction)
        return builder.finish()
