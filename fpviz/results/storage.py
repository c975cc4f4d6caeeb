"""Results to and from NetCDF. `docs/reference/results.md` gives the format."""

import dataclasses
import io
import json
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar

import h5netcdf
import h5py
import numpy as np
import pydantic

from fpviz.errors import Error
from fpviz.results.earlier_results import with_norm_verdict
from fpviz.results.netcdf import Layout, Reader, write_array, write_dataset
from fpviz.results.result import Caveat, Finding, Inspection, Provenance, Result, Variant

FORMAT_VERSION = 1
KIND = "fpviz_kind"  # A root attribute of files that hold something other than a result.
HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
SITE_VARIABLES = ("file", "line", "column", "op", "type", "executions", "error_bits_max")

_T = TypeVar("_T")


@dataclass(frozen=True)
class _VariantEntry:
    name: str
    error: float
    seconds: tuple[float, ...]
    changed: tuple[int, ...]
    sites: Layout
    tiles: Layout


@dataclass(frozen=True)
class _Manifest:
    """A `Result`, with each dataset replaced by its place in the file."""

    sites: Layout
    tiles: Layout
    outputs: dict[str, Layout]
    provenance: Provenance
    faithful: bool | None
    seconds: dict[str, float]
    findings: tuple[Finding, ...]
    caveats: tuple[Caveat, ...]
    variants: tuple[_VariantEntry, ...]
    steps: Layout
    blame: Layout
    inspections: tuple[Inspection, ...] = ()
    links: tuple[tuple[int, int], ...] = ()


def save(result: Result, path: str | Path) -> None:
    """Write `result`. A file that is there is replaced only by a complete one."""
    write(path, partial(_fill, result))


def write(path: str | Path, fill: Callable[[h5netcdf.File], Any]) -> None:
    """`fill` writes the datasets, and returns the manifest, which is a dataclass."""
    check_destination(path)
    try:
        # In memory first, because HDF5 does not recover from a write that fails.
        _replace(Path(path).resolve(), _encode(fill))
    except OSError as error:
        raise Error(f"Cannot save {path}: {error.strerror or error}.") from error
    except MemoryError as error:
        raise Error(f"Cannot save {path}: out of memory.") from error


def check_destination(path: str | Path) -> None:
    """Raise `Error` if a save to `path` is bound to fail."""
    try:
        target = Path(path).resolve()
        if target.exists() and not target.is_file():
            reason = "it is a folder" if target.is_dir() else "it is not a regular file"
        elif not target.parent.is_dir():
            reason = f"there is no folder {target.parent}"
        elif not os.access(target.parent, os.W_OK):
            reason = "its folder is read-only"
        elif target.exists() and not os.access(target, os.W_OK):
            reason = "it is read-only"
        else:
            return
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or str(error)
    raise Error(f"Cannot save {path}: {reason}.")


def load(path: str | Path) -> Result:
    """Read a saved result. This compiles nothing, and opens no other file."""
    return read(path, _decode)


def read(path: str | Path, decoder: Callable[[h5py.File], _T]) -> _T:
    try:
        with Path(path).open("rb") as stream:
            if stream.read(len(HDF5_SIGNATURE)) != HDF5_SIGNATURE:
                raise Error(f"{path} is not an fpviz result: it is not a NetCDF-4 file.")
            try:
                with h5py.File(stream) as file:
                    _check_version(file, path)
                    return decoder(file)
            except Error:
                raise
            except Exception as error:  # HDF5 reports damage under many types.
                raise Error(f"{path} is damaged or incomplete: {_cause(error)}.") from error
    except OSError as error:
        raise Error(f"Cannot open {path}: {error.strerror}.") from error


def _encode(fill: Callable[[h5netcdf.File], Any]) -> io.BytesIO:
    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        file.attrs["fpviz_format"] = FORMAT_VERSION
        text = json.dumps(dataclasses.asdict(fill(file)), default=lambda number: number.tolist())
        file.attrs["manifest_crc32"] = write_array(
            file, "manifest", (), np.array(text, dtype=object)
        )
    return buffer


