"""What `compare` found. Plain data, like a `Result`."""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np
import xarray as xr

from fpviz.errors import Error
from fpviz.results import storage
from fpviz.results.netcdf import Reader, write_dataset
from fpviz.results.result import Caveat, Provenance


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
    def median_seconds(self) -> float:
        return float(np.median(self.seconds))


def _strict(item: Any) -> Any:
    """JSON has no word for these numbers."""
    if isinstance(item, dict):
        return {key: _strict(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return list(map(_strict, item))
    return str(item) if isinstance(item, float) and not math.isfinite(item) else item


@dataclass(frozen=True)
class Comparison:
    configurations: tuple[Configuration, ...]  # The baseline comes first.
    provenance: Provenance
    caveats: tuple[Caveat, ...] = ()

    @property
    def baseline(self) -> Configuration:
        return self.configurations[0]

    def __getitem__(self, name: str) -> Configuration:
        return {each.name: each for each in self.configurations}[name]

    def to_dict(self) -> dict[str, Any]:
        record: dict[str, Any] = _strict(dataclasses.asdict(self))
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

    def save(self, path: str | Path) -> None:
        """Write a NetCDF file. An existing file is replaced only by a complete one."""

        def fill(file: h5netcdf.File) -> Comparison:
            file.attrs[storage.KIND] = "comparison"
            write_dataset(file, "configurations", self.to_dataset())
            return self

        storage.write(path, fill)

    @staticmethod
    def load(path: str | Path) -> "Comparison":
        def decode(file: h5py.File) -> Comparison:
            if file.attrs.get(storage.KIND) not in ("comparison", b"comparison"):
                raise Error(f"{path} does not hold a comparison.")
            return storage.read_manifest(file, Reader(file), Comparison)

        return storage.read(path, decode)
