"""Checksums for PoCL's cache, which has none.

On a damaged entry PoCL crashes, or runs no kernel and says nothing. So each build has a seal, which
lists the files that PoCL made for it, and a random salt that goes into PoCL's name for the entry.
A build whose seal is missing or broken gets a new salt, and is made afresh. Nothing is removed,
since another process may be using it.
"""

import json
import os
import secrets
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

_MOST_WATCHED = 100


@dataclass
class _Seal:
    path: Path
    salt: int
    entries: list[str]  # Those that appeared during the build. Some may be another process's.
    checksums: dict[str, int]

    def files(self) -> dict[str, Path]:
        cache = _cache()
        found = (file for entry in self.entries for file in (cache / entry).rglob("*"))
        return {str(f.relative_to(cache)): f for f in found if f.suffix in (".bc", ".so")}

    def extend(self) -> None:
        """PoCL adds machine code when a kernel first runs in work-groups of a new size."""
        with suppress(OSError):
            new = {n: _checksum(f) for n, f in self.files().items() if n not in self.checksums}
            if new:
                self.checksums |= new
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.write_text(json.dumps([self.salt, self.entries, self.checksums]))


_watched: deque[_Seal] = deque(maxlen=_MOST_WATCHED)
_last_change = 0


def _cache() -> Path:
    return Path(os.environ["POCL_CACHE_DIR"])


def _checksum(file: Path) -> int:
    return zlib.crc32(file.read_bytes())


def _entries() -> set[str]:
    return {f"{entry.parent.name}/{entry.name}" for entry in _cache().glob("??/*")}


def _unbroken(path: Path) -> _Seal | None:
    with suppress(OSError, ValueError, TypeError):
        seal = _Seal(path, *json.loads(path.read_bytes()))
        if {name: _checksum(file) for name, file in seal.files().items()} == seal.checksums:
            path.touch()
            return seal
    return None


@contextmanager
def sealed(path: Path) -> Iterator[str]:
    """Goes around a build whose seal is kept at `path`, and gives an option to build with."""
    if seal := _unbroken(path):
        yield f"-DFPVIZ_SALT_{seal.salt}"
    else:
        salt, before = secrets.randbits(60), _entries()
        yield f"-DFPVIZ_SALT_{salt}"
        seal = _Seal(path, salt, sorted(_entries() - before), {})
    _watched.append(seal)


def seal_new_files() -> None:
    """PoCL drafts each file at the top of its cache, so one look shows if there may be any."""
    global _last_change
    with suppress(OSError):
        if _watched and (change := _cache().stat().st_mtime_ns) != _last_change:
            _last_change = change
            for seal in _watched:
                seal.extend()
