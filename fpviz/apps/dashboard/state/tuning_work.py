"""What the tuning view has done in a run's thread: a search, and what a person adds to it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from fpviz.apps.dashboard.state.draft import Draft
from fpviz.apps.dashboard.state.run import Run
from fpviz.errors import Error
from fpviz.results.result import Variant
from fpviz.results.saved import Caveat
from fpviz.studies.tuning.model import Tuning
from fpviz.studies.tuning.points import Point
from fpviz.studies.tuning.tuner import Goal, Tuner
from fpviz.workload.model import Workload


@dataclass(frozen=True)
class Tuned:
    tuning: Tuning
    tuner: Tuner
    draft: Draft  # What was tuned.
    device: str | None
    added: tuple[str, ...] = ()  # The points that the person has made, the latest last.
    heats: Mapping[str, Variant] = field(default_factory=dict)

    def with_caveat(self, caveat: Caveat) -> "Tuned":
        return replace(self, tuning=self.tuning.with_caveat(caveat))

    def describes(self, draft: Draft, device: str | None) -> bool:
        """The editor holds the original or one of the variants, on the same workload."""
        now, tuned = _inputs(draft), _inputs(self.draft)
        return device == self.device and any(
            now == (tuned[0] | point.sources, tuned[1] | point.params)
            for point in self.tuning.points
        )


def _inputs(draft: Draft) -> tuple[dict[str, str], dict[str, object]]:
    texts = {name: file.text for name, file in draft.files.items()}
    return texts, {**draft.defaults, **draft.overrides}


def search(storage: bool, run: Run, loaded: Workload) -> Iterator[Tuned]:
    if run.settings.max_error is None:
        raise Error("Give the error budget that the variants are to keep, such as 1e-6.")
    goal = Goal(run.settings.max_error, storage=storage, held=tuple(run.draft.overrides))
    tuner = Tuner(loaded, run.request(run.draft).load_with, run.settings, goal, run)
    for found in tuner.search(run):
        yield Tuned(found, tuner, run.draft, run.device)


def add(
    tuned: Tuned, budget: float, make: Callable[[Run], Point], run: Run, loaded: Workload
) -> Iterator[Tuned]:
    """The point shows as soon as it is measured, and its heat follows."""
    tuner = tuned.tuner
    tuner.goal = replace(tuner.goal, max_error=budget)
    point = make(run)
    tuned = replace(tuned, tuning=tuner.found(), added=(*tuned.added, point.name))
    yield tuned
    if point.name not in tuned.heats:
        yield from heat(tuned, point, run, loaded)


def heat(tuned: Tuned, point: Point, run: Run, loaded: Workload) -> Iterator[Tuned]:
    heats = {**tuned.heats, point.name: tuned.tuner.heat_of(point, run)}
    # The tuner's own, since `tuned` may have been marked as stale.
    yield replace(tuned, tuning=tuned.tuner.found(), heats=heats)
