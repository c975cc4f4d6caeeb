"""Hands what one run has found so far to the parts of a tab."""

from fpviz.apps.dashboard.state.desk import Done
from fpviz.apps.dashboard.state.kernels import Kernels
from fpviz.apps.dashboard.state.run import Run
from fpviz.apps.dashboard.state.studies import Studies
from fpviz.apps.dashboard.state.viewing import Viewing
from fpviz.errors import Cancelled
from fpviz.studies.any_kind import maker_of

INSPECTION, SELECTING = "inspection", "selecting"  # These change the result, and have no view.


class Intake:
    """`studying` is the view whose study the run makes, if it makes one."""

    def __init__(
        self, run: Run, studying: str | None, parts: tuple[Kernels, Studies, Viewing]
    ) -> None:
        self.run, self.studying = run, studying
        self._kernels, self._studies, self._viewing = self.parts = parts
        self._merged, self._shown = run.submitted, False

    def catch_up(self, finished: bool) -> None:
        run, kernels, viewing = self.run, self._kernels, self._viewing
        # Read in the reverse of the order of writing, so that nothing is missed.
        result, found, draft = run.result, run.found, run.draft
        if run.devices and (run.device or finished):
            kernels.offer(run.devices, run.device)
        if result is not None and not (self._shown and result is viewing.result):
            kernels.desk.analysed[draft.key] = Done(draft, run.device, result)
            kernels.desk.unfinished = draft.key
            viewing.show_stage(result) if self._shown else viewing.show_rerun(result)
            self._shown = True
        if found is not None:
            self._take(Done(draft, run.device, found))
        unchanged = draft is self._merged
        kernels.keep(kernels.draft if unchanged else kernels.draft.merged(self._merged, draft))
        self._merged = draft
        if finished and not (self.studying or isinstance(run.error, Cancelled)):
            kernels.desk.unfinished = None

    def _take(self, studied: Done) -> None:
        analysed, viewing = self._kernels.desk.analysed, self._viewing
        view = self.studying or maker_of(studied.found.KIND).offer.title
        if view == INSPECTION:
            analysed[studied.draft.key] = studied
            if viewing.baseline is viewing.result:
                viewing.baseline = studied.found
            viewing.result = studied.found
        elif view == SELECTING:
            analysed[studied.draft.key] = studied
            if studied.found is not viewing.result:
                viewing.show_selection(studied.found)
        elif studied.found is not self._studies.found(view):
            self._studies.keep(view, studied)
            if not self.studying:
                analysed.pop(studied.draft.key, None)
                viewing.show(None)
                viewing.view = view
