"""Models as JSON files: one for each calibrated device, in fpviz's home."""

import json
import os
import time
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

import pydantic

from fpviz.compiler.toolchain import home
from fpviz.errors import Error, trying_to
from fpviz.fft.prediction import Model
from fpviz.scratch import draft_of

FORMAT, FORMAT_VERSION = "fpviz_fft_model", 1
_ADAPTER = pydantic.TypeAdapter(Model)
_LIBRARIES = ("scipy", "pyvkfft")
_MOMENT_NANOSECONDS = 10**7  # A loop of short transforms asks the file system only so often.
_REMEDY = "`fpviz calibrate` makes one."


@cache
def library_versions() -> dict[str, str]:
    """Of those that are installed. Another version may round otherwise."""
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in _LIBRARIES}
    return {name: each.version for name, each in found.items() if each}


def folder() -> Path:
    return _folder(os.environ.get("FPVIZ_HOME"), os.environ.get("XDG_CACHE_HOME"))


@cache
def _folder(*_settings: str | None) -> Path:
    return home() / "fft"  # Finding it takes longer than a short transform.


def save(model: Model, path: Path) -> None:
    fields = {
        FORMAT: FORMAT_VERSION,
        **_ADAPTER.dump_python(model, mode="json", exclude_defaults=True),
    }
    with trying_to(f"save {path}"), draft_of(path) as draft:
        draft.write_text(json.dumps(fields, indent=1), "utf-8")
    _changed_lately.cache_clear()


def _unusable(path: Path, cause: str) -> Error:
    return Error(f"{path} is no usable FFT model: {cause}. {_REMEDY}")


def fields_of(path: Path) -> dict[str, Any]:
    """Of a model in any version of the format."""
    try:
        fields = json.loads(path.read_bytes())
    except OSError as error:
        raise Error(f"Cannot open {path}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise _unusable(path, "it is not JSON") from None
    if not isinstance(fields, dict) or FORMAT not in fields:
        raise _unusable(path, "it holds something else")
    return fields


def load(path: Path) -> Model:
    fields = fields_of(path)
    if fields[FORMAT] != FORMAT_VERSION:
        raise _unusable(path, f"its format is {fields[FORMAT]!r}, and not {FORMAT_VERSION}")
    try:
        model = _ADAPTER.validate_python(fields)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise _unusable(path, f"it is wrong at {place}" if place else first["msg"]) from None
    for name, version in model.versions.items():
        if library_versions().get(name) != version:
            raise _unusable(path, f"it was made with {name} {version}, which is not installed")
    return model


def cached(path: str | Path) -> Model:
    return _cached(path, _changed_lately(path, _moment()))


@lru_cache(maxsize=8)
def _cached(path: str | Path, _when: int) -> Model:
    return load(Path(path))


def changed(path: str | Path) -> int:
    try:
        return Path(path).stat().st_mtime_ns
    except OSError:
        return 0


def _moment() -> int:
    return time.monotonic_ns() // _MOMENT_NANOSECONDS


@lru_cache(maxsize=8)
def _changed_lately(path: str | Path, _when: int) -> int:
    return changed(path)


def newest(place: Path, device: str | None) -> Path | None:
    """The model of the device whose key is or holds `device`, or else of any."""
    every = sorted(place.glob("*.json"), key=lambda path: -path.stat().st_mtime)
    wanted = (device or "").casefold()
    exact = [path for path in every if path.stem == wanted]
    return next(iter(exact or [path for path in every if wanted in path.stem]), None)


def stored(device: str | None) -> Model | str:
    """The model to use, or why there is none. Only a named device must have one."""
    place = folder()
    found = _stored(place, device, _changed_lately(place, _moment()))  # A save changes it.
    if device and isinstance(found, str):
        raise Error(found)
    return found


@lru_cache(maxsize=8)
def _stored(place: Path, device: str | None, _when: int) -> Model | str:
    if (path := newest(place, device)) is None:
        which = f" for {device!r}" if device else ""
        return f"There is no calibration{which}. {_REMEDY}"
    try:
        return load(path)
    except Error as error:
        return str(error)
