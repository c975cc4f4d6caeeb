"""Lets a launch be run a few work-groups at a time, so that statistics need little memory."""

from dataclasses import dataclass

from fpviz.ir.builder import Builder
from fpviz.ir.core import Constant, Function, Operand, Type

_BEYOND = {"get_group_id": 0, "get_global_offset": 0, "get_global_size": 1, "get_num_groups": 1}


@dataclass(frozen=True)
class Batch:
    """A batch is launched with a global offset. The kernel is told about the whole launch."""

    def __call__(self, function: Function) -> Function:
        builder = Builder(function)
        for _, instruction in builder.walk():
            if instruction.op != "query" or instruction.name not in _BEYOND:
                builder.append(instruction)
                continue
            [asked] = instruction.operands
            answer: Operand = Constant(Type.I64, _BEYOND[instruction.name])
            for dimension in range(3):
                if asked == Constant(Type.I32, dimension):
                    answer = _answer(builder, instruction.name, dimension)
                elif not isinstance(asked, Constant):
                    here = builder.compare("eq", asked, dimension)
                    answer = builder.select(
                        here, _answer(builder, instruction.name, dimension), answer
                    )
            builder.define(instruction.value, answer)
        return builder.finish()


def _answer(builder: Builder, query: str, dimension: int) -> Operand:
    if query == "get_global_offset":
        return builder.host_value("offset", Type.I64, dimension)
    if query == "get_group_id":
        skipped = builder.host_value("first_group", Type.I64, dimension)
        return builder.binary("add", builder.query(query, dimension), skipped)
    groups = builder.host_value("groups", Type.I64, dimension)
    if query == "get_num_groups":
        return groups
    return builder.binary("mul", groups, builder.query("get_local_size", dimension))
