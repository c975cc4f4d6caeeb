"""Everything that one browser tab shows, and every action on it. It needs no browser."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import param

from fpviz.analysis.metrics import METRICS
from fpviz.analysis.result import Result
from fpviz.dashboard.draft import Draft, File, Parameter
from fpviz.dashboard.run import Busy, Run
from fpviz.dashboard.service import Service
from fpviz.dashboard.uploads import Uploads
from fpviz.errors import Cancelled, Error
from fpviz.plots import Heatmap
from fpviz.plots.marks import hottest_site
from fpviz.runtime.devices import Device

PASTED, UPLOADED = "own:pasted", "own:uploaded"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Analysed:
    draft: Draft
    device: str | None
    result: Result


def _number(text: str) -> Parameter:
    """What is no number may be an expression, which the workload evaluates."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def _watched(default: object = None) -> Any:
    return param.Parameter(default)


class State(param.Parameterized):
    """Viewers watch the parameters and call the methods, all on one thread.

    `post` is called from other threads, and must have its argument called on that one.
    What a visitor may not do is refused here: a hidden widget is no defence.
    """

    draft: Draft = _watched()
    devices: tuple[Device, ...] = _watched(())
    device: str | None = _watched()
    running: bool = _watched(False)
    status: tuple[str, float | None] = _watched(("", None))
    error: Error | None = _watched()
    notice: str = _watched("")
    result: Result | None = _watched()
    stale: bool = _watched(False)
    metric: str = _watched("error_bits_max")
    variant: str | None = _watched()  # None is the kernel as written.
    window: tuple[int, int] | None = _watched()
    selected: int | None = _watched()

    def __init__(self, service: Service, post: Callable[[Callable[[], None]], object]) -> None:
        super().__init__(draft=service.first)  # type: ignore[no-untyped-call]
        self.trusted = service.trusted
        self._service = service
        self._post = post
        self._drafts = {service.first.key: service.first}
        self._analysed: dict[str, _Analysed] = {}
        self._run: Run | None = None
        self._follow(service.opening())

    @property
    def choices(self) -> dict[str, str]:
        """Key → label, for the menu of kernels."""
        first = self._service.first
        choices = {} if first.sample else {first.key: first.target.name}
        choices |= {name: sample.title for name, sample in self._service.samples.items()}
        if self.trusted:
            choices |= {PASTED: "Paste a kernel…", UPLOADED: "Upload files…"}
        return choices

    @property
    def unsaved(self) -> bool:
        return any(draft.edited for draft in self._drafts.values())

    @property
    def heatmap(self) -> Heatmap | None:
        if self.result is None:
            return None
        variant = next((v for v in self.result.variants if v.name == self.variant), None)
        return Heatmap(self.result, self.metric, variant, self.window)

    @property
    def variant_shown(self) -> str | None:
        """The chosen variant's name, or that of the one that changes nothing."""
        variants = self.result.variants if self.result else ()
        return self.variant or next((v.name for v in variants if not v.changed), None)

    def choose(self, key: str) -> None:
        """Each kernel keeps its edits and its last result while another is shown."""
        if key not in self.choices or key == self.draft.key:
            return
        self._abandon()
        draft = self._drafts.get(key) or self._new_draft(key)
        analysed = self._analysed.get(key)
        with param.parameterized.batch_call_watchers(self):
            self.param.update(error=None, notice="", selected=None)
            self._show(analysed.result if analysed else None)
            self._keep(draft)
        if analysed is None and key not in (PASTED, UPLOADED):
            self.run()

    def _new_draft(self, key: str) -> Draft:
        if key not in (PASTED, UPLOADED):
            return self._service.sample(key)
        files = {"kernel.cl": File.of("", on_disk=False)} if key == PASTED else {}
        return Draft(key, self._uploads.folder / "kernel.cl", files, options={"confined": True})

    def edit(self, key: str, name: str, text: str) -> None:
        """`key` names the kernel, since keystrokes may arrive after another was picked."""
        draft = self._drafts.get(key)
        file = draft.files.get(name) if draft else None
        if self.trusted and draft and file and file.editable:
            self._drafts[key] = draft.with_file(name, replace(file, text=text))
            self._keep(self._drafts[self.draft.key])

    def revert(self, name: str) -> None:
        if (file := self.draft.files.get(name)) and file.edited:
            self._keep(self.draft.with_file(name, File.of(file.original, on_disk=file.on_disk)))
            self.error = None

    def set_parameter(self, name: str, text: str) -> None:
        if name in self.draft.defaults and not self.draft.saved:
            overrides = {**self.draft.overrides, name: _number(text.strip())}
            if overrides[name] in ("", self.draft.defaults[name]):
                del overrides[name]
            self._keep(replace(self.draft, overrides=overrides))

    def set_kernel(self, name: str) -> None:
        if name in self.draft.kernels and name != self.draft.kernel:
            self._keep(replace(self.draft, kernel=name))
            self.run()

    def set_device(self, key: str) -> None:
        if self.trusted and key in (device.key for device in self.devices):
            self.device = key
            self._keep(self.draft)

    @cached_property
    def _uploads(self) -> Uploads:
        return Uploads()

    def upload(self, name: str, contents: bytes) -> None:
        """A large file may arrive after another kernel was picked, or after Run was pressed."""
        if UPLOADED in self._drafts:  # Never so for a visitor.
            try:
                self._uploads_changed(self._uploads.add(name, contents))
            except Error as error:
                self.error = error

    def remove_upload(self, name: str) -> None:
        if UPLOADED in self._drafts:
            self._uploads.remove(name)
            self._uploads_changed(None)

    def _uploads_changed(self, arrived: str | None) -> None:
        old = self._drafts[UPLOADED]
        draft = self._drafts[UPLOADED] = old.retargeted(
            self._uploads.target() or old.target, arrived
        )
        # Data files have no text to compare, so the last result is taken to differ from any.
        if analysed := self._analysed.get(UPLOADED):
            self._analysed[UPLOADED] = replace(analysed, draft=replace(old, files={}))
        if old is self.draft:
            self.error = None
            self._keep(draft)
            if draft.saved or self.running:
                self.run()

    def run(self, *, new_starter: bool = False) -> None:
        self._abandon()
        try:
            draft = self._checked()
        except Error as error:
            self.error = error
            return
        settings = replace(
            self._service.settings, device=self.device or self._service.settings.device
        )
        run = Run(draft, settings, new_starter=new_starter and self.trusted)
        self._follow(self._service.start(run))

    def _checked(self) -> Draft:
        draft = self.draft
        if draft.key == UPLOADED and self._uploads.target() is None:
            raise Error("Upload a kernel (.cl), with its workload (.toml) if it has one.")
        if draft.key == PASTED and not draft.files["kernel.cl"].text.strip():
            raise Error("Paste a kernel into the editor first.")
        if not self.trusted:
            bounds = draft.sample.bounds if draft.sample else {}
            for name, value in draft.overrides.items():
                if name not in bounds:
                    raise Error(f"{name} cannot be changed here.")
                try:
                    bounds[name].check(value)
                except Error as error:
                    raise Error(f"{name}: {error}") from None
        return draft

    def cancel(self) -> None:
        if self._run:
            self._run.cancel()

    def close(self) -> None:
        self._detach()
        if "_uploads" in vars(self):
            self._uploads.close()

    def select(self, site: object) -> None:
        if self.result and isinstance(site, int) and 0 <= site < self.result.sites.sizes["site"]:
            outside = self.window and not self.window[0] <= site <= self.window[1]
            self.param.update(selected=site, window=None if outside else self.window)

    def set_metric(self, metric: str) -> None:
        if metric in METRICS:
            self.metric = metric

    def set_variant(self, name: str | None) -> None:
        names = [v.name for v in self.result.variants if v.changed] if self.result else []
        self.variant = name if name in names else None

    def set_window(self, first: int, last: int) -> None:
        count = self.result.sites.sizes["site"] if self.result else 0
        if 0 <= first <= last < count:
            self.window = None if last - first + 1 == count else (first, last)

    def _keep(self, draft: Draft) -> None:
        self._drafts[draft.key] = draft
        analysed = self._analysed.get(draft.key)
        stale = analysed is not None and not (
            draft.same_inputs(analysed.draft) and (draft.saved or self.device == analysed.device)
        )
        self.param.update(stale=stale, **({} if draft is self.draft else {"draft": draft}))

    def _show(self, result: Result | None) -> None:
        self.param.update(result=result, variant=None, window=None)
        heatmap = result and Heatmap(result, "local_bits_max")
        self.selected = hottest_site(heatmap) if heatmap else None

    def _detach(self) -> None:
        if self._run:
            self._run.listener = lambda: None
            self._run.cancel()
            self._run = None

    def _abandon(self) -> None:
        self._detach()
        self.param.update(running=False, status=("", None))

    def _follow(self, run: Run) -> None:
        self._run, self._merged, self._shown = run, run.submitted, False
        self.param.update(running=True, error=None, notice="")
        if not run.finished:
            run.listener = lambda: self._post(self._catch_up)
        self._catch_up()

    def _catch_up(self) -> None:
        if (run := self._run) is None:
            return
        # Read in the reverse of the order of writing, so that nothing is missed.
        finished, result, draft = run.finished, run.result, run.draft
        with param.parameterized.batch_call_watchers(self):
            self.param.update(status=run.status, notice=run.notice)
            if run.devices and self.device is None and (run.device or finished):
                # If --device named none of them, the run has said so, and the menu offers others.
                self.param.update(devices=run.devices, device=run.device or run.devices[0].key)
            if result is not None and not (self._shown and result is self.result):
                self._analysed[draft.key] = _Analysed(draft, run.device, result)
                if self._shown:
                    self.result = result
                else:
                    self._show(result)
                    self._shown = True
            if draft is self._merged:
                self._keep(self.draft)
            else:
                self._keep(self.draft.merged(self._merged, draft))
                self._merged = draft
            if finished:
                self._finish(run.error)

    def _finish(self, error: Error | None) -> None:
        self._abandon()
        if isinstance(error, Cancelled):
            self.status = ("Cancelled", None)
        elif error is not None:
            if not self.trusted and not isinstance(error, Busy):
                _log.error("%s", error)  # It may name the server's files.
                error = Error("The analysis failed. The server's log has the reason.")
            self.error = error
