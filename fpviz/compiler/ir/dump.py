"""The IR as text, for people and for tests."""

import math

from fpviz.compiler.ir.core import (
    NOWHERE,
    TRUE,
    Allocation,
    Function,
    Instruction,
    Operand,
    Parameter,
    Type,
    Undefined,
    Value,
)


def _operand(operand: Operand, usual: Type | None = None) -> str:
    """A constant is preceded by its type, unless that is the `usual` one."""
    if isinstance(operand, Value):
        return f"%{operand.number}"
    if isinstance(operand, Undefined):
        text = "undefined"
    elif operand.type is Type.BOOL:
        return "true" if operand.bits else "false"
    elif operand.type.is_float:
        text = f"nan:{operand.bits:x}" if math.isnan(operand.real) else repr(operand.real)
    else:
        text = str(operand.signed)
    return text if operand.type is usual else f"{operand.type.label} {text}"


def _usual_type(instruction: Instruction) -> Type | None:
    if instruction.op in ("icmp", "fcmp"):
        return next((o.type for o in instruction.operands if isinstance(o, Value)), None)
    if instruction.op == "query":
        return Type.I32
    return instruction.result.type if instruction.result else None


def _target(target: Value | Allocation) -> str:
    if isinstance(target, Value):
        return f"{target.type.label} {_operand(target)}"
    size = "" if target.size is None else f"[{target.size} bytes]"
    data = "" if target.data is None else f" = {target.data.hex() or 'zeros'}"
    return f"{target.space.value} @{target.name}{size}{data}"


def _parameter(parameter: Parameter) -> str:
    role = "" if parameter.role == "argument" else f" as {parameter.role} {parameter.argument}"
    return _target(parameter.target) + role


def dump_instruction(instruction: Instruction) -> str:
    operands = [_operand(operand, _usual_type(instruction)) for operand in instruction.operands]
    labels = [f"block{label}" for label in instruction.labels]
    if instruction.op == "phi":
        operands = [f"{o} from {label}" for o, label in zip(operands, labels, strict=False)]
    elif instruction.is_access and instruction.allocation and len(operands) > 1:
        offset = _operand(instruction.operands[0], Type.I64)
        aligned = f" align {instruction.alignment}" if instruction.alignment else ""
        guard = "" if instruction.operands[1] == TRUE else f" if {operands[1]}"
        operands[:2] = [f"@{instruction.allocation.name}[{offset}]{aligned}{guard}"]
    else:
        memory = [f"@{instruction.allocation.name}"] if instruction.allocation else []
        operands = memory + operands + labels
    part = f".{instruction.part}" if instruction.part else ""
    words = [instruction.op, instruction.name + part, *sorted(instruction.flags)]
    text = " ".join(filter(None, [*words, ", ".join(operands)]))
    if instruction.result:
        text = f"{_target(instruction.result)} = {text}"
    if instruction.site is not None:
        text += f"  ; site {instruction.site}"
        text += "" if instruction.location == NOWHERE else f", {instruction.location}"
    return text


def dump(function: Function) -> str:
    passed = [parameter.target for parameter in function.parameters]
    lines = [f"kernel {function.name}({', '.join(map(_parameter, function.parameters))})"]
    lines += [f"  {_target(a)}" for a in function.allocations() if a not in passed]
    lines += [f"  check {number}: {check.kind}" for number, check in enumerate(function.checks, 1)]
    for label, block in function.blocks.items():
        lines += [f"block{label}:", *(f"  {dump_instruction(i)}" for i in block)]
    return "\n".join(lines) + "\n" + "".join(map(dump, function.subroutines))
