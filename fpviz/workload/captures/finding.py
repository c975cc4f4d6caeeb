"""Finding the launches in a folder or a zip, and choosing among them."""

import lzma
import os
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Self

from fpviz.errors import Error
from fpviz.runtime.archive import ZIP_DAMAGE
from fpviz.scratch import scratch_folder
from fpviz.workload.captures import intercept, recorder
from fpviz.workload.captures.launch import RECORD_AGAIN, LaunchFiles, RecordedLaunch
from fpviz.workload.captures.launch_numbers import Launches, number_ranges, symbol_patterns
from fpviz.workload.files import Folder
from fpviz.workload.messages import reading, suggest

LAUNCH_MARKS = (recorder.DESCRIPTION, *intercept.MARKS)  # Files that only a launch has.
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_UNPACKED_FILES = 100_000
_DEEPEST = 4  # As in a zip of CLIntercept_Dump/PROGRAM/Replay/Enqueue_0_KERNEL.
_LAUNCH_FOLDER = re.compile(r"(?:Enqueue|launch)_([0-9]{1,18})_(.+)")
_NEVER_READ = re.compile(r"(.*/)?(run\.py|DeviceBinary\d+\.bin)|__MACOSX/.*")


@dataclass(frozen=True)
class Entry:
    """A launch that has not been read yet, and may turn out to be broken."""

    number: int
    kernel: str
    files: LaunchFiles
    reader: Callable[[LaunchFiles], RecordedLaunch]

    @property
    def name(self) -> str:
        return self.files.path.name

    def read(self) -> RecordedLaunch:
        with reading(f"the capture {self.name!r}"):
            return self.reader(self.files)


@dataclass(frozen=True)
class Capture:
    """The launches of one process, in order."""

    path: Path  # As the person named it.
    root: Folder  # The folder that it is, or that it was unpacked into.
    entries: tuple[Entry, ...]

    def chosen(self, kernel: str | None, launches: Launches | None) -> Self:
        entries = self.entries
        if launches is not None:
            entries = tuple(entry for entry in entries if entry.name == launches)
            ranges = [] if entries else number_ranges(launches)
            entries += tuple(
                entry
                for entry in self.entries
                if any(first <= entry.number <= last for first, last in ranges)
            )
            if not entries:
                raise Error(
                    f"{self.path.name} has no such launch. Its numbers run from "
                    f"{self.entries[0].number} to {self.entries[-1].number}."
                )
        if kernel is not None:
            known, patterns = dict.fromkeys(e.kernel for e in entries), symbol_patterns(kernel)
            entries = tuple(e for e in entries if any(fnmatchcase(e.kernel, p) for p in patterns))
            if not entries:
                hint = suggest(kernel, known, "Kernels")
                raise Error(f"{self.path.name} has no such launch of {kernel!r}.{hint}")
        return type(self)(self.path, self.root, entries)


def is_capture(path: Path) -> bool:
    return path.suffix.lower() == ".zip" or next(launch_folders(path), None) is not None


def open_capture(path: Path, confined: bool = False) -> Capture:
    path = Path(os.path.abspath(path))  # noqa: PTH100 (its own name, not a link's target's)
    with reading(f"the capture {path.name!r}"):
        if not path.exists():
            raise Error(f"There is no capture named {path.name!r} in {path.parent}.")
        top = (path if path.is_dir() else _unpacked(path)).resolve()
        root = Folder(top, confined)
        folders = list(launch_folders(top))
        if not folders:
            raise Error(
                f"{path.name} holds no captured launch. Record one with `fpviz capture -o DIR -- "
                "COMMAND`, or with the Intercept Layer's CaptureReplay."
            )
        runs = sorted({os.path.relpath(folder.parent, top) for folder in folders})
        if len(runs) > 1:
            raise Error(
                f"{path.name} holds the launches of several processes. Name the folder of one"
                f"{'' if path.is_dir() else ', unpacked'}.{suggest('', runs, 'They are')}"
            )
        entries = [_entry(LaunchFiles(folder, root)) for folder in folders]
    return Capture(path, root, tuple(sorted(entries, key=lambda entry: entry.number)))


def launch_folders(top: Path, depth: int = _DEEPEST) -> Iterator[Path]:
    try:
        inside = sorted(top.iterdir())
    except OSError:
        return
    if _LAUNCH_FOLDER.fullmatch(top.name) or any(path.name in LAUNCH_MARKS for path in inside):
        yield top
        return
    for path in inside if depth else ():
        if not path.name.startswith((".", "__")) and os.path.isdir(path):  # noqa: PTH112
            yield from launch_folders(path, depth - 1)


def _entry(files: LaunchFiles) -> Entry:
    own = (files.path / recorder.DESCRIPTION).exists() or files.path.name.startswith("launch_")
    identify = recorder.identify if own else intercept.identify
    read = recorder.read if own else intercept.read
    try:
        return Entry(*identify(files), files, read)
    except (Error, OSError):
        # It is refused when it is read. Until then, the other launches can be used.
        named = _LAUNCH_FOLDER.fullmatch(files.path.name)
        return Entry(int(named[1]) if named else 0, named[2] if named else "", files, read)


def _unpacked(path: Path) -> Path:
    status = path.stat()
    return Path(_unpack(path, status.st_size, status.st_mtime_ns).name, path.name)


@lru_cache(maxsize=8)
def _unpack(path: Path, size: int, changed: int) -> tempfile.TemporaryDirectory[str]:
    """`zipfile` keeps members inside the folder, makes no links, and holds them to their sizes."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            for member in members:
                member.filename = member.filename.replace("\\", "/")  # As PowerShell writes them.
            members = [member for member in members if not _NEVER_READ.fullmatch(member.filename)]
            total = sum(member.file_size for member in members)
            if total > MAX_UNPACKED_BYTES or len(members) > MAX_UNPACKED_FILES:
                raise Error(
                    f"{path.name} is over the limit for a zip, of {MAX_UNPACKED_BYTES >> 30} GiB "
                    f"in {MAX_UNPACKED_FILES:,} files. Unpack it, and name the folder."
                )
            folder = scratch_folder()
            archive.extractall(Path(folder.name, path.name), members)
    except (*ZIP_DAMAGE, lzma.LZMAError) as error:
        raise Error(f"{path.name} is not a whole zip file ({error}). {RECORD_AGAIN}") from None
    return folder
