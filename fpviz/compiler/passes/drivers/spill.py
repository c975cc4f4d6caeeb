"""Moves fpviz's own local memory to global memory, where a work-group has no room for it.

Shadows take two to four times the memory that they follow, and a GPU has as little as 32 KB. Each
real group of a batch gets a stretch of one buffer, and barriers then order global memory too.
"""

import math
from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Allocation, Function, Parameter
from fpviz.compiler.ir.signature import Space
from fpviz.compiler.passes.drivers.batch import real_group

_ALIGNMENT = 128
_DRIVERS_OWN = 256  # NVIDIA's takes a few bytes of local memory for itself.


@dataclass(frozen=True)
class Spill:
    """It comes after `Batch`."""

    room: int
    passed: tuple[int, ...]  # For each argument, the most bytes of local memory that it is given.
    # A translated kernel's arrays may move too, since they fit the device that it was written for.
    moves_arrays: bool = False

    def __call__(self, function: Function) -> Function:
        sizes = self._sizes(function)
        excess, starts, stride = sum(sizes.values()) + _DRIVERS_OWN - self.room, {}, 0
        for memory in self._movable(function, sizes):
            if stride < excess:
                starts[memory], stride = stride, stride + sizes[memory]
        return _moved(function, starts, stride) if starts else function

    def _sizes(self, function: Function) -> dict[Allocation, int]:
        sizes = {each: each.size or 0 for each in function.allocations()}
        for parameter in function.parameters:
            memory = parameter.target
            if isinstance(memory, Allocation) and memory.space is Space.LOCAL:
                # Retyping widens an argument by its scale, and a shadow then follows that.
                scale = max(
                    (p.scale for p in function.parameters if _is_argument(p, parameter)), default=1
                )
                scale *= parameter.scale if parameter.role != "argument" else 1
                sizes[memory] = math.ceil(self.passed[parameter.argument] * scale) + 8
        return {
            memory: size + -size % _ALIGNMENT
            for memory, size in sizes.items()
            if memory.space is Space.LOCAL
        }

    def _movable(self, function: Function, sizes: dict[Allocation, int]) -> list[Allocation]:
        """The largest of fpviz's own come first."""
        fixed = {i.allocation for i in function.instructions() if not i.is_access}
        fixed |= {p.target for p in function.parameters if p.role == "argument"}  # type: ignore[misc]
        free = (m for m in sizes if m not in fixed and (self.moves_arrays or not m.label))
        return sorted(free, key=lambda memory: (bool(memory.label), -sizes[memory]))


def _is_argument(parameter: Parameter, of: Parameter) -> bool:
    return (parameter.role, parameter.argument) == ("argument", of.argument)


def _moved(function: Function, starts: dict[Allocation, int], stride: int) -> Function:
    builder = Builder(function)
    spill = builder.allocate("spill", Space.GLOBAL, None)
    builder.parameters = [each for each in builder.parameters if each.target not in starts]
    builder.parameters.append(Parameter(spill, "spill", scale=stride))
    for old in builder.only(lambda i: i.allocation in starts or i.op in ("barrier", "fence")):
        if old.is_access:
            start = builder.add(builder.mul(real_group(builder), stride), starts[old.memory])
            offset, *rest = old.operands
            builder.append(
                replace(old, allocation=spill, operands=(builder.add(start, offset), *rest))
            )
        else:
            builder.append(replace(old, flags=old.flags | {"global"}))
    return builder.finish()
