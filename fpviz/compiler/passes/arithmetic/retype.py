"""All of a kernel's arithmetic in one precision."""

from collections import defaultdict
from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import (
    HELD_FORMATS,
    Allocation,
    Constant,
    Function,
    Instruction,
    Operand,
    Type,
    Value,
)
from fpviz.compiler.ir.functions import ROUNDING_MODES, standard_name
from fpviz.compiler.ir.products import CUTS, PRODUCT, TIES_AWAY
from fpviz.compiler.ir.signature import Space


@dataclass(frozen=True)
class Retype:
    """What the host sees keeps its type: buffers and arguments are converted as they are used.

    Private and local arrays change too, as long as they hold nothing but one floating-point type.
    Literals are converted by instructions, so that a shadow still sees their original values.
    """

    type: Type

    def __call__(self, function: Function) -> Function:
        return _Retyping(function, self.type).run()


def in_full(call: Instruction) -> Instruction:
    """For a type other than float, which alone has quick forms."""
    name = standard_name(call.name)
    if name not in ("divide", "recip"):
        return replace(call, name=name)
    *dividend, divisor = call.operands
    operands = (*(dividend or [Constant.of(divisor.type, 1)]), divisor)
    return replace(call, op="fdiv", name="", operands=operands)


class _Retyping:
    def __init__(self, function: Function, type: Type) -> None:
        self.function, self.type = function, type
        self.builder = Builder(function)
        self.converted: dict[Operand, Operand] = {}
        self.resized = self._resizable()

    def _resizable(self) -> dict[Allocation, tuple[Allocation, Type]]:
        """Each allocation that changes type, with what it becomes and the type that it held."""
        held = defaultdict(set)
        for instruction in self.function.accesses():
            held[instruction.memory].add(instruction.accessed_type)
        passed = {parameter.target for parameter in self.function.parameters}
        resized = {}
        for old, (type, *others) in held.items():
            own = old.space is Space.LOCAL or (old.space is Space.PRIVATE and old not in passed)
            if own and type.is_float and type is not self.type and not others:
                new = replace(
                    old,
                    size=old.size and old.size // type.size * self.type.size,
                    element_size=max(old.element_size // type.size, 1) * self.type.size,
                    scalars=frozenset({self.type}),
                )
                resized[old] = new, type
        return resized

    def run(self) -> Function:
        builder = self.builder
        for index, parameter in enumerate(builder.parameters):
            if isinstance(parameter.target, Allocation) and parameter.target in self.resized:
                new, held = self.resized[parameter.target]
                scale = self.type.size / held.size
                builder.parameters[index] = replace(parameter, target=new, scale=scale)
        given: list[Operand] = [p.target for p in builder.parameters if isinstance(p.target, Value)]
        for instruction in self.function.instructions():
            given += [operand for operand in instruction.operands if isinstance(operand, Constant)]
        for operand in dict.fromkeys(given):
            if operand.type.is_float:
                self.converted[operand] = builder.convert(operand, self.type)
        for _, instruction in builder.walk():
            self._rewrite(instruction)
        builder.sites = [replace(site, type=self.type, format="") for site in builder.sites]
        return builder.finish()

    def _value(self, value: Value) -> Value:
        return Value(value.number, self.type) if value.type.is_float else value

    def _operand(self, operand: Operand) -> Operand:
        if operand in self.converted:
            return self.converted[operand]
        return self._value(operand) if isinstance(operand, Value) else operand

    def _rewrite(self, old: Instruction) -> None:
        builder = self.builder
        operands = [self._operand(operand) for operand in old.operands]
        new = replace(old, result=old.result and self._value(old.result), operands=tuple(operands))
        new = replace(new, flags=new.flags - {CUTS, TIES_AWAY, *HELD_FORMATS})
        if old.allocation in self.resized:
            allocation, held = self.resized[old.memory]
            index = builder.binary("ashr", operands[0], held.size.bit_length() - 1)
            operands[0] = builder.mul(index, self.type.size)
            builder.append(replace(new, operands=tuple(operands), allocation=allocation))
        elif old.op in ("load", "store", "bitcast", "pack", "unpack") or old.flags & ROUNDING_MODES:
            # The bits, or the direction of rounding, mean something only in the original types.
            pairs = zip(operands, old.operands, strict=True)
            originals = tuple(builder.convert(operand, was.type) for operand, was in pairs)
            if old.result is None or not old.result.type.is_float:
                builder.append(replace(new, operands=originals))
            else:
                result = builder.copy_of(old, operands=originals, site=None)
                builder.append(Instruction("convert", new.result, (result,), site=old.site))
        elif old.op == PRODUCT:
            builder.append(replace(new, name=""))  # It leaves the tensor cores.
        elif old.op == "math" and self.type is not Type.FLOAT:
            builder.append(in_full(new))
        else:
            builder.append(new)
