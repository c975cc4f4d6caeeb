"""The menu of kernels."""

from collections.abc import Mapping
from dataclasses import dataclass

from fpviz.apps.dashboard.state.draft import Draft
from fpviz.workload import Sample

PASTED, UPLOADED = "own:pasted", "own:uploaded"


@dataclass(frozen=True)
class Menu:
    samples: Mapping[str, Sample]
    drafts: Mapping[str, Draft]
    trusted: bool

    @property
    def labels(self) -> dict[str, str]:
        """By key."""
        own = (d for key, d in self.drafts.items() if key not in (*self.samples, PASTED, UPLOADED))
        labels = {d.key: d.sample.title if d.sample else d.label for d in own}
        labels |= {name: sample.title for name, sample in self.samples.items()}
        if self.trusted:
            labels |= {PASTED: "Paste a kernel…", UPLOADED: "Upload files…"}
        return labels

    @property
    def groups(self) -> dict[str, dict[str, str]]:
        """Heading → label → key."""
        samples, labels = self.samples, self.labels
        others = [key for key in labels if key not in samples]
        lessons = [key for key in others if key in self.drafts and self.drafts[key].sample]
        paired = [key for key in samples if self.twin_of(key)]
        groups = {
            "Yours": [key for key in others if key not in lessons],
            "Lessons": lessons,
            "Samples": [key for key in samples if key not in paired],
            "Pitfalls": [key for key in paired if samples[key].twin],
            "Their repairs": [key for key in paired if not samples[key].twin],
        }
        return {title: {labels[key]: key for key in keys} for title, keys in groups.items() if keys}

    def twin_of(self, key: str) -> str | None:
        """A pitfall's repair, or a repair's pitfall."""
        pairs = {s.name: s.twin.name for s in self.samples.values() if s.twin}
        return (pairs | {twin: name for name, twin in pairs.items()}).get(key)
