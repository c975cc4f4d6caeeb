"""One tab's way through the lessons. It needs no browser."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import param

from fpviz.apps.dashboard.state.lesson_drafts import draft_of, lesson_keys
from fpviz.apps.dashboard.state.place import Place
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.lessons import Lesson, Stop
from fpviz.apps.lessons.readings import measured
from fpviz.workload.expressions import Number

Numbers = Mapping[str, Number]


@dataclass
class Notes:
    """What a person has done in one lesson."""

    value: Number  # The slider's.
    prediction: str | None = None
    seen: dict[Stop, Numbers] = field(default_factory=dict)  # Of the kernels as they ship.


class Course(param.Parameterized):
    """The kernel on the page decides which lesson is open. `changed` fires after anything."""

    changed = param.Event()

    def __init__(self, tab: Tab, lessons: Mapping[str, Lesson]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.tab, self.lessons = tab, lessons
        self.notes = {name: Notes(lesson.start.value) for name, lesson in lessons.items()}
        self.numbers: Numbers = {}  # Of the result on the page, if it is up to date.
        self._keys = lesson_keys(lessons.values())
        self._moving = False
        tab.kernels.param.watch(self._forget_numbers, "device")
        names = {tab.kernels: ["draft", "stale"], tab.viewing: ["result"]}
        follow(self._take_note, names | {tab.progress: ["running", "error"]})

    @property
    def lesson(self) -> Lesson | None:
        return self._keys.get(self.tab.kernels.draft.key, (None,))[0]

    @property
    def stop(self) -> Stop:
        lesson, repaired = self._keys[self.tab.kernels.draft.key]
        return Stop(self.notes[lesson.name].value, repaired)

    @property
    def departure(self) -> str:
        """How the kernel on the page differs from the lesson's own, if it does."""
        draft = self.tab.kernels.draft
        emulated = draft.arithmetic.format or draft.arithmetic.rounding or draft.arithmetic.places
        return "edited" if draft.edited else "emulated" if emulated else ""

    def go(self, lesson: Lesson, stop: Stop | None = None, place: Place | None = None) -> None:
        """With no stop, it goes to where the lesson was left."""
        notes = self.notes[lesson.name]
        stop = stop or Stop(notes.value)
        draft, place = draft_of(lesson, stop), place or Place("")
        notes.value, self._moving = stop.value, True
        try:
            self.tab.open(draft, replace(place, params=draft.overrides))
        finally:
            self._moving = False
        self._take_note()

    def pick(self, index: int) -> None:
        """Opens the lesson with that place in the gallery, from 0."""
        if 0 <= index < len(self.lessons):
            self.go(list(self.lessons.values())[index])

    def slide(self, index: int) -> None:
        if self.lesson and 0 <= index < len(values := self.lesson.about.slider.values):
            self.go(self.lesson, self.stop._replace(value=values[index]), self.tab.place)

    def show_repair(self, repaired: bool) -> None:
        if self.lesson:
            place = replace(self.tab.place, site=None)  # The other kernel has other sites.
            self.go(self.lesson, self.stop._replace(repaired=repaired), place)

    def predict(self, index: int) -> None:
        """Once the answer shows, it is too late."""
        if (lesson := self.lesson) and lesson.fault not in self.notes[lesson.name].seen:
            choices = dict(enumerate(lesson.about.prediction.choices))
            self.notes[lesson.name].prediction = choices.get(index)
            self.param.trigger("changed")

    def _take_note(self) -> None:
        if self._moving:
            return
        kernels, progress, result = self.tab.kernels, self.tab.progress, self.tab.viewing.result
        lesson, self.numbers = self.lesson, {}
        if lesson:  # The menu of kernels, too, can bring back one that was left at another stop.
            slider = lesson.about.slider
            given = {**kernels.draft.defaults, **kernels.draft.overrides}
            for value in slider.values:
                if value == given.get(slider.parameter):
                    self.notes[lesson.name].value = value
        if lesson and result and not (progress.running or kernels.stale or progress.error):
            self.numbers = measured(result)
            ran = result.provenance.params
            if ran.items() >= lesson.params(self.stop).items() and not self.departure:
                self.notes[lesson.name].seen[self.stop] = self.numbers
        self.param.trigger("changed")

    def _forget_numbers(self, event: param.parameterized.Event) -> None:
        """Another device may give others."""
        for notes in self.notes.values() if event.old else ():
            notes.seen.clear()
