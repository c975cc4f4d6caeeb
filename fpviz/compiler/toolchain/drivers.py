"""Merges the user's OpenCL drivers with ours.

`OCL_ICD_VENDORS` replaces the system's vendor folder, so pointing it at our drivers alone would
hide the user's GPU.
"""

import hashlib
import os
import platform
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from fpviz.scratch import draft_of

SYSTEM_VENDORS = Path("/etc/OpenCL/vendors")
POCL_FAMILY = "libpocl"
INTEL_FAMILY = "libintelocl"
# NVIDIA's container runtime mounts this library, but not the entry that names it to the loader.
_UNLISTED = "libnvidia-opencl.so.1"


def library_folders() -> list[Path]:
    listed = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    usual = [f"/usr/lib/{platform.machine()}-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib"]
    usual += ["/usr/local/nvidia/lib64", "/.singularity.d/libs"]
    return [Path(folder) for folder in (*listed, *usual) if folder]


def merged(active: Sequence[Path], fetched: Sequence[Path]) -> dict[str, str]:
    """One library for each family, so that no platform shows twice. Ours yield to the user's."""
    system = Path(os.environ.get("OPENCL_VENDOR_PATH") or SYSTEM_VENDORS)
    libraries = [
        *_chosen_by_user(system),
        *(library for prefix in active for library in in_prefix(prefix)),
        *_in_folder(system),
        *filter(exists, [_placed(_UNLISTED)]),
        *(library for prefix in fetched for library in in_prefix(prefix)),
    ]
    families: dict[str, str] = {}
    # A name that we cannot place may still be known to the dynamic linker: keep it, but last.
    for library in sorted(map(_placed, libraries), key=lambda name: not exists(name)):
        # Intel's runtime shows a device from a path with a space, but cannot open it.
        if family(library) != INTEL_FAMILY or " " not in os.path.realpath(library):
            families.setdefault(family(library), library)
    return families


def with_unlisted(environment: dict[str, str], parent: Path) -> dict[str, str]:
    """For a machine without the toolchain. Its own list of drivers stands unless it lacks one."""
    listed = (*_in_folder(SYSTEM_VENDORS), *_chosen_by_user(SYSTEM_VENDORS))
    if not exists(_placed(_UNLISTED)) or family(_UNLISTED) in map(family, listed):
        return environment
    vendors = vendor_folder(merged([Path(sys.prefix)], []).values(), parent)
    return environment | {"OCL_ICD_VENDORS": f"{vendors}/"}


def family(library: str) -> str:
    return Path(library).name.partition(".so")[0]


def exists(library: str) -> bool:
    return Path(library).is_absolute() and os.access(library, os.R_OK)


def in_prefix(prefix: Path) -> Iterator[str]:
    for library in _in_folder(prefix / "etc/OpenCL/vendors"):
        # The file names the place where the prefix was installed, which may not be where it is.
        here = prefix / "lib" / library.rpartition("/lib/")[2]
        yield str(here) if here.exists() else library


def vendor_folder(libraries: Iterable[str], parent: Path) -> Path:
    """A folder for `OCL_ICD_VENDORS`, named by its content, as processes and nodes share it."""
    lines = [os.fsencode(library) + b"\n" for library in libraries]
    folder = parent / hashlib.sha256(b"".join(lines)).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    for index, line in enumerate(lines):
        entry = folder / f"{index:02}.icd"
        if not entry.exists():
            with draft_of(entry) as draft:
                draft.write_bytes(line)
    return folder


def _chosen_by_user(system: Path) -> Iterator[str]:
    yield from filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep))
    # The loader takes a folder, an .icd file or a library here.
    choice = os.environ.get("OCL_ICD_VENDORS", "")
    if choice.endswith(".icd"):
        yield from _in_file(Path(choice) if "/" in choice else system / choice)
    elif ".so" in Path(choice).name:
        yield choice
    elif choice:
        yield from _in_folder(Path(choice))


def _in_folder(folder: Path) -> Iterator[str]:
    with suppress(OSError):
        for entry in sorted(folder.glob("*.icd")):
            yield from _in_file(entry)


def _in_file(entry: Path) -> Iterator[str]:
    with suppress(OSError):  # The loader, too, passes over what it cannot read.
        yield from os.fsdecode(entry.read_bytes()).strip().splitlines()[:1]


def _placed(library: str) -> str:
    if "/" in library:
        return str(Path(library).absolute())
    candidates = (str(folder.absolute() / library) for folder in library_folders())
    return next(filter(exists, candidates), library)
