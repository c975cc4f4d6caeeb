"""Buffers in which each work-item keeps to a stretch of its own, as in `y[2 * id + 1]`.

This holds for launches of one dimension whose ids fit an int. Such buffers have no races.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping

from fpviz.ir.core import Allocation, Constant, Function, Instruction, Operand, Type, Value
from fpviz.ir.signature import Space

# The coefficient of each product of queries. That of the empty product is the constant.
_Polynomial = Counter[tuple[str, ...]]
_IDS = ([("get_global_id",)], [("get_group_id", "get_local_size"), ("get_local_id",)])
_MOST_TERMS, _MOST_FACTORS, _LARGEST = 3, 2, 2**16  # So nothing wraps before it is out of bounds.


def owned_buffers(function: Function) -> set[Allocation]:
    known: dict[Value, _Polynomial] = {}
    stretches: dict[Allocation, set[object]] = defaultdict(set)
    for instruction in function.instructions():
        if instruction.is_access:
            offset = _of(instruction.operands[0], known)
            stretches[instruction.memory].add(_stretch(offset, instruction.accessed_type.size))
        elif found := _polynomial(instruction, known):
            known[instruction.value] = found
    return {
        memory
        for memory, found in stretches.items()
        if memory.space is Space.GLOBAL and len(found) == 1 and None not in found
    }


def _of(operand: Operand, known: Mapping[Value, _Polynomial]) -> _Polynomial | None:
    return Counter({(): operand.bits}) if isinstance(operand, Constant) else known.get(operand)


def _polynomial(instruction: Instruction, known: Mapping[Value, _Polynomial]) -> _Polynomial | None:
    if not instruction.result or not instruction.types <= {Type.I32, Type.I64}:
        return None
    if instruction.op == "query":
        is_first = instruction.operands == (Constant(Type.I32, 0),)
        return Counter({(instruction.name,): 1}) if is_first else None
    found: _Polynomial = Counter()
    match instruction.op, *(_of(operand, known) for operand in instruction.operands):
        case "sext" | "zext" | "trunc" | "copy", Counter() as same:
            return same
        case "add", Counter() as left, Counter() as right:
            found = left + right
        case "mul", Counter() as left, Counter() as right:
            for these, factor in left.items():
                found += Counter({tuple(sorted(these + t)): factor * n for t, n in right.items()})
    is_small = all(len(term) <= _MOST_FACTORS and n <= _LARGEST for term, n in found.items())
    return found if is_small and len(found) <= _MOST_TERMS else None


def _stretch(offset: _Polynomial | None, size: int) -> object:
    """The id's spelling and the stride, if the access stays within one stride."""
    if offset is None or (terms := sorted(offset.keys() - {()})) not in _IDS:
        return None
    stride = offset[terms[0]]
    fits = all(offset[term] == stride for term in terms) and offset[()] + size <= stride
    return (*terms, stride) if fits else None
