"""Which of the integers that a workload writes can depend on floating-point values."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from fpviz.compiler.ir.core import Allocation, Function, Instruction
from fpviz.compiler.ir.flow import dependents
from fpviz.compiler.ir.program import Program
from fpviz.compiler.ir.spans import Field
from fpviz.compiler.passes.idioms.offsets import Offsets
from fpviz.workload.given import by_kernel, given_to
from fpviz.workload.model import Buffer, Launch

_Written = dict[Hashable, set[Field]]  # By buffer, or by kernel and allocation.


def dependent_fields(
    program: Program, launches: Sequence[Launch], buffers: Mapping[str, Buffer]
) -> frozenset[tuple[str, str]]:
    """Buffers, with leaves' paths, where a float decides what is stored, or where, or whether."""
    kernels = [
        _Kernel(program.kernel(name).function, own) for name, own in by_kernel(launches).items()
    ]
    written: _Written = defaultdict(set)
    while any([kernel.spread(written) for kernel in kernels]):  # noqa: C419
        pass
    return frozenset(
        (name, leaf.path)
        for name, buffer in buffers.items()
        for leaf, field in zip(buffer.element.leaves, buffer.fields, strict=True)
        if any(field.overlaps(store.starts, store.size) for store in written[name])
    )


class _Kernel:
    def __init__(self, function: Function, launches: Sequence[Launch]) -> None:
        self.function = function
        self.offsets = Offsets(function, given_to(function, launches, {}))
        self.homes: dict[Allocation, set[Hashable]] = {
            memory: {(self, memory)} for memory in function.allocations()
        }
        for arguments in {launch.arguments for launch in launches}:
            for parameter, passed in zip(function.parameters, arguments, strict=False):
                if isinstance(passed, str) and isinstance(parameter.target, Allocation):
                    self.homes.setdefault(parameter.target, set()).add(passed)

    def spread(self, written: _Written) -> bool:
        """Adds the stores that depend on floats, or on those so far. Says whether any were new."""

        def is_source(instruction: Instruction) -> bool:
            if instruction.op not in ("load", "atomic") or instruction.value.type.is_float:
                return any(type.is_float for type in instruction.types)
            starts, size = self.offsets.of(instruction), instruction.accessed_type.size
            stores = (store for home in self.homes[instruction.memory] for store in written[home])
            return any(store.overlaps(starts, size) for store in stores)

        found, grew = dependents(self.function, is_source), False
        for label, block in self.function.blocks.items():
            for store in (i for i in block if i.op in ("store", "atomic")):
                if label in found.blocks or not found.values.isdisjoint(store.operands):
                    place = Field(self.offsets.of(store), "", store.accessed_type.size)
                    for home in self.homes[store.memory]:
                        grew |= place not in written[home]
                        written[home].add(place)
        return grew
