"""How a model did on what it was not trained on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fpviz.fft.candidates import CANDIDATES, GROUPS, INPUTS
from fpviz.results.saved import Caveat, Dataset, Provenance, Saved

# The last three are the paper's comparison: one library, against its own double on the same device.
POOLS = ("all", "device", "scipy", "stockham", "vkfft")
POLICIES = ("model", "size only", "hindsight")
SCORES = ("right", "near", "missed", "redone", "speedup", "over_device", "paid_near")
NEAR = 1.1  # A choice is near if it takes at most this many times as long as the best.
_LATER = ("real_input", "paid_near")  # The first release saved neither.
_DIMENSIONS = {
    **dict.fromkeys(["family", "held_out", "length", "rows", "single", "real_input"], ("case",)),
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

    @property
    def inputs(self) -> list[tuple[bool, bool]]:
        """The keys of `INPUTS` that were tested."""
        return list(dict.fromkeys(self._kinds))

    @property
    def pools(self) -> list[str]:
        """All candidates and the device's, and each library that was tested alone."""
        tested = self.cases["speedup"].notnull().any(["case", "measure", "draw", "policy"])
        names = self.cases["pool"].values.tolist()
        return [name for name in names if name in POOLS[:2] or tested.sel(pool=name)]

    @property
    def _kinds(self) -> list[tuple[bool, bool]]:
        single = self.cases["single"].values.tolist()
        real = (
            self.cases["real_input"].values.tolist()
            if "real_input" in self.cases
            else [False] * len(single)
        )
        return list(zip(single, real, strict=True))

    def scores(self, *by: str) -> pd.DataFrame:
        """Means over the trials, for each pool, measure and policy, and further variables.

        One of them may be "input", the name of a case's type.
        """
        names = [name for name in SCORES if name in self.cases]
        cases = self.cases.assign(input=("case", [INPUTS[kind] for kind in self._kinds]))
        trials = cases[[*names, *by]].to_dataframe().dropna(subset="speedup").reset_index()
        trials = trials.astype(dict.fromkeys(names, float))
        trials["geometric_speedup"] = np.log(trials["speedup"])
        groups = trials.groupby(["pool", "measure", *by, "policy"])
        means = groups[[*names, "geometric_speedup"]].mean().assign(trials=groups.size())
        means["geometric_speedup"] = np.exp(means["geometric_speedup"])
        return means.reindex(list(POLICIES), level="policy").reset_index()

    def best(self, pool: str, measure: str, budgets: list[float]) -> xr.DataArray:
        """On "case" and "budget": the fastest candidate that kept it, or "" if none did."""
        names = [name for name in GROUPS[pool] if name in self.cases["candidate"]]
        cases = self.cases.sel(measure=measure, candidate=names)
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
        names = (name for name in _DIMENSIONS if name in self.cases or name not in _LATER)
        if any(self.cases[name].dims != _DIMENSIONS[name] for name in names):
            raise ValueError("its variables do not have the dimensions that they should")
        if not set(self.cases["candidate"].values.tolist()) <= CANDIDATES.keys():
            raise ValueError("it has other candidates")
        return self
