"""The measures of `measures.py` for ordinary floats, in a quarter of the instructions.

They hold while every number is finite and far from underflow. The kernel watches for any other, and
reports that its run was unusual; the host then makes the run again with the thorough measures.
"""

from functools import partial, reduce

from fpviz.compiler.ir.core import Constant, Instruction, Operand, Type
from fpviz.compiler.ir.functions import Behaviour, behaviour
from fpviz.compiler.passes.arithmetic.exact import Number
from fpviz.compiler.passes.checks.guard import report_unusual
from fpviz.compiler.passes.shadows.measures import MEASURES, Execution, Fields, Measure, Measures

_ZERO = Constant(Type.I32, 0)
_EXPONENT, _FRACTION = 0x7F800000, 0x007FFFFF
# The upper halves of the doubles 2⁻¹⁰⁰ and 2¹²⁰.
_SMALLEST, _LARGEST = (1023 - 100) << 20, (1023 + 120) << 20
# These have quick forms here, or need none: `Recorder` counts them, or ordinary floats have none.
_COVERED: set[Measure] = {"error_max", "error_sum", "local_max", "largest_max", "smallest_max"}
_COVERED |= {"absorbed", "cancelled_max", "executions", "results"}
_COVERED |= {"unmeasured", "nonfinite_born", "nan_born", "flips"}


class QuickMeasures:
    """`of` gives fields in forms that are cheap to gather, and `finished` the usual ones."""

    def __init__(self, measures: Measures) -> None:
        self._measures, self.builder = measures, measures.builder
        self._unusual = self.builder.variable("unusual", Type.I32)
        # Non-zero once a sum has been subnormal.
        self._fractions = self.builder.variable("fractions", Type.I32)

    @staticmethod
    def suits(instruction: Instruction) -> bool:
        decides = behaviour(instruction) in (Behaviour.DECIDES, Behaviour.REDUCES)
        unusual = decides or instruction.held_format or instruction.op == "mma"
        return instruction.value.type is Type.FLOAT and not unusual

    def _distance(self, value: Operand, reference: Operand) -> Operand:
        return self.builder.helper("fpviz_distance", Type.I32, value, reference)

    def _growth(self, distance: Operand) -> Operand:
        return self.builder.helper("fpviz_distance_growth", Type.I32, distance)

    def of(self, execution: Execution) -> Fields:
        builder, instruction = self.builder, execution.instruction
        distance = self._distance(instruction.value, execution.reference)
        yield "error_max", distance
        yield "error_sum", self._growth(distance)
        upper = builder.helper("fpviz_upper", Type.I32, execution.reference)
        yield "largest_max", upper
        yield "smallest_max", builder.binary("sub", _ZERO, upper)
        if not self._measures.causes:
            return
        alone, rounded = self._measures.alone(instruction, execution.references)
        local = self._distance(alone, execution.reference)
        if instruction.op == "math":  # It can make a finite result of an infinity.
            local = builder.select(self._measures.all_finite(rounded), local, _ZERO)
        yield "local_max", local
        if instruction.is_addition:
            yield from self._addition(instruction)

    def others(self, execution: Execution) -> Fields:
        """The measures that have no quick form, in their usual one. `Strict` drops the rest."""
        if wanted := MEASURES - _COVERED:
            yield from (each for each in self._measures.of(execution) if each[0] in wanted)

    def _addition(self, instruction: Instruction) -> Fields:
        builder = self.builder
        both, either = partial(builder.binary, "and"), partial(builder.binary, "or")
        *factors, addend = (Number(builder, operand) for operand in instruction.operands)
        if instruction.op == "fsub":
            addend = addend.apply("fneg")
        total, term = Number(builder, instruction.value), reduce(Number.__mul__, factors)
        has_term = reduce(both, (factor.test("une", 0) for factor in factors))
        has_addend = addend.test("une", 0)
        lost = both(has_term, total.test("oeq", addend)), both(has_addend, total.test("oeq", term))
        yield "absorbed", either(*lost)

        def exponent(operand: Operand) -> Operand:
            return both(builder.bitcast(operand, Type.I32), _EXPONENT)

        below = term.operand
        if len(factors) == 2:
            below = builder.helper("fpviz_product_below", Type.FLOAT, *instruction.operands[:2])
        larger = builder.builtin("max", exponent(below), exponent(addend.operand))
        left = exponent(total.operand)
        vanishes = builder.compare("eq", left, 0)
        fraction = builder.select(vanishes, builder.bitcast(total.operand, Type.I32), _ZERO)
        builder.store(either(builder.load(Type.I32, self._fractions), fraction), self._fractions)
        whole = Constant(Type.I32, Type.FLOAT.precision << 23)
        # Where an operand is zero, the sum is the other one, and the difference is zero too.
        difference = builder.binary("sub", larger, left)
        yield "cancelled_max", builder.select(both(vanishes, has_addend), whole, difference)

    def finished(self, field: Measure, amount: Operand) -> Operand:
        builder = self.builder
        match field:
            case "error_max" | "local_max":
                self.doubt(builder.compare("uge", amount, _EXPONENT))
                return self._growth(amount)
            case "largest_max":
                self.doubt(builder.compare("uge", amount, _LARGEST))
            case "smallest_max":
                self.doubt(builder.compare("ugt", amount, -_SMALLEST))
                return builder.builtin("sub_sat", amount, 1)
            case "cancelled_max":
                return builder.binary("ashr", amount, 23)
        return amount

    def doubt(self, condition: Operand) -> None:
        builder = self.builder
        so_far = builder.load(Type.I32, self._unusual)
        builder.store(builder.any(so_far, builder.resize(condition, Type.I32)), self._unusual)

    def report(self) -> None:
        builder = self.builder
        fractions = builder.binary("and", builder.load(Type.I32, self._fractions), _FRACTION)
        doubts = builder.binary("or", fractions, builder.load(Type.I32, self._unusual))
        report_unusual(builder, builder.compare("ne", doubts, 0))
