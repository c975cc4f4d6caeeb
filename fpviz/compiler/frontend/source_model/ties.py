"""Cells as they are found, the ties between them, and the knobs and flows that come of both."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from networkx.utils import UnionFind

from fpviz.compiler.frontend.source_model.model import Flow, Graph, Knob, Need, Term, Use, type_of

IN_A_MACRO = "it is inside a macro or a template where no cast can go, or one that host code uses"


class Cells:
    def __init__(self) -> None:
        self.all: list[Knob] = []
        self.uses: list[Use] = []
        self.enclosing: list[int | None] = []
        self.steady: set[int] = set()  # The same in every work-item, so converted only once.
        self._ties: UnionFind[int] = UnionFind()
        self._sharers: dict[Hashable, int] = {}

    def new(self, precision: str, fixed: str = "") -> int:
        self.all.append(Knob(precision, fixed))
        return len(self.all) - 1

    def new_block(self, enclosing: int | None) -> int:
        self.enclosing.append(enclosing)
        return len(self.enclosing) - 1

    def fix(self, cell: int, reason: str) -> None:
        self.all[cell].fixed = self.all[cell].fixed or reason

    def tie(self, one: int, other: int) -> None:
        if type_of(self.all[one].precision) == type_of(self.all[other].precision):
            self._ties.union(one, other)
        else:
            for cell in (one, other):
                self.fix(cell, "its text also serves for another type, in a macro or a template")

    def share(self, key: Hashable, cell: int) -> None:
        """Whatever one edit would change has one precision."""
        self.tie(cell, self._sharers.setdefault(key, cell))

    def use(self, cell: int, operands: list[Term], need: Need, block: int) -> None:
        self.uses.append(Use(cell, operands, need, block))
        for term in (each for operand in operands for each in _edited(operand)):
            if span := term.word or (term.handle and term.handle.span):
                self.share(span, cell)
            elif term.kind != "choice" and (need is not Need.ANY or term.lanes > 1):
                if term.kind == "value":
                    self.tie(cell, term.cell)
                else:
                    self.fix(cell, IN_A_MACRO)

    def graph(self) -> tuple[Graph, list[int]]:
        """Also each cell's knob."""
        numbers: dict[int, int] = {}
        knob_of = [numbers.setdefault(self._ties[c], len(numbers)) for c in range(len(self.all))]
        knobs: dict[int, Knob] = {}
        for cell, number in zip(self.all, knob_of, strict=True):
            knob = knobs.setdefault(number, Knob(cell.precision))
            knob.precision = "native" if cell.precision == "native" else knob.precision
            knob.fixed = knob.fixed or cell.fixed
            knob.operations += cell.operations
            knob.variables += cell.variables
            knob.buffers |= cell.buffers
            knob.has_quick_form |= cell.has_quick_form
        return Graph(list(knobs.values()), list(self._flows(knob_of)), self.enclosing), knob_of

    def _flows(self, knob_of: list[int]) -> Iterator[Flow]:
        assigned = defaultdict(set)
        readers = defaultdict(list)
        for use in self.uses:
            assigned[use.cell].add(use.block)
            for term in (each for operand in use.operands for each in _values(operand)):
                if term.cell not in self.steady:
                    value = term.cell, None if term.is_variable else id(term), term.lanes
                    readers[value].append((knob_of[use.cell], use.block))
        for (cell, load, lanes), found in readers.items():
            made_in = frozenset(() if load else assigned[cell])
            yield Flow(knob_of[cell], made_in, tuple(found), lanes)


def _edited(term: Term) -> Iterator[Term]:
    """Those that are fitted to the term's reader."""
    yield term
    if term.kind in ("choice", "vector"):
        yield from (each for part in term.parts for each in _edited(part))


def _values(term: Term) -> Iterator[Term]:
    if term.kind == "value":
        yield term
    yield from (each for part in term.parts for each in _values(part))
