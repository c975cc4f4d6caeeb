"""Any dataclass to and from NetCDF. `docs/reference/results.md` gives the format.

Each dataset in it gets a group, named after its field. The rest goes into a manifest, as JSON.
"""

import io
import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import h5netcdf
import h5py
import numpy as np
import pydantic
import xarray as xr

from fpviz.errors import Error, trying_to
from fpviz.results.destinations import HDF5_SIGNATURE, check_destination
from fpviz.results.json_text import Place, plain
from fpviz.results.netcdf import Layout, Reader, write_array, write_dataset
from fpviz.scratch import draft_of

FORMAT_VERSION = 1
_KIND = "fpviz_kind"
_LAYOUT = pydantic.TypeAdapter(Layout)

_T = TypeVar("_T")


def write(path: str | Path, kind: str, value: object, extras: Mapping[str, xr.Dataset]) -> None:
    """A file that is there is replaced only by a complete one. `extras` are never read back."""
    check_destination(path)
    try:
        # In memory first, because HDF5 does not recover from a write that fails.
        _replace(Path(path).resolve(), _encode(kind, value, extras))
    except OSError as error:
        raise Error(f"Cannot save {path}: {error.strerror or error}.") from error
    except MemoryError as error:
        raise Error(f"Cannot save {path}: out of memory.") from error


def kind_of(path: str | Path) -> str:
    with _opened(path) as file:
        return str(np.asarray(file.attrs.get(_KIND, "result")).astype(str).item())


def read(path: str | Path, type: type[_T]) -> _T:
    """This compiles nothing, and opens no other file."""
    with _opened(path) as file:
        reader = Reader(file)
        manifest = reader.array("manifest", "str", _integer(file, "manifest_crc32")).item()
        return pydantic.TypeAdapter(type).validate_python(
            json.loads(manifest),
            context=lambda layout: reader.dataset(_LAYOUT.validate_python(layout)),
        )


@contextmanager
def blaming(path: str | Path) -> Iterator[None]:
    """Whatever goes wrong inside is put down to the file. HDF5 reports damage under many types."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise Error(f"{path} is damaged or incomplete: {_cause(error)}.") from error


@contextmanager
def _opened(path: str | Path) -> Iterator[h5py.File]:
    with trying_to(f"open {path}"), Path(path).open("rb") as stream:
        if stream.read(len(HDF5_SIGNATURE)) != HDF5_SIGNATURE:
            raise Error(f"{path} is not an fpviz result: it is not a NetCDF-4 file.")
        with blaming(path), h5py.File(stream) as file:
            _check_version(file, path)
            yield file


def _encode(kind: str, value: object, extras: Mapping[str, xr.Dataset]) -> io.BytesIO:
    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        file.attrs.update({"fpviz_format": FORMAT_VERSION, _KIND: kind})
        for name, dataset in extras.items():
            write_dataset(file, name, dataset)
        counts: Counter[Place] = Counter()

        def store(dataset: xr.Dataset, place: Place) -> Layout:
            siblings = counts[place[:-1]]
            counts[place[:-1]] += 1
            return write_dataset(file, "/".join(_group(step, siblings) for step in place), dataset)

        text = np.array(json.dumps(plain(value, nonfinite=float, datasets=store)), dtype=object)
        file.attrs["manifest_crc32"] = write_array(file, "manifest", (), text)
    return buffer


def _group(step: str | int, siblings: int) -> str:
    """A key may be a person's text, which NetCDF would not take as a name."""
    if isinstance(step, int):
        return f"v{step}"
    return step if re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,99}", step) else f"_{siblings}"


def _replace(target: Path, content: io.BytesIO) -> None:
    with draft_of(target) as draft, draft.open("xb") as stream:
        if target.exists():
            shutil.copymode(target, draft)
        stream.write(content.getbuffer())
        stream.flush()
        os.fsync(stream.fileno())


def _check_version(file: h5py.File, path: str | Path) -> None:
    if "fpviz_format" not in file.attrs:
        raise Error(f"{path} is not an fpviz result: it is another program's NetCDF or HDF5 file.")
    version = _integer(file, "fpviz_format")
    if version > FORMAT_VERSION:
        raise Error(
            f"{path} has format version {version}, and this fpviz reads up to version "
            f"{FORMAT_VERSION}. Upgrade fpviz to open it."
        )


def _integer(file: h5py.File, attribute: str) -> int:
    return int(np.asarray(file.attrs[attribute]).item())


def _cause(error: Exception) -> str:
    if isinstance(error, pydantic.ValidationError):
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")  # What the reader of a dataset raised.
        return str(cause or f"its manifest is wrong at {'.'.join(map(str, first['loc']))}")
    return str(error) or type(error).__name__
