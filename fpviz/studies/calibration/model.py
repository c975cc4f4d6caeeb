"""How a model did on what it was not trained on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fpviz.fft.candidates import CANDIDATES, GROUPS
from fpviz.results.saved import Caveat, Dataset, Provenance, Saved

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


@dataclass(frozen=True, eq=False)
class Assessment(Saved):
    """A case is one batch of signals. `docs/how-to/fft.md` lists the variables."""

    KIND = "calibration"

    cases: Dataset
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

    @property
    def reference(self) -> str:
        return "SciPy's FFT in long double"

    def figures(self) -> dict[str, Any]:
        from fpviz.plots.fft_charts import fft_charts

        return fft_charts(self)

    def opened(self, path: Path) -> "Assessment":
        if any(self.cases[name].dims != dims for name, dims in _DIMENSIONS.items()):
            raise ValueError("its variables do not have the dimensions that they should")
        if self.cases["candidate"].values.tolist() != list(CANDIDATES):
            raise ValueError("it has other candidates")
        return self
