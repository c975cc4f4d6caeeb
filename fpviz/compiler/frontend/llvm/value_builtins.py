"""OpenCL's built-ins that compute: math, relations, conversions and integer functions."""

from fpviz.compiler.frontend.llvm import addresses
from fpviz.compiler.frontend.llvm.call import Call
from fpviz.compiler.ir.core import Constant, Operand, Type
from fpviz.compiler.ir.functions import (
    GEOMETRIC,
    ROUNDING_MODES,
    TWO_RESULTS,
    WHOLE_SECOND_RESULT,
    standard_name,
)

COMPARISONS = {
    "isequal": "oeq",
    "isnotequal": "une",
    "isgreater": "ogt",
    "isgreaterequal": "oge",
    "isless": "olt",
    "islessequal": "ole",
    "islessgreater": "one",
    "isordered": "ord",
    "isunordered": "uno",
}


def fused_multiply_add(call: Call) -> list[Operand]:
    site = call.scope.new_site("fma", call.type)
    flags = frozenset({"contracted"} if "fmuladd" in call.name else ())
    return [call.builder.emit("fma", call.type, *o, site=site, flags=flags) for o in call.by_lane()]


def comparison(call: Call) -> list[Operand]:
    builder, name = call.builder, COMPARISONS[call.name]
    site = call.scope.new_site("compare", call.scalar(0).type)
    tests = (builder.emit("fcmp", Type.BOOL, *o, site=site, name=name) for o in call.by_lane())
    return call.truth(list(tests))


def math(call: Call) -> list[Operand]:
    builder, name, float_type = call.builder, call.name, call.scalar(0).type
    site = call.scope.new_site(name, float_type)

    def apply(type: Type, operands: tuple[Operand, ...], part: int = 0) -> Operand:
        return builder.math(name, type, *operands, part=part, site=site)

    if standard_name(name) in GEOMETRIC:
        operands = tuple(lane for n in range(len(call.arguments)) for lane in call.lanes(n))
        return [apply(call.type, operands, part) for part in range(call.node.type.count)]
    if name.startswith("is") or name == "signbit":
        return call.truth([apply(Type.BOOL, lane) for lane in call.by_lane()])
    results = []
    for index, lane in enumerate(call.by_lane()):
        results.append(apply(call.type, lane))
        if name in TWO_RESULTS:
            second = apply(Type.I32 if name in WHOLE_SECOND_RESULT else call.type, lane, part=1)
            addresses.store(
                builder, second, call.pointer(-1).plus(builder, index * second.type.size)
            )
    return results


def integer(call: Call) -> list[Operand]:
    fields = {"name": call.name, "flags": call.sign_flags}
    return [call.builder.emit("builtin", call.type, *lane, **fields) for lane in call.by_lane()]


def integer_or_math(call: Call) -> list[Operand]:
    return math(call) if call.type.is_float else integer(call)


def conversion(call: Call) -> list[Operand]:
    builder, source, type = call.builder, call.scalar(0).type, call.type
    _, target, *modifiers = call.name.split("_")
    if not source.is_float and not type.is_float:
        if "sat" not in modifiers:
            return [builder.resize(lane, type, call.signed) for lane in call.lanes(0)]
        fields = {"name": f"convert_{target.rstrip('123468')}_sat", "flags": call.sign_flags}
        return [builder.emit("builtin", type, lane, **fields) for lane in call.lanes(0)]
    flags = set(modifiers) - {"rte" if type.is_float else "rtz"}  # Those are the defaults.
    if type.is_float and source.is_float and source.size <= type.size:
        flags -= ROUNDING_MODES
    from_signed = not source.is_float and call.signed
    to_signed = not type.is_float and not target.startswith("u")
    if from_signed or to_signed:
        flags.add("signed")
    site = call.scope.new_site("convert", type if type.is_float else source)
    return [
        builder.emit("convert", type, lane, flags=frozenset(flags), site=site)
        for lane in call.lanes(0)
    ]


def any_or_all(call: Call) -> list[Operand]:
    signs = [call.builder.compare("slt", lane, 0) for lane in call.lanes(0)]
    return call.truth(
        [call.builder.any(*signs) if call.name == "any" else call.builder.all(*signs)]
    )


def selection(call: Call) -> list[Operand]:
    builder, lanes, results = call.builder, call.by_lane(), []
    for other, chosen, control in lanes:
        if call.name == "select":
            condition = builder.compare("ne" if len(lanes) == 1 else "slt", control, 0)
            results.append(builder.select(condition, chosen, other))
            continue
        # A mask of all ones or all zeros is a choice, and the chosen value keeps its shadow.
        left, right, mask = map(builder.bits, (other, chosen, control))
        differing = builder.binary("and", builder.binary("xor", left, right), mask)
        mixed = builder.binary("xor", left, differing)
        mixed = builder.select(builder.compare("eq", mask, 0), left, mixed)
        mixed = builder.select(builder.compare("eq", mask, -1), right, mixed)
        results.append(builder.bitcast(mixed, call.type))
    return results


def shuffle(call: Call) -> list[Operand]:
    pool = [lane for index in range(len(call.arguments) - 1) for lane in call.lanes(index)]

    def wrapped(index: Operand) -> Operand:
        is_known = isinstance(index, Constant)
        return index if is_known else call.builder.binary("and", index, len(pool) - 1)

    return [call.scope.pick(pool, wrapped(index)) for index in call.lanes(-1)]
