"""What each operation gives at a wider precision. References and stochastic rounding share it."""

import math
from dataclasses import dataclass, replace
from functools import reduce

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import HELD_FORMATS, Constant, Instruction, Operand, Type
from fpviz.compiler.ir.functions import GEOMETRIC, ROUNDING_MODES, TO_WHOLE, standard_name
from fpviz.compiler.ir.products import CUTS, PRODUCT, TIES_AWAY, terms

_WHOLE = {"rte": "rint", "rtz": "trunc", "rtp": "ceil", "rtn": "floor"}


def wider(type: Type) -> Type:
    """At least twice the precision."""
    return Type.PAIR if type is Type.DOUBLE else Type.DOUBLE


def widen(builder: Builder, operand: Operand, type: Type) -> Operand:
    if not operand.type.is_float:
        return operand
    if isinstance(operand, Constant):
        return Constant.of(type, operand.real)
    return builder.convert(operand, type)


@dataclass(frozen=True)
class Number:
    """An operand with operators, so that formulas read as formulas."""

    builder: Builder
    operand: Operand

    @staticmethod
    def of(builder: Builder, operand: Operand, type: Type = Type.DOUBLE) -> "Number":
        return Number(builder, widen(builder, operand, type))

    def _operands(self, others: tuple["Number | float", ...]) -> list[Operand]:
        type = self.operand.type
        rest = (o.operand if isinstance(o, Number) else Constant.of(type, o) for o in others)
        return [self.operand, *rest]

    def apply(self, op: str, *others: "Number | float", name: str = "") -> "Number":
        result = self.builder.emit(op, self.operand.type, *self._operands(others), name=name)
        return Number(self.builder, result)

    def call(self, name: str, *others: "Number | float") -> "Number":
        return self.apply("math", *others, name=name)

    def test(self, predicate: str, other: "Number | float") -> Operand:
        return self.builder.compare(predicate, *self._operands((other,)))

    def unless(self, condition: Operand, other: "Number | float") -> "Number":
        kept, chosen = self._operands((other,))
        return Number(self.builder, self.builder.select(condition, chosen, kept))

    def constant(self, number: float) -> "Number":
        return Number(self.builder, Constant.of(self.operand.type, number))

    def is_finite(self) -> Operand:
        return self.call("fabs").test("olt", math.inf)

    def __add__(self, other: "Number | float") -> "Number":
        return self.apply("fadd", other)

    def __sub__(self, other: "Number | float") -> "Number":
        return self.apply("fsub", other)

    def __mul__(self, other: "Number | float") -> "Number":
        return self.apply("fmul", other)

    def __truediv__(self, other: "Number | float") -> "Number":
        return self.apply("fdiv", other)


def exact(builder: Builder, instruction: Instruction, wide: list[Operand], type: Type) -> Operand:
    """The instruction's result from `wide` operands, of that `type` if it is a float at all."""
    result = instruction.value.type
    if TO_WHOLE in instruction.flags:
        [mode] = instruction.flags & ROUNDING_MODES or {"rte"}
        total = exact(builder, replace(instruction, flags=frozenset()), wide, type)
        return Number(builder, total).call(_WHOLE[mode]).operand
    if instruction.op == "convert":
        return _conversion(builder, instruction, wide[0], type)
    if instruction.op == PRODUCT:
        pairs_of_factors, total = terms(wide)
        for factors in pairs_of_factors:
            total = builder.emit("fma", type, *factors, total)
        return total
    if instruction.op != "math":
        return builder.emit(
            instruction.op, type if result.is_float else result, *wide, name=instruction.name
        )
    name, numbers = standard_name(instruction.name), [Number(builder, o) for o in wide]
    if name in GEOMETRIC:
        return _geometric(name, instruction.part, numbers).operand
    if name == "nextafter" or (name in ("remquo", "lgamma_r") and instruction.part):
        # These mean something only in the narrow type.
        pairs = zip(wide, instruction.operands, strict=True)
        rounded = [builder.convert(operand, original.type) for operand, original in pairs]
        answer = builder.math(name, result, *rounded, part=instruction.part)
        if instruction.part:
            return answer
        start, end = (Number.of(builder, o, type) for o in (rounded[0], answer))
        return end.unless(start.is_finite(), end + (numbers[0] - start)).operand
    if not result.is_float:
        return _question(name, numbers[0], instruction.operands[0].type)
    return _function(name, instruction.part, numbers).operand


