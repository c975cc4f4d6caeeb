"""Which operations end up in one basic block. Only those are fused with each other."""

from fpviz.compiler.frontend.cuda.simplified import Simplified
from fpviz.compiler.ir.core import Function, Instruction, Operand
from fpviz.compiler.ir.flow import loop_bodies

_MOST_SPECULATED = 4  # A branch around no more operations than this becomes a choice of values.
_FREE = ("jump", "copy", "phi")


class Stretches:
    """A stretch is a run of blocks that nvcc joins, and is named after the first of them."""

    def __init__(self, function: Function, simplified: Simplified) -> None:
        self._blocks, self._simplified = function.blocks, simplified
        self._loops = sorted(loop_bodies(function).values(), key=len)
        self._first: dict[int, int] = {}
        for label in function.blocks:
            self._first.setdefault(label, label)
            self._first |= dict.fromkeys(self._joined_to(label), self._first[label])

    def of(self, label: int) -> int:
        return self._first[label]

    def home(self, value: Operand, used_in: set[int]) -> int | None:
        """Where a value is computed, once it has sunk toward its uses. None if before a loop."""
        simplified = self._simplified
        label = simplified.blocks[value]
        if (loop := self._loop(label)) and self._is_invariant(value, loop):
            return None
        [first, *others] = used_in
        way = [first]
        while way[-1] != label and simplified.dominators.get(way[-1], way[-1]) != way[-1]:
            way.append(simplified.dominators[way[-1]])
        for step in way[-2::-1]:
            is_branch = simplified.edges.in_degree(step) == 1 or self.of(step) == self.of(label)
            if not is_branch or not all(simplified.dominates(step, other) for other in others):
                break
            label = step
        return self.of(label)

    def _loop(self, label: int) -> set[int]:
        return next((body for body in self._loops if label in body), set())

    def _is_invariant(self, value: Operand, loop: set[int], depth: int = 16) -> bool:
        simplified = self._simplified
        name = simplified.name(value)
        if simplified.is_constant(name) or simplified.blocks.get(name) not in loop:
            return True
        form = simplified.forms[name]
        if form.op in ("phi", "atomic", "helper") or not depth:
            return False
        if form.op == "load" and not simplified.stays(form.source, loop):
            return False
        return all(self._is_invariant(operand, loop, depth - 1) for operand in form.operands)

    def _joined_to(self, start: int) -> set[int]:
        """The blocks up to where all ways from this one meet again, if none needs a branch."""
        edges = self._simplified.edges
        passed, ahead = {start}, set(edges[start])
        while ready := [n for n in ahead if passed.issuperset(edges.predecessors(n))]:
            if len(ahead) == 1:
                return passed | ahead
            if not (cheap := [n for n in ready if self._is_speculated(n)]):
                break
            passed.update(cheap)
            ahead = ahead.union(*(edges[n] for n in cheap)) - passed
        return set()

    def _is_speculated(self, label: int) -> bool:
        *work, last = self._blocks[label]
        work = [instruction for instruction in work if instruction.op not in _FREE]
        is_cheap = len(work) <= _MOST_SPECULATED and all(map(self._is_cheap, work))
        return is_cheap and last.op != "return"

    def _is_cheap(self, instruction: Instruction) -> bool:
        if instruction.result is None:
            return False
        is_known = self._simplified.name(instruction.result) != instruction.result
        return is_known or instruction.op not in ("load", "atomic", "fdiv", "math", "helper")
