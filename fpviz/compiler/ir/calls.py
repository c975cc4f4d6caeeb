"""Code that many sites share, as subroutines.

A driver takes some ten times as long to compile a site's instruments written out as to compile a
call. So in a compact function, all sites of one shape call one subroutine.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import (
    NOWHERE,
    Allocation,
    Function,
    Instruction,
    Operand,
    Parameter,
    Value,
)

# It writes code that uses only these operands, and what comes from the host.
Body = Callable[[Builder, list[Operand]], Operand | None]


def shape(instruction: Instruction) -> Hashable:
    """What an instruction does, apart from where it stands and what it is given."""
    types = tuple(operand.type for operand in instruction.operands)
    described = instruction.op, instruction.name, instruction.flags, instruction.part
    return described, types, instruction.value.type


def moved(instruction: Instruction, operands: Sequence[Operand], result: Operand) -> Instruction:
    """An instruction of the caller's, as a subroutine that is passed its numbers sees it."""
    assert isinstance(result, Value)
    return replace(
        instruction, result=result, operands=tuple(operands), site=None, location=NOWHERE
    )


def call(builder: Builder, key: Hashable, operands: Sequence[Operand], body: Body) -> Value | None:
    """The body is written once for each key and list of operand types."""
    key = key, tuple(operand.type for operand in operands)
    if key not in builder.subroutines:
        inner = Builder(Function(f"shared{len(builder.subroutines)}", (), {}))
        values = [inner.new_value(operand.type) for operand in operands]
        inner.parameters += map(Parameter, values)
        inner.effect("return", *filter(None, [body(inner, [*values])]))
        builder.subroutines[key] = inner.finish()
    subroutine = builder.subroutines[key]
    # Naming some memory says that the call has an effect.
    roles = [p.role for p in subroutine.parameters if isinstance(p.target, Allocation)]
    memory = builder.host_memory(roles[0]) if roles else None
    if subroutine.returned:
        return builder.helper(subroutine.name, subroutine.returned, *operands, allocation=memory)
    builder.effect("helper", *operands, name=subroutine.name, allocation=memory)
    return None


def shared(
    builder: Builder,
    key: Hashable,
    operands: Sequence[Operand],
    body: Callable[[Builder, list[Operand]], Operand],
) -> Operand:
    """What the body gives: by a call in a compact function, and otherwise written out."""
    if not builder.original.compact:
        return body(builder, list(operands))
    result = call(builder, key, operands, body)
    assert result is not None
    return result
