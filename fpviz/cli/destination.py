"""Where a command may write, and what becomes of a result that cannot be written there."""

import os
import tempfile
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fpviz.analysis import storage
from fpviz.analysis.result import Result
from fpviz.errors import Error
from fpviz.workload.model import Workload


def check(path: Path, suffix: str) -> None:
    """Refuse, before the work, a place that cannot be written or holds another kind of file."""
    storage.check_destination(path)
    if path.exists() and path.stat().st_size and path.resolve().suffix.lower() != suffix:
        raise Error(
            f"Will not overwrite {path}: it may be an input, as it is not a {suffix} file. "
            "Choose another name, or remove it first."
        )


def check_new_workload(path: Path) -> None:
    if os.path.lexists(path):
        raise Error(f"Will not overwrite {path}. Choose another name, or remove it first.")
    if path.suffix.lower() != ".toml":
        raise Error(f"A workload's name must end in .toml, and {path} does not.")
    storage.check_destination(path)


def create(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise Error(f"Cannot write {path}: {error.strerror}.") from None


def inputs(workload: Workload) -> Iterator[Path]:
    compilation = workload.program.compilation
    for source in (*compilation.sources, *workload.program.headers):
        yield compilation.folder / source.name
    for buffer in tomllib.loads(workload.text).get("buffers", {}).values():
        if isinstance(buffer, dict) and "file" in buffer:
            yield compilation.folder / buffer["file"]


def refuse_inputs(path: Path, files: Iterable[Path]) -> None:
    for file in files:
        with suppress(OSError):  # One that is not there is not the same.
            if path.samefile(file):
                raise Error(f"Will not overwrite {path}: it is an input. Choose another name.")


def save_or_rescue(result: Result, path: Path) -> str | None:
    """Save the result. If that fails, try elsewhere, and return the words for what happened."""
    try:
        result.save(path)
    except Error as error:
        rescued = _rescue(result)
        outcome = f"The result is in {rescued} instead." if rescued else "No other folder took it."
        return f"{error} {outcome}"
    return None


def _rescue(result: Result) -> Path | None:
    for folder in (Path.cwd, tempfile.gettempdir, Path.home):
        with suppress(OSError, RuntimeError):
            descriptor, name = tempfile.mkstemp(".nc", "fpviz-result-", folder())
            os.close(descriptor)
            try:
                result.save(name)
            except Error:
                Path(name).unlink()
            else:
                return Path(name)
    return None
