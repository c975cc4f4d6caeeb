"""Sweeps to and from NetCDF. `docs/reference/results.md` gives the format."""

from dataclasses import dataclass
from pathlib import Path

import h5netcdf
import h5py
import numpy as np

from fpviz.results import storage
from fpviz.results.earlier_results import NORM_ALONE
from fpviz.results.netcdf import Layout, Reader, write_dataset
from fpviz.results.result import Caveat, Provenance, Result
from fpviz.results.verdict import OVER, UNKNOWN, WITHIN
from fpviz.studies.calibration.model import Assessment
from fpviz.studies.comparison.model import Comparison
from fpviz.studies.sweeps.axes import Axis
from fpviz.studies.sweeps.model import DONE, Sweep
from fpviz.studies.sweeps.points import SITE_METRICS
from fpviz.studies.trsm.model import TrsmStudy
from fpviz.studies.tuning.model import Tuning


@dataclass(frozen=True)
class _Manifest:
    axes: tuple[Axis, ...]
    points: Layout
    sites: Layout
    provenance: Provenance
    caveats: tuple[Caveat, ...]
    verdict: str


def save(sweep: Sweep, path: str | Path) -> None:
    def fill(file: h5netcdf.File) -> _Manifest:
        file.attrs[storage.KIND] = "sweep"
        points = write_dataset(file, "points", sweep.points)
        sites = write_dataset(file, "sites", sweep.sites)
        return _Manifest(sweep.axes, points, sites, sweep.provenance, sweep.caveats, sweep.verdict)

    storage.write(path, fill)


def load(path: str | Path) -> Result | Sweep | Comparison | Tuning | Assessment | TrsmStudy:
    """Read whatever was saved. This compiles nothing, and opens no other file."""
    kind = storage.read(path, storage.kind_of)
    if kind == "calibration":
        return Assessment.load(path)
    if kind == "TRSM study":
        return TrsmStudy.load(path)
    if kind == "tuning":
        return Tuning.load(path)
    if kind == "comparison":
        return Comparison.load(path)
    return storage.read(path, _decode) if kind == "sweep" else storage.load(path)


def _decode(file: h5py.File) -> Sweep:
    reader = Reader(file)
    manifest = storage.read_manifest(file, reader, _Manifest)
    points, sites = reader.dataset(manifest.points), reader.dataset(manifest.sites)
    sizes = {axis.dimension: len(axis.values) for axis in manifest.axes}
    if not 1 <= len(sizes) <= 2 or any(points[n].sizes != sizes for n in ("status", "error")):
        raise ValueError("its points do not match its axes")
    if any(sites[name].dims != ("site", *sizes) for name in SITE_METRICS):
        raise ValueError("its sites do not match its axes")
    caveats = manifest.caveats
    if "verdict" not in points:
        judged = np.where(points["over_budget"], OVER, WITHIN)
        points["verdict"] = tuple(sizes), np.where(points["status"] == DONE, judged, UNKNOWN)
        caveats = (NORM_ALONE, *caveats)
    return Sweep(manifest.axes, points, sites, manifest.provenance, caveats, manifest.verdict)
