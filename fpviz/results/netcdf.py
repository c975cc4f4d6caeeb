"""Datasets in the groups of a NetCDF-4 file, bit for bit.

Files may come from strangers. Reading takes only checksummed, fixed-size arrays that lie in the
file itself, and learns everything else from a `Layout`.
"""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import h5netcdf
import h5py
import numpy as np
import numpy.typing as npt
import xarray as xr

Array = npt.NDArray[Any]


@dataclass(frozen=True)
class VariableLayout:
    dims: tuple[str, ...]
    type: str  # NumPy's name, or "str".
    coordinate: bool
    crc32: int
    attrs: dict[str, Any]


@dataclass(frozen=True)
class Layout:
    group: str
    variables: dict[str, VariableLayout]
    attrs: dict[str, Any]


def write_dataset(file: h5netcdf.File, path: str, dataset: xr.Dataset) -> Layout:
    group = file.create_group(path)
    _show_attributes(group, dataset.attrs)
    variables = {}
    for key, variable in dataset.variables.items():
        name, dims, values = str(key), tuple(map(str, variable.dims)), variable.values
        text = values.dtype.kind in "UOT"
        crc32 = write_array(group, name, dims, values)
        _show_attributes(group[name], variable.attrs)
        variables[name] = VariableLayout(
            dims,
            "str" if text else values.dtype.name,
            key in dataset.coords,
            crc32,
            dict(variable.attrs),
        )
    return Layout(path, variables, dict(dataset.attrs))


def write_array(group: h5netcdf.Group, name: str, dims: tuple[str, ...], values: Array) -> int:
    """Returns the checksum. HDF5's own would miss a lost chunk, which reads as zeros."""
    attributes = {}
    if values.dtype.kind in "UOT":
        texts = [text.encode("utf-8", "surrogatepass") for text in values.ravel().tolist()]
        padded = np.array(texts, dtype=f"S{max([1, *map(len, texts)])}")
        values = padded.view("S1").reshape(*values.shape, padded.itemsize)
        dims, attributes = (*dims, f"{name}_bytes"), {"_Encoding": "utf-8"}
    elif values.dtype.name in ("float16", "bool"):  # NetCDF has neither.
        attributes = {"bits_of": values.dtype.name}
        values = values.view(f"u{values.itemsize}")
    for dim, size in zip(dims, values.shape, strict=True):
        if dim not in group.dimensions:
            group.dimensions[dim] = size
    group.create_variable(name, dims, values.dtype, data=values).attrs.update(attributes)
    return _checksum(values)


class Reader:
    """Reads no more bytes in all than the file has."""

    def __init__(self, file: h5py.File) -> None:
        self._file = file
        self._unread = file.id.get_filesize()

    def dataset(self, layout: Layout) -> xr.Dataset:
        data: dict[str, xr.Variable] = {}
        coordinates: dict[str, xr.Variable] = {}
        for name, variable in layout.variables.items():
            values = self.array(f"{layout.group}/{name}", variable.type, variable.crc32)
            (coordinates if variable.coordinate else data)[name] = xr.Variable(
                variable.dims, values, variable.attrs
            )
        return xr.Dataset(data, coordinates, layout.attrs)

    def array(self, path: str, type_name: str, crc32: int) -> Array:
        """Raises ValueError for an array that `write_array` would not have written."""
        stored = self._file
        for name in path.split("/"):
            # Step by step, as a look-up follows the links on its way.
            if not isinstance(stored.get(name, getlink=True), h5py.HardLink):
                raise ValueError(f"{path} is missing, or is a link")
            stored = stored[name]
        properties = stored.id.get_create_plist()
        if properties.get_layout() == h5py.h5d.VIRTUAL or properties.get_external_count():
            raise ValueError(f"{path} keeps its data in another file")
        if properties.get_nfilters():  # A filter may load a plugin.
            raise ValueError(f"{path} is compressed")
        self._unread -= math.prod(stored.shape) * stored.dtype.itemsize
        if self._unread < 0:
            raise ValueError(f"{path} claims more data than the file holds")

        expected = {"str": "bytes8", "float16": "uint16", "bool": "uint8"}.get(type_name, type_name)
        if stored.dtype.name != expected or stored.dtype.kind not in "Sfiu":
            raise ValueError(f"{path} has the wrong type")
        values = np.asarray(stored[...], dtype=stored.dtype.newbyteorder("="))
        if _checksum(values) != crc32:
            raise ValueError(f"{path} does not match its checksum")
        if type_name != "str":
            return values.view(type_name)
        padded = values.view(f"S{values.shape[-1]}")
        texts = [text.decode("utf-8", "surrogatepass") for text in padded.ravel().tolist()]
        return np.array(texts, dtype=str).reshape(values.shape[:-1])


def _checksum(values: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)


def _show_attributes(holder: Any, attributes: Mapping[Any, Any]) -> None:
    """Repeat the numbers and the plain text where other NetCDF readers look for them."""
    for name, value in attributes.items():
        plain = isinstance(value, str) and value.isprintable()
        if plain or (np.ndim(value) == 0 and np.asarray(value).dtype.kind in "iuf"):
            holder.attrs[name] = value
