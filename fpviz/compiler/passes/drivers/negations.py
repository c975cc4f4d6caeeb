"""Keeps LLVM's `fneg` out of kernels that have barriers.

Intel's CPU runtime takes its result to be the same for the whole work-group. If that outlives a
barrier, as when `s -= a * b` has its `-a` hoisted from a loop, all items get the last one's.
`dd_minus` does the same for the helpers.
"""

from dataclasses import replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import INTEGERS, Constant, Function, Operand, Type
from fpviz.compiler.ir.flow import varying_values
from fpviz.compiler.passes.drivers.pins import pinned

# With these constants, the optimiser turns each operation into a negation.
_NEGATING = {"fmul": -1.0, "fma": -1.0, "fdiv": -1.0, "fsub": -0.0}
_ON_SIGN_BITS = ("xor", "or", "add")


def without_negations(function: Function, pairs: tuple[Type, ...]) -> Function:
    if not function.has_barrier:
        return function
    builder, varying = Builder(function), varying_values(function)
    converted: dict[Operand | None, Operand]
    converted = {i.result: i.operands[0] for i in function.instructions() if i.op == "convert"}

    def hidden(operand: Operand) -> Operand:
        return pinned(builder, operand, builder.host_value("zero", Type.I64))

    def may_negate(op: str, operand: Operand) -> bool:
        if op in _ON_SIGN_BITS:
            return operand.type.size > 1 and operand == _sign_bit(operand.type)
        source = converted.get(operand, operand)
        if isinstance(source, Constant) and source.type.is_float:
            return source == Constant.of(source.type, _NEGATING[op])
        return operand not in varying  # Unrolling may make it one of those constants.

    for _, instruction in builder.walk():
        op, operands = instruction.op, instruction.operands
        if op == "fneg" and (type := instruction.value.type) not in pairs:
            sign = hidden(_sign_bit(INTEGERS[type.size]))
            flipped = builder.binary("xor", builder.bits(operands[0]), sign)
            builder.define(instruction.value, builder.bitcast(flipped, type))
            continue
        if op in (*_NEGATING, *_ON_SIGN_BITS) and instruction.result in varying:
            operands = tuple(hidden(o) if may_negate(op, o) else o for o in operands)
        builder.append(replace(instruction, operands=operands))
    return builder.finish()


def _sign_bit(type: Type) -> Constant:
    return Constant(type, 1 << type.bits - 1)
