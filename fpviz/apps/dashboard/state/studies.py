"""What a tab's studies have found."""

from collections.abc import Mapping
from typing import Any

import param

from fpviz.apps.dashboard.state.desk import Done
from fpviz.apps.dashboard.state.kernels import Kernels
from fpviz.apps.dashboard.state.watching import watched


class Studies(param.Parameterized):
    done: Mapping[tuple[str, str], Done] = watched({})  # By the kernel's key and the view.

    def __init__(self, kernels: Kernels) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._kernels = kernels

    def found(self, view: str, key: str | None = None) -> Any:
        """What that view's study has found so far, or None. With no key, of the kernel shown."""
        studied = self.done.get((key or self._kernels.draft.key, view))
        return studied.found if studied else None

    def is_stale(self, view: str) -> bool:
        studied = self.done.get((self._kernels.draft.key, view))
        return studied is not None and self._kernels.differs(self._kernels.draft, studied)

    def keep(self, view: str, studied: Done) -> None:
        self.done = {**self.done, (studied.draft.key, view): studied}

    def forget(self, key: str) -> None:
        self.done = {place: each for place, each in self.done.items() if place[0] != key}
