"""Puts an export in a folder, where it replaces only what an earlier one left unchanged."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from fpviz.errors import Error
from fpviz.scratch import scratch_folder
from fpviz.text import first_few

_MOST_NAMED = 5


def write(folder: Path, stem: str, files: Iterable[tuple[str, bytes]]) -> list[Path]:
    """Nothing in the folder changes until every file is made and known to have a place."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with scratch_folder(inside=folder) as drafts:
            made = {}
            for name, contents in files:
                Path(drafts, name).write_bytes(contents)
                made[name] = hashlib.sha256(contents).hexdigest()
            _move_in(Path(drafts), folder, stem, made)
    except OSError as error:
        raise Error(f"Cannot export to {folder}: {error.strerror}.") from None
    return [folder / name for name in made]


def _digest(path: Path) -> str:
    """A link, a folder or a device has none, so it is never taken for a file of ours."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _move_in(drafts: Path, folder: Path, stem: str, made: dict[str, str]) -> None:
    record, saved = folder / f".{stem}.fpviz-export", f"{stem}.nc"
    recorded = set(record.read_text("utf-8", "replace").splitlines() if _digest(record) else ())
    present = {
        path.name: _digest(path)
        for path in folder.iterdir()
        if path.name == saved or path.name.startswith(f"{stem}-")
    }
    ours = {name for name, digest in present.items() if digest and f"{digest}  {name}" in recorded}
    moving = [name for name in made if present.get(name) != made[name]]
    if theirs := [name for name in moving if os.path.lexists(folder / name) and name not in ours]:
        named = first_few(theirs, _MOST_NAMED)
        raise Error(
            f"Will not overwrite {named} in {folder}: fpviz did not export that, or it has been "
            "changed since. Nothing was written. Move it away, or choose another folder."
        )
    # Figures of the result that this one replaces would pass for its own.
    source = f"# Drawn from {made[saved]}"
    stale = set() if source in recorded else ours - set(made)

    def note(lines: set[str]) -> None:
        (drafts / record.name).write_text("".join(f"{line}\n" for line in sorted(lines)), "utf-8")
        (drafts / record.name).replace(record)

    new = {f"{made[name]}  {name}" for name in moving}
    note(recorded | new)  # First, so that an interruption leaves no file unaccounted for.
    for name in stale:
        (folder / name).unlink()
    for name in moving:
        (drafts / name).replace(folder / name)
    note({source, *new, *(f"{present[name]}  {name}" for name in ours - stale - set(moving))})
