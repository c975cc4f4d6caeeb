"""The IR as text, for people and for tests."""

from fpviz.compiler.ir.core import TRUE, Allocation, Function, Instruction, Operand, Value


def _operand(operand: Operand) -> str:
    if isinstance(operand, Value):
        return f"%{operand.number}"
    if operand.type.is_float:
        return repr(operand.real)
    return str(operand.signed) if operand.type.bits > 1 else ("false", "true")[operand.bits]


def _target(target: Value | Allocation) -> str:
    if isinstance(target, Value):
        return f"{target.type.label} {_operand(target)}"
    size = "" if target.size is None else f"[{target.size} bytes]"
    return f"{target.space.value} @{target.name}{size}"


def dump_instruction(instruction: Instruction) -> str:
    operands = [_operand(operand) for operand in instruction.operands]
    labels = [f"block{label}" for label in instruction.labels]
    if instruction.op == "phi":
        operands = [f"{o} from {label}" for o, label in zip(operands, labels, strict=False)]
    elif instruction.is_access and instruction.allocation and len(operands) > 1:
        guard = "" if instruction.operands[1] == TRUE else f" if {operands[1]}"
        operands[:2] = [f"@{instruction.allocation.name}[{operands[0]}]{guard}"]
    else:
        memory = [f"@{instruction.allocation.name}"] if instruction.allocation else []
        operands = memory + operands + labels
    part = f".{instruction.part}" if instruction.part else ""
    words = [instruction.op, instruction.name + part, *sorted(instruction.flags)]
    text = " ".join(filter(None, [*words, ", ".join(operands)]))
    if instruction.result:
        text = f"{_target(instruction.result)} = {text}"
    if instruction.site is not None:
        text += f"  ; site {instruction.site}, {instruction.location}"
    return text


def dump(function: Function) -> str:
    passed = [parameter.target for parameter in function.parameters]
    parameters = [
        _target(p.target) + ("" if p.role == "argument" else f" as {p.role}")
        for p in function.parameters
    ]
    lines = [f"kernel {function.name}({', '.join(parameters)})"]
    lines += [f"  {_target(a)}" for a in function.allocations() if a not in passed]
    for label, block in function.blocks.items():
        lines += [f"block{label}:", *(f"  {dump_instruction(i)}" for i in block)]
    return "\n".join(lines) + "\n"
