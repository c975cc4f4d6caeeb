"""One browser tab, with no browser: its four parts, and the actions that involve several."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from fpviz.apps.dashboard.state import on_request
from fpviz.apps.dashboard.state.desk import Desk
from fpviz.apps.dashboard.state.draft import Draft
from fpviz.apps.dashboard.state.intake import INSPECTION, SELECTING, Intake
from fpviz.apps.dashboard.state.kernels import Kernels
from fpviz.apps.dashboard.state.menu import PASTED, UPLOADED
from fpviz.apps.dashboard.state.place import Place
from fpviz.apps.dashboard.state.progress import Progress
from fpviz.apps.dashboard.state.run import Run, Work
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.state.studies import Studies
from fpviz.apps.dashboard.state.viewing import PLACED, Viewing
from fpviz.apps.dashboard.state.watching import Post, follow, together
from fpviz.errors import Error
from fpviz.results.selection import Selection


class Tab:
    """Views watch the parts' parameters and call methods, all on one thread.

    What a visitor may not do is refused here and in the parts: a hidden widget is no defence.
    """

    def __init__(self, service: Service, post: Post) -> None:
        self.trusted, self._service, self._begun = service.trusted, service, False
        self.kernels = Kernels(service)
        self.studies = Studies(self.kernels)
        self.viewing = Viewing(post, self.trusted)
        self.progress = Progress(post, self.trusted)
        self._together = partial(together, self.kernels, self.studies, self.viewing, self.progress)
        self._remembered = {
            self.kernels: ["draft", "devices", "device"],
            self.studies: ["done"],
            self.viewing: ["baseline", *PLACED],
        }
        follow(self._note_looks, self._remembered)

    def _note_looks(self) -> None:
        kept = self._remembered
        self.kernels.desk.looks = {name: getattr(of, name) for of in kept for name in kept[of]}
        self.kernels.desk.looks["place"] = self.place

    def begin(self) -> None:
        """Analyses the server's target, unless the tab was sent elsewhere first."""
        if not self._begun:
            error, self._begun = self.progress.error, True  # A bad link's.
            self._follow(self._service.opening())
            self.progress.error = self.progress.error or error

    def resume(self, name: str, return_there: bool) -> None:
        """Takes over from the tab that this one replaces, after a reload or a lost connection."""
        if not self.trusted or (desk := Desk.copy_of(name)) is None:
            return
        kernels, viewing, looks = self.kernels, self.viewing, desk.looks
        with self._together():
            kernels.take_over(desk, keep_shown=not return_there)
            self.studies.done, viewing.baseline = looks["done"], looks["baseline"]
            if not return_there:
                return
            kernels.param.update(devices=looks["devices"], device=looks["device"])
            self._switch(looks["draft"].key)
            viewing.head_for(looks["place"])
            viewing.arrive() if viewing.result else viewing.set_view(looks["view"])
        draft = kernels.draft
        fresh = not (viewing.result or draft.edited or draft.key in (PASTED, UPLOADED))
        if fresh or (draft.key == desk.unfinished and not kernels.stale):
            self.run()

    def close(self) -> None:
        self.progress.detach()
        if self.trusted:
            self.kernels.desk.put_aside()

    @property
    def place(self) -> Place:
        return self.viewing.placed(Place.of(self.kernels.draft))

    def go(self, place: Place) -> None:
        """Runs the kernel if it must. The view and the site wait for the result."""
        if place.kernel not in self.kernels.menu.labels:
            self.progress.error = Error(f"There is no kernel called {place.kernel!r} here.")
            return
        with self._together():
            self._switch(place.kernel)
            self.kernels.set_inputs(place)
            self.viewing.head_for(place)
        self.run() if self.kernels.stale or self.viewing.result is None else self.viewing.arrive()

    def choose(self, key: str) -> None:
        """Each kernel keeps its edits and its last result while another is shown."""
        if key in self.kernels.menu.labels and key != self.kernels.draft.key:
            self._switch(key)
            if self.viewing.result is None and key not in (PASTED, UPLOADED):
                self.run()

    def open(self, draft: Draft, place: Place | None = None) -> None:
        """Adds a kernel to the menu, such as a lesson's or a capture's, and goes there."""
        self.kernels.desk.drafts.setdefault(draft.key, draft.reread())
        self.go(replace(place or Place.of(draft), kernel=draft.key))

    def _switch(self, key: str) -> None:
        self._begun = True
        analysed = self.kernels.desk.analysed.get(key)
        with self._together():
            self.progress.abandon()
            self.progress.param.update(error=None, notice="")
            self.viewing.head_for(None)
            self.viewing.show(analysed.found if analysed else None)
            self.kernels.switch(key)

    def set_kernel(self, name: str) -> None:
        if name in (draft := self.kernels.draft).kernels and name != draft.kernel:
            self.kernels.keep(replace(draft, kernel=name))
            self.run()

    def revert(self, name: str) -> None:
        with self._together():
            if self.kernels.revert(name):
                self.progress.error = None

    def upload(self, name: str, contents: bytes | None) -> None:
        """None removes it. A large file may arrive after another kernel was picked, or in a run."""
        if UPLOADED not in self.kernels.desk.drafts:  # Always so for a visitor.
            return
        with self._together():
            try:
                self.kernels.upload(name, contents)
            except Error as error:
                self.progress.error = error
                return
            self.studies.forget(UPLOADED)
            if self.kernels.draft.key != UPLOADED:
                return
            self.progress.error = None
        if self.kernels.draft.saved or self.progress.running:
            self.run()

    def run(self, *, new_starter: bool = False) -> None:
        self._start(None, {}, new_starter=new_starter and self.trusted)

    def study(self, view: str, work: Work, **arithmetic: str) -> None:
        """`arithmetic` holds for this study alone."""
        if self.kernels.can_study:
            self._start(view, arithmetic, work=work)

    def inspect(self) -> None:
        """Fetches the selected site's worst case, and traces its error."""
        result, site = self.viewing.result, self.viewing.selected
        if result and site is not None and not (self.progress.running or self.kernels.stale):
            self.study(INSPECTION, partial(on_request.inspection, result, site))

    def select_elements(self, chosen: Selection) -> str:
        """Narrows the heat and the blame to them, or says why it cannot."""
        if self.kernels.draft.saved:
            return "Heat and blame cannot follow, since a saved result runs no kernel."
        if self.kernels.stale:
            return "Press Run first, for heat and blame to follow."
        if self.progress.running and self.progress.studying != SELECTING:
            return "Drag again when the run has ended, for heat and blame to follow."
        if result := self.viewing.result:
            self._start(SELECTING, {}, work=partial(on_request.selection, result, chosen))
        return ""

    def select_all_elements(self) -> None:
        analysed, key = self.kernels.desk.analysed, self.kernels.draft.key
        if (result := self.viewing.result) and result.whole:
            if self.progress.studying in (INSPECTION, SELECTING):
                self.progress.abandon()
            analysed[key] = replace(analysed[key], found=result.whole)
            self.viewing.show(result.whole)

    def pin(self) -> None:
        """Makes the result the baseline, or drops the baseline if it is that already."""
        if self.viewing.result is self.viewing.baseline:
            self.viewing.baseline = None
        elif self.viewing.result and not self.progress.running:
            self.viewing.baseline = self.viewing.result

    def _start(self, view: str | None, arithmetic: Mapping[str, str], **options: Any) -> None:
        self.progress.abandon()
        try:
            draft = self.kernels.checked()
            settings = replace(draft.arithmetic, **arithmetic).applied_to(self._service.settings)
            settings = replace(settings, device=self.kernels.device or settings.device)
            self._follow(self._service.start(Run(draft, settings, **options)), view)
        except Error as error:
            self.progress.error = error

    def _follow(self, run: Run, view: str | None = None) -> None:
        self.progress.follow(Intake(run, view, (self.kernels, self.studies, self.viewing)))
