"""Knobs for a program that has no source to patch: the operations of each line."""

from collections import defaultdict
from collections.abc import Mapping

from fpviz.compiler.frontend.source_model.model import Flow, Graph, Knob, Operation
from fpviz.compiler.ir.core import Function, Instruction, Value
from fpviz.compiler.ir.functions import ARITHMETIC, standard_name
from fpviz.compiler.passes.arithmetic.retype_sites import can_retype


def graph_of_lines(functions: Mapping[str, Function]) -> Graph:
    numbers: dict[object, int] = {}
    knobs: list[Knob] = []
    flows: list[Flow] = []
    enclosing: list[int | None] = []

    def knob_of(instruction: Instruction, type: str) -> int:
        at, free = instruction.location, instruction.site is not None and can_retype(instruction)
        key = (at.file, at.line, type) if free else type
        if key not in numbers:
            numbers[key] = len(knobs)
            knobs.append(Knob(type, "" if free else "only arithmetic is retyped in a module"))
        return numbers[key]

    for function in functions.values():
        made: dict[Value, tuple[int, int]] = {}
        readers = defaultdict(list)
        for block, instructions in enumerate(function.blocks.values(), len(enclosing)):
            enclosing.append(None)
            for instruction in instructions:
                for value in instruction.floats:
                    number = knob_of(instruction, value.type.label)
                    if value == instruction.result:
                        made[value] = number, block
                    else:
                        readers[value].append((number, block))
                if instruction.floats and can_retype(instruction):
                    knob = knobs[knob_of(instruction, instruction.floats[0].type.label)]
                    operation = _operation(instruction, block)
                    if operation not in knob.operations:
                        knob.operations.append(operation)
        for value, (number, block) in made.items():
            if readers[value]:
                flows.append(Flow(number, frozenset({block}), tuple(readers[value]), 1))
    return Graph(knobs, flows, enclosing)


def _operation(instruction: Instruction, block: int) -> Operation:
    at = instruction.location
    op = "compare" if instruction.op == "fcmp" else standard_name(instruction.name)
    return Operation(ARITHMETIC.get(instruction.op, op), (at.file, at.line, at.column), 1, block)
