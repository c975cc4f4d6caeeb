"""How the figures of one export look."""

from dataclasses import dataclass

from fpviz.plots.paper import DEFAULT_PRESET, Preset
from fpviz.plots.rendering import check_pictures


@dataclass(frozen=True)
class Style:
    formats: tuple[str, ...] = ("pdf",)
    preset: str = DEFAULT_PRESET
    captioned: bool = False

    def __post_init__(self) -> None:
        check_pictures(self.formats or [""])
        Preset.named(self.preset)
