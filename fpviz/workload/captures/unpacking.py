"""Writes a capture out as a workload file, with its sources and data, to edit."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from fpviz.errors import Error
from fpviz.workload.captures.translation import Translation


def write_workload(translation: Translation, path: Path) -> None:
    """The files go into a new folder beside it. Nothing that exists is replaced."""
    folder = path.with_name(f"{path.stem}_files")
    for taken in filter(os.path.lexists, (path, folder)):
        raise Error(f"Will not overwrite {taken}. Choose another name, or remove it first.")
    try:
        folder.mkdir()
        for name, contents in _files(translation):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents)
        path.write_text(translation.text(f"{folder.name}/"), "utf-8")
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise Error(f"Cannot write {path}: {error.strerror}.") from None


def _files(translation: Translation) -> Iterator[tuple[Path, bytes | memoryview]]:
    root = translation.builder.folder
    for program in translation.programs:
        for file in program.files:
            place = Path(os.path.normpath(root.path / program.compilation.names.path_of(file.name)))
            if place.is_relative_to(root.path):  # The options lead to the others where they are.
                yield place.relative_to(root.path), file.text.encode()
    for name, data in root.stand_ins.items():
        yield Path(name), data().data
