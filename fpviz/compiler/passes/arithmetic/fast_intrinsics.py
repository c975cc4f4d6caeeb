"""CUDA's `__expf` and its kin, in the steps that NVIDIA's compiler takes.

The device's own `native_` functions can be far coarser than a GPU's, and their error is not the
kernel's. The hardware's approximations are not public, so they are modelled: each is the accurate
function, coarsened where NVIDIA's documented bound is of another kind than a few ulps.
"""

import math
from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Function, Type
from fpviz.compiler.ir.functions import FULL_RANGE
from fpviz.compiler.passes.arithmetic.exact import Number

# Sines, and logarithms near 1, have an absolute bound. This is the coarsest grid that keeps them
# within it, after the steps around them have had their share.
_GRID = 2.0**-24
_TANH_BITS = 12  # Its bound is 2⁻¹¹ of the result.
_SMALLEST_NORMAL = 2.0**-126


@dataclass(frozen=True)
class FastIntrinsics:
    has_doubles: bool = True  # Then the accurate functions give the same floats on any device.

    def __call__(self, function: Function) -> Function:
        builder = Builder(function)
        steps = _Steps(builder, Type.DOUBLE if self.has_doubles else Type.FLOAT)
        for call in builder.only(lambda i: i.op == "math" and i.name.startswith("native_")):
            name = "full divide" if FULL_RANGE in call.flags else call.name.removeprefix("native_")
            operands = (Number(builder, operand) for operand in call.operands)
            builder.define(call.value, steps.of(name, *operands).operand)
        return replace(builder.finish(), subroutines=tuple(map(self, function.subroutines)))


@dataclass(frozen=True)
class _Steps:
    builder: Builder
    wide: Type

    def of(self, name: str, x: Number, *rest: Number) -> Number:
        match name, rest:
            case "exp", []:
                return self._accurate("exp2", x * math.log2(math.e))
            case "exp10", []:
                return self._accurate("exp2", x * math.log2(10))
            case "log2", []:
                return _on_grid(self._accurate("log2", x))
            case "log", []:
                return self.of("log2", x) * math.log(2)
            case "log10", []:
                return self.of("log2", x) * math.log10(2)
            case "pow", [y]:
                return self._accurate("exp2", self.of("log2", x) * y)
            case "sin" | "cos", []:
                turns = self._product_toward_zero(x, 1 / math.tau)
                return _on_grid(self._accurate(f"{name}pi", turns * 2))
            case "tan", []:
                return self.of("divide", self.of("sin", x), self.of("cos", x))
            case "tanh", []:
                return self._shortened(self._accurate("tanh", x), _TANH_BITS)
            case "divide", [y]:
                return _by_reciprocal(x, y, 1)
            case "full divide", [y]:
                return _by_reciprocal(x, y, 0.25)
        return x.call(name, *rest)

    def _accurate(self, name: str, x: Number) -> Number:
        result = Number.of(self.builder, x.operand, self.wide).call(name)
        return Number(self.builder, self.builder.convert(result.operand, Type.FLOAT))

    def _product_toward_zero(self, x: Number, positive: float) -> Number:
        builder, size = self.builder, x.call("fabs")
        nearest = size * positive
        went_up = size.apply("fma", positive, nearest.apply("fneg")).test("olt", 0)
        below = builder.bitcast(builder.add(builder.bits(nearest.operand), -1), Type.FLOAT)
        return nearest.unless(went_up, Number(builder, below)).call("copysign", x)

    def _shortened(self, x: Number, bits: int) -> Number:
        builder, unit = self.builder, 1 << Type.FLOAT.precision - bits
        cut = builder.binary("and", builder.add(builder.bits(x.operand), unit // 2), -unit)
        return Number(builder, builder.bitcast(cut, Type.FLOAT)).unless(x.test("uno", x), x)


def _on_grid(x: Number) -> Number:
    """From a half up, every float is on it."""
    return (x * (1 / _GRID)).call("rint") * _GRID


def _by_reciprocal(x: Number, y: Number, scale_of_huge: float) -> Number:
    """The hardware's reciprocal takes and gives no subnormals, so those divisors are scaled."""
    size = y.call("fabs")
    scale = y.constant(1).unless(size.test("olt", _SMALLEST_NORMAL), 2.0**24)
    scale = scale.unless(size.test("ogt", 1 / _SMALLEST_NORMAL), scale_of_huge)
    divisor = y * scale
    vanishes = divisor.call("fabs").test("ogt", 1 / _SMALLEST_NORMAL)
    reciprocal = (y.constant(1) / divisor).unless(vanishes, y.constant(0).call("copysign", y))
    return x * scale * reciprocal
