"""Where a command may write, and what becomes of a result that cannot be written there."""

import os
import tempfile
import tomllib
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fpviz.analysis.planning.provenance import OUTSIDE_HEADERS
from fpviz.apps.cli import export_command
from fpviz.apps.cli.streams import emit, tell
from fpviz.errors import Error
from fpviz.results import storage
from fpviz.results.result import Result
from fpviz.studies.comparison.model import Comparison
from fpviz.studies.sweeps import Sweep
from fpviz.studies.tuning.model import Tuning
from fpviz.workload.model import Workload

Saveable = Result | Sweep | Comparison | Tuning
_MOST_NAMED = 6


def check(path: Path, suffix: str) -> None:
    """Refuse, before the work, a place that cannot be written or holds another kind of file."""
    storage.check_destination(path)
    if path.exists() and path.stat().st_size and path.resolve().suffix.lower() != suffix:
        raise Error(
            f"Will not overwrite {path}: it may be an input, as it is not a {suffix} file. "
            "Choose another name, or remove it first."
        )


def check_replaceable(path: Path) -> None:
    """For a sweep, whose inputs are not all known beforehand. No input is a NetCDF-4 file."""
    check(path, ".nc")
    with suppress(OSError), path.open("rb") as file:
        if file.read(len(storage.HDF5_SIGNATURE)) not in (b"", storage.HDF5_SIGNATURE):
            raise Error(f"Will not overwrite {path}: it may be an input, as it is not NetCDF-4.")


def check_folder(folder: Path | None) -> None:
    if folder is not None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Error(f"Cannot make the folder {folder}: {error.strerror}.") from None
        storage.check_destination(folder / "figure.pdf")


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
        yield compilation.path_of(source.name)
    for buffer in tomllib.loads(workload.text).get("buffers", {}).values():
        if isinstance(buffer, dict) and "file" in buffer:
            yield compilation.folder / buffer["file"]


def refuse_inputs(path: Path, files: Iterable[Path]) -> None:
    for file in files:
        with suppress(OSError):  # One that is not there is not the same.
            if path.samefile(file):
                raise Error(f"Will not overwrite {path}: it is an input. Choose another name.")


def deliver(found: Saveable, text: Callable[[], str], arguments: Namespace) -> bool:
    """Save first: whatever becomes of stdout, the work is kept. False if the save failed."""
    path = arguments.output
    failure = _save_or_rescue(found, path) if path else None
    try:
        emit(text())
    finally:
        if path:
            tell(f"fpviz: {failure}" if failure else f"Saved {path}. {_contents(found)}")
    if folder := getattr(arguments, "figures", None):
        export_command.write(path if path and not failure else found, folder)
    return not failure


def _contents(found: Saveable) -> str:
    """People publish these files."""
    names = list(found.provenance.sources)
    more = len(names) - _MOST_NAMED
    listed = ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
    data = ", and the outputs' values" if isinstance(found, Result) else ""
    words = f"It holds the text of the workload and of {listed}{data}."
    if any(caveat.kind == OUTSIDE_HEADERS for caveat in found.caveats):
        words += " Some of that text is from outside the kernel's folder, as a caveat says."
    return words


def _save_or_rescue(result: Saveable, path: Path) -> str | None:
    """Save the result. If that fails, try elsewhere, and return the words for what happened."""
    try:
        result.save(path)
    except Error as error:
        rescued = _rescue(result)
        outcome = f"The result is in {rescued} instead." if rescued else "No other folder took it."
        return f"{error} {outcome}"
    return None


def _rescue(result: Saveable) -> Path | None:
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
