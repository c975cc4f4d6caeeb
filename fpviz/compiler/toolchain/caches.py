"""Keeps what the drivers cache in one bounded place."""

import functools
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from fpviz.compiler.toolchain.folders import home
from fpviz.scratch import lasting_folder

LIMIT_BYTES = 512 * 2**20
TRIM_INTERVAL_SECONDS = 300
_DRAFT_SECONDS = 3600

VARIABLES = {
    "FPVIZ_BUILD_CACHE": "builds",
    "POCL_CACHE_DIR": "pocl",
    "CUDA_CACHE_PATH": "nvidia",
    "NEO_CACHE_DIR": "intel-gpu",
    "AMD_COMGR_CACHE_DIR": "amd",
    "MESA_SHADER_CACHE_DIR": "mesa",
    "XDG_CACHE_HOME": "other",
}


def root() -> Path:
    """This user's cache. It holds code that will run, so nobody else may write to it."""
    folder = home() / "cache" / str(os.getuid())
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_uid == os.getuid() and os.access(folder, os.W_OK):
            return folder
    return _temporary()


def variables(folder: Path) -> dict[str, str]:
    """The settings that send each driver's cache into `folder`."""
    places = {variable: folder / "drivers" / name for variable, name in VARIABLES.items()}
    for place in places.values():
        place.mkdir(parents=True, exist_ok=True)
    return {variable: str(place) for variable, place in places.items()} | {"PYOPENCL_NO_CACHE": "1"}


def trim_if_due(folder: Path) -> None:
    stamp = folder / "trimmed"
    with suppress(OSError):  # Another process may be trimming too.
        if not stamp.exists() or time.time() - stamp.stat().st_mtime > TRIM_INTERVAL_SECONDS:
            stamp.touch()
            _remove_old_drafts(folder)
            trim(folder, LIMIT_BYTES)


def _remove_old_drafts(folder: Path) -> None:
    """PoCL leaves one for each build, and more if it is killed."""
    for draft in (folder / "drivers" / VARIABLES["POCL_CACHE_DIR"]).glob("tempfile_*"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _DRAFT_SECONDS:
                draft.unlink()


def trim(folder: Path, limit: int) -> None:
    """Remove the oldest entries until the rest fit. One that may be in use stays."""
    # An entry is drivers/DRIVER/BUCKET/ENTRY. PoCL's are folders, which must go whole.
    sizes: dict[Path, int] = {}
    used: dict[Path, float] = {}
    top = folder / "drivers"
    for parent, _, names in os.walk(top):
        for name in names:
            path = Path(parent, name)
            with suppress(OSError):
                status = path.lstat()
                entry = top.joinpath(*path.relative_to(top).parts[:3])
                sizes[entry] = sizes.get(entry, 0) + status.st_size
                used[entry] = max(used.get(entry, 0), status.st_mtime)
    total = sum(sizes.values())
    for entry in sorted(used, key=used.__getitem__):
        if total <= limit or time.time() - used[entry] < TRIM_INTERVAL_SECONDS:
            break
        if entry.is_dir():
            shutil.rmtree(entry, ignore_errors=True)
        else:
            entry.unlink(missing_ok=True)
        total -= sizes[entry]


_temporary = functools.cache(lasting_folder)