def _fill(result: Result, file: h5netcdf.File) -> _Manifest:
    return _Manifest(
        sites=write_dataset(file, "sites", result.sites),
        tiles=write_dataset(file, "tiles", result.tiles),
        outputs={
            name: write_dataset(file, _output_group(name, index), output)
            for index, (name, output) in enumerate(result.outputs.items())
        },
        steps=write_dataset(file, "steps", result.steps),
        blame=write_dataset(file, "blame", result.blame),
        provenance=result.provenance,
        faithful=result.faithful,
        seconds=dict(result.seconds),
        findings=result.findings,
        caveats=result.caveats,
        inspections=result.inspections,
        links=result.links,
        variants=tuple(
            _VariantEntry(
                variant.name,
                variant.error,
                variant.seconds,
                variant.changed,
                write_dataset(file, f"variants/v{index}/sites", variant.sites),
                write_dataset(file, f"variants/v{index}/tiles", variant.tiles),
            )
            for index, variant in enumerate(result.variants)
        ),
    )


def _output_group(name: str, index: int) -> str:
    plain = re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,99}", name)
    return f"outputs/{name}" if plain else f"outputs/_{index}"


def _replace(target: Path, content: io.BytesIO) -> None:
    draft = target.with_name(f".fpviz-{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            stream.write(content.getbuffer())
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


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


def read_manifest(file: h5py.File, reader: Reader, kind: type[_T]) -> _T:
    fields = json.loads(reader.array("manifest", "str", _integer(file, "manifest_crc32")).item())
    return pydantic.TypeAdapter(kind).validate_python(fields)


def kind_of(file: h5py.File) -> str:
    return str(np.asarray(file.attrs.get(KIND, "result")).astype(str).item())


def _decode(file: h5py.File) -> Result:
    if (kind := kind_of(file)) != "result":
        command = {"comparison": "compare", "tuning": "tune", "sweep": "sweep"}.get(kind, "serve")
        raise Error(f"This file holds a {kind}, and not a result. `fpviz {command}` opens it.")
    reader = Reader(file)
    manifest = read_manifest(file, reader, _Manifest)
    result = Result(
        sites=reader.dataset(manifest.sites),
        tiles=reader.dataset(manifest.tiles),
        outputs={name: reader.dataset(layout) for name, layout in manifest.outputs.items()},
        steps=reader.dataset(manifest.steps),
        blame=reader.dataset(manifest.blame),
        provenance=manifest.provenance,
        faithful=manifest.faithful,
        seconds=manifest.seconds,
        findings=manifest.findings,
        caveats=manifest.caveats,
        inspections=manifest.inspections,
        links=manifest.links,
        variants=tuple(
            Variant(
                entry.name,
                entry.error,
                entry.seconds,
                entry.changed,
                reader.dataset(entry.sites),
                reader.dataset(entry.tiles),
            )
            for entry in manifest.variants
        ),
    )
    _check_whole(result)
    return with_norm_verdict(result)


def _check_whole(result: Result) -> None:
    if missing := [name for name in SITE_VARIABLES if name not in result.sites]:
        raise ValueError(f"its sites lack {', '.join(missing)}")
    for name, output in result.outputs.items():
        relative_error = output.attrs.get("relative_error")
        if not ("value" in output and "error" in output and isinstance(relative_error, Real)):
            raise ValueError(f"output {name!r} lacks its value or its error")
    mentioned = [site for finding in result.findings for site in finding.origins]
    mentioned += [finding.site for finding in result.findings if finding.site is not None]
    mentioned += [site for variant in result.variants for site in variant.changed]
    mentioned += [site for link in result.links for site in link]
    mentioned += [each.site for each in result.inspections]
    mentioned += [site for each in result.inspections for site, _ in each.origins or ()]
    if not all(0 <= site < result.sites["line"].size for site in mentioned):
        raise ValueError("it refers to a site that it does not have")


def _cause(error: Exception) -> str:
    if isinstance(error, pydantic.ValidationError):
        return f"its manifest is wrong at {'.'.join(map(str, error.errors()[0]['loc']))}"
    return str(error) or type(error).__name__
