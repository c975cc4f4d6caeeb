"""The variants that a search may try: a kernel's knobs, with how often each part of it runs."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache

from fpviz.analysis.planning.builds import Builds
from fpviz.compiler import toolchain
from fpviz.compiler.frontend.cuda.dialect import is_cuda
from fpviz.compiler.frontend.source_model.edits import rewrite
from fpviz.compiler.frontend.source_model.model import (
    PRECISIONS,
    Graph,
    Knob,
    Operation,
    SourceModel,
    type_of,
)
from fpviz.compiler.frontend.source_model.reading import read_model
from fpviz.compiler.ir.formats import parse_format
from fpviz.errors import Error
from fpviz.results.saved import Caveat
from fpviz.studies.tuning.candidates import Candidate, Position, with_texts
from fpviz.studies.tuning.lines import graph_of_lines
from fpviz.studies.tuning.moves import Mover, Moves
from fpviz.studies.tuning.original import Baseline
from fpviz.studies.tuning.points import Change
from fpviz.workload.messages import suggest

Choice = Mapping[int, str]  # Precisions, by knob. Those left out stay as written.
_NOT_ARITHMETIC = ("convert", "load", "store")
_MODELS_KEPT = 4


class Space:
    """`storage` names the buffers whose types may change."""

    def __init__(self, baseline: Baseline, storage: Collection[str]) -> None:
        self._baseline, self._storage = baseline, set(storage)
        workload, device = baseline.workload, baseline.device
        for name in self._storage - workload.buffers.keys():
            raise Error(f"There is no buffer {name!r}.{suggest(name, workload.buffers, 'Buffers')}")
        builds, program = Builds(workload, baseline.plan.settings), workload.program
        self._model: SourceModel | None = None
        self.mover: Mover | None = None
        spelled: Collection[str] = ("half", "float", "double")
        # Modules, and launches from several programs, have no one text to compile again.
        if is_cuda(program.compilation) or not program.translated:
            clang = toolchain.ensure(baseline.monitor).clang

            @lru_cache(_MODELS_KEPT)
            def read(texts: frozenset[tuple[str, str]]) -> SourceModel:
                variant = with_texts(program, dict(texts))
                return read_model(clang, variant, builds.functions, builds.bindings)

            self._model = read(frozenset())
            self.mover = Mover(baseline, storage, lambda texts: read(frozenset(texts.items())))
            spelled = self._model.dialect.types
        elif self._storage:
            raise Error("This kernel came compiled, so its buffers cannot change type.")
        self.graph: Graph = self._model.graph if self._model else graph_of_lines(builds.functions)
        self.knobs = self.graph.knobs
        self.types = [type for type in spelled if type in device.types]
        self._count()
        self.free = [number for number, knob in enumerate(self.knobs) if not self._why_fixed(knob)]

    @property
    def has_source(self) -> bool:
        return self._model is not None

    def _count(self) -> None:
        sites = self._baseline.result.sites
        executions: dict[Position, Counter[int]] = defaultdict(Counter)
        for site, count in zip(self._baseline.plan.sites, sites.executions.values, strict=True):
            executions[site.file, site.line, site.column][site.ordinal] += int(count)
        # A macro's operations share a position.
        self._executions = {at: max(counts.values()) for at, counts in executions.items()}
        self._owners: dict[Position, set[int]] = defaultdict(set)
        counted: dict[int, float] = {}
        for number, knob in enumerate(self.knobs):
            for _, position, lanes, block in knob.operations:
                self._owners[position].add(number)
                if position in self._executions:
                    counted[block] = max(counted.get(block, 0), self._executions[position] / lanes)
        items = sum(math.prod(launch.global_size) for launch in self._baseline.workload.launches)
        self.block_counts: list[float] = []
        for block, outer in enumerate(self.graph.enclosing):
            inherited = items if outer is None else self.block_counts[outer]
            self.block_counts.append(counted.get(block, inherited))

    def executions(self, operation: Operation) -> float:
        """A product that is fused into a sum has no site, and runs as often as its block."""
        estimate = self.block_counts[operation.block] * operation.lanes
        return self._executions.get(operation.position, estimate)

    def _why_fixed(self, knob: Knob) -> str:
        if kept := sorted(knob.buffers - self._storage):
            return knob.fixed or f"it has the type of the buffer `{kept[0]}`, which is to keep it"
        if knob.operations and not any(map(self.executions, knob.operations)):
            return knob.fixed or "it never ran on these inputs, so a change could not be checked"
        return knob.fixed

    def fixed_sites(self) -> Iterator[Caveat]:
        """One for each line and reason."""
        reasons: dict[tuple[str, int, str], dict[str, None]] = {}
        for site in self._baseline.plan.sites:
            owners = self._owners.get((site.file, site.line, site.column), ())
            found = [self._why_fixed(self.knobs[number]) for number in owners]
            if not found and site.op not in _NOT_ARITHMETIC:
                found = ["fpviz does not rewrite this construct"]
            for reason in filter(None, found):
                reasons.setdefault((site.file, site.line, reason), {})[site.op] = None
        for (file, line, reason), ops in reasons.items():
            yield Caveat("fixed", f"{file}:{line}: {', '.join(ops)}: {reason}.", file, line)

    def precision(self, choice: Choice, knob: int) -> str:
        return choice.get(knob, self.knobs[knob].precision)

    def rounds(self, knob: int) -> bool:
        """A variable adds no error of its own, as long as it follows the operations around it."""
        return bool(self.knobs[knob].operations or self.knobs[knob].buffers)

    def can_be(self, knob: int, precision: str) -> bool:
        return self.knobs[knob].has_quick_form if precision == "native" else precision in self.types

    def everything(self, type: str) -> dict[int, str]:
        """Quick functions are float already."""
        kept = "native" if type == "float" else type
        return {number: type for number in self.free if self.knobs[number].precision != kept}

    @cached_property
    def lines(self) -> dict[tuple[str, int], list[int]]:
        """The free knobs that each line has an operation or a declaration of."""
        lines = defaultdict(list)
        for number in self.free:
            knob = self.knobs[number]
            places = [each.position for each in knob.operations] + [at for _, at in knob.variables]
            for line in {place[:2] for place in places}:
                lines[line].append(number)
        return dict(sorted(lines.items()))

    def sites_of(self, knob: int) -> set[Position]:
        """Their positions, if the knob's operations all have sites that no other knob shares."""
        positions = {operation.position for operation in self.knobs[knob].operations}
        own = all(at in self._executions and self._owners[at] == {knob} for at in positions)
        return positions if own else set()

    def formats(self, choice: Choice) -> dict[Position | str, str]:
        """What to emulate in place of a build."""
        formats: dict[Position | str, str] = {}
        for number, precision in choice.items():
            knob = self.knobs[number]
            places: list[Position | str] = [*(o.position for o in knob.operations), *knob.buffers]
            if precision not in (knob.precision, "native"):
                formats |= dict.fromkeys(places, parse_format(precision).name)
        return formats

    def candidate(
        self, choice: Choice, params: Mapping[str, int | float], moves: Moves = frozenset()
    ) -> Candidate:
        choice = {n: p for n, p in sorted(choice.items()) if p != self.knobs[n].precision}
        changes = tuple(dict.fromkeys(self._changes(choice)))
        made = Candidate(params=dict(params), changes=changes, choice=choice)
        if any(precision not in (*self.types, "native") for precision in choice.values()):
            _refuse_wider(changes)
            return replace(made, params={}, formats=self.formats(choice))
        if self._model and self.mover:
            sources, moved = self.mover.made(rewrite(self._model, choice), moves)
            return replace(made, sources=sources, changes=(*changes, *moved), moves=moves)
        retyped = {o.position: p for n, p in choice.items() for o in self.knobs[n].operations}
        return replace(made, retyped=retyped)

    def _changes(self, choice: Choice) -> Iterator[Change]:
        for number, now in choice.items():
            knob = self.knobs[number]
            named = [(each.op, each.position) for each in knob.operations] + knob.variables
            for what, (file, line, _) in named:
                yield Change(what, file, line, knob.precision, now)


def _refuse_wider(changes: tuple[Change, ...]) -> None:
    for change in changes:
        was = parse_format(type_of(change.was))
        if change.now == "native" or not parse_format(change.now).fits_in(was):
            raise Error(
                f"{change.file}:{change.line}: {change.now} cannot be combined with an emulated "
                "format. Emulation only narrows what is written.",
                change.file,
                change.line,
            )


def precision_named(name: str) -> str:
    """One of `PRECISIONS`, or the name of a format to emulate."""
    if name in PRECISIONS:
        return name
    found = parse_format(name).name
    return {"fp64": "double", "fp32": "float", "fp16": "half"}.get(found, found)
