"""Where a tab stands, as a link or a lesson gives it. It never holds source text or a path."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fpviz.apps.dashboard.state.draft import Draft, Parameter


@dataclass(frozen=True)
class Place:
    kernel: str  # Its key in the menu: for a sample, the name.
    params: Mapping[str, Parameter] = field(default_factory=dict)  # Those that are not as default.
    format: str = ""
    rounding: str = ""
    view: str = "Heatmap"
    metric: str = "error_bits_max"
    site: int | None = None  # None leaves the choice to the top finding.

    @staticmethod
    def of(draft: Draft) -> "Place":
        return Place(draft.key, draft.overrides, draft.arithmetic.format, draft.arithmetic.rounding)
