"""One analysis, in a thread of its own."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from fpviz import workload
from fpviz.analysis import Settings, stages
from fpviz.analysis.planning.native import interface_for
from fpviz.apps.dashboard.state import triaged
from fpviz.apps.dashboard.state.draft import Draft, File
from fpviz.apps.dashboard.state.turns import Turns
from fpviz.compiler.ir.program import Compilation, SourceFile
from fpviz.errors import Cancelled, Error
from fpviz.monitor import Monitor
from fpviz.results.result import Result
from fpviz.runtime.compiling import compile_program
from fpviz.runtime.devices import list_devices, pick_device
from fpviz.runtime.job import Device
from fpviz.studies.any_kind import load
from fpviz.studies.request import Request
from fpviz.workload.model import Workload

_log = logging.getLogger(__name__)

# What a run does in place of the analysis. It yields ever more complete findings.
Work = Callable[["Run", Workload], Iterator[Any]]


class Run(Monitor):
    """The thread writes the attributes and calls `listener`; any thread may read them."""

    def __init__(
        self,
        draft: Draft,
        settings: Settings,
        *,
        new_starter: bool = False,
        work: Work | None = None,
    ) -> None:
        super().__init__()
        self.timed = True  # It also measures and times the kernel in other precisions.
        self.plain = not (new_starter or work)  # Its draft and settings decide its outcome.
        self.submitted = draft
        self.draft = draft  # Gains a starter workload, headers, and what changed on disk.
        self.settings = settings
        self.status: tuple[str, float | None] = ("Starting", None)
        self.devices: tuple[Device, ...] = ()
        self.device: str | None = None
        self.notice = ""
        self.result: Result | None = None
        self.found: Any = None  # By `work`, or in a saved file that holds no result.
        self.error: Error | None = None
        self.finished = False
        self.listener: Callable[[], object] = lambda: None
        self._new_starter, self._study = new_starter, work

    def start(self, turns: Turns) -> None:
        threading.Thread(target=self._work, args=(turns,), name="analysis", daemon=True).start()

    def progress(self, activity: str, fraction: float | None = None) -> None:
        if self.status != (activity, fraction):
            self.status = (activity, fraction)
            self.listener()

    def _work(self, turns: Turns) -> None:
        try:
            with turns.take(self):
                self._open_saved() if self.draft.saved else self._analyse()
        except Error as error:
            self.error = error
        except Exception:
            if self._cancelled.is_set():  # When the server stops, Python takes its threads away.
                self.error = Cancelled("Cancelled.")
            else:
                _log.exception("The analysis failed.")
                self.error = Error("This is a bug in fpviz. The terminal has the details.")
        self.finished = True
        self.listener()

    def _open_saved(self) -> None:
        saved = load(self.draft.target)
        self.draft = self.draft.with_provenance(saved.provenance)
        if isinstance(saved, Result):
            self.result = saved
        else:
            self.found = saved

    def _analyse(self) -> None:
        threads = self.settings.threads
        # First, so the menu is there after an error.
        self.devices = list_devices(self, threads, self.settings.scheduler)
        self.device = pick_device(self.settings.device, self, threads).key
        self.progress("Compiling")
        self.draft = self.draft.reread()
        if not self._study and triaged.wants_triage(self.draft):
            self._follow(triaged.tables(self.draft, self.settings, self))
            return
        self.draft.forget_changed_programs()
        loaded = self._prepare()
        interface = interface_for(loaded.program)
        self.device = pick_device(self.settings.device, self, threads, interface).key
        draft = self.draft.with_program(loaded.program)
        self.draft = replace(draft, last_loaded=draft.kernel_text)
        if self._study:
            self._follow(self._study(self, loaded))
            return
        timed = self.timed and not self.settings.emulates
        settings = replace(self.settings, precisions=timed, inspect=True, trace_inputs=True)
        for result in stages(loaded, settings, self):
            self.result = result
            self.listener()

    def _follow(self, findings: Iterator[Any]) -> None:
        for found in findings:
            self.found = found
            self.listener()

    def _prepare(self) -> Workload:
        """The person's own workload is never replaced unasked. A sample's is, once it must be."""
        draft = self.draft
        if draft.captured:
            if self._new_starter:
                raise Error("A capture has its own inputs, so it takes no starter.")
            loaded = self._load(draft)
            self.draft = draft.with_capture(loaded)
            return loaded
        current = draft.files.get(draft.workload_name)
        untouched = current is None or not current.edited
        same = draft.programs and draft.last_loaded == draft.kernel_text
        fits = same and current and not current.on_disk
        if self._new_starter or (draft.bare and untouched and not fits):
            self.draft = self._with_starter(draft)
        elif draft.sample and untouched:
            own = replace(draft, kernels=()).with_disk_text(draft.workload_name)
            try:
                loaded = self._load(own)
            except Error as misfit:
                self._replace_misfit(own, misfit)
            else:
                self.draft = own
                return loaded
        return self._load(self.draft)

    def _replace_misfit(self, own: Draft, misfit: Error) -> None:
        if not own.edited:
            raise misfit
        self._load(replace(own, files={}))  # A bad parameter is no fault of the edit.
        try:
            self.draft = self._with_starter(self.draft)
        except Error:
            self.raise_if_cancelled()
            raise misfit from None  # Most likely, the kernel does not compile.
        self.notice = f"The sample's workload no longer fits, so a starter replaces it. {misfit}"

    def _with_starter(self, draft: Draft) -> Draft:
        if len(draft.source_names) != 1:
            raise Error("A starter needs a workload whose `source` names exactly one file.")
        [name] = draft.source_names
        starter = partial(workload.starter, draft.path(name), edits=draft.edits(), monitor=self)
        starter = partial(starter, device=self.settings.device, threads=self.settings.threads)
        try:
            text = starter(**draft.options)
            draft = replace(draft, kernels=())
        except Error:
            kernels = self._kernels(draft, name)
            if len(kernels) < 2 or draft.options.get("kernel"):
                raise
            kernel = draft.kernel if draft.kernel in kernels else kernels[0]
            # Kept even if this kernel is refused, so that another can be picked.
            self.draft = draft = replace(draft, kernels=kernels, kernel=kernel)
            text = starter(**{**draft.options, "kernel": kernel})
        if draft.bare or not self._new_starter:
            return draft.with_file(draft.workload_name, File.of(text, on_disk=False))
        # Asked for, it is an edit like any other, and Revert brings the file's own text back.
        original = draft.with_disk_text(draft.workload_name).files[draft.workload_name].original
        return draft.with_file(draft.workload_name, File(text, original))

    def _kernels(self, draft: Draft, name: str) -> tuple[str, ...]:
        with suppress(Error, KeyError):
            sources = (SourceFile(name, draft.files[name].text),)
            confined = bool(draft.options.get("confined"))
            compilation = Compilation(sources, (), draft.target.parent, confined)
            return tuple(compile_program(compilation, self).kernels)
        return ()

    def request(self, draft: Draft) -> Request:
        # A starter spells out the command line's options, and may have been edited since.
        kept = ("confined", "source_dirs") if draft.bare else draft.options
        options = {name: value for name, value in draft.options.items() if name in kept}
        given = {"edits": draft.edits(), "params": draft.overrides, "programs": draft.programs}
        target = draft.target if draft.captured else draft.path(draft.workload_name)
        return Request(target, {**options, **given}, self.settings, self)

    def _load(self, draft: Draft) -> Workload:
        return self.request(draft).load_with(self.settings.seed, {}, self)
