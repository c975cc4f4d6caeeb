"""One browser tab, with no browser: what it edits and views, and the runs that link the two."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import param

from fpviz.apps.dashboard.state import on_request
from fpviz.apps.dashboard.state.desk import Desk, Done
from fpviz.apps.dashboard.state.draft import Draft
from fpviz.apps.dashboard.state.editing import Editing
from fpviz.apps.dashboard.state.menu import PASTED, UPLOADED
from fpviz.apps.dashboard.state.place import Place
from fpviz.apps.dashboard.state.run import Run, Work
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.state.triaged import TRIAGE
from fpviz.apps.dashboard.state.turns import Busy
from fpviz.apps.dashboard.state.viewing import COMPILERS, FFT, SPEED, SWEEP, TRSM, Post, watched
from fpviz.errors import Cancelled, Error
from fpviz.studies.calibration.model import Assessment
from fpviz.studies.sweeps import Sweep
from fpviz.studies.trsm.model import TrsmStudy
from fpviz.studies.tuning.model import Tuning

_INSPECTION = "inspection"  # A study that adds to the result, and has no view.
_LOOKS = ["draft", "devices", "device", "studies", "baseline", "view", "metric", "selected"]
_log = logging.getLogger(__name__)


class State(Editing):
    """Viewers watch the parameters and call the methods, all on one thread.

    What a visitor may not do is refused here: a hidden widget is no defence.
    """

    running: bool = watched(False)
    status: tuple[str, float | None] = watched(("", None))
    notice: str = watched("")

    def __init__(self, service: Service, post: Post) -> None:
        super().__init__(service, post)
        self._run: Run | None = None
        self._heading_for: Place | None = None
        self._begun = False
        self.param.watch(self._note_looks, _LOOKS)

    def _note_looks(self, *_: object) -> None:
        self.desk.looks = {name: getattr(self, name) for name in _LOOKS}

    def begin(self) -> None:
        """Analyses the server's target, unless the tab was sent elsewhere first."""
        if not self._begun:
            error, self._begun = self.error, True  # A bad link's.
            self._follow(self._service.opening())
            self.error = self.error or error

    def resume(self, name: str, return_there: bool) -> None:
        """Takes over from the tab that this one replaces, after a reload or a lost connection."""
        if not self.trusted or (desk := Desk.copy_of(name)) is None or not desk.looks:
            return
        looks, own = desk.looks, self.desk
        if not return_there:  # A link says what to show, and runs nothing that was restored.
            desk.analysed.pop(self.draft.key, None)
            desk.drafts |= {self.draft.key: self.draft}
            desk.analysed |= own.analysed
        desk.drafts = own.drafts | desk.drafts
        with param.parameterized.batch_call_watchers(self):
            self.param.update(desk=desk, studies=looks["studies"], baseline=looks["baseline"])
            if not return_there:
                return
            self.param.update(devices=looks["devices"], device=looks["device"])
            self._switch(desk.drafts[looks["draft"].key])
            self.param.update(view=looks["view"], metric=looks["metric"])
            self.select(looks["selected"])
        fresh = not (self.result or self.draft.edited or self.draft.key in (PASTED, UPLOADED))
        if fresh or (self.draft.key == desk.unfinished and not self.stale):
            self.run()

    @property
    def can_study(self) -> bool:
        return self.trusted and not self.draft.saved

    @property
    def place(self) -> Place:
        draft, site = self.draft, self.selected if self._picked else None
        arithmetic = draft.arithmetic.format, draft.arithmetic.rounding
        return Place(draft.key, draft.overrides, *arithmetic, self.view, self.metric, site)

    def go(self, place: Place) -> None:
        """Runs the kernel if it must. The view and the site wait for the result."""
        if place.kernel not in self.menu.labels:
            self.error = Error(f"There is no kernel called {place.kernel!r} here.")
            return
        self._switch(self.desk.drafts.get(place.kernel) or self._new_draft(place.kernel))
        draft, self._heading_for = self.draft, place
        if not draft.saved:
            arithmetic = replace(draft.arithmetic, format=place.format, rounding=place.rounding)
            overrides = {k: v for k, v in place.params.items() if v != draft.defaults.get(k, v)}
            self._keep(replace(draft, overrides=overrides, arithmetic=arithmetic))
        self.set_metric(place.metric)
        self.run() if self.stale or self.result is None else self._arrive()

    def _arrive(self) -> None:
        if place := self._heading_for:
            self._heading_for = None
            self.set_view(place.view)
            self.select(place.site)

    def choose(self, key: str) -> None:
        """Each kernel keeps its edits and its last result while another is shown."""
        if key in self.menu.labels and key != self.draft.key:
            self._switch(self.desk.drafts.get(key) or self._new_draft(key))
            if self.result is None and key not in (PASTED, UPLOADED):
                self.run()

    def open(self, draft: Draft, place: Place | None = None) -> None:
        """Adds a kernel to the menu, such as a lesson's or a capture's, and goes there."""
        self.desk.drafts.setdefault(draft.key, draft.reread())
        place = place or Place(
            draft.key, draft.overrides, draft.arithmetic.format, draft.arithmetic.rounding
        )
        self.go(replace(place, kernel=draft.key))

    def _switch(self, draft: Draft) -> None:
        self._abandon()
        self._heading_for, self._begun = None, True
        analysed = self.desk.analysed.get(draft.key)
        with param.parameterized.batch_call_watchers(self):
            self.param.update(error=None, notice="", selected=None)
            self._show(analysed.found if analysed else None)
            self._keep(draft)

    def set_kernel(self, name: str) -> None:
        if name in self.draft.kernels and name != self.draft.kernel:
            self._keep(replace(self.draft, kernel=name))
            self.run()

    def upload(self, name: str, contents: bytes) -> None:
        """A large file may arrive after another kernel was picked, or after Run was pressed."""
        if UPLOADED in self.desk.drafts:  # Never so for a visitor.
            try:
                self._uploads_changed(self._uploads.add(name, contents))
            except Error as error:
                self.error = error

    def remove_upload(self, name: str) -> None:
        if UPLOADED in self.desk.drafts:
            self._uploads.remove(name)
            self._uploads_changed(None)

    def _uploads_changed(self, arrived: str | None) -> None:
        old = self.desk.drafts[UPLOADED]
        draft = self.desk.drafts[UPLOADED] = old.retargeted(
            self._uploads.target() or old.target, arrived
        )
        # Data files have no text to compare, so the last result is taken to differ from any.
        if analysed := self.desk.analysed.get(UPLOADED):
            self.desk.analysed[UPLOADED] = replace(analysed, draft=replace(old, files={}))
        self.studies = {key: each for key, each in self.studies.items() if key[0] != UPLOADED}
        if old is self.draft:
            self.error = None
            self._keep(draft)
            if draft.saved or self.running:
                self.run()

    def run(self, *, new_starter: bool = False) -> None:
        self._start(None, {}, new_starter=new_starter and self.trusted)

    def study(self, view: str, work: Work, **arithmetic: str) -> None:
        """`arithmetic` holds for this study alone."""
        if self.can_study:
            self._start(view, arithmetic, work=work)

    def _start(self, view: str | None, arithmetic: Mapping[str, str], **options: Any) -> None:
        self._abandon()
        settings = self._service.settings
        try:
            draft = self._checked()
            settings = replace(draft.arithmetic, **arithmetic).applied_to(settings)
        except Error as error:
            self.error = error
            return
        settings = replace(settings, device=self.device or settings.device)
        try:
            self._follow(self._service.start(Run(draft, settings, **options)), view)
        except Busy as error:
            self.error = error

    def cancel(self) -> None:
        if self._run:
            self._run.cancel()

    def close(self) -> None:
        self._detach()
        if self.trusted:
            self.desk.put_aside()

    def pin(self) -> None:
        """Makes the result the baseline, or drops the baseline if it is that already."""
        if self.result is self.baseline:
            self.baseline = None
        elif self.result and not self.running:
            self.baseline = self.result

    def inspect(self) -> None:
        """Fetches the selected site's worst case, and traces its error."""
        if self.result and self.selected is not None and not (self.running or self.stale):
            self.study(_INSPECTION, partial(on_request.inspection, self.result, self.selected))

    def _detach(self) -> None:
        if self._run:
            self._run.listener = lambda: None
            self._run.cancel()
            self._run = None

    def _abandon(self) -> None:
        self._detach()
        self.param.update(running=False, status=("", None))

    def _follow(self, run: Run, view: str | None = None) -> None:
        self._run, self._merged, self._shown, self._studying = run, run.submitted, False, view
        self.param.update(running=True, error=None, notice="")
        if not run.finished:
            run.listener = lambda: self._post(self._catch_up)
        self._catch_up()

    def _catch_up(self) -> None:
        if (run := self._run) is None:
            return
        # Read in the reverse of the order of writing, so that nothing is missed.
        finished, result, found, draft = run.finished, run.result, run.found, run.draft
        with param.parameterized.batch_call_watchers(self):
            self.param.update(status=run.status, notice=run.notice)
            keys = [device.key for device in run.devices]
            if keys and (run.device or finished):
                # A cluster's devices come and go. If the chosen one is not among them, the run has
                # said so, and the menu offers others.
                device = self.device if self.device in keys else run.device or keys[0]
                self.param.update(devices=run.devices, device=device)
            if result is not None and not (self._shown and result is self.result):
                self.desk.analysed[draft.key] = Done(draft, run.device, result)
                self.desk.unfinished = draft.key
                if self._shown:
                    self.result = result
                    self._select_top_finding()
                else:
                    self._show_rerun(result)
                    self._shown = True
                    self._arrive()
            if found is not None:
                self._take(Done(draft, run.device, found))
            if draft is self._merged:
                self._keep(self.draft)
            else:
                self._keep(self.draft.merged(self._merged, draft))
                self._merged = draft
            if finished:
                self._finish(run.error)

    def _take(self, studied: Done) -> None:
        views = {Sweep: SWEEP, Tuning: SPEED, Assessment: FFT, TrsmStudy: TRSM}
        saved = views.get(type(studied.found), COMPILERS)
        view = self._studying or (TRIAGE if studied.draft.captured else saved)
        if view == _INSPECTION:
            self.desk.analysed[studied.draft.key] = studied
            if self.baseline is self.result:
                self.baseline = studied.found
            self.result = studied.found
        elif studied.found is not self.found(view):
            self.studies = {**self.studies, (studied.draft.key, view): studied}
            if not self._studying:
                self.desk.analysed.pop(studied.draft.key, None)
                self._show(None)
                self.view = view

    def _finish(self, error: Error | None) -> None:
        self._abandon()
        if not (self._studying or isinstance(error, Cancelled)):
            self.desk.unfinished = None
        if isinstance(error, Cancelled):
            self.status = ("Cancelled", None)
        elif error is not None:
            if not self.trusted and not isinstance(error, Busy):
                _log.error("%s", error)  # It may name the server's files.
                error = Error("The analysis failed. The server's log has the reason.")
            self.error = error
