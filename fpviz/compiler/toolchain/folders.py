"""The layout of fpviz's home. Nothing in it records its own path, so it can be moved.

toolchain/MACHINE/PARTS/         a conda prefix, never changed once it holds `complete`
toolchain/MACHINE/without-PART   that part is not to be fetched
toolchain/MACHINE/downloads/     rattler's cache, until the fetch has finished
cache/UID/                       what the drivers cache
fft/                             the calibrations of fpviz.fft
"""

import os
import platform
from pathlib import Path

from platformdirs import user_cache_path

from fpviz.compiler.toolchain.packages import INTEL, Part
from fpviz.errors import Error

COMPLETE = "complete"


def home() -> Path:
    """Where the toolchain and every cache live: `FPVIZ_HOME`, or else the user's cache folder."""
    chosen = os.environ.get("FPVIZ_HOME")
    folder = Path(chosen).expanduser().resolve() if chosen else user_cache_path("fpviz")
    if any(character in str(folder) for character in ":;"):
        raise Error(
            f"fpviz cannot keep its toolchain in {folder}: search paths cannot hold ':' or ';'. "
            "Set FPVIZ_HOME to another folder."
        )
    return folder


def store() -> Path:
    # A cluster's nodes may share a home and differ in architecture.
    return home() / "toolchain" / platform.machine()


def fetched_prefixes() -> list[Path]:
    return sorted(marker.parent for marker in store().glob(f"*/{COMPLETE}"))


def writable() -> bool:
    """Whether anything can be fetched into the store, which need not exist yet."""
    nearest = next(path for path in (store(), *store().parents) if os.access(path, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def reason_to_skip(part: Part) -> str | None:
    """Why a part that is lacking will not be fetched."""
    if part is INTEL and " " in str(home()):
        return "it cannot run from a path with a space; set FPVIZ_HOME to a folder without one"
    return "plain `fpviz setup` adds it" if declined(part) else None


def declined(part: Part) -> bool:
    return os.access(store() / f"without-{part.name}", os.F_OK)


def decline(part: Part, really: bool = True) -> None:
    marker = store() / f"without-{part.name}"
    if really:
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    else:
        marker.unlink(missing_ok=True)
