"""The kernel as `#pragma OPENCL FP_CONTRACT OFF` would have it."""

from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Function


@dataclass(frozen=True)
class Uncontract:
    """A call of `fma` stays fused. The product of any other belongs to its addition's site."""

    def __call__(self, function: Function) -> Function:
        builder = Builder(function)
        for fused in builder.only(lambda i: "contracted" in i.flags):
            *factors, addend = fused.operands
            flags = fused.flags - {"contracted"}
            product = builder.emit(
                "fmul", addend.type, *factors, site=fused.site, part=1, flags=flags
            )
            builder.append(replace(fused, op="fadd", operands=(product, addend), flags=flags))
        return builder.finish()
