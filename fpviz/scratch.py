"""Temporary folders that are removed however the process ends.

They lie in one folder for each process, which it keeps locked. A janitor process removes that when
its parent is gone. If both are killed at once, the next janitor finds the folder unlocked.
"""

import atexit
import fcntl
import inspect
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX, _LOCK = "fpviz-scratch-", "lock"
LENT = "FPVIZ_SCRATCH"  # Names the folder of a worker, which its parent removes.


class _Owner:
    def __init__(self) -> None:
        self.process = os.getpid()
        self.folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        # The lock has its name only once it is held, or a janitor could take the folder.
        lock, draft = tempfile.mkstemp(dir=self.folder)
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(lock, fcntl.LOCK_EX)
            Path(draft).rename(self.folder / _LOCK)
        # By its text, since the module may be in a zip file.
        program = inspect.getsource(sys.modules[__name__])
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", program, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def entrust(self, folder: Path) -> None:
        assert self._janitor.stdin is not None
        with suppress(OSError):
            self._janitor.stdin.write(os.fsencode(folder) + b"\0")

    def finish(self) -> None:
        if os.getpid() == self.process:
            shutil.rmtree(self.folder, ignore_errors=True)
            with suppress(subprocess.TimeoutExpired):  # A forked child may still hold the pipe.
                self._janitor.communicate(timeout=0.5)


_starting = threading.Lock()
_owners: list[_Owner] = []


@atexit.register  # On import, so that it runs after those that stop the folders' users.
def _finish() -> None:
    for owner in _owners:
        owner.finish()


def _owner() -> _Owner:
    """A new one after a fork, or after the system has cleared out old temporary files."""
    with _starting:
        if not (_owners and _owners[-1].process == os.getpid() and _owners[-1].folder.is_dir()):
            _owners.append(_Owner())
        return _owners[-1]


def _root() -> str | Path:
    return os.environ.get(LENT) or _owner().folder


def lasting_folder() -> Path:
    """It stays until it is removed, or the process ends. Only its owner can enter it."""
    return Path(tempfile.mkdtemp(dir=_root()))


def scratch_folder(inside: Path | None = None) -> tempfile.TemporaryDirectory[str]:
    """For a `with`. `inside` is for drafts that are to be renamed into place."""
    if inside is None:
        return tempfile.TemporaryDirectory(dir=_root(), ignore_cleanup_errors=True)
    made = tempfile.TemporaryDirectory(prefix=".fpviz-", dir=inside)
    _owner().entrust(Path(made.name).absolute())
    return made


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """A name to write to. The file takes the target's place whole, or not at all."""
    draft = target.with_name(f".fpviz-{os.urandom(8).hex()}.part")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _remove_abandoned(parent: Path) -> None:
    for each in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if each.lstat().st_uid == os.getuid():
                with (each / _LOCK).open("r+b") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(each)


def _janitor(own: Path) -> None:
    _remove_abandoned(own.parent)
    entrusted = sys.stdin.buffer.read().split(b"\0")[:-1]  # It returns when the parent is gone.
    for each in [*entrusted, bytes(own)]:
        shutil.rmtree(each, ignore_errors=True)


if __name__ == "__main__":
    _janitor(Path(sys.argv[1]))
