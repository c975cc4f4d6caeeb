"""The moves that a variant may make once its types are chosen, and the texts that come of them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np

from fpviz.compiler.frontend.source_model.model import SourceModel
from fpviz.compiler.frontend.source_model.moves.kinds import COMPENSATED, RECIPROCAL, Move
from fpviz.compiler.frontend.source_model.moves.packed_buffers import (
    pack,
    packing_move,
    spared_differences,
)
from fpviz.compiler.frontend.source_model.moves.reciprocals import find_reciprocals
from fpviz.compiler.frontend.source_model.moves.rewrites import Ran, Rewrite, rewritten
from fpviz.compiler.frontend.source_model.moves.sums import compensate, find_sums
from fpviz.compiler.frontend.syntax.tree import Span
from fpviz.compiler.ir.packing import Packing
from fpviz.studies.tuning.alignment import matching_lines
from fpviz.studies.tuning.original import Baseline
from fpviz.studies.tuning.points import Change
from fpviz.workload.packed import doubles_of

Sources = Mapping[str, str]  # Each file that differs from the original's.
Moves = frozenset[Move]
_FINDERS = {RECIPROCAL: find_reciprocals, COMPENSATED: compensate}


class Mover:
    """Each kind of move works on the text that the one before it left, read anew."""

    def __init__(
        self, baseline: Baseline, storage: Collection[str], read: Callable[[Sources], SourceModel]
    ) -> None:
        self._baseline, self._storage, self._read = baseline, storage, read
        self._texts = {file.name: file.text for file in baseline.workload.program.files}

    @cached_property
    def _lines_that_ran(self) -> set[tuple[str, int]]:
        """All of whose sites did."""
        counts = self._baseline.result.sites.executions.values
        lines: dict[tuple[str, int], bool] = {}
        for site, count in zip(self._baseline.plan.sites, counts, strict=True):
            lines[site.file, site.line] = lines.get((site.file, site.line), True) and count > 0
        return {line for line, ran in lines.items() if ran}

    def _original_lines(self, sources: Sources) -> Callable[[Span], int]:
        """It gives 0 for a line that is new."""
        syntax = self._read(sources).syntax
        lines = {
            file: {new: old for old, new in matching_lines(self._texts[file], text)}
            for file, text in sources.items()
        }

        def line_of(span: Span) -> int:
            line = syntax.line(span)
            return lines[span.file].get(line, 0) if span.file in lines else line

        return line_of

    def _ran(self, sources: Sources) -> Ran:
        line_of = self._original_lines(sources)
        return lambda span: (span.file, line_of(span)) in self._lines_that_ran

    def made(self, sources: Sources, moves: Moves) -> tuple[dict[str, str], list[Change]]:
        """A move that these types leave no place for is passed over."""
        texts, changes = dict(sources), []

        def make(rewrites: list[Rewrite]) -> None:
            line_of = self._original_lines(texts)
            for each in rewrites:
                what, kind = each.move.subject, each.move.kind
                changes.append(Change(what, each.at.file, line_of(each.at), each.was, kind))
            texts.update(rewritten(self._read(texts).syntax, rewrites))

        if packed := {m.subject: p for m in sorted(moves) if (p := Packing.named(m.kind))}:
            make(pack(self._read(texts), packed))
        for kind, find in _FINDERS.items():
            if any(move.kind == kind for move in moves):
                make([r for r in find(self._read(texts), self._ran(texts)) if r.move in moves])
        return texts, changes

    def reciprocals(self, sources: Sources) -> list[Move]:
        found = find_reciprocals(self._read(sources), self._ran(sources))
        return list(dict.fromkeys(rewrite.move for rewrite in found))

    @cached_property
    def sums(self) -> dict[Move, set[int]]:
        """The original's, each with the knobs that must be float for it to be compensated."""
        model, knobs = self._read({}), dict[Move, set[int]]()
        for found in find_sums(model, self._ran({})):
            cell = model.cell_of[found.variable.id]
            own = knobs.setdefault(found.move, {model.knob_of[cell]})
            # `sum = sum + x` has a knob for the addition, too.
            for term in (term for use in model.uses if use.cell == cell for term in use.operands):
                span = term.handle.span if term.handle and term.kind == "value" else None
                if span and any(_lies_in(span, update.whole) for update in found.updates):
                    own.add(model.knob_of[term.cell])
        return knobs

    def packings(self, sources: Sources) -> Iterator[list[Moves]]:
        """For each form, the buffers that could take it. Those of one knob go together."""
        if not self._storage:
            return
        model, buffers = self._read(sources), self._baseline.workload.buffers
        groups = [
            sorted(knob.buffers)
            for knob in model.graph.knobs
            if knob.buffers and knob.buffers <= set(self._storage)
        ]
        fit = [g for g in groups if all(map(self._holds_doubles, g)) and pack(model, _split([g]))]
        # One buffer's values may be taken from another's.
        most = spared_differences(model, _split(fit))
        subtracted = [
            group
            for group in fit
            if spared_differences(model, _split(g for g in fit if g is not group)) < most
        ]
        yield _moves(subtracted, _split(subtracted))
        largest = {name: np.abs(doubles_of(buffers[name])).max() for g in fit for name in g}

        def fixed(together: list[list[str]]) -> dict[str, Packing]:
            names = [name for group in together for name in group]
            packing = Packing.fixed_for(max((largest[name] for name in names), default=0))
            return dict.fromkeys(names, packing) if packing else {}

        scales = {name: packing for group in fit for name, packing in fixed([group]).items()}
        if spared_differences(model, scales) < most:
            scales |= fixed(subtracted)
        yield _moves([group for group in fit if group[0] in scales], scales)

    def _holds_doubles(self, buffer: str) -> bool:
        leaves = self._baseline.workload.buffers[buffer].element.leaves
        return [(leaf.path, leaf.scalar) for leaf in leaves] == [("", "float64")]


def _split(groups: Iterable[list[str]]) -> dict[str, Packing]:
    return {buffer: Packing() for group in groups for buffer in group}


def _moves(groups: list[list[str]], packings: Mapping[str, Packing]) -> list[Moves]:
    return [frozenset(packing_move(name, packings[name]) for name in group) for group in groups]


def _lies_in(inner: Span, outer: Span) -> bool:
    return inner.file == outer.file and outer.start <= inner.start < outer.end
