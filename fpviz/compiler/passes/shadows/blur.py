"""Shows how far the reference can be trusted, by making each of its own roundings a little worse.

If an output hardly moves, the reference has bits to spare there. An exact step is left alone, or
every true zero would be in doubt. The noise is a function of the operands, so that two equal
computations stay equal. The idea is that of Monte Carlo arithmetic (Parker, 1997).
"""

import math
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.calls import shape, shared
from fpviz.compiler.ir.control import computed_if
from fpviz.compiler.ir.core import FALSE, Constant, Function, Instruction, Operand, Type
from fpviz.compiler.ir.functions import Behaviour, behaviour
from fpviz.compiler.passes.arithmetic.exact import Number
from fpviz.compiler.passes.shadows.amendments import BLUR, audit_word
from fpviz.compiler.passes.shadows.measures import SMALLEST_FLOAT_PAIR, SMALLEST_PAIR

OF_REFERENCE = frozenset({"reference"})  # Marks the steps in which a shadow computes a reference.
_VANISHING = ("exp", "exp2", "exp10", "erfc", "pow", "powr", "pown", "ldexp", "tgamma")


class _Limits(NamedTuple):
    noise: float  # Relative, and some tens of the type's own roundings.
    smallest: float  # Below this, it loses bits.
    grain: float  # Some of its smallest numbers.
    largest: float


_DOUBLE = _Limits(2.0**-48, 2.0**-1022, 2.0**-1070, 2.0**1023)
_PAIR = _DOUBLE._replace(noise=2.0**-96, smallest=SMALLEST_PAIR)
_FLOAT_PAIR = _Limits(2.0**-41, SMALLEST_FLOAT_PAIR, 2.0**-145, 2.0**127)


@dataclass(frozen=True)
class Blur:
    float_float: bool = False

    def __call__(self, function: Function) -> Function:
        builder = Builder(function)
        wanted = builder.compare("ne", audit_word(builder, BLUR), 0)
        for _, instruction in builder.walk():
            if not instruction.flags >= OF_REFERENCE:
                builder.append(instruction)
                continue
            plain = replace(instruction, flags=instruction.flags - OF_REFERENCE)
            if behaviour(plain) is Behaviour.ROUNDS and plain.op != "convert":
                body = partial(self._blurred, plain)
                blurred = shared(builder, shape(plain), [wanted, *plain.operands], body)
                builder.define(instruction.value, blurred)
            else:
                builder.append(plain)
        return builder.finish()

    def _blurred(self, plain: Instruction, builder: Builder, given: list[Operand]) -> Operand:
        wanted, *operands = given
        step = replace(plain, operands=tuple(operands))
        step = replace(step, result=builder.copy_of(step))
        # Most runs of this build ask other questions, and blurring would slow them tenfold.
        return computed_if(
            builder, wanted, lambda: _Step(builder, step, self.float_float).blurred(), step.value
        )


