"""The C type of an argument where no declaration is left, recovered from how the kernel uses it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fpviz.compiler.frontend.llvm.reader import LlvmType, Node
from fpviz.compiler.ir.signature import Element, Leaf

_NAMES = {"i1": "char", "i2": "short", "i4": "int", "i8": "long"}
_NAMES |= {"f2": "half", "f4": "float", "f8": "double", "u1": "uchar"}
_PASSES_ON = ("getelementptr", "bitcast", "addrspacecast", "ptrtoint", "inttoptr", "phi", "select")


def _leaves(type: LlvmType, offset: int = 0) -> Iterator[Leaf]:
    if type.kind == "struct":
        for start, member in type.members():
            yield from _leaves(member, offset + start)
    elif type.kind in ("array", "vector"):
        for leaf in _leaves(type.element, offset):
            shape, strides = (type.count, *leaf.shape), (type.element.size, *leaf.strides)
            yield replace(leaf, shape=shape, strides=strides) if type.count != 1 else leaf
    elif type.kind in ("half", "float", "double", "integer") and type.size in (1, 2, 4, 8):
        yield Leaf("", f"{'int' if type.kind == 'integer' else 'float'}{8 * type.size}", offset)


def _scalar(dtype: str) -> Element:
    code = np.dtype(dtype).str[1:]
    return Element.scalar(_NAMES[code], code)


def element_from(type: LlvmType) -> Element:
    """A struct's fields are numbered, and its pointers count as padding."""
    leaves = list(_leaves(type))
    if not type.has_members:
        return _scalar(leaves[0].scalar if leaves else "i8")
    if type.kind == "vector":
        lane = _scalar(leaves[0].scalar)
        dtype = np.dtype((lane.dtype, (type.size // lane.size,)))
        return Element(f"{lane.name}{type.count}", dtype, tuple(leaves))
    leaves = [replace(leaf, path=f"field{number}") for number, leaf in enumerate(leaves)]
    return Element.record("struct", leaves, type.size)


def _real_type(value: Node) -> LlvmType:
    """Optimisers and atomics move floats about as integers."""
    nearby = [*value.users(), *(value.operands if value.opcode == "bitcast" else ())]
    casts = [n.type for n in nearby if n.opcode == "bitcast" or value.opcode == "bitcast"]
    return next((type for type in [value.type, *casts] if _holds_floats(type)), value.type)


def _holds_floats(type: LlvmType) -> bool:
    return any(leaf.scalar.startswith("float") for leaf in _leaves(type))


def pointee_from_uses(pointer: Node) -> Element:
    """Memory that holds one kind of number is a flat array of it."""
    stepped, stored, loaded = [], [], []
    seen, work = {pointer}, [pointer]
    while work:
        node = work.pop()
        for user in node.users():
            if user.opcode == "getelementptr":
                stepped.append(user.type_from("GetGEPSourceElementType"))
            if user.opcode in _PASSES_ON and user not in seen:
                seen.add(user)
                work.append(user)
            elif user.opcode == "store":
                stored.append(_real_type(user.operands[0]))
            elif user.opcode in ("load", "atomicrmw", "call") and not user.type.is_aggregate:
                if user.opcode == "call" and "_half" in user.callee.name:
                    return _scalar("f2")
                loaded.append(_real_type(user))
                stored += [o.type for o in user.operands[:1] if "vstore" in user.operands[-1].name]
    for type in sorted(stepped, key=lambda type: -type.size):
        # Padding and unions show as arrays of bytes.
        scalars = {leaf.scalar for leaf in _leaves(type) if leaf.scalar != "int8" or not leaf.shape}
        if len(scalars) > 1:
            return element_from(type)
    candidates = [leaf.scalar for type in (*stored, *loaded, *stepped) for leaf in _leaves(type)]
    floats = [scalar for scalar in candidates if scalar.startswith("float")]
    return _scalar([*floats, *candidates, "u1"][0])
