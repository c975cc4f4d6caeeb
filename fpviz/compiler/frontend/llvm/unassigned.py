"""Keeps in sight the variables that are read before they are assigned.

Where only some ways through the code assign a variable, LLVM gives it that value on all of them.
It cannot do that once the variable starts with a frozen value of its own.
"""

import re
from dataclasses import replace

from fpviz.compiler.frontend.llvm.reader import Module, Node, api
from fpviz.compiler.ir.core import Operand, Undefined

_PREFIX = "unassigned."
_NUMBERS = ("half", "float", "double", "integer", "vector")
# Clang's own variables. It assigns these before it reads them, or has its reasons.
_MADE_UP = re.compile(r".*\..*|retval|coerce|tmp\d*|")


def mark_variables(module: Module) -> None:
    builder = api["CreateBuilderInContext"](api["GetModuleContext"](module.handle))
    for function in module.functions():
        handle = api["GetFirstInstruction"](function.get("GetFirstBasicBlock"))
        variables = []
        while (node := Node(handle, function.layout)).opcode == "alloca":
            variables.append(node)
            handle = api["GetNextInstruction"](handle)
        api["PositionBuilderBefore"](builder, handle)
        for variable in variables:
            type = variable.type_from("GetAllocatedType")
            if type.kind in _NUMBERS and not _MADE_UP.fullmatch(variable.name):
                name = f"{_PREFIX}{variable.name}.".encode()
                frozen = api["BuildFreeze"](builder, api["GetUndef"](type.handle), name)
                api["BuildStore"](builder, frozen, variable.handle)
    api["DisposeBuilder"](builder)


def named(freeze: Node, lanes: list[Operand]) -> list[Operand]:
    """The result of a `freeze`, with its variable's name if it is one of those above."""
    name = freeze.name.split(".")[1] if freeze.name.startswith(_PREFIX) else ""
    return [replace(lane, name=name) if isinstance(lane, Undefined) else lane for lane in lanes]
