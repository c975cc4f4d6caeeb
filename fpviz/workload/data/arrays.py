"""Opening data files as arrays, with as little reading as the format allows."""

import math
import tokenize
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.compiler.ir.encoding import as_floats
from fpviz.compiler.ir.signature import Element
from fpviz.errors import Error
from fpviz.runtime.archive import ZIP_DAMAGE
from fpviz.workload.data.delimited import read_table
from fpviz.workload.data.file_kinds import container, is_fortran_record, is_table, numpy_format
from fpviz.workload.document import BufferTable
from fpviz.workload.messages import reading, suggest

MAX_UNPACKED_BYTES = 2**30  # Of one array in an .npz, which cannot be mapped into memory.
_FORMATS = {".npy": "npy", ".npz": "npz", ".bin": "raw", ".raw": "raw"}
_FORMATS |= dict.fromkeys((".csv", ".tsv", ".txt"), "csv")
_FORMAT_KEYS = {
    "npy": (),
    "npz": ("key",),
    "raw": ("dtype", "skip"),
    "csv": ("columns", "decimal", "skip"),
}
FILE_KEYS = ("format", "key", "dtype", "skip", "columns", "decimal")


@dataclass(frozen=True)
class Stored:
    """An array in a file. Only `read` may take time and memory in proportion to it."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], NDArray[Any]]
    notes: tuple[str, ...] = ()
    is_text: bool = False  # Then its dtype is fpviz's choice.


def open_array(
    path: Path, buffer: str, table: BufferTable, element: Element, shape: tuple[int, ...] | None
) -> Stored:
    """`shape` is the buffer's, if the workload gives one."""
    with _reading(path, "data"):
        kind = _format(path, table, element)
    for key in FILE_KEYS:
        if getattr(table, key) is not None and key not in ("format", *_FORMAT_KEYS[kind]):
            raise Error(f"The key {key!r} does not apply to {path.name!r}, which is {kind} data.")
    if kind == "csv":
        widths = {element.scalar_count, *element.dtype.shape[:1]}  # A float3 takes three or four.
        sizes = [math.prod(shape) * width for width in widths] if shape else []
        with _reading(path, kind):
            values, notes = read_table(path, table, element, sizes)
        return Stored(values.shape, values.dtype, lambda: values, notes, is_text=True)
    with _reading(path, kind):
        stamp = _stamp(path)
        if kind == "npz":
            stored = _open_member(path, table.key, buffer)
        else:
            read = _raw_reader(path, table, element) if kind == "raw" else _npy_reader(path)
            mapped = read()
            stored = Stored(mapped.shape, mapped.dtype, read)

    def read_unchanged() -> NDArray[Any]:
        with _reading(path, kind):
            if _stamp(path) != stamp:
                raise Error(f"{path.name!r} has changed since the workload was loaded. Run again.")
            return stored.read()

    return Stored(stored.shape, stored.dtype, read_unchanged)


def _format(path: Path, table: BufferTable, element: Element) -> str:
    """NumPy's files say what they are. With `skip`, the person has looked at the file's start."""
    kind = table.format or _FORMATS.get(Path(table.file or "").suffix.lower())
    if kind == "raw" and table.skip is not None:
        return kind
    if table.format is None and (own := numpy_format(path)):
        return own
    if kind is None:
        raise Error(f'Say how to read {table.file!r}: format = "npy", "npz", "raw" or "csv".')
    if kind == "csv" and (seems := container(path)):
        raise Error(f"{path.name!r} is no table: it is {seems}")
    if kind == "raw":
        seems = container(path)
        if not seems and (element.size > 1 or table.dtype) and is_table(path):
            seems = 'a table in text. Write format = "csv".'
        if not seems and is_fortran_record(path):
            seems = "a Fortran record, with its length at each end. Write it with access='stream'."
        if seems:
            raise Error(
                f"{path.name!r} seems to be {seems} If it does hold raw numbers from its first "
                "byte on, add skip = 0."
            )
    return kind


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        with reading(repr(path.name)):
            yield
    except (*ZIP_DAMAGE, TypeError, OverflowError, SyntaxError, tokenize.TokenError) as error:
        raise Error(f"{path.name!r} is not a whole {kind} file of numbers ({error}).") from None


def _npy_reader(path: Path) -> Callable[[], NDArray[Any]]:
    return lambda: np.asarray(np.lib.format.open_memmap(path, mode="r"))


def _raw_reader(path: Path, table: BufferTable, element: Element) -> Callable[[], NDArray[Any]]:
    dtype = element.dtype
    if element.format and table.dtype is None:
        bits = _raw_reader(path, table, Element.scalar(element.name, f"u{4 // element.widening}"))
        return lambda: np.frombuffer(as_floats(bits().tobytes(), element.format), dtype)
    if table.dtype is not None:
        # To NumPy, "float" and "int" have 64 bits, and to a kernel's author they have 32.
        names = {"float": "float32", "int": "int32", "uint": "uint32", "char": "int8"}
        try:
            dtype = np.dtype(names.get(table.dtype, table.dtype))
        except (TypeError, ValueError, SyntaxError):
            raise Error(
                f'{table.dtype!r} is no dtype. Write one like "float64" or ">f4".'
            ) from None
        if dtype.kind not in "biufc":
            raise Error(f"The dtype {table.dtype!r} is not a type of number.")
    skip = table.skip or 0
    size = path.stat().st_size - skip
    if size <= 0 or size % dtype.itemsize:
        raise Error(
            f"{path.name!r} has {max(size, 0):,} bytes of data, which is not one or more whole "
            f"{table.dtype or element.name} of {dtype.itemsize} bytes. Check `dtype` and `skip`."
        )
    return lambda: np.asarray(np.memmap(path, dtype, "r", skip))


def _open_member(path: Path, key: str | None, buffer: str) -> Stored:
    with zipfile.ZipFile(path) as archive:
        members = {name[:-4]: name for name in archive.namelist() if name.endswith(".npy")}
        if key is None:
            key = next(iter(members)) if len(members) == 1 else buffer
        if key not in members:
            hint = suggest(key, members, "It holds")
            raise Error(f"{path.name!r} has no array {key!r}; choose one with `key`.{hint}")
        member = members[key]
        with archive.open(member) as stream:
            if np.lib.format.read_magic(stream) == (1, 0):
                shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
            else:
                shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    if math.prod(shape) * dtype.itemsize > MAX_UNPACKED_BYTES:
        raise Error(
            f"The array {key!r} is over the limit of {MAX_UNPACKED_BYTES >> 30} GiB for an .npz. "
            "Save it as an .npy."
        )

    def read() -> NDArray[Any]:
        with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    return Stored(shape, dtype, read)
