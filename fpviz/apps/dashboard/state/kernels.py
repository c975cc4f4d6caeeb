"""A tab's kernels and their edits: what it would run next, and whether its result is of that."""

from contextlib import suppress
from dataclasses import replace

import param

from fpviz.apps.dashboard.state.desk import Desk, Done
from fpviz.apps.dashboard.state.draft import Draft, File, Parameter
from fpviz.apps.dashboard.state.menu import PASTED, UPLOADED, Menu
from fpviz.apps.dashboard.state.place import Place
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.state.uploads import Uploads
from fpviz.apps.dashboard.state.watching import together, watched
from fpviz.errors import Error
from fpviz.numerals import parse_number
from fpviz.runtime.job import Device


def parameter_of(text: str) -> Parameter:
    """What is no number may be an expression, which the workload evaluates."""
    with suppress(Error):
        return parse_number(text)
    return text


class Kernels(param.Parameterized):
    draft: Draft = watched()
    desk: Desk = watched()
    devices: tuple[Device, ...] = watched(())
    device: str | None = watched()
    stale: bool = watched(False)

    def __init__(self, service: Service) -> None:
        first = service.first
        super().__init__(draft=first, desk=Desk({first.key: first}))  # type: ignore[no-untyped-call]
        self.trusted, self._service = service.trusted, service

    @property
    def menu(self) -> Menu:
        return Menu(self._service.samples, self.desk.drafts, self.trusted)

    @property
    def can_study(self) -> bool:
        return self.trusted and not self.draft.saved

    @property
    def unsaved(self) -> bool:
        return any(draft.edited for draft in self.desk.drafts.values())

    def switch(self, key: str) -> None:
        if key in self.menu.labels:
            self.keep(self.desk.drafts.get(key) or self._new_draft(key))

    def take_over(self, desk: Desk, keep_shown: bool) -> None:
        if keep_shown:  # A link says what to show, and runs nothing that was restored.
            desk.analysed.pop(self.draft.key, None)
            desk.drafts[self.draft.key] = self.draft
            desk.analysed |= self.desk.analysed
        desk.drafts = self.desk.drafts | desk.drafts
        self.desk = desk

    def _new_draft(self, key: str) -> Draft:
        if key not in (PASTED, UPLOADED):
            return self._service.sample(key)
        files = {"kernel.cl": File.of("", on_disk=False)} if key == PASTED else {}
        return Draft(key, self._uploads.folder / "kernel.cl", files, options={"confined": True})

    def edit(self, key: str, name: str, text: str) -> None:
        """`key` names the kernel, since keystrokes may arrive after another was picked."""
        draft = self.desk.drafts.get(key)
        file = draft.files.get(name) if draft else None
        if self.trusted and draft and file and file.editable:
            self.desk.drafts[key] = draft.with_file(name, replace(file, text=text))
            self.keep(self.desk.drafts[self.draft.key])

    def rewrite(self, name: str, text: str) -> None:
        """Puts text in the editor, as an edit that Revert and Ctrl+Z undo."""
        if self.trusted and (file := self.draft.files.get(name)) and file.editable:
            self.keep(self.draft.with_file(name, File(text, file.original, on_disk=file.on_disk)))

    def revert(self, name: str) -> bool:
        """Says whether there was an edit."""
        if not (file := self.draft.files.get(name)) or not file.edited:
            return False
        self.keep(self.draft.with_file(name, File.of(file.original, on_disk=file.on_disk)))
        return True

    def set_inputs(self, place: Place) -> None:
        if not (draft := self.draft).saved:
            overrides = {k: v for k, v in place.params.items() if v != draft.defaults.get(k, v)}
            self.keep(replace(draft, overrides=overrides, arithmetic=place.arithmetic))

    def set_parameter(self, name: str, text: str) -> None:
        if name in self.draft.defaults and not self.draft.saved:
            overrides = {**self.draft.overrides, name: parameter_of(text.strip())}
            if overrides[name] in ("", self.draft.defaults[name]):
                del overrides[name]
            self.keep(replace(self.draft, overrides=overrides))

    def set_arithmetic(self, name: str, text: str) -> None:
        if not self.draft.saved:
            arithmetic = replace(self.draft.arithmetic, **{name: text.strip()})
            self.keep(replace(self.draft, arithmetic=arithmetic))

    def set_device(self, key: str) -> None:
        if self.trusted and key in (device.key for device in self.devices):
            with together(self):
                self.device = key
                self.keep(self.draft)

    def offer(self, devices: tuple[Device, ...], used: str | None) -> None:
        """A cluster's devices come and go. If the chosen one has gone, the run has said so."""
        keys = [device.key for device in devices]
        device = self.device if self.device in keys else used or keys[0]
        self.param.update(devices=devices, device=device)

    def upload(self, name: str, contents: bytes | None) -> None:
        old, analysed, uploads = self.desk.drafts[UPLOADED], self.desk.analysed, self._uploads
        name = uploads.remove(name) if contents is None else uploads.add(name, contents)
        self.desk.drafts[UPLOADED] = old.retargeted(uploads.target() or old.target, name)
        # Data files have no text to compare, so the last result is taken to differ from any.
        if UPLOADED in analysed:
            analysed[UPLOADED] = replace(analysed[UPLOADED], draft=replace(old, files={}))
        self.keep(self.desk.drafts[self.draft.key])

    @property
    def _uploads(self) -> Uploads:
        self.desk.uploads = self.desk.uploads or Uploads()
        return self.desk.uploads

    def checked(self) -> Draft:
        """The draft, if it may be run."""
        draft = self.draft
        if draft.key == UPLOADED and self._uploads.target() is None:
            raise Error("Upload a capture, or a kernel with its workload (.toml) if it has one.")
        if draft.key == PASTED and not draft.files["kernel.cl"].text.strip():
            raise Error("Paste a kernel into the editor first.")
        if not self.trusted:
            if not draft.arithmetic.is_from_the_menus:
                raise Error("Only the formats and roundings in the menus can be chosen here.")
            bounds = draft.sample.bounds if draft.sample else {}
            for name, value in draft.overrides.items():
                if name not in bounds:
                    raise Error(f"{name} cannot be changed here.")
                try:
                    bounds[name].check(parse_number(value) if isinstance(value, str) else value)
                except Error as error:
                    raise Error(f"{name}: {error}") from None
        return draft

    def keep(self, draft: Draft) -> None:
        self.desk.drafts[draft.key] = draft
        analysed = self.desk.analysed.get(draft.key)
        stale = analysed is not None and self.differs(draft, analysed)
        self.param.update(stale=stale, **({} if draft is self.draft else {"draft": draft}))

    def differs(self, draft: Draft, done: Done) -> bool:
        return not (draft.same_inputs(done.draft) and (draft.saved or self.device == done.device))