def _conversion(builder: Builder, instruction: Instruction, source: Operand, type: Type) -> Operand:
    result, flags = instruction.value.type, instruction.flags - ROUNDING_MODES
    flags -= {CUTS, TIES_AWAY, *HELD_FORMATS}
    if result.is_float:
        return builder.emit("convert", type, source, flags=flags)
    [mode] = instruction.flags & ROUNDING_MODES or {"rtz"}
    whole = Number(builder, source).call(_WHOLE[mode]).operand
    high = builder.emit("convert", result, builder.convert(whole, Type.DOUBLE), flags=flags)
    if source.type is not Type.PAIR or result is not Type.I64:
        return high
    low = builder.helper("fpviz_whole_low", Type.I64, whole, Constant(Type.BOOL, "signed" in flags))
    return builder.add(high, low)


def _function(name: str, part: int, numbers: list[Number]) -> Number:
    x = numbers[0]
    match name, numbers:
        case "mad", [_, y, z]:
            return x.apply("fma", y, z)
        case "divide", [_, y]:
            return x / y
        case "remquo" | "lgamma_r", _:
            return x.call("remainder" if name == "remquo" else "lgamma", *numbers[1:])
        case "recip", _:
            return x.constant(1) / x
        case "sincos", _:
            return x.call("cos" if part else "sin")
        case "min" | "max", [_, y]:
            return x.call(f"f{name}", y)
        case "clamp", [_, low, high]:
            return x.call("fmax", low).call("fmin", high)
        case "mix", [_, y, share]:
            return (y - x).apply("fma", share, x)
        case "smoothstep", [low, high, at]:
            t = ((at - low) / (high - low)).call("fmax", 0).call("fmin", 1)
            return t * t * (t * -2 + 3)
        case "step", [edge, at]:
            return x.constant(1).unless(at.test("olt", edge), 0)
        case "sign", _:
            signed = x.unless(x.test("ogt", 0), 1).unless(x.test("olt", 0), -1)
            return signed.unless(x.test("uno", x), 0)
        case "fract" | "modf", _:
            whole = x.call("floor" if name == "fract" else "trunc")
            return whole if part else fraction(x, whole)
        case "frexp", _:
            return significand(x, _question(name, x, x.operand.type))
    return x.call(name, *numbers[1:])


def fraction(x: Number, whole: Number) -> Number:
    return (x - whole).unless(x.call("fabs").test("oeq", math.inf), 0)


def significand(x: Number, exponent: Operand) -> Number:
    lowered = x.builder.binary("sub", Constant(Type.I32, 0), exponent)
    return x.call("ldexp", Number(x.builder, lowered))


def _question(name: str, x: Number, narrow: Type) -> Operand:
    builder = x.builder
    if name in ("ilogb", "frexp"):
        exponent = builder.math("ilogb", Type.I32, x.operand)
        if name == "ilogb":
            return exponent
        ordinary = builder.binary("and", x.is_finite(), x.test("one", 0))
        return builder.select(ordinary, builder.add(exponent, 1), Constant(Type.I32, 0))
    if name == "isnormal":
        large = x.call("fabs").test("oge", 2.0**narrow.smallest_exponent)
        return builder.binary("and", large, x.is_finite())
    return builder.math(name, Type.BOOL, builder.convert(x.operand, Type.DOUBLE))


def _geometric(name: str, part: int, numbers: list[Number]) -> Number:
    width = len(numbers) // GEOMETRIC[name]
    left, right = numbers[:width], numbers[width:]
    if name == "dot":
        return _dot(left, right)
    if name == "cross":
        j, k = (part + 1) % 3, (part + 2) % 3
        return left[j] * right[k] - left[k] * right[j] if part < 3 else left[0].constant(0)
    if name == "distance":
        left = [p - q for p, q in zip(left, right, strict=True)]
    if left[0].operand.type is Type.PAIR:  # Its squares could overflow, which a float's cannot.
        length = reduce(lambda p, q: p.call("hypot", q), left[1:], left[0].call("fabs"))
    else:
        length = _dot(left, left).call("sqrt")
    if name == "normalize":
        return (left[part] / length).unless(length.test("oeq", 0), left[part])
    return length


def _dot(left: list[Number], right: list[Number]) -> Number:
    total = left[0] * right[0]
    for p, q in zip(left[1:], right[1:], strict=True):
        total = p.apply("fma", q, total)
    return total
