"""Which operations end up in one basic block. Only those are fused with each other."""

from fpviz.compiler.frontend.cuda.simplified import Simplified
from fpviz.compiler.ir.core import ENTRY, Function, Instruction, Operand
from fpviz.compiler.ir.flow import loop_bodies

_MOST_SPECULATED = 4  # A branch around no more operations than this becomes a choice of values.
_FREE = ("jump", "copy", "phi")


class Stretches:
    """A stretch is a run of blocks that nvcc joins, and is named after the first of them."""

    def __init__(self, function: Function, simplified: Simplified) -> None:
        self._blocks, self._simplified = function.blocks, simplified
        # To before the outermost loop that allows it.
        self._hoisted: dict[Operand | None, int] = {}
        for header, body in sorted(loop_bodies(function).items(), key=lambda loop: len(loop[1])):
            self._hoisted |= dict.fromkeys(self._invariants(body), simplified.dominators[header])
        self._first: dict[int, int] = {}
        for label in function.blocks:
            self._first.setdefault(label, label)
            self._first |= dict.fromkeys(self._joined_to(label), self._first[label])

    def are_together(self, value: Operand, uses: list[tuple[Operand | None, int]]) -> bool:
        """The value is computed in the stretch of all its users, which come with their blocks."""
        simplified = self._simplified
        labels = {self._hoisted.get(user, label) for user, label in uses}
        stretches = {self._first[label] for label in labels}
        home = self._hoisted.get(value, simplified.blocks[value])
        # It sinks into a branch that has all its uses, but into no loop, and past no other branch.
        way = [min(labels)]
        while way[-1] not in (home, ENTRY):
            way.append(simplified.dominators[way[-1]])
        for step in way[-2::-1] if way[-1] == home else ():
            is_branch = len(simplified.before[step]) == 1
            is_open = is_branch or self._first[step] == self._first[home]
            if not is_open or not all(simplified.dominates(step, label) for label in labels):
                break
            home = step
        return stretches == {self._first[home]}

    def _invariants(self, loop: set[int]) -> set[Operand]:
        """The names in a loop that are the same each time round."""
        simplified, found = self._simplified, set()

        def is_invariant(operand: Operand) -> bool:
            name = simplified.name(operand)
            outside = simplified.blocks.get(name) not in loop
            return outside or name in found or simplified.is_constant(name)

        for value, form in simplified.forms.items():
            is_pure = form.op not in ("phi", "atomic", "helper")
            if (
                simplified.blocks[value] in loop
                and is_pure
                and all(map(is_invariant, form.operands))
            ):
                found |= (
                    {value} if form.op != "load" or simplified.stays(form.source, loop) else set()
                )
        return found

    def _joined_to(self, start: int) -> set[int]:
        """The blocks up to where all ways from this one meet again, if none needs a branch."""
        after, before = self._simplified.after, self._simplified.before
        passed, ahead = {start}, set(after[start])
        while ready := [n for n in ahead if passed.issuperset(before[n])]:
            if len(ahead) == 1:
                return passed | ahead
            if not (cheap := [n for n in ready if self._is_speculated(n)]):
                break
            passed.update(cheap)
            ahead = ahead.union(*(after[n] for n in cheap)) - passed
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
