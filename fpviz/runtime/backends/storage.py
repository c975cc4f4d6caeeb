"""Files that building takes: a source's headers, and finished builds that outlast the process."""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from fpviz.scratch import draft_of


def stored_at(*identity: object) -> Path | None:
    """Where fpviz keeps what depends on just these. A job file keeps nothing."""
    if not (folder := os.environ.get("FPVIZ_BUILD_CACHE")):
        return None
    name = hashlib.sha256(repr(identity).encode()).hexdigest()
    return Path(folder, name[:2], name)


def store(path: Path | None, **parts: bytes) -> None:
    """In a zip file for the sake of its checksum, since a damaged binary would be run."""
    if path is None:
        return
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        with draft_of(path) as draft, ZipFile(draft, "w") as archive:
            for name, part in parts.items():
                archive.writestr(name, part)


def restore(path: Path | None, *names: str) -> list[bytes] | None:
    if path is None:
        return None
    with suppress(OSError, BadZipFile, KeyError), ZipFile(path) as archive:
        parts = [archive.read(name) for name in names]
        path.touch()
        return parts
    return None


@contextmanager
def including(headers: Mapping[str, str], folders: Sequence[str]) -> Iterator[list[str]]:
    """Gives the options with which a compiler finds these headers."""
    with tempfile.TemporaryDirectory(prefix="fpviz-") as root:
        for folder in folders:
            Path(root, folder).mkdir(parents=True, exist_ok=True)
        for name, text in headers.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text, "utf-8")
        # Drivers disagree about quoting, so each folder gets a name that needs none.
        for index, folder in enumerate(folders):
            Path(root, f"include{index}").symlink_to(Path(root, folder))
        yield [f"-I{root}/include{index}" for index in range(len(folders))]
