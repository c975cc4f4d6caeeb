"""What released versions of fpviz saved. Users have such files, so these are never made anew.

Each zip holds a saved file, and the redraw scripts that its export came with.
"""

import gzip
import zipfile
from pathlib import Path

VERSION_1 = Path(__file__).parent / "released" / "version_1"
KINDS = ("result", "sweep", "stress", "tuning", "comparison", "calibration", "trsm")


def unpacked(kind, folder):
    with zipfile.ZipFile(VERSION_1 / f"{kind}.zip") as archive:
        archive.extractall(folder)
    return folder / f"{kind}.nc"


def gunzipped(name, folder):
    (folder / f"{name}.nc").write_bytes(gzip.decompress((VERSION_1 / f"{name}.nc.gz").read_bytes()))
    return folder / f"{name}.nc"
