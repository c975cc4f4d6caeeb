"""What is measured of one execution of a site. `docs/reference/metrics.md` has the definitions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Literal, get_args

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import TRUE, Constant, Instruction, Operand, Type
from fpviz.compiler.ir.functions import Behaviour, behaviour
from fpviz.compiler.ir.products import PRODUCT, terms
from fpviz.compiler.passes.arithmetic.emulate import ALONE, read_row
from fpviz.compiler.passes.arithmetic.exact import Number

# Those named `_max` are maxima of 32-bit numbers. The rest count truths, but for `error_sum`.
Measure = Literal[
    "executions",
    "results",  # The executions that give a float.
    "unmeasured",  # Those whose value or reference is not finite.
    "error_max",  # A growth: the bits of the float 1 + |error| / ulp(reference).
    "error_sum",  # Given as a growth, of which `fpviz_bits` is what adds up.
    "local_max",
    "cancelled_max",
    "largest_max",
    "smallest_max",
    "absorbed",
    "nonfinite_born",
    "nan_born",
    "flips",
]
MEASURES: set[Measure] = set(get_args(Measure))
BIT_UNITS = 2**20  # `error_sum` counts in these parts of a bit, as `fpviz_bits` makes them.
# Below these, a low part runs out of exponent.
SMALLEST_PAIR, SMALLEST_FLOAT_PAIR = 2.0**-969, 2.0**-102

_ZERO, _NO_GROWTH = Constant(Type.I32, 0), Constant(Type.I32, Constant.of(Type.FLOAT, 1).bits)
Fields = Iterator[tuple[Measure, Operand]]


@dataclass(frozen=True)
class Execution:
    instruction: Instruction
    references: list[Operand]  # Of its operands.
    own: Operand  # Their exact result.
    reference: Operand  # The same, but following the value's decision.
    flipped: Operand | None


@dataclass(frozen=True)
class Measures:
    builder: Builder
    float_float: bool
    emulated: bool  # Each site's format is in the table that `Emulate` reads.
    causes: bool = True  # Without them, there is no local error, cancellation or absorption.

    def of(self, execution: Execution) -> Fields:
        """A measure that is not yielded for a site is zero there."""
        instruction = execution.instruction
        if execution.flipped is not None:
            yield "flips", execution.flipped
        if instruction.value.type.is_float:
            yield from self._errors(instruction, execution.reference)
            yield from self._range(execution.reference)
        if instruction.value.type.is_float and self.causes:
            yield "local_max", self.local_error(instruction, execution.references, execution.own)[1]
            if instruction.is_addition and behaviour(instruction) is Behaviour.ROUNDS:
                yield from self._addition(instruction)
            elif instruction.op == PRODUCT:
                yield from self._product(instruction)

    def double(self, operand: Operand) -> Number:
        return Number.of(self.builder, operand)

    def _shape(self, instruction: Instruction) -> tuple[Operand, Operand]:
        if self.emulated and instruction.site is not None:
            return read_row(self.builder, instruction.site)[:2]
        smallest = instruction.smallest_exponent
        return Constant.of(Type.I32, instruction.precision), Constant.of(Type.I32, smallest)

    def all_finite(self, operands: list[Operand]) -> Operand:
        finite = TRUE
        for operand in operands:
            if operand.type.is_float:
                finite = self.builder.binary("and", finite, self.double(operand).is_finite())
        return finite

    def _growth(self, instruction: Instruction, value: Operand, reference: Operand) -> Operand:
        """Growths are ordered as integers are."""
        name = "fpviz_growth_pair" if reference.type is Type.PAIR else "fpviz_growth"
        wide = self.double(value).operand
        return self.builder.helper(name, Type.I32, wide, reference, *self._shape(instruction))

    def _errors(self, instruction: Instruction, reference: Operand) -> Fields:
        builder, value = self.builder, instruction.value
        growth = self._growth(instruction, value, reference)
        yield "error_max", growth
        finite = self.all_finite([value, reference])
        yield "error_sum", builder.select(finite, growth, _NO_GROWTH)
        yield "unmeasured", builder.invert(finite)
        if self.emulated or behaviour(instruction) is not Behaviour.EXACT:
            sound = self.all_finite(list(instruction.operands))
            born = builder.binary("and", sound, builder.invert(self.all_finite([value])))
            yield "nonfinite_born", born
            if instruction.op in ("fdiv", "math"):  # The others can only overflow.
                yield "nan_born", builder.binary("and", born, builder.compare("uno", value, value))

    def _range(self, reference: Operand) -> Fields:
        """The upper half of a double's bits; the smallest is the largest of their complements."""
        builder, size = self.builder, self.double(reference).call("fabs")
        if self.float_float:
            bits = builder.bitcast(builder.convert(size.operand, Type.FLOAT), Type.I32)
        else:
            upper = builder.binary("lshr", builder.bitcast(size.operand, Type.I64), 32)
            bits = builder.resize(upper, Type.I32)
        counts = builder.binary("and", size.test("ogt", 0), size.is_finite())
        yield "largest_max", builder.select(counts, bits, _ZERO)
        yield "smallest_max", builder.select(counts, builder.binary("xor", bits, -1), _ZERO)

    def _like(self, instruction: Instruction, op: str, *operands: Operand, type: Type) -> Operand:
        """An operation in the site's format, to nearest."""
        site = instruction.site if self.emulated else None
        return self.builder.emit(
            op, type, *operands, site=site, flags=ALONE | instruction.flags & {"bf16"}
        )

    def alone(
        self, instruction: Instruction, references: list[Operand]
    ) -> tuple[Operand, list[Operand]]:
        """The site's result from correctly rounded references, and those."""
        builder = self.builder
        rounded = [
            operand if isinstance(reference, Constant) else builder.convert(reference, operand.type)
            for reference, operand in zip(references, instruction.operands, strict=True)
        ]
        if instruction.is_bfloat and instruction.op != "convert":
            rounded = [self._like(instruction, "convert", o, type=Type.FLOAT) for o in references]
        site, flags = instruction.site if self.emulated else None, instruction.flags | ALONE
        return builder.copy_of(
            instruction, operands=tuple(rounded), site=site, flags=flags
        ), rounded

    def local_error(
        self, instruction: Instruction, references: list[Operand], own: Operand
    ) -> tuple[Operand, Operand]:
        """What `alone` gives, and the growth of its error."""
        builder, (alone, rounded) = self.builder, self.alone(instruction, references)
        # An operand that is already out of range is not this operation's doing.
        if self.emulated and instruction.op != "convert":
            rounded = [
                self._like(instruction, "convert", o, type=o.type)
                for o in rounded
                if o.type.is_float
            ]
        growth = self._growth(instruction, alone, own)
        return alone, builder.select(self.all_finite(rounded), growth, _ZERO)

    def _product(self, instruction: Instruction) -> Fields:
        """It cancels from its largest term, and absorbs only if all its products vanish."""
        builder, total = self.builder, self.double(instruction.value)
        pairs, addend = terms([self.double(operand) for operand in instruction.operands])
        products = [left * right for left, right in pairs]
        has_term = reduce(Number.__add__, products).test("one", 0)
        yield "absorbed", builder.all(has_term, total.test("oeq", addend), total.is_finite())
        sizes = (term.call("fabs") for term in (*products, addend))
        largest = reduce(lambda most, size: most.unless(size.test("ogt", most), size), sizes)
        wide = largest.operand, largest.operand, total.operand
        precision, _ = self._shape(instruction)
        yield "cancelled_max", builder.helper("fpviz_cancelled", Type.I32, *wide, precision)

    def _addition(self, instruction: Instruction) -> Fields:
        builder, type = self.builder, instruction.value.type
        operands = list(instruction.operands)
        if self.emulated:
            operands = [
                self._like(instruction, "convert", operand, type=type) for operand in operands
            ]
        *factors, addend = (Number(builder, operand) for operand in operands)
        total = Number(builder, instruction.value)
        if instruction.op == "fsub":
            addend = addend.apply("fneg")
        term, wide_term = factors[0], self.double(operands[0])
        has_term = term.test("one", 0)
        if len(factors) == 2:
            term = Number(builder, self._like(instruction, "fmul", *operands[:2], type=type))
            wide_term = wide_term * self.double(operands[1])
            has_term = builder.binary("and", has_term, factors[1].test("one", 0))
        lost_term = builder.binary("and", has_term, total.test("oeq", addend))
        lost_addend = builder.binary("and", addend.test("one", 0), total.test("oeq", term))
        absorbed = builder.binary("or", lost_term, lost_addend)
        yield "absorbed", builder.binary("and", absorbed, total.is_finite())
        others = [self.double(number.operand) for number in (addend, total)]
        if len(factors) == 2 and type is Type.DOUBLE:  # The product alone may overflow.
            scale = total.constant(1).unless(builder.invert(wide_term.is_finite()), 0.25)
            wide_term = factors[0] * scale * factors[1]
            others = [number * scale for number in others]
        wide = [number.operand for number in (wide_term, *others)]
        precision, _ = self._shape(instruction)
        yield "cancelled_max", builder.helper("fpviz_cancelled", Type.I32, *wide, precision)
