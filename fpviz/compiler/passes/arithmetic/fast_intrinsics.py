"""CUDA's `__expf` and its kin, in the steps that NVIDIA's compiler takes.

The device's own `native_` functions can be far coarser than a GPU's, and their error is not the
kernel's. The hardware's approximations are not public, so accurate functions stand in for them.
"""

import math
from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Function
from fpviz.compiler.passes.arithmetic.exact import Number


@dataclass(frozen=True)
class FastIntrinsics:
    def __call__(self, function: Function) -> Function:
        builder = Builder(function)
        for call in builder.only(lambda i: i.op == "math" and i.name.startswith("native_")):
            operands = (Number(builder, operand) for operand in call.operands)
            builder.define(call.value, _steps(call.name.removeprefix("native_"), *operands).operand)
        return replace(builder.finish(), subroutines=tuple(map(self, function.subroutines)))


def _steps(name: str, x: Number, *rest: Number) -> Number:
    match name, rest:
        case "exp", []:
            return (x * math.log2(math.e)).call("exp2")
        case "exp10", []:
            return (x * math.log2(10)).call("exp2")
        case "log", []:
            return x.call("log2") * math.log(2)
        case "log10", []:
            return x.call("log2") * math.log10(2)
        case "powr", [y]:
            return (y * x.call("log2")).call("exp2")
        case "sin" | "cos", []:
            return (x * (1 / math.pi)).call(f"{name}pi")
        case "tan", []:
            return _steps("sin", x) / _steps("cos", x)
        case "divide", [y]:
            return x / y
    return x.call(name, *rest)
