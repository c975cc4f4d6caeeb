"""`--patch FILE`."""

import shlex
from contextlib import suppress
from pathlib import Path

from fpviz.errors import Error
from fpviz.reports.sections import Patch
from fpviz.results import storage


def check(path: Path, output: Path | None) -> None:
    storage.check_destination(path)
    if output and output.resolve() == path.resolve():
        raise Error("--patch and -o name the same file.")
    with suppress(OSError), path.open("rb") as file:
        if file.read(4) not in (b"", b"--- "):
            raise Error(f"Will not overwrite {path}, which is not a patch. Choose another name.")


def write(patch: Patch | None, path: Path) -> str:
    """Returns what to tell the person."""
    try:
        path.write_bytes(patch.diff.encode(errors="surrogateescape") if patch else b"")
    except OSError as error:
        raise Error(f"Cannot write {path}: {error.strerror}.") from None
    if patch is None:
        return f"No patch was found, so {path} is empty."
    if not (patch.folder and Path(patch.folder).is_dir()):
        return f"Wrote {path}. Apply it with patch -p1, in the folder where its paths start."
    folder, name = shlex.quote(patch.folder), shlex.quote(str(path))
    return f"Wrote {path}. To apply it: patch -p1 -d {folder} < {name}"
