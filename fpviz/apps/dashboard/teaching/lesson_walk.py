"""One tab's way through the lessons. It needs no browser."""

import secrets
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
MOST_NOTEBOOKS = 2000


@dataclass
class Notes:
    """What a person has done in one lesson."""

    value: Number  # The slider's.
    prediction: str | None = None
    seen: dict[Stop, Numbers] = field(default_factory=dict)  # Of the kernels as they ship.


@dataclass
class Notebook:
    """A tab's notes, by lesson. It outlives the tab, for a reload to take over."""

    notes: dict[str, Notes]
    device: str | None = None  # On which the numbers were seen.
    name: str = field(default_factory=secrets.token_urlsafe)  # Only its browser tab knows it.


_NOTEBOOKS: dict[str, Notebook] = {}  # The one that was used longest ago comes first.


class Course(param.Parameterized):
    """The kernel on the page decides which lesson is open. `changed` fires after anything."""

    changed = param.Event()

    def __init__(self, tab: Tab, lessons: Mapping[str, Lesson]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.tab, self.lessons = tab, lessons
        self.notes = {name: Notes(lesson.start.value) for name, lesson in lessons.items()}
        self.notebook = Notebook(self.notes)
        self.chosen_device: str | None = None  # None is the server's usual one.
        self.numbers: Numbers = {}  # Of the result on the page, if it is up to date.
        self._keys = lesson_keys(lessons.values())
        self._moving = False
        tab.kernels.param.watch(self._change_device, "device")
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

    def resume(self, name: str) -> None:
        """Takes copies of the notes of the tab that this one replaces, or is a duplicate of."""
        if (old := _NOTEBOOKS.get(name)) is None:
            return
        for lesson, notes in self.notes.items():
            if earlier := old.notes.get(lesson):
                notes.prediction = notes.prediction or earlier.prediction
                if self.notebook.device in (None, old.device):
                    notes.seen = earlier.seen | notes.seen
                if self.lessons[lesson] is not self.lesson:
                    notes.value = earlier.value
        self.notebook.device = self.notebook.device or old.device
        self._take_note()

    def choose_device(self, key: str | None) -> None:
        """For a link, which comes before the menu is filled. A run says if there is no such one."""
        if key and self.tab.trusted:
            self.tab.kernels.device = self.chosen_device = key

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
            # The other kernel has other sites.
            place = replace(self.tab.place, site=None, finding=None, window=None)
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
        _NOTEBOOKS[self.notebook.name] = _NOTEBOOKS.pop(self.notebook.name, self.notebook)
        if len(_NOTEBOOKS) > MOST_NOTEBOOKS:
            del _NOTEBOOKS[next(iter(_NOTEBOOKS))]
        self.param.trigger("changed")

    def _change_device(self, event: param.parameterized.Event) -> None:
        if event.old:
            self.chosen_device = event.new
        if self.notebook.device not in (None, event.new):  # It may give other numbers.
            for notes in self.notes.values():
                notes.seen.clear()
        self.notebook.device = event.new
