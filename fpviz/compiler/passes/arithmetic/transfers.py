"""Makes a site of each load from a buffer and each store to one, so that a format rounds it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import FLOATS, Constant, Function, Instruction, Operand, Site
from fpviz.compiler.passes.idioms.atomics import find_atomics
from fpviz.compiler.passes.idioms.float_bytes import (
    FLOAT,
    FloatBytes,
    any_of,
    buffers_of,
    mixes_types,
    whole_floats,
)
from fpviz.compiler.passes.idioms.offsets import Given


@dataclass(frozen=True)
class Transfers:
    given: Given

    def __call__(self, function: Function) -> Function:
        return _Transferring(function, self.given).run()

    def missed(self, function: Function) -> Iterator[tuple[int, Instruction]]:
        """The accesses that move floats and can have no site, each with its buffer's position."""
        return _Transferring(function, self.given).missed()


class _Transferring:
    def __init__(self, function: Function, given: Given) -> None:
        self.builder = Builder(function)
        self.buffers, self.atomics = buffers_of(function), find_atomics(function)
        self.marks = FloatBytes(function, given) if mixes_types(function, given) else None
        self.accesses = [i for i in function.accesses() if i.memory in self.buffers]
        self.sites: dict[Site, int] = {}

    def run(self) -> Function:
        builder = self.builder
        # A compare-and-swap must expect the very bits of its cell. Only its term is rounded.
        updates = (
            (i, self.atomics.updates.get(i.value)) for i in self.accesses if i.op == "atomic"
        )
        reading = {update.steps[0].value: (swap, update.old) for swap, update in updates if update}
        for _, instruction in builder.walk():
            operands, result = instruction.operands, instruction.result
            if result in reading:
                swap, old = reading[instruction.value]
                rounded = self._rounded(old, swap, "load")
                instruction = replace(
                    instruction, operands=tuple(rounded if o == old else o for o in operands)
                )
            if instruction.allocation not in self.buffers or not self._has_site(instruction):
                builder.append(instruction)
            elif instruction.op == "load":
                raw = builder.copy_of(instruction)
                site = self._site(instruction, "load", raw)
                builder.append(
                    Instruction("convert", result, (raw,), site=site, location=builder.location)
                )
            else:
                type = operands[-1].type
                stored = self._rounded(
                    builder.bitcast(operands[-1], FLOATS[type.size]), instruction, "store"
                )
                builder.append(
                    replace(instruction, operands=(*operands[:-1], builder.bitcast(stored, type)))
                )
        return builder.finish()

    def missed(self) -> Iterator[tuple[int, Instruction]]:
        for access in (access for access in self.accesses if not self._has_site(access)):
            stored = access.operands[2:][-1:]
            is_zero = stored == (Constant(access.accessed_type, 0),)
            if self.marks is None or self._is_expected(access) or is_zero:
                continue
            moved = self.marks.holds(stored[0]) if stored else self.marks.used_as(access.value)
            if any_of(self.marks.laid_out(access) + moved) & FLOAT:
                yield self.buffers[access.memory], access

    def _is_expected(self, access: Instruction) -> bool:
        return (
            access.op == "load" and self.marks is not None and self.marks.is_expected(access.value)
        )

    def _has_site(self, access: Instruction) -> bool:
        if access.op != "atomic":
            return (
                access.is_access and access.accessed_type.is_float and not self._is_expected(access)
            )
        if access.name == "xchg" and self.marks:
            return bool(
                whole_floats(self.marks.holds(access.operands[2])).get(0)
                is FLOATS[access.value.type.size]
            )
        return access.value in self.atomics.updates or access.value in self.atomics.candidates

    def _rounded(self, number: Operand, access: Instruction, op: str) -> Operand:
        return self.builder.emit(
            "convert", number.type, number, site=self._site(access, op, number)
        )

    def _site(self, access: Instruction, op: str, number: Operand) -> int:
        sites, at = self.builder.sites, access.location
        site = Site(at, 0, op, number.type, self.buffers[access.memory])
        if site not in self.sites:
            self.sites[site] = len(sites)
            sites.append(replace(site, ordinal=sum(other.location == at for other in sites)))
        return self.sites[site]
