"""What a triage found."""

from dataclasses import dataclass
from pathlib import Path

from fpviz.results.saved import Caveat, Dataset, Provenance, Saved

_VARIABLES = "name launches analysed verdict reason error output worst_launch worst_folder seconds"
_VARIABLES += " replay_difference failure error_rank time_rank"


@dataclass(frozen=True, eq=False)
class Triage(Saved):
    KIND = "triage"

    kernels: Dataset  # On "kernel". `docs/how-to/captures.md` lists the variables.
    provenance: Provenance
    caveats: tuple[Caveat, ...] = ()

    def opened(self, path: Path) -> "Triage":
        if not set(_VARIABLES.split()) <= set(self.kernels.data_vars):
            raise ValueError("its kernels lack a variable")
        return self
