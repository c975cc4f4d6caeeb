"""The bits that each line was found to need."""

from dataclasses import dataclass
from pathlib import Path

from fpviz.results.saved import Caveat, Dataset, Provenance, Saved


@dataclass(frozen=True, eq=False)
class Needs(Saved):
    KIND = "bit count"

    places: Dataset  # On "place": file, line, bits and precision. It has the attribute max_error.
    provenance: Provenance
    caveats: tuple[Caveat, ...] = ()

    def opened(self, path: Path) -> "Needs":
        if not {"file", "line", "bits", "precision"} <= set(self.places.data_vars):
            raise ValueError("its places lack a variable")
        return self
