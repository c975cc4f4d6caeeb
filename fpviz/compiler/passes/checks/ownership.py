"""Proves that each work-item keeps to bytes of its own, as in `y[row * n + column]`.

Accesses that do cannot race, and need no stamps. The proof is made for each launch's numbers.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from fpviz.compiler.ir.core import Constant, Function, Instruction, Operand, Type
from fpviz.compiler.ir.signature import Space

# An integer, as the coefficients of the three local ids, of the three group ids, and of 1.
_Linear = Any
_ONE = np.array([0, 0, 0, 0, 0, 0, 1], object)
_OPERATIONS = ("add", "sub", "mul", "shl", "sext", "zext", "trunc", "copy")


class Grid(NamedTuple):
    """What a launch says about indices."""

    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    offset: tuple[int, ...]
    arguments: tuple[object, ...]  # A value is its bytes.


def are_owned(function: Function, accesses: Sequence[Instruction], grids: Collection[Grid]) -> bool:
    """The accesses are to one memory."""
    steps = _steps_to(function, {access.operands[0] for access in accesses})
    return all(_Indices(function, steps, grid).are_apart(accesses) for grid in grids)


def _steps_to(function: Function, wanted: set[Operand]) -> list[Instruction]:
    steps = []
    for instruction in reversed(list(function.instructions())):
        if instruction.result in wanted and instruction.op in ("query", *_OPERATIONS):
            steps.append(instruction)
            wanted.update(instruction.operands)
    return steps[::-1]


class _Indices:
    def __init__(self, function: Function, steps: list[Instruction], grid: Grid) -> None:
        self._whole, self._local = ((*sizes, 1, 1)[:3] for sizes in grid[:2])
        self._offset = (*grid.offset, 0, 0, 0)
        groups = [whole // local for whole, local in zip(self._whole, self._local, strict=True)]
        self._last = np.array([*self._local, *groups], object) - 1  # Of each id.
        self._known: dict[object, _Linear] = {
            parameter.target: _ONE * int.from_bytes(passed, "little", signed=True)
            for parameter, passed in zip(function.parameters, grid.arguments, strict=False)
            if isinstance(passed, bytes)
        }
        for step in steps:
            found = self._query(step) if step.op == "query" else self._arithmetic(step)
            if found is not None and self._fits(found, step.value.type):
                self._known[step.value] = found

    def _of(self, operand: Operand) -> _Linear | None:
        return _ONE * operand.signed if isinstance(operand, Constant) else self._known.get(operand)

    def _bounds(self, number: _Linear) -> tuple[int, int]:
        ends = number[:-1] * self._last
        return number[-1] + ends[ends < 0].sum(), number[-1] + ends[ends > 0].sum()

    def _fits(self, number: _Linear, type: Type) -> bool:
        low, high = self._bounds(number)
        return bool(-(2 ** (type.bits - 1)) <= low and high < 2 ** (type.bits - 1))

    def _query(self, step: Instruction) -> _Linear | None:
        asked = step.operands[0] if step.operands else None
        if not isinstance(asked, Constant) or (axis := asked.bits) > 2:
            return None
        local_id, group_id = np.roll(_ONE, 1 + axis), np.roll(_ONE, 4 + axis)
        whole, local = self._whole[axis], self._local[axis]
        return {
            "get_local_id": local_id,
            "get_group_id": group_id,
            "get_global_id": group_id * local + local_id + _ONE * self._offset[axis],
            "get_local_size": _ONE * local,
            "get_global_size": _ONE * whole,
            "get_num_groups": _ONE * (whole // local),
        }.get(step.name)

    def _arithmetic(self, step: Instruction) -> _Linear | None:
        numbers: list[Any] = [self._of(operand) for operand in step.operands]
        if any(number is None for number in numbers):
            return None
        match step.op, numbers:
            case "zext", [number] if self._bounds(number)[0] >= 0:
                return number
            case "sext" | "trunc" | "copy", [number]:
                return number
            case "add", [left, right]:
                return left + right
            case "sub", [left, right]:
                return left - right
            case "mul", [left, right] if not (left[:-1].any() and right[:-1].any()):
                return left * right[-1] if left[:-1].any() else right * left[-1]
            case "shl", [left, right] if not right[:-1].any() and 0 <= right[-1] < 32:
                return left * 2 ** right[-1]
        return None

    def are_apart(self, accesses: Sequence[Instruction]) -> bool:
        """So they are if each id's stride clears all that the ids with shorter strides cover."""
        offsets: list[Any] = [self._of(access.operands[0]) for access in accesses]
        if any(each is None or (each[:-1] != offsets[0][:-1]).any() for each in offsets):
            return False
        starts = [offset[-1] for offset in offsets]
        ends = (start + a.accessed_type.size for start, a in zip(starts, accesses, strict=True))
        covered = max(ends) - min(starts)
        ids = 3 if accesses[0].memory.space is Space.LOCAL else 6  # Each group has its own.
        for stride, last in sorted(zip(abs(offsets[0][:ids]), self._last[:ids], strict=True)):
            if last and stride < covered:
                return False
            covered += stride * last
        return True
