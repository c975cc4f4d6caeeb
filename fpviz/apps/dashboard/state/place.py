"""Where a tab stands, as a link or a lesson gives it. It never holds source text or a path."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fpviz.apps.dashboard.state.arithmetic import Arithmetic
from fpviz.apps.dashboard.state.draft import Draft, Parameter
from fpviz.plots.arrangement import Arrangement


@dataclass(frozen=True)
class Place:
    """None leaves a choice to the result."""

    kernel: str  # Its key in the menu: for a sample, the name.
    params: Mapping[str, Parameter] = field(default_factory=dict)  # Those that are not as default.
    arithmetic: Arithmetic = field(default_factory=Arithmetic)
    view: str = "Heatmap"
    metric: str | None = None
    site: int | None = None
    finding: str | None = None  # Its kind. `site` tells apart those of one kind.
    variant: str | None = None
    arrangement: Arrangement | None = None
    window: tuple[int, int] | None = None
    controls: Mapping[str, str] = field(default_factory=dict)  # The view's own, by name.

    @staticmethod
    def of(draft: Draft) -> "Place":
        return Place(draft.key, draft.overrides, draft.arithmetic)
