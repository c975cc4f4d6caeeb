"""How a model did on what it was not trained on. Plain data, which needs no device to open."""

from dataclasses import dataclass
from pathlib import Path

import h5netcdf
import h5py
import numpy as np
import pandas as pd
import xarray as xr

from fpviz.fft.candidates import CANDIDATES, GROUPS
from fpviz.fft.error_measures import L2, WEAK
from fpviz.results import storage
from fpviz.results.netcdf import Layout, Reader, write_dataset
from fpviz.results.result import Caveat, Provenance

# Tests draw their budgets evenly between these, on a logarithmic scale.
BUDGETS = {L2: (1e-10, 1e-1), WEAK: (1e-6, 1e-1)}
POOLS = ("all", "device")
POLICIES = ("model", "size only", "hindsight")
SCORES = ("right", "near", "missed", "redone", "speedup", "over_device")
NEAR = 1.1  # A choice is near if it takes at most this many times as long as the best.
_DIMENSIONS = {
    **dict.fromkeys(["family", "held_out", "length", "rows", "single"], ("case",)),
    **dict.fromkeys(["measured", "predicted", "checked"], ("case", "candidate", "measure")),
    "seconds": ("case", "candidate"),
    **dict.fromkeys(
        SCORES,
        ("case", "measure", "pool", "draw", "policy"),
    ),
}


@dataclass(frozen=True)
class _Manifest:
    cases: Layout
    provenance: Provenance
    caveats: tuple[Caveat, ...]


@dataclass(frozen=True, eq=False)
class Assessment:
    """A case is one batch of signals. `docs/how-to/fft.md` lists the variables."""

    cases: xr.Dataset
    provenance: Provenance
    caveats: tuple[Caveat, ...] = ()

    def scores(self, *by: str) -> pd.DataFrame:
        """Means over the trials, for each pool, measure and policy, and further variables."""
        names = list(SCORES)
        trials = self.cases[[*names, *by]].to_dataframe().dropna(subset="speedup").reset_index()
        trials = trials.astype(dict.fromkeys(names, float))
        trials["geometric_speedup"] = np.log(trials["speedup"])
        groups = trials.groupby(["pool", "measure", *by, "policy"])
        means = groups[[*names, "geometric_speedup"]].mean().assign(trials=groups.size())
        means["geometric_speedup"] = np.exp(means["geometric_speedup"])
        return means.reindex(list(POLICIES), level="policy").reset_index()

    def best(self, pool: str, measure: str, budgets: list[float]) -> xr.DataArray:
        """On "case" and "budget": the fastest candidate that kept it, or "" if none did."""
        cases = self.cases.sel(measure=measure, candidate=list(GROUPS[pool]))
        kept = cases["measured"] <= xr.DataArray(budgets, {"budget": budgets})
        seconds = cases["seconds"].where(kept).fillna(np.inf)
        return seconds.idxmin("candidate").where(kept.any("candidate"), "").astype(str)

    def save(self, path: str | Path) -> None:
        def fill(file: h5netcdf.File) -> _Manifest:
            file.attrs[storage.KIND] = "calibration"
            return _Manifest(
                write_dataset(file, "cases", self.cases), self.provenance, self.caveats
            )

        storage.write(path, fill)

    @staticmethod
    def load(path: str | Path) -> "Assessment":
        return storage.read(path, _decode)


def _decode(file: h5py.File) -> Assessment:
    reader = Reader(file)
    manifest = storage.read_manifest(file, reader, _Manifest)
    cases = reader.dataset(manifest.cases)
    if any(cases[name].dims != dims for name, dims in _DIMENSIONS.items()):
        raise ValueError("its variables do not have the dimensions that they should")
    if cases["candidate"].values.tolist() != list(CANDIDATES):
        raise ValueError("it has other candidates")
    return Assessment(cases, manifest.provenance, manifest.caveats)
