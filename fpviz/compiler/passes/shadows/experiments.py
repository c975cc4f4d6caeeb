"""Changes to the reference at sites that the host chooses at run time. They find causes.

One build serves every choice, and a site that is not chosen skips the work.
"""

from dataclasses import replace
from functools import partial

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.calls import moved, shape, shared
from fpviz.compiler.ir.control import computed_if
from fpviz.compiler.ir.core import FALSE, TRUE, Constant, Instruction, Operand, Type
from fpviz.compiler.passes.arithmetic.exact import Number, exact, widen
from fpviz.compiler.passes.shadows.measures import Execution, Measures

EXPOSING_BITS = 4  # A local error of at least this many bits is the operands', not the operation's.


def word_of(builder: Builder, instruction: Instruction) -> Operand:
    assert instruction.site is not None
    return builder.load(Type.I32, builder.host_memory("chosen"), 4 * instruction.site)


def chosen(builder: Builder, instruction: Instruction) -> Operand:
    return builder.compare("ne", word_of(builder, instruction), 0)


def _vanishes(builder: Builder, instruction: Instruction, word: Operand) -> Operand:
    """A term was absorbed, or the result is out of range. `word` is the smallest normal's bits."""
    result = Number.of(builder, instruction.value)
    limit = widen(builder, builder.bitcast(word, Type.FLOAT), Type.DOUBLE)
    if instruction.value.type is Type.DOUBLE:  # Its own smallest normal is no float.
        limit = builder.select(
            builder.compare("eq", word, 2), result.constant(2.0**-1022).operand, limit
        )
    found = result.call("fabs").test("olt", Number(builder, limit))
    found = builder.binary("or", found, builder.invert(result.is_finite()))
    if instruction.is_addition or instruction.op == "mma":
        for term in instruction.operands[-1:] if instruction.operands[2:] else instruction.operands:
            size = Number.of(builder, term).call("fabs")
            found = builder.binary("or", found, result.call("fabs").test("oeq", size))
    return found


def _unrounded(builder: Builder, instruction: Instruction, type: Type) -> Number:
    operands = [widen(builder, operand, type) for operand in instruction.operands]
    return Number(builder, exact(builder, instruction, operands, type))


def residual(builder: Builder, instruction: Instruction, type: Type) -> Operand:
    """What its rounding did to the value, in a wider type."""
    value = Number.of(builder, instruction.value, type)
    return (value - _unrounded(builder, instruction, type)).operand


def with_residual(builder: Builder, instruction: Instruction, reference: Operand) -> Operand:
    """For blame: the reference, plus what this site's rounding really did to the value.

    A site's word is 1 for all its residuals, and more for only those where something vanishes.
    """

    def body(inner: Builder, given: list[Operand]) -> Operand:
        word, start, value, *operands = given
        changed = partial(_with_residual, inner, moved(instruction, operands, value), start, word)
        return computed_if(inner, inner.compare("ne", word, 0), changed, start)

    given = [word_of(builder, instruction), reference, instruction.value, *instruction.operands]
    return shared(builder, ("residual", shape(instruction)), given, body)


def _with_residual(
    builder: Builder, instruction: Instruction, reference: Operand, word: Operand
) -> Operand:
    unrounded = _unrounded(builder, instruction, reference.type)
    lost = Number.of(builder, instruction.value, reference.type) - unrounded
    counts = builder.select(
        builder.compare("eq", word, 1), TRUE, _vanishes(builder, instruction, word)
    )
    wanted = builder.binary("and", unrounded.is_finite(), counts)
    start = Number(builder, reference)
    return start.unless(wanted, start + lost).operand


def with_local_error(
    measures: Measures, instruction: Instruction, references: list[Operand], own: Operand
) -> Operand:
    """What the site makes of correctly rounded operands, wherever that is far from the truth.

    If that alone harms an output, this is a place where earlier error is magnified.
    """

    def changed(builder: Builder, truth: Operand, wide: list[Operand]) -> Operand:
        alone, growth = replace(measures, builder=builder).local_error(instruction, wide, truth)
        large = builder.compare("uge", growth, Constant.of(Type.FLOAT, 2**EXPOSING_BITS).bits)
        return builder.select(large, widen(builder, alone, truth.type), truth)

    def body(builder: Builder, given: list[Operand]) -> Operand:
        is_chosen, truth, *wide = given
        return computed_if(builder, is_chosen, partial(changed, builder, truth, wide), truth)

    builder = measures.builder
    given = [chosen(builder, instruction), own, *references]
    if measures.emulated:  # `Emulate` must see each site's own.
        return body(builder, given)
    return shared(builder, ("local", shape(instruction)), given, body)


def with_birthplace(measures: Measures, execution: Execution) -> Operand:
    """For the reference of a NaN or an infinity, the host's label for the site that made it.

    One from an input or a literal has no label, until a site makes a NaN of such an infinity.
    """
    builder, instruction, type = measures.builder, execution.instruction, execution.reference.type
    own = widen(builder, builder.emit("convert", Type.FLOAT, word_of(builder, instruction)), type)
    label, sound, value = own, TRUE, instruction.value
    makes_nan = measures.double(value).test("uno", 0)
    for operand, reference in zip(instruction.operands, execution.references, strict=True):
        if operand.type.is_float:
            finite = measures.double(operand).is_finite()
            given = builder.convert(reference, type)
            # The first operand to bring a label keeps it.
            settled = builder.select(sound, FALSE, Number(builder, label).is_finite())
            label = builder.select(builder.binary("or", finite, settled), label, given)
            sound = builder.binary("and", sound, finite)
            makes_nan = builder.binary("and", makes_nan, measures.double(operand).test("ord", 0))
    unlabelled = builder.invert(Number(builder, label).is_finite())
    label = builder.select(builder.binary("and", makes_nan, unlabelled), own, label)
    return builder.select(measures.double(value).is_finite(), widen(builder, value, type), label)


def mark_wide_flips(builder: Builder, execution: Execution) -> None:
    """Where the reference decides otherwise, and by more than a tie would explain."""
    apart = FALSE
    for value, reference in zip(execution.instruction.operands, execution.references, strict=True):
        if value.type.is_float:
            ours, theirs = (Number.of(builder, o) for o in (value, reference))
            far = (ours - theirs).call("fabs").test("ogt", theirs.call("fabs") * 0.25)
            apart = builder.binary("or", apart, far)
    flipped = builder.binary("and", execution.flipped or FALSE, apart)
    item = builder.linear_id("get_global_id", "get_global_size")
    # The sum tells whether the same work-items flipped in two runs, and as often.
    signature = builder.helper("fpviz_scrambled", Type.I32, item)
    builder.report("fpviz_mark_sum", flipped, signature, builder.new_check("wide flip"))


def deciding_if_chosen(builder: Builder, instruction: Instruction, own: Operand) -> None:
    """Emits a decision, which the reference takes in the value's place at a chosen site."""
    result = instruction.value
    usual = builder.copy_of(instruction)
    theirs = builder.convert(own, result.type)
    builder.define(result, builder.select(chosen(builder, instruction), theirs, usual))
