"""What a tab would run next, and whether its results still answer to that."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from fpviz.apps.dashboard.state.desk import Desk, Done
from fpviz.apps.dashboard.state.draft import Draft, File, Parameter
from fpviz.apps.dashboard.state.menu import PASTED, UPLOADED, Menu
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.state.uploads import Uploads
from fpviz.apps.dashboard.state.viewing import Post, Viewing, watched
from fpviz.errors import Error
from fpviz.runtime.devices import Device


def _number(text: str) -> Parameter:
    """What is no number may be an expression, which the workload evaluates."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


class Editing(Viewing):
    draft: Draft = watched()
    desk: Desk = watched()
    devices: tuple[Device, ...] = watched(())
    device: str | None = watched()
    studies: Mapping[tuple[str, str], Done] = watched({})  # By the kernel's key and the view.
    stale: bool = watched(False)
    error: Error | None = watched()

    def __init__(self, service: Service, post: Post) -> None:
        super().__init__(post, draft=service.first, desk=Desk({service.first.key: service.first}))
        self.trusted = service.trusted
        self._service = service

    @property
    def menu(self) -> Menu:
        return Menu(self._service.samples, self.desk.drafts, self.trusted)

    def found(self, view: str) -> Any:
        """What that view's study has found so far, or None."""
        studied = self.studies.get((self.draft.key, view))
        return studied.found if studied else None

    def is_stale(self, view: str) -> bool:
        studied = self.studies.get((self.draft.key, view))
        return studied is not None and self._differs(self.draft, studied)

    @property
    def unsaved(self) -> bool:
        return any(draft.edited for draft in self.desk.drafts.values())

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
            self._keep(self.desk.drafts[self.draft.key])

    def rewrite(self, name: str, text: str) -> None:
        """Puts text in the editor, as an edit that Revert and Ctrl+Z undo."""
        if self.trusted and (file := self.draft.files.get(name)) and file.editable:
            self._keep(self.draft.with_file(name, File(text, file.original, on_disk=file.on_disk)))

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

    def set_arithmetic(self, name: str, text: str) -> None:
        if not self.draft.saved:
            arithmetic = replace(self.draft.arithmetic, **{name: text.strip()})
            self._keep(replace(self.draft, arithmetic=arithmetic))

    def set_device(self, key: str) -> None:
        if self.trusted and key in (device.key for device in self.devices):
            self.device = key
            self._keep(self.draft)

    @property
    def _uploads(self) -> Uploads:
        self.desk.uploads = self.desk.uploads or Uploads()
        return self.desk.uploads

    def _checked(self) -> Draft:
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
                    bounds[name].check(value)
                except Error as error:
                    raise Error(f"{name}: {error}") from None
        return draft

    def _keep(self, draft: Draft) -> None:
        self.desk.drafts[draft.key] = draft
        analysed = self.desk.analysed.get(draft.key)
        stale = analysed is not None and self._differs(draft, analysed)
        self.param.update(stale=stale, **({} if draft is self.draft else {"draft": draft}))

    def _differs(self, draft: Draft, done: Done) -> bool:
        return not (draft.same_inputs(done.draft) and (draft.saved or self.device == done.device))