class _Step:
    """A double-double is handled by its two parts, which costs far less than its arithmetic."""

    def __init__(self, builder: Builder, step: Instruction, float_float: bool) -> None:
        self.builder, self.step, self.float_float = builder, step, float_float
        self.is_pair = step.value.type is Type.PAIR
        self.limits = _PAIR if self.is_pair else _FLOAT_PAIR if float_float else _DOUBLE
        self.floats = [operand for operand in step.operands if operand.type.is_float]
        self.operands = [self._high(operand) for operand in self.floats]
        self.result = self._high(step.value)

    def _high(self, operand: Operand) -> Number:
        if isinstance(operand, Constant):
            return Number(self.builder, Constant(Type.DOUBLE, operand.bits))
        return Number(self.builder, self.builder.convert(operand, Type.DOUBLE))

    def _low(self, operand: Operand) -> Number:
        return Number(self.builder, self.builder.helper("fpviz_low", Type.DOUBLE, operand))

    def blurred(self) -> Operand:
        builder, result, limits = self.builder, self.result, self.limits
        sound = builder.all(*(operand.is_finite() for operand in self.operands))
        moved = builder.all(sound, result.is_finite(), self._inexact())
        shift = result * self._noise() * limits.noise
        if (can_vanish := self._can_vanish()) != FALSE:
            vanishes = builder.all(
                sound, can_vanish, result.call("fabs").test("olt", limits.smallest)
            )
            shift = shift.unless(vanishes, result.constant(limits.grain).call("copysign", result))
            moved = builder.any(moved, vanishes)
        # What overflowed is at least this large, and may be no larger.
        overflows = builder.all(sound, result.call("fabs").test("oeq", math.inf))
        largest = result.constant(limits.largest).call("copysign", result)
        if not self.is_pair:
            return result.unless(moved, result + shift).unless(overflows, largest).operand
        low = self._low(self.step.value)
        low = low.unless(moved, low + shift)
        high = result.unless(moved, result + low)
        low = low.unless(moved, low - (high - result))
        return builder.helper(
            "dd_make", Type.PAIR, high.unless(overflows, largest).operand, low.operand
        )

    def _noise(self) -> Number:
        """Of a size from a half to one. Arithmetic gets the same whatever its sign and order."""
        builder, parts = self.builder, list(self.operands)
        if self.is_pair:
            parts += [self._low(o) for o in self.floats if not isinstance(o, Constant)]
        if self.step.op != "math":
            parts = [part.call("fabs") for part in parts]
        words = [builder.bitcast(part.operand, Type.I64) for part in parts]
        salt = int.from_bytes((self.step.name or self.step.op.replace("fsub", "fadd")).encode())
        seed = builder.add(reduce(partial(builder.binary, "add"), words), salt % 2**64)
        if self.step.op in ("fadd", "fsub", "fma"):
            # But 1 + x is not 1 - x, though both may round to 1.
            bits = (builder.bitcast(each.operand, Type.I64) for each in self.operands)
            differ = builder.binary("lshr", reduce(partial(builder.binary, "xor"), bits), 63)
            seed = builder.add(seed, builder.binary("xor", differ, int(self.step.op == "fsub")))
        noise = builder.helper("fpviz_firm_noise", Type.FLOAT, seed)
        return Number(builder, builder.convert(noise, Type.DOUBLE))

    def _inexact(self) -> Operand:
        step, operands = self.step, self.operands
        op = step.name or step.op
        if op not in ("fadd", "fsub", "fmul", "fdiv", "fma", "sqrt"):
            # At these, most functions are exact. The result itself says nothing: cos(1e-9) is 1.
            is_power = op in ("pow", "powr", "pown", "rootn", "rsqrt", "cbrt")
            plain = [operand.test("oeq", 0) for operand in operands]
            plain += [operands[0].test("oeq", 1)] if is_power else []
            return self.builder.invert(self.builder.any(*plain))
        if self.is_pair:
            long = [o for o in self.floats if not isinstance(o, Constant)]
            long += [step.value] if op in ("fdiv", "fma", "sqrt") else []
            return self.builder.any(*(self._low(each).test("one", 0) for each in long))
        return self._rounded(op)

    def _rounded(self, op: str) -> Operand:
        result, (first, *rest) = self.result, self.operands

        def sum_rounds(left: Number, right: Number) -> Operand:
            return self.builder.any(
                (result - left).test("one", right), (result - right).test("one", left)
            )

        def is_not_product(whole: Number, left: Number, right: Number) -> Operand:
            if self.float_float:  # Its own fma rounds the product.
                return whole.test("one", 0)
            return left.apply("fma", right, whole.apply("fneg")).test("one", 0)

        match op, rest:
            case "fadd", [other]:
                return sum_rounds(first, other)
            case "fsub", [other]:
                return sum_rounds(first, other.apply("fneg"))
            case "fmul", [other]:
                return is_not_product(result, first, other)
            case "fdiv", [other]:
                return is_not_product(first, result, other)
            case "fma", [other, addend]:
                product = first * other
                return self.builder.any(
                    is_not_product(product, first, other), sum_rounds(product, addend)
                )
        return is_not_product(first, result, result)

    def _can_vanish(self) -> Operand:
        """Its exact result is not zero, unless a sum cancels."""
        step, operands = self.step, self.operands
        if step.op == "fmul":
            return self.builder.all(*(operand.test("one", 0) for operand in operands))
        if step.op == "fma":
            tiny = (operands[0] * operands[1]).call("fabs").test("olt", self.limits.smallest)
            return self.builder.all(tiny, *(operand.test("one", 0) for operand in operands[:2]))
        if step.op == "fdiv" or step.name in _VANISHING:
            return operands[0].test("one", 0)
        return FALSE
