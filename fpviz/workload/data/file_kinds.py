"""What a data file's first bytes say that it is, whatever its name."""

import re
import zipfile
from pathlib import Path

_HEAD_BYTES = 4096
_UNPACK, _CONVERT = "Unpack it first.", "Save its numbers as an .npy."
# Each is long enough that raw numbers hardly ever start so.
_SIGNATURES = (
    (rb"\x93NUMPY", "an .npy file", 'Write format = "npy".'),
    (rb"PK\x03\x04", "a zip archive, as torch.save and spreadsheets write", _CONVERT),
    (rb"\x1f\x8b\x08[\x00-\x1f]", "compressed with gzip", _UNPACK),
    (rb"BZh[1-9]1AY|\xfd7zXZ\x00|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18", "compressed", _UNPACK),
    (rb".{257}ustar", "a tar archive", _UNPACK),
    (rb"\x89HDF\r\n", "an HDF5 or netCDF file", _CONVERT),
    (rb"CDF[\x01\x02\x05]", "a netCDF file", _CONVERT),
    (rb"MATLAB \d", "a MATLAB file", _CONVERT),
    (rb"PAR1|ARROW1", "a Parquet or Arrow file", _CONVERT),
    (rb'GGUF|.{4}\0{4}\{"', "a file of a model's weights", _CONVERT),
    (rb"\x80[\x04\x05]\x95.{4}\0{4}|\x80[\x02\x03](cnumpy|\x8a\nl)", "a pickle", _CONVERT),
    (rb"SIMPLE  =", "a FITS file", _CONVERT),
    (rb"\x89PNG\r\n|\xff\xd8\xff[\xe0\xe1]..(JFIF|Exif)", "a picture", _CONVERT),
    (rb"\xff\xfe([\t-~]\0){8}|\xfe\xff(\0[\t-~]){8}", "UTF-16 text", "Save it as UTF-8."),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch its data with `git lfs pull`."),
)


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_HEAD_BYTES)


def numpy_format(path: Path) -> str | None:
    head = _head(path)
    if head.startswith(b"PK\x03\x04") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return "npz" if any(name.endswith(".npy") for name in archive.namelist()) else None
    return "npy" if head.startswith(b"\x93NUMPY") else None


def container(path: Path) -> str | None:
    """What the file seems to be and what to do about it, if it is no bare numbers or table."""
    head = _head(path)
    found = (f"{what}. {fix}" for form, what, fix in _SIGNATURES if re.match(form, head, re.DOTALL))
    return next(found, None)


def is_table(path: Path) -> bool:
    """Floats can be printable too: every 0.7 is `333?`."""
    head = _head(path)
    if re.search(rb"[\0-\x08\x0e-\x1f]", head):
        return False
    cells = re.split(rb"[\s,;|]+", head)
    numbers = sum(bool(re.fullmatch(rb'"?[-+]?[\d.]+([eE][-+]?\d+)?"?', cell)) for cell in cells)
    return len(cells) > 1 and 4 * numbers >= len(cells)


def is_fortran_record(path: Path) -> bool:
    """An unformatted write puts the data's length before it and after it."""
    size = path.stat().st_size
    with path.open("rb") as stream:
        marker = stream.read(4)
        stream.seek(max(size - 4, 0))
        lengths = {int.from_bytes(marker, "little"), int.from_bytes(marker, "big")}
        return size > 8 and size - 8 in lengths and stream.read(4) == marker
