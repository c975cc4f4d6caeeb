"""What `compare` found."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from fpviz.results.json_text import plain
from fpviz.results.saved import Caveat, Provenance, Saved


@dataclass(frozen=True)
class Parting:
    """The first execution of a site whose result differs between two configurations.

    Where tracing hides the difference, only the line is known, and the rest keep their defaults.
    """

    file: str
    line: int
    inferred: bool  # A traced build's outputs were not those of the build that it stands for.
    column: int = 0
    calls: str = ""
    op: str = ""
    type: str = ""
    launch: int = 0  # From 0.
    work_item: tuple[int, ...] = ()
    operands: tuple[float, ...] = ()  # The baseline's; the first three at most.
    baseline: float | None = None
    value: float | None = None
    inherited: bool = False  # The operands differ too: the cause is earlier, and is no site.
    launch_number: int | None = None  # In the capture, if it is of one.


@dataclass(frozen=True)
class Configuration:
    name: str
    change: str
    device: str
    error: float  # As `Result.error`, against the one reference.
    seconds: tuple[float, ...]  # Device time in each round, without transfers.
    differing: int  # Output elements whose bits are not the baseline's.
    elements: int
    parting: Parting | None
    verdict: str

    @property
    def built_with(self) -> str:
        """Its flag, its edit or its device."""
        return "no change" if self.change == "none" else self.change.removeprefix("#pragma OPENCL ")

    @property
    def median_seconds(self) -> float:
        return float(np.median(self.seconds))


@dataclass(frozen=True)
class Comparison(Saved):
    KIND = "comparison"

    configurations: tuple[Configuration, ...]  # The baseline comes first.
    provenance: Provenance
    caveats: tuple[Caveat, ...] = ()

    @property
    def baseline(self) -> Configuration:
        return self.configurations[0]

    def __getitem__(self, name: str) -> Configuration:
        return {each.name: each for each in self.configurations}[name]

    def to_dict(self) -> dict[str, Any]:
        record: dict[str, Any] = plain(self, nonfinite=str)
        return record

    def to_dataset(self) -> xr.Dataset:
        """On "configuration", and `seconds` on "round" too. `line` is 0 where none was found."""
        rows = self.configurations
        names = ("change", "device", "error", "differing", "elements", "verdict")
        columns = {name: [getattr(row, name) for row in rows] for name in names}
        for name, absent in (("file", ""), ("line", 0), ("inferred", False)):
            columns[name] = [getattr(row.parting, name, absent) for row in rows]
        dataset = xr.Dataset(
            {name: ("configuration", column) for name, column in columns.items()},
            {"configuration": [row.name for row in rows]},
        )
        return dataset.assign(seconds=(("configuration", "round"), [row.seconds for row in rows]))

    def for_other_readers(self) -> dict[str, xr.Dataset]:
        return {"configurations": self.to_dataset()}

    @property
    def other_devices(self) -> str:
        usual = self.baseline.device
        names = ", ".join(row.name for row in self.configurations if row.device != usual)
        return f"On other devices than the baseline's, {usual}: {names}." if names else ""

    @property
    def changes(self) -> str:
        changed = (row for row in self.configurations if row.change != "none")
        return " ".join(f"{row.name}: {row.built_with}." for row in changed)

    def figures(self) -> dict[str, Any]:
        from fpviz.plots.configurations import Configurations

        return {"error": Configurations(self), "time": Configurations(self, times=True)}
