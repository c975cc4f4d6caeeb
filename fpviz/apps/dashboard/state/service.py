"""What the tabs of one server share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakSet

from fpviz import workload
from fpviz.analysis import Settings
from fpviz.apps.dashboard.state.arithmetic import Arithmetic
from fpviz.apps.dashboard.state.draft import Draft
from fpviz.apps.dashboard.state.lesson_drafts import draft_of, lesson_keys
from fpviz.apps.dashboard.state.run import Run
from fpviz.apps.dashboard.state.sharing import SharedRuns
from fpviz.apps.dashboard.state.turns import Turns
from fpviz.apps.lessons import all_lessons
from fpviz.errors import Error
from fpviz.studies.any_kind import load

DEFAULT_SAMPLE = "variance"


class Service:
    """Unless `trusted`, tabs get only samples and lessons."""

    def __init__(
        self,
        target: str | None,
        settings: Settings,
        load_options: Mapping[str, Any],
        *,
        trusted: bool,
        lesson_folders: Sequence[Path] = (),
    ) -> None:
        self.settings = settings
        self.trusted = trusted
        self.samples = workload.all_samples()
        self.lessons = all_lessons(lesson_folders)
        arithmetic = Arithmetic.of(settings.formats, settings)
        first = self._open(target or DEFAULT_SAMPLE, dict(load_options))
        self.first = replace(first, arithmetic=arithmetic)
        self._turns = Turns()
        self._shared = SharedRuns(self._turns)
        self._runs: WeakSet[Run] = WeakSet()
        # A class opens on its lessons, and would only wait behind this.
        self._opening = self.start(Run(self.first, settings)) if trusted else None
        self._claimed = False
        self.arriving: WeakSet[object] = WeakSet()  # The tabs whose pages are not up yet.

    def _open(self, target: str, options: dict[str, Any]) -> Draft:
        overrides = options.pop("params", None) or {}
        if sample := self.samples.get(target):
            path = sample.workload
            return Draft(target, path, overrides=overrides, options=options, sample=sample).reread()
        path = Path(target).absolute()
        if not (path.is_file() or workload.is_capture(path)):
            raise Error(
                f"{target} is not a file, a capture or a sample. `fpviz samples` lists those."
            )
        draft = Draft(f"file:{path.name}", path, overrides=overrides, options=options).reread()
        if draft.saved:
            load(path)  # A bad file is refused in the terminal, before anything listens.
        return draft

    def sample(self, name: str) -> Draft:
        return self._open(self.samples[name].name, {})

    def start(self, run: Run) -> Run:
        """Gives the run to follow. Visitors share theirs, as do all who take a lesson."""
        draft = run.submitted
        lesson = draft.key in lesson_keys(self.lessons.values())
        if (lesson or not self.trusted) and run.plain and not draft.edited:
            return self._shared.follow(run)
        self._runs.add(run)
        run.start(self._turns)
        return run

    def opening(self) -> Run:
        """A new tab's first run. Tabs share one only when it is over and nothing can differ."""
        run = self._opening
        reusable = run and self.first.sample and run.finished and not run.error
        if run is None or (self._claimed and not reusable):
            run = self.start(Run(self.first, self.settings))
        self._opening, self._claimed = run, True
        return run

    def welcome(self) -> None:
        """A tab is opening, and others are likely to follow. They come before the head start."""
        self._shared.make_way()

    def prepare_lessons(self) -> None:
        """Runs every stop in the background, lesson by lesson, so that a kernel is built once."""
        self._shared.prepare(
            Run(draft_of(lesson, stop).reread(), self.settings)
            for lesson in self.lessons.values()
            for stop in lesson.stops
        )

    def close(self) -> None:
        self._shared.close()
        for run in list(self._runs):
            run.cancel()
