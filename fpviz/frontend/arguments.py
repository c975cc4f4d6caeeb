"""A kernel's arguments, as parameters of the IR and as a signature for the host."""

import re
from dataclasses import replace

import numpy as np

from fpviz.frontend.debug_info import Metadata, UnreadableType, argument_types, element_of, pointee
from fpviz.frontend.llvm import Node
from fpviz.frontend.scope import SPACES, Scope
from fpviz.ir.core import FLOATS, INTEGERS, Constant, Function, Parameter, Type
from fpviz.ir.signature import IMAGE_AXES, SAMPLER, Argument, Element, Signature, Space

_TEXELS = {"f": ("float", "f4"), "i": ("int", "i4"), "ui": ("uint", "u4")}
_GROUP_QUERIES = ("get_local_id", "get_local_size", "get_group_id", "get_num_groups")


def _strings(kernel: Node, kind: str) -> list[str]:
    found = Metadata.attached(kernel, kind)
    return [operand.string for operand in found.operands()] if found else []


def _scalars(element: Element) -> frozenset[Type]:
    dtypes = (np.dtype(leaf.scalar) for leaf in element.leaves)
    return frozenset((FLOATS if d.kind == "f" else INTEGERS)[d.itemsize] for d in dtypes)


def _argument(scope: Scope, node: Node, declared: Metadata, name: str, spelling: str) -> Argument:
    kind = spelling.removesuffix("_t")
    if kind in IMAGE_AXES:
        # An image's type is in the functions that read and write it.
        callees = " ".join(user.operands[-1].name for user in node.users())
        used = set(re.findall("(?:read|write)_image(f|ui|i)", callees)) or {"f"}
        if len(used) > 1:
            raise scope.refuse(f"the image {name!r}, which is used as more than one type")
        return Argument(name, Space.GLOBAL, Element.scalar(*_TEXELS[used.pop()]), image=kind)
    if node.type.kind == "sampler":
        return Argument(name, Space.PRIVATE, SAMPLER)
    if node.type.kind == "opaque":
        raise scope.refuse(f"the argument {name!r}, of type {spelling}")
    space = SPACES[node.type.address_space] if node.type.kind == "pointer" else Space.PRIVATE
    try:
        return Argument(
            name, space, element_of(declared if space is Space.PRIVATE else pointee(declared))
        )
    except UnreadableType as problem:
        raise scope.refuse(f"the argument {name!r}: it has {problem}") from None


def declare_arguments(scope: Scope, kernel: Node) -> list[Argument]:
    builder, arguments = scope.builder, []
    if required := Metadata.attached(kernel, "intel_reqd_sub_group_size"):
        scope.sub_group_size = Constant(Type.I32, required.operands()[0].integer)
    names, spellings = _strings(kernel, "kernel_arg_name"), _strings(kernel, "kernel_arg_base_type")
    described = zip(kernel.parameters(), argument_types(kernel), names, spellings, strict=True)
    for index, (node, declared, name, spelling) in enumerate(described):
        type = node.type
        argument = _argument(scope, node, declared, name, spelling)
        arguments.append(argument)
        space, element = argument.space, argument.element
        if type.kind not in ("pointer", "vector", "opaque"):
            value = builder.new_value(scope.lane_type(type))
            builder.parameters.append(Parameter(value, argument=index))
            scope.values[node] = [value]
            continue
        allocation = builder.allocate(
            name or "argument",
            space,
            element.size if space is Space.PRIVATE else None,
            label=name,
            element_size=element.size,
            scalars=_scalars(element),
            restrict=kernel.parameter_has(index, "noalias"),
        )
        builder.parameters.append(Parameter(allocation, argument=index))
        if argument.image:
            scope.images[node] = allocation, argument.image, index
        elif type.kind == "pointer":
            scope.bind_memory(node, allocation)
        else:
            lane = scope.lane_type(type)
            offsets = range(0, type.count * lane.size, lane.size)
            scope.values[node] = [builder.load(lane, allocation, offset) for offset in offsets]
    return arguments


def describe(
    kernel: Node, function: Function, arguments: list[Argument], collectives: bool
) -> Signature:
    instructions = list(function.instructions())
    read = {i.allocation for i in instructions if i.op in ("load", "atomic")}
    written = function.written()
    queries = [i for i in instructions if i.op == "query" and i.name != "get_work_dim"]
    # Built-ins that number work-items ask about every dimension, whatever the kernel uses.
    queries = [query for query in queries if "internal" not in query.flags]
    asked = [i.operands[0].bits if isinstance(i.operands[0], Constant) else 2 for i in queries]
    required = None
    if sizes := Metadata.attached(kernel, "reqd_work_group_size"):
        x, y, z = (size.integer for size in sizes.operands())
        required = x, y, z
    return Signature(
        function.name,
        tuple(
            replace(argument, read=parameter.target in read, written=parameter.target in written)
            for argument, parameter in zip(arguments, function.parameters, strict=False)
        ),
        dimensions=min(max(asked, default=0), 2) + 1,
        uses_groups=any(i.op == "barrier" or i.name in _GROUP_QUERIES for i in instructions)
        or any(allocation.space is Space.LOCAL for allocation in function.allocations()),
        required_local=required,
        uses_collectives=collectives,
    )
