"""Makes a lowered kernel compute what nvcc's build of it computes."""

from dataclasses import replace

from fpviz.compiler.frontend.cuda.dialect import is_hip
from fpviz.compiler.frontend.cuda.fusion import fused
from fpviz.compiler.frontend.cuda.nvcc_flags import Flags
from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Constant, Function, Instruction, Operand, Type
from fpviz.compiler.ir.functions import FLUSHES, FULL_RANGE, behaviour
from fpviz.compiler.ir.products import PRODUCT
from fpviz.compiler.ir.program import Compilation
from fpviz.compiler.ir.signature import Space

_HAVE_FAST_FORMS = "exp exp10 log log2 log10 sin cos sincos tan tanh pow".split()
VERBATIM = "verbatim"  # The flag of inline PTX, which says for itself whether it flushes.
_SHIFTS = ("shl", "lshr", "ashr")


def as_compiled(function: Function, fixed: set[int], compilation: Compilation) -> Function:
    """The `fixed` sites were asked for by name, as with `__fdiv_rn`, and stay what they are."""
    flags = Flags.of(compilation.options)
    function = _with_fast_forms(function, fixed, flags)
    if not is_hip(compilation):
        function = _with_defined_integers(_with_flushing_atomics(function, fixed))
        function = fused(function, fixed) if flags.fuses else function
    return function.mapped(_flushing) if flags.flushes else function


def _flushing(instruction: Instruction) -> Instruction:
    """Only floats are flushed, but a study may make floats of other types."""
    moves_bits = instruction.name in ("copysign", "signbit") or "bf16" in instruction.flags
    if behaviour(instruction) is None or moves_bits:
        return instruction
    if instruction.op == PRODUCT or instruction.held_format or VERBATIM in instruction.flags:
        return instruction
    if instruction.op == "convert" and len(instruction.types) == 1:  # From a bfloat16.
        return instruction
    return replace(instruction, flags=instruction.flags | {FLUSHES})


def _with_fast_forms(function: Function, fixed: set[int], flags: Flags) -> Function:
    sites = list(function.sites)

    def changed(old: Instruction) -> Instruction:
        if old.site is None or old.site in fixed or old.types != {Type.FLOAT} or old.is_bfloat:
            return old
        if old.op == "fdiv" and not flags.precise_division:
            more = set() if flags.fast_functions else {FULL_RANGE}
            new = replace(old, op="math", name="native_divide", flags=old.flags | more)
        elif (old.name == "sqrt" and not flags.precise_roots) or (
            old.name in _HAVE_FAST_FORMS and flags.fast_functions
        ):
            name = ("sin", "cos")[old.part] if old.name == "sincos" else old.name
            new = replace(old, name=f"native_{name}")
        else:
            return old
        op = "native_sincos" if old.name == "sincos" else new.name
        sites[old.site] = replace(sites[old.site], op=op)
        return new

    return replace(function.mapped(changed), sites=tuple(sites))


def _with_flushing_atomics(function: Function, fixed: set[int]) -> Function:
    """Global memory's own adder takes subnormal floats as zero, whatever the options."""
    definitions, sums = function.definitions(), set()
    for swap in function.accesses():
        if swap.name == "cmpxchg" and swap.memory.space is Space.GLOBAL:
            bits = definitions.get(swap.operands[-1])
            sums |= set(bits.operands) if bits and bits.op == "bitcast" else set()

    def changed(i: Instruction) -> Instruction:
        is_built_in = i.op == "fadd" and i.result in sums and i.site in fixed
        return _flushing(i) if is_built_in and i.value.type is Type.FLOAT else i

    return function.mapped(changed)


def _with_defined_integers(function: Function) -> Function:
    """What C leaves undefined, and PTX does not."""
    builder, definitions = Builder(function), function.definitions()

    def is_small(distance: Operand) -> bool:
        mask = definitions.get(distance)
        limits = mask.operands if mask and mask.op == "and" else (distance,)
        return any(isinstance(n, Constant) and n.bits < distance.type.bits for n in limits)

    def is_open(i: Instruction) -> bool:
        if i.op in _SHIFTS:
            return not is_small(i.operands[1])
        return i.op == "convert" and i.site is not None and not i.value.type.is_float

    for old in builder.only(is_open):
        if old.op in _SHIFTS:
            builder.define(old.value, _clamped_shift(builder, old))
        else:
            _saturating_conversion(builder, old)
    return builder.finish()


def _clamped_shift(builder: Builder, shift: Instruction) -> Operand:
    (number, distance), type = shift.operands, shift.value.type
    within = builder.compare("ult", distance, type.bits)
    most = builder.select(within, distance, Constant(type, type.bits - 1))
    shifted = builder.copy_of(shift, operands=(number, most))
    return shifted if shift.op == "ashr" else builder.select(within, shifted, Constant(type, 0))


def _saturating_conversion(builder: Builder, old: Instruction) -> None:
    """A cast to fewer than 32 bits saturates at 32, and then drops the upper ones."""
    [source], type = old.operands, old.value.type
    is_cut = type.size < 4 and "sat" not in old.flags and source.type is not Type.HALF
    wide, flags = Type.I32 if is_cut else type, old.flags | {"sat"}
    has_high_nan = source.type is Type.DOUBLE or type is Type.I64
    if not is_cut and not has_high_nan:
        builder.append(replace(old, flags=flags))
        return
    whole: Operand = builder.copy_of(old, wide, flags=flags)
    if has_high_nan:  # Otherwise a NaN gives zero.
        is_nan = builder.compare("uno", source, source)
        whole = builder.select(is_nan, Constant(wide, 1 << wide.bits - 1), whole)
    builder.define(old.value, builder.resize(whole, type))
